//! The process in which built-in kernels run, from outside and from inside.

mod connection;
mod fixture;
mod host;
mod process;
mod protocol;
mod serve;

pub use connection::Connection;
pub use host::Worker;
pub(crate) use protocol::Contents;
pub use serve::serve;

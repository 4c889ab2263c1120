//! The real search, on a simulated machine.

mod budget;
mod confidence;
mod figures;
mod logs;
mod machine;
mod metered;
mod objectives;
mod records;
mod scripted;
mod ties;

//! All the code that differs between operating systems. Each gives the same few items:
//!
//! | item | what it does |
//! |---|---|
//! | `Group` | Holds a command's processes, and ends them however the host ends. |
//! | `Tether`, `follow_host` | End the worker with its host: the one from outside, the other from inside. |
//! | `wait`, `count_memory_afresh` | Give the time and the memory that a command used. |
//! | `terminal_signals` | Lists the signals that a terminal sends to all the processes of a job. |
//! | `available_memory` | Gives the bytes that this process could still have, within every limit on it. |
//! | `current_core`, `move_off` | Say which core a thread is on, and move it to another. |

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod system;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub(crate) use linux::{available_memory, current_core, move_off};
#[cfg(not(target_os = "linux"))]
pub(crate) use system::{available_memory, current_core, move_off};
#[cfg(unix)]
pub(crate) use unix::{Group, Tether, count_memory_afresh, follow_host, terminal_signals, wait};
#[cfg(windows)]
pub(crate) use windows::{Group, Tether, count_memory_afresh, follow_host, terminal_signals, wait};

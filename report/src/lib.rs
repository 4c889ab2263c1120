//! Makes a page with plots, or a table of [`Trials`], from the log of a kerntune run.
//!
//! ```no_run
//! let report = kerntune_report::Report::from_log("run.log")?;
//! std::fs::write("report.html", report.html())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod axis;
mod breakdown;
mod error;
mod failures;
mod front;
mod heat_map;
mod html;
pub mod internal;
mod knobs;
mod page;
mod plots;
mod progress;
mod rates;
mod report;
mod row;
mod t4;
mod trial_table;
mod trials;
mod units;

pub use error::ReportError;
pub use report::Report;
pub use trials::{TrialRow, Trials};

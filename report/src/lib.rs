//! Makes a page with plots from the log of a kerntune run.
//!
//! ```no_run
//! let report = kerntune_report::Report::from_log("run.log")?;
//! std::fs::write("report.html", report.html())?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod failures;
mod heat_map;
mod html;
pub mod internal;
mod knobs;
mod page;
mod plots;
mod rates;
mod report;
mod row;
mod units;

pub use report::{Report, ReportError};

//! From a log to its page.

use std::path::Path;

use kerntune_tuner::internal::History;

use crate::error::ReportError;
use crate::page;
use crate::rates::Rates;

/// The page about one run. It is one file, and needs no network.
#[derive(Clone, Debug)]
pub struct Report {
    html: String,
    workloads: usize,
}

impl Report {
    /// Reports on a log, as far as it goes.
    ///
    /// If the log has built-in workloads and is from this model of CPU, this also times the
    /// machine's bandwidth and arithmetic, to hold the winners against them.
    pub fn from_log(log: impl AsRef<Path>) -> Result<Self, ReportError> {
        let log = log.as_ref();
        let history = History::open(log)?.ok_or_else(|| ReportError::Empty(log.to_owned()))?;
        let rates = Rates::of_each(&history)?;
        Ok(Self {
            workloads: history.tasks.len(),
            html: page::render(history, rates).into_string(),
        })
    }

    /// The page.
    pub fn html(&self) -> &str {
        &self.html
    }

    /// How many workloads the run had.
    pub fn workloads(&self) -> usize {
        self.workloads
    }
}

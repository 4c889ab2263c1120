//! The workloads that a program asked for and nobody has tuned.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use kerntune_space::{Target, Workload};

use crate::Db;

/// A server that sees ever new shapes must not grow without end.
const MOST_PER_TARGET: usize = 10_000;

#[derive(Debug, Default)]
pub(crate) struct Misses(Mutex<BTreeMap<Target, BTreeSet<Workload>>>);

impl Misses {
    pub(crate) fn add(&self, workload: &Workload, target: &Target) {
        let mut misses = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let workloads = misses.entry(target.clone()).or_default();
        if workloads.len() < MOST_PER_TARGET && !workloads.contains(workload) {
            workloads.insert(workload.clone());
        }
    }
}

impl Db {
    /// Writes each workload that got a nearest or default schedule, as a file for `kerntune tune`.
    ///
    /// A comment names the target that the lines below it were asked for. The first 10,000 of each target are kept.
    pub fn write_misses(&self, mut file: impl Write) -> io::Result<()> {
        let misses = self
            .misses
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        for (target, workloads) in misses {
            writeln!(
                file,
                "# Missed on {}",
                target.to_string().replace(['\n', '\r'], " ")
            )?;
            workloads
                .iter()
                .try_for_each(|workload| writeln!(file, "{workload}"))?;
        }
        file.flush()
    }
}

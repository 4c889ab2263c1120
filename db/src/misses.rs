//! The workloads that a program asked for and nobody has tuned.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use kerntune_space::{Target, Workload};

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

    pub(crate) fn write(&self, mut file: impl Write) -> io::Result<()> {
        let misses = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        for (target, workloads) in misses {
            writeln!(
                file,
                "# Missed on {}",
                target.to_string().replace(char::is_control, " ")
            )?;
            workloads
                .iter()
                .try_for_each(|workload| writeln!(file, "{workload}"))?;
        }
        file.flush()
    }
}

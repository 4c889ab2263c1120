//! Finds each layer's schedule in the database, and keeps an account of those that were not tuned.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use kerntune_db::{Db, Match, Reason};
use kerntune_space::{Schedule, Space, Target, Workload};

use super::error::RunError;
use crate::lower::with_keys;

/// The most that a file of misses grows to, in a server that sees ever new shapes.
const MOST_MISSES_BYTES: usize = 4 << 20;
/// The knobs that say how threads share a layer.
const THREAD_KNOBS: [&str; 2] = ["threads", "split"];

/// The target of the records that were timed among a model's other layers.
pub fn in_model(target: &Target) -> Target {
    target.clone().with_tag("in", "model")
}

pub(super) struct Schedules<'a> {
    db: &'a Db,
    pub(super) target: &'a Target,
    winograd: bool,
    /// They stand before any record.
    chosen: HashMap<Workload, Schedule>,
    /// Each layer that was not tuned, and why.
    pub(super) misses: Vec<(Workload, Reason)>,
}

impl<'a> Schedules<'a> {
    pub(super) fn new(
        db: &'a Db,
        target: &'a Target,
        winograd: bool,
        chosen: HashMap<Workload, Schedule>,
    ) -> Self {
        Self {
            db,
            target,
            winograd,
            chosen,
            misses: Vec::new(),
        }
    }

    pub(super) fn of_layer(&mut self, workload: &Workload) -> Schedule {
        if let Some(known) = self.chosen.get(workload) {
            return known.clone();
        }
        let (mut looked_up, mut found) = (workload.clone(), self.find(workload));
        let algorithm = found.0.get("algorithm").and_then(|value| value.as_str());
        if !self.winograd && algorithm.is_some_and(|name| name != "direct") {
            looked_up = with_keys(workload, &[("winograd", "false".into())])
                .expect("only a convolution has another algorithm");
            found = self.find(&looked_up);
        }
        let (schedule, miss) = found;
        self.misses.extend(miss.map(|reason| (looked_up, reason)));
        self.chosen.insert(workload.clone(), schedule.clone());
        schedule
    }

    /// A chain that was not tuned is no miss, as only a whole model can tune it.
    pub(super) fn of_chain(&self, workload: &Workload, space: &Space) -> Schedule {
        let found = self.db.lookup(workload, &in_model(self.target));
        let stored = self
            .chosen
            .get(workload)
            .or(found.record().map(|record| record.schedule()));
        let valid = stored.and_then(|schedule| space.validate(schedule).ok());
        valid.unwrap_or_else(|| space.default_schedule().clone())
    }

    fn find(&self, workload: &Workload) -> (Schedule, Option<Reason>) {
        let space = workload
            .space(self.target)
            .expect("a layer's rule is built in");
        let found = self.db.lookup_checked(workload, self.target, None);
        let tuned = |target: &Target| {
            let rehearsed = self.db.get(workload, &in_model(target));
            let alone = self.db.lookup_checked(workload, target, None);
            match rehearsed {
                Some(record) if alone.kind() == Match::Exact || alone.kind() == Match::Range => {
                    Some(record.schedule().clone())
                }
                _ => alone.reason().is_none().then(|| alone.schedule().clone()),
            }
        };
        if found.reason().is_none() {
            return (space.nearest(&tuned(self.target).unwrap_or_default()), None);
        }
        // The tile and the blocks hold for other threads, and the default knows how to share the work.
        if found.reason() == Some(Reason::OtherThreads) {
            let mut counts = Vec::from_iter(HashSet::<usize>::from_iter(
                self.db.records().map(|record| record.target().threads()),
            ));
            counts.sort_by_key(|&count| (count.abs_diff(self.target.threads()), count));
            if let Some(other) = counts
                .into_iter()
                .find_map(|count| tuned(&self.target.clone().with_threads(count)))
            {
                let shares = space
                    .default_schedule()
                    .iter()
                    .filter(|(knob, _)| THREAD_KNOBS.contains(knob));
                let shared = shares.fold(other, |schedule, (knob, value)| {
                    schedule.with(knob, value.clone())
                });
                return (space.nearest(&shared), None);
            }
        }
        (found.schedule().clone(), found.reason())
    }
}

/// Adds the layers that the file lacks. Sessions in other processes may share it.
pub(super) fn write_misses(path: &Path, misses: &[(Workload, Reason)]) -> Result<(), RunError> {
    let write = || -> io::Result<()> {
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)?;
        // Without locks, a line may stand twice, which does no harm.
        let _ = file.lock();
        let mut known = Vec::new();
        (&file)
            .take(MOST_MISSES_BYTES as u64)
            .read_to_end(&mut known)?;
        let lines: HashSet<&[u8]> = known
            .split(|&byte| byte == b'\n')
            .map(<[u8]>::trim_ascii)
            .collect();
        let new = misses.iter().map(|(workload, _)| workload.to_string());
        let mut text: String = new
            .filter(|line| !lines.contains(line.as_bytes()))
            .map(|line| line + "\n")
            .collect();
        if known.last().is_some_and(|&last| last != b'\n') && !text.is_empty() {
            text.insert(0, '\n');
        }
        match known.len() < MOST_MISSES_BYTES {
            true => file.write_all(text.as_bytes()),
            false => Ok(()),
        }
    };
    write().map_err(|cause| RunError::Misses {
        path: path.to_owned(),
        cause,
    })
}

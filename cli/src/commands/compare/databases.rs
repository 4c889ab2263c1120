//! The schedules that two databases have for the same workloads.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use kerntune_db::Db;
use kerntune_measure::program::{Program, Runner};
use kerntune_space::internal::{WorkloadDetails, own_rank};
use kerntune_space::{Schedule, Target, Workload};

use crate::error::{At, Error, Result};
use crate::flags;

/// A workload, and its schedules before and after.
pub(super) type Pair = (Workload, [Schedule; 2]);

pub(super) struct Databases<'a> {
    dbs: [Db; 2],
    target: &'a Target,
}

impl<'a> Databases<'a> {
    pub(super) fn open([before, after]: [&Path; 2], target: &'a Target) -> Result<Self> {
        let dbs = [flags::open_existing(before)?, flags::open_existing(after)?];
        Ok(Self { dbs, target })
    }

    /// Those that either has for the target: the built-in ones, and those of users' rules.
    fn workloads(&self) -> (Vec<Workload>, Vec<Workload>) {
        let mut seen = HashSet::new();
        let records = self.dbs.iter().flat_map(Db::records);
        let records = records.filter(|record| own_rank(record.target(), self.target).is_some());
        let workloads = records
            .map(|record| record.workload())
            .filter(|workload| seen.insert(workload.key()));
        workloads.cloned().partition(Workload::is_builtin)
    }

    /// Each built-in workload with what a lookup gives in each, and the workloads that are left.
    pub(super) fn built_in(&self) -> (Vec<Pair>, Vec<Workload>) {
        let (built_in, users) = self.workloads();
        let pair = |workload: Workload| {
            let schedule = |db: &Db| {
                db.lookup_checked(&workload, self.target, None)
                    .schedule()
                    .clone()
            };
            (workload.clone(), self.dbs.each_ref().map(schedule))
        };
        (built_in.into_iter().map(pair).collect(), users)
    }

    /// The same for the one rule that `program` runs. A record counts even if it is stale, since
    /// an older database is often from older sources.
    pub(super) fn own(
        &self,
        rule: Option<&str>,
        program: &Program,
        runner: &mut Runner,
    ) -> Result<Vec<Pair>> {
        let (_, mut workloads) = self.workloads();
        workloads
            .retain(|workload| rule.is_none_or(|rule| rule.eq_ignore_ascii_case(workload.rule())));
        let rules: BTreeSet<&str> = workloads.iter().map(Workload::rule).collect();
        if rules.len() != 1 {
            return Err(Error::new(
                match Vec::from_iter(rules).join(", ").as_str() {
                    "" => format!(
                        "neither database has such a workload of your own for {}",
                        self.target
                    ),
                    rules => format!("say with --rule which of these the program runs: {rules}"),
                },
            ));
        }
        let mut pair = |workload: &Workload| -> Result<Pair> {
            let [before, after] = &self.dbs;
            let newest = after.get(workload, self.target).map_or(before, |_| after);
            let definition = program.definition(workload, newest, self.target)?;
            let schedule = |db: &Db| {
                let found = db.lookup(workload, self.target);
                let stored = db
                    .get(workload, self.target)
                    .map_or(found.schedule(), |record| record.schedule());
                definition.space().validate(stored)
            };
            let schedules = [schedule(before)?, schedule(after)?];
            runner.task(workload, definition)?;
            Ok((workload.clone(), schedules))
        };
        workloads
            .iter()
            .map(|workload| pair(workload).at(format_args!("`{workload}`")))
            .collect()
    }
}

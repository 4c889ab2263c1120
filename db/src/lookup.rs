//! Which schedule a workload gets: exact, range, nearest or default.

use std::borrow::Cow;

use kerntune_space::internal::{WorkloadDetails, is_same_cpu, is_same_kind, own_rank};
use kerntune_space::{Schedule, Space, Target, Workload};

use crate::{Db, Definition, Found, Match, Reason, Record};

/// What borrowing across CPU models, or GPUs, adds to a distance, in units of which a doubled extent is 0.7.
const OTHER_MODEL: f32 = 1.0;
/// The same for each halving of the threads. A schedule for fewer threads leaves some idle.
const FEWER_THREADS: f32 = 8.0;
/// How many of the nearest records must agree on a schedule, and the gain that each must have had.
const WITNESSES: usize = 3;
const CLEAR_GAIN: f64 = 1.05;
/// A little more than two extents doubled, as from one stage of a network to the next.
const REACH: f64 = 1.5;

impl Db {
    /// The schedule for a workload: its own record, a range that holds it, the nearest record, or the default.
    ///
    /// An exact match allocates nothing and reads no file. Anything that is not an exact or a
    /// range match is remembered for [`write_misses`](Self::write_misses).
    pub fn lookup(&self, workload: &Workload, target: &Target) -> Found<'_> {
        match self.get(workload, target) {
            Some(record) => exact(record),
            None => Query {
                db: self,
                workload,
                target,
                checked: false,
                current: None,
            }
            .answer(),
        }
    }

    /// As [`lookup`](Self::lookup), but it passes over a record whose schedule is not valid or that
    /// [is stale](Self::is_stale). Give `current` where the user's rule is at hand: its space
    /// then decides what is valid, and gives the default.
    pub fn lookup_checked(
        &self,
        workload: &Workload,
        target: &Target,
        current: Option<&Definition>,
    ) -> Found<'_> {
        Query {
            db: self,
            workload,
            target,
            checked: true,
            current,
        }
        .answer()
    }

    /// Whether a record's rule has changed since: its version, a source file, or the knobs, conditions
    /// and commands of `current`. This reads the source files.
    pub fn is_stale(&self, record: &Record, current: Option<&Definition>) -> bool {
        !record.has_current_version()
            || record.definition_changed(current, &record.workload, self.folder())
    }

    /// The record with exactly this key, under the rule's present version.
    pub fn get(&self, workload: &Workload, target: &Target) -> Option<&Record> {
        let version = workload.rule_version();
        self.index
            .of(workload)
            .filter(|record| record.rule_version == version)
            .filter_map(|record| Some((own_rank(&record.target, target)?, record)))
            .min_by_key(|(rank, _)| *rank)
            .map(|(_, record)| record)
    }

    /// Whether this is the record that the target gets for the record's own workload.
    pub(crate) fn is_own(&self, record: &Record, target: &Target) -> bool {
        self.get(&record.workload, target)
            .is_some_and(|own| std::ptr::eq(own, record))
    }

    /// Up to `count` records of similar workloads, nearest first and from any target of this kind:
    /// places for a search to start.
    pub fn related(&self, workload: &Workload, target: &Target, count: usize) -> Vec<&Record> {
        self.index
            .nearest_first(workload, |other| is_same_kind(other, target).then_some(0.0))
            .take(count)
            .collect()
    }

    /// The space of a workload: its built-in rule's, or that which the database keeps of a user's rule.
    ///
    /// There is none if the target has no kernel for it, if it lacks a key that the records of its
    /// rule have, or if no schedule meets the stored conditions.
    pub fn space(&self, workload: &Workload, target: &Target) -> Option<Space> {
        if workload.is_builtin() {
            return workload.space(target);
        }
        let has_rule = |record: &&Record| record.definition.is_some();
        // Records with other words, such as another type, lend no schedule, but know the knobs.
        let newest_of_rule = || {
            let records = self.index.one_of_each_group().filter(has_rule);
            records
                .filter(|record| has_keys_of(workload, &record.workload))
                .max_by_key(|record| (record.date, record.key()))
        };
        let mut family = self.index.nearest_first(workload, |_| Some(0.0));
        let record = family.find(has_rule).or_else(newest_of_rule)?;
        record.users_space(workload)
    }
}

/// Whether `workload` has the rule of `other`, and a value for each of its keys.
pub fn has_keys_of(workload: &Workload, other: &Workload) -> bool {
    let has = |key| workload.params().any(|(own, _)| own == key);
    workload.rule() == other.rule() && other.params().all(|(key, _)| has(key))
}

fn exact(record: &Record) -> Found<'_> {
    Found {
        schedule: Cow::Borrowed(&record.schedule),
        kind: Match::Exact,
        reason: None,
        record: Some(record),
    }
}

/// How far a record's target is from the one that is asked for, if it may lend a schedule at all.
pub(crate) fn penalty(lender: &Target, borrower: &Target) -> Option<f32> {
    let may_lend = is_same_kind(lender, borrower)
        && lender.isa() == borrower.isa()
        && lender.cache() == borrower.cache()
        && lender.tags() == borrower.tags()
        && lender.objective() == borrower.objective()
        && lender.threads() <= borrower.threads();
    may_lend.then(|| {
        let halvings = (borrower.threads() as f32 / lender.threads() as f32).log2();
        FEWER_THREADS * halvings
            + if is_same_cpu(lender, borrower) && lender.gpu() == borrower.gpu() {
                0.0
            } else {
                OTHER_MODEL
            }
    })
}

struct Query<'db, 'q> {
    db: &'db Db,
    workload: &'q Workload,
    target: &'q Target,
    checked: bool,
    current: Option<&'q Definition>,
}

impl<'db> Query<'db, '_> {
    fn answer(&self) -> Found<'db> {
        let Self {
            db,
            workload,
            target,
            ..
        } = *self;
        let space = match self.current {
            Some(current) => Some(current.space().clone()),
            None => workload.space(target),
        };
        let space = space.as_ref();
        let found = |kind, reason, record: &'db Record| {
            let schedule = Cow::Owned(self.schedule_from(record, space)?);
            Some(Found {
                schedule,
                kind,
                reason,
                record: Some(record),
            })
        };
        if let Some(found) = db
            .get(workload, target)
            .and_then(|record| found(Match::Exact, None, record))
        {
            return found;
        }

        let mut ranges: Vec<_> = db.index.ranges_holding(workload).collect();
        ranges.sort_by(|a, b| shape_count(&a.workload).total_cmp(&shape_count(&b.workload)));
        let mut own_ranges = ranges.iter().filter(|range| db.is_own(range, target));
        if let Some(found) = own_ranges.find_map(|range| found(Match::Range, None, range)) {
            return found;
        }

        db.misses.add(workload, target);
        let records = db.index.of(workload).chain(ranges);
        let objections: Vec<_> = records.map(|record| self.objection(record)).collect();
        let mut reasons = Reason::NEAREST_FIRST.into_iter();
        let reason = reasons.find(|reason| objections.contains(reason));
        let reason = reason.or(Some(Reason::NeverTuned));
        if let Some(mut nearest) = self
            .lenders()
            .find_map(|record| found(Match::Nearest, reason, record))
        {
            if let Some(space) = space.filter(|space| {
                workload.is_builtin() && !self.is_worth_borrowing(space, &nearest.schedule)
            }) {
                nearest.schedule = Cow::Owned(space.default_schedule().clone());
                nearest.record = None;
            }
            return nearest;
        }
        let space = space.cloned().or_else(|| db.space(workload, target));
        let default = space.map(|space| space.default_schedule().clone());
        Found {
            schedule: Cow::Owned(default.unwrap_or_default()),
            kind: Match::Default,
            reason,
            record: None,
        }
    }

    fn lenders(&self) -> impl Iterator<Item = &'db Record> {
        self.db
            .index
            .nearest_first(self.workload, |lender| penalty(lender, self.target))
    }

    /// A built-in default follows the shape, and many a winner beats it only through an accident of
    /// its own, such as how its rows fall in the cache. Such a winner is often far slower one shape
    /// away. So another shape's schedule is taken only if the nearest records agree on it.
    fn is_worth_borrowing(&self, space: &Space, borrowed: &Schedule) -> bool {
        let witnesses: Vec<_> = self.lenders().take(WITNESSES).collect();
        let distance = witnesses
            .first()
            .and_then(|nearest| nearest.workload.distance(self.workload));
        let agrees = |record: &&Record| {
            record.gain.is_none_or(|gain| gain.value() >= CLEAR_GAIN)
                && is_aligned(&record.workload) == is_aligned(self.workload)
                && space.nearest(&record.schedule) == *borrowed
        };
        distance.is_some_and(|distance| {
            distance == 0.0 || (distance <= REACH && witnesses.iter().all(agrees))
        })
    }

    /// What a record offers this workload. Without `space`, the record's own definition judges it.
    fn schedule_from(&self, record: &Record, space: Option<&Space>) -> Option<Schedule> {
        if self.is_changed(record) {
            return None;
        }
        let Some(space) = space else {
            if self.workload.is_builtin() {
                return None;
            }
            // A user's record with no definition has no conditions to break.
            return match record.definition {
                Some(_) => record
                    .users_space(self.workload)?
                    .validate(&record.schedule)
                    .ok(),
                None => Some(Schedule::clone(&record.schedule)),
            };
        };
        // Every schedule of a built-in rule is correct, so a borrowed one may be fitted to the shape.
        // Of a user's rule, only a schedule that has been built and checked is handed out.
        let is_own = record.workload.key() == self.workload.key()
            && own_rank(&record.target, self.target).is_some();
        if self.workload.is_builtin() && !is_own {
            Some(space.nearest(&record.schedule))
        } else {
            space.validate(&record.schedule).ok()
        }
    }

    fn is_changed(&self, record: &Record) -> bool {
        self.checked && record.definition_changed(self.current, self.workload, self.db.folder())
    }

    /// Why a record of this very workload was not used.
    fn objection(&self, record: &Record) -> Reason {
        let (theirs, ours) = (record.target(), self.target);
        if theirs.objective() != ours.objective() {
            Reason::OtherObjective
        } else if theirs.gpu() != ours.gpu() {
            Reason::OtherDevice
        } else if !is_same_cpu(theirs, ours) {
            Reason::OtherCpu
        } else if theirs.isa() != ours.isa() {
            Reason::OtherIsa
        } else if theirs.tags() != ours.tags() {
            Reason::OtherTags
        } else if theirs.cache() != ours.cache() {
            Reason::OtherCache
        } else if theirs.threads() != ours.threads() {
            Reason::OtherThreads
        } else if !record.has_current_version() {
            Reason::StaleRule
        } else if record.definition.is_some() && record.read_definition().is_none() {
            Reason::UnreadableRule
        } else if self.is_changed(record) {
            Reason::StaleSource
        } else if record.workload.key() != self.workload.key() {
            Reason::OutsideConditions
        } else {
            Reason::InvalidSchedule
        }
    }
}

/// Whether the innermost axis is a whole number of cache lines, so that no vector straddles two.
fn is_aligned(workload: &Workload) -> Option<bool> {
    let input = workload.input()?;
    Some(input.shape().last()? * input.dtype().bytes() % 64 == 0)
}

/// Of the ranges that hold a shape, the one with the fewest shapes was tuned most closely to it.
pub(crate) fn shape_count(workload: &Workload) -> f64 {
    workload
        .extents()
        .iter()
        .map(|extent| (extent.end() - extent.start()) as f64 + 1.0)
        .product()
}

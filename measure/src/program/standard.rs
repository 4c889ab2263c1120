//! What the runs of one workload are held against: the right result, and one way of being timed.

use std::collections::HashMap;

use kerntune_space::Schedule;
use kerntune_tuner::TimedBy;

use super::launch::Sample;
use super::output::Output;
use super::results::Tolerance;

/// A result that is this many votes ahead of all others together has won.
const DECISIVE_LEAD: usize = 12;
/// The most that is kept of the results that are voted on.
const MOST_BYTES: usize = 128 << 20;
const NO_TIME: &str = "it printed no time, unlike other runs";
const NO_RESULT: &str = "it printed no `result=` line, unlike other runs";

/// Where the right result comes from.
#[derive(Default)]
enum Source {
    /// Nothing has printed one yet, or the vote is open.
    #[default]
    Open,
    Reference(Output),
    Default(Output),
    Majority(Output),
}

/// A schedule that has passed for now.
struct Passed {
    timed_by: TimedBy,
    /// Its result among the candidates. There is none if it printed none, or was checked at once.
    candidate: Option<usize>,
    has_result: bool,
    shown: String,
}

#[derive(Default)]
pub(super) struct Standard {
    tolerance: Tolerance,
    /// The schedule whose result is right. Without one or a reference, runs are only timed.
    default: Option<Schedule>,
    source: Source,
    /// A printed time can't be compared with a wall time, and a run without one has likely given up early.
    timed_by: Option<TimedBy>,
    /// The distinct results of an open vote. One that is too long to keep is empty.
    candidates: Vec<Output>,
    passed: HashMap<Schedule, Passed>,
}

impl Standard {
    pub(super) fn new(tolerance: Tolerance, default: Option<Schedule>) -> Self {
        Self {
            tolerance,
            default,
            ..Self::default()
        }
    }

    pub(super) fn set_reference(&mut self, results: Output) {
        self.source = Source::Reference(results);
    }

    pub(super) fn is_settled(&self) -> bool {
        !matches!(self.source, Source::Open)
    }

    pub(super) fn is_voting(&self) -> bool {
        !self.is_settled() && !self.candidates.is_empty()
    }

    /// Whether no result has been held against another.
    pub(super) fn is_unchecked(&self) -> bool {
        let voters = self
            .passed
            .values()
            .filter(|passed| passed.candidate.is_some());
        !self.is_settled() && voters.count() < 2
    }

    pub(super) fn timed_by(&self) -> Option<TimedBy> {
        self.timed_by
    }

    pub(super) fn has_seen(&self, schedule: &Schedule) -> bool {
        self.passed.contains_key(schedule)
    }

    /// Lets a sample pass, for now, or says what is wrong with it.
    pub(super) fn judge(&mut self, schedule: &Schedule, sample: &Sample) -> Result<(), String> {
        let candidate = self.judge_result(schedule, &sample.results)?;
        let earlier = self.passed.get(schedule).map(|passed| passed.timed_by);
        match (self.timed_by, earlier, sample.timed_by) {
            (Some(TimedBy::Program), _, TimedBy::Clock) => return Err(NO_TIME.into()),
            (_, Some(TimedBy::Clock), TimedBy::Program) => {
                return Err("some of its runs print a time and others don't".into());
            }
            _ => self.timed_by = Some(sample.timed_by),
        }
        let passed = Passed {
            timed_by: sample.timed_by,
            candidate,
            has_result: !sample.results.is_empty(),
            shown: sample.shown.clone(),
        };
        self.passed.insert(schedule.clone(), passed);
        Ok(())
    }

    /// Gives the candidate that the results vote for, while the vote is open.
    fn judge_result(
        &mut self,
        schedule: &Schedule,
        results: &Output,
    ) -> Result<Option<usize>, String> {
        let is_default = self.default.as_ref() == Some(schedule);
        let own = self
            .passed
            .get(schedule)
            .and_then(|passed| passed.candidate);
        let (expected, whose) = match (&self.source, own) {
            (Source::Reference(results), _) => (results, "the reference"),
            (Source::Default(results), _) if is_default => (results, "its own first run"),
            (Source::Default(results), _) => (results, "the default schedule"),
            (Source::Majority(results), _) => (results, "most schedules"),
            (Source::Open, Some(own)) => (&self.candidates[own], "its own first run"),
            (Source::Open, None) if self.default.is_none() => return Ok(None),
            (Source::Open, None) if results.is_empty() => {
                return if self.is_voting() {
                    Err(NO_RESULT.into())
                } else {
                    Ok(None)
                };
            }
            (Source::Open, None) if is_default && !self.is_voting() => {
                self.source = Source::Default(results.clone());
                return Ok(None);
            }
            (Source::Open, None) => return Ok(Some(self.candidate(results))),
        };
        match results.difference(expected, self.tolerance) {
            Some(how) => Err(format!("against {whose}, {how}")),
            None => Ok(own),
        }
    }

    fn candidate(&mut self, results: &Output) -> usize {
        let agrees = |known: &Output| results.difference(known, self.tolerance).is_none();
        self.candidates.iter().position(agrees).unwrap_or_else(|| {
            let fits = self.candidates.iter().map(Output::size).sum::<usize>() < MOST_BYTES;
            self.candidates.push(if fits {
                results.clone()
            } else {
                Output::default()
            });
            self.candidates.len() - 1
        })
    }

    /// The leading candidate, its votes, and those of all the others.
    fn tally(&self, working: &[&Schedule]) -> Option<(usize, usize, usize)> {
        let mut votes = vec![0; self.candidates.len()];
        for schedule in working {
            let candidate = self
                .passed
                .get(*schedule)
                .and_then(|passed| passed.candidate);
            candidate
                .into_iter()
                .for_each(|candidate| votes[candidate] += 1);
        }
        let leader = (0..votes.len()).max_by_key(|&candidate| votes[candidate])?;
        Some((
            leader,
            votes[leader],
            votes.iter().sum::<usize>() - votes[leader],
        ))
    }

    pub(super) fn has_decisive_lead(&self, working: &[&Schedule]) -> bool {
        (self.tally(working)).is_some_and(|(_, ayes, noes)| ayes >= noes + DECISIVE_LEAD)
    }

    /// The schedules that have passed and are now seen to be wrong: each one's place, what is wrong,
    /// and its command. It fails where the last review finds no majority.
    pub(super) fn review(
        &mut self,
        working: &[&Schedule],
        is_last: bool,
    ) -> Result<Vec<(usize, String, String)>, String> {
        let closes = self.is_voting() && (is_last || self.has_decisive_lead(working));
        let tally = self
            .tally(working)
            .filter(|&(_, ayes, _)| closes && ayes > 0);
        if let Some((_, ayes, noes)) = tally.filter(|(_, ayes, noes)| ayes <= noes) {
            return Err(format!(
                "the default schedule gave no result, and of {} others at most {ayes} agree on one. \
                 Give --reference COMMAND, or a --tolerance if they differ only by rounding",
                ayes + noes
            ));
        }
        let has_results = self.default.is_some() && (self.is_voting() || self.is_settled());
        let flaw = |passed: &Passed| match (tally, passed.candidate) {
            _ if Some(passed.timed_by) != self.timed_by => Some(NO_TIME.to_owned()),
            _ if has_results && !passed.has_result => Some(NO_RESULT.to_owned()),
            (Some((leader, ayes, noes)), Some(own)) if own != leader => {
                let how = self.candidates[own].difference(&self.candidates[leader], self.tolerance);
                Some(format!(
                    "against {ayes} of {} schedules, {}",
                    ayes + noes,
                    how.unwrap_or_default()
                ))
            }
            _ => None,
        };
        let wrong = working.iter().enumerate().filter_map(|(place, schedule)| {
            let what = match self.passed.get(*schedule) {
                Some(passed) => return Some((place, flaw(passed)?, passed.shown.clone())),
                None => "its result is from before a resume, and there was no time to see it again",
            };
            (is_last && tally.is_some()).then(|| (place, what.to_owned(), String::new()))
        });
        let wrong = wrong.collect();
        // One vote shows nothing, and stays open so that it counts as unchecked.
        if let Some((leader, 2.., _)) = tally {
            self.source =
                Source::Majority(std::mem::take(&mut self.candidates).swap_remove(leader));
            self.passed
                .values_mut()
                .for_each(|passed| passed.candidate = None);
        }
        Ok(wrong)
    }
}

//! The measurer that passes each of the search's requests on to Python.

use std::collections::BTreeMap;
use std::sync::mpsc::{Receiver, Sender};
use std::time::{Duration, Instant};

use kerntune_measure::Cancel;
use kerntune_measure::program::hide_environment;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Metrics, Remarks, Review, TimedBy};
use serde::Deserialize;
use serde_json::json;

use crate::rule::texts;

/// Python's answer to any request.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Reply {
    /// Why the request as a whole failed.
    failure: Option<Failure>,
    /// The schedules of a build or a review that failed, each by its place.
    failures: Vec<(usize, Failure)>,
    time_us: f64,
    metrics: Metrics,
    timed_by: Option<TimedBy>,
    unchecked: bool,
    undecided: bool,
}

pub(crate) struct Remote {
    requests: Sender<String>,
    replies: Receiver<Option<Reply>>,
    cancel: Cancel,
    jobs: usize,
    check_digest: u64,
    began: Instant,
    /// What the first trial's steps took where they ran past their limits, until that trial is over.
    /// Python can't cut a call short, so the clock hides this, and a slow first call still gets its sample.
    overrun: Option<Duration>,
    last_sample: Reply,
}

impl Remote {
    pub(crate) fn new(
        requests: Sender<String>,
        replies: Receiver<Option<Reply>>,
        cancel: Cancel,
        jobs: usize,
        check_digest: u64,
    ) -> Self {
        Self {
            requests,
            replies,
            cancel,
            jobs,
            check_digest,
            began: Instant::now(),
            overrun: Some(Duration::ZERO),
            last_sample: Reply::default(),
        }
    }

    fn ask<'a>(
        &mut self,
        step: &str,
        schedules: impl IntoIterator<Item = &'a Schedule>,
        limit: Duration,
    ) -> Result<Reply, Failure> {
        self.cancel.check()?;
        let schedules: Vec<_> = schedules.into_iter().map(texts).collect();
        let request = json!({ "request": [step, schedules, limit.as_secs_f64()] });
        let asked = Instant::now();
        let sent = self.requests.send(request.to_string()).ok();
        let reply = sent.and_then(|()| self.replies.recv().ok()?);
        let mut reply = reply.ok_or_else(|| Failure::new(Cause::Interrupted, "cancelled"))?;
        let took = Some(asked.elapsed()).filter(|took| *took > limit);
        let goes_on =
            !step.ends_with("review") && reply.failure.is_none() && reply.failures.is_empty();
        self.overrun =
            (self.overrun.filter(|_| goes_on)).map(|before| before + took.unwrap_or_default());
        // An exception or a compiler may quote a secret, which the log must not keep.
        let failures = reply.failures.iter_mut().map(|(_, failure)| failure);
        for failure in failures.chain(&mut reply.failure) {
            *failure = Failure::new(failure.cause(), hide_environment(failure.detail()));
        }
        reply.failure.take().map_or(Ok(reply), Err)
    }
}

impl Measurer for Remote {
    fn now(&self) -> Duration {
        self.began.elapsed() - self.overrun.unwrap_or_default()
    }

    fn is_interrupted(&self) -> bool {
        self.cancel.is_cancelled()
    }

    fn open(&mut self, _: &Workload, limit: Duration) -> Result<(), Failure> {
        self.ask("open", [], limit).map(drop)
    }

    fn jobs(&self) -> usize {
        self.jobs
    }

    fn build(&mut self, schedules: &[Schedule], limit: Duration) -> Vec<Result<(), Failure>> {
        let failures =
            (self.ask("build", schedules, limit)).map(|reply| BTreeMap::from_iter(reply.failures));
        let result = |place| match &failures {
            Ok(failures) => failures.get(&place).cloned().map_or(Ok(()), Err),
            Err(failure) => Err(failure.clone()),
        };
        (0..schedules.len()).map(result).collect()
    }

    fn check(&mut self, schedule: &Schedule, limit: Duration) -> Result<(), Failure> {
        self.ask("check", [schedule], limit).map(drop)
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        self.last_sample = self.ask("sample", [schedule], limit)?;
        Ok(self.last_sample.time_us)
    }

    fn metrics(&self) -> Metrics {
        self.last_sample.metrics.clone()
    }

    fn remarks(&self) -> Remarks {
        let mut remarks = Remarks::default();
        remarks.timed_by = self.last_sample.timed_by;
        remarks.unchecked = self.last_sample.unchecked;
        remarks
    }

    fn review(
        &mut self,
        working: &[&Schedule],
        is_last: bool,
        limit: Duration,
    ) -> Result<Review, Failure> {
        let step = if is_last { "last_review" } else { "review" };
        let reply = self.ask(step, working.iter().copied(), limit)?;
        let mut review = Review::default();
        (review.wrong, review.undecided) = (reply.failures, reply.undecided);
        Ok(review)
    }

    fn check_digest(&self) -> u64 {
        self.check_digest
    }
}

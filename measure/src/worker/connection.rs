//! The worker as a measurer.

use std::time::{Duration, Instant};

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Cause, Failure, Measurer, Remarks};

use super::process::{Launch, Process};
use super::protocol::{Answer, Contents, Opening, Reply, Request};
use crate::cores::CoreWatch;
use crate::error::MeasureError;

/// The longest that a new worker may take to set its predecessor's workload up again.
const REOPENING: Duration = Duration::from_secs(600);
/// The time that a probe of the cores gets, however fast the kernel is.
const PROBING: Duration = Duration::from_secs(1);

/// A running [`Worker`](crate::Worker), which is the [`Measurer`] of the built-in rules.
///
/// The process lives across trials and holds the tensors. After a crash or a hang, another takes its place.
pub struct Connection {
    launch: Launch,
    target: Target,
    began: Instant,
    process: Option<Process>,
    opened: Option<Request>,
    /// The longest that a check of this workload has taken on a GPU.
    longest_check: Duration,
    cores: CoreWatch,
}

impl Connection {
    pub(super) fn new(
        launch: Launch,
        target: Target,
        began: Instant,
    ) -> Result<Self, MeasureError> {
        Ok(Self {
            process: Some(launch.start()?),
            launch,
            target,
            began,
            opened: None,
            longest_check: Duration::ZERO,
            cores: CoreWatch::default(),
        })
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(crate) fn open_with(
        &mut self,
        workload: &Workload,
        contents: Contents,
        limit: Duration,
    ) -> Result<(), Failure> {
        (self.opened, self.longest_check) = (None, Duration::ZERO);
        self.cores = CoreWatch::default();
        let request = Request::Open(Opening {
            workload: workload.clone(),
            rule_version: workload.rule_version(),
            target: self.target.clone(),
            contents,
        });
        self.ask(&request, limit)?;
        self.opened = Some(request);
        Ok(())
    }

    /// Takes samples with no pause between them, for about `time`.
    pub(crate) fn sample_for(
        &mut self,
        schedule: &Schedule,
        time: Duration,
        limit: Duration,
    ) -> Result<Vec<f64>, Failure> {
        let request = Request::Sample(schedule.clone(), time);
        match self.ask(&request, limit.saturating_add(time))? {
            Answer::Samples(samples) if !samples.is_empty() => Ok(samples),
            _ => Err(Failure::new(Cause::Crash, "the worker gave no sample")),
        }
    }

    fn wait_for_cores(&mut self, limit: Duration) -> Result<(), Failure> {
        let mut cores = self.cores;
        let waited = cores.wait(limit, || {
            let answer = self.ask(&Request::Cores, limit.max(PROBING))?;
            Ok(matches!(
                answer,
                Answer::Cores {
                    are_all_there: true
                }
            ))
        });
        self.cores = cores;
        waited
    }

    fn ask(&mut self, request: &Request, limit: Duration) -> Reply {
        let mut process = self.process.take().map_or_else(|| self.restart(), Ok)?;
        let reply = process.ask(request, limit);
        // After a wrong result the tensors can't be trusted either: the kernel may have written anywhere.
        if (reply.as_ref().err()).is_none_or(|failure| failure.cause() == Cause::Build) {
            self.process = Some(process);
        }
        reply
    }

    fn restart(&self) -> Result<Process, Failure> {
        let mut process = self.launch.start()?;
        if let Some(opening) = &self.opened {
            process.ask(opening, REOPENING)?;
        }
        Ok(process)
    }
}

impl Measurer for Connection {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        self.launch.cancel.is_cancelled()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        self.open_with(workload, Contents::default(), limit)
    }

    fn check(&mut self, schedule: &Schedule, limit: Duration) -> Result<(), Failure> {
        // The limit follows the kernel's time. On a GPU that says nothing of compiling it, nor of the
        // reference, which a new worker computes again.
        let (start, limit) = (Instant::now(), limit.saturating_add(2 * self.longest_check));
        self.ask(&Request::Check(schedule.clone()), limit)?;
        if self.target.gpu().is_some() {
            self.longest_check = self.longest_check.max(start.elapsed());
        }
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, limit: Duration) -> Result<f64, Failure> {
        if self.target.threads() > 1 {
            self.wait_for_cores(limit)?;
        }
        Ok(self.sample_for(schedule, Duration::ZERO, limit)?[0])
    }

    fn remarks(&self) -> Remarks {
        let mut remarks = Remarks::default();
        remarks.starved = self.cores.is_starved();
        remarks
    }
}

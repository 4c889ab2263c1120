//! Times built-in kernels in a worker process, so that a crash or a hang costs one trial.

mod process;
pub(crate) mod serve;
mod stand;

use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Cause, Failure, Measurer};
use serde::{Deserialize, Serialize};

use self::process::Process;

/// The longest that a new worker may take to set its predecessor's workload up again.
const REOPENING: Duration = Duration::from_secs(600);

/// One line of JSON to the worker.
#[derive(Serialize, Deserialize)]
enum Request {
    Open(Workload, Target),
    Check(Schedule),
    /// One sample, and more back to back until the time is over.
    Sample(Schedule, Duration),
}

/// One line of JSON back: the samples, if any were asked for.
type Reply = Result<Vec<f64>, Failure>;

/// The measurer of the built-in rules. Its worker lives across trials and holds the tensors.
pub(crate) struct Worker {
    began: Instant,
    target: Target,
    workload: Option<Workload>,
    process: Option<Process>,
    /// The longest that a check of this workload has taken on a GPU.
    longest_check: Duration,
}

impl Worker {
    pub(crate) fn new(target: Target, began: Instant) -> Self {
        Self {
            began,
            target,
            workload: None,
            process: None,
            longest_check: Duration::ZERO,
        }
    }

    /// Takes samples with no pause between them, for about `time`.
    pub(crate) fn sample_for(
        &mut self,
        schedule: &Schedule,
        time: Duration,
        limit: Duration,
    ) -> Reply {
        self.ask(
            &Request::Sample(schedule.clone(), time),
            limit.saturating_add(time),
        )
    }

    fn ask(&mut self, request: &Request, limit: Duration) -> Reply {
        let mut process = match self.process.take() {
            Some(process) => process,
            None => {
                let mut process = Process::start()?;
                if let Some(workload) = &self.workload {
                    process.ask(
                        &Request::Open(workload.clone(), self.target.clone()),
                        REOPENING,
                    )?;
                }
                process
            }
        };
        let reply = process.ask(request, limit);
        // After a wrong result the tensors can't be trusted either: the kernel may have written anywhere.
        if reply
            .as_ref()
            .map_or_else(|failure| failure.cause() == Cause::Build, |_| true)
        {
            self.process = Some(process);
        }
        reply
    }
}

impl Measurer for Worker {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn is_interrupted(&self) -> bool {
        crate::signals::pending().is_some()
    }

    fn open(&mut self, workload: &Workload, limit: Duration) -> Result<(), Failure> {
        (self.workload, self.longest_check) = (None, Duration::ZERO);
        self.ask(&Request::Open(workload.clone(), self.target.clone()), limit)?;
        self.workload = Some(workload.clone());
        Ok(())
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
        Ok(self
            .sample_for(schedule, Duration::ZERO, limit)?
            .pop()
            .unwrap_or(f64::NAN))
    }
}

/// The bytes that one call reads and writes, at the top of any range.
pub(crate) fn bytes_moved(workload: &Workload) -> f64 {
    let tensors = [workload.input(), workload.output(), workload.weights()];
    tensors
        .iter()
        .flatten()
        .map(|tensor| tensor.bytes() as f64)
        .sum()
}

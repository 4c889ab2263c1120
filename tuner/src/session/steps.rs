//! Opening, building, checking and sampling, each answered by the log or by the measurer.

use std::time::Duration;

use kerntune_db::{Metrics, Objective};
use kerntune_space::{Schedule, Workload};

use super::halt::{Halt, Step};
use super::request::{Request, is_time};
use super::{DEFAULT_TIMEOUT, Session};
use crate::error::TuneError;
use crate::log::format::Event;
use crate::measurer::{Cause, Failure, Measurer, Remarks};

impl Session<'_> {
    pub(crate) fn open(&mut self, task: usize, workload: &Workload) -> Step<()> {
        self.built.clear();
        (self.cutoff, self.remarks) = (None, Remarks::default());
        self.unopened = self.is_replaying().then(|| workload.clone());
        let opened = self.ask(
            Request::Open { task },
            None,
            DEFAULT_TIMEOUT,
            |measurer, limit| measurer.open(workload, limit).map(|()| 0.0),
        );
        Ok(opened?.map(drop))
    }

    /// Builds the schedules of the trials from `first` on, side by side.
    pub(crate) fn build(
        &mut self,
        first: usize,
        schedules: &[Schedule],
    ) -> Result<Vec<Result<(), Failure>>, Halt> {
        let timeout = self.timeout(DEFAULT_TIMEOUT);
        let mut live = None;
        let mut results = Vec::new();
        for (index, trial) in (first..first + schedules.len()).enumerate() {
            let replayed = self.is_replaying();
            // The first request that the log can't answer builds all the rest.
            let result = self.ask(
                Request::Build { trial },
                None,
                timeout,
                |measurer, limit| {
                    let rest = live.get_or_insert_with(|| {
                        measurer.build(&schedules[index..], limit).into_iter()
                    });
                    let missing = || Err(Failure::new(Cause::Build, "the measurer gave no result"));
                    rest.next().unwrap_or_else(missing).map(|()| 0.0)
                },
            )?;
            if !replayed {
                self.built.insert(trial);
            }
            results.push(result.map(drop));
        }
        Ok(results)
    }

    /// In seconds. `patience` serves where the user has given none.
    fn timeout(&self, patience: f64) -> f64 {
        let timeout = self
            .limits()
            .timeout_s
            .unwrap_or(patience.min(DEFAULT_TIMEOUT));
        timeout.min(self.cutoff.unwrap_or(timeout))
    }

    pub(crate) fn check(&mut self, trial: usize, schedule: &Schedule, patience: f64) -> Step<()> {
        let timeout = self.timeout(patience);
        let checked = self.ask(
            Request::Check { trial },
            Some(schedule),
            timeout,
            |measurer, limit| measurer.check(schedule, limit).map(|()| 0.0),
        );
        Ok(checked?.map(drop))
    }

    pub(crate) fn sample(
        &mut self,
        trial: usize,
        schedule: &Schedule,
        patience: f64,
    ) -> Step<(f64, Metrics)> {
        let timeout = self.timeout(patience);
        let us = self.ask(
            Request::Sample { trial },
            Some(schedule),
            timeout,
            |measurer, limit| match measurer.sample(schedule, limit)? {
                us if is_time(us) => Ok(us),
                us => Err(Failure::new(
                    Cause::WrongResult,
                    format!("a time of {us} us can't be right"),
                )),
            },
        )?;
        Ok(us.map(|us| (us, std::mem::take(&mut self.metrics))))
    }

    /// Answers a request from the log, or else with `measure`, which `needs` a schedule built.
    fn ask(
        &mut self,
        request: Request,
        needs: Option<&Schedule>,
        timeout: f64,
        measure: impl FnOnce(&mut dyn Measurer, Duration) -> Result<f64, Failure>,
    ) -> Step<f64> {
        self.heed_changes()?;
        let (line, event) = match self.playback.pop() {
            Some(logged) => logged,
            None => (0, self.measure(request, needs, timeout, measure)?),
        };
        let Some((step, at)) = request.answer(&event).zip(event.clock()) else {
            return Err(self.playback.diverged(
                line,
                &event,
                None,
                &format!("a request to {request:?}"),
            ));
        };
        if request.trial().is_some() && matches!(step, Ok(Ok(_))) {
            let took = at.saturating_sub(self.at) as f64 * 1e-6;
            self.longest_step = self.longest_step.max(took);
        }
        self.at = at;
        if let Event::Sample {
            remarks, metrics, ..
        } = event
        {
            self.metrics = metrics;
            self.has_sample = true;
            self.remarks = remarks.unwrap_or(self.remarks);
        }
        if line > 0 {
            self.earlier = at;
        }
        step
    }

    fn measure(
        &mut self,
        request: Request,
        needs: Option<&Schedule>,
        timeout: f64,
        measure: impl FnOnce(&mut dyn Measurer, Duration) -> Result<f64, Failure>,
    ) -> Result<Event, Halt> {
        let (deadline, earlier) = (self.hard_deadline(), self.earlier);
        let build_timeout = self.timeout(DEFAULT_TIMEOUT);
        let measurer = self.measurer.as_deref_mut().ok_or(Halt::EndOfLog)?;
        let clock = |measurer: &dyn Measurer| earlier + measurer.now().as_micros() as u64;
        let left = (deadline - clock(measurer) as f64 * 1e-6).max(0.0);
        let limit =
            |timeout: f64| Duration::try_from_secs_f64(timeout.min(left)).unwrap_or(Duration::MAX);
        let result = (|| {
            if left == 0.0 {
                return Err(Failure::new(Cause::Timeout, "the budget is spent"));
            }
            // After a resume, the measurer catches up on what the log did for it.
            if let Some(workload) = &self.unopened {
                measurer.open(workload, limit(DEFAULT_TIMEOUT))?;
                self.unopened = None;
            }
            if let Some((trial, schedule)) = request.trial().zip(needs)
                && self.built.insert(trial)
            {
                measurer
                    .build(std::slice::from_ref(schedule), limit(build_timeout))
                    .pop()
                    .transpose()?;
            }
            measure(measurer, limit(timeout))
        })();
        let at = clock(measurer);
        let event = match result {
            Ok(us) => {
                let remarks = Some(measurer.remarks()).filter(|new| *new != self.remarks);
                let mut metrics = match request {
                    Request::Sample { .. } => measurer.metrics(),
                    _ => Metrics::new(),
                };
                metrics.retain(|name, value| value.is_finite() && name != Objective::TIME);
                request.success(us, at, remarks, metrics)
            }
            Err(failure) => match failure.cause() {
                Cause::Interrupted => return Err(TuneError::Interrupted.into()),
                Cause::Fatal => return Err(TuneError::Measurer(failure.detail().into()).into()),
                Cause::Timeout if left < timeout => Event::OutOfTime { at },
                _ => Event::Failed {
                    trial: request.trial(),
                    failure,
                    at,
                },
            },
        };
        self.write(&event)?;
        Ok(event)
    }
}

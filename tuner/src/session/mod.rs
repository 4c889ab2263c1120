//! The search's only view of the world. Each answer comes from the log while that lasts, and
//! then from the measurer, so a first run, a resumed one and a verification are the same search.

mod playback;
mod request;

use std::collections::HashSet;
use std::time::{Duration, UNIX_EPOCH};

use kerntune_space::{Schedule, Workload};

pub(crate) use self::playback::Playback;
use self::request::{Request, is_time};
use crate::log::Writer;
use crate::log::format::{self, Event, Limits};
use crate::{Cause, Failure, Measurer, TuneError};

/// The longest that a build or a run may take, in seconds, unless the user says otherwise.
const DEFAULT_TIMEOUT: f64 = 600.0;

/// The seconds that the first sample of a run may take under any budget, so that even the
/// shortest one yields a schedule that works.
const FIRST_SAMPLE_GRACE: f64 = 0.25;

/// The most schedules that are proposed and built at once, whatever a log or a measurer says.
const MOST_JOBS: usize = 1024;

/// Why the search can't take its next step.
pub(crate) enum Halt {
    /// The budget is spent.
    OutOfTime,
    /// The log is over, and there is no measurer to go on with.
    EndOfLog,
    Error(TuneError),
}

impl From<TuneError> for Halt {
    fn from(error: TuneError) -> Self {
        Self::Error(error)
    }
}

/// A step that could be taken, and may have failed.
pub(crate) type Step<T> = Result<Result<T, Failure>, Halt>;

#[derive(Default)]
pub(crate) struct Session<'a> {
    measurer: Option<&'a mut dyn Measurer>,
    writer: Option<Writer>,
    playback: Playback,
    /// The clock, and how much of it ran before this measurer's did, in microseconds.
    at: u64,
    earlier: u64,
    has_sample: bool,
    /// The workload that the log has opened, and the measurer not yet.
    unopened: Option<Workload>,
    /// The trials that this measurer has built.
    built: HashSet<usize>,
}

impl<'a> Session<'a> {
    pub(crate) fn new(
        playback: Playback,
        measurer: Option<&'a mut dyn Measurer>,
        writer: Option<Writer>,
    ) -> Self {
        Self {
            measurer,
            writer,
            playback,
            ..Self::default()
        }
    }

    pub(crate) fn limits(&self) -> Limits {
        let limits = self.playback.limits;
        Limits {
            jobs: limits.jobs.min(MOST_JOBS),
            ..limits
        }
    }

    /// The clock in seconds, as of the last step.
    pub(crate) fn now(&self) -> f64 {
        self.at as f64 * 1e-6
    }

    /// When the last step must be over. The rest of the budget is for storing and printing.
    pub(crate) fn deadline(&self) -> Option<f64> {
        self.limits()
            .budget_s
            .map(|budget| self.limits().budget_from_s + budget * 0.98)
    }

    /// Whether the next answer comes from the log.
    fn is_replaying(&self) -> bool {
        self.playback.peek().is_some()
    }

    /// Whether another pass follows the end that lies ahead.
    pub(crate) fn is_extended(&self) -> bool {
        self.playback.is_extended()
    }

    /// The date of the next verdict, in seconds since 1970.
    pub(crate) fn date(&self) -> u64 {
        match (self.playback.peek(), &self.measurer) {
            (Some(Event::Verdict(verdict)), _) => {
                verdict.record.as_ref().map_or(0, |record| record.date())
            }
            (_, Some(measurer)) => measurer
                .date()
                .duration_since(UNIX_EPOCH)
                .map_or(0, |since| since.as_secs()),
            _ => 0,
        }
    }

    /// Logs a decision, or holds it against the one that the log has in its place.
    pub(crate) fn decide(&mut self, event: &Event) -> Result<(), Halt> {
        match self.playback.pop() {
            Some((_, logged)) if format::line(&logged) == format::line(event) => Ok(()),
            Some((line, logged)) => {
                Err(self
                    .playback
                    .diverged(line, &logged, Some(event), &format::line(event)))
            }
            None if self.measurer.is_none() => Err(Halt::EndOfLog),
            None => self.write(event),
        }
    }

    /// Fails if the log goes on, now that the search is over.
    pub(crate) fn expect_end(&mut self) -> Result<(), Halt> {
        self.playback.pop().map_or(Ok(()), |(line, logged)| {
            Err(self.playback.diverged(line, &logged, None, "ended"))
        })
    }

    pub(crate) fn open(&mut self, task: usize, workload: &Workload) -> Step<()> {
        self.built.clear();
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
        self.limits()
            .timeout_s
            .unwrap_or(patience.min(DEFAULT_TIMEOUT))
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

    pub(crate) fn sample(&mut self, trial: usize, schedule: &Schedule, patience: f64) -> Step<f64> {
        let timeout = self.timeout(patience);
        self.ask(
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
        )
    }

    /// Answers a request from the log, or else with `measure`, which `needs` a schedule built.
    fn ask(
        &mut self,
        request: Request,
        needs: Option<&Schedule>,
        timeout: f64,
        measure: impl FnOnce(&mut dyn Measurer, Duration) -> Result<f64, Failure>,
    ) -> Step<f64> {
        if self
            .measurer
            .as_ref()
            .is_some_and(|measurer| measurer.is_interrupted())
        {
            return Err(TuneError::Interrupted.into());
        }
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
        self.at = at;
        self.has_sample |= matches!(event, Event::Sample { .. });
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
        let grace = if self.has_sample {
            0.0
        } else {
            FIRST_SAMPLE_GRACE
        };
        let (deadline, earlier) = (
            self.deadline().unwrap_or(f64::INFINITY).max(grace),
            self.earlier,
        );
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
            Ok(us) => request.success(us, at),
            Err(failure) => match failure.cause() {
                Cause::Interrupted => return Err(TuneError::Interrupted.into()),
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

    fn write(&mut self, event: &Event) -> Result<(), Halt> {
        Ok(self
            .writer
            .as_mut()
            .map_or(Ok(()), |writer| writer.write(event))?)
    }
}

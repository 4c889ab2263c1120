//! The search's only view of the world. Each answer comes from the log while that lasts, and
//! then from the measurer, so a first run, a resumed one and a verification are the same search.

mod halt;
mod playback;
mod request;
mod review;
mod steps;

use std::collections::HashSet;
use std::time::UNIX_EPOCH;

use kerntune_db::Metrics;
use kerntune_space::Workload;

pub(crate) use self::halt::Halt;
pub(crate) use self::playback::Playback;
use crate::error::TuneError;
use crate::log::Writer;
use crate::log::format::{self, Event, Limits};
use crate::measurer::{Measurer, Remarks};

/// The longest that a build or a run may take, in seconds, unless the user says otherwise.
const DEFAULT_TIMEOUT: f64 = 600.0;

/// The seconds that the first sample of a run may take under any budget, so that even the
/// shortest one yields a schedule that works.
pub(crate) const FIRST_SAMPLE_GRACE: f64 = 0.25;

/// The most schedules that are proposed and built at once, whatever a log or a measurer says.
const MOST_JOBS: usize = 1024;

#[derive(Default)]
pub(crate) struct Session<'a> {
    measurer: Option<&'a mut dyn Measurer>,
    writer: Option<Writer>,
    playback: Playback,
    /// The clock, and how much of it ran before this measurer's did, in microseconds.
    at: u64,
    earlier: u64,
    has_sample: bool,
    /// The seconds of the longest build, check or sample that went well.
    longest_step: f64,
    /// The seconds at which a step is cut short, whatever its timeout.
    cutoff: Option<f64>,
    remarks: Remarks,
    /// Those of the last sample.
    metrics: Metrics,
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

    /// The same in microseconds.
    pub(crate) fn at(&self) -> u64 {
        self.at
    }

    /// When the last step must be over. The rest of the budget is for storing and printing.
    pub(crate) fn deadline(&self) -> Option<f64> {
        self.limits()
            .budget_s
            .map(|budget| self.limits().budget_from_s + budget * 0.98)
    }

    /// The seconds of the longest build, check or sample that went well, once there is a sample.
    pub(crate) fn longest_step(&self) -> Option<f64> {
        self.has_sample.then_some(self.longest_step)
    }

    /// Cuts each build, check and sample short after so many seconds.
    pub(crate) fn set_cutoff(&mut self, cutoff: Option<f64>) {
        self.cutoff = cutoff;
    }

    /// The cut-off, where that comes before the timeout.
    pub(crate) fn cutoff(&self) -> Option<f64> {
        let timeout = self.limits().timeout_s.unwrap_or(DEFAULT_TIMEOUT);
        self.cutoff.filter(|&cutoff| cutoff < timeout)
    }

    /// What the measurer last said about the open workload.
    pub(crate) fn remarks(&self) -> Remarks {
        self.remarks
    }

    /// Halts if the user or the budget says so. It is for long stretches without a step.
    pub(crate) fn poll(&mut self) -> Result<(), Halt> {
        self.heed_changes()?;
        let at = match (self.playback.peek(), &self.measurer) {
            (Some(&Event::OutOfTime { at }), _) => {
                self.playback.pop();
                self.earlier = at;
                at
            }
            (None, Some(measurer)) => {
                let at = self.earlier + measurer.now().as_micros() as u64;
                if self.hard_deadline() > at as f64 * 1e-6 {
                    return Ok(());
                }
                self.write(&Event::OutOfTime { at })?;
                at
            }
            _ => return Ok(()),
        };
        self.at = at;
        Err(Halt::OutOfTime)
    }

    fn heed_changes(&mut self) -> Result<(), Halt> {
        if (self.measurer.as_ref()).is_some_and(|measurer| measurer.is_interrupted()) {
            return Err(TuneError::Interrupted.into());
        }
        self.heed_restart()
    }

    fn heed_restart(&mut self) -> Result<(), Halt> {
        if std::mem::take(&mut self.playback.must_restart) {
            return Err(Halt::Restart);
        }
        Ok(())
    }

    /// When a step is stopped for want of budget.
    fn hard_deadline(&self) -> f64 {
        let grace = if self.has_sample {
            0.0
        } else {
            FIRST_SAMPLE_GRACE
        };
        self.deadline().unwrap_or(f64::INFINITY).max(grace)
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
        self.heed_restart()?;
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

    fn write(&mut self, event: &Event) -> Result<(), Halt> {
        Ok(self
            .writer
            .as_mut()
            .map_or(Ok(()), |writer| writer.write(event))?)
    }
}

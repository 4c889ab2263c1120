//! What is asked of a measurer, and the events that answer it.

use kerntune_db::Metrics;

use super::halt::{Halt, Step};
use crate::log::format::Event;
use crate::measurer::Remarks;

#[derive(Clone, Copy, Debug)]
pub(super) enum Request {
    Open { task: usize },
    Build { trial: usize },
    Check { trial: usize },
    Sample { trial: usize },
}

impl Request {
    pub(super) fn trial(self) -> Option<usize> {
        match self {
            Self::Open { .. } => None,
            Self::Build { trial } | Self::Check { trial } | Self::Sample { trial } => Some(trial),
        }
    }

    pub(super) fn success(
        self,
        us: f64,
        at: u64,
        remarks: Option<Remarks>,
        metrics: Metrics,
    ) -> Event {
        match self {
            Self::Open { task } => Event::Open { task, at },
            Self::Build { trial } => Event::Built { trial, at },
            Self::Check { trial } => Event::Checked { trial, at },
            Self::Sample { trial } => Event::Sample {
                trial,
                us,
                at,
                remarks,
                metrics,
            },
        }
    }

    /// The result that `event` gives, if it answers this request.
    pub(super) fn answer(self, event: &Event) -> Option<Step<f64>> {
        let step = match (self, event) {
            (Self::Open { task: ours }, &Event::Open { task: theirs, .. })
            | (Self::Build { trial: ours }, &Event::Built { trial: theirs, .. })
            | (Self::Check { trial: ours }, &Event::Checked { trial: theirs, .. })
                if ours == theirs =>
            {
                Ok(Ok(0.0))
            }
            (Self::Sample { trial: ours }, &Event::Sample { trial, us, .. })
                if ours == trial && is_time(us) =>
            {
                Ok(Ok(us))
            }
            (_, Event::Failed { trial, failure, .. }) if *trial == self.trial() => {
                Ok(Err(failure.clone()))
            }
            (_, Event::OutOfTime { .. }) => Err(Halt::OutOfTime),
            _ => return None,
        };
        Some(step)
    }
}

pub(super) fn is_time(us: f64) -> bool {
    us > 0.0 && us.is_finite()
}

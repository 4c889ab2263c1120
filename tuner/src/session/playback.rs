//! The events of a log that the search has yet to reach, and the limits that hold before them.

use std::collections::VecDeque;
use std::path::PathBuf;

use super::halt::Halt;
use crate::error::TuneError;
use crate::log::Log;
use crate::log::format::{self, Event, Limits, SEARCH_VERSION};

#[derive(Default)]
pub(crate) struct Playback {
    pub(super) limits: Limits,
    /// Whether the limits that were last passed have another reference.
    pub(super) must_restart: bool,
    events: VecDeque<(usize, Event)>,
    path: PathBuf,
    /// The version of the search that wrote the log.
    search: u32,
}

impl Playback {
    /// For a run that has no earlier events.
    pub(crate) fn empty(limits: Limits) -> Self {
        Self {
            limits,
            ..Self::default()
        }
    }

    /// Takes the events of `log`.
    pub(crate) fn of(log: &mut Log) -> Self {
        let mut playback = Self {
            limits: log.start.limits,
            must_restart: false,
            events: std::mem::take(&mut log.events),
            path: log.path.clone(),
            search: log.start.search,
        };
        playback.follow_resumes();
        playback
    }

    pub(super) fn peek(&self) -> Option<&Event> {
        self.events.front().map(|(_, event)| event)
    }

    /// Whether the run was taken up again, with other limits, after the end that lies ahead, or
    /// anywhere with another reference.
    pub(super) fn is_extended(&self) -> bool {
        let mut limits = self.limits;
        let mut ended = false;
        self.events.iter().any(|(_, event)| match *event {
            Event::Resume(new) if new.checks != limits.checks => true,
            Event::Resume(new) if ended => {
                (new.budget_s, new.trials) != (limits.budget_s, limits.trials)
            }
            Event::Resume(new) => {
                limits = new;
                false
            }
            _ => {
                ended |= matches!(event, Event::End);
                false
            }
        })
    }

    pub(super) fn pop(&mut self) -> Option<(usize, Event)> {
        let next = self.events.pop_front();
        self.follow_resumes();
        next
    }

    /// New limits hold from the moment at which the log before them is used up.
    fn follow_resumes(&mut self) {
        while let Some(&(_, Event::Resume(limits))) = self.events.front() {
            self.must_restart |= limits.checks != self.limits.checks;
            self.limits = limits;
            self.events.pop_front();
        }
    }

    pub(super) fn diverged(
        &self,
        line: usize,
        logged: &Event,
        decided: Option<&Event>,
        searched: &str,
    ) -> Halt {
        let mut how = match (logged, decided) {
            (Event::Verdict(theirs), Some(Event::Verdict(ours)))
                if theirs.digest != ours.digest =>
            {
                "this verdict was reached on other samples than those above it".to_owned()
            }
            _ => format!(
                "the log has\n    {}\nwhere the search has\n    {searched}",
                format::line(logged)
            ),
        };
        if self.search != SEARCH_VERSION {
            let theirs = self.search;
            how += &format!(
                "\nThe log is from version {theirs} of the search, and this is version {SEARCH_VERSION}."
            );
        }
        TuneError::Diverged {
            path: self.path.clone(),
            line,
            how,
        }
        .into()
    }
}

//! The measurer's review of the trials together, which the log holds only where there is news.

use std::time::Duration;

use kerntune_space::Schedule;

use super::halt::Halt;
use super::{DEFAULT_TIMEOUT, Session};
use crate::error::TuneError;
use crate::log::format::{Event, Reviewed};
use crate::measurer::Cause;

impl Session<'_> {
    /// Reviews the trials that work, which are given with their numbers.
    pub(crate) fn review(
        &mut self,
        working: &[(usize, &Schedule)],
        last: bool,
    ) -> Result<Reviewed, Halt> {
        self.heed_changes()?;
        let reviewed = match self.playback.peek() {
            Some(Event::Reviewed(logged)) if logged.last == last => {
                let logged = Reviewed::clone(logged);
                self.playback.pop();
                self.earlier = logged.at;
                logged
            }
            Some(_) => return Ok(Reviewed::default()),
            None => match self.ask_for_review(working, last)? {
                Some(news) => news,
                None => return Ok(Reviewed::default()),
            },
        };
        self.at = reviewed.at;
        self.remarks = reviewed.remarks.unwrap_or(self.remarks);
        Ok(reviewed)
    }

    fn ask_for_review(
        &mut self,
        working: &[(usize, &Schedule)],
        last: bool,
    ) -> Result<Option<Reviewed>, Halt> {
        let (deadline, earlier) = (self.hard_deadline(), self.earlier);
        let timeout = self.limits().timeout_s.unwrap_or(DEFAULT_TIMEOUT);
        let measurer = self.measurer.as_deref_mut().ok_or(Halt::EndOfLog)?;
        let left = deadline - earlier as f64 * 1e-6 - measurer.now().as_secs_f64();
        let limit =
            Duration::try_from_secs_f64(timeout.min(left).max(0.0)).unwrap_or(Duration::MAX);
        // After a resume, the measurer catches up on what the log did for it.
        if let Some(workload) = &self.unopened {
            if measurer.open(workload, limit).is_err() {
                return Ok(None);
            }
            self.unopened = None;
        }
        let schedules: Vec<&Schedule> = working.iter().map(|&(_, schedule)| schedule).collect();
        let mut news = Reviewed::default();
        match measurer.review(&schedules, last, limit) {
            Ok(review) => {
                let numbered =
                    |(place, failure): (usize, _)| Some((working.get(place)?.0, failure));
                news.wrong = review.wrong.into_iter().filter_map(numbered).collect();
                news.undecided = review.undecided;
            }
            Err(failure) => match failure.cause() {
                Cause::Interrupted => return Err(TuneError::Interrupted.into()),
                Cause::Fatal => return Err(TuneError::Measurer(failure.detail().into()).into()),
                _ => news.failure = Some(failure),
            },
        }
        if last {
            // A measurer that has run nothing since a resume knows less than the log.
            news.remarks = Some(measurer.remarks())
                .filter(|new| *new != self.remarks && !self.built.is_empty());
            news.outputs = measurer.outputs();
        }
        if news == Reviewed::default() {
            return Ok(None);
        }
        (news.last, news.at) = (last, earlier + measurer.now().as_micros() as u64);
        self.write(&Event::Reviewed(Box::new(news.clone())))?;
        Ok(Some(news))
    }
}

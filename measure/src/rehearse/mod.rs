//! Confirms a model's schedules among their neighbours.
//!
//! Alone, a layer finds all its tensors in cache. In a model its weights come from far away, so
//! another schedule may win. The whole model runs here, on made-up weights, in this process: every
//! schedule of a built-in rule is right, and the tuning before has shown that these layers run.

mod candidates;
mod heat;

use std::path::Path;
use std::time::{Duration, Instant, UNIX_EPOCH};

use kerntune_db::{Db, Definition, Record};
use kerntune_graph::internal::{Choice, Rehearsal, in_model};
use kerntune_graph::{Graph, RunError};
use kerntune_kernels::internal::Trial;
use kerntune_space::{Schedule, Target};
use kerntune_tuner::internal::{History, Summary, paired_ratio, store_rehearsed};

use crate::cancel::Cancel;
use crate::device::thread_pool;
use crate::error::MeasureError;
use crate::memory;
use heat::{Field, median, scores};

/// How many candidates go on from the first heat, besides the present schedule.
const FINALISTS: usize = 2;
/// A candidate must take no more than this of the present schedule's time to replace it.
const MARGIN: f64 = 0.995;
/// How long each heat takes, unless its fewest rounds take longer.
const HEAT: Duration = Duration::from_millis(1500);
const HEATS: u32 = 5;

/// What the provider's part of a model takes, in microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Rehearsed {
    /// With every schedule the default.
    pub default_us: f64,
    /// With the stored ones.
    pub tuned_us: f64,
}

/// The confirmation of one run's models.
pub struct Stage<'a> {
    /// The target on which their layers were tuned.
    pub target: &'a Target,
    /// The finished log of that tuning, to which the records are added.
    pub log: &'a Path,
    /// When to give up.
    pub deadline: Option<Instant>,
    /// Gives up at once.
    pub cancel: Cancel,
}

impl Stage<'_> {
    /// Stores a record for each layer and chain of a model's `stretches`, unless time runs out.
    pub fn rehearse(
        &self,
        stretches: &[Graph],
        db: &mut Db,
    ) -> Result<Option<Rehearsed>, MeasureError> {
        let history = History::open(self.log).ok().flatten();
        let pool = thread_pool(self.target)?;
        let raced = pool.install(|| self.race(stretches, db, history.as_ref()));
        let Some((mut records, rehearsed)) = raced? else {
            return Ok(None);
        };
        let (date, seed) = (
            UNIX_EPOCH.elapsed().unwrap_or_default().as_secs(),
            history.map_or(0, |history| history.seed),
        );
        let log = records
            .iter()
            .find_map(|record| Some(db.get(record.workload(), self.target)?.log()?.to_owned()));
        records = records
            .into_iter()
            .map(|record| record.with_origin(date, seed, log.clone()))
            .collect();
        store_rehearsed(records, self.log, db)?;
        Ok(Some(rehearsed))
    }

    fn race(
        &self,
        stretches: &[Graph],
        db: &Db,
        history: Option<&History>,
    ) -> Result<Option<(Vec<Record>, Rehearsed)>, MeasureError> {
        let failed = |error: RunError| MeasureError::device(error);
        let mut rehearsal = Rehearsal::new(stretches, self.target).map_err(failed)?;
        let choices = rehearsal.choices(db);
        // Each candidate may pack the weights its own way, and Winograd's are several times as large.
        let bytes = choices
            .iter()
            .filter(|choice| choice.workload.is_builtin())
            .map(|choice| 4 * Trial::bytes(&choice.workload));
        memory::room_for(bytes.sum())
            .map_err(|lack| MeasureError::device(format!("the model needs {lack}")))?;

        let left = self
            .deadline
            .map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let time = left.map_or(HEAT, |left| HEAT.min(left / (2 * HEATS)));
        let must_stop = || {
            self.cancel.is_cancelled()
                || self
                    .deadline
                    .is_some_and(|deadline| Instant::now() >= deadline)
        };
        let mut heat =
            |fields: &[Field]| heat::run(&mut rehearsal, fields, time, &must_stop).map_err(failed);
        let mut fields: Vec<Field> = choices
            .iter()
            .map(|choice| (choice.workload.clone(), vec![choice.current.clone()]))
            .collect();
        // The chains first, as they decide where their layers find their inputs.
        for are_layers in [false, true] {
            for (field, choice) in fields
                .iter_mut()
                .zip(&choices)
                .filter(|(field, _)| field.0.is_builtin() == are_layers)
            {
                field.1 = candidates::of(choice, history);
            }
            for kept in [FINALISTS, 0] {
                if fields.iter().any(|(_, own)| own.len() > 1) {
                    let Some(times) = heat(&fields)? else {
                        return Ok(None);
                    };
                    fields
                        .iter_mut()
                        .zip(times)
                        .for_each(|((_, own), times)| narrow(own, &scores(&times), kept));
                }
            }
        }
        // New samples, as those that picked a winner flatter it.
        fields
            .iter_mut()
            .zip(&choices)
            .for_each(|(field, choice)| field.1.push(choice.space.default_schedule().clone()));
        let Some(times) = heat(&fields)? else {
            return Ok(None);
        };
        let (mut records, mut rehearsed) = (
            Vec::new(),
            Rehearsed {
                default_us: 0.0,
                tuned_us: 0.0,
            },
        );
        for ((choice, (_, own)), times) in choices.iter().zip(fields).zip(times) {
            if choice.workload.is_builtin() {
                rehearsed.tuned_us += median(&times[0]);
                rehearsed.default_us += median(&times[1]);
            }
            let each =
                |times: &[f64]| Vec::from_iter(times.iter().map(|sum| sum / choice.count as f64));
            records.push(self.record(choice, own[0].clone(), &each(&times[0]), &each(&times[1])));
        }
        Ok(Some((records, rehearsed)))
    }

    fn record(&self, choice: &Choice, winner: Schedule, times: &[f64], default: &[f64]) -> Record {
        let time = Summary::new(times).expect("a heat has rounds").median();
        let record = Record::new(choice.workload.clone(), in_model(self.target), winner)
            .with_time(time)
            .with_default_us(median(default))
            .with_gain(paired_ratio(default, times))
            .with_confirmed(true);
        match choice.workload.is_builtin() {
            true => record,
            false => record.with_definition(Definition::new(choice.space.clone())),
        }
    }
}

/// Keeps the present schedule, which is first, and so many of the best others. With none, it keeps the winner.
fn narrow(candidates: &mut Vec<Schedule>, scores: &[f64], others: usize) {
    let mut ranks: Vec<usize> = (1..candidates.len()).collect();
    ranks.sort_by(|&a, &b| scores[a].total_cmp(&scores[b]));
    let winner = ranks
        .first()
        .copied()
        .filter(|&best| others == 0 && scores[best] < MARGIN * scores[0]);
    let kept = [winner.unwrap_or(0)]
        .into_iter()
        .chain(ranks.into_iter().take(others));
    *candidates = kept.map(|at| candidates[at].clone()).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fastest_wins_through_drift_and_a_disturbance_and_a_tie_changes_nothing() {
        let rounds = |time: f64| Vec::from([1.0, 2.0, 1.5, 1.0, 3.0].map(|speed| time * speed));
        let winner = |times: &[Vec<f64>]| {
            let mut candidates =
                Vec::from_iter((0..times.len()).map(|at| Schedule::default().with("at", at)));
            narrow(&mut candidates, &scores(times), 0);
            Vec::from_iter(candidates.iter().map(|schedule| schedule.size("at")))
        };
        let mut disturbed = rounds(9.0);
        disturbed[0] *= 10.0;
        assert_eq!(winner(&[rounds(10.0), rounds(11.0), disturbed]), [2]);
        assert_eq!(winner(&[rounds(10.0), rounds(9.99)]), [0]);
    }
}

//! Times the candidates of all the layers at once: run k of a round gives each layer its candidate k.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use kerntune_graph::RunError;
use kerntune_graph::internal::Rehearsal;
use kerntune_kernels::Rayon;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::internal::Summary;

/// With fewer rounds, one disturbance would decide.
const FEWEST_ROUNDS: usize = 3;
const MOST_ROUNDS: usize = 60;

/// A layer's or a chain's candidates.
pub(super) type Field = (Workload, Vec<Schedule>);

/// For each field and candidate, the microseconds in each round.
pub(super) type Times = Vec<Vec<Vec<f64>>>;

/// Takes rounds for about `time`. There is no result if `must_stop` says so before the fewest are done.
pub(super) fn run(
    rehearsal: &mut Rehearsal,
    fields: &[Field],
    time: Duration,
    must_stop: &dyn Fn() -> bool,
) -> Result<Option<Times>, RunError> {
    let (runs, mut plans) = (
        fields.iter().map(|(_, own)| own.len()).max().unwrap_or(0),
        Vec::new(),
    );
    for run in 0..runs {
        if must_stop() {
            return Ok(None);
        }
        let chosen = fields
            .iter()
            .map(|(workload, own)| (workload.clone(), own[run % own.len()].clone()));
        plans.push(rehearsal.plans(HashMap::from_iter(chosen))?);
    }
    let mut times: Times = fields
        .iter()
        .map(|(_, own)| vec![Vec::new(); own.len()])
        .collect();
    // The first run touches the arena's pages.
    plans
        .last()
        .map(|plans| rehearsal.time(plans, &Rayon))
        .transpose()?;
    let began = Instant::now();
    for round in 0..MOST_ROUNDS {
        let mut sampled = Vec::new();
        // To and fro, so that drift favours none.
        for step in 0..runs {
            if must_stop() {
                return Ok((round >= FEWEST_ROUNDS).then_some(times));
            }
            let run = if round % 2 == 0 {
                step
            } else {
                runs - 1 - step
            };
            sampled.push((run, rehearsal.time(&plans[run], &Rayon)?));
        }
        for ((workload, own), times) in fields.iter().zip(&mut times) {
            for (candidate, times) in times.iter_mut().enumerate() {
                let turns = sampled
                    .iter()
                    .filter(|(run, _)| run % own.len() == candidate);
                times.push(median(&Vec::from_iter(
                    turns.map(|(_, micros)| micros[workload]),
                )));
            }
        }
        if round + 1 >= FEWEST_ROUNDS && began.elapsed() >= time {
            break;
        }
    }
    Ok(Some(times))
}

pub(super) fn median(samples: &[f64]) -> f64 {
    Summary::new(samples).map_or(f64::NAN, |summary| summary.median().value())
}

/// Each candidate's time over the usual one of its round, which takes the machine's drift out.
pub(super) fn scores(times: &[Vec<f64>]) -> Vec<f64> {
    let usual = (0..times[0].len())
        .map(|round| median(&Vec::from_iter(times.iter().map(|own| own[round]))));
    let usual: Vec<f64> = usual.collect();
    let score = |own: &Vec<f64>| {
        median(&Vec::from_iter(
            own.iter().zip(&usual).map(|(time, usual)| time / usual),
        ))
    };
    times.iter().map(score).collect()
}

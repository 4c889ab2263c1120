//! How often the real search is right on the simulated machine. Each figure is a mean over seeded runs.

use std::collections::HashSet;
use std::time::Duration;

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::Outcome;
use kerntune_tuner::internal::{Comparison, Verdict};

use crate::machine::{Machine, id, spread, tuner};

fn mean(runs: u64, run: impl FnMut(u64) -> f64) -> f64 {
    (0..runs).map(run).sum::<f64>() / runs as f64
}

fn exhaust(times: Vec<f64>, seed: u64) -> (Machine, Outcome, usize) {
    let mut machine = Machine::new(times, seed);
    let outcome = machine.tune(&tuner(seed).with_strategy("exhaustive"));
    let pick = id(outcome.schedule().unwrap());
    (machine, outcome, pick)
}

/// How often the interval of the gain holds the true gain, with the default the slowest of 32.
pub(crate) fn gain_is_covered(runs: u64) -> f64 {
    mean(runs, |seed| {
        let mut times = spread(32, 500.0, seed);
        times[0] = 1000.0;
        let (machine, outcome, pick) = exhaust(times, seed);
        let gain = outcome.record().unwrap().gain().unwrap();
        let truth = machine.times[0] / machine.times[pick];
        f64::from(gain.low().unwrap() <= truth && truth <= gain.high().unwrap())
    })
}

/// How often one of 200 equal schedules replaces the default.
pub(crate) fn equal_replaces_default(runs: u64) -> f64 {
    mean(runs, |seed| {
        f64::from(exhaust(vec![500.0; 200], seed).2 != 0)
    })
}

/// How often a schedule that is 5% faster than 31 others is picked.
pub(crate) fn slightly_better_is_picked(runs: u64) -> f64 {
    mean(runs, |seed| {
        let (mut times, best) = (vec![525.0; 32], 1 + seed as usize % 31);
        times[best] = 500.0;
        f64::from(exhaust(times, seed).2 == best)
    })
}

/// How often the first of `ties` equal schedules is picked, which are the fastest of 32.
pub(crate) fn first_tie_is_picked(runs: u64, ties: usize) -> f64 {
    mean(runs, |seed| {
        let mut times = spread(32, 600.0, 0);
        (0..ties).for_each(|tie| times[31 - 3 * tie] = 500.0);
        let first = times.iter().position(|&us| us == 500.0);
        let outcome = Machine::new(times, seed).tune(&tuner(seed));
        f64::from(outcome.schedule().map(id) == first)
    })
}

/// The samples that a run takes on 200 schedules spread over a factor of two, and how much
/// slower its pick is than the best.
pub(crate) fn samples_and_regret(runs: u64) -> (f64, f64) {
    let mut regret = 0.0;
    let samples = mean(runs, |seed| {
        let (machine, _, pick) = exhaust(spread(200, 500.0, seed), seed);
        regret += machine.times[pick] / 500.0 - 1.0;
        machine.sampled.len() as f64
    });
    (samples, regret / runs as f64)
}

/// The same regret for a fixed count of samples of each schedule, and the least trimmed mean.
/// It has the advantage of a machine whose speed doesn't move.
pub(crate) fn regret_of_fixed_count(runs: u64, count: usize) -> f64 {
    mean(runs, |seed| {
        let mut machine = Machine::new(spread(200, 500.0, seed), seed);
        machine.steady = true;
        let mut score = |id| {
            let mut logs: Vec<f64> = (0..count).map(|_| machine.time(id).ln()).collect();
            logs.sort_by(f64::total_cmp);
            (logs[count / 10..count - count / 10].iter().sum::<f64>(), id)
        };
        let (_, pick) = (0..200)
            .map(&mut score)
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .unwrap();
        machine.times[pick] / 500.0 - 1.0
    })
}

/// With trials of about ten minutes and a budget of `hours`: the share of the time that went
/// to new schedules, and the longest run as a share of the budget.
pub(crate) fn slow_trials(runs: u64, hours: u64) -> (f64, f64) {
    let budget = Duration::from_secs(hours * 3600);
    let mut longest: f64 = 0.0;
    let share = mean(runs, |seed| {
        let mut machine = Machine::new(spread(1000, 424e6, seed), seed);
        machine.tune(
            &tuner(seed)
                .with_strategy("random")
                .with_budget(budget)
                .with_timeout(budget),
        );
        longest = longest.max(machine.clock.div_duration_f64(budget));
        let time = |&(_, id): &(u32, usize)| machine.times[id];
        let distinct: HashSet<_> = machine.sampled.iter().collect();
        distinct.into_iter().map(time).sum::<f64>() / machine.sampled.iter().map(time).sum::<f64>()
    });
    (share, longest)
}

/// How often a comparison of 24 rows calls one slower, where the last takes `change` times as long
/// after and the others are unchanged.
pub(crate) fn gate_fails(runs: u64, change: f64) -> f64 {
    const ROWS: usize = 24;
    let workload = Workload::custom("simulated n=1").unwrap();
    let schedules: [Schedule; 3] = [0, 1, 2].map(|id| format!("id={id}").parse().unwrap());
    mean(runs, |seed| {
        // Samples this slow get the fewest rounds that a comparison allows by itself.
        let mut machine = Machine::new(vec![20e3, 20e3, 20e3 * change], seed);
        let mut comparison = Comparison::new(ROWS, 3.0, Duration::MAX, seed);
        f64::from((1..=ROWS).any(|row| {
            let pair = [&schedules[0], &schedules[1 + row / ROWS]];
            comparison
                .row(&mut machine, &workload, pair, None)
                .unwrap()
                .verdict()
                == Verdict::Slower
        }))
    })
}

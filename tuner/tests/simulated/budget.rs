//! Budgets, limits and stopping.

use std::time::Duration;

use crate::figures;
use crate::machine::{Machine, id, spread, tuner};

#[test]
fn with_slow_trials_the_budget_goes_to_new_schedules() {
    for hours in [1, 8, 48] {
        let (share, longest) = figures::slow_trials(10, hours);
        assert!(
            share >= 0.65 && longest <= 1.0,
            "{hours} hours: {share}, {longest}"
        );
    }
}

#[test]
fn a_budget_too_short_to_confirm_stores_the_best_so_far() {
    let outcome =
        Machine::new(spread(100, 1e6, 1), 1).tune(&tuner(1).with_budget(Duration::from_secs(12)));
    let record = outcome.record().unwrap();
    assert!(!record.confirmed() && record.gain().unwrap().low().is_none() && outcome.trials() > 2);
}

#[test]
fn a_budget_that_ends_within_the_first_trial_blames_no_schedule() {
    let mut machine = Machine::new(spread(100, 1e6, 1), 1);
    let outcome = machine.tune(&tuner(1).with_budget(Duration::from_millis(300)));
    assert!(outcome.record().is_none() && outcome.first_failure().is_none());
    assert!(machine.clock <= Duration::from_millis(300));
}

#[test]
fn the_shortest_budget_still_times_a_quick_default() {
    let outcome =
        Machine::new(spread(100, 5e3, 1), 1).tune(&tuner(1).with_budget(Duration::from_micros(1)));
    assert!(outcome.trials() == 1 && !outcome.record().unwrap().confirmed());
}

#[test]
fn the_number_of_trials_is_exact_however_many_are_built_at_once() {
    for jobs in [1, 3, 16] {
        let mut machine = Machine::new(spread(100, 500.0, 1), 1);
        machine.jobs = jobs;
        assert_eq!(machine.tune(&tuner(1).with_trials(20)).trials(), 20);
    }
}

#[test]
fn with_no_limit_tuning_stops_by_itself() {
    let mut machine = Machine::new(spread(5000, 2e6, 1), 1);
    assert!((64..1000).contains(&machine.tune(&tuner(1).with_strategy("random")).trials()));

    let mut machine = Machine::new(spread(5000, 500.0, 1), 1);
    let task = machine.task(1).with_allowance(Duration::from_millis(500));
    let outcomes = tuner(1)
        .with_strategy("random")
        .tune(vec![task], &mut machine, None, &mut |_| {})
        .unwrap();
    assert!(
        outcomes[0].record().unwrap().confirmed() && machine.clock < Duration::from_millis(550)
    );
}

#[test]
fn a_shared_budget_is_kept_and_follows_count_and_time() {
    let mut machine = Machine::new(spread(5000, 500.0, 1), 1);
    machine.steady = true;
    let tasks = vec![
        machine.task(1),
        machine.task(2).with_count(4),
        machine.task(3),
    ];
    let tuner = tuner(1)
        .with_strategy("random")
        .with_budget(Duration::from_secs(4));
    let outcomes = tuner.tune(tasks, &mut machine, None, &mut |_| {}).unwrap();
    assert!(
        outcomes
            .iter()
            .all(|outcome| outcome.record().unwrap().confirmed())
    );
    assert!(
        (3.4..=4.0).contains(&machine.clock.as_secs_f64()),
        "{:?}",
        machine.clock
    );
    let spent = |size| {
        machine
            .sampled
            .iter()
            .filter(|sample| sample.0 == size)
            .count() as u32
            * size
    };
    assert!(
        spent(2) > spent(3) && spent(3) > spent(1),
        "{:?}",
        [1, 2, 3].map(spent)
    );
}

/// As a time in microseconds.
const HANG: f64 = 1e15;

#[test]
fn schedules_that_hang_leave_some_of_the_budget_to_the_others() {
    for hanging in 1..=4 {
        let mut times = vec![HANG; hanging];
        times.extend([900.0, 500.0, 700.0]);
        let mut machine = Machine::new(times, 1);
        let budget = Duration::from_secs(8);
        let outcome = machine.tune(&tuner(1).with_strategy("exhaustive").with_budget(budget));
        assert_eq!(
            (outcome.schedule().map(id), outcome.failed()),
            (Some(hanging + 1), hanging)
        );
        assert!(outcome.default_failed() && machine.clock <= budget);
    }
}

#[test]
fn defaults_that_hang_leave_every_workload_its_turn() {
    let mut machine = Machine::new(vec![HANG, 900.0, 500.0], 1);
    let tasks = (1..=8).map(|size| machine.task(size)).collect();
    let tuner = tuner(1).with_budget(Duration::from_secs(20));
    let outcomes = tuner.tune(tasks, &mut machine, None, &mut |_| {}).unwrap();
    let picks: Vec<_> = outcomes
        .iter()
        .map(|outcome| outcome.schedule().map(id))
        .collect();
    assert_eq!(picks, [Some(2); 8]);
}

#[test]
fn a_slow_default_is_timed_if_half_the_budget_or_no_other_schedule_is_left() {
    for (times, seconds) in [(vec![1e6; 5], 3.0), (vec![1e6], 1.5)] {
        let mut machine = Machine::new(times, 1);
        machine.steady = true;
        let outcome = machine.tune(&tuner(1).with_budget(Duration::from_secs_f64(seconds)));
        assert!(outcome.record().is_some() && outcome.failed() == 0);
    }
}

#[test]
fn schedules_that_a_short_budget_cut_off_are_tried_again_with_a_longer_one() {
    let folder = tempfile::tempdir().unwrap();
    let (log, mut machine) = (
        folder.path().join("log"),
        Machine::new(vec![5e6, 9e6, 9e6], 1),
    );
    let mut tune = |seconds| {
        machine.clock = Duration::ZERO;
        machine.tune(
            &tuner(1)
                .resuming(&log)
                .with_budget(Duration::from_secs(seconds)),
        )
    };
    let short = tune(4);
    assert!(short.schedule().is_none() && short.first_failure().is_none());
    let long = tune(1000);
    assert_eq!((long.schedule().map(id), long.failed()), (Some(0), 0));
    kerntune_tuner::Replay::open(&log)
        .unwrap()
        .verify()
        .unwrap();
}

#[test]
fn few_deciding_samples_shorten_a_close_race_and_still_confirm() {
    let seconds = |samples| {
        let mut machine = Machine::new(spread(16, 1e3, 1), 1);
        let tasks = vec![machine.task(1).with_deciding_samples(samples)];
        let outcomes = tuner(1).tune(tasks, &mut machine, None, &mut |_| {});
        assert!(outcomes.unwrap()[0].record().unwrap().confirmed());
        machine.clock.as_secs_f64()
    };
    assert!(2.0 * seconds(50) < seconds(u32::MAX));
}

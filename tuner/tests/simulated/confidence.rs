//! The figures of the `confidence` example on few runs, with room for their chance, and the rules of who wins.

use kerntune_db::Db;
use kerntune_tuner::{Cause, Outcome, Tuner};

use crate::figures;
use crate::machine::{Machine, id, spread, tuner};

#[test]
fn the_gain_s_interval_holds_the_true_gain() {
    assert!(figures::gain_is_covered(40) >= 0.85);
}

#[test]
fn luck_seldom_replaces_the_default() {
    assert!(figures::equal_replaces_default(20) <= 0.15);
}

#[test]
fn a_slightly_better_schedule_is_found() {
    assert!(figures::slightly_better_is_picked(20) >= 0.8);
}

#[test]
fn racing_picks_better_than_the_same_samples_spread_evenly() {
    let (samples, regret) = figures::samples_and_regret(20);
    assert!(
        regret < figures::regret_of_fixed_count(20, samples as usize / 200),
        "{regret}"
    );
}

#[test]
fn a_schedule_that_fails_costs_one_trial_and_never_wins() {
    let mut machine = Machine::new(vec![f64::NAN, 900.0, f64::NAN, 500.0], 1);
    let outcome = machine.tune(&tuner(1));
    assert_eq!(
        (
            outcome.trials(),
            outcome.failed(),
            id(outcome.schedule().unwrap())
        ),
        (4, 2, 3)
    );
    assert!(outcome.default_failed() && outcome.record().unwrap().gain().is_none());
    assert_eq!(
        machine.sampled.iter().filter(|(_, id)| id % 2 == 0).count(),
        2
    );
}

#[test]
fn where_all_fail_there_is_a_cause_and_no_record() {
    let outcome = Machine::new(vec![f64::NAN; 3], 1).tune(&tuner(1));
    assert!(outcome.record().is_none());
    assert_eq!(outcome.first_failure().unwrap().cause(), Cause::Crash);
}

#[test]
fn a_schedule_far_slower_than_the_best_is_given_up_early() {
    let mut machine = Machine::new(vec![500.0, 500e6], 1);
    assert_eq!(
        machine.tune(&tuner(1)).first_failure().unwrap().cause(),
        Cause::Timeout
    );
    assert!(machine.clock.as_secs() < 10);
}

#[test]
fn too_few_samples_for_the_noise_are_reported() {
    let noisy = |seed| {
        Machine::new(
            spread(30, 4e6, seed)
                .iter()
                .map(|us| 4e6 + us / 10.0)
                .collect(),
            seed,
        )
        .tune(&tuner(seed))
        .noisy()
    };
    assert!((0..10).filter(|&seed| noisy(seed)).count() >= 5);
    assert!(
        !Machine::new(spread(30, 500.0, 1), 1)
            .tune(&tuner(1))
            .noisy()
    );
}

#[test]
fn tuning_again_never_makes_things_worse() {
    let folder = tempfile::tempdir().unwrap();
    let mut db = Db::open(folder.path().join("db.ron")).unwrap();
    let mut times = vec![1000.0; 40];
    times[31] = 500.0;
    let mut tune = |times: &[f64], tuner: Tuner| -> Outcome {
        let mut machine = Machine::new(times.to_vec(), 7);
        tuner
            .tune(
                vec![machine.task(1)],
                &mut machine,
                Some(&mut db),
                &mut |_| {},
            )
            .unwrap()
            .remove(0)
    };
    let summary = |outcome: Outcome| {
        (
            id(outcome.schedule().unwrap()),
            outcome.record().unwrap().races(),
        )
    };
    assert_eq!(
        summary(tune(&times, tuner(1).with_strategy("exhaustive"))),
        (31, 1)
    );
    // Too short for the stored schedule to run, too short to confirm, and too short to find it anew.
    assert_eq!(summary(tune(&times, tuner(2).with_trials(1))), (31, 1));
    assert_eq!(
        summary(tune(
            &times,
            tuner(3).with_budget(std::time::Duration::from_millis(5))
        )),
        (31, 1)
    );
    assert_eq!(summary(tune(&times, tuner(4).with_trials(3))), (31, 2));
    // The machine has changed, and the stored time counts for nothing.
    times[31] = 2000.0;
    assert_eq!(summary(tune(&times, tuner(5).with_trials(2))), (0, 3));
}

#[test]
fn the_gate_of_a_comparison_lets_noise_pass_and_stops_a_slowdown() {
    assert!(figures::gate_fails(20, 1.0) <= 0.1);
    assert!(figures::gate_fails(20, 1.1) >= 0.8);
}

//! Objectives other than time, requirements, and fronts.

use std::collections::HashSet;
use std::time::Duration;

use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::{Kernel, Objective};

use crate::machine::tuner;
use crate::metered::{Metered, RATE, SIGNED, value_is_covered};
use crate::scripted::{pick, space};

const STEP: Duration = Duration::from_millis(10);

fn knobs(schedule: &Schedule) -> [f64; 3] {
    ["a", "b", "c"].map(|name| schedule.size(name) as f64)
}

fn cube() -> Space {
    space(&["a=0..9", "b=0..9", "c=0..9"])
}

#[test]
fn the_interval_of_a_metric_holds_its_median_whatever_its_sign() {
    assert!(value_is_covered(30, &Objective::maximize("x"), 5.0, RATE, STEP) >= 0.85);
    assert!(value_is_covered(30, &Objective::minimize("x"), -1.0, SIGNED, STEP) >= 0.85);
}

#[test]
fn a_noisy_metric_below_zero_is_raced_and_confirmed() {
    let mut calls = 0.0_f64;
    let mut metered = Metered::new(STEP, |schedule: &Schedule| {
        calls += 1.0;
        [
            -(schedule.size("a") as f64 - 3.0).abs() - 2.0 + (calls * calls).sin(),
            0.0,
        ]
    });
    let outcome = metered.tune(
        &tuner(1).with_objectives([Objective::maximize("x")]),
        space(&["a=0..7"]),
    );
    assert!(pick(&outcome) == "a=3" && outcome.record().unwrap().confirmed());
}

#[test]
fn the_search_learns_where_a_requirement_fails() {
    // One schedule in twenty meets it, and all that are better than the best of them break it.
    let mut metered = Metered::new(STEP, |schedule: &Schedule| {
        let [a, b, c] = knobs(schedule);
        [1.0 + a + 2.0 * b + 3.0 * c, 100.0 - a - b - c]
    });
    let tuner = tuner(1)
        .with_objectives([Objective::minimize("x")])
        .with_requirement("y <= 78");
    let outcome = metered.tune(&tuner.with_trials(40), cube());
    assert_eq!(pick(&outcome), "a=9 b=9 c=4");
}

#[test]
fn several_objectives_spread_the_trials_along_their_front() {
    // The front is the ten schedules with b=4 and c=7.
    let mut metered = Metered::new(STEP, |schedule: &Schedule| {
        let [a, b, c] = knobs(schedule);
        let off = (b - 4.0).abs() + (c - 7.0).abs();
        [1.0 + a + off, a - off]
    });
    let tuner = tuner(1).with_objectives([Objective::minimize("x"), Objective::maximize("y")]);
    metered.tune(&tuner.with_trials(50), cube());
    let on_front = metered.samples.iter().filter(|[x, y]| x - y == 1.0);
    let found: HashSet<_> = on_front.map(|[x, _]| *x as u32).collect();
    assert!(found.len() >= 8, "{found:?}");
}

#[test]
fn a_closure_gives_metrics_too() {
    let kernel = Kernel::new((), |schedule| {
        let length = schedule.size("length");
        move |_: &mut ()| vec![0_u8; length]
    })
    .with_metrics(|_, bytes, _| [("bytes", bytes.len() as f64)]);
    let tuner = tuner(1)
        .with_objectives([Objective::maximize("bytes")])
        .with_requirement("bytes < 6");
    let space = Space::builder().knob("length=1..8".parse().unwrap());
    let outcome = tuner
        .tune_kernel(&Workload::custom("zeros").unwrap(), space, kernel, None)
        .unwrap();
    assert_eq!(
        (pick(&outcome), outcome.unmet(), outcome.failed()),
        ("length=5".into(), 3, 0)
    );
}

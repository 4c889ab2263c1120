//! The strategies on spaces whose costs are known.

use kerntune_space::{Knob, Schedule, Space};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::*;

fn grid(knobs: &[&str], side: i64) -> Space {
    let add = |builder: kerntune_space::SpaceBuilder, name: &&str| {
        builder.knob(Knob::new(name, 1..=side))
    };
    knobs
        .iter()
        .fold(Space::builder(), add)
        .condition("a != b")
        .build()
        .unwrap()
}

/// 1 where the knobs are 3, 5, 7 and so on.
fn bowl(schedule: &Schedule) -> Option<f64> {
    let off = schedule
        .iter()
        .zip((3..).step_by(2))
        .map(|((_, value), best)| (value.as_int().unwrap() - best).pow(2));
    Some(1.0 + off.sum::<i64>() as f64)
}

/// Proposes `batch` schedules at a time, until there are `trials` or none is left.
fn search(
    mut strategy: Box<dyn Strategy>,
    space: &Space,
    trials: usize,
    batch: usize,
    cost: impl Fn(&Schedule) -> Option<f64>,
) -> Vec<Observation> {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    let observe = |schedule: Schedule| Observation::new(schedule.clone(), cost(&schedule));
    let mut history = vec![observe(space.default_schedule().clone())];
    while history.len() < trials {
        let proposals: Vec<_> = (0..batch)
            .map_while(|_| strategy.propose(space, &history, &mut rng))
            .collect();
        if proposals.is_empty() {
            break;
        }
        history.extend(proposals.into_iter().map(observe));
    }
    history
}

fn best(history: &[Observation]) -> f64 {
    history
        .iter()
        .filter_map(|observation| observation.cost)
        .fold(f64::INFINITY, f64::min)
}

fn model(priors: &[Prior]) -> Box<dyn Strategy> {
    by_name(
        "model",
        Leads {
            priors: priors.to_vec(),
            ..Leads::default()
        },
    )
    .unwrap()
}

#[test]
fn each_strategy_proposes_each_schedule_once() {
    let space = grid(&["a", "b"], 12);
    for name in STRATEGIES {
        for (batch, cost) in [
            (1, bowl as fn(&Schedule) -> _),
            (5, bowl),
            (3, |_| None),
            (200, |_| Some(1.0)),
        ] {
            let mut strategy = by_name(name, Leads::default()).unwrap();
            strategy.set_trial_us(1.0);
            let history = search(strategy, &space, usize::MAX, batch, cost);
            let mut tried: Vec<_> = history
                .into_iter()
                .map(|observation| observation.schedule)
                .collect();
            tried.sort();
            assert_eq!(
                tried,
                space.iter().collect::<Vec<_>>(),
                "{name} in batches of {batch}"
            );
        }
    }
}

#[test]
fn the_model_descends_in_a_space_too_large_to_hold() {
    let mut strategy = model(&[]);
    strategy.set_trial_us(1.0);
    // A few dozen of its 150,000 schedules cost so little.
    assert!(
        best(&search(
            strategy,
            &grid(&["a", "b", "c", "d"], 20),
            60,
            1,
            bowl
        )) <= 3.0
    );
}

#[test]
fn the_model_learns_where_schedules_fail() {
    let cost = |schedule: &Schedule| bowl(schedule).filter(|_| schedule.size("c") <= 4);
    let history = search(model(&[]), &grid(&["a", "b", "c"], 12), 40, 1, cost);
    // At random, two thirds would fail.
    assert!(
        history
            .iter()
            .filter(|observation| observation.cost.is_none())
            .count()
            < 13
    );
}

#[test]
fn hints_come_first_and_are_made_to_fit() {
    let space = grid(&["a", "b"], 8);
    let hints = [
        "a=3 b=5".parse().unwrap(),
        "a=30 b=2 other=1".parse().unwrap(),
    ];
    let history = search(
        by_name(
            "model",
            Leads {
                hints: hints.into(),
                ..Leads::default()
            },
        )
        .unwrap(),
        &space,
        3,
        1,
        bowl,
    );
    assert_eq!(
        [1, 2].map(|trial| history[trial].schedule.to_string()),
        ["a=3 b=5", "a=8 b=2"]
    );
}

#[test]
fn a_sparse_prior_helps_and_a_false_one_is_overruled() {
    let space = grid(&["a", "b", "c"], 10);
    let prior = |sign: f64| {
        let known = space
            .sample(60, 1)
            .into_iter()
            .filter(|schedule| bowl(schedule) > Some(4.0));
        Prior::new(known.map(|schedule| {
            (
                schedule.clone(),
                bowl(&schedule).map(|cost| cost.powf(sign)),
            )
        }))
    };
    assert!(best(&search(model(&[prior(1.0)]), &space, 6, 1, bowl)) <= 4.0);
    assert_eq!(
        best(&search(model(&[prior(-1.0)]), &space, 50, 1, bowl)),
        1.0
    );
}

#[test]
fn the_model_beats_random_draws_among_hundreds_of_knobs() {
    let knobs = (0..150).map(|knob| Knob::new(&format!("k{knob}"), 0..3));
    let space = knobs
        .fold(Space::builder(), |space, knob| space.knob(knob))
        .build()
        .unwrap();
    // One knob in ten matters, and is best at its last value.
    let cost = |schedule: &Schedule| {
        let values = schedule
            .iter()
            .step_by(10)
            .filter_map(|(_, value)| value.as_float());
        Some(31.0 - values.sum::<f64>())
    };
    let [model, random] = ["model", "random"].map(|name| {
        let mut strategy = by_name(name, Leads::default()).unwrap();
        strategy.set_trial_us(1.0);
        best(&search(strategy, &space, 70, 1, cost))
    });
    assert!(model < random, "{model} against {random}");
}

#[test]
fn the_trials_of_an_earlier_workload_lead_to_a_schedule_that_it_never_tried() {
    let space = grid(&["a", "b", "c"], 10);
    let earlier = |sign: f64| {
        let tried = space
            .sample(40, 1)
            .into_iter()
            .filter(|schedule| bowl(schedule) > Some(5.0));
        let tried = tried.chain([space.default_schedule().clone()]);
        // Its times are in the same order, on another scale.
        let time = |schedule: &Schedule| bowl(schedule).map(|cost| 70.0 * cost.powf(sign));
        let earlier = vec![Prior::new(
            tried.map(|schedule| (schedule.clone(), time(&schedule))),
        )];
        let mut strategy = by_name(
            "model",
            Leads {
                earlier,
                ..Leads::default()
            },
        )
        .unwrap();
        strategy.set_trial_us(1.0);
        strategy
    };
    assert!(best(&search(earlier(1.0), &space, 6, 1, bowl)) <= 5.0);
    assert_eq!(best(&search(earlier(-1.0), &space, 100, 1, bowl)), 1.0);
}

#[test]
fn the_model_finds_the_ten_switches_that_matter_among_two_hundred() {
    let knobs = (0..200).map(|knob| Knob::new(&format!("k{knob}"), 0..2));
    let space = knobs.fold(Space::builder(), |space, knob| space.knob(knob));
    // The condition makes many candidates invalid.
    let space = space.condition("k1 + k2 + k3 <= 1").build().unwrap();
    let cost = |schedule: &Schedule| {
        let values = schedule
            .iter()
            .step_by(20)
            .filter_map(|(_, value)| value.as_float());
        let weighted = values
            .zip(1..)
            .map(|(value, weight)| (1.0 - value) * f64::from(weight + 4));
        Some(100.0 + weighted.sum::<f64>())
    };
    let mut strategy = model(&[]);
    strategy.set_trial_us(1.0);
    let history = search(strategy, &space, 120, 1, cost);
    // One schedule in 1,024 costs so little.
    assert_eq!(best(&history), 100.0);
    assert!(
        history
            .iter()
            .all(|seen| space.validate(&seen.schedule).is_ok())
    );
}

#[test]
fn a_block_is_expected_to_be_middling_until_trials_say_otherwise() {
    let sides = ["block_x", "block_y"].map(|name| Knob::powers_of_two(name, 1..=512));
    let space = sides
        .into_iter()
        .fold(Space::builder(), |space, knob| space.knob(knob))
        .build()
        .unwrap();
    let threads =
        |schedule: &Schedule| (schedule.size("block_x") * schedule.size("block_y")) as f64;
    let history = search(model(&[]), &space, 12, 1, |schedule| {
        Some(1.0 / threads(schedule))
    });
    assert!((128.0..=2048.0).contains(&threads(&history[1].schedule)));
    assert_eq!(best(&history), 1.0 / 262_144.0);
}

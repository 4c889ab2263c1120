//! Counting, listing, sampling and validating agree with each other, and with plain loops.

use std::collections::{BTreeMap, BTreeSet};

use kerntune_space::{Knob, Schedule, Space, SpaceError};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const NAMES: [&str; 4] = ["a", "b", "c", "d"];

/// A condition on three knobs, and the same in Rust.
type Rule = (&'static str, fn(i64, i64, i64) -> bool);

const RULES: [Rule; 8] = [
    ("X + Y * Z <= 9", |x, y, z| x + y * z <= 9),
    ("X % Y == 0", |x, y, _| y != 0 && x % y == 0),
    ("Y == 0 or X // Y < Z", |x, y, z| {
        y == 0 || ((x as f64 / y as f64).floor() as i64) < z
    }),
    ("X < Y <= Z + 3", |x, y, z| x < y && y <= z + 3),
    ("not (X > 1 and Z in (1, Y))", |x, y, z| {
        !(x > 1 && (z == 1 || z == y))
    }),
    ("max(X, Y) - min(Y, Z, 2) != 3 and X != 4", |x, y, z| {
        x.max(y) - y.min(z).min(2) != 3 && x != 4
    }),
    ("(X if Z > 0 else -Y) ** 2 < 10", |x, y, z| {
        if z > 0 { x * x < 10 } else { y * y < 10 }
    }),
    ("abs(X - Z) not in range(2, 4)", |x, _, z| {
        !(2..4).contains(&(x - z).abs())
    }),
];

fn schedule(point: &[i64]) -> Schedule {
    NAMES.into_iter().zip(point.iter().copied()).collect()
}

#[test]
fn random_spaces_agree_with_plain_loops() {
    for seed in 0..300 {
        let rng = &mut Generator::seed_from_u64(seed);
        let (mut builder, mut raw) = (Space::builder(), vec![Vec::new()]);
        for name in NAMES {
            let size = rng.random_range(1..6);
            let values: Vec<i64> = [-3, -1, 0, 1, 2, 3, 4, 6]
                .sample(rng, size)
                .copied()
                .collect();
            raw = raw
                .iter()
                .flat_map(|point| values.iter().map(|value| [&point[..], &[*value]].concat()))
                .collect();
            builder = builder.knob(Knob::new(name, values));
        }
        let mut holds = vec![true; raw.len()];
        for _ in 0..rng.random_range(0..4) {
            let (text, rule) = RULES.choose(rng).unwrap();
            let [x, y, z] = [(); 3].map(|()| rng.random_range(0..4));
            builder = builder.condition(
                text.replace('X', NAMES[x])
                    .replace('Y', NAMES[y])
                    .replace('Z', NAMES[z]),
            );
            holds
                .iter_mut()
                .zip(&raw)
                .for_each(|(holds, point)| *holds &= rule(point[x], point[y], point[z]));
        }
        let start = rng.random_range(0..raw.len());
        let built = builder.default_schedule(schedule(&raw[start])).build();
        let Some(default) = (start..raw.len()).chain(0..start).find(|&at| holds[at]) else {
            assert!(matches!(built, Err(SpaceError::Empty(_))), "{built:?}");
            continue;
        };
        let space = built.unwrap();
        let valid: Vec<Schedule> = (0..raw.len())
            .filter(|&at| holds[at])
            .map(|at| schedule(&raw[at]))
            .collect();
        assert_eq!(
            space.default_schedule(),
            &schedule(&raw[default]),
            "{space:?}"
        );
        assert_eq!(space.iter().collect::<Vec<_>>(), valid, "{space:?}");
        assert_eq!(space.count(), valid.len() as u128, "{space:?}");
        let mut sample = space.sample(valid.len() + 1, rng.random());
        sample.sort();
        assert!(
            sample.iter().eq(valid.iter().collect::<BTreeSet<_>>()),
            "{space:?}"
        );
        for (point, holds) in raw.iter().zip(holds) {
            assert_eq!(
                space
                    .validate(&schedule(point).to_string().parse().unwrap())
                    .is_ok(),
                holds,
                "{space:?}"
            );
        }
        let centre = schedule(raw.choose(rng).unwrap());
        assert!(valid.contains(&space.nearest(&centre)));
        let points = kerntune_space::internal::Points(&space);
        let point = points.of(&centre).unwrap();
        for (knob, position) in points.moves(&point) {
            let mut moved = point.clone();
            moved[knob] = position;
            let neighbour = points.schedule(&moved);
            assert!(valid.contains(&neighbour));
            assert_eq!(
                neighbour
                    .iter()
                    .zip(centre.iter())
                    .filter(|(a, b)| a != b)
                    .count(),
                1
            );
        }
    }
}

fn digits(knobs: usize, condition: &str) -> Space {
    let knobs = (0..knobs).map(|knob| Knob::new(&format!("k{knob}"), 0..10));
    knobs
        .fold(Space::builder(), |builder, knob| builder.knob(knob))
        .condition(condition)
        .build()
        .unwrap()
}

/// The 55 pairs with `k0 <= k1` should come up equally often. Drawing a knob at a time would not.
fn assert_uniform(draws: Vec<Schedule>) {
    let mut counts = BTreeMap::new();
    draws.iter().for_each(|draw| {
        *counts
            .entry((draw.size("k0"), draw.size("k1")))
            .or_insert(0.0) += 1.0
    });
    let expected = draws.len() as f64 / 55.0;
    let chi_squared: f64 = counts
        .values()
        .map(|count| (count - expected) * (count - expected) / expected)
        .sum();
    assert!(counts.len() == 55 && chi_squared < 92.0, "{chi_squared}");
}

#[test]
fn samples_are_uniform_whether_or_not_the_space_can_be_counted() {
    let rng = &mut Generator::seed_from_u64(1);
    let small = digits(2, "k0 <= k1");
    assert_uniform(
        (0..2000)
            .map(|_| small.sample(5, rng.random()).remove(4))
            .collect(),
    );
    let vast = digits(45, "k0 <= k1");
    assert_eq!((vast.quick_count(), vast.count()), (None, u128::MAX));
    assert_uniform(vast.sample(2000, rng.random()));
}

#[test]
fn a_sparse_space_of_a_trillion_points_is_counted_exactly() {
    let sum = (0..12)
        .map(|knob| format!("k{knob}"))
        .collect::<Vec<_>>()
        .join(" + ");
    let space = digits(12, &format!("{sum} == 99"));
    // Nine units are taken from twelve nines: 20 choose 11.
    assert_eq!(space.quick_count(), Some(167_960));
    assert!(
        space
            .default_schedule()
            .to_string()
            .starts_with("k0=0 k1=9 k2=9")
    );
    let pairs = digits(
        12,
        "k0 == k6 and k1 == k7 and k2 == k8 and k3 == k9 and k4 == k10",
    );
    assert_eq!(pairs.quick_count(), Some(10_000_000));
}

#[test]
fn the_nearest_schedule_goes_by_ratio_and_changes_little() {
    let space = Space::builder()
        .knob(Knob::powers_of_two("tile", 1..=64))
        .knob(Knob::new("unroll", 1..=8))
        .knob(Knob::permutations("order", "ij"))
        .condition("tile % unroll == 0")
        .build()
        .unwrap();
    let nearest = |text: &str| space.nearest(&text.parse().unwrap()).to_string();
    assert_eq!(
        nearest("order=ji tile=47 unroll=6 gone=1"),
        "tile=64 unroll=8 order=ji"
    );
    assert_eq!(nearest("tile=1000"), "tile=64 unroll=1 order=ij");
}

#[test]
fn a_space_with_no_quick_count_is_still_counted_and_sampled() {
    let knobs = Space::builder()
        .knob(Knob::new("a", 1..=2000))
        .knob(Knob::new("b", 1..=2000));
    let space = knobs.condition("(a + b) % 2").build().unwrap();
    assert_eq!((space.quick_count(), space.count()), (None, 2000 * 1000));
    let sample = space.sample(500, 1);
    assert_eq!(
        sample
            .iter()
            .filter(|drawn| (drawn.size("a") + drawn.size("b")) % 2 == 1)
            .collect::<BTreeSet<_>>()
            .len(),
        500
    );
}

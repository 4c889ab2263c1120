//! Holds softmax and the norms against their references.

use kerntune_space::Workload;
use rand::RngExt;

use crate::testing::{assert_random_schedules_match, assert_right_on, pick};

#[test]
fn random_schedules_match_the_reference() {
    assert_random_schedules_match("norm", |_, rng| {
        let rule = pick(
            rng,
            &[
                "softmax",
                "layer_norm",
                "rms_norm",
                "layer_norm epsilon=0.25",
            ],
        );
        let (leading, len) = match rng.random_bool(0.05) {
            true => ("2x", 4100),
            false => (
                pick(rng, &["", "1x", "3x", "2x9x"]),
                rng.random_range(1..150),
            ),
        };
        format!(
            "nn:{rule} shape={leading}{len} residual={}",
            pick(rng, &["none", "before"])
        )
        .parse()
        .unwrap()
    });
}

#[test]
fn a_large_mean_costs_no_digits() {
    let row = |mean: f32| (0..77).map(move |at| mean + (at * 37 % 11) as f32 / 16.0);
    let rows: Vec<f32> = [0.0, 1e4, -5e5].into_iter().flat_map(row).collect();
    for workload in [
        Workload::layer_norm(&[3, 77], 1e-5),
        Workload::softmax(&[3, 77]),
    ] {
        assert_right_on(&workload.build().unwrap(), &[&rows]);
    }
}

#[test]
fn masked_and_odd_rows_are_as_defined() {
    const INF: f32 = f32::INFINITY;
    let rows = [
        [-INF; 3],
        [f32::MIN; 3],
        [-INF, f32::MIN, f32::MIN],
        [0.0, -INF, 1.0],
        [INF, 0.0, 1.0],
        [0.0, f32::NAN, 1.0],
    ];
    let softmax = assert_right_on(
        &Workload::softmax(&[6, 3]).build().unwrap(),
        &[rows.as_flattened()],
    );
    assert!(
        softmax[..3]
            .iter()
            .chain(&softmax[12..])
            .all(|value| value.is_nan())
    );
    assert_eq!((&softmax[6..9], softmax[10]), (&[0.0, 0.5, 0.5][..], 0.0));
    let norm = assert_right_on(
        &Workload::layer_norm(&[3, 3], 1e-5).build().unwrap(),
        &[rows[3..].as_flattened()],
    );
    assert!(norm.iter().all(|value| value.is_nan()));
}

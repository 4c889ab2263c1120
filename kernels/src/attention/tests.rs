//! Holds attention against its reference.

use kerntune_space::{Target, Weights, Workload};
use rand::RngExt;

use crate::Plan;
use crate::testing::{assert_random_schedules_match, assert_right_on, pick};

#[test]
fn random_schedules_match_the_reference() {
    assert_random_schedules_match("attention", |_, rng| {
        let ((heads, kv_heads), batch) = (
            pick(rng, &[(1, 1), (2, 2), (2, 1), (4, 2)]),
            pick(rng, &[1, 1, 2]),
        );
        let (queries, keys, head_len) = match rng.random_range(0..12) {
            0 => (2, 530, 3),
            1 => (rng.random_range(25..55), 30, 2),
            _ => (
                rng.random_range(1..15),
                rng.random_range(1..40),
                pick(rng, &[1, 8, 19]),
            ),
        };
        let (mask, value_len) = (
            pick(rng, &["none", "k", "qk", "hk", "bk", "bqk", "bhqk"]),
            pick(rng, &[head_len, 16, 21]),
        );
        let workload = Workload::attention([batch, queries, keys, heads * head_len], heads)
            .key("kv_heads", kv_heads);
        workload
            .key("value_size", value_len)
            .key("mask", mask)
            .key("causal", rng.random_bool(0.3))
            .build()
            .unwrap()
    });
}

/// The rows of the mask are those of -inf, of the least float, of both, and with one key masked.
#[test]
fn a_query_that_sees_no_key_gets_what_its_key_says() {
    let mask = [
        [f32::NEG_INFINITY; 2],
        [f32::MIN; 2],
        [f32::NEG_INFINITY, f32::MIN],
        [0.0, f32::MIN],
    ];
    for (zero, right) in [
        ("none", [f32::NAN, 3.0, 4.0, 2.0]),
        ("masked", [0.0, 0.0, 0.0, 2.0]),
        ("nan", [0.0, 3.0, 4.0, 2.0]),
    ] {
        let workload = Workload::attention([1, 4, 2, 1], 1)
            .key("mask", "qk")
            .key("zero", zero);
        let found = assert_right_on(
            &workload.build().unwrap(),
            &[&[1.0; 4], &[1.0, 5.0], &[2.0, 4.0], mask.as_flattened()],
        );
        assert_eq!(format!("{found:?}"), format!("{right:?}"), "{zero}");
    }
}

#[test]
fn scratch_memory_grows_no_faster_than_the_sequence() {
    let scratch = |length: usize| {
        let (workload, target) = (
            Workload::attention([1, length, length, 384], 12)
                .build()
                .unwrap(),
            Target::host(),
        );
        let schedule = workload
            .space(&target)
            .unwrap()
            .default_schedule()
            .clone()
            .with("block", 12);
        Plan::new(&workload, &schedule, &target, Weights::none())
            .unwrap()
            .scratch_bytes()
    };
    // Eight queries or fewer pack nothing.
    for length in [16, 128, 512, 4096] {
        assert!(scratch(10 * length) <= 10 * scratch(length), "{length}");
    }
}

//! Equally fast schedules.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::figures;
use crate::machine::tuner;
use crate::scripted::{Scripted, pick, task};

#[test]
fn the_first_of_equally_fast_schedules_wins_on_a_noisy_machine() {
    assert!(figures::first_tie_is_picked(20, 3) >= 0.85);
}

#[test]
fn knobs_that_change_nothing_keep_their_defaults_in_a_space_too_large_to_exhaust() {
    let agreeing = (0..10).filter(|&seed| {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let mut measurer = Scripted::new(|schedule| {
            let us = if schedule.size("tile") >= 13 {
                100.0
            } else {
                150.0
            };
            Ok(us * rng.random_range(0.99..1.01))
        });
        let task = task(&["idle=1..30", "tile=1..40", "word=c,b,a"]);
        let tuner = tuner(seed).with_strategy("random");
        pick(&measurer.tune(&tuner, task, None).unwrap()) == "idle=1 tile=13 word=c"
    });
    assert!(agreeing.count() >= 9);
}

#[test]
fn without_noise_the_least_gain_is_no_tie() {
    for (last, winner) in [(100.0, "a=2"), (99.99, "a=4")] {
        for seed in 0..5 {
            let times = [130.0, 100.0, 100.0, last];
            let mut measurer = Scripted::new(|schedule| Ok(times[schedule.size("a") - 1]));
            let outcome = measurer.tune(&tuner(seed), task(&["a=1..4"]), None);
            assert_eq!(pick(&outcome.unwrap()), winner);
        }
    }
}

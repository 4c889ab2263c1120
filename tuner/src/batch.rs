//! Turns calls, however short, into one sample.

use std::time::{Duration, Instant};

/// Long enough to refill the instruction cache and the branch predictors after another
/// candidate, and to power up the wide vector units.
const WARM_UP: Duration = Duration::from_micros(60);
/// Thousands of clock ticks, yet short enough that most batches meet no interrupt.
const BATCH: Duration = Duration::from_micros(120);
/// In a call this long, what the candidate before left behind is lost.
const LONG_CALL: Duration = Duration::from_millis(3);
/// Ends the warm-up of a call that the compiler has removed.
const MOST_CALLS: u32 = 1 << 24;

/// Warms `call` up, times a batch of it, and returns the microseconds of one call.
pub fn time_batch(mut call: impl FnMut()) -> f64 {
    let mut run = |calls: u32| {
        let start = Instant::now();
        for _ in 0..calls {
            call();
        }
        start.elapsed().max(Duration::from_nanos(1))
    };
    let mut calls = 1;
    let mut took = run(calls);
    if took < LONG_CALL {
        let mut warmed = took;
        while warmed < WARM_UP && calls < MOST_CALLS {
            calls *= 2;
            took = run(calls);
            warmed += took;
        }
        let needed = f64::from(calls) * BATCH.div_duration_f64(took);
        calls = (needed.ceil() as u32).min(MOST_CALLS);
        took = run(calls);
    }
    took.as_secs_f64() * 1e6 / f64::from(calls)
}

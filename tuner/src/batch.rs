//! Turns calls, however short, into one sample.

use std::time::{Duration, Instant};

/// Long enough to refill the instruction cache and the branch predictors after another
/// candidate, and to power up the wide vector units.
const WARM_UP: Duration = Duration::from_micros(60);
/// Thousands of clock ticks, yet short enough that most samples meet no interrupt.
const SAMPLE: Duration = Duration::from_micros(120);
/// In a call this long, what the candidate before left behind is lost.
const LONG_CALL: Duration = Duration::from_millis(3);
/// Bounds the batches of a call that the compiler has removed.
const MOST_CALLS: u32 = 1 << 24;
/// A coarse clock may read the same before and after a batch.
const SHORTEST: Duration = Duration::from_nanos(1);

/// Some calls, made back to back.
pub(crate) struct Batch {
    /// The time of the calls alone.
    pub(crate) timed: Duration,
    /// That time, and what preparing them took.
    pub(crate) spent: Duration,
    /// The most calls that the next batch may have.
    pub(crate) most_calls: u32,
}

/// Warms `call` up, times a batch of it, and returns the microseconds of one call.
pub fn time_batch(mut call: impl FnMut()) -> f64 {
    time_batches(|calls| {
        let start = Instant::now();
        for _ in 0..calls {
            call();
        }
        let timed = start.elapsed();
        Batch {
            timed,
            spent: timed,
            most_calls: MOST_CALLS,
        }
    })
}

/// The same, where `run` prepares and times as many calls as it is asked for.
pub(crate) fn time_batches(mut run: impl FnMut(u32) -> Batch) -> f64 {
    let mut calls = 1;
    let mut last = run(calls);
    if last.timed >= LONG_CALL {
        return last.timed.as_secs_f64() * 1e6;
    }
    let mut warmed = last.spent;
    while warmed < WARM_UP && calls < MOST_CALLS {
        calls = (2 * calls).min(last.most_calls);
        last = run(calls);
        warmed += last.spent;
    }
    let (mut timed, mut spent, mut made) = (Duration::ZERO, Duration::ZERO, 0.0);
    // A batch that falls a little short is not topped up.
    while spent < SAMPLE * 3 / 4 {
        let needed = f64::from(calls) * (SAMPLE - spent).div_duration_f64(last.spent.max(SHORTEST));
        calls = (needed.ceil() as u32).min(last.most_calls);
        last = run(calls);
        timed += last.timed;
        spent += last.spent;
        made += f64::from(calls);
    }
    timed.max(SHORTEST).as_secs_f64() * 1e6 / made
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sample and the batches of a call whose first run takes three times as long.
    fn simulate(call_ns: u64, preparing_ns: u64, most_calls: u32) -> (f64, Vec<u32>) {
        let mut batches = Vec::new();
        let us = time_batches(|calls| {
            let cold = if batches.is_empty() { 3 } else { 1 };
            batches.push(calls);
            let timed = Duration::from_nanos(call_ns * cold) * calls;
            let spent = timed + Duration::from_nanos(preparing_ns) * calls;
            Batch {
                timed,
                spent,
                most_calls,
            }
        });
        (us, batches)
    }

    #[test]
    fn neither_the_warm_up_nor_the_preparing_is_in_the_sample() {
        for call_ns in [1, 20, 7_000, 900_000] {
            for (preparing_ns, most_calls) in [(0, MOST_CALLS), (50, 64), (400_000, 1)] {
                let (us, batches) = simulate(call_ns, preparing_ns, most_calls);
                assert!(
                    (us * 1e3 / call_ns as f64 - 1.0).abs() < 1e-9,
                    "{us} for {call_ns}"
                );
                assert!(batches.iter().all(|&calls| calls <= most_calls));
            }
        }
    }

    #[test]
    fn a_short_call_is_timed_in_one_batch_and_a_long_one_runs_once() {
        assert_eq!(simulate(7_000, 0, MOST_CALLS).1, [1, 2, 4, 18]);
        assert_eq!(simulate(4_000_000, 0, MOST_CALLS).1, [1]);
    }
}

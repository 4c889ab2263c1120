//! A loop of nothing but multiply-adds, whose speed is a core's peak.

use std::hint::black_box;

use kerntune_space::Isa;

use crate::simd::{Simd, WithSimd, dispatch, unroll};

/// Enough for the call to cost nothing.
const STEPS: usize = 2048;

/// Runs the loop once and gives its number of operations, or `None` where the CPU lacks `isa`.
pub fn run_peak_loop(isa: Isa) -> Option<usize> {
    dispatch(isa, PeakLoop)
}

struct PeakLoop;

impl WithSimd for PeakLoop {
    type Output = usize;

    fn call<S: Simd>(self, simd: S) -> usize {
        // As many independent chains as the registers hold, to hide the latency on every unit.
        if S::REGISTERS == 32 {
            chains::<S, 24>(simd)
        } else {
            chains::<S, 12>(simd)
        }
    }
}

fn chains<S: Simd, const CHAINS: usize>(simd: S) -> usize {
    simd.enter(
        #[inline(always)]
        || {
            // Each chain tends to 2, so none meets a slow subnormal.
            let (half, one) = (simd.splat(black_box(0.5)), simd.splat(black_box(1.0)));
            let mut sums = [one; CHAINS];
            unroll!(CHAINS, |chain| sums[chain] = simd.splat(black_box(0.0)));
            for _ in 0..STEPS {
                unroll!(CHAINS, |chain| {
                    sums[chain] = simd.mul_add(sums[chain], half, one);
                });
            }
            unroll!(CHAINS, |chain| _ = black_box(sums[chain]));
        },
    );
    2 * STEPS * CHAINS * S::LANES
}

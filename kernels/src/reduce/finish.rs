//! From partial results to totals, and from either to the output.

use std::marker::PhantomData;

use kerntune_space::Dtype;

use super::op::ReduceOp;
use crate::Element;
use crate::simd::Simd;

pub(super) trait Finish: Send + Sync {
    /// Folds `partial` into `totals`, or starts them from it.
    fn carry(&self, partial: &[f32], totals: &mut [f64], fresh: bool);
    /// Folds another thread's totals into `totals`.
    fn merge(&self, other: &[f64], totals: &mut [f64]);
    /// Writes the outputs whose elements all went into one partial result.
    fn partial(&self, partial: &[f32], output: &mut [u8]);
    /// Writes the outputs of `totals`. `spare` is as long.
    fn totals(&self, totals: &[f64], spare: &mut [f32], output: &mut [u8]);
}

/// Divides, and rounds to the output's type `O`.
pub(super) struct Quotient<S, R, O> {
    simd: S,
    divisor: f64,
    types: PhantomData<(R, O)>,
}

impl<S: Simd, R: ReduceOp, O: Element> Quotient<S, R, O> {
    pub(super) fn boxed(simd: S, divisor: f64) -> Box<dyn Finish> {
        Box::new(Self {
            simd,
            divisor,
            types: PhantomData,
        })
    }
}

impl<S: Simd, R: ReduceOp, O: Element> Finish for Quotient<S, R, O> {
    fn carry(&self, partial: &[f32], totals: &mut [f64], fresh: bool) {
        carry::<S, R>(self.simd, partial, totals, fresh);
    }

    fn merge(&self, other: &[f64], totals: &mut [f64]) {
        totals
            .iter_mut()
            .zip(other)
            .for_each(|(total, &x)| *total = R::carry(*total, x));
    }

    fn partial(&self, partial: &[f32], output: &mut [u8]) {
        let output: &mut [O] = bytemuck::cast_slice_mut(output);
        if const { matches!(O::DTYPE, Dtype::I64) } {
            integers(self.simd, partial, bytemuck::cast_slice_mut(output));
        } else {
            divide(self.simd, partial, self.divisor as f32, output);
        }
    }

    fn totals(&self, totals: &[f64], spare: &mut [f32], output: &mut [u8]) {
        let output: &mut [O] = bytemuck::cast_slice_mut(output);
        if const { matches!(O::DTYPE, Dtype::I64) } {
            integers(self.simd, totals, bytemuck::cast_slice_mut(output));
        } else {
            quotients(self.simd, totals, self.divisor, !O::DTYPE.is_float(), spare);
            divide(self.simd, spare, 1.0, output);
        }
    }
}

#[inline(never)]
fn carry<S: Simd, R: ReduceOp>(simd: S, partial: &[f32], totals: &mut [f64], fresh: bool) {
    simd.enter(
        #[inline(always)]
        move || {
            for (total, &x) in totals.iter_mut().zip(partial) {
                *total = if fresh {
                    x.into()
                } else {
                    R::carry(*total, x.into())
                };
            }
        },
    );
}

/// A quotient that is to be `whole` is rounded here, as `f32` could move it onto a tie.
#[inline(never)]
fn quotients<S: Simd>(simd: S, totals: &[f64], divisor: f64, whole: bool, results: &mut [f32]) {
    simd.enter(
        #[inline(always)]
        move || {
            let pairs = results.iter_mut().zip(totals);
            match (whole, divisor == 1.0) {
                (true, _) => {
                    pairs.for_each(|(to, total)| *to = (total / divisor).round_ties_even() as f32)
                }
                (false, false) => pairs.for_each(|(to, total)| *to = (total / divisor) as f32),
                (false, true) => pairs.for_each(|(to, &total)| *to = total as f32),
            }
        },
    );
}

#[inline(never)]
fn integers<S: Simd, T: Copy + Into<f64>>(simd: S, sums: &[T], output: &mut [i64]) {
    // Beside this, a whole number is the low bits of an f64. A cast would check its range, one at a time.
    const WHOLE: f64 = 1.5 * (1u64 << 52) as f64;
    simd.enter(
        #[inline(always)]
        move || {
            for (to, &sum) in output.iter_mut().zip(sums) {
                *to = (sum.into() + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()) as i64;
            }
        },
    );
}

/// Fills `output` with the quotients of `input`, correctly rounded: a mean of ones is 1, and a tie stays one.
#[inline(never)]
pub(super) fn divide<S: Simd, I: Element, O: Element>(
    simd: S,
    input: &[I],
    divisor: f32,
    output: &mut [O],
) {
    simd.enter(
        #[inline(always)]
        move || {
            let whole = output.len() - output.len() % S::LANES;
            let pairs = input[..whole]
                .chunks_exact(S::LANES)
                .zip(output.chunks_exact_mut(S::LANES));
            let reciprocal = simd.splat(divisor.recip());
            if divisor.to_bits() << 9 == 0 {
                // The reciprocal of a power of two is exact.
                for (from, to) in pairs {
                    simd.write(to, simd.mul(simd.read(from), reciprocal));
                }
            } else {
                for (from, to) in pairs {
                    simd.write(to, quotient(simd, simd.read(from), divisor, reciprocal));
                }
            }
            if whole < output.len() {
                simd.write(
                    &mut output[whole..],
                    simd.div(simd.read(&input[whole..]), simd.splat(divisor)),
                );
            }
        },
    );
}

/// Dividing sixteen lanes takes as long as loading a dozen vectors. A product, corrected by its
/// remainder in fused arithmetic, is the same number.
#[inline(always)]
fn quotient<S: Simd>(simd: S, x: S::F, divisor: f32, reciprocal: S::F) -> S::F {
    if const { S::LANES < 16 } {
        return simd.div(x, simd.splat(divisor));
    }
    // The remainder of an infinity would be NaN.
    let finite = simd.clamp(x, simd.splat(f32::MIN), simd.splat(f32::MAX));
    let remainder = simd.mul_add(simd.mul(finite, reciprocal), simd.splat(-divisor), finite);
    simd.mul_add(remainder, reciprocal, simd.mul(x, reciprocal))
}

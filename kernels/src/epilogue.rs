//! The one epilogue: residual, activation and clamp, on sums that were just stored.
//!
//! It is chosen at run time, so it is compiled once for each instruction set and not for each tile.

use std::f32::consts::{LN_2, LOG2_E};

use kerntune_space::internal::op::Epilogue;
use kerntune_space::{Activation, Residual};

use crate::simd::Simd;

/// Some rows of `f32` sums, and of their residuals. Row `r` starts `r` strides from the pointer.
#[derive(Clone, Copy)]
pub(crate) struct Sums<'a> {
    pub(crate) rows: &'a [u32],
    pub(crate) len: usize,
    pub(crate) output: *mut f32,
    pub(crate) output_stride: usize,
    /// Unused where the epilogue has no residual.
    pub(crate) residual: *const f32,
    pub(crate) residual_stride: usize,
}

/// An epilogue, with its loop for one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct EpiloguePass {
    epilogue: Epilogue,
    apply: unsafe fn(&Epilogue, &Sums<'_>),
}

impl EpiloguePass {
    pub(crate) fn new<S: Simd>(_: S, epilogue: Epilogue) -> Self {
        Self {
            epilogue,
            apply: apply::<S>,
        }
    }

    /// Finishes the sums in place.
    ///
    /// # Safety
    /// Each row must hold `len` sums that no other thread uses, and as many residuals where there are any.
    pub(crate) unsafe fn run(&self, sums: &Sums<'_>) {
        // SAFETY: `new` had proof of the instruction set, and the caller vouches for the rows.
        unsafe { (self.apply)(&self.epilogue, sums) }
    }
}

/// # Safety
/// As for [`EpiloguePass::run`], on a CPU that has `S`.
unsafe fn apply<S: Simd>(epilogue: &Epilogue, sums: &Sums<'_>) {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    macro_rules! with {
        (|$x:ident| $activated:expr) => {
            simd.enter(
                #[inline(always)]
                // SAFETY: the caller vouches for the rows.
                || unsafe {
                    each_vector(
                        simd,
                        *epilogue,
                        *sums,
                        #[inline(always)]
                        |$x| $activated,
                    )
                },
            )
        };
    }
    match epilogue.activation {
        Activation::None => with!(|x| x),
        Activation::Relu => with!(|x| simd.max(x, simd.splat(0.0))),
        Activation::LeakyRelu => with!(|x| simd.max(x, simd.mul(x, simd.splat(0.01)))),
        Activation::Sigmoid => with!(|x| logistic(simd, simd.splat(1.0), x, &[1.0])),
        Activation::HardSigmoid => with!(|x| hard_sigmoid(simd, x)),
        Activation::HardSwish => with!(|x| simd.mul(x, hard_sigmoid(simd, x))),
        Activation::Silu => with!(|x| logistic(simd, x, x, &[1.0])),
        Activation::Gelu => with!(|x| logistic(simd, x, x, &GELU)),
        Activation::GeluTanh => with!(|x| logistic(simd, x, x, &GELU_TANH)),
        other => unreachable!("{other} has no loop"),
    }
}

/// # Safety
/// As for [`EpiloguePass::run`].
#[inline(always)]
unsafe fn each_vector<S: Simd>(
    simd: S,
    epilogue: Epilogue,
    sums: Sums<'_>,
    activate: impl Fn(S::F) -> S::F,
) {
    for &row in sums.rows {
        let output = sums.output.wrapping_add(row as usize * sums.output_stride);
        let residual = sums
            .residual
            .wrapping_add(row as usize * sums.residual_stride);
        let whole = sums.len / S::LANES * S::LANES;
        // SAFETY: these vectors, and then the lanes that are left, are within the row.
        unsafe {
            for at in (0..whole).step_by(S::LANES) {
                let add = match epilogue.residual {
                    Residual::None => simd.splat(0.0),
                    _ => simd.load_f32(residual.add(at)),
                };
                let x = simd.load_f32(output.add(at));
                simd.store_f32(output.add(at), finish(simd, epilogue, x, add, &activate));
            }
            if let left @ 1.. = sums.len - whole {
                let add = match epilogue.residual {
                    Residual::None => simd.splat(0.0),
                    _ => simd.load_first(residual.add(whole), left),
                };
                let x = simd.load_first(output.add(whole), left);
                simd.store_first(
                    output.add(whole),
                    finish(simd, epilogue, x, add, &activate),
                    left,
                );
            }
        }
    }
}

#[inline(always)]
fn finish<S: Simd>(
    simd: S,
    epilogue: Epilogue,
    x: S::F,
    residual: S::F,
    activate: &impl Fn(S::F) -> S::F,
) -> S::F {
    let x = if epilogue.residual == Residual::Before {
        simd.add(x, residual)
    } else {
        x
    };
    let x = activate(x);
    let x = if epilogue.residual == Residual::After {
        simd.add(x, residual)
    } else {
        x
    };
    match epilogue.clamp {
        Some((low, high)) => simd.clamp(x, simd.splat(low), simd.splat(high)),
        None => x,
    }
}

#[inline(always)]
fn hard_sigmoid<S: Simd>(simd: S, x: S::F) -> S::F {
    let line = simd.mul_add(x, simd.splat(1.0 / 6.0), simd.splat(0.5));
    simd.clamp(line, simd.splat(0.0), simd.splat(1.0))
}

/// The odd polynomial whose sigmoid is Φ: a minimax fit, after which GELU is off by 7e-8. It rises throughout.
const GELU: [f32; 7] = [
    1.595_768_5,
    0.072_668_57,
    -6.625_998_5e-5,
    -1.104_803_16e-4,
    7.938_219e-6,
    -2.668_928e-7,
    3.611_233e-9,
];
/// (1 + tanh u) / 2 is the sigmoid of 2u.
const GELU_TANH: [f32; 2] = [1.595_769_2, 0.071_354_814];

/// `scale` times the sigmoid of a polynomial in `x`, of which `odd` has the odd powers' coefficients.
#[inline(always)]
fn logistic<S: Simd, const N: usize>(simd: S, scale: S::F, x: S::F, odd: &[f32; N]) -> S::F {
    let (square, mut factor) = (simd.mul(x, x), simd.splat(-odd[N - 1]));
    for &coefficient in odd[..N - 1].iter().rev() {
        factor = simd.mul_add(factor, square, simd.splat(-coefficient));
    }
    simd.div(
        scale,
        simd.add(simd.splat(1.0), exp(simd, simd.mul(x, factor))),
    )
}

/// Within 2e-7 of e^x, besides the rounding of a large `x`. It stops at e^-80, and is infinite from 88.4.
#[inline(always)]
fn exp<S: Simd>(simd: S, x: S::F) -> S::F {
    /// At this size an `f32` has no fraction, so adding it leaves a biased exponent in the low bits.
    const WHOLE: f32 = 1.5 * (1 << 23) as f32 + 127.0;
    /// A minimax fit within ±ln 2 / 2, the highest power first.
    const SERIES: [f32; 6] = [
        0.008_290_291,
        0.041_898_116,
        0.166_676_37,
        0.499_991_48,
        0.999_999_7,
        1.0,
    ];
    let x = simd.clamp(x, simd.splat(-80.0), simd.splat(89.0));
    let biased = simd.mul_add(x, simd.splat(LOG2_E), simd.splat(WHOLE));
    let rest = simd.mul_add(simd.sub(biased, simd.splat(WHOLE)), simd.splat(-LN_2), x);
    let mut sum = simd.splat(SERIES[0]);
    for &coefficient in &SERIES[1..] {
        sum = simd.mul_add(sum, rest, simd.splat(coefficient));
    }
    simd.mul(sum, simd.low_bits_as_exponent(biased))
}

#[cfg(all(test, feature = "trial"))]
mod tests {
    use kerntune_space::Isa;

    use super::*;
    use crate::reference::Expected;
    use crate::simd::{WithSimd, dispatch};

    impl WithSimd for Epilogue {
        type Output = EpiloguePass;

        fn call<S: Simd>(self, simd: S) -> EpiloguePass {
            EpiloguePass::new(simd, self)
        }
    }

    #[test]
    fn activations_keep_their_bound_from_end_to_end() {
        use Activation::*;
        let near = (-6000..6000).map(|step| step as f32 / 499.0);
        let far = (-250..250).flat_map(|power| [1.4f32.powi(power), -(1.4f32.powi(power))]);
        let odd = [
            f32::NAN,
            f32::INFINITY,
            f32::NEG_INFINITY,
            f32::MAX,
            f32::MIN,
            -88.5,
            -87.5,
        ];
        let inputs: Vec<f32> = near.chain(far).chain(odd).collect();
        for activation in [
            Relu,
            LeakyRelu,
            Sigmoid,
            HardSigmoid,
            HardSwish,
            Silu,
            Gelu,
            GeluTanh,
        ] {
            for isa in Isa::available() {
                let (epilogue, mut outputs) = (
                    Epilogue {
                        activation,
                        ..Epilogue::default()
                    },
                    inputs.clone(),
                );
                let sums = Sums {
                    rows: &[0],
                    len: outputs.len(),
                    output: outputs.as_mut_ptr(),
                    output_stride: 0,
                    residual: std::ptr::null(),
                    residual_stride: 0,
                };
                // SAFETY: the one row is `outputs`, and no residual is read.
                unsafe { dispatch(isa, epilogue).unwrap().run(&sums) };
                for (&x, found) in inputs.iter().zip(outputs) {
                    let expected = Expected::exactly(x.into()).activated(activation);
                    assert!(
                        expected.admits(found),
                        "{activation}({x}) on {isa} is {found}, not {}",
                        expected.value
                    );
                }
            }
        }
    }
}

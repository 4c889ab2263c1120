//! The one epilogue: residual, activation and clamp, on sums that were just stored.
//!
//! It is chosen at run time, so it is compiled once for each instruction set and not for each tile.

mod activation;

use kerntune_space::internal::op::Epilogue;
use kerntune_space::{Activation, Residual};

use crate::simd::Simd;
pub(crate) use activation::Group;
use activation::activated;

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
    macro_rules! each {
        ($($name:ident)*) => {
            match epilogue.activation {
                $(Activation::$name => simd.enter(
                    #[inline(always)]
                    // SAFETY: the caller vouches for the rows.
                    || unsafe { each_vector(simd, Epilogue { activation: Activation::$name, ..*epilogue }, *sums) },
                ),)*
                other => unreachable!("{other} has no loop"),
            }
        };
    }
    each!(None Relu LeakyRelu Sigmoid HardSigmoid HardSwish Silu Gelu GeluTanh);
}

/// A vector's sums, and its residuals.
type Place = (*mut f32, *const f32);

/// The vectors that are finished side by side, so that each hides the others' latency.
const GROUP: usize = 4;

/// # Safety
/// As for [`EpiloguePass::run`].
#[inline(always)]
unsafe fn each_vector<S: Simd>(simd: S, epilogue: Epilogue, sums: Sums<'_>) {
    let place = |row: u32, at: usize| -> Place {
        (
            sums.output
                .wrapping_add(row as usize * sums.output_stride + at),
            sums.residual
                .wrapping_add(row as usize * sums.residual_stride + at),
        )
    };
    let moved =
        |(output, residual): Place, by: usize| (output.wrapping_add(by), residual.wrapping_add(by));
    let whole = sums.len / S::LANES * S::LANES;
    let (groups, others) = sums.rows.as_chunks::<GROUP>();
    // SAFETY: each vector of each row is finished once, and the last only in the lanes that the row has.
    unsafe {
        for rows in groups {
            let starts = rows.map(|row| place(row, 0));
            for at in (0..whole).step_by(S::LANES) {
                finish(
                    simd,
                    epilogue,
                    starts.map(|start| moved(start, at)),
                    S::LANES,
                );
            }
        }
        let grouped = whole / (GROUP * S::LANES) * (GROUP * S::LANES);
        for &row in others {
            for at in (0..grouped).step_by(GROUP * S::LANES) {
                finish::<S, GROUP>(
                    simd,
                    epilogue,
                    std::array::from_fn(|i| place(row, at + i * S::LANES)),
                    S::LANES,
                );
            }
            for at in (grouped..whole).step_by(S::LANES) {
                finish(simd, epilogue, [place(row, at)], S::LANES);
            }
        }
        if whole < sums.len {
            for &row in sums.rows {
                finish(simd, epilogue, [place(row, whole)], sums.len - whole);
            }
        }
    }
}

/// # Safety
/// Each place must have so many sums that no other has, and as many residuals where there are any.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn finish<S: Simd, const N: usize>(
    simd: S,
    epilogue: Epilogue,
    places: [Place; N],
    lanes: usize,
) {
    // SAFETY: the caller vouches for the places.
    unsafe {
        macro_rules! load {
            ($tensor:tt) => {
                Group::<S, N>::from_fn(
                    simd,
                    #[inline(always)]
                    |i| match lanes == S::LANES {
                        true => simd.load_f32(places[i].$tensor),
                        false => simd.load_first(places[i].$tensor, lanes),
                    },
                )
            };
        }
        let mut x = load!(0);
        if epilogue.residual == Residual::Before {
            x = x + load!(1);
        }
        x = activated(x, epilogue.activation);
        if epilogue.residual == Residual::After {
            x = x + load!(1);
        }
        if let Some((low, high)) = epilogue.clamp {
            x = x.at_least(low).at_most(high);
        }
        for (place, vector) in places.into_iter().zip(x.vectors) {
            match lanes == S::LANES {
                true => simd.store_f32(place.0, vector),
                false => simd.store_first(place.0, vector, lanes),
            }
        }
    }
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

//! Softmax, layer norm and RMS norm.

#[cfg(feature = "trial")]
pub(crate) mod reference;
pub(crate) mod row;
mod short;
#[cfg(all(test, feature = "dense"))]
mod tests;

use std::slice;
use std::sync::Arc;

use kerntune_space::Schedule;
use kerntune_space::internal::rules::norm::{Kind, MOST_ROWS, Norm, NormSchedule};

use crate::PlanError;
use crate::buffer::Buffer;
use crate::features::DENSE;
use crate::kernel::{Call, Family, Kernel, Request};
use crate::simd::{Simd, WithSimd, dispatch};
use crate::threads::{SharedOutput, each_part};
use crate::weights::Packing;
use short::Rows;

impl Family for Norm {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        struct Build {
            unroll: usize,
            is_short: bool,
        }
        impl WithSimd for Build {
            type Output = Option<Passes>;
            fn call<S: Simd>(self, _: S) -> Option<Passes> {
                // What a `const` block passes over is not compiled.
                let all = const {
                    if DENSE {
                        Some((
                            [passes::<S, 1> as Passes, passes::<S, 2>, passes::<S, 4>],
                            short_softmax::<S> as Passes,
                        ))
                    } else {
                        None
                    }
                };
                let (by_unroll, short) = all?;
                Some(if self.is_short {
                    short
                } else {
                    by_unroll[self.unroll.ilog2() as usize]
                })
            }
        }
        let (schedule, isa, len) = (
            NormSchedule::of(request.schedule),
            request.target.isa(),
            self.row_len(),
        );
        let is_short = self.kind == Kind::Softmax
            && !self.has_residual
            && schedule.rows >= short::ROWS
            && len <= short::MOST_VECTORS * isa.lanes();
        let passes = dispatch(
            isa,
            Build {
                unroll: schedule.unroll,
                is_short,
            },
        )
        .ok_or(PlanError::Isa(isa))?;
        let bytes = if self.kind == Kind::Softmax {
            0
        } else {
            8 * len
        };
        let constants =
            request
                .weights
                .packed(Packing("norm", vec![len]), bytes, |given, packed| {
                    for (tensor, to) in [given.taps, given.bias]
                        .into_iter()
                        .zip(packed.chunks_mut(4 * len))
                    {
                        tensor.inspect(|tensor| to.copy_from_slice(tensor.bytes()));
                    }
                })?;
        Ok(Box::new(NormKernel {
            norm: self.clone(),
            rows: self.rows(),
            len,
            block: schedule.rows,
            parts: schedule.threads.min(self.rows()),
            strides: request.row_strides.to_vec(),
            constants,
            passes: passes.ok_or(PlanError::Feature("dense"))?,
        }))
    }

    fn takes_row_stride(&self, _: &Schedule, _: usize) -> bool {
        true
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

struct NormKernel {
    norm: Norm,
    rows: usize,
    len: usize,
    block: usize,
    parts: usize,
    /// Of each input, and then of the output.
    strides: Vec<usize>,
    /// The weights, and then the bias.
    constants: Arc<Buffer>,
    passes: Passes,
}

/// Normalises so many rows, at the start of the input, the residual and the output.
///
/// # Safety
/// The CPU must have the instruction set that it was compiled for.
type Passes = unsafe fn(&NormKernel, usize, [&[f32]; 2], &mut [f32]);

unsafe fn passes<S: Simd, const N: usize>(
    kernel: &NormKernel,
    rows: usize,
    [input, residual]: [&[f32]; 2],
    output: &mut [f32],
) {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    let (norm, len, strides) = (&kernel.norm, kernel.len, &kernel.strides);
    let (stride, share) = (strides[strides.len() - 1], (len as f64).recip());
    let constants: &[f32] = bytemuck::cast_slice(kernel.constants.bytes());
    simd.enter(
        #[inline(always)]
        || {
            // Each row's largest element or rough mean, and then its sum, or its factor and term.
            let mut found = [[0f32; 3]; MOST_ROWS];
            // A sum with the residual waits in the output.
            let own = |at: usize| &input[at * strides[0]..][..len];
            let from = |at: usize| (!norm.has_residual).then(|| own(at));
            for (at, [centre, ..]) in found[..rows].iter_mut().enumerate() {
                let to = &mut output[at * stride..][..len];
                if norm.has_residual {
                    row::add::<S, N>(simd, own(at), &residual[at * strides[1]..], to);
                }
                *centre = match norm.kind {
                    Kind::Softmax => row::largest::<S, N>(simd, from(at).unwrap_or(to)),
                    Kind::Layer => (row::sum::<S, N>(simd, from(at).unwrap_or(to)) * share) as f32,
                    Kind::Rms => 0.0,
                };
            }
            for (at, [centre, factor, term]) in found[..rows].iter_mut().enumerate() {
                let to = &mut output[at * stride..][..len];
                if norm.kind == Kind::Softmax {
                    let next = input.as_ptr().wrapping_add((rows + at) * strides[0]);
                    let ahead = [next, to.as_ptr().wrapping_add(rows * stride)];
                    *factor =
                        row::exponentials::<S, N, 2>(simd, from(at), *centre, to, ahead) as f32;
                    continue;
                }
                // What the rough mean missed is added back, so a large mean costs no digits.
                let [offsets, squares] =
                    row::moments::<S, N>(simd, from(at).unwrap_or(to), *centre);
                let rest = if norm.kind == Kind::Layer {
                    offsets * share
                } else {
                    0.0
                };
                let variance = (squares * share - rest * rest).abs();
                let inverse = (variance + f64::from(norm.epsilon)).sqrt().recip();
                (*factor, *term) = (inverse as f32, (-rest * inverse) as f32);
            }
            for (at, &found) in found[..rows].iter().enumerate() {
                let to = &mut output[at * stride..][..len];
                match norm.kind {
                    Kind::Softmax => row::scale::<S, N>(simd, to, found[1].recip()),
                    Kind::Layer | Kind::Rms => row::standardise::<S, N>(
                        simd,
                        from(at),
                        found,
                        [constants, &constants[len..]],
                        to,
                    ),
                }
            }
        },
    );
}

unsafe fn short_softmax<S: Simd>(
    kernel: &NormKernel,
    rows: usize,
    [input, _]: [&[f32]; 2],
    output: &mut [f32],
) {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    let ([from, to], groups) = ([kernel.strides[0], kernel.strides[1]], rows / short::ROWS);
    let group = |number: usize, stride: usize| Rows {
        first: number * short::ROWS,
        stride,
        len: kernel.len,
    };
    simd.enter(
        #[inline(always)]
        || {
            // Each row's largest element, and then its factor.
            let found = &mut [[0f32; short::ROWS]; MOST_ROWS / short::ROWS][..groups];
            for (at, found) in found.iter_mut().enumerate() {
                *found = short::largest(simd, input, group(at, from));
            }
            for (at, found) in found.iter_mut().enumerate() {
                *found = short::exponentials(
                    simd,
                    (input, group(at, from)),
                    *found,
                    (output, group(at, to)),
                );
            }
            for (at, &factors) in found.iter().enumerate() {
                short::scale(simd, output, group(at, to), factors);
            }
        },
    );
    let done = groups * short::ROWS;
    if done < rows {
        // SAFETY: the caller vouches for the CPU.
        unsafe {
            passes::<S, 1>(
                kernel,
                rows - done,
                [&input[done * from..]; 2],
                &mut output[done * to..],
            )
        };
    }
}

impl Kernel for NormKernel {
    fn scratch_bytes(&self) -> usize {
        0
    }

    fn constants(&self) -> &[u8] {
        self.constants.bytes()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let (inputs, output) = (call.inputs, SharedOutput::new(call.output));
        let (last, stride) = (inputs.len() - 1, self.strides[inputs.len()]);
        each_part(call.threads, self.parts, &mut [], &|part, _| {
            let [start, end] = [part, part + 1].map(|part| self.rows * part / self.parts);
            for first in (start..end).step_by(self.block) {
                let rows = self.block.min(end - first);
                let inputs = [0, last].map(|at| {
                    &bytemuck::cast_slice(inputs[at].bytes())[first * self.strides[at]..]
                });
                // SAFETY: the output holds these rows, which are this part's alone. `kernel` had proof of the CPU.
                unsafe {
                    let to = output.as_ptr().cast::<f32>().add(first * stride);
                    (self.passes)(
                        self,
                        rows,
                        inputs,
                        slice::from_raw_parts_mut(to, (rows - 1) * stride + self.len),
                    );
                }
            }
        });
    }
}

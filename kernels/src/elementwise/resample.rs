//! Resampling along one axis, for resizing, and for padding and slicing that a stride can't express.

use std::slice;

use kerntune_space::{Element, Target};

use super::THREAD_ELEMENTS;
use crate::simd::{Simd, WithSimd, dispatch};
use crate::threads::{SharedOutput, each_part};
use crate::{PlanError, Threads};

/// Where one index of the output comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sample {
    /// This index of the input.
    At(usize),
    /// Two indices, and the second one's weight.
    Between(usize, usize, f32),
}

/// Takes a tensor of `[outer, extent, inner]` to one of `[outer, samples, inner]`.
pub struct Resample {
    shape: [usize; 3],
    samples: Vec<Sample>,
    rows: Rows,
    parts: usize,
}

/// # Safety
/// The CPU must have the instruction set that it was compiled for.
type Rows = unsafe fn(&[f32], &[Sample], usize, &mut [f32]);

impl Resample {
    /// No extent may be 0.
    pub fn new(
        shape: [usize; 3],
        samples: Vec<Sample>,
        target: &Target,
    ) -> Result<Self, PlanError> {
        struct Build;
        impl WithSimd for Build {
            type Output = Rows;
            fn call<S: Simd>(self, _: S) -> Rows {
                rows::<S>
            }
        }
        let elements = shape[0] * samples.len() * shape[2];
        Ok(Self {
            shape,
            samples,
            rows: dispatch(target.isa(), Build).ok_or(PlanError::Isa(target.isa()))?,
            parts: (elements / THREAD_ELEMENTS).clamp(1, target.threads()),
        })
    }

    /// # Panics
    /// If a tensor is too short, or a sample is outside the input.
    pub fn run(&self, input: &[f32], output: &mut [f32], threads: &dyn Threads) {
        // SAFETY: `new` had proof of the CPU.
        self.share(input, output, threads, |input, samples, output| unsafe {
            (self.rows)(input, samples, self.shape[2], output);
        });
    }

    /// The same for bytes, which are picked and never blended.
    ///
    /// # Panics
    /// As [`run`](Self::run) does, and if a sample lies between two indices.
    pub fn pick(&self, input: &[u8], output: &mut [u8], threads: &dyn Threads) {
        let inner = self.shape[2];
        self.share(input, output, threads, |input, samples, output| {
            for (&sample, output) in samples.iter().zip(output.chunks_exact_mut(inner)) {
                match sample {
                    Sample::At(index) if inner == 1 => output[0] = input[index],
                    Sample::At(index) => output.copy_from_slice(&input[index * inner..][..inner]),
                    Sample::Between(..) => panic!("bytes can't be blended"),
                }
            }
        });
    }

    /// Gives `rows` each run of samples, with the input that they index and their rows of the output.
    fn share<T: Element>(
        &self,
        input: &[T],
        output: &mut [T],
        threads: &dyn Threads,
        rows: impl Fn(&[T], &[Sample], &mut [T]) + Sync,
    ) {
        let ([outer, extent, inner], count) = (self.shape, self.samples.len());
        let output = &mut output[..outer.strict_mul(count).strict_mul(inner)];
        let output = SharedOutput::new(bytemuck::cast_slice_mut(output));
        each_part(threads, self.parts, &mut [], &|part, _| {
            let [mut row, end] = [part, part + 1].map(|part| outer * count * part / self.parts);
            while row < end {
                let samples = &self.samples[row % count..count.min(row % count + end - row)];
                let input = &input[row / count * extent * inner..][..extent * inner];
                // SAFETY: these rows of the output are this part's alone.
                let output = unsafe {
                    let start = output.as_ptr().cast::<T>().add(row * inner);
                    slice::from_raw_parts_mut(start, samples.len() * inner)
                };
                rows(input, samples, output);
                row += samples.len();
            }
        });
    }
}

unsafe fn rows<S: Simd>(input: &[f32], samples: &[Sample], inner: usize, output: &mut [f32]) {
    // SAFETY: the caller vouches for the CPU.
    unsafe { S::assume() }.enter(
        #[inline(always)]
        || {
            let row = |index: usize| &input[index * inner..][..inner];
            for (&sample, output) in samples.iter().zip(output.chunks_exact_mut(inner)) {
                match sample {
                    Sample::At(index) if inner == 1 => output[0] = input[index],
                    Sample::At(index) => output.copy_from_slice(row(index)),
                    Sample::Between(first, second, weight) => {
                        for ((output, a), b) in output.iter_mut().zip(row(first)).zip(row(second)) {
                            *output = (1.0 - weight) * a + weight * b;
                        }
                    }
                }
            }
        },
    );
}

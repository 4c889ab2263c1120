//! Tensors whose channels come first, which are transposed around a kernel that has them last.

use std::slice;

use kerntune_space::View;
use kerntune_space::internal::rules::dense::Dense;

use super::partition;
use crate::buffer::LINE;
use crate::kernel::{Call, Kernel};
use crate::simd::{MAX_LANES, Simd};
use crate::threads::{SharedOutput, Threads, each_part};

pub(super) struct Planar {
    kernel: Box<dyn Kernel>,
    images: usize,
    /// The channels and the pixels of one image.
    input: [usize; 2],
    output: [usize; 2],
    has_residual: bool,
    threads: usize,
    transpose: unsafe fn(&[f32], usize, &mut [f32]),
}

impl Planar {
    pub(super) fn new<S: Simd>(
        _: S,
        dense: &Dense,
        threads: usize,
        kernel: Box<dyn Kernel>,
    ) -> Self {
        let images = dense.batch();
        Self {
            kernel,
            images,
            input: [dense.channels, dense.input_pixels() / images],
            output: [dense.filters, dense.pixels() / images],
            has_residual: dense.has_residual(),
            threads,
            transpose: transpose::<S>,
        }
    }

    /// The room for a copy of the input, the residual and the output.
    fn copy_lens(&self) -> [usize; 3] {
        let len = |[channels, pixels]: [usize; 2]| self.images * channels * pixels;
        [
            len(self.input),
            usize::from(self.has_residual) * len(self.output),
            len(self.output),
        ]
    }

    /// Transposes each image, a matrix of `rows` by `columns`.
    fn transposed(
        &self,
        from: &[u8],
        [rows, columns]: [usize; 2],
        to: &mut [u8],
        threads: &dyn Threads,
    ) {
        let from: &[f32] = bytemuck::cast_slice(from);
        assert_eq!(
            [from.len(), to.len() / 4],
            [self.images * rows * columns; 2]
        );
        let to = SharedOutput::new(to);
        each_part(threads, self.threads, &mut [], &|part, _| {
            let own = partition::into(0..columns, self.threads)
                .nth(part)
                .unwrap_or_default();
            for (image, from) in from
                .chunks(rows * columns)
                .enumerate()
                .filter(|_| !own.is_empty())
            {
                // SAFETY: a part's columns become rows of `to` that no other part has. `new` had proof of the CPU.
                unsafe {
                    let start = to
                        .as_ptr()
                        .cast::<f32>()
                        .add((image * columns + own.start) * rows);
                    (self.transpose)(
                        &from[own.start..],
                        columns,
                        slice::from_raw_parts_mut(start, own.len() * rows),
                    );
                }
            }
        });
    }
}

/// Fills `to` with the first columns of `from`, whose rows are `stride` apart.
///
/// # Safety
/// The CPU must have `S`.
unsafe fn transpose<S: Simd>(from: &[f32], stride: usize, to: &mut [f32]) {
    /// So many rows and columns at a time keep both sides in the first cache.
    const BLOCK: usize = 64;
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    let rows = from.len().div_ceil(stride);
    let columns = to.len() / rows;
    let blocks = |len: usize| {
        (0..len)
            .step_by(BLOCK)
            .map(move |start| (start..len.min(start + BLOCK)).step_by(S::LANES))
    };
    simd.enter(
        #[inline(always)]
        || {
            for across in blocks(columns) {
                for down in blocks(rows) {
                    for column in across.clone() {
                        for row in down.clone() {
                            let (height, width) =
                                (S::LANES.min(rows - row), S::LANES.min(columns - column));
                            let mut square = [simd.splat(0.0); MAX_LANES];
                            for (i, vector) in square[..height].iter_mut().enumerate() {
                                let from = &from[(row + i) * stride + column..][..width];
                                // SAFETY: it reads no more than the slice holds.
                                *vector = unsafe { simd.load_first(from.as_ptr(), width) };
                            }
                            simd.transpose(&mut square);
                            for (i, &vector) in square[..width].iter().enumerate() {
                                let to = &mut to[(column + i) * rows + row..][..height];
                                // SAFETY: it writes no more than the slice holds.
                                unsafe { simd.store_first(to.as_mut_ptr(), vector, height) };
                            }
                        }
                    }
                }
            }
        },
    );
}

impl Kernel for Planar {
    fn scratch_bytes(&self) -> usize {
        let copies = self.copy_lens().map(|len| (4 * len).next_multiple_of(LINE));
        copies.iter().sum::<usize>() + self.kernel.scratch_bytes()
    }

    fn constants(&self) -> &[u8] {
        self.kernel.constants()
    }

    fn error_tile(&self) -> [usize; 3] {
        self.kernel.error_tile()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let Call {
            inputs,
            mut scratch,
            threads,
            ..
        } = call;
        let [input, residual, output] = self.copy_lens().map(|len| {
            let lines = scratch.split_off_mut(..(4 * len).next_multiple_of(LINE));
            &mut lines.expect("the scratch memory holds every copy")[..4 * len]
        });
        self.transposed(inputs[0].bytes(), self.input, input, threads);
        if self.has_residual {
            self.transposed(inputs[1].bytes(), self.output, residual, threads);
        }
        let copies = [input, residual].map(|copy| View::new::<f32>(bytemuck::cast_slice(copy)));
        let inner = Call {
            inputs: &copies[..inputs.len()],
            output: &mut *output,
            scratch,
            threads,
        };
        // SAFETY: the kernel was laid out for these tensors with their channels last, and the copies took whole lines.
        unsafe { self.kernel.run(inner) };
        self.transposed(
            output,
            [self.output[1], self.output[0]],
            call.output,
            threads,
        );
    }
}

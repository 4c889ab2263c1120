//! Tensors whose channels come first, which are transposed around a kernel that has them last.

use kerntune_space::View;
use kerntune_space::internal::rules::dense::Dense;

use super::partition;
use crate::buffer::LINE;
use crate::features::NARROW;
use crate::kernel::{Call, Kernel};
use crate::simd::Simd;
use crate::threads::{SharedOutput, Threads, each_part};
use crate::transpose::{Matrix, MatrixCopy, transpose};

pub(crate) struct Planar {
    kernel: Box<dyn Kernel>,
    images: usize,
    /// The channels and the pixels of one image.
    input: [usize; 2],
    output: [usize; 2],
    has_residual: bool,
    threads: usize,
    size: usize,
    transpose: MatrixCopy,
}

/// A copy's pixels are not a multiple of so many bytes apart, which would crowd them into few sets of the first cache.
const CROWDED: usize = 512;

impl Planar {
    /// The row stride of the copy of a tensor with so many channels, of `size` bytes each.
    pub(crate) fn row_stride(channels: usize, size: usize) -> usize {
        channels + usize::from((channels * size).is_multiple_of(CROWDED)) * LINE / size
    }

    /// The elements of all tensors have `size` bytes: 1 or 4.
    pub(crate) fn new<S: Simd>(
        _: S,
        dense: &Dense,
        size: usize,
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
            size,
            transpose: match size {
                1 if NARROW => transpose::<S, 1>,
                _ => transpose::<S, 4>,
            },
        }
    }

    /// The bytes of a copy of the input, the residual and the output.
    fn copy_lens(&self) -> [usize; 3] {
        let len = |[channels, pixels]: [usize; 2]| {
            self.images * pixels * Self::row_stride(channels, self.size) * self.size
        };
        [
            len(self.input),
            usize::from(self.has_residual) * len(self.output),
            len(self.output),
        ]
    }

    /// Transposes each image of a tensor into its copy or, unless `inward`, back.
    fn transposed(
        &self,
        from: &[u8],
        ([channels, pixels], inward): ([usize; 2], bool),
        to: &mut [u8],
        threads: &dyn Threads,
    ) {
        let size = self.size;
        let (plane, pixel) = (pixels * size, Self::row_stride(channels, size) * size);
        let (tensor, copy) = (channels * plane, pixels * pixel);
        let [from_image, to_image] = if inward {
            [tensor, copy]
        } else {
            [copy, tensor]
        };
        assert_eq!(
            [from.len(), to.len()],
            [self.images * from_image, self.images * to_image]
        );
        let to = SharedOutput::new(to);
        each_part(threads, self.threads, &mut [], &|part, _| {
            // The thread that has these pixels here mostly has them in the kernel too.
            let own = partition::into(0..self.images * pixels, self.threads)
                .nth(part)
                .unwrap_or_default();
            for image in own.start / pixels..own.end.div_ceil(pixels) {
                let own =
                    own.start.saturating_sub(image * pixels)..pixels.min(own.end - image * pixels);
                let tensor = (image * tensor + own.start * size, plane, channels);
                let copy = (image * copy + own.start * pixel, pixel, own.len());
                let [(start, from_step, rows), (at, to_step, columns)] = if inward {
                    [tensor, copy]
                } else {
                    [copy, tensor]
                };
                let matrix = Matrix {
                    from: from.as_ptr().wrapping_add(start),
                    from_step,
                    to: to.as_ptr().wrapping_add(at),
                    to_step,
                    rows,
                    columns,
                };
                if !own.is_empty() {
                    // SAFETY: the assertion covers each image, and no other part has these pixels. `new` had proof of the CPU.
                    unsafe { (self.transpose)(&matrix) };
                }
            }
        });
    }
}

impl Kernel for Planar {
    fn scratch_bytes(&self) -> usize {
        let copies = self.copy_lens().map(|len| len.next_multiple_of(LINE));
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
            let lines = scratch.split_off_mut(..len.next_multiple_of(LINE));
            &mut lines.expect("the scratch memory holds every copy")[..len]
        });
        self.transposed(inputs[0].bytes(), (self.input, true), input, threads);
        if self.has_residual {
            self.transposed(inputs[1].bytes(), (self.output, true), residual, threads);
        }
        let copies = [input, residual].map(|copy| {
            View::from_bytes(inputs[0].dtype(), copy).expect("a copy starts on a line")
        });
        let inner = Call {
            inputs: &copies[..inputs.len()],
            output: &mut *output,
            scratch,
            threads,
        };
        // SAFETY: the kernel was laid out for these tensors with their channels last, and the copies took whole lines.
        unsafe { self.kernel.run(inner) };
        self.transposed(output, (self.output, false), call.output, threads);
    }
}

//! Tensors whose channels come first, which are transposed around a kernel that has them last.

use kerntune_space::internal::rules::dense::Dense;
use kerntune_space::{Dtype, View};

use super::partition;
use crate::PlanError;
use crate::buffer::LINE;
use crate::features::NARROW;
use crate::kernel::{Call, Kernel};
use crate::simd::Simd;
use crate::threads::{SharedOutput, Threads, each_part};
use crate::transpose::{Matrix, MatrixCopy, transpose};

pub(crate) struct Planar {
    kernel: Box<dyn Kernel>,
    images: usize,
    input: Image,
    /// A residual is like it.
    output: Image,
    has_residual: bool,
    threads: usize,
    transposes: Transposes,
}

/// One image of a tensor.
#[derive(Clone, Copy)]
struct Image {
    channels: usize,
    pixels: usize,
    /// The bytes of an element: 1 or 4.
    size: usize,
}

impl Image {
    /// That of its copy.
    fn row_stride(self) -> usize {
        /// Pixels that are a multiple of so many bytes apart would crowd into few sets of the first cache.
        const CROWDED: usize = 512;
        let is_crowded = (self.channels * self.size).is_multiple_of(CROWDED);
        self.channels + usize::from(is_crowded) * LINE / self.size
    }
}

/// The loops for bytes, and for elements of four.
#[derive(Clone, Copy)]
pub(crate) struct Transposes([MatrixCopy; 2]);

impl Transposes {
    pub(crate) fn of<S: Simd>(_: S) -> Self {
        let words = transpose::<S, 4>;
        Self([if NARROW { transpose::<S, 1> } else { words }, words])
    }
}

impl Planar {
    /// `kernel` gets the row strides of the copies: the input's, any residual's and the output's.
    pub(crate) fn around(
        transposes: Transposes,
        dense: &Dense,
        [input, output]: [Dtype; 2],
        threads: usize,
        kernel: impl FnOnce(&[usize]) -> Result<Box<dyn Kernel>, PlanError>,
    ) -> Result<Box<dyn Kernel>, PlanError> {
        let images = dense.batch();
        let image = |channels, pixels: usize, dtype: Dtype| Image {
            channels,
            pixels: pixels / images,
            size: dtype.bytes(),
        };
        let input = image(dense.channels, dense.input_pixels(), input);
        let output = image(dense.filters, dense.pixels(), output);
        Ok(Box::new(Self {
            kernel: kernel(&[input, output, output].map(Image::row_stride))?,
            images,
            input,
            output,
            has_residual: dense.has_residual(),
            threads,
            transposes,
        }))
    }

    /// The bytes of a copy of the input, the residual and the output.
    fn copy_lens(&self) -> [usize; 3] {
        let len = |image: Image| self.images * image.pixels * image.row_stride() * image.size;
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
        (image, inward): (Image, bool),
        to: &mut [u8],
        threads: &dyn Threads,
    ) {
        let Image {
            channels,
            pixels,
            size,
        } = image;
        let transpose = self.transposes.0[usize::from(size != 1)];
        let (plane, pixel) = (pixels * size, image.row_stride() * size);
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
                    // SAFETY: the assertion covers each image, and no other part has these pixels. `Transposes` had proof of the CPU.
                    unsafe { transpose(&matrix) };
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
        let copies = [(input, 0), (residual, inputs.len() - 1)].map(|(copy, at)| {
            View::from_bytes(inputs[at].dtype(), copy).expect("a copy starts on a line")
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

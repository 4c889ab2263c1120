//! Pooling and depthwise convolution. A dispatch takes as many images as a binding holds, or else a
//! band of one image's rows.

mod band;
mod epilogue;
mod shader;
mod taps;

use std::ops::Range;

use kerntune_space::internal::op::{Axis, Window};
use kerntune_space::internal::rules::gpu::Tiling;

use crate::GpuError;
use crate::parts::{Parts, binding_limit};
use crate::step::{Steps, even_piece};
use band::Band;

pub(crate) fn steps(
    window: &Window,
    tiling: Tiling,
    weights: Vec<f32>,
    [input, output]: [Parts; 2],
    limits: &wgpu::Limits,
) -> Result<Steps, GpuError> {
    let (rows, columns) = (&window.axes[0], &window.axes[1]);
    let (input_row, output_row) = (
        columns.input * window.channels,
        columns.output * window.out_channels(),
    );
    let (input_image, output_image) = (rows.input * input_row, rows.output * output_row);
    let masks_padding = !weights.iter().all(|weight| weight.is_finite());
    let mut steps = Vec::new();
    let (mut image, mut row) = (0, 0);
    while image < window.batch {
        let (from, to) = (image * input_image, image * output_image + row * output_row);
        let whole = (input.capacity(from) / input_image).min(output.capacity(to) / output_image);
        let (images, input_rows, output_rows) = if row == 0 && whole > 0 {
            (
                even_piece(window.batch - image, whole),
                0..rows.input,
                0..rows.output,
            )
        } else {
            let fits = |&end: &usize| {
                let read = rows_read(rows, row..end);
                read.len() * input_row <= input.capacity(from + read.start * input_row)
                    && (end - row) * output_row <= output.capacity(to)
            };
            let end =
                (row + 1..=rows.output)
                    .take_while(fits)
                    .last()
                    .ok_or(GpuError::TooLarge {
                        what: "a row of outputs, and the rows under it,",
                        limit: binding_limit(limits) as u64,
                    })?;
            (1, rows_read(rows, row..end), row..end)
        };
        let band = Band {
            input: input.span(
                from + input_rows.start * input_row,
                images * input_rows.len() * input_row,
            ),
            output: output.span(to, images * output_rows.len() * output_row),
            window,
            tiling,
            masks_padding,
            images,
            input_rows,
            output_rows,
        };
        steps.push(band.step(limits));
        row = band.output_rows.end % rows.output;
        image += if row == 0 { images } else { 0 };
    }
    Ok(Steps {
        steps,
        constants: weights,
    })
}

/// The input's rows under these outputs. Where those see only padding, the nearest row, as no
/// binding may be empty.
fn rows_read(axis: &Axis, outputs: Range<usize>) -> Range<usize> {
    let (first, last) = (axis.taps(outputs.start), axis.taps(outputs.end - 1));
    let taps = if axis.stride == 0 {
        last.padded
    } else {
        axis.kernel
    };
    let end = last.start + ((taps - 1) * axis.dilation + 1) as isize;
    let start = first.start.clamp(0, axis.input as isize - 1);
    start as usize..end.clamp(start + 1, axis.input as isize) as usize
}

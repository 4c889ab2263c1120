//! A dilated axis as several plain ones: every `pitch`th output reads only every `dilation`th input.

use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::window::data_path::pitch;

use crate::gemm::partition;

#[derive(Clone, Copy)]
pub(super) struct Lattice {
    pub(super) axis: Axis,
    pub(super) pitch: usize,
    /// The inputs of the lattice from one of its outputs to the next.
    pub(super) stride: usize,
}

/// Neighbouring outputs of a lattice.
pub(super) struct Stretch {
    pub(super) first_output: usize,
    pub(super) outputs: usize,
    /// Which of its inputs are no padding.
    pub(super) inside: Range<usize>,
    /// Where the first of those lies on the axis.
    pub(super) first_input: usize,
}

impl Lattice {
    pub(super) fn new(axis: Axis) -> Self {
        let pitch = pitch(&axis);
        Self {
            axis,
            pitch,
            stride: axis.stride * pitch / axis.dilation,
        }
    }

    /// The inputs that so many outputs reach across.
    pub(super) fn inputs(&self, outputs: usize) -> usize {
        (outputs - 1) * self.stride + self.axis.kernel
    }

    /// All outputs, in stretches of about `most`, and of whole tiles but for the last.
    pub(super) fn stretches(&self, most: usize, tile: usize) -> Vec<Stretch> {
        let Axis {
            input,
            output,
            stride,
            dilation,
            before,
            ..
        } = self.axis;
        let phases = (0..self.pitch.min(output)).flat_map(|phase| {
            let pieces = partition::in_units(0..(output - phase).div_ceil(self.pitch), most, tile);
            pieces.map(move |piece| (phase + piece.start * self.pitch, piece.len()))
        });
        let stretches = phases.map(|(first_output, outputs)| {
            let start = first_output * stride;
            let [first, end] = [before, before + input].map(|edge| {
                edge.saturating_sub(start)
                    .div_ceil(dilation)
                    .min(self.inputs(outputs))
            });
            Stretch {
                first_output,
                outputs,
                inside: first..end,
                first_input: if first < end {
                    start + first * dilation - before
                } else {
                    0
                },
            }
        });
        stretches.collect()
    }
}

//! Cuts the output into blocks of pixels, and copies what each reads, with its padding, into scratch memory.
//!
//! So all pixels have the same taps, and the zero point leaves the sums through the bias alone.

use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::dense::Dense;

use crate::gemm::partition;

/// The batch and three spatial axes.
const AXES: usize = 4;

/// A block is whole along the axes inside of one, a piece of that one, and one output along the rest.
pub(super) struct Blocks {
    axes: [Staged; AXES],
    cut: usize,
    pieces: Vec<Range<usize>>,
    /// The outputs inside of the cut axis.
    inner: usize,
    pub(super) count: usize,
}

/// How a block lies in scratch memory along one axis.
#[derive(Clone, Copy)]
struct Staged {
    axis: Axis,
    /// Whether each output has a copy of its own taps. That is shorter where a stride or a dilation skips much.
    is_by_tap: bool,
    /// The pixels from one position to the next, in scratch memory and in the input.
    pitch: usize,
    input_pitch: usize,
}

impl Staged {
    fn positions(&self, outputs: usize) -> usize {
        let Axis {
            kernel,
            stride,
            dilation,
            ..
        } = self.axis;
        match self.is_by_tap {
            true => outputs * kernel,
            false => (outputs - 1) * stride + (kernel - 1) * dilation + 1,
        }
    }

    /// The input at a position of the block that starts at output `first`, unless it is padding.
    fn input(&self, first: usize, position: usize) -> Option<usize> {
        let Axis {
            kernel,
            stride,
            dilation,
            before,
            input,
            ..
        } = self.axis;
        let padded = match self.is_by_tap {
            true => (first + position / kernel) * stride + position % kernel * dilation,
            false => first * stride + position,
        };
        padded.checked_sub(before).filter(|&at| at < input)
    }

    /// The pixels from one output's first tap to the next one's, and from tap to tap.
    fn steps(&self) -> [usize; 2] {
        let steps = match self.is_by_tap {
            true => [self.axis.kernel, 1],
            false => [self.axis.stride, self.axis.dilation],
        };
        steps.map(|step| step * self.pitch)
    }
}

/// Whether each output pixel reads the input pixel of its own number, and no other.
pub(super) fn is_pointwise(dense: &Dense) -> bool {
    dense
        .axes
        .iter()
        .all(|axis| *axis == Axis::identity(axis.input))
}

impl Blocks {
    /// Blocks of up to `most` pixels, in whole tiles of `height` where they can be, that `threads` can share evenly.
    pub(super) fn new(dense: &Dense, most: usize, height: usize, threads: usize) -> Self {
        let [depth, rows, columns] = dense.three_axes();
        let axes = match is_pointwise(dense) {
            true => [1, 1, 1, dense.pixels()].map(Axis::identity),
            false => [Axis::identity(dense.batch()), depth, rows, columns],
        };
        let most = most.min(dense.pixels().div_ceil(threads));
        let (mut cut, mut inner) = (AXES - 1, 1);
        while cut > 0 && inner * axes[cut].output <= most {
            (cut, inner) = (cut - 1, inner * axes[cut].output);
        }
        let (outer, extent) = (dense.pixels() / inner / axes[cut].output, axes[cut].output);
        let fewest = extent.div_ceil(most / inner);
        let count = if outer < 4 * threads {
            fewest.next_multiple_of(threads)
        } else {
            fewest
        };
        let unit = if inner == 1 && extent >= count * height {
            height
        } else {
            1
        };
        let units = partition::into(0..extent.div_ceil(unit), count.min(extent));
        let pieces: Vec<_> = units
            .map(|units| units.start * unit..extent.min(units.end * unit))
            .collect();
        let mut blocks = Self {
            axes: axes.map(|axis| Staged {
                axis,
                is_by_tap: false,
                pitch: 1,
                input_pitch: 1,
            }),
            cut,
            count: outer * pieces.len(),
            pieces,
            inner,
        };
        let (largest, mut pitches) = (blocks.outputs(0), [1, 1]);
        for (staged, outputs) in blocks.axes.iter_mut().zip(largest).rev() {
            staged.is_by_tap = outputs.len() * staged.axis.kernel < staged.positions(outputs.len());
            [staged.pitch, staged.input_pitch] = pitches;
            pitches = [
                pitches[0] * staged.positions(outputs.len()),
                pitches[1] * staged.axis.input,
            ];
        }
        blocks
    }

    /// A block's outputs along each axis. The first block is the largest.
    fn outputs(&self, block: usize) -> [Range<usize>; AXES] {
        let mut outputs = self.axes.map(|staged| 0..staged.axis.output);
        let mut outer = block / self.pieces.len();
        outputs[self.cut] = self.pieces[block % self.pieces.len()].clone();
        for outputs in outputs[..self.cut].iter_mut().rev() {
            let at = outer % outputs.end;
            (outer, *outputs) = (outer / outputs.end, at..at + 1);
        }
        outputs
    }

    /// A block's output pixels, which are consecutive.
    pub(super) fn pixels(&self, block: usize) -> Range<usize> {
        let piece = &self.pieces[block % self.pieces.len()];
        let before = block / self.pieces.len() * self.axes[self.cut].axis.output;
        (before + piece.start) * self.inner..(before + piece.end) * self.inner
    }

    /// The pixels that the largest block takes in scratch memory.
    pub(super) fn staged_pixels(&self) -> usize {
        self.axes[0].pitch * self.axes[0].positions(self.outputs(0)[0].len())
    }

    /// The staged pixel of each output's first tap, in the largest block. Every other has the first so many.
    pub(super) fn first_taps(&self) -> Vec<usize> {
        let lines = self.axes.iter().zip(self.outputs(0));
        grid(lines.map(|(staged, outputs)| (outputs.len(), staged.steps()[0])))
    }

    /// The staged pixels from there to each tap.
    pub(super) fn taps(&self) -> Vec<usize> {
        grid(
            self.axes
                .iter()
                .map(|staged| (staged.axis.kernel, staged.steps()[1])),
        )
    }

    /// Calls `copy` with each stretch of a block's staged pixels, and its first input pixel unless it is padding.
    #[inline]
    pub(super) fn stage(&self, block: usize, mut copy: impl FnMut(Range<usize>, Option<usize>)) {
        let outputs = self.outputs(block);
        let along = |i: usize| {
            let (staged, outputs) = (self.axes[i], outputs[i].clone());
            (0..staged.positions(outputs.len())).map(move |position| {
                let input = staged.input(outputs.start, position);
                (
                    position * staged.pitch,
                    input.map(|at| at * staged.input_pitch),
                )
            })
        };
        let (columns, first) = (self.axes[AXES - 1], outputs[AXES - 1].start);
        let len = columns.positions(outputs[AXES - 1].len());
        let start = first * columns.axis.stride;
        let inside = [0, columns.axis.input]
            .map(|at| (at + columns.axis.before).saturating_sub(start).min(len));
        for image in along(0) {
            for plane in along(1) {
                for row in along(2) {
                    let to = image.0 + plane.0 + row.0;
                    let Some(from) = [image.1, plane.1, row.1].into_iter().sum::<Option<usize>>()
                    else {
                        copy(to..to + len, None);
                        continue;
                    };
                    if columns.is_by_tap {
                        along(AXES - 1).for_each(|(at, input)| {
                            copy(to + at..to + at + 1, input.map(|input| from + input))
                        });
                        continue;
                    }
                    let input = columns.input(first, inside[0]).map(|input| from + input);
                    let stretches = [
                        (0, inside[0], None),
                        (inside[0], inside[1], input),
                        (inside[1], len, None),
                    ];
                    for (start, end, input) in
                        stretches.into_iter().filter(|(start, end, _)| start < end)
                    {
                        copy(to + start..to + end, input);
                    }
                }
            }
        }
    }
}

/// Every sum of one point from each line of so many points and such a step, the last line fastest.
fn grid(lines: impl Iterator<Item = (usize, usize)>) -> Vec<usize> {
    lines.fold(vec![0], |points, (count, step)| {
        let points = points.into_iter();
        points
            .flat_map(|point| (0..count).map(move |i| point + i * step))
            .collect()
    })
}

//! Sorts output pixels by the taps that land on the input, and deals them to tiles.
//!
//! The pixels of a tile share their taps, so a microkernel needs no padding and no mask.

use std::collections::HashMap;
use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::dense::Dense;

use super::microkernel::Segment;
use super::partition;

/// The tables of the direct algorithm.
pub(super) struct Pixels {
    /// For each pixel, in the order of the tiles, the input row of its first tap.
    pub(super) input_rows: Vec<u32>,
    pub(super) output_rows: Vec<u32>,
    /// The blocks of terms of each class of pixels.
    pub(super) classes: Vec<Vec<TermBlock>>,
    known: HashMap<[usize; 3], usize>,
    axes: [AxisTaps; 3],
    geometry: Geometry,
}

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub(super) input_stride: usize,
    pub(super) group_channels: usize,
    pub(super) depth: usize,
    pub(super) block_terms: usize,
    pub(super) term_blocks: usize,
}

/// What one class of pixels has of a block of terms.
#[derive(Clone, Default)]
pub(super) struct TermBlock {
    pub(super) segments: Vec<Segment>,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
}

/// Consecutive output pixels.
pub(super) struct PixelBlock {
    pub(super) lines: Vec<TileLine>,
    /// The steps that one panel takes over all of its tiles.
    pub(super) steps: usize,
    pub(super) input_rows: Range<usize>,
    pub(super) output_rows: Range<usize>,
}

/// Tiles of one class and height, whose rows follow each other in the tables.
#[derive(Clone, Copy)]
pub(super) struct TileLine {
    pub(super) first: usize,
    pub(super) height: usize,
    pub(super) tiles: usize,
    pub(super) class: usize,
}

struct AxisTaps {
    axis: Axis,
    /// The distinct ranges of taps that land on the input.
    kinds: Vec<Range<usize>>,
    /// For each output, its kind and the position of its first such tap.
    outputs: Vec<(usize, usize)>,
}

impl AxisTaps {
    fn new(axis: Axis) -> Self {
        let mut kinds: Vec<Range<usize>> = Vec::new();
        let outputs = (0..axis.output).map(|at| {
            let taps = axis.taps(at);
            let first = taps.start + (taps.inside.start * axis.dilation) as isize;
            let first = if taps.inside.is_empty() {
                0
            } else {
                first as usize
            };
            // The ranges only move one way, so equal ones are neighbours.
            if kinds.last() != Some(&taps.inside) {
                kinds.push(taps.inside);
            }
            (kinds.len() - 1, first)
        });
        let outputs = outputs.collect();
        Self {
            axis,
            kinds,
            outputs,
        }
    }
}

impl Pixels {
    pub(super) fn new(dense: &Dense, geometry: Geometry) -> Self {
        Self {
            input_rows: Vec::new(),
            output_rows: Vec::new(),
            classes: Vec::new(),
            known: HashMap::new(),
            axes: dense.three_axes().map(AxisTaps::new),
            geometry,
        }
    }

    /// Adds `pixels` to the tables, in tiles of at most `height` rows.
    pub(super) fn block(&mut self, pixels: Range<usize>, height: usize) -> PixelBlock {
        let mut sorted = Vec::with_capacity(pixels.len());
        let mut latest = None;
        for pixel in pixels.clone() {
            let (mut rest, mut kinds, mut input, mut plane) = (pixel, [0; 3], 0, 1);
            for (taps, kind) in self.axes.iter().zip(&mut kinds).rev() {
                let first;
                (*kind, first) = taps.outputs[rest % taps.axis.output];
                (rest, input, plane) = (
                    rest / taps.axis.output,
                    input + first * plane,
                    plane * taps.axis.input,
                );
            }
            let class = match latest {
                Some((same, class)) if same == kinds => class,
                _ => latest.insert((kinds, self.class(kinds))).1,
            };
            // The rule has checked that row numbers fit.
            sorted.push((class, (input + rest * plane) as u32, pixel as u32));
        }
        let inputs = sorted.iter().map(|&(_, input, _)| input as usize);
        let input_rows = inputs.clone().min().unwrap_or(0)..inputs.max().map_or(0, |last| last + 1);
        sorted.sort_by_key(|&(class, ..)| class);
        let (mut lines, mut steps) = (Vec::new(), 0);
        for alike in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (class, start) = (alike[0].0, self.input_rows.len());
            self.input_rows.extend(alike.iter().map(|pixel| pixel.1));
            self.output_rows.extend(alike.iter().map(|pixel| pixel.2));
            let segments = self.classes[class].iter().flat_map(|block| &block.segments);
            steps +=
                alike.len().div_ceil(height) * segments.map(|segment| segment.steps).sum::<usize>();
            let tiles = partition::tiles(start..start + alike.len(), height);
            lines.extend(tiles.map(|(first, height, tiles)| TileLine {
                first,
                height,
                tiles,
                class,
            }));
        }
        PixelBlock {
            lines,
            steps,
            input_rows,
            output_rows: pixels,
        }
    }

    fn class(&mut self, kinds: [usize; 3]) -> usize {
        *self.known.entry(kinds).or_insert_with(|| {
            self.classes
                .push(term_blocks(&self.axes, kinds, self.geometry));
            self.classes.len() - 1
        })
    }
}

fn term_blocks(axes: &[AxisTaps; 3], kinds: [usize; 3], geometry: Geometry) -> Vec<TermBlock> {
    let Geometry {
        input_stride,
        group_channels,
        depth,
        block_terms,
        ..
    } = geometry;
    let mut blocks = vec![TermBlock::default(); geometry.term_blocks];
    let [planes, rows, columns] = [0, 1, 2].map(|i| axes[i].kinds[kinds[i]].clone());
    let [deep, down, across] = axes.each_ref().map(|taps| taps.axis);
    for d in planes.clone() {
        for h in rows.clone() {
            for w in columns.clone() {
                let row = (d - planes.start) * deep.dilation * down.input
                    + (h - rows.start) * down.dilation;
                let input =
                    (row * across.input + (w - columns.start) * across.dilation) * input_stride;
                let first = ((d * down.kernel + h) * across.kernel + w) * group_channels;
                let mut term = first;
                while term < first + group_channels {
                    let end =
                        (first + group_channels).min((term + 1).next_multiple_of(block_terms));
                    let next = Segment {
                        input: input + term - first,
                        first_step: term / depth,
                        steps: (end - term) / depth,
                    };
                    let segments = &mut blocks[term / block_terms].segments;
                    match segments.last_mut() {
                        Some(last)
                            if last.input + last.steps * depth == next.input
                                && last.first_step + last.steps == next.first_step =>
                        {
                            last.steps += next.steps;
                        }
                        _ => segments.push(next),
                    }
                    term = end;
                }
            }
        }
    }
    // A window that is all padding still gets its bias and its epilogue.
    let has_terms = |block: &TermBlock| !block.segments.is_empty();
    let (first, last) = (
        blocks.iter().position(has_terms),
        blocks.iter().rposition(has_terms),
    );
    blocks[first.unwrap_or(0)].is_first = true;
    blocks[last.unwrap_or(0)].is_last = true;
    blocks
}

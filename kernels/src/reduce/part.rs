//! One thread's share of a reduction: blocks of outputs, and the pieces in which each is folded.
//!
//! A few pieces at a time are folded to *partial* results in `f32`, which are then carried into
//! `f64` totals. No element goes through more than about 150 roundings in `f32`, whatever the
//! extents, and a partial sum of bytes is exact.

use super::nest::{IndexIterator, Loop, Nest, chunks};
use super::{columns, rows};

/// The most elements in a partial result. So many bytes sum to less than 2^24.
const MOST_TERMS: usize = 1 << 16;
/// The most passes over a partial result.
const MOST_PASSES: usize = 31;
/// The most rows that are read as one, and the most elements that they may add up to.
const MOST_JOINED: (usize, usize) = (64, 8192);
/// Rows of up to so many vectors are folded last, after a reduced axis further out.
const SHORT_ROW: usize = 16;

/// The knobs that shape a part's loops.
#[derive(Clone, Copy, Debug)]
pub(super) struct Knobs {
    /// The most rows in a sweep across columns, and the most vectors in its tiles.
    pub(super) streams: usize,
    pub(super) tile: usize,
    /// The most rows or columns in a block.
    pub(super) block: usize,
}

/// Outputs that follow one another: `groups` times `width` of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    /// Where their first element lies in the input.
    pub(super) start: usize,
    pub(super) output: usize,
    pub(super) groups: usize,
    pub(super) width: usize,
}

impl Block {
    pub(super) fn len(self) -> usize {
        self.groups * self.width
    }
}

/// How one reduced loop is cut up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Pieces {
    pub(super) along: Loop,
    /// Whether pieces are folded as columns, or else as rows.
    pub(super) columns: bool,
    /// The length of the contiguous axis where that is reduced after the columns, or else 1.
    pub(super) short_row: usize,
    /// The rows that are read as one, so that narrow or odd ones fill whole, aligned vectors.
    pub(super) joined: usize,
    /// The steps along a piece, each of `joined` rows.
    pub(super) reach: usize,
    /// The pieces in a partial result.
    pub(super) batch: usize,
}

impl Pieces {
    fn rows(along: Loop, lanes: usize) -> Self {
        let reach = MOST_TERMS.min(rows::MOST_VECTORS * lanes);
        Self {
            along,
            columns: false,
            short_row: 1,
            joined: 1,
            reach,
            batch: 1,
        }
    }

    fn columns(along: Loop, short_row: usize, joined: usize, streams: usize) -> Self {
        // A long sweep adds to the partial result as often as many short ones.
        let streams = streams.min(columns::CHAIN);
        // The rows that are left over from joining make one more row, and one more pass.
        let most_rows = MOST_TERMS / (short_row * joined);
        let reach = (most_rows - 1)
            .min(streams * MOST_PASSES)
            .min(along.extent / joined);
        let batch = (MOST_PASSES / (passes(reach, streams) + 1)).clamp(1, most_rows / (reach + 1));
        Self {
            along,
            columns: true,
            short_row,
            joined,
            reach,
            batch,
        }
    }
}

#[derive(Debug)]
pub(super) struct Part {
    pub(super) knobs: Knobs,
    /// The first block, which is the largest.
    pub(super) block: Block,
    /// The innermost kept loop, the next one where blocks may span it, and the others.
    pub(super) across: Loop,
    pub(super) groups: Loop,
    kept: IndexIterator,
    pub(super) pieces: Pieces,
    /// The reduced loops outside the pieces.
    pub(super) reduced: IndexIterator,
}

impl Part {
    pub(super) fn new(mut nest: Nest, knobs: Knobs, lanes: usize) -> Self {
        let row = nest.pop(true);
        let across = nest.pop(false).unwrap_or(Loop::ONCE);
        let is_short = |row: &Loop| row.extent == across.stride && row.extent <= SHORT_ROW * lanes;
        let mut block = Block {
            start: nest.start,
            output: nest.kept_start,
            groups: 1,
            width: across.extent,
        };
        let (pieces, groups);
        if let Some(row) = row.filter(|row| nest.loops.is_empty() || !is_short(row)) {
            (pieces, groups) = (Pieces::rows(row, lanes), Loop::ONCE);
            block.width = across.extent.min(knobs.block);
        } else {
            let short_row = row.map_or(1, |row| row.extent);
            let along = nest.pop(true).unwrap_or(Loop::ONCE);
            groups = nest.pop(false).unwrap_or(Loop::ONCE);
            let (width, mut joined) = (across.extent * short_row, 1);
            if width > knobs.block {
                let vectors = (knobs.block / short_row / lanes).max(1);
                block.width = across.extent.min(vectors * lanes);
            } else if along.stride == width {
                joined = rows_to_join(along.extent, width, knobs.tile, lanes);
                block.groups = if joined == 1 {
                    groups.extent.min(knobs.block / width)
                } else {
                    1
                };
            }
            pieces = Pieces::columns(along, short_row, joined, knobs.streams);
        }
        Self {
            knobs,
            block,
            across,
            groups,
            kept: nest.only(false),
            pieces,
            reduced: nest.only(true),
        }
    }

    /// How long a buffer of partial results must be.
    pub(super) fn capacity(&self) -> usize {
        self.block.len() * self.pieces.short_row * self.pieces.joined + rows::SLACK
    }

    pub(super) fn for_each_block(&self, mut visit: impl FnMut(Block)) {
        for index in 0..self.kept.len {
            let (start, output) = self.kept.offsets(index);
            for (group, groups) in chunks(self.groups.extent, self.block.groups) {
                let start = self.block.start + start + group * self.groups.stride;
                let output = self.block.output + output + group * self.groups.kept_stride;
                for (first, width) in chunks(self.across.extent, self.block.width) {
                    visit(Block {
                        start: start + first * self.across.stride,
                        output: output + first,
                        groups,
                        width,
                    });
                }
            }
        }
    }
}

/// The sweeps that fold `rows`, at most `streams` at a time. Streams are as many rows apart, so an
/// odd number spreads them over more sets of the caches.
pub(super) fn passes(rows: usize, streams: usize) -> usize {
    rows.div_ceil(streams) | 1
}

/// How many neighbouring rows to read as one: a power of two that fills whole tiles, or at least
/// whole vectors, where there are enough rows to pay for folding them apart.
fn rows_to_join(rows: usize, width: usize, tile: usize, lanes: usize) -> usize {
    let (most_rows, most_elements) = MOST_JOINED;
    let most = if rows < 128 {
        0
    } else {
        most_rows.min(most_elements / width).min(rows / 16)
    };
    let mut counts = (0..)
        .map(|power| 1 << power)
        .take_while(|&count| count <= most);
    let fills = |count: usize, vectors: usize| (count * width).is_multiple_of(vectors * lanes);
    let widest = counts
        .clone()
        .last()
        .filter(|&count| fills(count, 1) || width < 2 * lanes);
    let ample =
        |&count: &usize| fills(count, tile) || fills(count, 1) && count * width >= 4 * tile * lanes;
    counts.find(ample).or(widest).unwrap_or(1)
}

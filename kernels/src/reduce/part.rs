//! One thread's share of a reduction: blocks of outputs, and the pieces in which each is folded.
//!
//! A few pieces at a time are folded to *partial* results in `f32`, which are then carried into
//! `f64` totals. No element goes through more than about 150 roundings in `f32`, whatever the
//! extents, and a partial sum of bytes is exact.

use super::Code;
use super::columns::Columns;
use super::folder::Steps;
use super::nest::{Loop, Nest, Odometer, chunks};
use super::rows::{self, Rows};

/// The most elements in a partial result. So many bytes sum to less than 2^24.
const MOST_TERMS: usize = 1 << 16;
/// The most passes over a partial result.
const MOST_PASSES: usize = 32;
/// The most rows that are read as one, and the most elements that they may add up to.
const MOST_JOINED: (usize, usize) = (64, 8192);
/// Rows of up to so many vectors are folded last, after a reduced axis further out.
const SHORT_ROW: usize = 16;

/// The knobs that shape a part's loops.
#[derive(Clone, Copy, Debug)]
pub(super) struct Knobs {
    pub(super) streams: usize,
    pub(super) tile: usize,
    pub(super) block: usize,
}

/// Which way the input is read.
#[derive(Clone, Copy, Debug)]
enum Form {
    Rows,
    Columns {
        /// The length of the contiguous axis where that is reduced too, or else 1.
        short_row: usize,
        /// The rows that are read as one, so that narrow or odd ones fill whole, aligned vectors.
        joined: usize,
    },
}

/// Outputs that follow one another: `groups` times `width` of them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Block {
    start: usize,
    pub(super) output: usize,
    groups: usize,
    width: usize,
}

impl Block {
    pub(super) fn len(self) -> usize {
        self.groups * self.width
    }
}

/// A thread's `f32` scratch memory.
pub(super) struct Buffers<'a> {
    pub(super) partial: &'a mut [f32],
    pub(super) spare: &'a mut [f32],
}

#[derive(Debug)]
pub(super) struct Part {
    knobs: Knobs,
    form: Form,
    /// The first block, which is the largest.
    pub(super) block: Block,
    /// The innermost kept loop, the next one where blocks span it, and the others.
    across: Loop,
    groups: Loop,
    kept: Odometer,
    /// The reduced loop that pieces are cut from, and those outside it.
    along: Loop,
    reduced: Odometer,
    /// The steps along a piece, of joined rows where there are any.
    reach: usize,
    /// The pieces in a partial result.
    batch: usize,
}

impl Part {
    pub(super) fn new(mut nest: Nest, knobs: Knobs, lanes: usize) -> Self {
        let row = nest.pop(true);
        let across = nest.pop(false).unwrap_or(Loop::ONCE);
        let folded_last = |row: &Loop| {
            !nest.loops.is_empty() && row.extent == across.stride && row.extent <= SHORT_ROW * lanes
        };
        let mut block = Block {
            start: nest.start,
            output: nest.kept_start,
            groups: 1,
            width: across.extent.min(knobs.block),
        };
        let (form, along, groups, reach, batch);
        if let Some(row) = row.filter(|row| !folded_last(row)) {
            (form, along, groups) = (Form::Rows, row, Loop::ONCE);
            (reach, batch) = (MOST_TERMS.min(rows::MOST_VECTORS * lanes), 1);
        } else {
            let short_row = row.map_or(1, |row| row.extent);
            along = nest.pop(true).unwrap_or(Loop::ONCE);
            groups = nest.pop(false).unwrap_or(Loop::ONCE);
            let width = across.extent * short_row;
            let joined = if along.stride == width && width <= knobs.block {
                joined(along.extent, width, knobs.tile, lanes)
            } else {
                1
            };
            block.width = across
                .extent
                .min((knobs.block / short_row / lanes).max(1) * lanes);
            if width <= knobs.block {
                block.width = across.extent;
                if joined == 1 && groups.kept_stride == across.extent {
                    block.groups = groups.extent.min(knobs.block / width);
                }
            }
            form = Form::Columns { short_row, joined };
            // The rows that are left over from joining make one more row, and one more pass.
            let most_rows = MOST_TERMS / (short_row * joined);
            reach = (along.extent / joined)
                .min(knobs.streams * MOST_PASSES)
                .min(most_rows - 1);
            batch = (MOST_PASSES / (reach.div_ceil(knobs.streams) + 1))
                .clamp(1, most_rows / (reach + 1));
        }
        Self {
            knobs,
            form,
            block,
            across,
            groups,
            kept: nest.only(false),
            along,
            reduced: nest.only(true),
            reach,
            batch,
        }
    }

    /// How long each of the buffers `partial` and `spare` must be.
    pub(super) fn room(&self) -> usize {
        let per_output = match self.form {
            Form::Rows => 1,
            Form::Columns { short_row, joined } => short_row * joined,
        };
        self.block.len() * per_output + rows::SLACK
    }

    pub(super) fn for_each_block(&self, mut visit: impl FnMut(Block)) {
        for index in 0..self.kept.len {
            let (start, output) = self.kept.offsets(index);
            for (group, groups) in chunks(self.groups.extent, self.block.groups) {
                for (first, width) in chunks(self.across.extent, self.block.width) {
                    let start = self.block.start
                        + start
                        + group * self.groups.stride
                        + first * self.across.stride;
                    let output =
                        self.block.output + output + group * self.groups.kept_stride + first;
                    visit(Block {
                        start,
                        output,
                        groups,
                        width,
                    });
                }
            }
        }
    }

    /// Folds a block, and leaves its last partial results in `buffers.partial`. Any earlier ones go
    /// into `totals`, and the return value says whether there were some.
    pub(super) fn fold(
        &self,
        code: &Code,
        input: &[u8],
        block: Block,
        buffers: &mut Buffers<'_>,
        totals: &mut [f64],
    ) -> bool {
        let joined = match self.form {
            Form::Rows => 1,
            Form::Columns { joined, .. } => joined,
        };
        let (steps, left_over) = (
            self.along.extent >> joined.ilog2(),
            self.along.extent & (joined - 1),
        );
        let (stride, mut pending, mut carried) = (joined * self.along.stride, 0, false);
        for index in 0..self.reduced.len {
            let start = block.start + self.reduced.offsets(index).0;
            for (first, count) in chunks(steps, self.reach) {
                if pending == self.batch {
                    self.collapse(code, block, buffers);
                    code.finish.carry(buffers.partial, totals, !carried);
                    (pending, carried) = (0, true);
                }
                let piece = Block {
                    start: start + first * stride,
                    ..block
                };
                self.piece(
                    code,
                    input,
                    piece,
                    Steps { count, stride },
                    joined,
                    pending == 0,
                    buffers,
                );
                pending += 1;
            }
            if left_over > 0 {
                let piece = Block {
                    start: start + steps * stride,
                    ..block
                };
                self.piece(
                    code,
                    input,
                    piece,
                    Steps { count: 1, stride },
                    left_over,
                    false,
                    buffers,
                );
            }
        }
        self.collapse(code, block, buffers);
        carried
    }

    #[expect(clippy::too_many_arguments)]
    fn piece(
        &self,
        code: &Code,
        input: &[u8],
        piece: Block,
        steps: Steps,
        joined: usize,
        fresh: bool,
        buffers: &mut Buffers<'_>,
    ) {
        let Block {
            start,
            groups,
            width,
            ..
        } = piece;
        match self.form {
            Form::Rows => {
                let rows = Rows {
                    start,
                    steps: Steps {
                        count: width,
                        stride: self.across.stride,
                    },
                    len: steps.count,
                };
                code.input.rows.fold(input, rows, buffers.partial);
            }
            Form::Columns { short_row, .. } => {
                let columns = Columns {
                    start,
                    groups: Steps {
                        count: groups,
                        stride: self.groups.stride,
                    },
                    rows: steps,
                    width: joined * width * short_row,
                    passes: steps.count.div_ceil(self.knobs.streams),
                    tile: self.knobs.tile,
                    fresh,
                };
                code.input.columns.fold(input, columns, buffers.partial);
            }
        }
    }

    /// Folds joined rows and short rows, which leaves one partial result for each output.
    fn collapse(&self, code: &Code, block: Block, buffers: &mut Buffers<'_>) {
        let Form::Columns { short_row, joined } = self.form else {
            return;
        };
        if joined > 1 {
            let width = block.width * short_row;
            let (groups, rows) = (
                Steps {
                    count: 1,
                    stride: 0,
                },
                Steps {
                    count: joined,
                    stride: width,
                },
            );
            let columns = Columns {
                start: 0,
                groups,
                rows,
                width,
                passes: joined.div_ceil(MOST_PASSES),
                tile: 8,
                fresh: true,
            };
            code.partial.columns.fold(
                bytemuck::cast_slice(buffers.partial),
                columns,
                buffers.spare,
            );
            std::mem::swap(&mut buffers.partial, &mut buffers.spare);
        }
        if short_row > 1 {
            let rows = Rows {
                start: 0,
                steps: Steps {
                    count: block.len(),
                    stride: short_row,
                },
                len: short_row,
            };
            code.partial
                .rows
                .fold(bytemuck::cast_slice(buffers.partial), rows, buffers.spare);
            std::mem::swap(&mut buffers.partial, &mut buffers.spare);
        }
    }
}

/// How many neighbouring rows to read as one: a power of two that fills whole tiles, or at least
/// whole vectors, where there are enough rows to pay for folding them apart.
fn joined(rows: usize, width: usize, tile: usize, lanes: usize) -> usize {
    let (most_rows, most_elements) = MOST_JOINED;
    let affordable = |&joined: &usize| {
        joined <= most_rows && joined * width <= most_elements && rows >= 16 * joined.max(8)
    };
    let mut counts = (0..).map(|power| 1 << power).take_while(affordable);
    let aligned = |joined: usize| (joined * width).is_multiple_of(lanes);
    let ample = |&joined: &usize| {
        aligned(joined)
            && (joined * width >= 4 * tile * lanes || (joined * width).is_multiple_of(tile * lanes))
    };
    let widest = counts
        .clone()
        .last()
        .filter(|&joined| aligned(joined) || width < 2 * lanes);
    counts.find(ample).or(widest).unwrap_or(1)
}

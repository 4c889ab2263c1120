//! Folds one block: pieces into partial results, and those into totals.

use std::mem::swap;

use super::code::Code;
use super::columns::Columns;
use super::nest::chunks;
use super::part::{Block, Part, passes};
use super::steps::{Rows, Steps};

pub(super) struct BlockedSum<'a> {
    pub(super) code: &'a Code,
    pub(super) part: &'a Part,
    pub(super) input: &'a [u8],
    /// Two buffers of [`Part::capacity`], which trade places.
    pub(super) partial: &'a mut [f32],
    pub(super) spare: &'a mut [f32],
}

impl BlockedSum<'_> {
    /// Leaves the block's last partial results in `partial`. Any earlier ones go into `totals`, and
    /// the return value says whether there were some.
    pub(super) fn fold(&mut self, block: Block, totals: &mut [f64]) -> bool {
        let pieces = self.part.pieces;
        let joined = pieces.joined;
        let (steps, stride) = (
            pieces.along.extent >> joined.ilog2(),
            joined * pieces.along.stride,
        );
        let left_over = pieces.along.extent - steps * joined;
        let at = |offset: usize| Block {
            start: block.start + offset,
            ..block
        };
        let (mut pending, mut carried) = (0, false);
        for index in 0..self.part.reduced.len {
            let (offset, _) = self.part.reduced.offsets(index);
            for (first, count) in chunks(steps, pieces.reach) {
                if pending == pieces.batch {
                    self.collapse(block);
                    self.code.finish.carry(self.partial, totals, !carried);
                    (pending, carried) = (0, true);
                }
                let (piece, steps) = (at(offset + first * stride), Steps { count, stride });
                if pieces.columns {
                    self.columns(piece, steps, joined, pending == 0)
                } else {
                    self.rows(piece, count)
                }
                pending += 1;
            }
            if left_over > 0 {
                self.columns(at(offset + steps * stride), Steps::ONE, left_over, false);
            }
        }
        self.collapse(block);
        carried
    }

    fn rows(&mut self, piece: Block, len: usize) {
        let rows = Rows::new(piece.start, piece.width, self.part.across.stride, len);
        self.code.input.rows.fold(self.input, rows, self.partial);
    }

    fn columns(&mut self, piece: Block, rows: Steps, joined: usize, fresh: bool) {
        let part = self.part;
        let columns = Columns {
            start: piece.start,
            groups: Steps {
                count: piece.groups,
                stride: part.groups.stride,
            },
            rows,
            width: joined * piece.width * part.pieces.short_row,
            passes: passes(rows.count, part.knobs.streams),
            tile: part.knobs.tile,
            fresh,
        };
        self.code
            .input
            .columns
            .fold(self.input, &columns, self.partial);
    }

    /// Folds joined rows and short rows, which leaves one partial result for each output.
    fn collapse(&mut self, block: Block) {
        let (loops, pieces) = (&self.code.partial, self.part.pieces);
        if pieces.joined > 1 {
            let width = block.width * pieces.short_row;
            let columns = Columns {
                start: 0,
                groups: Steps::ONE,
                rows: Steps {
                    count: pieces.joined,
                    stride: width,
                },
                width,
                passes: passes(pieces.joined, 32),
                tile: 8,
                fresh: true,
            };
            loops
                .columns
                .fold(bytemuck::cast_slice(self.partial), &columns, self.spare);
            swap(&mut self.partial, &mut self.spare);
        }
        if pieces.short_row > 1 {
            let rows = Rows::new(0, block.len(), pieces.short_row, pieces.short_row);
            loops
                .rows
                .fold(bytemuck::cast_slice(self.partial), rows, self.spare);
            swap(&mut self.partial, &mut self.spare);
        }
    }
}

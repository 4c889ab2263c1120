//! Makes the tables of a pass whose lanes run along the channels.

use std::ops::Range;

use kerntune_space::internal::op::{Axis, Fold, Window};
use kerntune_space::internal::rules::window::tile::{TILES, Unroll};

use super::accumulator::Constants;
use super::addressing::Addressing;
use super::code::Code;
use super::pack::Packed;
use super::partition::Blocks;
use super::pass::{Pass, Tables};
use super::span::{Vector, Walk};

pub(super) struct Planner<'a> {
    pub(super) window: &'a Window,
    pub(super) code: &'a Code,
    pub(super) vectors: &'a [Range<usize>],
    pub(super) vector_blocks: &'a [Range<usize>],
    pub(super) vector_bytes: usize,
    pub(super) prefetch: bool,
}

impl Planner<'_> {
    /// Only the last pass has `weights`, which for a pooling are empty. It alone divides an average.
    /// Before it, a tile that unrolls a row is turned to run down the rows.
    pub(super) fn pass(
        &self,
        index: usize,
        axes: [Axis; 3],
        outputs: &Blocks,
        [from, to]: [&Addressing; 2],
        weights: Option<Packed>,
    ) -> Pass {
        let last = weights.is_some();
        let (tile, window) = (&TILES[index], self.window);
        let order = if !last && tile.unroll == Unroll::Row {
            [0, 2, 1]
        } else {
            [0, 1, 2]
        };
        let spans = [0, 1, 2].map(|level| {
            let i = order[level];
            let whole = window.three_axes()[i];
            let count = |at: usize| window.divisor(&whole, at).unwrap_or(1);
            let unrolled = [
                false,
                tile.unroll == Unroll::Window,
                tile.unroll != Unroll::None,
            ][level];
            let walk = Walk {
                axis: axes[i],
                outputs: [1, tile.h, tile.w][level],
                glides: level == 2 && tile.glides(),
                unrolled: unrolled.then_some(tile),
                from: &from.axes[i],
                to: &to.axes[i],
                count: (last && matches!(window.fold, Fold::Avg { .. })).then_some(&count),
            };
            (i, walk.blocks(&outputs[i]))
        });
        let blocks = self.vector_blocks.iter().enumerate();
        let vectors = blocks.flat_map(|(block, vectors)| {
            let offset = move |addressing: &Addressing, i: usize| {
                addressing.whole_vector(block, i, &self.vectors[i]) as isize
            };
            vectors.clone().map(move |i| {
                let ahead = match (self.prefetch && last, i + tile.c < vectors.end) {
                    (false, _) => 0,
                    (true, true) => Vector::next_line(self.vector_bytes),
                    // After its last vector, a tile moves on to its neighbour's first.
                    (true, false) => {
                        (tile.w * to.axes[2].step() + self.vector_bytes - 1) as isize
                            + offset(to, vectors.start)
                            - offset(to, i)
                    }
                };
                Vector {
                    input: offset(from, i),
                    output: offset(to, i),
                    ahead,
                }
            })
        });
        let tables = Tables {
            spans,
            vectors: vectors.collect(),
            vector_blocks: self.vector_blocks.to_vec(),
            vector_bytes: self.vector_bytes,
            regions: [from.region(), to.region()],
            kernel: [axes[order[1]].kernel, axes[order[2]].kernel],
            tile_vectors: tile.c,
        };
        let is_one_pixel = tile.unroll == Unroll::None && tile.w == 1;
        let pixelwise = self
            .code
            .pixelwise
            .filter(|_| is_one_pixel && tables.has_runs());
        Pass::new(
            pixelwise.unwrap_or_else(|| self.code.sweep(index)),
            tables,
            weights.unwrap_or_default(),
            Constants::new(window, last),
        )
    }
}

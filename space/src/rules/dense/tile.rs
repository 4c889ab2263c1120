//! The one table of dense register tiles: the spaces list it, and the kernels compile it.

use crate::Isa;

/// The most rows in any tile.
pub const MOST_ROWS: usize = 12;
/// The most vectors in a row of any tile.
pub const MOST_VECTORS: usize = 8;
/// The most terms that are summed in one go. With [`MOST_BLOCKS`], it keeps the rounding error in bounds.
pub(super) const MOST_BLOCK_TERMS: usize = 512;
/// The most blocks of terms in a sum.
pub(super) const MOST_BLOCKS: usize = 256;
/// The most terms in a sum.
pub const MOST_TERMS: usize = MOST_BLOCKS * MOST_BLOCK_TERMS;

/// The accumulators of a microkernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The pixels.
    pub rows: usize,
    /// The vectors of each pixel.
    pub vectors: usize,
    /// The terms that lie side by side in a vector: 1, 2 or 4. Its other lanes are for other filters.
    pub depth: usize,
}

impl Tile {
    /// The tallest tile of so many vectors that fits in the registers. It has no rows if none is compiled.
    /// Every smaller tile of its depth is compiled too, for the edges.
    pub const fn tallest(isa: Isa, vectors: usize, depth: usize) -> Self {
        let heights: &[usize] = match (isa, depth) {
            (Isa::Avx512 | Isa::Neon, 1) => &[12, 12, 9, 6, 5, 4, 2, 2],
            (Isa::Avx512, 2) => &[12, 8, 8],
            (Isa::Avx512, 4) => &[12],
            (Isa::Avx2, 1) => &[10, 6, 4, 2],
            (Isa::Avx2, 2) => &[10],
            (Isa::Baseline, 1) => &[6, 6, 3, 2],
            _ => &[],
        };
        let rows = if vectors <= heights.len() {
            heights[vectors - 1]
        } else {
            0
        };
        Self {
            rows,
            vectors,
            depth,
        }
    }

    /// The value of the `tile` knob.
    pub(crate) fn name(self) -> String {
        format!("{}x{}", self.rows, self.vectors)
    }

    /// The vectors that hold so many filters.
    pub fn vectors_for(self, filters: usize, isa: Isa) -> usize {
        filters.div_ceil(isa.lanes() / self.depth)
    }
}

//! The one table of 8-bit register tiles: the spaces list it, and the kernels compile it.

use crate::Isa;

/// The most rows in any tile.
pub const MOST_ROWS: usize = 8;
/// The most vectors in a row of any tile.
pub const MOST_VECTORS: usize = 6;

/// The rows of the tallest tile of so many vectors that fits in the registers. Every lower one is compiled too.
/// It is 0 where there is none.
pub const fn tallest(isa: Isa, vectors: usize) -> usize {
    let heights = match isa {
        Isa::Avx512 | Isa::Neon => [8, 8, 8, 6, 0, 0],
        Isa::Avx2 => [8, 5, 4, 3, 2, 2],
        Isa::Baseline => [6, 5, 3, 0, 0, 0],
    };
    heights[vectors - 1]
}

//! The register tiles of the window kernels: one table, which the spaces list and the kernels compile.

use crate::Isa;

/// How much of a window a tile's code spells out. The rest is looped over at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unroll {
    /// A square window, whole.
    Window,
    /// One row of a window that may have any number of them.
    Row,
    /// One column: a `Row` tile, turned for lanes that run along the columns.
    Column,
    /// One tap, so that any window will do.
    None,
}

impl Unroll {
    pub(super) const ALL: [Self; 4] = [Self::Window, Self::Row, Self::Column, Self::None];

    /// The value of the `unroll` knob.
    pub(super) const fn name(self) -> &'static str {
        match self {
            Self::Window => "window",
            Self::Row => "row",
            Self::Column => "column",
            Self::None => "none",
        }
    }
}

/// The arithmetic that a tile is compiled with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arithmetic {
    /// Weighted sums in `f32`.
    Conv,
    /// Weighted sums of bytes in `i32`.
    Quantised,
    /// Maxima or sums in `f32`, and maxima of bytes.
    Pool,
    /// Sums in `f64`, for windows so large that `f32` would lose digits.
    Wide,
    /// Sums of bytes in 16 bits.
    ByteSum,
}

impl Arithmetic {
    /// Whether it is a convolution's.
    pub const fn has_weights(self) -> bool {
        matches!(self, Self::Conv | Self::Quantised)
    }
}

/// A group of outputs that is computed in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// How much of the window is spelled out.
    pub unroll: Unroll,
    /// The taps spelled out along each unrolled axis, or [`LONG`].
    pub kernel: usize,
    /// The taps between neighbouring outputs along each unrolled axis.
    pub stride: usize,
    /// Rows of outputs.
    pub h: usize,
    /// Columns of outputs.
    pub w: usize,
    /// Vectors of channels.
    pub c: usize,
    arithmetics: u8,
    isas: u8,
}

/// The kernel of a tile that spells out only the ends of a row, and loops over what lies between.
pub const LONG: usize = 0;
/// The most outputs that a tile glides along. The next vector of channels then finds their lines in the cache.
pub const LONGEST_GLIDE: usize = 32;

impl Tile {
    /// A `Row` tile as a `Column` one, or the reverse.
    pub fn turned(self) -> Self {
        let unroll = match self.unroll {
            Unroll::Row => Unroll::Column,
            Unroll::Column => Unroll::Row,
            Unroll::Window | Unroll::None => return self,
        };
        Self {
            unroll,
            h: self.w,
            w: self.h,
            ..self
        }
    }

    /// Whether the tile is compiled for this arithmetic and instruction set.
    pub const fn serves(&self, arithmetic: Arithmetic, isa: Isa) -> bool {
        let isa = match isa {
            Isa::Baseline => BASELINE,
            Isa::Avx2 => FEW,
            Isa::Neon | Isa::Avx512 => MANY,
        };
        self.arithmetics & 1 << arithmetic as u8 != 0 && self.isas & isa != 0
    }

    /// Whether the tile moves along a row by itself, and keeps what neighbouring windows share.
    pub const fn glides(&self) -> bool {
        matches!(self.unroll, Unroll::Window) && self.stride == 1 && self.w == 1
    }

    /// The inputs that `outputs` neighbouring windows cover along an unrolled axis.
    pub const fn inputs(&self, outputs: usize) -> usize {
        (outputs - 1) * self.stride + self.kernel
    }

    /// The inputs at either end of an unrolled axis that may be padding. Each costs a branch.
    pub const fn margin(&self) -> usize {
        match self.unroll {
            Unroll::Row | Unroll::Column if self.kernel <= 4 => self.kernel.saturating_sub(1),
            _ => self.kernel / 2,
        }
    }
}

const CONV: u8 = 1 << Arithmetic::Conv as u8;
const QUANTISED: u8 = 1 << Arithmetic::Quantised as u8;
const POOL: u8 = 1 << Arithmetic::Pool as u8;
const WIDE: u8 = 1 << Arithmetic::Wide as u8;
const BYTE_SUM: u8 = 1 << Arithmetic::ByteSum as u8;
const WEIGHTED: u8 = CONV | QUANTISED;

const BASELINE: u8 = 1;
/// Sixteen vector registers.
const FEW: u8 = 2;
/// Thirty-two.
const MANY: u8 = 4;
const BOTH: u8 = FEW | MANY;

const fn window(
    kernel: usize,
    stride: usize,
    [h, w]: [usize; 2],
    arithmetics: u8,
    isas: u8,
) -> Tile {
    Tile {
        unroll: Unroll::Window,
        kernel,
        stride,
        h,
        w,
        c: 1,
        arithmetics,
        isas,
    }
}

const fn row(kernel: usize, stride: usize, w: usize, arithmetics: u8, isas: u8) -> Tile {
    Tile {
        unroll: Unroll::Row,
        ..window(kernel, stride, [1, w], arithmetics, isas)
    }
}

const fn any(w: usize, c: usize, arithmetics: u8) -> Tile {
    Tile {
        unroll: Unroll::None,
        c,
        ..window(1, 1, [1, w], arithmetics, BOTH | BASELINE)
    }
}

/// Every tile.
pub const TILES: &[Tile] = &[
    window(3, 1, [7, 7], WEIGHTED, MANY),
    window(3, 1, [7, 4], CONV, MANY),
    window(3, 1, [7, 2], WEIGHTED, BOTH),
    window(3, 1, [5, 5], CONV, MANY),
    window(3, 1, [4, 4], WEIGHTED, MANY),
    window(3, 1, [4, 2], CONV, BOTH),
    window(3, 1, [3, 3], CONV, MANY),
    window(3, 1, [2, 7], WEIGHTED, MANY),
    window(3, 1, [2, 4], WEIGHTED, FEW),
    window(3, 1, [2, 2], WEIGHTED, BOTH),
    window(3, 1, [1, 7], WEIGHTED, BOTH),
    window(3, 2, [7, 7], WEIGHTED, MANY),
    window(3, 2, [7, 4], CONV, FEW),
    window(3, 2, [7, 2], CONV, BOTH),
    window(3, 2, [4, 4], WEIGHTED, BOTH),
    window(3, 2, [4, 2], CONV, BOTH),
    window(3, 2, [4, 1], CONV, BOTH),
    window(3, 2, [3, 3], CONV, BOTH),
    window(3, 2, [2, 7], QUANTISED, MANY),
    window(3, 2, [2, 4], QUANTISED, BOTH),
    window(3, 2, [2, 2], CONV, BOTH),
    window(3, 2, [1, 7], WEIGHTED, BOTH),
    window(3, 2, [1, 1], CONV, FEW),
    window(5, 1, [3, 4], CONV, MANY),
    window(5, 1, [2, 7], WEIGHTED, MANY),
    window(5, 1, [2, 5], CONV, MANY),
    window(5, 1, [1, 7], CONV, FEW),
    window(5, 2, [2, 7], WEIGHTED, MANY),
    window(5, 2, [2, 4], CONV, MANY),
    window(5, 2, [5, 2], CONV, MANY),
    window(5, 2, [1, 7], CONV, FEW),
    window(7, 1, [2, 7], CONV, MANY),
    window(7, 1, [1, 7], CONV, FEW),
    window(7, 2, [1, 7], CONV, BOTH),
    window(2, 1, [4, 2], POOL, BOTH),
    window(2, 2, [1, 4], POOL, BOTH | BASELINE),
    window(2, 2, [1, 1], POOL, BOTH),
    window(3, 1, [7, 7], POOL, MANY),
    window(3, 1, [7, 2], POOL, BOTH | BASELINE),
    window(3, 1, [4, 4], POOL, BOTH),
    window(3, 1, [3, 3], POOL, BOTH),
    window(3, 1, [3, 1], POOL | BYTE_SUM, BOTH | BASELINE),
    window(3, 2, [7, 1], POOL, BOTH),
    window(3, 2, [7, 2], POOL, BOTH),
    window(3, 2, [4, 2], POOL, BOTH),
    window(3, 2, [1, 4], POOL, BOTH | BASELINE),
    window(3, 2, [1, 1], POOL, BOTH),
    window(5, 1, [4, 4], POOL, MANY),
    window(5, 1, [7, 2], POOL, MANY),
    window(5, 1, [4, 2], POOL, BOTH),
    row(3, 1, 7, WEIGHTED | POOL, BOTH),
    row(3, 2, 4, WEIGHTED | POOL, BOTH),
    row(4, 1, 7, CONV, BOTH),
    row(5, 1, 7, WEIGHTED, BOTH),
    row(5, 1, 4, WEIGHTED, BOTH),
    row(5, 2, 7, WEIGHTED, BOTH),
    row(5, 2, 4, WEIGHTED, BOTH),
    row(7, 1, 7, WEIGHTED, BOTH),
    row(7, 1, 4, CONV, BOTH),
    row(7, 2, 7, WEIGHTED, BOTH),
    row(7, 2, 4, CONV, BOTH),
    row(9, 1, 7, CONV, BOTH),
    row(9, 2, 7, CONV, BOTH),
    row(11, 1, 7, CONV, BOTH),
    row(13, 1, 7, CONV, BOTH),
    row(LONG, 1, 7, WEIGHTED | POOL, BOTH),
    any(7, 1, WEIGHTED | POOL),
    any(4, 1, WEIGHTED | POOL | BYTE_SUM),
    any(1, 8, POOL),
    any(1, 4, WEIGHTED | POOL | BYTE_SUM),
    any(1, 1, WEIGHTED | POOL | WIDE | BYTE_SUM),
];

//! A microkernel's arguments, and the loads and stores that all tiles share.

use kerntune_space::internal::rules::window::tile::TILES;

use super::accumulator::{Accumulator, Destination};
use super::pointer::{PointerStride, opaque};
use super::span::{Divisor, Span, Vector};

use crate::simd::{Simd, prefetch, unroll};

/// The most vectors along one axis of a tile. The elements that a tile leaves unused cost nothing.
pub(super) const LONGEST: usize = 24;

/// A row or a column of registers.
pub(super) type Registers<A> = [<A as Accumulator>::Vector; LONGEST];

/// Registers with nothing in them yet. Unlike a repeated vector, this leaves the compiler no loop to remove.
#[inline(always)]
pub(super) fn blank<A: Accumulator, const N: usize>() -> [Registers<A>; N] {
    // SAFETY: an accumulator's vectors are plain numbers.
    unsafe { std::mem::zeroed() }
}

/// What a tile reads of a [`Span`], by value, so that the stores to the output can't seem to change it.
#[derive(Clone, Copy)]
pub(super) struct AxisArgs {
    pub(super) offsets: *const isize,
    pub(super) divisors: *const Divisor,
    /// The outputs of a tile.
    pub(super) count: usize,
    outputs: PointerStride,
    pub(super) pitch: isize,
    pub(super) inputs: PointerStride,
    pub(super) spacing: isize,
    pub(super) origin: isize,
    pub(super) first_tap: usize,
    pub(super) taps: usize,
    pub(super) padding: u32,
}

impl AxisArgs {
    #[inline(always)]
    pub(super) fn new(span: &Span) -> Self {
        Self {
            offsets: span.offsets.as_ptr(),
            divisors: span.divisors.as_ptr(),
            count: span.divisors.len(),
            outputs: PointerStride::new(span.pitch),
            pitch: span.pitch,
            inputs: PointerStride::new(span.spacing),
            spacing: span.spacing,
            origin: span.origin,
            first_tap: span.taps.start,
            taps: span.taps.end - span.taps.start,
            padding: span.padding,
        }
    }
}

/// One tile's place in the tensors. Its `unsafe` methods need the [microkernel's contract](super::tile).
pub(super) struct TileArgs<A, const T: usize> {
    pub(super) accumulator: A,
    pub(super) input: *const u8,
    pub(super) output: *mut u8,
    /// The offsets in the input and the output of each of the tile's vectors of channels.
    pub(super) channels: *const Vector,
    /// The packed header and weights of the first vector.
    pub(super) weights: *const u8,
    /// The bytes from one vector's header to the next one's.
    pub(super) weights_step: usize,
    /// The taps along the rows and the columns.
    pub(super) kernel: [usize; 2],
    pub(super) depth: AxisArgs,
    pub(super) rows: AxisArgs,
    pub(super) columns: AxisArgs,
}

impl<A: Accumulator, const T: usize> TileArgs<A, T> {
    pub(super) const KERNEL: usize = TILES[T].kernel;
    pub(super) const STRIDE: usize = TILES[T].stride;
    pub(super) const H: usize = TILES[T].h;
    pub(super) const W: usize = TILES[T].w;
    pub(super) const C: usize = TILES[T].c;
    pub(super) const INPUT_ROWS: usize = TILES[T].inputs(Self::H);
    pub(super) const INPUT_COLUMNS: usize = TILES[T].inputs(Self::W);
    const MARGIN: usize = TILES[T].margin();

    /// The input of vector `c`, which here and below must be less than `C`.
    #[inline(always)]
    pub(super) unsafe fn input(&self, c: usize) -> *const u8 {
        // SAFETY: the tables have an entry for each vector below `C`.
        self.input
            .wrapping_offset(unsafe { (*self.channels.add(c)).input })
    }

    /// Whether input row `y` is on the input and not on padding. Only the margins are tested.
    #[inline(always)]
    pub(super) fn has_row(&self, y: usize) -> bool {
        (y >= Self::MARGIN && y + Self::MARGIN < Self::INPUT_ROWS)
            || self.rows.padding & 1 << y == 0
    }

    /// As [`has_row`](Self::has_row), for input column `x`.
    #[inline(always)]
    pub(super) fn has_column(&self, x: usize) -> bool {
        (x >= Self::MARGIN && x + Self::MARGIN < Self::INPUT_COLUMNS)
            || self.columns.padding & 1 << x == 0
    }

    /// Gives `visit` the offset of each row of the window that is on the input, and the index of its first tap.
    #[inline(always)]
    pub(super) unsafe fn each_row(&self, mut visit: impl FnMut(isize, usize)) {
        let (depth, rows) = (self.depth, self.rows);
        for z in 0..depth.taps {
            let first_row = (depth.first_tap + z) * self.kernel[0] + rows.first_tap;
            for y in 0..rows.taps {
                // SAFETY: a tile has one output along these looped axes, so the tables have one offset for each tap.
                let offset = unsafe { *depth.offsets.add(z) + *rows.offsets.add(y) };
                visit(offset, (first_row + y) * self.kernel[1]);
            }
        }
    }

    #[inline(always)]
    pub(super) fn header(&self, c: usize) -> *const u8 {
        self.weights.wrapping_add(c * self.weights_step)
    }

    /// The result of an empty window in vector `c`.
    #[inline(always)]
    pub(super) unsafe fn start(&self, c: usize) -> A::Vector {
        // SAFETY: the weights have a header for each vector below `C`.
        unsafe { self.accumulator.start(self.header(c)) }
    }

    #[inline(always)]
    pub(super) unsafe fn weight(&self, header: *const u8, tap: usize) -> A::Vector {
        // SAFETY: the caller gives one of the tile's headers, and a tap of the window, which follows it.
        unsafe {
            self.accumulator
                .weight(header.wrapping_add((A::HEADER + tap) * 4 * A::Simd::LANES))
        }
    }

    /// The first output of vector `c`.
    #[inline(always)]
    pub(super) unsafe fn output(&self, c: usize) -> *const u8 {
        // SAFETY: the tables have an entry for each vector below `C`.
        self.output
            .wrapping_offset(unsafe { (*self.channels.add(c)).output })
    }

    /// Finishes row `i` of vector `c` at `row`, and moves that on to the next.
    #[inline(always)]
    pub(super) unsafe fn store(
        &self,
        row: &mut *const u8,
        i: usize,
        c: usize,
        results: &Registers<A>,
    ) {
        let (depth, rows, columns) = (self.depth, self.rows, self.columns);
        // SAFETY: the caller gives the start of the tile's row `i`. The tables have a divisor for it and for
        // the one depth, and an entry for vector `c`. A prefetch needs no valid address.
        unsafe {
            let first = Destination {
                at: opaque(*row).cast_mut(),
                header: self.header(c),
                row: (*depth.divisors).times(*rows.divisors.add(i)),
                column: columns.divisors,
            };
            *row = first.at.wrapping_offset(rows.pitch);
            let ahead = (*self.channels.add(c)).ahead;
            if ahead != 0 {
                let mut cursor = first.at.cast_const().wrapping_offset(ahead);
                unroll!(Self::W, |j| prefetch(columns.outputs.at(&mut cursor, j)));
            }
            if const { A::MAY_CLAMP_OR_DIVIDE } && self.accumulator.has_clamp_or_division() {
                self.finish::<true>(results, first);
            } else {
                self.finish::<false>(results, first);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(
        &self,
        results: &Registers<A>,
        mut to: Destination,
    ) {
        let mut cursor = to.at.cast_const();
        unroll!(Self::W, |j| {
            to.at = self.columns.outputs.at(&mut cursor, j).cast_mut();
            // SAFETY: `j` is below `W`, so this is an output of the tile, and the tables have its divisor.
            unsafe { self.accumulator.finish::<CLAMP_OR_DIVIDE>(results[j], to) };
            to.column = to.column.wrapping_add(1);
        });
    }
}

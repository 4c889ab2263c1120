//! One tile's place in the tensors, and the loads and stores that all tiles share.

use kerntune_space::rules::window::tile::TILES;

use super::fold::{Destination, Fold};
use super::pass::Vector;
use super::ruler::{Ruler, opaque};
use super::span::{Divisor, Span};

use crate::simd::{Simd, prefetch, unroll};

/// The most vectors along one axis of a tile. The elements that a tile leaves unused cost nothing.
pub(super) const LONGEST: usize = 24;

/// A row or a column of registers.
pub(super) type Line<F> = [<F as Fold>::Vector; LONGEST];

/// Registers with nothing in them yet. Unlike a repeated vector, this leaves the compiler no loop to remove.
#[inline(always)]
pub(super) fn blank<F: Fold, const N: usize>() -> [Line<F>; N] {
    // SAFETY: a fold's vectors are plain numbers.
    unsafe { std::mem::zeroed() }
}

/// What a tile reads of a [`Span`], by value, so that the stores to the output can't seem to change it.
#[derive(Clone, Copy)]
pub(super) struct Track {
    pub(super) offsets: *const isize,
    divisors: *const Divisor,
    outputs: Ruler,
    pitch: isize,
    pub(super) inputs: Ruler,
    pub(super) spacing: isize,
    pub(super) origin: isize,
    pub(super) first_tap: usize,
    pub(super) taps: usize,
    pub(super) padding: u32,
}

impl Track {
    #[inline(always)]
    pub(super) fn new(span: &Span) -> Self {
        Self {
            offsets: span.offsets.as_ptr(),
            divisors: span.divisors.as_ptr(),
            outputs: Ruler::new(span.pitch),
            pitch: span.pitch,
            inputs: Ruler::new(span.spacing),
            spacing: span.spacing,
            origin: span.origin,
            first_tap: span.taps.start,
            taps: span.taps.end - span.taps.start,
            padding: span.padding,
        }
    }
}

/// Its methods are safe to call where the tracks were laid out for tile `T`, the weights were packed
/// for `F`, and all that the offsets reach is valid.
pub(super) struct Site<F, const T: usize> {
    pub(super) fold: F,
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
    pub(super) tracks: [Track; 3],
}

impl<F: Fold, const T: usize> Site<F, T> {
    pub(super) const KERNEL: usize = TILES[T].kernel;
    pub(super) const STRIDE: usize = TILES[T].stride;
    pub(super) const H: usize = TILES[T].h;
    pub(super) const W: usize = TILES[T].w;
    pub(super) const C: usize = TILES[T].c;
    pub(super) const INPUT_ROWS: usize = TILES[T].inputs(Self::H);
    pub(super) const INPUT_COLUMNS: usize = TILES[T].inputs(Self::W);
    const MARGIN: usize = TILES[T].margin();

    /// The input of vector `c`.
    #[inline(always)]
    pub(super) unsafe fn input(&self, c: usize) -> *const u8 {
        // SAFETY: the site is valid.
        self.input
            .wrapping_offset(unsafe { (*self.channels.add(c)).input })
    }

    /// Whether input row `y` is on the input and not on padding. Only the margins are tested.
    #[inline(always)]
    pub(super) fn has_row(&self, y: usize) -> bool {
        (y >= Self::MARGIN && y + Self::MARGIN < Self::INPUT_ROWS)
            || self.tracks[1].padding & 1 << y == 0
    }

    /// As [`has_row`](Self::has_row), for input column `x`.
    #[inline(always)]
    pub(super) fn has_column(&self, x: usize) -> bool {
        (x >= Self::MARGIN && x + Self::MARGIN < Self::INPUT_COLUMNS)
            || self.tracks[2].padding & 1 << x == 0
    }

    /// Gives `visit` the offset of each row of the window that is on the input, and the index of its first tap.
    #[inline(always)]
    pub(super) unsafe fn each_row(&self, mut visit: impl FnMut(isize, usize)) {
        let [depth, rows, _] = self.tracks;
        for z in 0..depth.taps {
            let first_row = (depth.first_tap + z) * self.kernel[0] + rows.first_tap;
            for y in 0..rows.taps {
                // SAFETY: an axis with one output a tile has one offset for each tap.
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
    pub(super) unsafe fn start(&self, c: usize) -> F::Vector {
        // SAFETY: the site is valid.
        unsafe { self.fold.start(self.header(c)) }
    }

    #[inline(always)]
    pub(super) unsafe fn weight(&self, header: *const u8, tap: usize) -> F::Vector {
        // SAFETY: the site is valid, and `header` is one of its own.
        unsafe {
            self.fold
                .weight(header.wrapping_add((F::HEADER + tap) * 4 * F::Simd::LANES))
        }
    }

    /// The first output of vector `c`.
    #[inline(always)]
    pub(super) unsafe fn output(&self, c: usize) -> *const u8 {
        // SAFETY: the site is valid.
        self.output
            .wrapping_offset(unsafe { (*self.channels.add(c)).output })
    }

    /// Finishes row `i` of vector `c` at `row`, and moves that on to the next.
    #[inline(always)]
    pub(super) unsafe fn store(&self, row: &mut *const u8, i: usize, c: usize, results: &Line<F>) {
        let [depth, rows, columns] = self.tracks;
        // SAFETY: the site is valid.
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
            if const { F::HAS_ELABORATE } && self.fold.is_elaborate() {
                self.finish::<true>(results, first);
            } else {
                self.finish::<false>(results, first);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<const ELABORATE: bool>(&self, results: &Line<F>, mut to: Destination) {
        let mut cursor = to.at.cast_const();
        unroll!(Self::W, |j| {
            to.at = self.tracks[2].outputs.at(&mut cursor, j).cast_mut();
            // SAFETY: the site is valid.
            unsafe { self.fold.finish::<ELABORATE>(results[j], to) };
            to.column = to.column.wrapping_add(1);
        });
    }
}

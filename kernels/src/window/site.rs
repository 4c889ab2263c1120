//! One tile's place in the tensors, and the loads and stores that all tiles share.

use kerntune_space::rules::tile::TILES;

use super::fold::{Destination, Fold};
use super::span::{Divisor, PAD, Span};
use crate::simd::{Simd, unroll};

/// The most vectors along one axis of a tile. The elements that a tile leaves unused cost nothing.
const LONGEST: usize = 24;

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
    pitch: isize,
    pub(super) first_tap: usize,
    pub(super) taps: usize,
    pub(super) padded: bool,
}

impl Track {
    #[inline(always)]
    pub(super) fn new(span: &Span) -> Self {
        Self {
            offsets: span.offsets.as_ptr(),
            divisors: span.divisors.as_ptr(),
            pitch: span.pitch,
            first_tap: span.taps.start,
            taps: span.taps.end - span.taps.start,
            padded: span.padded,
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
    pub(super) channels: *const [isize; 2],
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
            .wrapping_offset(unsafe { (*self.channels.add(c))[0] })
    }

    /// The offset of input row `y`, or `None` for padding. Only the margins are tested.
    #[inline(always)]
    pub(super) unsafe fn row(&self, y: usize) -> Option<isize> {
        // SAFETY: an unrolled track has an offset for each of the tile's inputs.
        Self::unless_padding(
            unsafe { *self.tracks[1].offsets.add(y) },
            y,
            Self::INPUT_ROWS,
        )
    }

    /// As [`row`](Self::row), for input column `x`.
    #[inline(always)]
    pub(super) unsafe fn column(&self, x: usize) -> Option<isize> {
        // SAFETY: as above.
        Self::unless_padding(
            unsafe { *self.tracks[2].offsets.add(x) },
            x,
            Self::INPUT_COLUMNS,
        )
    }

    #[inline(always)]
    fn unless_padding(offset: isize, at: usize, inputs: usize) -> Option<isize> {
        let inner = at >= Self::MARGIN && at + Self::MARGIN < inputs;
        if inner || offset != PAD {
            Some(offset)
        } else {
            None
        }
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
    fn header(&self, c: usize) -> *const u8 {
        self.weights.wrapping_add(c * self.weights_step)
    }

    /// The result of an empty window in vector `c`.
    #[inline(always)]
    pub(super) unsafe fn start(&self, c: usize) -> F::Vector {
        // SAFETY: the site is valid.
        unsafe { self.fold.start(self.header(c)) }
    }

    #[inline(always)]
    pub(super) unsafe fn weight(&self, c: usize, tap: usize) -> F::Vector {
        // SAFETY: the site is valid.
        unsafe {
            self.fold.weight(
                self.header(c)
                    .wrapping_add((F::HEADER + tap) * 4 * F::Simd::LANES),
            )
        }
    }

    /// Finishes row `i` of vector `c`.
    #[inline(always)]
    pub(super) unsafe fn store(&self, i: usize, c: usize, results: &Line<F>) {
        let [depth, rows, columns] = self.tracks;
        // SAFETY: the site is valid.
        unsafe {
            let first = Destination {
                at: self
                    .output
                    .wrapping_offset((*self.channels.add(c))[1] + i as isize * rows.pitch),
                header: self.header(c),
                divisors: [depth.divisors, rows.divisors.add(i), columns.divisors],
            };
            if const { F::HAS_ELABORATE } && self.fold.is_elaborate() {
                self.finish::<true>(results, first);
            } else {
                self.finish::<false>(results, first);
            }
        }
    }

    #[inline(always)]
    unsafe fn finish<const ELABORATE: bool>(&self, results: &Line<F>, mut to: Destination) {
        unroll!(Self::W, |j| {
            // SAFETY: the site is valid.
            unsafe { self.fold.finish::<ELABORATE>(results[j], to) };
            to.at = to.at.wrapping_offset(self.tracks[2].pitch);
            to.divisors[2] = to.divisors[2].wrapping_add(1);
        });
    }
}

//! The arithmetic of each window operator: how a result starts, takes in a tap, and is stored.

pub(super) mod conv;
pub(super) mod max;
pub(super) mod mean;

use kerntune_space::internal::op::{Fold, Window};
use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::epilogue::Share;
use super::span::Divisor;
use crate::features::POOL;
use crate::simd::Simd;

/// The values of a workload that change no loop.
#[derive(Clone, Copy, Default)]
pub(super) struct Constants {
    pub(super) clamp: Option<(f32, f32)>,
    pub(super) in_zero: i32,
    pub(super) out_zero: i32,
    /// An average of bytes is rounded next, so a tie must stay a tie: it divides, and doesn't multiply.
    pub(super) whole: bool,
}

impl Constants {
    /// Only the `last` pass divides an average.
    pub(super) fn new(window: &Window, last: bool) -> Self {
        match window.fold {
            Fold::Depthwise(conv) => Self {
                clamp: Share::of(conv.epilogue).tile_clamp,
                in_zero: conv.in_zero,
                out_zero: conv.out_zero,
                whole: false,
            },
            Fold::Max | Fold::Avg { .. } => Self {
                whole: last && !window.dtype.is_float(),
                ..Self::default()
            },
        }
    }
}

/// Where one vector of results goes, and what finishing it may need.
#[derive(Clone, Copy)]
pub(super) struct Destination {
    pub(super) at: *mut u8,
    /// The packed constants of these channels.
    pub(super) header: *const u8,
    /// An average's divisor along the depth and the rows. By value, or each store would have it read again.
    pub(super) row: Divisor,
    pub(super) column: *const Divisor,
}

/// The arithmetic of a [microkernel](super::tile).
///
/// Each `unsafe` method needs one whole vector behind each pointer that it is given: `HEADER` of them
/// behind a header, and a divisor behind a [`Destination`]'s `column`.
pub(super) trait Accumulator: Copy {
    type Simd: Simd;
    /// Plain numbers, for which zero bits are a value.
    type Vector: Copy;
    const ARITHMETIC: Arithmetic;
    /// Whether the cargo features ask for it.
    const ENABLED: bool = POOL;
    /// The packed vectors that come before a channel's weights; 0 where there are no weights.
    const HEADER: usize = 0;
    /// Whether [`has_clamp_or_division`](Self::has_clamp_or_division) can be true.
    const MAY_CLAMP_OR_DIVIDE: bool = false;

    fn new(simd: Self::Simd, constants: &Constants) -> Self;

    /// The result of an empty window.
    unsafe fn start(self, header: *const u8) -> Self::Vector;

    unsafe fn load(self, from: *const u8) -> Self::Vector;

    #[inline(always)]
    unsafe fn weight(self, from: *const u8) -> Self::Vector {
        // SAFETY: with weights, `start` loads the one vector that the caller gives; without, it reads nothing.
        unsafe { self.start(from) }
    }

    /// Takes in one tap. An accumulator without weights takes in partial results this way too.
    fn step(self, sum: Self::Vector, x: Self::Vector, weight: Self::Vector) -> Self::Vector;

    /// The same sum, computed here and not later. The compiler would put steps off until after the next
    /// branch, and run out of registers for their inputs.
    #[inline(always)]
    fn pin(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// Whether `finish` needs its costlier form. A tile asks once for a row of results.
    #[inline(always)]
    fn has_clamp_or_division(self) -> bool {
        false
    }

    unsafe fn finish<const CLAMP_OR_DIVIDE: bool>(self, sum: Self::Vector, to: Destination);
}

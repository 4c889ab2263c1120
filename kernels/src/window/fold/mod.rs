//! The arithmetic of each window operator: how a result starts, takes in a tap, and is stored.

mod conv;
mod max;
mod mean;

use kerntune_space::op::{self, Window};
use kerntune_space::rules::window::tile::Arithmetic;

pub(super) use conv::{Conv, Quantised};
pub(super) use max::{Max, MaxBytes};
pub(super) use mean::{Mean, WideMean};

use super::POOL;
use super::span::Divisor;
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
            op::Fold::Depthwise(conv) => Self {
                clamp: conv.clamp,
                in_zero: conv.in_zero,
                out_zero: conv.out_zero,
                whole: false,
            },
            _ => Self {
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

/// Each `unsafe` method needs one whole vector behind each pointer that it is given.
pub(super) trait Fold: Copy {
    type Simd: Simd;
    /// Plain numbers, for which zero bits are a value.
    type Vector: Copy;
    const ARITHMETIC: Arithmetic;
    /// Whether the cargo features ask for it.
    const ENABLED: bool = POOL;
    /// The packed vectors that come before a channel's weights; 0 where there are no weights.
    const HEADER: usize = 0;
    /// Whether [`is_elaborate`](Self::is_elaborate) can be true.
    const HAS_ELABORATE: bool = false;

    fn new(simd: Self::Simd, constants: &Constants) -> Self;

    /// The result of an empty window.
    unsafe fn start(self, header: *const u8) -> Self::Vector;

    unsafe fn load(self, from: *const u8) -> Self::Vector;

    #[inline(always)]
    unsafe fn weight(self, from: *const u8) -> Self::Vector {
        // SAFETY: a fold without weights reads nothing when it starts.
        unsafe { self.start(from) }
    }

    /// Takes in one tap. A fold without weights takes in partial results this way too.
    fn step(self, sum: Self::Vector, x: Self::Vector, weight: Self::Vector) -> Self::Vector;

    /// The same sum, computed here and not later. The compiler would put steps off until after the next
    /// branch, and run out of registers for their inputs.
    #[inline(always)]
    fn pin(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// Whether to finish in the costlier of two ways. A tile asks once for a row of results.
    #[inline(always)]
    fn is_elaborate(self) -> bool {
        false
    }

    unsafe fn finish<const ELABORATE: bool>(self, sum: Self::Vector, to: Destination);
}

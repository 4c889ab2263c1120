//! The innermost loops: a reduction over vectors of one type, on one instruction set.

use std::marker::PhantomData;

use super::op::{ByteReduceOp, ReduceOp};
use super::steps::Steps;
use crate::Element;
use crate::buffer::LINE;
use crate::simd::{MAX_LANES, Simd, prefetch, unroll};

/// How many bytes ahead of a load to prefetch.
const AHEAD: usize = 512;

/// The fewest vectors in a row for which aligning the loads pays.
pub(super) const WORTH_ALIGNING: usize = 8;

/// From any element on, the lanes of a vector that is rotated by so many.
static ROTATIONS: [[i32; MAX_LANES]; 2] =
    [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]; 2];

/// Reduces elements of type `E` on one instruction set.
#[derive(Clone, Copy)]
pub(super) struct Reducer<S, E, R> {
    pub(super) simd: S,
    op: R,
    prefetches: bool,
    element: PhantomData<E>,
}

impl<S: Simd, E: Element, R: ReduceOp> Reducer<S, E, R> {
    pub(super) fn new(simd: S, op: R, prefetches: bool) -> Self {
        Self {
            simd,
            op,
            prefetches,
            element: PhantomData,
        }
    }

    #[inline(always)]
    pub(super) fn identity(self) -> S::F {
        self.simd.splat(R::IDENTITY)
    }

    #[inline(always)]
    pub(super) fn combine(self, so_far: S::F, x: S::F) -> S::F {
        R::combine(self.simd, so_far, x)
    }

    /// The terms of the vector at `from`.
    ///
    /// # Safety
    /// A whole vector must be readable there.
    #[inline(always)]
    pub(super) unsafe fn load(self, from: *const E) -> S::F {
        // SAFETY: the caller gives a whole vector.
        self.op.term(self.simd, unsafe { self.simd.load(from) })
    }

    /// The terms of the vector at `input[at]`. Lanes past the end of `input` hold anything.
    #[inline(always)]
    pub(super) fn read(self, input: &[E], at: usize) -> S::F {
        let padded;
        let from = if at + S::LANES <= input.len() {
            input.as_ptr().wrapping_add(at)
        } else {
            padded = pad(&input[at..]);
            padded.as_ptr()
        };
        // SAFETY: either way a whole vector starts at `from`.
        unsafe { self.load(from) }
    }

    /// `x`, with the identity outside `mask`.
    #[inline(always)]
    pub(super) fn keep(self, mask: S::I, x: S::F) -> S::F {
        self.simd.select(mask, x, self.identity())
    }

    /// Prefetches ahead of `T` streams, if this reducer does.
    #[inline(always)]
    pub(super) fn prefetch<const T: usize>(self, from: *const E, pitch: usize) {
        if self.prefetches {
            unroll!(T, |i| prefetch(
                from.wrapping_add(i * pitch).wrapping_byte_add(AHEAD)
            ));
        }
    }

    /// Folds the vectors at `from + i * pitch + step * steps.stride` into `tile[i]`.
    ///
    /// # Safety
    /// Each of them must be readable whole.
    #[inline(always)]
    pub(super) unsafe fn sweep<const T: usize>(
        self,
        tile: &mut [S::F; T],
        from: *const E,
        pitch: usize,
        steps: Steps,
    ) {
        // SAFETY: both loops read just the vectors that the caller gives.
        unsafe {
            if self.prefetches {
                self.steps::<T, true>(tile, from, pitch, steps);
            } else {
                self.steps::<T, false>(tile, from, pitch, steps);
            }
        }
    }

    /// The elements from `at` to the next cache line, where each load from there would cross one. Otherwise 0.
    #[inline(always)]
    pub(super) fn to_next_line(at: *const E) -> usize {
        match const { S::LANES * size_of::<E>() == LINE } {
            true => at.addr().wrapping_neg() % LINE / size_of::<E>(),
            false => 0,
        }
    }

    /// A [`sweep`](Self::sweep) of `count` neighbouring vectors, most of whose loads start on a cache line.
    ///
    /// The sums are rotated to meet those loads. So each gets the same terms in the same order, at any alignment.
    ///
    /// # Safety
    /// As for `sweep`.
    #[inline(always)]
    pub(super) unsafe fn sweep_along<const T: usize>(
        self,
        tile: &mut [S::F; T],
        from: *const E,
        pitch: usize,
        count: usize,
    ) {
        let (simd, rotations) = (self.simd, ROTATIONS.as_flattened());
        let head = if count < WORTH_ALIGNING {
            0
        } else {
            Self::to_next_line(from)
        };
        let steps = Steps {
            count: count - usize::from(head > 0),
            stride: S::LANES,
        };
        // SAFETY: the ends are the caller's first and last vector, and the steps lie between their starts.
        unsafe {
            if const { S::LANES * size_of::<E>() == LINE } && head > 0 {
                let (lanes, rotation) = (simd.lanes_below(head), simd.indices(&rotations[head..]));
                unroll!(T, |i| {
                    let begun = self.combine(tile[i], self.load(from.add(i * pitch)));
                    tile[i] = simd.permute(simd.select(lanes, begun, tile[i]), rotation);
                });
            }
            self.sweep(tile, from.wrapping_add(head), pitch, steps);
            if const { S::LANES * size_of::<E>() == LINE } && head > 0 {
                let (lanes, from) = (simd.lanes_from(head), from.add(steps.count * S::LANES));
                let back = simd.indices(&rotations[S::LANES - head..]);
                unroll!(T, |i| {
                    let sums = simd.permute(tile[i], back);
                    let ended = self.combine(sums, self.load(from.add(i * pitch)));
                    tile[i] = simd.select(lanes, ended, sums);
                });
            }
        }
    }

    /// # Safety
    /// As for [`sweep`](Self::sweep).
    #[inline(always)]
    unsafe fn steps<const T: usize, const PREFETCH: bool>(
        self,
        tile: &mut [S::F; T],
        mut from: *const E,
        pitch: usize,
        steps: Steps,
    ) {
        for _ in 0..steps.count {
            unroll!(T, |i| {
                let at = from.wrapping_add(i * pitch);
                if PREFETCH {
                    prefetch(at.wrapping_byte_add(AHEAD));
                }
                // SAFETY: `at` is `i` pitches and fewer than `count` steps on, where the caller gives a vector.
                tile[i] = self.combine(tile[i], unsafe { self.load(at) });
            });
            from = from.wrapping_add(steps.stride);
        }
    }

    /// A [`sweep`](Self::sweep) of bytes, of at most 128 steps, that takes four vectors at each position.
    ///
    /// # Safety
    /// `4 * LANES` bytes must be readable at each.
    #[inline(always)]
    pub(super) unsafe fn sweep_bytes<const T: usize>(
        self,
        mut from: *const E,
        pitch: usize,
        steps: Steps,
    ) -> [[S::F; 4]; T] {
        let (simd, mut results) = (self.simd, [[self.identity(); 4]; T]);
        let mut tile = [R::Plain::no_bytes::<S, E>(simd); T];
        for _ in 0..steps.count {
            self.prefetch::<T>(from, pitch);
            // SAFETY: this is `i` pitches and fewer than `count` steps on, where the caller gives four vectors.
            unroll!(T, |i| tile[i] = unsafe {
                R::Plain::take_bytes(simd, tile[i], from.add(i * pitch))
            });
            from = from.wrapping_add(steps.stride);
        }
        unroll!(T, |i| {
            let mut stored = [[0; 2 * MAX_LANES]; 2];
            // SAFETY: each half holds the widest vector.
            unroll!(2, |half| unsafe {
                simd.store_bytes(stored[half].as_mut_ptr().cast(), tile[i][half])
            });
            unroll!(4, |j| results[i][j] =
                R::Plain::widen::<S, E>(simd, &stored, j));
        });
        results
    }
}

#[cold]
#[inline(never)]
fn pad<E: Element>(short: &[E]) -> [E; MAX_LANES] {
    let mut lanes = [E::zeroed(); MAX_LANES];
    lanes[..short.len()].copy_from_slice(short);
    lanes
}

/// Stores a whole vector at `partial[at]`.
#[inline(always)]
pub(super) fn put<S: Simd>(simd: S, partial: &mut [f32], at: usize, x: S::F) {
    simd.write(&mut partial[at..][..S::LANES], x);
}

/// Loads a whole vector from `partial[at]`.
#[inline(always)]
pub(super) fn get<S: Simd>(simd: S, partial: &[f32], at: usize) -> S::F {
    simd.read(&partial[at..][..S::LANES])
}

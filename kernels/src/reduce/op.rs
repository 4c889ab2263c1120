//! What a reduction does to two values.

use kerntune_space::Dtype;

use crate::Element;
use crate::simd::{MAX_LANES, Simd};

/// An associative operation. Every type is folded as `f32`, which holds each of them exactly.
pub(super) trait ReduceOp: Copy + Send + Sync + 'static {
    /// The result for no elements.
    const IDENTITY: f32;
    const IS_MAX: bool = false;
    /// The same operation with each element as its own term.
    type Plain: ByteReduceOp + Default;

    /// The value that an element contributes.
    #[inline(always)]
    fn term<S: Simd>(self, _: S, x: S::F) -> S::F {
        x
    }

    fn combine<S: Simd>(simd: S, so_far: S::F, x: S::F) -> S::F;
    /// The same operation on totals.
    fn carry(total: f64, x: f64) -> f64;
}

/// A fold that takes `4 * LANES` bytes at once, up to 128 times, before it widens them.
pub(super) trait ByteReduceOp: ReduceOp {
    fn no_bytes<S: Simd, E: Element>(simd: S) -> [S::B; 2];
    /// # Safety
    /// `4 * LANES` bytes must start at `from`.
    unsafe fn take_bytes<S: Simd, E: Element>(
        simd: S,
        so_far: [S::B; 2],
        from: *const E,
    ) -> [S::B; 2];
    /// The `index`th vector of results, from the bytes that hold them.
    fn widen<S: Simd, E: Element>(
        simd: S,
        stored: &[[i16; 2 * MAX_LANES]; 2],
        index: usize,
    ) -> S::F;
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sum;

impl ReduceOp for Sum {
    const IDENTITY: f32 = 0.0;
    type Plain = Self;

    #[inline(always)]
    fn combine<S: Simd>(simd: S, so_far: S::F, x: S::F) -> S::F {
        simd.add(so_far, x)
    }

    #[inline(always)]
    fn carry(total: f64, x: f64) -> f64 {
        total + x
    }
}

/// Bytes are summed in 16 bits.
impl ByteReduceOp for Sum {
    #[inline(always)]
    fn no_bytes<S: Simd, E: Element>(simd: S) -> [S::B; 2] {
        [simd.splat_byte(0); 2]
    }

    #[inline(always)]
    unsafe fn take_bytes<S: Simd, E: Element>(
        simd: S,
        [low, high]: [S::B; 2],
        from: *const E,
    ) -> [S::B; 2] {
        let (from, signed) = (from.cast::<u8>(), matches!(E::DTYPE, Dtype::I8));
        // SAFETY: each half is `2 * LANES` of the bytes that the caller gives.
        unsafe {
            [
                simd.add_to_shorts(low, from, signed),
                simd.add_to_shorts(high, from.add(2 * S::LANES), signed),
            ]
        }
    }

    #[inline(always)]
    fn widen<S: Simd, E: Element>(
        simd: S,
        stored: &[[i16; 2 * MAX_LANES]; 2],
        index: usize,
    ) -> S::F {
        let shorts = &stored[index / 2][index % 2 * S::LANES..][..S::LANES];
        // SAFETY: the slice is a whole vector.
        simd.to_float(unsafe { simd.load_i16(shorts.as_ptr()) })
    }
}

/// A sum with a constant added to each element. Adding `count` times the constant at the end
/// would break the error bound where the elements nearly cancel it.
#[derive(Clone, Copy)]
pub(super) struct OffsetSum(pub(super) f32);

impl ReduceOp for OffsetSum {
    const IDENTITY: f32 = Sum::IDENTITY;
    type Plain = Sum;

    #[inline(always)]
    fn term<S: Simd>(self, simd: S, x: S::F) -> S::F {
        simd.add(x, simd.splat(self.0))
    }

    #[inline(always)]
    fn combine<S: Simd>(simd: S, so_far: S::F, x: S::F) -> S::F {
        Sum::combine(simd, so_far, x)
    }

    fn carry(total: f64, x: f64) -> f64 {
        Sum::carry(total, x)
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Max;

impl ReduceOp for Max {
    const IDENTITY: f32 = f32::NEG_INFINITY;
    const IS_MAX: bool = true;
    type Plain = Self;

    // In this order, the test for NaN stays out of the chain of dependent instructions.
    #[inline(always)]
    fn combine<S: Simd>(simd: S, so_far: S::F, x: S::F) -> S::F {
        simd.max(x, so_far)
    }

    #[inline(always)]
    fn carry(total: f64, x: f64) -> f64 {
        if x > total || x.is_nan() { x } else { total }
    }
}

/// Bytes stay bytes, in the first of the two vectors.
impl ByteReduceOp for Max {
    #[inline(always)]
    fn no_bytes<S: Simd, E: Element>(simd: S) -> [S::B; 2] {
        [simd.splat_byte(if matches!(E::DTYPE, Dtype::I8) {
            0x80
        } else {
            0
        }); 2]
    }

    #[inline(always)]
    unsafe fn take_bytes<S: Simd, E: Element>(
        simd: S,
        [most, unused]: [S::B; 2],
        from: *const E,
    ) -> [S::B; 2] {
        // SAFETY: the caller gives a vector of bytes.
        let x = unsafe { simd.load_bytes(from.cast()) };
        [
            if matches!(E::DTYPE, Dtype::I8) {
                simd.max_i8(most, x)
            } else {
                simd.max_u8(most, x)
            },
            unused,
        ]
    }

    #[inline(always)]
    fn widen<S: Simd, E: Element>(
        simd: S,
        stored: &[[i16; 2 * MAX_LANES]; 2],
        index: usize,
    ) -> S::F {
        simd.read::<E>(&bytemuck::cast_slice(&stored[0])[index * S::LANES..])
    }
}

//! The further operations that 8-bit layers need, and the instructions that multiply their terms.

#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::marker::PhantomData;

#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Sdot;
#[cfg(target_arch = "x86_64")]
pub(crate) use x86::{Avx512Bytes, AvxVnniBytes, AvxVnniShorts, Saturating};

use super::Simd;

/// Integer arithmetic, all of which wraps. A lane of `I` also serves as two shorts, or as four bytes.
pub(crate) trait Integers: Simd {
    fn sub_int(self, a: Self::I, b: Self::I) -> Self::I;
    fn mul_int(self, a: Self::I, b: Self::I) -> Self::I;
    fn xor(self, a: Self::I, b: Self::I) -> Self::I;
    fn shift_left(self, x: Self::I, bits: i32) -> Self::I;
    /// Keeps the sign.
    fn shift_right(self, x: Self::I, bits: i32) -> Self::I;
    fn sub_shorts(self, a: Self::I, b: Self::I) -> Self::I;
    /// Adds both products of a lane's shorts to `sum`.
    fn dot_shorts(self, a: Self::I, b: Self::I, sum: Self::I) -> Self::I;
    /// The unsigned bytes of four vectors in order: each rounded to nearest with ties to even, plus the shorts
    /// of `zero`, saturated, and at least the bytes of `low`. No lane may be above 2^15.
    fn narrow(self, x: [Self::F; 4], zero: Self::I, low: Self::I) -> Self::I;

    /// Loads `2 * LANES` bytes as shorts.
    unsafe fn load_shorts(self, from: *const u8, signed: bool) -> Self::I;
    unsafe fn store_int(self, to: *mut i32, x: Self::I);

    /// Loads `LANES` bytes from each row, and puts one of each into a lane as unsigned shorts.
    #[inline(always)]
    unsafe fn interleave_two(self, [a, b]: [*const u8; 2]) -> Self::I {
        // SAFETY: the caller vouches for the rows.
        unsafe { self.xor(self.load_u8(a), self.shift_left(self.load_u8(b), 16)) }
    }

    /// The same for four rows, as bytes.
    #[inline(always)]
    unsafe fn interleave_four(self, [a, b, c, d]: [*const u8; 4]) -> Self::I {
        // SAFETY: the caller vouches for the rows.
        let (even, odd) = unsafe { (self.interleave_two([a, c]), self.interleave_two([b, d])) };
        self.xor(even, self.shift_left(odd, 8))
    }

    #[inline(always)]
    fn splat_shorts(self, x: i16) -> Self::I {
        self.splat_int((u32::from(x as u16) * 0x0001_0001) as i32)
    }

    #[inline(always)]
    fn splat_bytes(self, x: u8) -> Self::I {
        self.splat_int(i32::from_ne_bytes([x; 4]))
    }
}

/// An instruction, or a few, that multiplies the terms in each lane and adds them to its sum.
pub(crate) trait Dot: 'static {
    type Simd: Integers;
    /// The terms in a lane: two shorts, or four bytes.
    const DEPTH: usize;
    /// Whether bytes of the input are signed. Those of the weights always are.
    const SIGNED: bool = false;
    /// Whether the weights lie in memory as bytes, and become shorts as they are loaded.
    const WIDENS: bool = false;

    /// # Safety
    /// The CPU must have the instruction, of which `simd` is no proof.
    unsafe fn dot(
        simd: Self::Simd,
        input: Lanes<Self>,
        weights: Lanes<Self>,
        sum: Lanes<Self>,
    ) -> Lanes<Self>;
}

/// The vector of a [`Dot`].
pub(crate) type Lanes<D> = <<D as Dot>::Simd as Simd>::I;

/// The products of shorts, which every instruction set has.
pub(crate) struct Shorts<S>(PhantomData<S>);

impl<S: Integers> Dot for Shorts<S> {
    type Simd = S;
    const DEPTH: usize = 2;

    #[inline(always)]
    unsafe fn dot(simd: S, input: S::I, weights: S::I, sum: S::I) -> S::I {
        simd.dot_shorts(input, weights, sum)
    }
}

/// Products of shorts, from weights that stay bytes. It pays where each weight is used once.
pub(crate) struct Widening<D>(PhantomData<D>);

impl<D: Dot> Dot for Widening<D> {
    type Simd = D::Simd;
    const DEPTH: usize = 2;
    const WIDENS: bool = true;

    #[inline(always)]
    unsafe fn dot(simd: D::Simd, input: Lanes<D>, weights: Lanes<D>, sum: Lanes<D>) -> Lanes<D> {
        // SAFETY: the caller vouches for the instruction.
        unsafe { D::dot(simd, input, weights, sum) }
    }
}

//! Integer operations and dot products on x86-64.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Dot, Integers};
use crate::simd::macros::intrinsics;
use crate::simd::{Avx2, Avx512, Simd, Sse2};

impl Integers for Sse2 {
    intrinsics! {
        fn sub_int(a: __m128i, b: __m128i) -> __m128i { _mm_sub_epi32(a, b) }
        fn mul_int(a: __m128i, b: __m128i) -> __m128i {
            let (even, odd) = (_mm_mul_epu32(a, b), _mm_mul_epu32(_mm_srli_epi64::<32>(a), _mm_srli_epi64::<32>(b)));
            _mm_unpacklo_epi32(_mm_shuffle_epi32::<8>(even), _mm_shuffle_epi32::<8>(odd))
        }
        fn xor(a: __m128i, b: __m128i) -> __m128i { _mm_xor_si128(a, b) }
        fn shift_left(x: __m128i, bits: i32) -> __m128i { _mm_sll_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn shift_right(x: __m128i, bits: i32) -> __m128i { _mm_sra_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn sub_shorts(a: __m128i, b: __m128i) -> __m128i { _mm_sub_epi16(a, b) }
        fn dot_shorts(a: __m128i, b: __m128i, sum: __m128i) -> __m128i { _mm_add_epi32(sum, _mm_madd_epi16(a, b)) }
        fn narrow(x: [__m128; 4], zero: __m128i, low: __m128i) -> __m128i {
            let first = _mm_adds_epi16(_mm_packs_epi32(_mm_cvtps_epi32(x[0]), _mm_cvtps_epi32(x[1])), zero);
            let second = _mm_adds_epi16(_mm_packs_epi32(_mm_cvtps_epi32(x[2]), _mm_cvtps_epi32(x[3])), zero);
            _mm_max_epu8(_mm_packus_epi16(first, second), low)
        }
    }

    intrinsics! {
        unsafe fn load_shorts(from: *const u8, signed: bool) -> __m128i { Self::assume().add_to_shorts(_mm_setzero_si128(), from, signed) }
        unsafe fn store_int(to: *mut i32, x: __m128i) { _mm_storeu_si128(to.cast(), x) }
    }
}

impl Integers for Avx2 {
    intrinsics! {
        fn sub_int(a: __m256i, b: __m256i) -> __m256i { _mm256_sub_epi32(a, b) }
        fn mul_int(a: __m256i, b: __m256i) -> __m256i { _mm256_mullo_epi32(a, b) }
        fn xor(a: __m256i, b: __m256i) -> __m256i { _mm256_xor_si256(a, b) }
        fn shift_left(x: __m256i, bits: i32) -> __m256i { _mm256_sll_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn shift_right(x: __m256i, bits: i32) -> __m256i { _mm256_sra_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn sub_shorts(a: __m256i, b: __m256i) -> __m256i { _mm256_sub_epi16(a, b) }
        // Left alone, the compiler would add the products to each other first, and run out of registers.
        fn dot_shorts(a: __m256i, b: __m256i, sum: __m256i) -> __m256i { Self::assume().pin_int(_mm256_add_epi32(sum, _mm256_madd_epi16(a, b))) }
        fn narrow(x: [__m256; 4], zero: __m256i, low: __m256i) -> __m256i {
            let first = _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(x[0]), _mm256_cvtps_epi32(x[1])), zero);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(_mm256_cvtps_epi32(x[2]), _mm256_cvtps_epi32(x[3])), zero);
            let bytes = _mm256_max_epu8(_mm256_packus_epi16(first, second), low);
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }
    }

    intrinsics! {
        unsafe fn load_shorts(from: *const u8, signed: bool) -> __m256i { Self::assume().add_to_shorts(_mm256_setzero_si256(), from, signed) }
        unsafe fn store_int(to: *mut i32, x: __m256i) { _mm256_storeu_si256(to.cast(), x) }
        unsafe fn interleave_two(rows: [*const u8; 2]) -> __m256i {
            let spread = _mm256_setr_epi8(
                0, -1, 1, -1, 2, -1, 3, -1, 4, -1, 5, -1, 6, -1, 7, -1,
                8, -1, 9, -1, 10, -1, 11, -1, 12, -1, 13, -1, 14, -1, 15, -1,
            );
            _mm256_shuffle_epi8(pairs_in_both_halves(rows[0], rows[1]), spread)
        }
        unsafe fn interleave_four(rows: [*const u8; 4]) -> __m256i {
            let (first, second) = (pairs_in_both_halves(rows[0], rows[1]), pairs_in_both_halves(rows[2], rows[3]));
            _mm256_blend_epi32::<0xf0>(_mm256_unpacklo_epi16(first, second), _mm256_unpackhi_epi16(first, second))
        }
    }
}

/// # Safety
/// The CPU must have AVX2, and each row eight bytes.
#[inline(always)]
unsafe fn pairs_in_both_halves(a: *const u8, b: *const u8) -> __m256i {
    // SAFETY: the caller vouches for both. Pinned, a broadcast stays a plain load, and the shuffles within the halves.
    unsafe {
        let simd = Avx2::assume();
        let a = simd.pin_int(_mm256_set1_epi64x(a.cast::<i64>().read_unaligned()));
        let b = simd.pin_int(_mm256_set1_epi64x(b.cast::<i64>().read_unaligned()));
        _mm256_unpacklo_epi8(a, b)
    }
}

/// The order that transposes four by four elements.
const TRANSPOSED: [u8; 16] = [0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15];

impl Integers for Avx512 {
    intrinsics! {
        fn sub_int(a: __m512i, b: __m512i) -> __m512i { _mm512_sub_epi32(a, b) }
        fn mul_int(a: __m512i, b: __m512i) -> __m512i { _mm512_mullo_epi32(a, b) }
        fn xor(a: __m512i, b: __m512i) -> __m512i { _mm512_xor_si512(a, b) }
        fn shift_left(x: __m512i, bits: i32) -> __m512i { _mm512_sll_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn shift_right(x: __m512i, bits: i32) -> __m512i { _mm512_sra_epi32(x, _mm_cvtsi32_si128(bits)) }
        fn sub_shorts(a: __m512i, b: __m512i) -> __m512i { _mm512_sub_epi16(a, b) }
        fn dot_shorts(a: __m512i, b: __m512i, sum: __m512i) -> __m512i { vpdpwssd_512(a, b, sum) }
        fn narrow(x: [__m512; 4], zero: __m512i, low: __m512i) -> __m512i {
            let first = _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(x[0]), _mm512_cvtps_epi32(x[1])), zero);
            let second = _mm512_adds_epi16(_mm512_packs_epi32(_mm512_cvtps_epi32(x[2]), _mm512_cvtps_epi32(x[3])), zero);
            let bytes = _mm512_max_epu8(_mm512_packus_epi16(first, second), low);
            _mm512_permutexvar_epi32(Self::assume().load_u8(TRANSPOSED.as_ptr()), bytes)
        }
    }

    intrinsics! {
        unsafe fn load_shorts(from: *const u8, signed: bool) -> __m512i { Self::assume().add_to_shorts(_mm512_setzero_si512(), from, signed) }
        unsafe fn store_int(to: *mut i32, x: __m512i) { _mm512_storeu_si512(to.cast(), x) }
        unsafe fn interleave_four(rows: [*const u8; 4]) -> __m512i {
            let (first, second) = (_mm256_loadu2_m128i(rows[1].cast(), rows[0].cast()), _mm256_loadu2_m128i(rows[3].cast(), rows[2].cast()));
            let all = _mm512_inserti64x4::<1>(_mm512_castsi256_si512(first), second);
            let quads = _mm512_permutexvar_epi32(Self::assume().load_u8(TRANSPOSED.as_ptr()), all);
            _mm512_shuffle_epi8(quads, _mm512_broadcast_i32x4(_mm_loadu_si128(TRANSPOSED.as_ptr().cast())))
        }
    }
}

/// Defines a function that is one instruction. The compiler would split some, and would want code of its own for AVX-VNNI.
macro_rules! instruction {
    ($name:ident, $text:literal, $type:ty, $feature:literal, $class:ident) => {
        /// # Safety
        /// The CPU must have the instruction.
        #[inline]
        #[target_feature(enable = $feature)]
        unsafe fn $name(a: $type, b: $type, mut sum: $type) -> $type {
            // SAFETY: the caller vouches for the instruction, which touches only these registers.
            unsafe { asm!($text, inout($class) sum, in($class) a, in($class) b, options(pure, nomem, nostack, preserves_flags)) };
            sum
        }
    };
}

instruction!(
    vpdpwssd_512,
    "vpdpwssd {}, {}, {}",
    __m512i,
    "avx512f",
    zmm_reg
);
instruction!(
    vpdpbusd_512,
    "vpdpbusd {}, {}, {}",
    __m512i,
    "avx512f",
    zmm_reg
);
instruction!(
    vpdpwssd_256,
    "{{vex}} vpdpwssd {}, {}, {}",
    __m256i,
    "avx",
    ymm_reg
);
instruction!(
    vpdpbusd_256,
    "{{vex}} vpdpbusd {}, {}, {}",
    __m256i,
    "avx",
    ymm_reg
);

/// # Safety
/// The CPU must have AVX2.
#[inline(always)]
unsafe fn vpmaddubsw(a: __m256i, b: __m256i, sum: __m256i) -> __m256i {
    // SAFETY: the caller vouches for the instructions, which touch no memory.
    unsafe { Avx2::assume().dot_shorts(_mm256_maddubs_epi16(a, b), _mm256_set1_epi16(1), sum) }
}

macro_rules! dots {
    ($($(#[$doc:meta])* $name:ident: $simd:ty, $type:ty, $depth:literal, $instruction:ident;)*) => {$(
        $(#[$doc])*
        pub(crate) struct $name;

        impl Dot for $name {
            type Simd = $simd;
            const DEPTH: usize = $depth;

            #[inline(always)]
            unsafe fn dot(_: $simd, input: $type, weights: $type, sum: $type) -> $type {
                // SAFETY: the caller vouches for the instruction.
                unsafe { $instruction(input, weights, sum) }
            }
        }
    )*};
}

dots! {
    Avx512Bytes: Avx512, __m512i, 4, vpdpbusd_512;
    AvxVnniBytes: Avx2, __m256i, 4, vpdpbusd_256;
    AvxVnniShorts: Avx2, __m256i, 2, vpdpwssd_256;
    /// AVX2's product of bytes. It is exact only where each pair of products fits a short.
    Saturating: Avx2, __m256i, 4, vpmaddubsw;
}

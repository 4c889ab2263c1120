//! SSE2, which every x86-64 CPU has: four lanes in sixteen registers.

use std::arch::x86_64::*;
use std::mem::transmute;

use half::{bf16, f16};
use kerntune_space::Isa;

use super::macros::intrinsics;
use super::vector::{MAX_LANES, Simd};

/// The distance between the exponent biases of `f32` and `f16`, in the place of an `f32`'s exponent.
const REBIAS: i32 = (127 - 15) << 23;
/// The least normal `f16`, and the least power of two that is too large for one.
const F16_RANGE: [f32; 2] = [1.0 / 16384.0, 65536.0];

#[derive(Clone, Copy)]
pub(crate) struct Sse2(());

impl Sse2 {
    intrinsics! {
        fn choose(mask: __m128i, a: __m128i, b: __m128i) -> __m128i { _mm_or_si128(_mm_and_si128(mask, a), _mm_andnot_si128(mask, b)) }
        // The lower bytes of `x`, in 16 bits each.
        fn shorts(x: __m128i, signed: bool) -> __m128i {
            if signed { _mm_srai_epi16::<8>(_mm_unpacklo_epi8(x, x)) } else { _mm_unpacklo_epi8(x, _mm_setzero_si128()) }
        }
        // The lower 16-bit words of `x`, each in the upper half of a lane.
        fn raised(x: __m128i) -> __m128i { _mm_unpacklo_epi16(_mm_setzero_si128(), x) }
        // The upper 16 bits of each lane, in the lower half of the vector.
        fn upper_halves(x: __m128i) -> __m128i { _mm_packs_epi32(_mm_srai_epi32::<16>(x), x) }
        fn at_least(bits: __m128i, x: f32) -> __m128i { _mm_cmpgt_epi32(bits, _mm_set1_epi32(x.to_bits() as i32 - 1)) }
    }
}

impl Simd for Sse2 {
    const ISA: Isa = Isa::Baseline;
    type F = __m128;
    type I = __m128i;
    type B = __m128i;
    // SAFETY: every x86-64 CPU has the instructions.
    const FLIP_SIGNS: Option<fn(__m128i) -> __m128i> =
        Some(|x| unsafe { _mm_xor_si128(x, _mm_set1_epi8(i8::MIN)) });

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn splat(x: f32) -> __m128 { _mm_set1_ps(x) }
        fn add(a: __m128, b: __m128) -> __m128 { _mm_add_ps(a, b) }
        fn sub(a: __m128, b: __m128) -> __m128 { _mm_sub_ps(a, b) }
        fn mul(a: __m128, b: __m128) -> __m128 { _mm_mul_ps(a, b) }
        fn div(a: __m128, b: __m128) -> __m128 { _mm_div_ps(a, b) }
        fn mul_add(a: __m128, b: __m128, c: __m128) -> __m128 { _mm_add_ps(_mm_mul_ps(a, b), c) }
        // x86's maximum and minimum give their second operand where either is NaN.
        fn at_least(x: __m128, low: __m128) -> __m128 { _mm_max_ps(low, x) }
        fn at_most(x: __m128, high: __m128) -> __m128 { _mm_min_ps(high, x) }
        fn max(a: __m128, b: __m128) -> __m128 { _mm_or_ps(_mm_max_ps(a, b), _mm_cmpunord_ps(a, a)) }
        fn low_bits_as_exponent(x: __m128) -> __m128 { _mm_castsi128_ps(_mm_slli_epi32::<23>(_mm_castps_si128(x))) }
        fn permute(x: __m128, from: __m128i) -> __m128 {
            let (x, [a, b, c, d]) = (transmute::<__m128, [f32; 4]>(x), transmute::<__m128i, [u32; 4]>(from));
            _mm_setr_ps(x[a as usize % 4], x[b as usize % 4], x[c as usize % 4], x[d as usize % 4])
        }
        fn pick(a: __m128, b: __m128, from: __m128i) -> __m128 {
            let (x, [a, b, c, d]) = (transmute::<[__m128; 2], [f32; 8]>([a, b]), transmute::<__m128i, [u32; 4]>(from));
            _mm_setr_ps(x[a as usize % 8], x[b as usize % 8], x[c as usize % 8], x[d as usize % 8])
        }
        fn select(mask: __m128i, a: __m128, b: __m128) -> __m128 {
            _mm_castsi128_ps(Self(()).choose(mask, _mm_castps_si128(a), _mm_castps_si128(b)))
        }
        fn and(a: __m128, b: __m128) -> __m128 { _mm_and_ps(a, b) }
        fn fold_pairs(a: __m128, b: __m128, op: impl Fn(__m128, __m128) -> __m128) -> __m128 {
            op(_mm_shuffle_ps::<0x88>(a, b), _mm_shuffle_ps::<0xdd>(a, b))
        }
        fn transpose(rows: &mut [__m128; MAX_LANES]) {
            let [a, b, c, d, ..] = rows;
            _MM_TRANSPOSE4_PS(a, b, c, d)
        }

        fn splat_int(x: i32) -> __m128i { _mm_set1_epi32(x) }
        fn add_int(a: __m128i, b: __m128i) -> __m128i { _mm_add_epi32(a, b) }
        fn mul_add_short(a: __m128i, b: __m128i, c: __m128i) -> __m128i { _mm_add_epi32(c, _mm_madd_epi16(a, b)) }
        fn to_float(x: __m128i) -> __m128 { _mm_cvtepi32_ps(x) }
        fn round(x: __m128) -> __m128i { _mm_cvtps_epi32(x) }

        fn splat_byte(x: u8) -> __m128i { _mm_set1_epi8(x as i8) }
        fn max_i8(a: __m128i, b: __m128i) -> __m128i { Self(()).choose(_mm_cmpgt_epi8(a, b), a, b) }
        fn max_u8(a: __m128i, b: __m128i) -> __m128i { _mm_max_epu8(a, b) }
        fn select_bytes(mask: __m128i, a: __m128i, b: __m128i) -> __m128i { _mm_or_si128(_mm_and_si128(mask, a), _mm_andnot_si128(mask, b)) }
        fn zip(a: __m128i, b: __m128i, size: usize) -> [__m128i; 2] {
            match size {
                1 => [_mm_unpacklo_epi8(a, b), _mm_unpackhi_epi8(a, b)],
                _ => [_mm_unpacklo_epi32(a, b), _mm_unpackhi_epi32(a, b)],
            }
        }
        fn widen_bytes(x: __m128i, signed: bool) -> [__m128i; 2] {
            match signed {
                true => [_mm_srai_epi16::<8>(_mm_slli_epi16::<8>(x)), _mm_srai_epi16::<8>(x)],
                false => [_mm_and_si128(x, _mm_set1_epi16(0xff)), _mm_srli_epi16::<8>(x)],
            }
        }
        fn widen_shorts(x: __m128i) -> [__m128i; 2] { [_mm_madd_epi16(x, _mm_set1_epi32(1)), _mm_srai_epi32::<16>(x)] }
        fn narrow_to_bytes(x: [[__m128i; 2]; 2]) -> __m128i {
            let even = _mm_or_si128(_mm_and_si128(x[0][0], _mm_set1_epi32(0xff)), _mm_slli_epi32::<16>(x[0][1]));
            let odd = _mm_or_si128(_mm_and_si128(x[1][0], _mm_set1_epi32(0xff)), _mm_slli_epi32::<16>(x[1][1]));
            _mm_or_si128(_mm_and_si128(even, _mm_set1_epi16(0xff)), _mm_slli_epi16::<8>(odd))
        }
        fn add_shorts(a: __m128i, b: __m128i) -> __m128i { _mm_add_epi16(a, b) }
    }

    intrinsics! {
        unsafe fn load_f32(from: *const f32) -> __m128 { _mm_loadu_ps(from) }
        unsafe fn load_f16(from: *const f16) -> __m128 {
            let (simd, [least, beyond]) = (Self(()), F16_RANGE);
            let halves = simd.raised(_mm_loadu_si64(from.cast()));
            let sign = _mm_and_si128(halves, _mm_set1_epi32(i32::MIN));
            let normal = _mm_add_epi32(_mm_srli_epi32::<3>(_mm_xor_si128(halves, sign)), _mm_set1_epi32(REBIAS));
            // A subnormal has no leading one, and counts from the next exponent up.
            let raised = _mm_castsi128_ps(_mm_add_epi32(normal, _mm_set1_epi32(1 << 23)));
            let finite = simd.choose(simd.at_least(normal, least), normal, _mm_castps_si128(_mm_sub_ps(raised, _mm_set1_ps(least))));
            let infinite = _mm_and_si128(simd.at_least(normal, beyond), _mm_set1_epi32(0xff << 23));
            _mm_castsi128_ps(_mm_or_si128(_mm_or_si128(finite, infinite), sign))
        }
        unsafe fn repeat_pair(from: *const f32) -> __m128 { _mm_castpd_ps(_mm_set1_pd(from.cast::<f64>().read_unaligned())) }
        unsafe fn repeat_quad(from: *const f32) -> __m128 { _mm_loadu_ps(from) }
        unsafe fn load_bf16(from: *const bf16) -> __m128 { _mm_castsi128_ps(Self(()).raised(_mm_loadu_si64(from.cast()))) }
        unsafe fn load_i32(from: *const i32) -> __m128i { _mm_loadu_si128(from.cast()) }
        unsafe fn load_i16(from: *const i16) -> __m128i { _mm_srai_epi32::<16>(Self(()).raised(_mm_loadu_si64(from.cast()))) }
        unsafe fn load_i8(from: *const i8) -> __m128i {
            let x = _mm_loadu_si32(from.cast());
            _mm_srai_epi32::<24>(Self(()).raised(_mm_unpacklo_epi8(x, x)))
        }
        unsafe fn load_u8(from: *const u8) -> __m128i { _mm_unpacklo_epi16(Self(()).shorts(_mm_loadu_si32(from), false), _mm_setzero_si128()) }
        unsafe fn load_bytes(from: *const u8) -> __m128i { _mm_loadu_si128(from.cast()) }
        unsafe fn load_pieces(piece: impl Fn(usize) -> *const u8) -> __m128i { _mm_loadu_si128(piece(0).cast()) }
        unsafe fn add_to_shorts(sums: __m128i, from: *const u8, signed: bool) -> __m128i {
            _mm_add_epi16(sums, Self(()).shorts(_mm_loadu_si64(from), signed))
        }
        unsafe fn store_f32(to: *mut f32, x: __m128) { _mm_storeu_ps(to, x) }
        unsafe fn store_f16(to: *mut f16, x: __m128) {
            let (simd, [least, beyond]) = (Self(()), F16_RANGE);
            let size = _mm_min_ps(_mm_set1_ps(beyond), _mm_andnot_ps(_mm_set1_ps(-0.0), x));
            let bits = _mm_castps_si128(size);
            let odd = _mm_and_si128(_mm_srli_epi32::<13>(bits), _mm_set1_epi32(1));
            let normal = _mm_srli_epi32::<13>(_mm_add_epi32(bits, _mm_add_epi32(odd, _mm_set1_epi32(0xfff - REBIAS))));
            // Beside one half, the last place of an f32 is that of a subnormal f16.
            let subnormal = _mm_castps_si128(_mm_add_ps(size, _mm_set1_ps(0.5)));
            let number = _mm_slli_epi32::<16>(simd.choose(simd.at_least(bits, least), normal, subnormal));
            let sign = _mm_and_ps(x, _mm_set1_ps(-0.0));
            let sign_or_nan = _mm_castps_si128(_mm_or_ps(sign, _mm_cmpunord_ps(x, x)));
            _mm_storeu_si64(to.cast(), simd.upper_halves(_mm_or_si128(number, sign_or_nan)))
        }
        unsafe fn store_bf16(to: *mut bf16, x: __m128) {
            let bits = _mm_castps_si128(x);
            let odd = _mm_and_si128(_mm_srli_epi32::<16>(bits), _mm_set1_epi32(1));
            let rounded = _mm_add_epi32(bits, _mm_add_epi32(odd, _mm_set1_epi32(0x7fff)));
            _mm_storeu_si64(to.cast(), Self(()).upper_halves(_mm_or_si128(rounded, _mm_castps_si128(_mm_cmpunord_ps(x, x)))))
        }
        unsafe fn store_low_bytes(to: *mut u8, x: __m128i) {
            let bytes = _mm_and_si128(x, _mm_set1_epi32(0xff));
            _mm_storeu_si32(to, _mm_packus_epi16(_mm_packs_epi32(bytes, bytes), bytes))
        }
        unsafe fn store_even_bytes(to: *mut u8, x: __m128i) { _mm_storeu_si64(to, _mm_packus_epi16(_mm_and_si128(x, _mm_set1_epi16(0xff)), x)) }
        unsafe fn store_bytes(to: *mut u8, x: __m128i) { _mm_storeu_si128(to.cast(), x) }
    }
}

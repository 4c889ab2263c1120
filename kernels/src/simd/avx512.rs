//! AVX-512: sixteen lanes in thirty-two registers.

use std::arch::x86_64::*;

use half::{bf16, f16};
use kerntune_space::Isa;

use super::macros::{intrinsics, pinning, unroll};
use super::vector::{MAX_LANES, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

pinning!(pinned, __m512, "avx512f", zmm_reg, "/* {0} */");
pinning!(pinned_int, __m512i, "avx512f", zmm_reg, "/* {0} */");

/// The compiler would split the intrinsic into a multiplication and an addition, at twice the cost.
#[inline]
#[target_feature(enable = "avx512f,avx512vnni")]
fn dot_product(a: __m512i, b: __m512i, mut sum: __m512i) -> __m512i {
    // SAFETY: the instruction is enabled, and touches only these registers.
    unsafe {
        std::arch::asm!("vpdpwssd {}, {}, {}", inout(zmm_reg) sum, in(zmm_reg) a, in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags));
    }
    sum
}

impl Simd for Avx512 {
    const ISA: Isa = Isa::Avx512;
    type F = __m512;
    type I = __m512i;
    type B = __m512i;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,avx512vnni,avx2,fma,f16c")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(body) }
    }

    intrinsics! {
        fn splat(x: f32) -> __m512 { _mm512_set1_ps(x) }
        fn add(a: __m512, b: __m512) -> __m512 { _mm512_add_ps(a, b) }
        fn sub(a: __m512, b: __m512) -> __m512 { _mm512_sub_ps(a, b) }
        fn mul(a: __m512, b: __m512) -> __m512 { _mm512_mul_ps(a, b) }
        fn div(a: __m512, b: __m512) -> __m512 { _mm512_div_ps(a, b) }
        fn mul_add(a: __m512, b: __m512, c: __m512) -> __m512 { _mm512_fmadd_ps(a, b, c) }
        // x86's maximum and minimum give their second operand where either is NaN.
        fn at_least(x: __m512, low: __m512) -> __m512 { _mm512_max_ps(low, x) }
        fn at_most(x: __m512, high: __m512) -> __m512 { _mm512_min_ps(high, x) }
        fn max(a: __m512, b: __m512) -> __m512 { _mm512_mask_max_ps(a, _mm512_cmp_ps_mask::<_CMP_ORD_Q>(a, a), a, b) }
        fn low_bits_as_exponent(x: __m512) -> __m512 { _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(x))) }
        fn permute(x: __m512, from: __m512i) -> __m512 { _mm512_permutexvar_ps(from, x) }
        fn pick(a: __m512, b: __m512, from: __m512i) -> __m512 { _mm512_permutex2var_ps(a, from, b) }
        fn select(mask: __m512i, a: __m512, b: __m512) -> __m512 { _mm512_mask_blend_ps(_mm512_movepi32_mask(mask), b, a) }
        fn and(a: __m512, b: __m512) -> __m512 { _mm512_and_ps(a, b) }
        fn fold_pairs(a: __m512, b: __m512, op: impl Fn(__m512, __m512) -> __m512) -> __m512 {
            let even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
            op(_mm512_permutex2var_ps(a, even, b), _mm512_permutex2var_ps(a, _mm512_add_epi32(even, _mm512_set1_epi32(1)), b))
        }
        fn fence() { _mm_sfence() }
        fn transpose(rows: &mut [__m512; MAX_LANES]) {
            // Four perfect shuffles of the rows are their transpose.
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            unroll!(4, |_round| {
                let old = *rows;
                unroll!(8, |i| {
                    rows[2 * i] = _mm512_permutex2var_ps(old[i], low, old[i + 8]);
                    rows[2 * i + 1] = _mm512_permutex2var_ps(old[i], high, old[i + 8]);
                })
            })
        }

        fn splat_int(x: i32) -> __m512i { _mm512_set1_epi32(x) }
        fn add_int(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi32(a, b) }
        fn mul_add_short(a: __m512i, b: __m512i, c: __m512i) -> __m512i { dot_product(a, b, c) }
        fn to_float(x: __m512i) -> __m512 { _mm512_cvtepi32_ps(x) }
        fn round(x: __m512) -> __m512i { _mm512_cvtps_epi32(x) }

        fn pin(x: __m512) -> __m512 { pinned(x) }
        fn pin_int(x: __m512i) -> __m512i { pinned_int(x) }

        fn splat_byte(x: u8) -> __m512i { _mm512_set1_epi8(x as i8) }
        fn max_i8(a: __m512i, b: __m512i) -> __m512i { _mm512_max_epi8(a, b) }
        fn max_u8(a: __m512i, b: __m512i) -> __m512i { _mm512_max_epu8(a, b) }
        fn select_bytes(mask: __m512i, a: __m512i, b: __m512i) -> __m512i { _mm512_or_si512(_mm512_and_si512(mask, a), _mm512_andnot_si512(mask, b)) }
        fn zip(a: __m512i, b: __m512i, size: usize) -> [__m512i; 2] {
            match size {
                1 => [_mm512_unpacklo_epi8(a, b), _mm512_unpackhi_epi8(a, b)],
                _ => [_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b)],
            }
        }
        fn widen_bytes(x: __m512i, signed: bool) -> [__m512i; 2] {
            match signed {
                true => [_mm512_srai_epi16::<8>(_mm512_slli_epi16::<8>(x)), _mm512_srai_epi16::<8>(x)],
                false => [_mm512_and_si512(x, _mm512_set1_epi16(0xff)), _mm512_srli_epi16::<8>(x)],
            }
        }
        fn widen_shorts(x: __m512i) -> [__m512i; 2] { [_mm512_madd_epi16(x, _mm512_set1_epi32(1)), _mm512_srai_epi32::<16>(x)] }
        fn narrow_to_bytes(x: [[__m512i; 2]; 2]) -> __m512i {
            let even = _mm512_or_si512(_mm512_and_si512(x[0][0], _mm512_set1_epi32(0xff)), _mm512_slli_epi32::<16>(x[0][1]));
            let odd = _mm512_or_si512(_mm512_and_si512(x[1][0], _mm512_set1_epi32(0xff)), _mm512_slli_epi32::<16>(x[1][1]));
            _mm512_or_si512(_mm512_and_si512(even, _mm512_set1_epi16(0xff)), _mm512_slli_epi16::<8>(odd))
        }
        fn add_shorts(a: __m512i, b: __m512i) -> __m512i { _mm512_add_epi16(a, b) }
    }

    intrinsics! {
        unsafe fn load_f32(from: *const f32) -> __m512 { _mm512_loadu_ps(from) }
        unsafe fn load_f16(from: *const f16) -> __m512 { _mm512_cvtph_ps(_mm256_loadu_si256(from.cast())) }
        unsafe fn repeat_pair(from: *const f32) -> __m512 { _mm512_castpd_ps(_mm512_set1_pd(from.cast::<f64>().read_unaligned())) }
        unsafe fn repeat_quad(from: *const f32) -> __m512 { _mm512_broadcast_f32x4(_mm_loadu_ps(from)) }
        unsafe fn load_first(from: *const f32, count: usize) -> __m512 { _mm512_maskz_loadu_ps(((1u32 << count) - 1) as u16, from) }
        unsafe fn store_first(to: *mut f32, x: __m512, count: usize) { _mm512_mask_storeu_ps(to, ((1u32 << count) - 1) as u16, x) }
        unsafe fn load_bf16(from: *const bf16) -> __m512 {
            _mm512_castsi512_ps(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(_mm256_loadu_si256(from.cast()))))
        }
        unsafe fn load_i32(from: *const i32) -> __m512i { _mm512_loadu_si512(from.cast()) }
        unsafe fn load_i16(from: *const i16) -> __m512i { _mm512_cvtepi16_epi32(_mm256_loadu_si256(from.cast())) }
        unsafe fn load_i8(from: *const i8) -> __m512i { _mm512_cvtepi8_epi32(_mm_loadu_si128(from.cast())) }
        unsafe fn load_u8(from: *const u8) -> __m512i { _mm512_cvtepu8_epi32(_mm_loadu_si128(from.cast())) }
        unsafe fn load_bytes(from: *const u8) -> __m512i { _mm512_loadu_si512(from.cast()) }
        unsafe fn load_pieces(piece: impl Fn(usize) -> *const u8) -> __m512i {
            let low = _mm256_loadu2_m128i(piece(1).cast(), piece(0).cast());
            _mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), _mm256_loadu2_m128i(piece(3).cast(), piece(2).cast()))
        }
        unsafe fn add_to_shorts(sums: __m512i, from: *const u8, signed: bool) -> __m512i {
            let x = _mm256_loadu_si256(from.cast());
            _mm512_add_epi16(sums, if signed { _mm512_cvtepi8_epi16(x) } else { _mm512_cvtepu8_epi16(x) })
        }
        unsafe fn store_f32(to: *mut f32, x: __m512) { _mm512_storeu_ps(to, x) }
        unsafe fn store_f16(to: *mut f16, x: __m512) {
            _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x))
        }
        unsafe fn store_bf16(to: *mut bf16, x: __m512) {
            let bits = _mm512_castps_si512(x);
            let odd = _mm512_and_si512(_mm512_srli_epi32::<16>(bits), _mm512_set1_epi32(1));
            let half = _mm512_add_epi32(odd, _mm512_set1_epi32(0x7fff));
            let rounded = _mm512_mask_add_epi32(_mm512_set1_epi32(-1), _mm512_cmp_ps_mask::<_CMP_ORD_Q>(x, x), bits, half);
            _mm256_storeu_si256(to.cast(), _mm512_cvtepi32_epi16(_mm512_srli_epi32::<16>(rounded)))
        }
        unsafe fn store_low_bytes(to: *mut u8, x: __m512i) { _mm_storeu_si128(to.cast(), _mm512_cvtepi32_epi8(x)) }
        unsafe fn stream_bytes(to: *mut u8, x: __m512i) { _mm512_stream_si512(to.cast(), x) }
        unsafe fn store_even_bytes(to: *mut u8, x: __m512i) { _mm256_storeu_si256(to.cast(), _mm512_cvtepi16_epi8(x)) }
        unsafe fn store_bytes(to: *mut u8, x: __m512i) { _mm512_storeu_si512(to.cast(), x) }
    }
}

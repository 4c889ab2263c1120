//! AVX2: eight lanes in sixteen registers.

use std::arch::x86_64::*;

use half::{bf16, f16};
use kerntune_space::Isa;

use super::macros::{intrinsics, pinning, unroll};
use super::vector::{MAX_LANES, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

pinning!(pinned, __m256, "avx", ymm_reg, "/* {0} */");
pinning!(pinned_int, __m256i, "avx", ymm_reg, "/* {0} */");

impl Simd for Avx2 {
    const ISA: Isa = Isa::Avx2;
    type F = __m256;
    type I = __m256i;
    type B = __m256i;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        #[target_feature(enable = "avx2,fma,f16c")]
        fn enabled<R>(body: impl FnOnce() -> R) -> R {
            body()
        }
        // SAFETY: `self` proves that the CPU has these features.
        unsafe { enabled(body) }
    }

    intrinsics! {
        fn splat(x: f32) -> __m256 { _mm256_set1_ps(x) }
        fn add(a: __m256, b: __m256) -> __m256 { _mm256_add_ps(a, b) }
        fn sub(a: __m256, b: __m256) -> __m256 { _mm256_sub_ps(a, b) }
        fn mul(a: __m256, b: __m256) -> __m256 { _mm256_mul_ps(a, b) }
        fn div(a: __m256, b: __m256) -> __m256 { _mm256_div_ps(a, b) }
        fn mul_add(a: __m256, b: __m256, c: __m256) -> __m256 { _mm256_fmadd_ps(a, b, c) }
        // x86's maximum and minimum give their second operand where either is NaN.
        fn at_least(x: __m256, low: __m256) -> __m256 { _mm256_max_ps(low, x) }
        fn at_most(x: __m256, high: __m256) -> __m256 { _mm256_min_ps(high, x) }
        fn max(a: __m256, b: __m256) -> __m256 { _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps::<_CMP_UNORD_Q>(a, a)) }
        fn low_bits_as_exponent(x: __m256) -> __m256 { _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(x))) }
        fn permute(x: __m256, from: __m256i) -> __m256 { _mm256_permutevar8x32_ps(x, from) }
        fn pick(a: __m256, b: __m256, from: __m256i) -> __m256 {
            let second = _mm256_castsi256_ps(_mm256_slli_epi32::<28>(from));
            _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, from), _mm256_permutevar8x32_ps(b, from), second)
        }
        fn select(mask: __m256i, a: __m256, b: __m256) -> __m256 { _mm256_blendv_ps(b, a, _mm256_castsi256_ps(mask)) }
        fn and(a: __m256, b: __m256) -> __m256 { _mm256_and_ps(a, b) }
        fn unzip(a: __m256, b: __m256) -> [__m256; 2] { [_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b)] }
        fn reorder(x: __m256) -> __m256 { _mm256_castpd_ps(_mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(x))) }
        fn fold_pairs(a: __m256, b: __m256, op: impl Fn(__m256, __m256) -> __m256) -> __m256 {
            let halves = op(_mm256_shuffle_ps::<0x88>(a, b), _mm256_shuffle_ps::<0xdd>(a, b));
            _mm256_castpd_ps(_mm256_permute4x64_pd::<0xd8>(_mm256_castps_pd(halves)))
        }
        fn fence() { _mm_sfence() }
        fn transpose(rows: &mut [__m256; MAX_LANES]) {
            // Halves cross once; then each half is transposed by two perfect shuffles.
            unroll!(4, |i| {
                let (a, b) = (rows[i], rows[i + 4]);
                rows[i] = _mm256_permute2f128_ps::<0x20>(a, b);
                rows[i + 4] = _mm256_permute2f128_ps::<0x31>(a, b);
            });
            unroll!(4, |round| {
                let at = round / 2 * 4;
                let [a, b, c, d] = [rows[at], rows[at + 1], rows[at + 2], rows[at + 3]];
                rows[at] = _mm256_unpacklo_ps(a, c);
                rows[at + 1] = _mm256_unpackhi_ps(a, c);
                rows[at + 2] = _mm256_unpacklo_ps(b, d);
                rows[at + 3] = _mm256_unpackhi_ps(b, d);
            })
        }

        fn splat_int(x: i32) -> __m256i { _mm256_set1_epi32(x) }
        fn add_int(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi32(a, b) }
        fn mul_add_short(a: __m256i, b: __m256i, c: __m256i) -> __m256i { _mm256_add_epi32(c, _mm256_madd_epi16(a, b)) }
        fn to_float(x: __m256i) -> __m256 { _mm256_cvtepi32_ps(x) }
        fn round(x: __m256) -> __m256i { _mm256_cvtps_epi32(x) }

        fn pin(x: __m256) -> __m256 { pinned(x) }
        fn pin_int(x: __m256i) -> __m256i { pinned_int(x) }

        fn splat_byte(x: u8) -> __m256i { _mm256_set1_epi8(x as i8) }
        fn max_i8(a: __m256i, b: __m256i) -> __m256i { _mm256_max_epi8(a, b) }
        fn max_u8(a: __m256i, b: __m256i) -> __m256i { _mm256_max_epu8(a, b) }
        fn select_bytes(mask: __m256i, a: __m256i, b: __m256i) -> __m256i { _mm256_blendv_epi8(b, a, mask) }
        fn zip(a: __m256i, b: __m256i, size: usize) -> [__m256i; 2] {
            match size {
                1 => [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)],
                _ => [_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)],
            }
        }
        fn widen_bytes(x: __m256i, signed: bool) -> [__m256i; 2] {
            match signed {
                true => [_mm256_srai_epi16::<8>(_mm256_slli_epi16::<8>(x)), _mm256_srai_epi16::<8>(x)],
                false => [_mm256_and_si256(x, _mm256_set1_epi16(0xff)), _mm256_srli_epi16::<8>(x)],
            }
        }
        fn widen_shorts(x: __m256i) -> [__m256i; 2] { [_mm256_madd_epi16(x, _mm256_set1_epi32(1)), _mm256_srai_epi32::<16>(x)] }
        fn narrow_to_bytes(x: [[__m256i; 2]; 2]) -> __m256i {
            let even = _mm256_or_si256(_mm256_and_si256(x[0][0], _mm256_set1_epi32(0xff)), _mm256_slli_epi32::<16>(x[0][1]));
            let odd = _mm256_or_si256(_mm256_and_si256(x[1][0], _mm256_set1_epi32(0xff)), _mm256_slli_epi32::<16>(x[1][1]));
            _mm256_or_si256(_mm256_and_si256(even, _mm256_set1_epi16(0xff)), _mm256_slli_epi16::<8>(odd))
        }
        fn add_shorts(a: __m256i, b: __m256i) -> __m256i { _mm256_add_epi16(a, b) }
    }

    intrinsics! {
        unsafe fn load_f32(from: *const f32) -> __m256 { _mm256_loadu_ps(from) }
        unsafe fn load_f16(from: *const f16) -> __m256 { _mm256_cvtph_ps(_mm_loadu_si128(from.cast())) }
        unsafe fn repeat_pair(from: *const f32) -> __m256 { _mm256_castpd_ps(_mm256_set1_pd(from.cast::<f64>().read_unaligned())) }
        unsafe fn repeat_quad(from: *const f32) -> __m256 { _mm256_loadu2_m128(from, from) }
        unsafe fn load_first(from: *const f32, count: usize) -> __m256 { _mm256_maskload_ps(from, Self(()).lanes_below(count)) }
        unsafe fn store_first(to: *mut f32, x: __m256, count: usize) {
            // A masked store takes AMD's CPUs dozens of steps.
            if count >= 8 {
                return _mm256_storeu_ps(to, x);
            }
            let (mut to, mut rest) = (to, _mm256_castps256_ps128(x));
            if count & 4 != 0 {
                _mm_storeu_ps(to, rest);
                (to, rest) = (to.add(4), _mm256_extractf128_ps::<1>(x));
            }
            if count & 2 != 0 {
                _mm_storeu_si64(to.cast(), _mm_castps_si128(rest));
                (to, rest) = (to.add(2), _mm_movehl_ps(rest, rest));
            }
            if count & 1 != 0 {
                to.write_unaligned(_mm_cvtss_f32(rest));
            }
        }
        unsafe fn load_bf16(from: *const bf16) -> __m256 {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(_mm_loadu_si128(from.cast()))))
        }
        unsafe fn load_i32(from: *const i32) -> __m256i { _mm256_loadu_si256(from.cast()) }
        unsafe fn load_i16(from: *const i16) -> __m256i { _mm256_cvtepi16_epi32(_mm_loadu_si128(from.cast())) }
        unsafe fn load_i8(from: *const i8) -> __m256i { _mm256_cvtepi8_epi32(_mm_loadu_si64(from.cast())) }
        unsafe fn load_u8(from: *const u8) -> __m256i { _mm256_cvtepu8_epi32(_mm_loadu_si64(from)) }
        unsafe fn load_bytes(from: *const u8) -> __m256i { _mm256_loadu_si256(from.cast()) }
        unsafe fn load_pieces(piece: impl Fn(usize) -> *const u8) -> __m256i { _mm256_loadu2_m128i(piece(1).cast(), piece(0).cast()) }
        unsafe fn add_to_shorts(sums: __m256i, from: *const u8, signed: bool) -> __m256i {
            let x = _mm_loadu_si128(from.cast());
            _mm256_add_epi16(sums, if signed { _mm256_cvtepi8_epi16(x) } else { _mm256_cvtepu8_epi16(x) })
        }
        unsafe fn store_f32(to: *mut f32, x: __m256) { _mm256_storeu_ps(to, x) }
        unsafe fn store_f16(to: *mut f16, x: __m256) {
            _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(x))
        }
        unsafe fn store_bf16(to: *mut bf16, x: __m256) {
            let bits = _mm256_castps_si256(x);
            let odd = _mm256_and_si256(_mm256_srli_epi32::<16>(bits), _mm256_set1_epi32(1));
            let rounded = _mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7fff)));
            let nan = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_UNORD_Q>(x, x));
            let halves = _mm256_srli_epi32::<16>(_mm256_or_si256(rounded, nan));
            _mm_storeu_si128(to.cast(), _mm_packus_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves)))
        }
        unsafe fn store_low_bytes(to: *mut u8, x: __m256i) {
            let bytes = _mm256_shuffle_epi8(x, _mm256_set1_epi32(0x0c08_0400));
            _mm_storeu_si64(to, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes)))
        }
        unsafe fn stream_bytes(to: *mut u8, x: __m256i) { _mm256_stream_si256(to.cast(), x) }
        unsafe fn store_even_bytes(to: *mut u8, x: __m256i) {
            let even = _mm256_and_si256(x, _mm256_set1_epi16(0xff));
            _mm_storeu_si128(to.cast(), _mm_packus_epi16(_mm256_castsi256_si128(even), _mm256_extracti128_si256::<1>(even)))
        }
        unsafe fn store_bytes(to: *mut u8, x: __m256i) { _mm256_storeu_si256(to.cast(), x) }
    }
}

//! NEON: four lanes in thirty-two registers.

use std::arch::aarch64::*;
use std::arch::asm;

use half::{bf16, f16};
use kerntune_space::Isa;

use super::macros::{intrinsics, pinning, unroll};
use super::vector::{MAX_LANES, Simd};

#[derive(Clone, Copy)]
pub(crate) struct Neon(());

pinning!(pinned, float32x4_t, "neon", vreg, "/* {0:v} */");
pinning!(pinned_int, int32x4_t, "neon", vreg, "/* {0:v} */");

impl Simd for Neon {
    const ISA: Isa = Isa::Neon;
    type F = float32x4_t;
    type I = int32x4_t;
    type B = uint8x16_t;

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self(())
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn splat(x: f32) -> float32x4_t { vdupq_n_f32(x) }
        fn add(a: float32x4_t, b: float32x4_t) -> float32x4_t { vaddq_f32(a, b) }
        fn sub(a: float32x4_t, b: float32x4_t) -> float32x4_t { vsubq_f32(a, b) }
        fn mul(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmulq_f32(a, b) }
        fn div(a: float32x4_t, b: float32x4_t) -> float32x4_t { vdivq_f32(a, b) }
        fn mul_add(a: float32x4_t, b: float32x4_t, c: float32x4_t) -> float32x4_t { vfmaq_f32(c, a, b) }
        fn at_least(x: float32x4_t, low: float32x4_t) -> float32x4_t { vmaxq_f32(low, x) }
        fn at_most(x: float32x4_t, high: float32x4_t) -> float32x4_t { vminq_f32(high, x) }
        fn max(a: float32x4_t, b: float32x4_t) -> float32x4_t { vmaxq_f32(a, b) }
        fn low_bits_as_exponent(x: float32x4_t) -> float32x4_t { vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(x))) }
        fn permute(x: float32x4_t, from: int32x4_t) -> float32x4_t {
            let bytes = vmlaq_n_s32(vdupq_n_s32(0x0302_0100), from, 0x0404_0404);
            vreinterpretq_f32_u8(vqtbl1q_u8(vreinterpretq_u8_f32(x), vreinterpretq_u8_s32(bytes)))
        }
        fn pick(a: float32x4_t, b: float32x4_t, from: int32x4_t) -> float32x4_t {
            let bytes = vreinterpretq_u8_s32(vmlaq_n_s32(vdupq_n_s32(0x0302_0100), from, 0x0404_0404));
            vreinterpretq_f32_u8(vqtbl2q_u8(uint8x16x2_t(vreinterpretq_u8_f32(a), vreinterpretq_u8_f32(b)), bytes))
        }
        fn select(mask: int32x4_t, a: float32x4_t, b: float32x4_t) -> float32x4_t { vbslq_f32(vreinterpretq_u32_s32(mask), a, b) }
        fn and(a: float32x4_t, b: float32x4_t) -> float32x4_t {
            vreinterpretq_f32_u32(vandq_u32(vreinterpretq_u32_f32(a), vreinterpretq_u32_f32(b)))
        }
        fn fold_pairs(a: float32x4_t, b: float32x4_t, op: impl Fn(float32x4_t, float32x4_t) -> float32x4_t) -> float32x4_t {
            op(vuzp1q_f32(a, b), vuzp2q_f32(a, b))
        }
        fn transpose(rows: &mut [float32x4_t; MAX_LANES]) {
            unroll!(2, |_round| {
                let [a, b, c, d] = [rows[0], rows[1], rows[2], rows[3]];
                rows[..4].copy_from_slice(&[vzip1q_f32(a, c), vzip2q_f32(a, c), vzip1q_f32(b, d), vzip2q_f32(b, d)]);
            })
        }

        fn splat_int(x: i32) -> int32x4_t { vdupq_n_s32(x) }
        fn add_int(a: int32x4_t, b: int32x4_t) -> int32x4_t { vaddq_s32(a, b) }
        fn mul_add_short(a: int32x4_t, b: int32x4_t, c: int32x4_t) -> int32x4_t { vmlal_s16(c, vmovn_s32(a), vmovn_s32(b)) }
        fn to_float(x: int32x4_t) -> float32x4_t { vcvtq_f32_s32(x) }
        fn round(x: float32x4_t) -> int32x4_t { vcvtnq_s32_f32(x) }

        fn pin(x: float32x4_t) -> float32x4_t { pinned(x) }
        fn pin_int(x: int32x4_t) -> int32x4_t { pinned_int(x) }

        fn splat_byte(x: u8) -> uint8x16_t { vdupq_n_u8(x) }
        fn max_i8(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t {
            vreinterpretq_u8_s8(vmaxq_s8(vreinterpretq_s8_u8(a), vreinterpretq_s8_u8(b)))
        }
        fn max_u8(a: uint8x16_t, b: uint8x16_t) -> uint8x16_t { vmaxq_u8(a, b) }
        fn select_bytes(mask: uint8x16_t, a: uint8x16_t, b: uint8x16_t) -> uint8x16_t { vbslq_u8(mask, a, b) }
        fn zip(a: uint8x16_t, b: uint8x16_t, size: usize) -> [uint8x16_t; 2] {
            let (c, d) = (vreinterpretq_u32_u8(a), vreinterpretq_u32_u8(b));
            match size {
                1 => [vzip1q_u8(a, b), vzip2q_u8(a, b)],
                _ => [vreinterpretq_u8_u32(vzip1q_u32(c, d)), vreinterpretq_u8_u32(vzip2q_u32(c, d))],
            }
        }
        fn widen_bytes(x: uint8x16_t, signed: bool) -> [int32x4_t; 2] {
            let y = vreinterpretq_s8_u8(x);
            match signed {
                true => [vreinterpretq_s32_s16(vmovl_s8(vget_low_s8(y))), vreinterpretq_s32_s16(vmovl_high_s8(y))],
                false => [vreinterpretq_s32_u16(vmovl_u8(vget_low_u8(x))), vreinterpretq_s32_u16(vmovl_high_u8(x))],
            }
        }
        fn widen_shorts(x: int32x4_t) -> [int32x4_t; 2] {
            let x = vreinterpretq_s16_s32(x);
            [vmovl_s16(vget_low_s16(x)), vmovl_high_s16(x)]
        }
        fn narrow_to_bytes(x: [[int32x4_t; 2]; 2]) -> uint8x16_t {
            let (low, high) = (vmovn_high_s32(vmovn_s32(x[0][0]), x[0][1]), vmovn_high_s32(vmovn_s32(x[1][0]), x[1][1]));
            vreinterpretq_u8_s8(vmovn_high_s16(vmovn_s16(low), high))
        }
        fn add_shorts(a: int32x4_t, b: int32x4_t) -> int32x4_t { vreinterpretq_s32_s16(vaddq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b))) }
    }

    intrinsics! {
        unsafe fn load_f32(from: *const f32) -> float32x4_t { vld1q_f32(from) }
        // Every AArch64 CPU converts half floats, but the intrinsics ask for the optional arithmetic too.
        unsafe fn load_f16(from: *const f16) -> float32x4_t {
            let x;
            asm!("fcvtl {0:v}.4s, {1:v}.4h", out(vreg) x, in(vreg) vld1_u16(from.cast()), options(pure, nomem, nostack));
            x
        }
        unsafe fn repeat_pair(from: *const f32) -> float32x4_t { vreinterpretq_f32_f64(vdupq_n_f64(from.cast::<f64>().read_unaligned())) }
        unsafe fn repeat_quad(from: *const f32) -> float32x4_t { vld1q_f32(from) }
        unsafe fn load_bf16(from: *const bf16) -> float32x4_t { vreinterpretq_f32_u32(vshll_n_u16::<16>(vld1_u16(from.cast()))) }
        unsafe fn load_i32(from: *const i32) -> int32x4_t { vld1q_s32(from) }
        unsafe fn load_i16(from: *const i16) -> int32x4_t { vmovl_s16(vld1_s16(from)) }
        unsafe fn load_i8(from: *const i8) -> int32x4_t {
            vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(from.cast::<u32>().read_unaligned().into()))))
        }
        unsafe fn load_u8(from: *const u8) -> int32x4_t {
            vreinterpretq_s32_u32(vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(from.cast::<u32>().read_unaligned().into())))))
        }
        unsafe fn load_bytes(from: *const u8) -> uint8x16_t { vld1q_u8(from) }
        unsafe fn load_pieces(piece: impl Fn(usize) -> *const u8) -> uint8x16_t { vld1q_u8(piece(0)) }
        unsafe fn add_to_shorts(sums: uint8x16_t, from: *const u8, signed: bool) -> uint8x16_t {
            if signed {
                vreinterpretq_u8_s16(vaddw_s8(vreinterpretq_s16_u8(sums), vld1_s8(from.cast())))
            } else {
                vreinterpretq_u8_u16(vaddw_u8(vreinterpretq_u16_u8(sums), vld1_u8(from)))
            }
        }
        unsafe fn store_f32(to: *mut f32, x: float32x4_t) { vst1q_f32(to, x) }
        unsafe fn store_f16(to: *mut f16, x: float32x4_t) {
            let halves: uint16x4_t;
            asm!("fcvtn {0:v}.4h, {1:v}.4s", out(vreg) halves, in(vreg) x, options(pure, nomem, nostack));
            vst1_u16(to.cast(), halves)
        }
        unsafe fn store_bf16(to: *mut bf16, x: float32x4_t) {
            let bits = vreinterpretq_u32_f32(x);
            let odd = vandq_u32(vshrq_n_u32::<16>(bits), vdupq_n_u32(1));
            let rounded = vaddq_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7fff)));
            vst1_u16(to.cast(), vshrn_n_u32::<16>(vornq_u32(rounded, vceqq_f32(x, x))))
        }
        unsafe fn store_low_bytes(to: *mut u8, x: int32x4_t) {
            let halves = vmovn_s32(x);
            to.cast::<u32>().write_unaligned(vget_lane_u32::<0>(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(halves, halves)))))
        }
        unsafe fn store_even_bytes(to: *mut u8, x: uint8x16_t) { vst1_u8(to, vmovn_u16(vreinterpretq_u16_u8(x))) }
        unsafe fn store_bytes(to: *mut u8, x: uint8x16_t) { vst1q_u8(to, x) }
    }
}

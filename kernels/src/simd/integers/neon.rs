//! Integer operations and dot products on AArch64.

use std::arch::aarch64::*;
use std::arch::asm;

use super::{Dot, Integers};
use crate::simd::Neon;
use crate::simd::macros::intrinsics;

impl Integers for Neon {
    intrinsics! {
        fn sub_int(a: int32x4_t, b: int32x4_t) -> int32x4_t { vsubq_s32(a, b) }
        fn mul_int(a: int32x4_t, b: int32x4_t) -> int32x4_t { vmulq_s32(a, b) }
        fn xor(a: int32x4_t, b: int32x4_t) -> int32x4_t { veorq_s32(a, b) }
        fn shift_left(x: int32x4_t, bits: i32) -> int32x4_t { vshlq_s32(x, vdupq_n_s32(bits)) }
        fn shift_right(x: int32x4_t, bits: i32) -> int32x4_t { vshlq_s32(x, vdupq_n_s32(-bits)) }
        fn sub_shorts(a: int32x4_t, b: int32x4_t) -> int32x4_t { vreinterpretq_s32_s16(vsubq_s16(vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b))) }
        fn dot_shorts(a: int32x4_t, b: int32x4_t, sum: int32x4_t) -> int32x4_t {
            let (a, b) = (vreinterpretq_s16_s32(a), vreinterpretq_s16_s32(b));
            vaddq_s32(sum, vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)))
        }
        fn narrow(x: [float32x4_t; 4], zero: int32x4_t, low: int32x4_t) -> int32x4_t {
            let zero = vreinterpretq_s16_s32(zero);
            let first = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(x[0])), vcvtnq_s32_f32(x[1])), zero);
            let second = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(vcvtnq_s32_f32(x[2])), vcvtnq_s32_f32(x[3])), zero);
            vreinterpretq_s32_u8(vmaxq_u8(vqmovun_high_s16(vqmovun_s16(first), second), vreinterpretq_u8_s32(low)))
        }
    }

    intrinsics! {
        unsafe fn load_shorts(from: *const u8, signed: bool) -> int32x4_t {
            if signed { vreinterpretq_s32_s16(vmovl_s8(vld1_s8(from.cast()))) } else { vreinterpretq_s32_u16(vmovl_u8(vld1_u8(from))) }
        }
        unsafe fn store_int(to: *mut i32, x: int32x4_t) { vst1q_u8(to.cast(), vreinterpretq_u8_s32(x)) }
    }
}

/// Arm's product of signed bytes.
pub(crate) struct Sdot;

impl Dot for Sdot {
    type Simd = Neon;
    const DEPTH: usize = 4;
    const SIGNED: bool = true;

    #[inline(always)]
    unsafe fn dot(_: Neon, input: int32x4_t, weights: int32x4_t, mut sum: int32x4_t) -> int32x4_t {
        // SAFETY: the caller vouches for the instruction, which touches only these registers. Its intrinsic is unstable.
        unsafe {
            asm!(
                ".arch_extension dotprod",
                "sdot {0:v}.4s, {1:v}.16b, {2:v}.16b",
                inout(vreg) sum, in(vreg) input, in(vreg) weights,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        sum
    }
}

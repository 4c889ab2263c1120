//! Integer operations on arrays.

use std::array::from_fn;

use bytemuck::cast;

use super::Integers;
use crate::simd::Portable;
use crate::simd::macros::intrinsics;

#[inline(always)]
fn each_short<const N: usize>(a: [i32; N], b: [i32; N], op: impl Fn(i16, i16) -> i16) -> [i32; N] {
    from_fn(|i| {
        let (a, b): ([i16; 2], [i16; 2]) = (cast(a[i]), cast(b[i]));
        cast([op(a[0], b[0]), op(a[1], b[1])])
    })
}

#[expect(unused_unsafe, reason = "the macro serves real intrinsics too")]
impl<const N: usize> Integers for Portable<N> {
    intrinsics! {
        fn sub_int(a: [i32; N], b: [i32; N]) -> [i32; N] { from_fn(|i| a[i].wrapping_sub(b[i])) }
        fn mul_int(a: [i32; N], b: [i32; N]) -> [i32; N] { from_fn(|i| a[i].wrapping_mul(b[i])) }
        fn xor(a: [i32; N], b: [i32; N]) -> [i32; N] { from_fn(|i| a[i] ^ b[i]) }
        fn shift_left(x: [i32; N], bits: i32) -> [i32; N] { x.map(|x| x << bits) }
        fn shift_right(x: [i32; N], bits: i32) -> [i32; N] { x.map(|x| x >> bits) }
        fn sub_shorts(a: [i32; N], b: [i32; N]) -> [i32; N] { each_short(a, b, i16::wrapping_sub) }
        fn dot_shorts(a: [i32; N], b: [i32; N], sum: [i32; N]) -> [i32; N] {
            from_fn(|i| sum[i].wrapping_add((a[i] >> 16) * (b[i] >> 16)).wrapping_add(i32::from(a[i] as i16) * i32::from(b[i] as i16)))
        }
        fn narrow(x: [[f32; N]; 4], zero: [i32; N], low: [i32; N]) -> [i32; N] {
            let byte = |x: f32| ((x.round_ties_even() + f32::from(zero[0] as i16)) as u8).max(low[0] as u8);
            from_fn(|i| i32::from_ne_bytes(from_fn(|j| byte(x.as_flattened()[4 * i + j]))))
        }
    }

    intrinsics! {
        unsafe fn load_shorts(from: *const u8, signed: bool) -> [i32; N] {
            let short = |at: usize| if signed { i16::from(from.add(at).read() as i8) } else { from.add(at).read().into() };
            from_fn(|i| cast([short(2 * i), short(2 * i + 1)]))
        }
        unsafe fn store_int(to: *mut i32, x: [i32; N]) { to.cast::<[i32; N]>().write_unaligned(x) }
    }
}

//! Vectors as arrays, for the compiler to map onto whatever every CPU of the architecture has.

use std::array::from_fn;

use half::{bf16, f16};
use kerntune_space::Isa;

use super::macros::intrinsics;
use super::vector::{MAX_LANES, Simd};

/// Four lanes are the baseline, except on x86-64. Tests also take sixteen, to run AVX-512's schedules on any CPU.
#[derive(Clone, Copy)]
pub(crate) struct Portable<const N: usize>;

#[inline(always)]
fn zip<T: Copy, const N: usize>(a: [T; N], b: [T; N], op: impl Fn(T, T) -> T) -> [T; N] {
    from_fn(|i| op(a[i], b[i]))
}

#[inline(always)]
fn bytes<const N: usize>(byte: impl Fn(usize) -> u8) -> [[u8; N]; 4] {
    from_fn(|i| from_fn(|j| byte(N * i + j)))
}

#[expect(unused_unsafe, reason = "the macro serves real intrinsics too")]
impl<const N: usize> Simd for Portable<N> {
    const ISA: Isa = if N == 16 { Isa::Avx512 } else { Isa::Baseline };
    type F = [f32; N];
    type I = [i32; N];
    type B = [[u8; N]; 4];

    #[inline(always)]
    unsafe fn assume() -> Self {
        Self
    }

    #[inline(always)]
    fn enter<R>(self, body: impl FnOnce() -> R) -> R {
        body()
    }

    intrinsics! {
        fn splat(x: f32) -> [f32; N] { [x; N] }
        fn add(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| a + b) }
        fn sub(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| a - b) }
        fn mul(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| a * b) }
        fn div(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| a / b) }
        fn mul_add(a: [f32; N], b: [f32; N], c: [f32; N]) -> [f32; N] { from_fn(|i| a[i] * b[i] + c[i]) }
        fn at_least(x: [f32; N], low: [f32; N]) -> [f32; N] { zip(x, low, |x, low| if x < low { low } else { x }) }
        fn at_most(x: [f32; N], high: [f32; N]) -> [f32; N] { zip(x, high, |x, high| if x > high { high } else { x }) }
        fn max(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| if (a > b) | a.is_nan() { a } else { b }) }
        fn low_bits_as_exponent(x: [f32; N]) -> [f32; N] { x.map(|x| f32::from_bits(x.to_bits() << 23)) }
        fn permute(x: [f32; N], from: [i32; N]) -> [f32; N] { from_fn(|i| x[from[i] as usize % N]) }
        fn pick(a: [f32; N], b: [f32; N], from: [i32; N]) -> [f32; N] { from.map(|i| [a, b].as_flattened()[i as usize % (2 * N)]) }
        fn select(mask: [i32; N], a: [f32; N], b: [f32; N]) -> [f32; N] { from_fn(|i| f32::from_bits(a[i].to_bits() & mask[i] as u32 | b[i].to_bits() & !mask[i] as u32)) }
        fn and(a: [f32; N], b: [f32; N]) -> [f32; N] { zip(a, b, |a, b| f32::from_bits(a.to_bits() & b.to_bits())) }
        fn fold_pairs(a: [f32; N], b: [f32; N], op: impl Fn([f32; N], [f32; N]) -> [f32; N]) -> [f32; N] {
            let lane = |i: usize| if i < N { a[i] } else { b[i - N] };
            op(from_fn(|i| lane(2 * i)), from_fn(|i| lane(2 * i + 1)))
        }
        fn transpose(rows: &mut [[f32; N]; MAX_LANES]) {
            let old = *rows;
            for (i, row) in rows[..N].iter_mut().enumerate() {
                *row = from_fn(|j| old[j][i]);
            }
        }

        fn splat_int(x: i32) -> [i32; N] { [x; N] }
        fn add_int(a: [i32; N], b: [i32; N]) -> [i32; N] { zip(a, b, i32::wrapping_add) }
        fn mul_add_short(a: [i32; N], b: [i32; N], c: [i32; N]) -> [i32; N] {
            from_fn(|i| c[i].wrapping_add(i32::from(a[i] as i16) * i32::from(b[i] as i16)))
        }
        fn to_float(x: [i32; N]) -> [f32; N] { from_fn(|i| x[i] as f32) }
        fn round(x: [f32; N]) -> [i32; N] {
            // At this size an f32 has no fraction, so the addition rounds. Callers stay below 2^22.
            const WHOLE: f32 = 1.5 * (1 << 23) as f32;
            from_fn(|i| (x[i] + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()) as i32)
        }

        fn splat_byte(x: u8) -> [[u8; N]; 4] { [[x; N]; 4] }
        fn max_i8(a: [[u8; N]; 4], b: [[u8; N]; 4]) -> [[u8; N]; 4] {
            zip(a, b, |a, b| zip(a, b, |a, b| (a as i8).max(b as i8) as u8))
        }
        fn max_u8(a: [[u8; N]; 4], b: [[u8; N]; 4]) -> [[u8; N]; 4] { zip(a, b, |a, b| zip(a, b, u8::max)) }
        fn select_bytes(mask: [[u8; N]; 4], a: [[u8; N]; 4], b: [[u8; N]; 4]) -> [[u8; N]; 4] { from_fn(|i| from_fn(|j| mask[i][j] & a[i][j] | !mask[i][j] & b[i][j])) }
        fn zip(a: [[u8; N]; 4], b: [[u8; N]; 4], size: usize) -> [[[u8; N]; 4]; 2] {
            let both = [a.as_flattened(), b.as_flattened()];
            from_fn(|half| bytes(|i| both[i / size % 2][i / 16 * 16 + 8 * half + i % 16 / (2 * size) * size + i % size]))
        }
        fn widen_bytes(x: [[u8; N]; 4], signed: bool) -> [[i32; N]; 2] {
            let widen = |x: u8| if signed { i32::from(x as i8) } else { x.into() };
            from_fn(|half| zip(x[2 * half].map(widen), x[2 * half + 1].map(widen), |low, high| low & 0xffff | high << 16))
        }
        fn widen_shorts(x: [i32; N]) -> [[i32; N]; 2] { [x.map(|x| x << 16 >> 16), x.map(|x| x >> 16)] }
        fn narrow_to_bytes(x: [[[i32; N]; 2]; 2]) -> [[u8; N]; 4] { from_fn(|i| x[i / 2][i % 2].map(|x| x as u8)) }
        fn add_shorts(a: [i32; N], b: [i32; N]) -> [i32; N] { zip(a, b, |a, b| a.wrapping_add(b) & 0xffff | ((a >> 16) + (b >> 16)) << 16) }
    }

    intrinsics! {
        unsafe fn load_f32(from: *const f32) -> [f32; N] { from.cast::<[f32; N]>().read() }
        unsafe fn load_f16(from: *const f16) -> [f32; N] { from_fn(|i| from.add(i).read().to_f32_const()) }
        unsafe fn repeat_pair(from: *const f32) -> [f32; N] { from_fn(|i| from.add(i % 2).read()) }
        unsafe fn repeat_quad(from: *const f32) -> [f32; N] { from_fn(|i| from.add(i % 4).read()) }
        unsafe fn load_bf16(from: *const bf16) -> [f32; N] { from_fn(|i| f32::from_bits(u32::from(from.add(i).read().to_bits()) << 16)) }
        unsafe fn load_i32(from: *const i32) -> [i32; N] { from.cast::<[i32; N]>().read() }
        unsafe fn load_i16(from: *const i16) -> [i32; N] { from_fn(|i| from.add(i).read().into()) }
        unsafe fn load_i8(from: *const i8) -> [i32; N] { from_fn(|i| from.add(i).read().into()) }
        unsafe fn load_u8(from: *const u8) -> [i32; N] { from_fn(|i| from.add(i).read().into()) }
        unsafe fn load_bytes(from: *const u8) -> [[u8; N]; 4] { from.cast::<[[u8; N]; 4]>().read() }
        unsafe fn load_pieces(piece: impl Fn(usize) -> *const u8) -> [[u8; N]; 4] { bytes(|i| piece(i / 16).add(i % 16).read()) }
        unsafe fn add_to_shorts(sums: [[u8; N]; 4], from: *const u8, signed: bool) -> [[u8; N]; 4] {
            let (sums, x) = ((&raw const sums).cast::<[[i16; N]; 2]>().read_unaligned(), from.cast::<[[u8; N]; 2]>().read());
            let add = |sum: i16, x: u8| sum.wrapping_add(if signed { (x as i8).into() } else { x.into() });
            let sums: [[i16; N]; 2] = from_fn(|half| from_fn(|i| add(sums[half][i], x[half][i])));
            (&raw const sums).cast::<[[u8; N]; 4]>().read()
        }
        unsafe fn store_f32(to: *mut f32, x: [f32; N]) { to.cast::<[f32; N]>().write(x) }
        unsafe fn store_f16(to: *mut f16, x: [f32; N]) { to.cast::<[f16; N]>().write(x.map(f16::from_f32_const)) }
        unsafe fn store_bf16(to: *mut bf16, x: [f32; N]) { to.cast::<[bf16; N]>().write(x.map(bf16::from_f32)) }
        unsafe fn store_low_bytes(to: *mut u8, x: [i32; N]) { to.cast::<[u8; N]>().write(from_fn(|i| x[i] as u8)) }
        unsafe fn store_even_bytes(to: *mut u8, x: [[u8; N]; 4]) {
            to.cast::<[[u8; N]; 2]>().write(from_fn(|i| from_fn(|j| x.as_flattened()[2 * (i * N + j)])))
        }
        unsafe fn store_bytes(to: *mut u8, x: [[u8; N]; 4]) { to.cast::<[[u8; N]; 4]>().write(x) }
    }
}

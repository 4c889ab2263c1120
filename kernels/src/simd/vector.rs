//! The operations that every instruction set has.

use half::{bf16, f16};
use kerntune_space::{Dtype, Element, Isa};

/// The most 32-bit lanes in any vector.
pub(crate) const MAX_LANES: usize = 16;

static EDGES: [[i32; MAX_LANES]; 3] = [[0; MAX_LANES], [-1; MAX_LANES], [0; MAX_LANES]];

/// An instruction set. Each load and store needs a whole vector of valid elements, at any alignment.
pub(crate) trait Simd: Copy + Send + Sync + 'static {
    /// The instruction set whose schedules this runs.
    const ISA: Isa;
    const LANES: usize = Self::ISA.lanes();
    const REGISTERS: usize = if matches!(Self::ISA, Isa::Avx512 | Isa::Neon) {
        32
    } else {
        16
    };
    /// `LANES` of `f32`.
    type F: Copy;
    /// `LANES` of `i32`.
    type I: Copy;
    /// `4 * LANES` bytes.
    type B: Copy;

    /// # Safety
    /// The CPU must have the instruction set.
    unsafe fn assume() -> Self;
    /// Runs `body` in a function of its own that may use the instructions.
    fn enter<R>(self, body: impl FnOnce() -> R) -> R;

    fn splat(self, x: f32) -> Self::F;
    fn add(self, a: Self::F, b: Self::F) -> Self::F;
    fn sub(self, a: Self::F, b: Self::F) -> Self::F;
    fn mul(self, a: Self::F, b: Self::F) -> Self::F;
    fn div(self, a: Self::F, b: Self::F) -> Self::F;
    /// `a * b + c`.
    fn mul_add(self, a: Self::F, b: Self::F, c: Self::F) -> Self::F;
    /// A NaN in `x` stays.
    fn at_least(self, x: Self::F, low: Self::F) -> Self::F;
    /// A NaN in `x` stays.
    fn at_most(self, x: Self::F, high: Self::F) -> Self::F;
    /// A NaN in `x` stays.
    #[inline(always)]
    fn clamp(self, x: Self::F, low: Self::F, high: Self::F) -> Self::F {
        self.at_most(self.at_least(x, low), high)
    }
    /// NaN where either is.
    fn max(self, a: Self::F, b: Self::F) -> Self::F;
    /// The power of two whose biased exponent is the low byte of each lane.
    fn low_bits_as_exponent(self, x: Self::F) -> Self::F;
    /// Lane `i` becomes lane `from[i]`, which is below `LANES`.
    fn permute(self, x: Self::F, from: Self::I) -> Self::F;
    /// Lane `i` becomes lane `from[i]` of `a` and then `b`, which is below `2 * LANES`.
    fn pick(self, a: Self::F, b: Self::F, from: Self::I) -> Self::F;
    /// `a` in the lanes where `mask` is -1, and `b` where it is 0.
    fn select(self, mask: Self::I, a: Self::F, b: Self::F) -> Self::F;
    /// Applies `op`, which works lane by lane, to each pair of neighbours in `a` and then in `b`.
    fn fold_pairs(
        self,
        a: Self::F,
        b: Self::F,
        op: impl Fn(Self::F, Self::F) -> Self::F,
    ) -> Self::F;
    /// The even lanes of `a` and `b`, and the odd ones, in an order that [`reorder`](Self::reorder) puts right.
    #[inline(always)]
    fn unzip(self, a: Self::F, b: Self::F) -> [Self::F; 2] {
        let even = self.fold_pairs(
            a,
            b,
            #[inline(always)]
            |even, _| even,
        );
        [
            even,
            self.fold_pairs(
                a,
                b,
                #[inline(always)]
                |_, odd| odd,
            ),
        ]
    }
    /// From the order of [`unzip`](Self::unzip) to the plain one, or back.
    #[inline(always)]
    fn reorder(self, x: Self::F) -> Self::F {
        x
    }
    /// The bits that both have.
    fn and(self, a: Self::F, b: Self::F) -> Self::F;
    /// Transposes the first `LANES` vectors.
    fn transpose(self, rows: &mut [Self::F; MAX_LANES]);

    fn splat_int(self, x: i32) -> Self::I;
    fn add_int(self, a: Self::I, b: Self::I) -> Self::I;
    /// `a * b + c`, where `a` fits 16 bits and `b` is an `i16` under a zero upper half.
    fn mul_add_short(self, a: Self::I, b: Self::I, c: Self::I) -> Self::I;
    fn to_float(self, x: Self::I) -> Self::F;
    /// To nearest, ties to even, for magnitudes below 2^22.
    fn round(self, x: Self::F) -> Self::I;

    /// The same value, which the optimiser must have computed by this point.
    #[inline(always)]
    fn pin(self, x: Self::F) -> Self::F {
        x
    }
    #[inline(always)]
    fn pin_int(self, x: Self::I) -> Self::I {
        x
    }

    fn splat_byte(self, x: u8) -> Self::B;
    fn max_i8(self, a: Self::B, b: Self::B) -> Self::B;
    fn max_u8(self, a: Self::B, b: Self::B) -> Self::B;
    /// `a` in the bytes where `mask` is 255, and `b` where it is 0.
    fn select_bytes(self, mask: Self::B, a: Self::B, b: Self::B) -> Self::B;
    /// Within each 16 bytes, the elements of `a` and `b` in turn: their first halves, then their second. `size` is 1 or 4.
    fn zip(self, a: Self::B, b: Self::B, size: usize) -> [Self::B; 2];
    /// The bytes in 16 bits each. This and the next may reorder them; `narrow_to_bytes` undoes both.
    fn widen_bytes(self, x: Self::B, signed: bool) -> [Self::I; 2];
    /// Signed 16-bit numbers in 32 bits each.
    fn widen_shorts(self, x: Self::I) -> [Self::I; 2];
    /// The lowest byte of each lane.
    fn narrow_to_bytes(self, x: [[Self::I; 2]; 2]) -> Self::B;
    /// Each lane as two shorts, which wrap.
    fn add_shorts(self, a: Self::I, b: Self::I) -> Self::I;
    /// Where `max_i8` is no single instruction: flips the sign bits, which orders signed bytes as unsigned ones.
    const FLIP_SIGNS: Option<fn(Self::B) -> Self::B> = None;

    unsafe fn load_f32(self, from: *const f32) -> Self::F;
    /// Two elements, over and over.
    unsafe fn repeat_pair(self, from: *const f32) -> Self::F;
    /// Four elements, over and over.
    unsafe fn repeat_quad(self, from: *const f32) -> Self::F;
    unsafe fn load_f16(self, from: *const f16) -> Self::F;
    unsafe fn load_bf16(self, from: *const bf16) -> Self::F;
    unsafe fn load_i32(self, from: *const i32) -> Self::I;
    unsafe fn load_i16(self, from: *const i16) -> Self::I;
    unsafe fn load_i8(self, from: *const i8) -> Self::I;
    unsafe fn load_u8(self, from: *const u8) -> Self::I;
    unsafe fn load_bytes(self, from: *const u8) -> Self::B;
    /// A vector from pieces of 16 bytes, each at the address that `piece` gives for its number.
    unsafe fn load_pieces(self, piece: impl Fn(usize) -> *const u8) -> Self::B;
    /// Adds `2 * LANES` bytes to as many 16-bit `sums`.
    unsafe fn add_to_shorts(self, sums: Self::B, from: *const u8, signed: bool) -> Self::B;
    unsafe fn store_f32(self, to: *mut f32, x: Self::F);
    unsafe fn store_f16(self, to: *mut f16, x: Self::F);
    unsafe fn store_bf16(self, to: *mut bf16, x: Self::F);
    /// Stores the lowest byte of each lane.
    unsafe fn store_low_bytes(self, to: *mut u8, x: Self::I);
    unsafe fn store_bytes(self, to: *mut u8, x: Self::B);
    /// Stores the first of every two bytes, which is half a vector.
    unsafe fn store_even_bytes(self, to: *mut u8, x: Self::B);

    /// Loads `count` elements, at most a vector's, and zeros after them.
    #[inline(always)]
    unsafe fn load_first(self, from: *const f32, count: usize) -> Self::F {
        // SAFETY: the caller vouches for `count` elements.
        self.read(unsafe { std::slice::from_raw_parts(from, count) })
    }

    /// Stores the first `count` lanes.
    #[inline(always)]
    unsafe fn store_first(self, to: *mut f32, x: Self::F, count: usize) {
        // SAFETY: the caller vouches for `count` elements.
        self.write(unsafe { std::slice::from_raw_parts_mut(to, count) }, x)
    }

    /// Stores an aligned vector past the caches, where the instruction set can. [`fence`](Self::fence) must follow.
    #[inline(always)]
    unsafe fn stream_bytes(self, to: *mut u8, x: Self::B) {
        // SAFETY: the caller vouches for the memory.
        unsafe { self.store_bytes(to, x) }
    }

    /// Orders streaming stores before all later ones.
    #[inline(always)]
    fn fence(self) {}

    /// A mask of the first `count` lanes.
    #[inline(always)]
    fn lanes_below(self, count: usize) -> Self::I {
        self.indices(&EDGES.as_flattened()[2 * MAX_LANES - count..])
    }

    /// A mask of all but the first `count` lanes.
    #[inline(always)]
    fn lanes_from(self, count: usize) -> Self::I {
        self.indices(&EDGES.as_flattened()[MAX_LANES - count..])
    }

    /// Loads the start of `from`.
    #[inline(always)]
    fn indices(self, from: &[i32]) -> Self::I {
        // SAFETY: the slice is a whole vector.
        unsafe { self.load_i32(from[..Self::LANES].as_ptr()) }
    }

    /// Loads `LANES` elements of `i8`, `u8` or `i32`.
    #[inline(always)]
    unsafe fn load_int<T: Element>(self, from: *const T) -> Self::I {
        // SAFETY: the caller vouches for the elements, and the type matches its `Dtype`.
        unsafe {
            match T::DTYPE {
                Dtype::I8 => self.load_i8(from.cast()),
                Dtype::U8 => self.load_u8(from.cast()),
                Dtype::I32 => self.load_i32(from.cast()),
                _ => unreachable!("not an integer of up to 32 bits"),
            }
        }
    }

    /// Loads `LANES` elements as `f32`.
    #[inline(always)]
    unsafe fn load<T: Element>(self, from: *const T) -> Self::F {
        // SAFETY: as in `load_int`.
        unsafe {
            if const { matches!(T::DTYPE, Dtype::F32) } {
                self.load_f32(from.cast())
            } else if const { matches!(T::DTYPE, Dtype::F16) } {
                self.load_f16(from.cast())
            } else if const { matches!(T::DTYPE, Dtype::Bf16) } {
                self.load_bf16(from.cast())
            } else {
                self.to_float(self.load_int(from))
            }
        }
    }

    /// Stores `LANES` floats or bytes, rounded to nearest with ties to even. Bytes must be in range.
    #[inline(always)]
    unsafe fn store<T: Element>(self, to: *mut T, x: Self::F) {
        // SAFETY: as in `load_int`. No type is smaller than a byte.
        unsafe {
            if const { matches!(T::DTYPE, Dtype::F32) } {
                self.store_f32(to.cast(), x);
            } else if const { matches!(T::DTYPE, Dtype::F16) } {
                self.store_f16(to.cast(), x);
            } else if const { matches!(T::DTYPE, Dtype::Bf16) } {
                self.store_bf16(to.cast(), x);
            } else {
                self.store_low_bytes(to.cast(), self.round(x));
            }
        }
    }

    /// Loads the start of `from`, with zeros where it is shorter than a vector.
    #[inline(always)]
    fn read<T: Element>(self, from: &[T]) -> Self::F {
        let padded;
        let from = if from.len() < Self::LANES {
            padded = pad(from);
            &padded
        } else {
            from
        };
        // SAFETY: `from` now holds a whole vector.
        unsafe { self.load(from.as_ptr()) }
    }

    /// Stores as many lanes as the start of `to` has room for.
    #[inline(always)]
    fn write<T: Element>(self, to: &mut [T], x: Self::F) {
        if to.len() >= Self::LANES {
            // SAFETY: `to` holds a whole vector.
            unsafe { self.store(to.as_mut_ptr(), x) }
        } else {
            let mut lanes = [T::zeroed(); MAX_LANES];
            // SAFETY: `lanes` holds the widest vector.
            unsafe { self.store(lanes.as_mut_ptr(), x) };
            to.copy_from_slice(&lanes[..to.len()]);
        }
    }
}

#[inline(never)]
fn pad<T: Element>(short: &[T]) -> [T; MAX_LANES] {
    let mut lanes = [T::zeroed(); MAX_LANES];
    lanes[..short.len()].copy_from_slice(short);
    lanes
}

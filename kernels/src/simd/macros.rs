//! Macros for instruction sets and for unrolled loops.

/// Defines methods of a `Simd` type from their intrinsics.
macro_rules! intrinsics {
    ($(fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name(self, $($arg: $type),*) $(-> $result)? {
            // SAFETY: `self` proves that the CPU has the instructions, and these touch no memory.
            unsafe { $body }
        }
    )*};
    ($(unsafe fn $name:ident($($arg:ident: $type:ty),*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        unsafe fn $name(self, $($arg: $type),*) $(-> $result)? {
            // SAFETY: `self` proves that the CPU has the instructions; the caller vouches for the memory.
            unsafe { $body }
        }
    )*};
}
pub(super) use intrinsics;

/// Defines a function that holds its argument in a register of this class, and does nothing.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! pinning {
    ($name:ident, $type:ty, $feature:literal, $class:ident, $comment:literal) => {
        #[inline]
        #[target_feature(enable = $feature)]
        fn $name(mut x: $type) -> $type {
            // SAFETY: there is no instruction.
            unsafe { std::arch::asm!($comment, inout($class) x, options(nomem, nostack, preserves_flags)) };
            x
        }
    };
}
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub(super) use pinning;

/// Repeats `body` for each index below a constant of at most 32. A loop would be left to the
/// compiler's judgement, and where that declines to unroll it, a tile's registers become memory.
macro_rules! unroll {
    ($count:expr, |$index:ident| $body:expr) => {
        $crate::simd::unroll!(@ $count, |$index| $body; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31)
    };
    (@ $count:expr, |$index:ident| $body:expr; $($i:literal)*) => {
        $crate::simd::with(
            #[cfg_attr(not(debug_assertions), inline(always))]
            |$index: usize| $body,
            #[cfg_attr(not(debug_assertions), inline(always))]
            |mut step| {
                const { assert!($count <= 32, "`unroll!` repeats at most 32 times") };
                $(if const { $count > $i } { step($i) })*
            },
        )
    };
}
pub(crate) use unroll;

/// A closure may carry an attribute only as an argument.
#[inline(always)]
pub(crate) fn with<F: FnMut(usize)>(step: F, steps: impl FnOnce(F)) {
    steps(step);
}

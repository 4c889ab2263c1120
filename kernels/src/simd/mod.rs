//! The vector operations that kernel bodies are written in, once for each instruction set.
//!
//! A value of a [`Simd`] type proves that the CPU has its instructions. An operation becomes an
//! instruction only where it is inlined into [`Simd::enter`], so everything between the two is
//! `inline(always)`, closures included.

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
pub(crate) mod integers;
mod macros;
#[cfg(target_arch = "aarch64")]
mod neon;
#[cfg(any(test, not(target_arch = "x86_64")))]
mod portable;
#[cfg(target_arch = "x86_64")]
mod sse2;
#[cfg(test)]
mod tests;
mod vector;

use kerntune_space::Isa;

pub(crate) use macros::{unroll, with};
#[cfg(target_arch = "aarch64")]
pub(crate) use neon::Neon;
#[cfg(any(test, not(target_arch = "x86_64")))]
pub(crate) use portable::Portable;
pub(crate) use vector::{MAX_LANES, Simd};
#[cfg(target_arch = "x86_64")]
pub(crate) use {avx2::Avx2, avx512::Avx512, sse2::Sse2};

/// Something to do with an instruction set that is chosen at run time.
pub(crate) trait WithSimd {
    type Output;
    fn call<S: integers::Integers>(self, simd: S) -> Self::Output;
}

/// Calls `task` with `isa`, or gives `None` where the CPU lacks it.
pub(crate) fn dispatch<T: WithSimd>(isa: Isa, task: T) -> Option<T::Output> {
    if !isa.is_available() {
        return None;
    }
    // SAFETY: the CPU has the instruction set.
    Some(unsafe {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => task.call(Avx512::assume()),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => task.call(Avx2::assume()),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => task.call(Neon::assume()),
            #[cfg(target_arch = "x86_64")]
            _ => task.call(Sse2::assume()),
            #[cfg(not(target_arch = "x86_64"))]
            _ => task.call(Portable::<4>),
        }
    })
}

/// Runs plain code that the compiler has vectorised for this CPU. `body` must be `inline(always)`.
#[cfg(feature = "trial")]
pub(crate) fn on_widest(body: impl FnOnce()) {
    struct Enter<F>(F);
    impl<F: FnOnce()> WithSimd for Enter<F> {
        type Output = ();
        fn call<S: Simd>(self, simd: S) {
            simd.enter(self.0);
        }
    }
    let widest = Isa::available().last().unwrap_or(Isa::Baseline);
    dispatch(widest, Enter(body)).expect("the CPU has its own instruction set");
}

/// Asks for the cache line at `at`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(at: *const T) {
    // SAFETY: a prefetch never faults and changes no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(at.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
    }
    let _ = at;
}

/// Asks for the cache line at `at` in the second cache, which leaves the first to what is in use.
#[inline(always)]
pub(crate) fn prefetch_to_l2<T>(at: *const T) {
    // SAFETY: a prefetch never faults and changes no memory.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(at.cast());
    }
    // SAFETY: as above.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) at, options(nostack, readonly, preserves_flags));
    }
    let _ = at;
}

/// The same number, of which the optimiser knows nothing.
#[inline(always)]
pub(crate) fn opaque(mut x: usize) -> usize {
    // SAFETY: there is no instruction.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        std::arch::asm!("/* {} */", inout(reg) x, options(pure, nomem, nostack, preserves_flags));
    }
    x
}

/// No load moves across this.
#[inline(always)]
pub(crate) fn keep_order() {
    // SAFETY: there is no instruction.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        std::arch::asm!("", options(nostack, preserves_flags));
    }
}

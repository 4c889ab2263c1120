//! Evenly spaced addresses, in few registers and few instructions.
//!
//! Left to itself, the compiler computes every multiple of a step ahead, runs out of registers and
//! loads each one back from the stack.

/// The step of a strided pointer, and the one multiple of it below four that an x86 address can't scale to.
#[derive(Clone, Copy)]
pub(super) struct PointerStride {
    step: isize,
    triple: isize,
}

impl PointerStride {
    #[inline(always)]
    pub(super) fn new(step: isize) -> Self {
        Self {
            step,
            triple: step.wrapping_mul(3),
        }
    }

    /// The `index`th address from where `cursor` began. It must be asked for each index in turn.
    #[inline(always)]
    pub(super) fn at(self, cursor: &mut *const u8, index: usize) -> *const u8 {
        if index > 0 && index.is_multiple_of(4) {
            *cursor = opaque(cursor.wrapping_offset(self.step.wrapping_mul(4)));
        }
        match index % 4 {
            3 => cursor.wrapping_offset(self.triple),
            steps => cursor.wrapping_offset(self.step.wrapping_mul(steps as isize)),
        }
    }
}

/// The same address, of which the optimiser now knows nothing.
#[inline(always)]
#[allow(
    clippy::pointers_in_nomem_asm_block,
    reason = "the address is not read"
)]
pub(super) fn opaque(mut address: *const u8) -> *const u8 {
    // SAFETY: there is no instruction.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) address, options(nomem, nostack, preserves_flags));
    }
    address
}

/// The same index, likewise. A short loop that counts with it is not unrolled, which would cost more than it saves.
#[inline(always)]
pub(super) fn opaque_index(index: usize) -> usize {
    opaque(std::ptr::without_provenance(index)).addr()
}

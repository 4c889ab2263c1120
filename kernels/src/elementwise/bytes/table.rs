//! Looks each byte up in a table of 256 entries, which is any function of one quantised tensor.

use kerntune_space::Isa;

use super::runs::BlockLoop;
use crate::simd::Simd;

/// The elements of a run that is looked up one at a time.
const PLAIN_RUN: usize = 8;

pub(super) fn of_bytes<S: Simd>(simd: S, entries: &[u8; 256]) -> BlockLoop {
    match S::ISA {
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2 | Isa::Avx512 => shuffled(simd, entries),
        #[cfg(target_arch = "aarch64")]
        Isa::Neon => in_registers(simd, *entries),
        _ => plain(*entries),
    }
}

pub(super) fn of_floats(entries: [f32; 256]) -> BlockLoop {
    plain(entries)
}

fn plain<T: Copy + Send + Sync + 'static>(entries: [T; 256]) -> BlockLoop {
    // SAFETY: these are the step's tensors, and each element is within the run.
    Box::new(move |block| unsafe {
        block.each_run::<1, u8, u8, T>(PLAIN_RUN, |[from]: [*const u8; 1], to: *mut T| {
            for at in 0..PLAIN_RUN {
                to.add(at)
                    .write_unaligned(entries[usize::from(*from.add(at))]);
            }
        });
    })
}

/// A shuffle looks up a row of sixteen entries, and gives 0 for a negative index. Row `r` is asked with
/// the byte less `16 r`, so all rows up to the byte's own answer. Each row holds its difference from the
/// one before, and the answers add up to the entry. The byte's top bit picks a half of the table.
#[cfg(target_arch = "x86_64")]
fn shuffled<S: Simd>(simd: S, entries: &[u8; 256]) -> BlockLoop {
    use std::arch::x86_64::*;

    use crate::simd::unroll;

    let differences: [u8; 256] = std::array::from_fn(|at| match at % 128 {
        ..16 => entries[at],
        _ => entries[at] ^ entries[at - 16],
    });
    Box::new(move |block| {
        let rows = differences.as_ptr().cast::<__m128i>();
        // SAFETY: both instruction sets have AVX2. These are the step's tensors, and a run is a vector.
        simd.enter(
            #[inline(always)]
            move || unsafe {
                block.each_run::<1, u8, u8, u8>(
                    32,
                    #[inline(always)]
                    |[from]: [*const u8; 1], to: *mut u8| {
                        let bytes = _mm256_loadu_si256(from.cast());
                        let mut index = _mm256_and_si256(bytes, _mm256_set1_epi8(0x7f));
                        let mut halves = [_mm256_setzero_si256(); 2];
                        unroll!(8, |row| {
                            unroll!(2, |half| {
                                let row = _mm_loadu_si128(rows.add(8 * half + row));
                                let found =
                                    _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(row), index);
                                halves[half] = _mm256_xor_si256(halves[half], found);
                            });
                            index = _mm256_sub_epi8(index, _mm256_set1_epi8(16));
                        });
                        _mm256_storeu_si256(
                            to.cast(),
                            _mm256_blendv_epi8(halves[0], halves[1], bytes),
                        );
                    },
                );
            },
        );
    })
}

/// One instruction looks up a quarter of the table, and leaves the lanes whose index is outside it.
#[cfg(target_arch = "aarch64")]
fn in_registers<S: Simd>(_: S, entries: [u8; 256]) -> BlockLoop {
    use std::arch::aarch64::*;

    // SAFETY: the CPU has NEON. These are the step's tensors, and a run is a vector.
    Box::new(move |block| unsafe {
        let quarters = [0, 64, 128, 192].map(|at| vld1q_u8_x4(entries.as_ptr().add(at)));
        block.each_run::<1, u8, u8, u8>(16, |[from]: [*const u8; 1], to: *mut u8| {
            let (mut index, mut found) = (vld1q_u8(from), vdupq_n_u8(0));
            for quarter in quarters {
                found = vqtbx4q_u8(found, quarter, index);
                index = vsubq_u8(index, vdupq_n_u8(64));
            }
            vst1q_u8(to, found);
        });
    })
}

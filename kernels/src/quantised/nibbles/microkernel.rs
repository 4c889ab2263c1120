//! The loops of 8-bit depthwise convolution on AVX2, 32 channels at a time.
//!
//! Two taps' bytes are interleaved, and meet both digits of their weights in `vpmaddubsw`. The digits are so small
//! that several such products add up in a short. Every shuffle stays within a half of a vector, and packing undoes them.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls"
)]

use std::arch::x86_64::*;
use std::array::from_fn;

use crate::simd::{Avx2, Simd, keep_order, opaque};

/// The channels in a vector, and its bytes.
pub(super) const VECTOR: usize = 32;
/// The products of so many taps with any digits fit a short. Larger windows are faster in bands.
pub(super) const MOST_TAPS: usize = 10;

/// What the two digits of a weight count for. The instruction takes one unsigned operand, so signed inputs need unsigned digits.
pub(super) const fn places(is_signed: bool) -> [i16; 2] {
    if is_signed { [16, -15] } else { [16, 1] }
}

/// The two digits of a weight: from -8 to 8, or from 0 to 23.
pub(super) fn digits(weight: i16, is_signed: bool) -> [i16; 2] {
    let (high, low) = (weight >> 4, weight & 15);
    match is_signed {
        false if low < 8 => [high, low],
        false => [high + 1, low - 16],
        true if high + low >= 0 => [high + low, low],
        true => [high + low + 15, low + 16],
    }
}

/// The bytes for a vector of channels: four vectors of biases, four of scales, and four of digits for each pair of taps.
pub(super) const fn packed_bytes(taps: usize) -> usize {
    4 * VECTOR * (2 + taps.div_ceil(2))
}

/// A rectangle of outputs, whose taps are padding for all of them or for none.
pub(super) struct Patch<'a> {
    /// The first output's pixel for each tap, and the bytes from there to the next row's.
    pub(super) taps: &'a [(*const u8, usize)],
    pub(super) rows: usize,
    pub(super) columns: usize,
    /// The bytes from one column's pixel to the next one's.
    pub(super) input_step: usize,
    /// The bytes from row to row of the output, and from column to column.
    pub(super) output_steps: [usize; 2],
    pub(super) output: *mut u8,
    /// The first channel of each whole vector.
    pub(super) vectors: &'a [usize],
    /// That of each half, which shares a vector with the next output's. Their weights follow the others.
    pub(super) halves: &'a [usize],
    pub(super) weights: *const u8,
    pub(super) zero: i16,
    pub(super) bounds: [u8; 2],
}

/// # Safety
/// The CPU must have AVX2. Each tap's pixels and the outputs must have all the channels, and the weights be packed for them.
pub(super) type Microkernel = unsafe fn(&Patch<'_>);

pub(super) fn microkernel(is_signed: bool, taps: usize) -> Microkernel {
    match (is_signed, taps) {
        (false, 9) => patch::<false, 9>,
        (true, 9) => patch::<true, 9>,
        (false, _) => patch::<false, MOST_TAPS>,
        (true, _) => patch::<true, MOST_TAPS>,
    }
}

/// `TAPS` is exact, unless it is the most.
#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn patch<const SIGNED: bool, const TAPS: usize>(patch: &Patch<'_>) {
    let taps = if TAPS == MOST_TAPS {
        patch.taps
    } else {
        &patch.taps[..TAPS]
    };
    let (columns, input_step, [row_step, step]) =
        (patch.columns, patch.input_step, patch.output_steps);
    let limits = [
        _mm256_set1_epi16(patch.zero),
        _mm256_set1_epi8(patch.bounds[0] as i8),
        _mm256_set1_epi8(patch.bounds[1] as i8),
    ];
    let mut pixels = [taps[0].0; TAPS];
    for row in 0..patch.rows {
        for (pixel, &(first, step)) in pixels.iter_mut().zip(taps) {
            *pixel = first.wrapping_add(row * step);
        }
        // SAFETY: these are channels of the taps' pixels and of the outputs, and their weights.
        unsafe {
            let (mut weights, output) = (patch.weights, patch.output.add(row * row_step));
            for &channel in patch.vectors {
                macro_rules! outputs {
                    ($count:literal, $column:expr) => {
                        let at: [usize; $count] =
                            from_fn(|i| opaque(channel + ($column + i) * input_step));
                        let all = vectors::<SIGNED, $count>(
                            taps.len(),
                            weights,
                            limits,
                            #[inline(always)]
                            |i, tap| _mm256_loadu_si256(pixels[tap].add(at[i]).cast()),
                        );
                        for (i, bytes) in all.into_iter().enumerate() {
                            _mm256_storeu_si256(
                                output.add(channel + ($column + i) * step).cast(),
                                bytes,
                            );
                        }
                    };
                }
                for pair in 0..columns / 2 {
                    outputs!(2, 2 * pair);
                }
                if columns % 2 == 1 {
                    outputs!(1, columns - 1);
                }
                weights = weights.add(packed_bytes(taps.len()));
            }
            for &channel in patch.halves {
                for first in (0..columns).step_by(2) {
                    let second = (first + 1).min(columns - 1);
                    let (low, high) = (
                        opaque(channel + first * input_step),
                        opaque(channel + second * input_step),
                    );
                    let [bytes] = vectors::<SIGNED, 1>(
                        taps.len(),
                        weights,
                        limits,
                        #[inline(always)]
                        |_, tap| {
                            _mm256_loadu2_m128i(
                                pixels[tap].add(high).cast(),
                                pixels[tap].add(low).cast(),
                            )
                        },
                    );
                    _mm256_storeu2_m128i(
                        output.add(channel + second * step).cast(),
                        output.add(channel + first * step).cast(),
                        bytes,
                    );
                }
                weights = weights.add(packed_bytes(taps.len()));
            }
        }
    }
}

/// `N` vectors of outputs side by side, which hide each other's latency. `load` gives each one's input for a tap.
#[inline(always)]
unsafe fn vectors<const SIGNED: bool, const N: usize>(
    taps: usize,
    weights: *const u8,
    [zero, low, high]: [__m256i; 3],
    load: impl Fn(usize, usize) -> __m256i,
) -> [__m256i; N] {
    // SAFETY: the caller vouches for the CPU, and for the packed vectors.
    unsafe {
        let (simd, packed) = (Avx2::assume(), weights.cast::<__m256i>());
        let places = _mm256_set1_epi32(bytemuck::cast(places(SIGNED)));
        let (mut shorts, mut sums) = ([[zero; 4]; N], [[zero; 4]; N]);
        for pair in 0..taps.div_ceil(2) {
            for n in 0..N {
                let (a, b) = (load(n, 2 * pair), load(n, (2 * pair + 1).min(taps - 1)));
                let halves = [_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)];
                for i in 0..4 {
                    let (x, digits) = (halves[i / 2], packed.add(8 + 4 * pair + i).read());
                    let products = if SIGNED {
                        _mm256_maddubs_epi16(digits, x)
                    } else {
                        _mm256_maddubs_epi16(x, digits)
                    };
                    // Left alone, the compiler would reorder the sums, and run out of registers.
                    shorts[n][i] = simd.pin_int(if pair == 0 {
                        products
                    } else {
                        _mm256_add_epi16(shorts[n][i], products)
                    });
                }
                keep_order();
            }
        }
        for n in 0..N {
            for i in 0..4 {
                let (a, b) = (shorts[n][i / 2 * 2], shorts[n][i / 2 * 2 + 1]);
                let both = if i % 2 == 0 {
                    _mm256_unpacklo_epi16(a, b)
                } else {
                    _mm256_unpackhi_epi16(a, b)
                };
                sums[n][i] = simd.pin_int(_mm256_add_epi32(
                    packed.add(i).read(),
                    _mm256_madd_epi16(both, places),
                ));
            }
            keep_order();
        }
        for sums in &mut sums {
            for i in 0..4 {
                sums[i] = simd.pin_int(_mm256_cvtps_epi32(_mm256_mul_ps(
                    _mm256_cvtepi32_ps(sums[i]),
                    _mm256_castsi256_ps(packed.add(4 + i).read()),
                )));
            }
            keep_order();
        }
        let mut bytes = [zero; N];
        for (bytes, sums) in bytes.iter_mut().zip(sums) {
            let first = _mm256_adds_epi16(_mm256_packs_epi32(sums[0], sums[1]), zero);
            let second = _mm256_adds_epi16(_mm256_packs_epi32(sums[2], sums[3]), zero);
            *bytes = match SIGNED {
                true => _mm256_min_epi8(
                    _mm256_max_epi8(_mm256_packs_epi16(first, second), low),
                    high,
                ),
                false => _mm256_min_epu8(
                    _mm256_max_epu8(_mm256_packus_epi16(first, second), low),
                    high,
                ),
            };
        }
        bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digits_make_up_their_weight_and_their_products_fit_a_short() {
        for (is_signed, inputs) in [(false, [0, 255]), (true, [-128, 127])] {
            for weight in -128..=127 {
                let ([a, b], [first, second]) = (digits(weight, is_signed), places(is_signed));
                assert_eq!(a * first + b * second, weight);
                assert!(!is_signed || a >= 0 && b >= 0);
                let sums =
                    [a, b].map(|digit| inputs.map(|x| MOST_TAPS as i32 * x * i32::from(digit)));
                assert!(
                    sums.as_flattened()
                        .iter()
                        .all(|&sum| i16::try_from(sum).is_ok()),
                    "{weight}"
                );
            }
        }
    }
}

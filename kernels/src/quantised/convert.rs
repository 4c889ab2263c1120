//! Loops that turn inputs and weights into what the microkernels multiply.

use crate::simd::integers::Integers;

/// Each needs a CPU with its instruction set.
#[derive(Clone, Copy)]
pub(super) struct Conversions {
    /// Copies bytes, each xored with the number.
    pub(super) flip: unsafe fn(&[u8], u8, &mut [u8]),
    /// Makes a short of each byte, signed or not, less the number.
    pub(super) widen: unsafe fn(&[u8], bool, i16, &mut [u8]),
    /// Pairs the signed bytes of two rows as shorts.
    pub(super) pair: unsafe fn([&[u8]; 2], &mut [u8]),
    /// Widens a range so that it holds these numbers.
    pub(super) extremes: unsafe fn(&[f32], [f32; 2]) -> [f32; 2],
    /// Divides by a scale, rounds, and adds a zero point.
    pub(super) quantise: unsafe fn(&[f32], f32, u8, &mut [u8]),
}

impl Conversions {
    pub(super) fn of<S: Integers>() -> Self {
        Self {
            flip: flip::<S>,
            widen: widen::<S>,
            pair: pair::<S>,
            extremes: extremes::<S>,
            quantise: quantise::<S>,
        }
    }
}

/// Covers `len` elements with pieces of `width`, the last overlapping. Fewer than that go one at a time.
#[inline(always)]
fn cover(len: usize, width: usize, mut piece: impl FnMut(usize), one: impl FnMut(usize)) {
    let Some(last) = len.checked_sub(width) else {
        return (0..len).for_each(one);
    };
    let mut at = 0;
    while at < last {
        piece(at);
        at += width;
    }
    piece(last);
}

unsafe fn flip<S: Integers>(from: &[u8], bits: u8, to: &mut [u8]) {
    // SAFETY: the caller vouches for the CPU.
    unsafe { S::assume() }.enter(
        #[inline(always)]
        || {
            to.iter_mut()
                .zip(from)
                .for_each(|(to, from)| *to = from ^ bits)
        },
    );
}

unsafe fn widen<S: Integers>(from: &[u8], signed: bool, zero: i16, to: &mut [u8]) {
    let (start, to) = (
        from.as_ptr(),
        to[..2 * from.len()].as_mut_ptr().cast::<i16>(),
    );
    // SAFETY: the caller vouches for the CPU, and each piece lies within `from` and so within `to`.
    unsafe {
        let simd = S::assume();
        macro_rules! each {
            ($signed:literal, $byte:ty) => {
                simd.enter(
                    #[inline(always)]
                    move || {
                        let zeros = simd.splat_shorts(zero);
                        cover(
                            from.len(),
                            2 * S::LANES,
                            #[inline(always)]
                            |at| {
                                simd.store_int(
                                    to.add(at).cast(),
                                    simd.sub_shorts(
                                        simd.load_shorts(start.add(at), $signed),
                                        zeros,
                                    ),
                                )
                            },
                            |at| {
                                to.add(at)
                                    .write_unaligned(i16::from(from[at] as $byte) - zero)
                            },
                        )
                    },
                )
            };
        }
        if signed {
            each!(true, i8)
        } else {
            each!(false, u8)
        }
    }
}

unsafe fn pair<S: Integers>([first, second]: [&[u8]; 2], to: &mut [u8]) {
    // SAFETY: the caller vouches for the CPU.
    unsafe { S::assume() }.enter(
        #[inline(always)]
        || {
            for (to, (&a, &b)) in to
                .as_chunks_mut::<4>()
                .0
                .iter_mut()
                .zip(first.iter().zip(second))
            {
                *to = bytemuck::cast([i16::from(a as i8), i16::from(b as i8)]);
            }
        },
    );
}

/// A NaN counts for nothing.
unsafe fn extremes<S: Integers>(from: &[f32], range: [f32; 2]) -> [f32; 2] {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    simd.enter(
        #[inline(always)]
        || {
            const SIDE_BY_SIDE: usize = 32;
            let [mut lows, mut highs] = range.map(|bound| [bound; SIDE_BY_SIDE]);
            let (chunks, rest) = from.as_chunks::<SIDE_BY_SIDE>();
            for chunk in chunks {
                for ((low, high), &x) in lows.iter_mut().zip(&mut highs).zip(chunk) {
                    (*low, *high) = (
                        if x < *low { x } else { *low },
                        if x > *high { x } else { *high },
                    );
                }
            }
            let low = lows.iter().chain(rest).copied().fold(range[0], f32::min);
            [
                low,
                highs.iter().chain(rest).copied().fold(range[1], f32::max),
            ]
        },
    )
}

unsafe fn quantise<S: Integers>(from: &[f32], scale: f32, zero: u8, to: &mut [u8]) {
    let to = to[..from.len()].as_mut_ptr();
    // SAFETY: the caller vouches for the CPU, and each piece lies within `from` and so within `to`.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            move || {
                let (scales, zeros, high) = (
                    simd.splat(scale),
                    simd.splat_shorts(zero.into()),
                    simd.splat(255.0),
                );
                cover(
                    from.len(),
                    4 * S::LANES,
                    #[inline(always)]
                    |at| {
                        let mut quotients = [high; 4];
                        for (i, quotient) in quotients.iter_mut().enumerate() {
                            *quotient = simd.at_most(
                                simd.div(
                                    simd.load_f32(from.as_ptr().add(at + i * S::LANES)),
                                    scales,
                                ),
                                high,
                            );
                        }
                        simd.store_int(
                            to.add(at).cast(),
                            simd.narrow(quotients, zeros, simd.splat_int(0)),
                        );
                    },
                    |at| {
                        to.add(at)
                            .write(((from[at] / scale).round_ties_even() + f32::from(zero)) as u8)
                    },
                )
            },
        );
    }
}

//! Copies pixels between a tensor and scratch memory, where they have the one form that tiles
//! know: a whole vector of neighbouring channels, in the tiles' type. This is all that other
//! layouts, 16-bit floats, multipliers and short vectors add to the driver.

use std::slice;

use crate::Element;
use crate::simd::{MAX_LANES, Simd, prefetch, unroll};

/// How far ahead each plane is prefetched. A transposition leaves room for few loads in flight.
const AHEAD: usize = 192;

/// Evenly spaced pixels of one vector of channels. Offsets and steps count elements of the tensor.
pub(super) struct Strip {
    /// The first pixel's first lane.
    pub(super) start: usize,
    pub(super) pixels: usize,
    pub(super) pixel_step: usize,
    pub(super) channel_step: usize,
    /// The lanes that hold a channel.
    pub(super) lanes: usize,
    /// Each lane's channel, counted from the first lane's. A multiplier repeats them.
    pub(super) channels: [i32; MAX_LANES],
}

/// Copies a strip of the tensor to the start of the scratch memory.
///
/// # Safety
/// The CPU must have the instruction set.
pub(super) type CopyIn = unsafe fn(&[u8], &Strip, &mut [u8]);

/// Copies the start of the scratch memory to a strip of the tensor.
///
/// # Safety
/// The CPU must have the instruction set, and the strip must be valid and this thread's alone.
pub(super) type CopyOut = unsafe fn(&[u8], &Strip, *mut u8);

pub(super) unsafe fn gather<S: Simd, Stored: Element, Staged: Element>(
    tensor: &[u8],
    strip: &Strip,
    scratch: &mut [u8],
) {
    // SAFETY: the caller has the instruction set.
    let simd = unsafe { S::assume() };
    let from = &bytemuck::cast_slice::<u8, Stored>(tensor)[strip.start..];
    let to = &mut bytemuck::cast_slice_mut::<u8, Staged>(scratch)[..strip.pixels * S::LANES];
    simd.enter(
        #[inline(always)]
        || {
            if strip.channel_step == 1 {
                // SAFETY: the array holds the widest vector.
                let channels = unsafe { simd.load_i32(strip.channels.as_ptr()) };
                let repeats = strip.channels[strip.lanes - 1] as usize != strip.lanes - 1;
                // Lanes past the channels hold whatever follows them, and are never stored to the tensor.
                let whole = from
                    .len()
                    .checked_sub(S::LANES)
                    .map_or(0, |slack| slack / strip.pixel_step + 1);
                let (whole, step) = (whole.min(strip.pixels), strip.pixel_step);
                let (inner, last) = to.split_at_mut(whole * S::LANES);

                for (pixel, to) in inner.chunks_exact_mut(S::LANES).enumerate() {
                    // SAFETY: a whole vector is left at each of these pixels.
                    let values = unsafe { simd.load(from.as_ptr().add(pixel * step)) };
                    simd.write(
                        to,
                        if repeats {
                            simd.permute(values, channels)
                        } else {
                            values
                        },
                    );
                }
                for (pixel, to) in (whole..).zip(last.chunks_exact_mut(S::LANES)) {
                    simd.write(to, simd.permute(simd.read(&from[pixel * step..]), channels));
                }
                return;
            }
            let mut planes = [from; MAX_LANES];
            unroll!(S::LANES, |lane| planes[lane] =
                &from[strip.channels[lane] as usize * strip.channel_step..]);
            each_square::<S>(
                strip.pixels,
                #[inline(always)]
                |first| {
                    let mut rows = [simd.splat(0.0); MAX_LANES];
                    // The last plane has the least tensor left after it.
                    if first + S::LANES <= planes[S::LANES - 1].len() {
                        unroll!(S::LANES, |lane| {
                            let at = planes[lane].as_ptr().wrapping_add(first);
                            prefetch(at.wrapping_byte_add(AHEAD));
                            // SAFETY: a whole vector is left in each plane.
                            rows[lane] = unsafe { simd.load(at) };
                        });
                    } else {
                        unroll!(S::LANES, |lane| rows[lane] =
                            simd.read(&planes[lane][first..]));
                    }
                    simd.transpose(&mut rows);
                    let to = &mut to[first * S::LANES..];
                    unroll!(S::LANES, |pixel| {
                        if let Some(to) = to.get_mut(pixel * S::LANES..(pixel + 1) * S::LANES) {
                            simd.write(to, rows[pixel]);
                        }
                    });
                },
            );
        },
    );
}

pub(super) unsafe fn scatter<S: Simd, Stored: Element, Staged: Element>(
    scratch: &[u8],
    strip: &Strip,
    tensor: *mut u8,
) {
    // SAFETY: the caller has the instruction set.
    let simd = unsafe { S::assume() };
    let from = &bytemuck::cast_slice::<u8, Staged>(scratch)[..strip.pixels * S::LANES];
    let start = tensor.cast::<Stored>().wrapping_add(strip.start);
    // SAFETY: each use below stays within the strip, which the caller gives to this thread alone.
    let to = move |at: usize, len: usize| unsafe { slice::from_raw_parts_mut(start.add(at), len) };
    simd.enter(
        #[inline(always)]
        || {
            if strip.channel_step == 1 {
                // Where pixels touch, a short vector may spill into the next ones, which are written after it.
                let (lanes, step) = (strip.lanes, strip.pixel_step);
                let whole = match lanes {
                    _ if lanes == S::LANES => strip.pixels,
                    _ if lanes == step => {
                        (strip.pixels + 1).saturating_sub(S::LANES.div_ceil(lanes))
                    }
                    _ => 0,
                };
                let (inner, last) = from.split_at(whole * S::LANES);
                for (pixel, from) in inner.chunks_exact(S::LANES).enumerate() {
                    simd.write(to(pixel * step, S::LANES), simd.read(from));
                }
                for (pixel, from) in (whole..).zip(last.chunks_exact(S::LANES)) {
                    simd.write(to(pixel * step, lanes), simd.read(from));
                }
                return;
            }
            each_square::<S>(
                strip.pixels,
                #[inline(always)]
                |first| {
                    let mut rows = [simd.splat(0.0); MAX_LANES];
                    unroll!(S::LANES, |pixel| {
                        if let Some(from) =
                            from.get((first + pixel) * S::LANES..(first + pixel + 1) * S::LANES)
                        {
                            rows[pixel] = simd.read(from);
                        }
                    });
                    simd.transpose(&mut rows);
                    unroll!(S::LANES, |lane| {
                        if lane < strip.lanes {
                            simd.write(
                                to(
                                    lane * strip.channel_step + first,
                                    strip.pixels.min(S::LANES),
                                ),
                                rows[lane],
                            );
                        }
                    });
                },
            );
        },
    );
}

/// Visits the first pixel of each square of as many pixels as lanes. The last overlaps its neighbour.
#[inline(always)]
fn each_square<S: Simd>(pixels: usize, mut visit: impl FnMut(usize)) {
    for square in 0..pixels.div_ceil(S::LANES) {
        visit((square * S::LANES).min(pixels.saturating_sub(S::LANES)));
    }
}

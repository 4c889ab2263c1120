//! Broadcasts a gradient over the shape that it was reduced from.
//!
//! A mean's gradient is divided once, into scratch memory. What is left only moves bytes: each row
//! of the output repeats one element of the gradient, or copies one row of it.

use std::slice;

use kerntune_space::internal::op::{Reduction, Statistic};

use super::finish::divide;
use super::nest::{IndexIterator, Loop, Nest, share};
use crate::Element;
use crate::buffer::LINE;
use crate::kernel::{Call, Kernel};
use crate::simd::{MAX_LANES, Simd};
use crate::threads::{SharedOutput, each_part};

/// Divides the elements of a gradient by a count.
pub(super) type Divide<S> = fn(S, &[u8], f32, &mut [u8]);

pub(super) fn divide_as<S: Simd, E: Element>(
    simd: S,
    gradient: &[u8],
    count: f32,
    quotients: &mut [u8],
) {
    divide::<S, E, E>(
        simd,
        bytemuck::cast_slice(gradient),
        count,
        bytemuck::cast_slice_mut(quotients),
    );
}

pub(super) struct Broadcast<S> {
    simd: S,
    divide: Option<(Divide<S>, f32)>,
    /// The three innermost loops, from the inside out, and then every loop but the first.
    row: Loop,
    middle: Loop,
    outer: Loop,
    rows: IndexIterator,
    element: usize,
    /// Each thread's share of the gradient, in bytes.
    share: usize,
    threads: usize,
    streaming: bool,
}

impl<S: Simd> Broadcast<S> {
    pub(super) fn new(
        simd: S,
        reduction: &Reduction,
        divide: Divide<S>,
        threads: usize,
        streaming: bool,
    ) -> Self {
        let mut loops = Nest::new(&reduction.loops()).loops;
        let row = loops.pop().unwrap_or(Loop::ONCE);
        let [middle, outer] =
            [0, 1].map(|depth| loops.iter().rev().nth(depth).copied().unwrap_or(Loop::ONCE));
        let element = reduction.input.bytes();
        Self {
            simd,
            divide: (reduction.statistic == Statistic::Mean)
                .then_some((divide, reduction.count() as f32)),
            row,
            middle,
            outer,
            rows: IndexIterator::new(loops),
            element,
            share: (reduction.kept() * element)
                .div_ceil(threads)
                .next_multiple_of(LINE),
            threads,
            streaming,
        }
    }

    /// Writes `output`, which starts at byte `at` of the whole and may start or end within a row.
    fn write(&self, gradient: &[u8], mut at: usize, mut output: &mut [u8]) {
        let row_bytes = self.row.extent * self.element;
        let slab = self.middle.extent * self.outer.extent;
        while !output.is_empty() {
            let (row, within) = (at / row_bytes, at % row_bytes);
            let len = output.len().min(row_bytes - within);
            let count = if len < row_bytes {
                1
            } else {
                (output.len() / len).min(slab - row % slab)
            };
            let source =
                self.rows.offsets(row).1 * self.element + if self.row.reduced { 0 } else { within };
            let rows;
            (rows, output) = output.split_at_mut(count * len);
            self.write_rows(gradient, source, row % self.middle.extent, len, rows);
            at += count * len;
        }
    }

    /// Writes rows of `len` bytes along the middle and outer loops, from step `step` of the middle one.
    fn write_rows(
        &self,
        gradient: &[u8],
        mut source: usize,
        mut step: usize,
        len: usize,
        output: &mut [u8],
    ) {
        let (simd, element, streaming) = (self.simd, self.element, self.streaming);
        let (row, middle, outer) = (self.row, self.middle, self.outer);
        let mut left = output.len() / len;
        simd.enter(
            #[inline(always)]
            move || {
                let mut to = output;
                while left > 0 {
                    let (from, count) = (&gradient[source..], left.min(middle.extent - step));
                    if row.reduced {
                        let elements = from[..count * element].chunks_exact(element);
                        for (row, element) in elements.enumerate() {
                            let x = splat(simd, element);
                            repeat(simd, x, &mut to[row * len..], len, streaming);
                        }
                    } else if len <= 4 * S::LANES {
                        let x = first_vector(simd, from);
                        for row in 0..count {
                            repeat(simd, x, &mut to[row * len..], len, streaming);
                        }
                    } else {
                        let from = &from[..len];
                        for row in 0..count {
                            // SAFETY: `fill` asks only for vectors within the row.
                            fill(
                                simd,
                                &mut to[row * len..][..len],
                                streaming,
                                #[inline(always)]
                                |at| unsafe { simd.load_bytes(from.as_ptr().add(at)) },
                            );
                        }
                    }
                    source =
                        source - step * middle.kept_stride * element + outer.kept_stride * element;
                    (to, left, step) = (&mut to[count * len..], left - count, 0);
                }
                if streaming {
                    simd.fence();
                }
            },
        );
    }
}

/// A vector full of an element of two or four bytes.
#[inline(always)]
fn splat<S: Simd>(simd: S, element: &[u8]) -> S::B {
    let word = match *element {
        [a, b] => u32::from(u16::from_ne_bytes([a, b])) * 0x1_0001,
        _ => bytemuck::pod_read_unaligned(element),
    };
    let mut words = [0.0; MAX_LANES];
    simd.write(&mut words, simd.splat(f32::from_bits(word)));
    first_vector(simd, bytemuck::cast_slice(&words))
}

/// The start of `from`, with zeros where it is shorter than a vector.
#[inline(always)]
fn first_vector<S: Simd>(simd: S, bytes: &[u8]) -> S::B {
    let mut from = bytes;
    let mut padded;
    if from.len() < 4 * S::LANES {
        padded = [0; 4 * MAX_LANES];
        padded[..from.len()].copy_from_slice(from);
        from = &padded;
    }
    // SAFETY: `from` now holds a whole vector.
    unsafe { simd.load_bytes(from.as_ptr()) }
}

/// Writes the first `len` bytes of `to` from `x`. A short row spills over the next ones, which are written later.
#[inline(always)]
fn repeat<S: Simd>(simd: S, x: S::B, to: &mut [u8], len: usize, streaming: bool) {
    if len > 4 * S::LANES {
        fill(
            simd,
            &mut to[..len],
            streaming,
            #[inline(always)]
            |_| x,
        );
    } else if to.len() >= 4 * S::LANES {
        // SAFETY: `to` holds a whole vector.
        unsafe { simd.store_bytes(to.as_mut_ptr(), x) };
    } else {
        let mut bytes = [0; 4 * MAX_LANES];
        // SAFETY: `bytes` holds the widest vector.
        unsafe { simd.store_bytes(bytes.as_mut_ptr(), x) };
        to[..len].copy_from_slice(&bytes[..len]);
    }
}

/// Fills `to`, of a vector or more, with aligned stores between two that overlap them.
#[inline(always)]
fn fill<S: Simd>(simd: S, to: &mut [u8], streaming: bool, vector_at: impl Fn(usize) -> S::B) {
    let (vector, start) = (4 * S::LANES, to.as_mut_ptr());
    let last = to.len().checked_sub(vector).expect("a whole vector");
    let mut at = start.addr().wrapping_neg() % vector;
    // SAFETY: no store starts after `last`, and those of the loops are aligned.
    unsafe {
        if at > 0 {
            simd.store_bytes(start, vector_at(0));
        }
        while streaming && at <= last {
            simd.stream_bytes(start.add(at), vector_at(at));
            at += vector;
        }
        while at <= last {
            simd.store_bytes(start.add(at), vector_at(at));
            at += vector;
        }
        if at < to.len() {
            simd.store_bytes(start.add(last), vector_at(last));
        }
    }
}

impl<S: Simd> Kernel for Broadcast<S> {
    fn scratch_bytes(&self) -> usize {
        self.divide.map_or(0, |_| self.threads * self.share)
    }

    unsafe fn run(&self, call: Call<'_>) {
        let Call {
            inputs,
            output,
            scratch,
            threads,
        } = call;
        let input = inputs[0].bytes();
        let mut gradient = input;
        if let Some((divide, count)) = self.divide {
            each_part(threads, self.threads, scratch, &|part, quotients| {
                if let Some(share) = gradient.chunks(self.share).nth(part) {
                    divide(self.simd, share, count, &mut quotients[..share.len()]);
                }
            });
            gradient = scratch;
        }
        let (len, shared) = (output.len(), SharedOutput::new(output));
        each_part(threads, self.threads, &mut [], &|part, _| {
            let lines = share(len.div_ceil(LINE), self.threads, part);
            let [start, end] = [lines.start, lines.end].map(|line| len.min(line * LINE));
            // SAFETY: the shares are within the output, and apart from each other.
            self.write(gradient, start, unsafe {
                slice::from_raw_parts_mut(shared.as_ptr().add(start), end - start)
            });
        });
    }
}

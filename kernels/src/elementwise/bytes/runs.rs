//! Cuts a block's rows into runs of one length, so that no step has a loop for what is left over.

use std::ptr;

use crate::elementwise::nest::{Block, OUTPUT};

/// The most bytes of one tensor in a run.
const MOST_BYTES: usize = 256;

pub(super) type BlockLoop = Box<dyn Fn(Vouched) + Send + Sync>;

/// A block that is safe to compute. Its strides are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Vouched<'a>(&'a Block<u8>);

impl<'a> Vouched<'a> {
    /// # Safety
    /// Each operand of the step must hold the block, and so must its output, where no other thread may use it.
    pub(super) unsafe fn new(block: &'a Block<u8>) -> Self {
        Self(block)
    }

    pub(super) fn block(self) -> &'a Block<u8> {
        self.0
    }

    /// Has `step` compute every element, `len` at a time. It gets `len` contiguous elements of each of `N` operands,
    /// the first of `A` and the others of `B`, and room for as many `O`, at any alignment. It may compute an element twice.
    ///
    /// # Safety
    /// `N`, `A`, `B` and `O` must be the step's.
    #[inline(always)]
    pub(super) unsafe fn each_run<const N: usize, A, B, O>(
        self,
        len: usize,
        step: impl Fn([*const A; N], *mut O),
    ) {
        let Block {
            starts,
            rows,
            columns,
        } = *self.0;
        let mut staged = [[0_u8; MOST_BYTES]; N];
        assert!(len * size_of::<A>().max(size_of::<B>()).max(size_of::<O>()) <= MOST_BYTES);
        let strides: [usize; N] = std::array::from_fn(|operand| columns.strides[operand]);
        let is_plain =
            columns.len >= len && (0..N).all(|i| strides[i] == 0 || strides[i] == width::<A, B>(i));
        let gathers = |operand| {
            if operand == 0 {
                gather::<A>
            } else {
                gather::<B>
            }
        };
        for row in 0..rows.len {
            let starts = rows.moved(starts, row);
            let output = starts[OUTPUT].cast_mut().cast::<O>();
            // SAFETY: each run is within the row or within `staged`, whose size was checked.
            unsafe {
                if !is_plain {
                    for at in (0..columns.len).step_by(len) {
                        let (count, mut results) = (len.min(columns.len - at), [0_u8; MOST_BYTES]);
                        let from = std::array::from_fn(|i| {
                            gathers(i)(
                                starts[i].add(at * strides[i]),
                                strides[i],
                                count,
                                &mut staged[i],
                            )
                            .cast()
                        });
                        step(from, results.as_mut_ptr().cast());
                        let bytes = count * size_of::<O>();
                        ptr::copy_nonoverlapping(results.as_ptr(), output.add(at).cast(), bytes);
                    }
                    continue;
                }
                let from: [*const A; N] = std::array::from_fn(|i| match strides[i] {
                    0 => gathers(i)(starts[i], 0, len, &mut staged[i]).cast(),
                    _ => starts[i].cast(),
                });
                // The last run overlaps its neighbour.
                let (mut at, last) = (0, columns.len - len);
                loop {
                    step(
                        std::array::from_fn(|i| from[i].byte_add(at * strides[i])),
                        output.add(at),
                    );
                    if at == last {
                        break;
                    }
                    at = last.min(at + len);
                }
            }
        }
    }
}

/// The bytes of an operand's element, where the first has `A`s and the others `B`s.
#[inline(always)]
pub(super) const fn width<A, B>(operand: usize) -> usize {
    if operand == 0 {
        size_of::<A>()
    } else {
        size_of::<B>()
    }
}

/// Puts `count` elements side by side.
///
/// # Safety
/// They must be there to read, `stride` bytes apart, and fit.
#[inline(never)]
unsafe fn gather<A>(
    from: *const u8,
    stride: usize,
    count: usize,
    to: &mut [u8; MOST_BYTES],
) -> *const u8 {
    let (width, to) = (size_of::<A>(), to.as_mut_ptr());
    // SAFETY: the caller vouches for both.
    unsafe {
        if stride == width {
            ptr::copy_nonoverlapping(from, to, count * width);
        } else {
            for at in 0..count {
                ptr::copy_nonoverlapping(from.add(at * stride), to.add(at * width), width);
            }
        }
    }
    to
}

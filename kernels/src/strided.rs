//! Tensors with gaps between their rows, for kernels that take none.

use kerntune_space::{Dtype, View};

use crate::buffer::LINE;
use crate::kernel::{Call, Kernel};

/// The most inputs that any operator has.
pub(crate) const MOST_INPUTS: usize = 4;

/// Where a tensor's elements lie.
#[derive(Clone, Copy)]
pub(crate) struct Rows {
    pub(crate) name: &'static str,
    pub(crate) dtype: Dtype,
    pub(crate) count: usize,
    pub(crate) len: usize,
    pub(crate) stride: usize,
}

impl Rows {
    /// The elements from the first to the last.
    #[inline]
    pub(crate) fn span(self) -> usize {
        (self.count - 1) * self.stride + self.len
    }

    fn compact_bytes(self) -> usize {
        self.count * self.len * self.dtype.bytes()
    }

    fn copy(self, from: &[u8], from_stride: usize, to: &mut [u8], to_stride: usize) {
        let size = self.dtype.bytes();
        let rows = from
            .chunks(from_stride * size)
            .zip(to.chunks_mut(to_stride * size));
        for (from, to) in rows.take(self.count) {
            to[..self.len * size].copy_from_slice(&from[..self.len * size]);
        }
    }
}

/// Runs a kernel on copies, in scratch memory, of some of its tensors.
pub(crate) struct Compacted {
    pub(crate) kernel: Box<dyn Kernel>,
    /// Each input and then the output, where it is copied.
    pub(crate) copied: Vec<Option<Rows>>,
}

impl Kernel for Compacted {
    fn scratch_bytes(&self) -> usize {
        let copies = self.copied.iter().flatten();
        let copies = copies.map(|rows| rows.compact_bytes().next_multiple_of(LINE));
        copies.sum::<usize>() + self.kernel.scratch_bytes()
    }

    fn constants(&self) -> &[u8] {
        self.kernel.constants()
    }

    fn error_tile(&self) -> [usize; 3] {
        self.kernel.error_tile()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let mut scratch = call.scratch;
        let mut take = |rows: Rows| {
            let bytes = rows.compact_bytes();
            let lines = scratch.split_off_mut(..bytes.next_multiple_of(LINE));
            &mut lines.expect("the scratch memory holds every copy")[..bytes]
        };
        let mut inputs = [call.inputs[0]; MOST_INPUTS];
        for ((input, given), copied) in inputs.iter_mut().zip(call.inputs).zip(&self.copied) {
            *input = copied.map_or(*given, |rows| {
                let copy = take(rows);
                rows.copy(given.bytes(), rows.stride, copy, rows.len);
                View::from_bytes(rows.dtype, copy).expect("a copy starts on a cache line")
            });
        }
        let mut copy = self.copied[call.inputs.len()].map(|rows| (rows, take(rows)));
        let inner = Call {
            inputs: &inputs[..call.inputs.len()],
            output: copy.as_mut().map_or(&mut *call.output, |(_, copy)| copy),
            scratch,
            threads: call.threads,
        };
        // SAFETY: the kernel was laid out for rows with no gaps wherever it gets a copy, and for the
        // caller's tensors elsewhere. The copies took whole lines, and left it its scratch memory.
        unsafe { self.kernel.run(inner) };
        if let Some((rows, copy)) = copy {
            rows.copy(copy, rows.len, call.output, rows.stride);
        }
    }
}

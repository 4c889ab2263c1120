//! How a tensor is cut into buffers, and which stretches of it one binding can hold.

use kerntune_space::internal::rules::gpu::Family;
use kerntune_space::{TensorSpec, Workload};

use crate::error::{GpuError, supported};
use crate::step::{Place, Span};

/// Shaders index with 32 bits, and add to an index before they check it.
const MOST_BOUND: u64 = 1 << 31;
/// A binding starts on a whole load of any width.
const LOAD: usize = 16;

/// A tensor in buffers of equal length, of which the last may be shorter.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parts {
    place: Place,
    len: usize,
    part_len: usize,
    /// The size of an element.
    bytes: usize,
    /// The most elements in a binding, and the multiple of elements at which one may start.
    bound: usize,
    alignment: usize,
}

/// The most bytes in a binding.
pub(crate) fn binding_limit(limits: &wgpu::Limits) -> usize {
    let limit = (limits.max_storage_buffer_binding_size).min(limits.max_buffer_size);
    limit.min(MOST_BOUND) as usize / LOAD * LOAD
}

impl Parts {
    /// `len` elements of so many bytes: one buffer if the limits allow it, or else powers of two.
    pub(crate) fn new(place: Place, len: usize, bytes: usize, limits: &wgpu::Limits) -> Self {
        let fits = (len * bytes).next_multiple_of(4) as u64 <= limits.max_buffer_size;
        Self {
            place,
            len,
            part_len: if fits {
                len
            } else {
                (1 << limits.max_buffer_size.ilog2()) / bytes
            },
            bytes,
            bound: binding_limit(limits) / bytes,
            alignment: LOAD.max(limits.min_storage_buffer_offset_alignment as usize) / bytes,
        }
    }

    /// The input and the output. Windows reach across rows, so theirs are cut between images.
    pub(crate) fn of(workload: &Workload, limits: &wgpu::Limits) -> Result<[Self; 2], GpuError> {
        let (op, family) = supported(workload)?;
        let cut = |place, tensor: TensorSpec| {
            let mut parts = Self::new(place, tensor.len(), tensor.dtype().bytes(), limits);
            if let Family::Window(window) = family
                && parts.part_len < parts.len
            {
                let image = parts.len / window.batch;
                let limit = limits.max_buffer_size;
                parts.part_len = limit as usize / parts.bytes / image * image;
                if parts.part_len == 0 {
                    return Err(GpuError::TooLarge {
                        what: "one image",
                        limit,
                    });
                }
            }
            Ok(parts)
        };
        Ok([
            cut(Place::Input, op.input())?,
            cut(Place::Output, op.output())?,
        ])
    }

    /// The size of each buffer. `wgpu` deals in whole words, so an odd `f16` is followed by a spare.
    pub(crate) fn sizes(&self) -> Vec<u64> {
        let starts = (0..self.len).step_by(self.part_len);
        starts
            .map(|start| self.size(self.part_len.min(self.len - start)))
            .collect()
    }

    fn size(&self, len: usize) -> u64 {
        (len * self.bytes).next_multiple_of(4) as u64
    }

    /// The most elements from `start` on that one binding holds.
    pub(crate) fn capacity(&self, start: usize) -> usize {
        let within = start % self.part_len;
        (self.part_len - within).min(self.bound.saturating_sub(within % self.alignment))
    }

    /// The binding of `len` elements from `start` on, which must be within its [`capacity`](Self::capacity).
    pub(crate) fn span(&self, start: usize, len: usize) -> Span {
        let within = start % self.part_len;
        let skip = within % self.alignment;
        Span {
            place: self.place,
            part: start / self.part_len,
            offset: ((within - skip) * self.bytes) as u64,
            size: self.size(skip + len),
            skip,
        }
    }
}

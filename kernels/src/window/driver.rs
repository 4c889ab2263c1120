//! The one driver of all window operators: it takes each block through a few stages.

use super::cut::Cut;

use crate::PlanError;
use crate::kernel::{Call, Kernel};
use crate::threads::{SharedOutput, each_part};

/// A place among the blocks of depth, rows, columns and channels.
pub(super) type Block = [usize; 4];

/// One step in the work on a block: a copy to or from scratch memory, or a pass of arithmetic.
pub(super) trait Stage: Send + Sync {
    /// # Safety
    /// The CPU, one image of each tensor and the scratch memory must be those that the stage was laid
    /// out for, and no other thread may work on this block.
    unsafe fn run(&self, input: &[u8], output: *mut u8, scratch: &mut [u8], block: Block);

    /// What the stage reads besides the tensors.
    fn constants(&self) -> Option<&[u8]> {
        None
    }
}

/// Laid out by [`layout`](super::layout) or [`flat`](super::flat).
pub(super) struct Driver {
    /// Images, depth, rows, columns and vectors of channels.
    pub(super) cuts: [Cut; 5],
    pub(super) channels_outermost: bool,
    pub(super) stages: Vec<Box<dyn Stage>>,
    /// The bytes of one image of the input and of the output.
    pub(super) image_bytes: [usize; 2],
    pub(super) scratch_per_part: usize,
}

impl Driver {
    /// Refuses more scratch memory than an address can reach.
    pub(super) fn checked(self) -> Result<Self, PlanError> {
        if self.scratch_per_part > isize::MAX as usize / 8 / self.parts() {
            return Err(PlanError::Memory(self.scratch_per_part));
        }
        Ok(self)
    }

    fn parts(&self) -> usize {
        self.cuts
            .iter()
            .map(|cut| cut.parts.len())
            .max()
            .unwrap_or(1)
    }
}

impl Kernel for Driver {
    fn scratch_bytes(&self) -> usize {
        self.scratch_per_part * self.parts()
    }

    fn constants(&self) -> &[u8] {
        let mut stages = self.stages.iter();
        stages
            .find_map(|stage| stage.constants())
            .unwrap_or_default()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let Call {
            inputs,
            output,
            scratch,
            threads,
        } = call;
        let input = inputs[0].bytes();
        let output = SharedOutput::new(output);
        each_part(threads, self.parts(), scratch, &|part, scratch| {
            let [images, depth, rows, columns, channels] =
                self.cuts.each_ref().map(|cut| cut.of(part));
            let outer = if self.channels_outermost {
                channels.clone()
            } else {
                0..1
            };
            for image in images.flat_map(|block| self.cuts[0].blocks[block].clone()) {
                let input = &input[image * self.image_bytes[0]..][..self.image_bytes[0]];
                let output = output.as_ptr().wrapping_add(image * self.image_bytes[1]);
                for outer in outer.clone() {
                    let inner = if self.channels_outermost {
                        outer..outer + 1
                    } else {
                        channels.clone()
                    };
                    for d in depth.clone() {
                        for h in rows.clone() {
                            for w in columns.clone() {
                                for c in inner.clone() {
                                    for stage in &self.stages {
                                        // SAFETY: the caller vouches for the tensors, and a cut's parts are disjoint.
                                        unsafe { stage.run(input, output, scratch, [d, h, w, c]) };
                                    }
                                }
                            }
                        }
                    }
                }
            }
        });
    }
}

//! The one driver of all window operators: it takes each block through a few stages.

use super::partition::Partitions;
use crate::PlanError;
use crate::kernel::{Call, Kernel};
use crate::threads::{SharedOutput, each_part};

/// A block, by its number along each axis.
#[derive(Clone, Copy, Default)]
pub(super) struct Block {
    /// Depth, rows and columns.
    pub(super) spatial: [usize; 3],
    pub(super) channels: usize,
}

/// Where the images of a tensor lie, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Images {
    pub(super) step: usize,
    pub(super) bytes: usize,
}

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
    pub(super) partitions: Partitions,
    pub(super) channels_outermost: bool,
    pub(super) stages: Vec<Box<dyn Stage>>,
    pub(super) input: Images,
    pub(super) output: Images,
    pub(super) scratch_per_part: usize,
}

impl Driver {
    /// Refuses more scratch memory than an address can reach.
    pub(super) fn checked(self) -> Result<Self, PlanError> {
        if self.scratch_per_part > isize::MAX as usize / 8 / self.partitions.parts {
            return Err(PlanError::Memory(self.scratch_per_part));
        }
        Ok(self)
    }
}

impl Kernel for Driver {
    fn scratch_bytes(&self) -> usize {
        self.scratch_per_part * self.partitions.parts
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
        let run = |image: usize, block: Block, scratch: &mut [u8]| {
            let input = &input[image * self.input.step..][..self.input.bytes];
            let output = output.as_ptr().wrapping_add(image * self.output.step);
            for stage in &self.stages {
                // SAFETY: these are one image of each of the caller's tensors and this part's scratch
                // memory, and no two parts share a block.
                unsafe { stage.run(input, output, scratch, block) };
            }
        };
        // Setting up the loops would be a tenth of the smallest calls.
        if self.partitions.is_one_block {
            return run(0, Block::default(), scratch);
        }
        each_part(threads, self.partitions.parts, scratch, &|part, scratch| {
            let all = &self.partitions;
            let (images, channels) = (all.images.positions(part), all.channels.of(part));
            let (depth, rows, columns) =
                (all.depth.of(part), all.rows.of(part), all.columns.of(part));
            let outer = if self.channels_outermost {
                channels.clone()
            } else {
                0..1
            };
            for image in images {
                for outer in outer.clone() {
                    let inner = if self.channels_outermost {
                        outer..outer + 1
                    } else {
                        channels.clone()
                    };
                    for d in depth.clone() {
                        for h in rows.clone() {
                            for w in columns.clone() {
                                for channels in inner.clone() {
                                    let spatial = [d, h, w];
                                    run(image, Block { spatial, channels }, scratch);
                                }
                            }
                        }
                    }
                }
            }
        });
    }
}

//! The steps between a model's layers: sums and products with broadcasting, copies between layouts,
//! resampling, and their like in 8 bits. Memory sets their pace, so they have no knobs.

mod block;
mod bytes;
mod nest;
mod resample;
#[cfg(test)]
mod tests;

use kerntune_space::Target;
use kerntune_space::internal::op::Epilogue;

use crate::epilogue::{EpiloguePass, Sums};
use crate::simd::{Simd, WithSimd, dispatch};
use crate::threads::{SharedOutput, each_part};
use crate::{PlanError, Threads};
use block::BlockLoop;
pub use block::Combine;
pub use bytes::{ByteOp, Bytewise, Rounding};
use nest::{Block, Loop, OUTPUT};
pub use resample::{Resample, Sample};

/// The fewest elements for which another thread pays.
const THREAD_ELEMENTS: usize = 16 << 10;
/// The elements of a block that an epilogue is to find in the first cache.
const BLOCK_ELEMENTS: usize = 2 << 10;

/// Combines the elements of up to three tensors, each at strides of its own, and applies an activation.
pub struct Elementwise {
    /// At least two, the outermost first.
    loops: Vec<Loop>,
    /// Of each operand, and of the output last.
    spans: Vec<usize>,
    block: BlockLoop,
    pass: Option<EpiloguePass>,
    parts: usize,
}

impl Elementwise {
    /// `strides` has those of each operand and then of the output, in elements. A stride of 0 broadcasts.
    ///
    /// # Panics
    /// If `shape` is empty of elements, if elements of the output overlap, or if the epilogue has a residual.
    pub fn new(
        (combine, epilogue): (Combine, Epilogue),
        shape: &[usize],
        strides: &[&[usize]],
        target: &Target,
    ) -> Result<Self, PlanError> {
        struct Build(Combine, Epilogue);
        impl WithSimd for Build {
            type Output = (BlockLoop, EpiloguePass);
            fn call<S: Simd>(self, simd: S) -> Self::Output {
                (block::of(simd, self.0), EpiloguePass::new(simd, self.1))
            }
        }
        assert_eq!(strides.len(), combine.operands() + 1);
        assert_eq!(epilogue.residual, kerntune_space::Residual::None);
        let isa = target.isa();
        let (block, pass) = dispatch(isa, Build(combine, epilogue)).ok_or(PlanError::Isa(isa))?;
        let loops = nest::loops(shape, strides);
        let span = |tensor: usize| nest::reach(&loops, tensor).strict_add(1);
        let elements: usize = shape.iter().product();
        Ok(Self {
            spans: (0..combine.operands()).chain([OUTPUT]).map(span).collect(),
            block,
            pass: (epilogue != Epilogue::default()).then_some(pass),
            parts: (elements / THREAD_ELEMENTS).clamp(1, target.threads()),
            loops,
        })
    }

    /// # Panics
    /// If a tensor is shorter than its strides need.
    pub fn run(&self, operands: &[&[f32]], output: &mut [f32], threads: &dyn Threads) {
        let lens = operands.iter().map(|operand| operand.len());
        assert_eq!(operands.len() + 1, self.spans.len());
        assert!((lens.chain([output.len()]).zip(&self.spans)).all(|(len, &span)| len >= span));
        let output = SharedOutput::new(bytemuck::cast_slice_mut(output));
        each_part(threads, self.parts, &mut [], &|part, _| {
            let start = |operand: usize| operands[operand.min(operands.len() - 1)].as_ptr();
            let starts = [start(0), start(1), start(2), output.as_ptr().cast()];
            // SAFETY: the lengths were checked, and the block is this part's alone.
            let run = |block| unsafe { self.run_block(block) };
            nest::each_block(&self.loops, starts, [part, self.parts], &run);
        });
    }

    /// # Safety
    /// As for a [`BlockLoop`].
    unsafe fn run_block(&self, whole: Block) {
        let Some(pass) = &self.pass else {
            // SAFETY: the caller vouches for the block.
            return unsafe { (self.block)(&whole) };
        };
        let Block {
            starts,
            rows,
            columns,
        } = whole;
        let height = (BLOCK_ELEMENTS / columns.len).clamp(1, ROWS.len());
        for row in (0..rows.len).step_by(height) {
            for column in (0..columns.len).step_by(BLOCK_ELEMENTS) {
                let block = Block {
                    starts: columns.moved(rows.moved(starts, row), column),
                    rows: Loop {
                        len: height.min(rows.len - row),
                        ..rows
                    },
                    columns: Loop {
                        len: BLOCK_ELEMENTS.min(columns.len - column),
                        ..columns
                    },
                };
                // SAFETY: the block is within the whole, and its rows of the output are contiguous.
                unsafe {
                    (self.block)(&block);
                    pass.run(&Sums {
                        rows: &ROWS[..block.rows.len],
                        len: block.columns.len,
                        output: block.starts[OUTPUT].cast_mut(),
                        output_stride: rows.strides[OUTPUT],
                        residual: std::ptr::null(),
                        residual_stride: 0,
                    });
                }
            }
        }
    }
}

/// The numbers of a block's rows.
static ROWS: [u32; 64] = {
    let (mut rows, mut row) = ([0; 64], 0);
    while row < rows.len() {
        rows[row] = row as u32;
        row += 1;
    }
    rows
};

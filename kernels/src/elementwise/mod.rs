//! The steps between a model's layers: sums and products with broadcasting, copies between layouts,
//! and resampling. Memory sets their pace, so they have no knobs.

mod block;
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
pub use block::Combine;
use block::{Block, BlockLoop};
use nest::{Loop, OUTPUT};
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
        let span = |tensor: usize| {
            let reach = |axis: &Loop| (axis.len - 1).strict_mul(axis.strides[tensor]);
            loops.iter().map(reach).fold(1, usize::strict_add)
        };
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
        // The outermost loop that is long enough to share, or else the innermost.
        let shared = (self.loops.iter())
            .position(|axis| axis.len >= 4 * self.parts)
            .unwrap_or(self.loops.len() - 1);
        each_part(threads, self.parts, &mut [], &|part, _| {
            let start = |operand: usize| operands[operand.min(operands.len() - 1)].as_ptr();
            let starts = [start(0), start(1), start(2), output.as_ptr().cast()];
            let edge = |part: usize| self.loops[shared].len * part / self.parts;
            // SAFETY: the lengths were checked, and the parts have different indices of one loop,
            // which `nest` has shown to be different elements of the output.
            unsafe { self.walk(0, starts, (shared, edge(part), edge(part + 1))) };
        });
    }

    /// Runs the loops from `depth` on. Of the loop `share.0`, it runs only from `share.1` to `share.2`.
    ///
    /// # Safety
    /// `starts` must be those of the outer loops' indices, and no other thread may write this share.
    unsafe fn walk(&self, depth: usize, starts: [*const f32; 4], share: (usize, usize, usize)) {
        let range = |depth: usize| match depth == share.0 {
            true => share.1..share.2,
            false => 0..self.loops[depth].len,
        };
        let outer = self.loops[depth];
        if depth + 2 < self.loops.len() {
            for index in range(depth) {
                // SAFETY: the index is within its loop.
                unsafe { self.walk(depth + 1, outer.moved(starts, index), share) };
            }
            return;
        }
        let (inner, rows, columns) = (self.loops[depth + 1], range(depth), range(depth + 1));
        let (height, width) = match self.pass {
            Some(_) => (
                (BLOCK_ELEMENTS / inner.len).clamp(1, ROWS.len()),
                BLOCK_ELEMENTS,
            ),
            None => (outer.len, inner.len),
        };
        for row in rows.clone().step_by(height) {
            for column in columns.clone().step_by(width) {
                let block = Block {
                    starts: inner.moved(outer.moved(starts, row), column),
                    rows: Loop {
                        len: height.min(rows.end - row),
                        ..outer
                    },
                    columns: Loop {
                        len: width.min(columns.end - column),
                        ..inner
                    },
                };
                // SAFETY: the block is within both loops, and its rows of the output are contiguous.
                unsafe {
                    (self.block)(&block);
                    if let Some(pass) = &self.pass {
                        pass.run(&Sums {
                            rows: &ROWS[..block.rows.len],
                            len: block.columns.len,
                            output: block.starts[OUTPUT].cast_mut(),
                            output_stride: outer.strides[OUTPUT],
                            residual: std::ptr::null(),
                            residual_stride: 0,
                        });
                    }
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

//! The steps between 8-bit layers: copies, tables, sums and products, and the way from and to `f32`.

mod arithmetic;
mod copy;
mod runs;
mod table;
#[cfg(test)]
mod tests;

use kerntune_space::{Dtype, Target};

use super::THREAD_ELEMENTS;
use super::nest::{self, Loop, OUTPUT};
use crate::simd::integers::Integers;
use crate::simd::{WithSimd, dispatch};
use crate::threads::{SharedOutput, each_part};
use crate::{PlanError, Threads};
pub use arithmetic::Rounding;
use runs::{BlockLoop, Vouched};

/// What becomes of the operands a, b and c. A `Dtype` is that of their bytes: `u8` or `i8`.
#[derive(Clone, Debug, PartialEq)]
pub enum ByteOp {
    /// a.
    Copy,
    /// The entry for a's bits.
    Table(Box<[u8; 256]>),
    /// Likewise, as `f32`.
    FloatTable(Box<[f32; 256]>),
    /// (a − zero) · scale, as `f32`.
    Dequantise(Dtype, i32, f32),
    /// An `f32` over this scale.
    Quantise(f32, Rounding),
    /// The sum of each operand less its zero, times its factor.
    Add(Dtype, [i32; 2], [f32; 2], Rounding),
    /// The product of each operand less its zero, and of the factor.
    Mul(Dtype, [i32; 2], f32, Rounding),
    /// (a − zero) · b + c, where b and c are `f32`.
    MulAdd(Dtype, i32, Rounding),
}

impl ByteOp {
    /// The bytes of an element of each operand, and of the output last.
    fn widths(&self) -> &'static [usize] {
        match self {
            Self::Copy | Self::Table(_) => &[1, 1],
            Self::FloatTable(_) | Self::Dequantise(..) => &[1, 4],
            Self::Quantise(..) => &[4, 1],
            Self::Add(..) | Self::Mul(..) => &[1, 1, 1],
            Self::MulAdd(..) => &[1, 4, 4, 1],
        }
    }
}

/// Applies a [`ByteOp`] to the elements of up to three tensors, each at strides of its own.
pub struct Bytewise {
    loops: Vec<Loop>,
    /// The bytes of each operand, and of the output last.
    spans: Vec<usize>,
    block: BlockLoop,
    parts: usize,
}

impl Bytewise {
    /// `strides` has those of each operand and then of the output, in elements. A stride of 0 broadcasts.
    ///
    /// # Panics
    /// If `shape` is empty of elements, or if elements of the output overlap.
    pub fn new(
        op: &ByteOp,
        shape: &[usize],
        strides: &[&[usize]],
        target: &Target,
    ) -> Result<Self, PlanError> {
        struct Build<'a>(&'a ByteOp);
        impl WithSimd for Build<'_> {
            type Output = BlockLoop;
            fn call<S: Integers>(self, simd: S) -> BlockLoop {
                block_loop(simd, self.0)
            }
        }
        let widths = op.widths();
        assert_eq!(strides.len(), widths.len());
        let tensors = || (0..widths.len() - 1).chain([OUTPUT]).zip(widths);
        let mut loops = nest::loops(shape, strides);
        for axis in &mut loops {
            for (tensor, &width) in tensors() {
                axis.strides[tensor] = axis.strides[tensor].strict_mul(width);
            }
        }
        let span = |(tensor, &width)| nest::reach(&loops, tensor).strict_add(width);
        let elements: usize = shape.iter().product();
        Ok(Self {
            spans: tensors().map(span).collect(),
            block: dispatch(target.isa(), Build(op)).ok_or(PlanError::Isa(target.isa()))?,
            parts: (elements / THREAD_ELEMENTS).clamp(1, target.threads()),
            loops,
        })
    }

    /// # Panics
    /// If a tensor is shorter than its strides need.
    pub fn run(&self, operands: &[&[u8]], output: &mut [u8], threads: &dyn Threads) {
        let (written, read) = self.spans.split_last().expect("there is an output");
        assert!(operands.len() == read.len() && output.len() >= *written);
        assert!((operands.iter().zip(read)).all(|(operand, &span)| operand.len() >= span));
        let output = SharedOutput::new(output);
        each_part(threads, self.parts, &mut [], &|part, _| {
            let [a, b, c] = [0, 1, 2].map(|at| operands[at.min(read.len() - 1)].as_ptr());
            // SAFETY: the lengths were checked, and the block is this part's alone.
            let run = |block| (self.block)(unsafe { Vouched::new(&block) });
            nest::each_block(
                &self.loops,
                [a, b, c, output.as_ptr()],
                [part, self.parts],
                &run,
            );
        });
    }
}

fn block_loop<S: Integers>(simd: S, op: &ByteOp) -> BlockLoop {
    use arithmetic::{add, dequantise, mul_add, multiply, quantise};
    match *op {
        ByteOp::Copy => Box::new(move |block| copy::copy(simd, block)),
        ByteOp::Table(ref entries) => table::of_bytes(simd, entries),
        ByteOp::FloatTable(ref entries) => table::of_floats(**entries),
        ByteOp::Dequantise(Dtype::I8, zero, scale) => dequantise::<S, i8>(simd, zero, scale),
        ByteOp::Dequantise(_, zero, scale) => dequantise::<S, u8>(simd, zero, scale),
        ByteOp::Quantise(scale, rounding) => quantise(simd, scale, rounding),
        ByteOp::Add(Dtype::I8, zeros, factors, to) => add::<S, i8>(simd, zeros, factors, to),
        ByteOp::Add(_, zeros, factors, to) => add::<S, u8>(simd, zeros, factors, to),
        ByteOp::Mul(Dtype::I8, zeros, factor, to) => multiply::<S, i8>(simd, zeros, factor, to),
        ByteOp::Mul(_, zeros, factor, to) => multiply::<S, u8>(simd, zeros, factor, to),
        ByteOp::MulAdd(Dtype::I8, zero, to) => mul_add::<S, i8>(simd, zero, to),
        ByteOp::MulAdd(_, zero, to) => mul_add::<S, u8>(simd, zero, to),
    }
}

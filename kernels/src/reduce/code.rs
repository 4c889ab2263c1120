//! Picks the compiled loops of a reduction.

use half::{bf16, f16};
use kerntune_space::Dtype;
use kerntune_space::internal::op::{Reduction, Statistic};
use kerntune_space::internal::rules::reduce::has_eight_streams;

use super::columns::ColumnKernel;
use super::finish::{Finish, Quotient};
use super::op::ReduceOp;
use super::reducer::Reducer;
use super::rows::{RowKernel, Streams};
use crate::Element;
use crate::features::NARROW;
use crate::simd::Simd;

/// The knobs that choose among the vector loops.
#[derive(Clone, Copy, Default)]
pub(super) struct Reading {
    pub(super) streams: usize,
    pub(super) prefetch: bool,
}

/// The compiled loops of one fold, pair of types and instruction set.
pub(super) struct Code {
    pub(super) lanes: usize,
    pub(super) input: Loops,
    /// The same fold of partial results.
    pub(super) partial: Loops,
    pub(super) finish: Box<dyn Finish>,
}

impl Code {
    pub(super) fn new<S: Simd, R: ReduceOp>(
        simd: S,
        op: R,
        reduction: &Reduction,
        reading: Reading,
    ) -> Self {
        let input = match reduction.input {
            Dtype::F16 if NARROW => Loops::new::<S, f16, R>(simd, op, reading),
            Dtype::Bf16 if NARROW => Loops::new::<S, bf16, R>(simd, op, reading),
            Dtype::I8 if NARROW => Loops::plain::<S, i8, R>(simd, reading),
            Dtype::U8 if NARROW => Loops::plain::<S, u8, R>(simd, reading),
            _ => Loops::new::<S, f32, R>(simd, op, reading),
        };
        let finish = match reduction.output {
            Dtype::F16 if NARROW => Quotient::<S, R::Plain, f16>::boxed,
            Dtype::Bf16 if NARROW => Quotient::<S, R::Plain, bf16>::boxed,
            // Both kinds of byte are stored as the low bits of a whole number.
            Dtype::I8 | Dtype::U8 if NARROW => Quotient::<S, R::Plain, u8>::boxed,
            Dtype::I64 if NARROW => Quotient::<S, R::Plain, i64>::boxed,
            _ => Quotient::<S, R::Plain, f32>::boxed,
        };
        let mean = reduction.statistic == Statistic::Mean;
        Self {
            lanes: S::LANES,
            input,
            partial: Loops::plain::<S, f32, R>(simd, Reading::default()),
            finish: finish(simd, if mean { reduction.count() as f64 } else { 1.0 }),
        }
    }
}

/// The vector loops that read one type.
pub(super) struct Loops {
    pub(super) rows: Box<dyn RowKernel>,
    pub(super) columns: Box<dyn ColumnKernel>,
}

impl Loops {
    pub(super) fn new<S: Simd, E: Element, R: ReduceOp>(simd: S, op: R, reading: Reading) -> Self {
        let reducer = Reducer::<S, E, R>::new(simd, op, reading.prefetch);
        let rows: Box<dyn RowKernel> =
            if const { has_eight_streams(E::DTYPE, R::IS_MAX, S::ISA) } && reading.streams >= 8 {
                Box::new(Streams::<S, E, R, 8>(reducer))
            } else {
                Box::new(Streams::<S, E, R, 4>(reducer))
            };
        Self {
            rows,
            columns: Box::new(reducer),
        }
    }

    /// For bytes and partial results, to which no constant is added.
    fn plain<S: Simd, E: Element, R: ReduceOp>(simd: S, reading: Reading) -> Self {
        Self::new::<S, E, R::Plain>(simd, R::Plain::default(), reading)
    }
}

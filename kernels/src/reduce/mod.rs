//! Sums, means, their gradients and global pooling, in every type, on one driver.
//!
//! The [`driver`] gives each thread a [`part`], whose [`cascade`] hands pieces to the vector loops
//! of [`rows`] and [`columns`]. Only those two and [`finish`] are compiled for each type.

mod backward;
mod cascade;
mod columns;
mod driver;
mod finish;
mod fold;
mod folder;
mod lanes;
mod nest;
mod part;
#[cfg(feature = "trial")]
mod reference;
mod rows;
#[cfg(test)]
mod tests;

use half::{bf16, f16};
use kerntune_space::op::{Reduce, Reduction, Statistic};
use kerntune_space::rules::reduce::has_eight_streams;
use kerntune_space::{Dtype, Schedule, Target};

use crate::error::require;
use crate::kernel::{Family, Kernel, Request, number, word};
use crate::simd::{Simd, WithSimd, dispatch};
use crate::{Element, PlanError};
use backward::{Divide, Spread, divide_as};
use columns::ColumnKernel;
use driver::Driver;
use finish::{Finish, Quotient};
use fold::{Fold, Max, OffsetSum, Sum};
use folder::Folder;
use part::Knobs;
use rows::{RowKernel, Streams};

const REDUCE: bool = cfg!(feature = "reduce");
const POOL: bool = cfg!(feature = "pool");
const NARROW: bool = cfg!(feature = "narrow");

impl Family for Reduce {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        kernel(&self.into(), request.schedule, request.target)
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

pub(crate) fn kernel(
    reduction: &Reduction,
    schedule: &Schedule,
    target: &Target,
) -> Result<Box<dyn Kernel>, PlanError> {
    let (feature, enabled) = if reduction.pooling {
        ("pool", POOL)
    } else {
        ("reduce", REDUCE)
    };
    require(feature, enabled)?;
    let build = Build {
        reduction,
        schedule,
    };
    let kernel = dispatch(target.isa(), build).ok_or(PlanError::Isa(target.isa()))?;
    kernel.ok_or(PlanError::Feature(feature))
}

/// Makes the kernel of a validated schedule, where the cargo features have compiled it.
struct Build<'a> {
    reduction: &'a Reduction,
    schedule: &'a Schedule,
}

impl WithSimd for Build<'_> {
    type Output = Option<Box<dyn Kernel>>;

    fn call<S: Simd>(self, simd: S) -> Self::Output {
        let (reduction, schedule) = (self.reduction, self.schedule);
        let threads = number(schedule, "threads").unwrap_or(1);
        if REDUCE && reduction.backward {
            let divide: Divide<S> = match reduction.input {
                Dtype::F16 if NARROW => divide_as::<S, f16>,
                Dtype::Bf16 if NARROW => divide_as::<S, bf16>,
                _ => divide_as::<S, f32>,
            };
            let streaming = word(schedule, "store") == "streaming";
            let spread = Spread::new(simd, reduction, divide, threads, streaming);
            return Some(Box::new(spread));
        }
        let (streams, tile) = (number(schedule, "streams")?, number(schedule, "tile"));
        // A schedule with no tile is one for rows. Short ones may yet be read as columns, whose
        // streams cost no registers.
        let knobs = Knobs {
            streams: if tile.is_some() { streams } else { 4 * streams },
            tile: tile.unwrap_or(8),
            block: number(schedule, "block")?,
        };
        let reading = Reading {
            streams,
            prefetch: schedule.get("prefetch") == Some(&true.into()),
        };
        let code = match reduction.statistic {
            Statistic::Max if POOL => Code::new(simd, Max, reduction, reading),
            _ if REDUCE && reduction.add != 0.0 => {
                Code::new(simd, OffsetSum(reduction.add), reduction, reading)
            }
            Statistic::Sum | Statistic::Mean if const { REDUCE || POOL } => {
                Code::new(simd, Sum, reduction, reading)
            }
            _ => return None,
        };
        let splits_sums = word(schedule, "split") == "reduced";
        let driver = Driver::new(reduction, code, knobs, threads, splits_sums);
        Some(Box::new(driver))
    }
}

/// The knobs that choose among the vector loops.
#[derive(Clone, Copy, Default)]
struct Reading {
    streams: usize,
    prefetch: bool,
}

/// The compiled loops of one fold, pair of types and instruction set.
struct Code {
    lanes: usize,
    input: Loops,
    /// The same fold of partial results.
    partial: Loops,
    finish: Box<dyn Finish>,
}

impl Code {
    /// What stands behind a false constant is not compiled.
    fn new<S: Simd, F: Fold>(simd: S, fold: F, reduction: &Reduction, reading: Reading) -> Self {
        let input = match reduction.input {
            Dtype::F16 if NARROW => Loops::new::<S, f16, F>(simd, fold, reading),
            Dtype::Bf16 if NARROW => Loops::new::<S, bf16, F>(simd, fold, reading),
            Dtype::I8 if NARROW => Loops::plain::<S, i8, F>(simd, reading),
            Dtype::U8 if NARROW => Loops::plain::<S, u8, F>(simd, reading),
            _ => Loops::new::<S, f32, F>(simd, fold, reading),
        };
        let finish = match reduction.output {
            Dtype::F16 if NARROW => Quotient::<S, F::Plain, f16>::boxed,
            Dtype::Bf16 if NARROW => Quotient::<S, F::Plain, bf16>::boxed,
            // Both kinds of byte are stored as the low bits of a whole number.
            Dtype::I8 | Dtype::U8 if NARROW => Quotient::<S, F::Plain, u8>::boxed,
            Dtype::I64 if NARROW => Quotient::<S, F::Plain, i64>::boxed,
            _ => Quotient::<S, F::Plain, f32>::boxed,
        };
        let mean = reduction.statistic == Statistic::Mean;
        Self {
            lanes: S::LANES,
            input,
            partial: Loops::plain::<S, f32, F>(simd, Reading::default()),
            finish: finish(simd, if mean { reduction.count() as f64 } else { 1.0 }),
        }
    }
}

/// The vector loops that read one type.
struct Loops {
    rows: Box<dyn RowKernel>,
    columns: Box<dyn ColumnKernel>,
}

impl Loops {
    fn new<S: Simd, E: Element, F: Fold>(simd: S, fold: F, reading: Reading) -> Self {
        let folder = Folder::<S, E, F>::new(simd, fold, reading.prefetch);
        let rows: Box<dyn RowKernel> =
            if const { has_eight_streams(E::DTYPE, F::IS_MAX, S::ISA) } && reading.streams >= 8 {
                Box::new(Streams::<S, E, F, 8>(folder))
            } else {
                Box::new(Streams::<S, E, F, 4>(folder))
            };
        Self {
            rows,
            columns: Box::new(folder),
        }
    }

    /// For bytes and partial results, to which no constant is added.
    fn plain<S: Simd, E: Element, F: Fold>(simd: S, reading: Reading) -> Self {
        Self::new::<S, E, F::Plain>(simd, F::Plain::default(), reading)
    }
}

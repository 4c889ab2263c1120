//! Sums, means, their gradients and global pooling, in every type, on one driver.
//!
//! The [`driver`] gives each thread a [`part`], whose [`blocked_sum`] hands pieces to the vector loops
//! of [`rows`] and [`columns`]. Only those two and [`finish`] are compiled for each type.

mod backward;
mod blocked_sum;
mod code;
mod columns;
mod driver;
mod finish;
mod lanes;
mod nest;
mod op;
mod part;
mod reducer;
#[cfg(feature = "trial")]
mod reference;
mod rows;
mod steps;
#[cfg(test)]
mod tests;

use half::{bf16, f16};
use kerntune_space::internal::op::{Reduce, Reduction, Statistic};
use kerntune_space::internal::rules::reduce::schedule::{Forward, ReduceSchedule, Split, Store};
use kerntune_space::{Dtype, Schedule, Target};

use crate::PlanError;
use crate::error::require;
use crate::features::{NARROW, POOL, REDUCE};
use crate::kernel::{Family, Kernel, Request};
use crate::simd::{Simd, WithSimd, dispatch};
use backward::{Broadcast, Divide, divide_as};
use code::{Code, Reading};
use driver::Driver;
use op::{Max, OffsetSum, Sum};
use part::Knobs;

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
        match ReduceSchedule::of(self.reduction, self.schedule) {
            ReduceSchedule::Backward { store, threads } if REDUCE => {
                let divide: Divide<S> = match self.reduction.input {
                    Dtype::F16 if NARROW => divide_as::<S, f16>,
                    Dtype::Bf16 if NARROW => divide_as::<S, bf16>,
                    _ => divide_as::<S, f32>,
                };
                let streaming = store == Store::Streaming;
                Some(Box::new(Broadcast::new(
                    simd,
                    self.reduction,
                    divide,
                    threads,
                    streaming,
                )))
            }
            ReduceSchedule::Backward { .. } => None,
            ReduceSchedule::Forward(schedule) => forward(simd, self.reduction, schedule),
        }
    }
}

fn forward<S: Simd>(simd: S, reduction: &Reduction, schedule: Forward) -> Option<Box<dyn Kernel>> {
    let Forward {
        streams,
        block,
        prefetch,
        ..
    } = schedule;
    let knobs = match schedule.tile {
        Some(tile) => Knobs {
            streams,
            tile,
            block,
        },
        // Short rows may yet be read as columns, whose streams cost no registers.
        None => Knobs {
            streams: 4 * streams,
            tile: 8,
            block,
        },
    };
    let reading = Reading { streams, prefetch };
    let code = match reduction.statistic {
        Statistic::Max if POOL => Code::new(simd, Max, reduction, reading),
        Statistic::Sum | Statistic::Mean if REDUCE && reduction.add != 0.0 => {
            Code::new(simd, OffsetSum(reduction.add), reduction, reading)
        }
        Statistic::Sum | Statistic::Mean if const { REDUCE || POOL } => {
            Code::new(simd, Sum, reduction, reading)
        }
        Statistic::Sum | Statistic::Mean | Statistic::Max => return None,
    };
    let splits_sums = schedule.split == Split::Reduced;
    Some(Box::new(Driver::new(
        reduction,
        code,
        knobs,
        schedule.threads,
        splits_sums,
    )))
}

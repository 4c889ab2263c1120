//! Pooling and depthwise convolution, in every type and layout, on one driver.
//!
//! [`layout`] or [`flat`] turns a schedule into the stages that the [`driver`] takes each block
//! through. The chief one is a [`pass`], which moves a microkernel from [`tile`] over the block.

mod accumulator;
mod addressing;
mod code;
mod driver;
mod epilogue;
mod flat;
mod layout;
mod moves;
mod pack;
mod partition;
mod pass;
mod pixelwise;
mod planner;
mod pointer;
#[cfg(feature = "trial")]
mod reference;
mod span;
mod staging;
mod strips;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;
mod tile_args;
mod weights;

use kerntune_space::internal::op::{Fold, Window};
use kerntune_space::internal::rules::window::dot::dot_schedule;
use kerntune_space::internal::rules::window::flat::Flat;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;
use kerntune_space::{Layout, Schedule};

use crate::PlanError;
use crate::error::require;
use crate::features::{DEPTHWISE, POOL};
use crate::kernel::{Family, Kernel, Request};
use crate::simd::{Simd, WithSimd, dispatch};
use code::Code;
use pack::Packed;
use weights::Taps;

impl Family for Window {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        if self.global {
            return crate::reduce::kernel(&self.into(), request.schedule, request.target);
        }
        if let Some((layer, schedule, isa)) =
            dot_schedule(self, request.schedule, request.target.isa())
        {
            require("depthwise", DEPTHWISE)?;
            return crate::quantised::kernel(&layer, schedule, isa, request);
        }
        let build = Build::new(self, request)?;
        let isa = build.schedule.isa;
        dispatch(isa, build).ok_or(PlanError::Isa(isa))?
    }

    /// Lanes along the channels take pixels at any spacing. Those along the columns need them to touch.
    fn takes_row_stride(&self, _: &Schedule, _: usize) -> bool {
        self.layout == Layout::Nhwc && !self.global && !Flat::suits(self)
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

/// Makes the kernel of a schedule, with the instruction set that it names.
struct Build<'a> {
    window: &'a Window,
    schedule: WindowSchedule,
    weights: Packed,
    /// Of the input and the output.
    row_strides: [usize; 2],
}

impl<'a> Build<'a> {
    fn new(window: &'a Window, request: &Request<'_>) -> Result<Self, PlanError> {
        let mut schedule = WindowSchedule::of(window, request.schedule, request.target.isa());
        let taps = || Taps::new(window, request.weights.views());
        match window.fold {
            Fold::Max | Fold::Avg { .. } => require("pool", POOL)?,
            Fold::Depthwise(conv) => {
                require("depthwise", DEPTHWISE)?;
                if !window.dtype.is_float() {
                    taps().check_sums(window, conv)?;
                } else if schedule.flat.is_some() && !taps().are_finite() {
                    // Lanes along the columns read padding as zero, which such a weight turns into NaN.
                    schedule = schedule.along_channels(window);
                }
            }
        }
        Ok(Self {
            window,
            schedule,
            weights: Packed::new(window, &schedule, request.weights)?,
            row_strides: [request.row_strides[0], request.row_strides[1]],
        })
    }
}

impl WithSimd for Build<'_> {
    type Output = Result<Box<dyn Kernel>, PlanError>;

    fn call<S: Simd>(self, simd: S) -> Self::Output {
        let (window, schedule, weights) = (self.window, &self.schedule, self.weights);
        let code = Code::new(simd, window);
        Ok(Box::new(match (schedule.flat, window.fold) {
            (None, _) => layout::driver(window, schedule, &code, weights, self.row_strides)?,
            (Some(flat), Fold::Depthwise(_)) if DEPTHWISE => {
                flat::conv::driver(simd, window, schedule, flat, &code, weights)?
            }
            (Some(flat), Fold::Max | Fold::Avg { .. }) if POOL => {
                flat::pool::driver(simd, window, schedule, flat)
            }
            (Some(_), _) => unreachable!("`new` requires the cargo feature"),
        }))
    }
}

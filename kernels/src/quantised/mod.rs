//! Dense and depthwise layers in 8 bits. Every algorithm and instruction set gives the same bits.
//!
//! A [`layer`] hands its tensors to an [`algorithm`]. That stages blocks of the input, sweeps
//! [microkernels](microkernel) over them, and passes the 32-bit sums to the [`epilogue`].

mod algorithm;
mod convert;
mod depthwise;
mod direct;
mod dynamic;
mod epilogue;
mod excess;
mod filters;
mod instructions;
mod layer;
mod microkernel;
#[cfg(target_arch = "x86_64")]
mod nibbles;
mod panels;
#[cfg(feature = "trial")]
mod reference;
mod staging;
#[cfg(all(test, feature = "dense", feature = "narrow"))]
mod tests;
mod winograd;

use kerntune_space::internal::rules::quantised::{Quantised, QuantisedSchedule};
use kerntune_space::{Isa, Layout, Schedule};

use crate::PlanError;
use crate::error::require;
use crate::features::{DENSE, DEPTHWISE, NARROW};
use crate::gemm::Planar;
use crate::kernel::{Family, Kernel, Request};
use instructions::Instructions;
use layer::Layer;

impl Family for Quantised {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        require("dense", DENSE)?;
        kernel(
            self,
            QuantisedSchedule::of(request.schedule),
            request.target.isa(),
            request,
        )
    }

    fn takes_row_stride(&self, _: &Schedule, _: usize) -> bool {
        self.dense.layout == Layout::Nhwc
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

pub(crate) fn kernel(
    layer: &Quantised,
    schedule: QuantisedSchedule,
    isa: Isa,
    request: &Request<'_>,
) -> Result<Box<dyn Kernel>, PlanError> {
    // What a `const` block passes over is not compiled.
    let instructions = const {
        match NARROW && (DENSE || DEPTHWISE) {
            true => Some(Instructions::new as fn(Isa) -> Option<Instructions>),
            false => None,
        }
    };
    let instructions =
        instructions.ok_or(PlanError::Feature("narrow"))?(isa).ok_or(PlanError::Isa(isa))?;
    build(layer, schedule, instructions, request)
}

fn build(
    layer: &Quantised,
    schedule: QuantisedSchedule,
    instructions: Instructions,
    request: &Request<'_>,
) -> Result<Box<dyn Kernel>, PlanError> {
    let kernel = |row_strides: &[usize]| -> Result<Box<dyn Kernel>, PlanError> {
        let request = Request {
            row_strides,
            ..*request
        };
        Ok(Box::new(Layer::new(
            layer,
            schedule,
            instructions,
            &request,
        )?))
    };
    let dtypes = [layer.input, layer.output];
    match layer.dense.layout == Layout::Nchw {
        true => Planar::around(
            instructions.transposes,
            &layer.dense,
            dtypes,
            schedule.threads,
            kernel,
        ),
        false => kernel(request.row_strides),
    }
}

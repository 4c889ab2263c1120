//! Dense convolution and matrix product, on one family of [microkernels](microkernel).

mod direct;
mod layer;
mod microkernel;
mod pack;
pub(crate) mod partition;
mod pixels;
mod planar;
mod pointwise;
#[cfg(feature = "trial")]
pub(crate) mod reference;
#[cfg(all(test, feature = "dense"))]
mod tests;
mod winograd;

use kerntune_space::internal::rules::dense::{Dense, DenseSchedule};
use kerntune_space::{Dtype, Layout, Schedule};

use crate::PlanError;
use crate::features::DENSE;
use crate::kernel::{Family, Kernel, Request};
use crate::simd::{Simd, WithSimd, dispatch};
use direct::Direct;
use layer::Strides;
pub(crate) use microkernel::{Microkernels, Next, Segment, Sweep, ZEROS};
pub(crate) use pack::{Columns, Panel, spread};
pub(crate) use planar::{Planar, Transposes};
use pointwise::Pointwise;
use winograd::WinogradKernel;

impl Family for Dense {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        let isa = request.target.isa();
        dispatch(
            isa,
            Build {
                dense: self,
                request,
            },
        )
        .ok_or(PlanError::Isa(isa))?
    }

    fn takes_row_stride(&self, _: &Schedule, _: usize) -> bool {
        self.layout == Layout::Nhwc
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

struct Build<'a> {
    dense: &'a Dense,
    request: &'a Request<'a>,
}

impl WithSimd for Build<'_> {
    type Output = Result<Box<dyn Kernel>, PlanError>;

    fn call<S: Simd>(self, simd: S) -> Self::Output {
        // What a `const` block passes over is not compiled.
        let build = const {
            if DENSE {
                Some(build::<S> as fn(S, Build<'_>) -> _)
            } else {
                None
            }
        };
        build.ok_or(PlanError::Feature("dense"))?(simd, self)
    }
}

fn build<S: Simd>(
    simd: S,
    Build { dense, request }: Build<'_>,
) -> Result<Box<dyn Kernel>, PlanError> {
    let schedule = DenseSchedule::of(dense, request.schedule);
    let is_planar = dense.layout == Layout::Nchw;
    if is_planar && Pointwise::suits(dense, &schedule, S::LANES) {
        let kernel = Pointwise::new(simd, dense, schedule, request.weights)?;
        return Ok(Box::new(kernel));
    }
    let kernel = |row_strides: &[usize]| -> Result<Box<dyn Kernel>, PlanError> {
        let (strides, weights) = (Strides::new(dense, row_strides), request.weights);
        Ok(match schedule.winograd {
            Some(winograd) => Box::new(WinogradKernel::new(
                simd,
                dense,
                (winograd, schedule),
                strides,
                weights,
            )?),
            None => Box::new(Direct::new(simd, dense, schedule, strides, weights)?),
        })
    };
    match is_planar {
        true => Planar::around(
            Transposes::of(simd),
            dense,
            [Dtype::F32; 2],
            schedule.threads,
            kernel,
        ),
        false => kernel(request.row_strides),
    }
}

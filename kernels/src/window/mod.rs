//! Pooling and depthwise convolution, in every type and layout, on one driver.

mod cut;
mod driver;
mod flat;
mod fold;
mod layout;
mod pack;
mod pass;
#[cfg(feature = "trial")]
mod reference;
mod ruler;
mod site;
mod span;
mod stage;
mod strips;
mod sweep;
#[cfg(test)]
mod tests;
mod tile;
mod view;

use half::{bf16, f16};
use kerntune_space::internal::WeightViews;
use kerntune_space::op::{Fold, Window};
use kerntune_space::rules::window::flat::Flat;
use kerntune_space::rules::window::route::Route;
use kerntune_space::rules::window::tile::{Arithmetic, TILES};
use kerntune_space::rules::window::{isa_of, tile_index};
use kerntune_space::{Dtype, Schedule};

use crate::error::require;
use crate::kernel::{Family, Kernel, Request, number, word};
use crate::simd::{Simd, WithSimd, dispatch};
use crate::{Element, PlanError};
use fold::{Conv, Max, MaxBytes, Mean, Quantised, WideMean};
use stage::{CopyIn, CopyOut};
use sweep::{Sweep, compiled};

const DEPTHWISE: bool = cfg!(feature = "depthwise");
const POOL: bool = cfg!(feature = "pool");
const NARROW: bool = cfg!(feature = "narrow");

impl Family for Window {
    fn kernel(&self, request: &Request<'_>) -> Result<Box<dyn Kernel>, PlanError> {
        let Request {
            schedule, target, ..
        } = *request;
        if self.global {
            return crate::reduce::kernel(&self.into(), schedule, target);
        }
        let isa = isa_of(number(schedule, "vector").unwrap_or(0), target.isa());
        let build = Build {
            window: self,
            schedule,
            weights: request.weights.views(),
        };
        dispatch(isa, build).ok_or(PlanError::Isa(isa))?
    }

    #[cfg(feature = "trial")]
    fn reference(&self) -> &dyn crate::reference::Reference {
        self
    }
}

/// Makes the kernel of a validated schedule, with the instruction set that it names.
pub(crate) struct Build<'a> {
    pub(crate) window: &'a Window,
    pub(crate) schedule: &'a Schedule,
    pub(crate) weights: WeightViews<'a>,
}

impl WithSimd for Build<'_> {
    type Output = Result<Box<dyn Kernel>, PlanError>;

    fn call<S: Simd>(self, simd: S) -> Self::Output {
        match self.window.fold {
            Fold::Depthwise(_) => require("depthwise", DEPTHWISE)?,
            Fold::Max | Fold::Avg { .. } => require("pool", POOL)?,
        }
        let Self {
            window,
            schedule,
            weights,
        } = self;
        let extents =
            ["tile_h", "tile_w", "tile_c"].map(|knob| number(schedule, knob).unwrap_or(1));
        let tile = tile_index(window, S::ISA, word(schedule, "unroll"), extents)
            .expect("the space lists only its tiles");
        let flat = Flat::new(window, S::ISA).filter(|_| word(schedule, "lanes") == "columns");
        let code = || Code::new::<S>(window);
        Ok(Box::new(match (flat, window.fold) {
            (Some(flat), Fold::Depthwise(_)) if DEPTHWISE => {
                let tile = (TILES[tile].turned(), code().sweep(tile));
                flat::conv::driver(simd, window, schedule, flat, tile, weights)?
            }
            (Some(flat), _) if POOL => flat::pool::driver(simd, window, schedule, flat),
            _ => layout::driver(window, schedule, (S::ISA, tile), &code(), weights)?,
        }))
    }
}

/// The compiled loops of one operator, type and instruction set.
struct Code {
    sweeps: fn(usize) -> Option<Sweep>,
    gather: CopyIn,
    scatter: CopyOut,
}

impl Code {
    fn new<S: Simd>(window: &Window) -> Self {
        let route = Route::new(window, S::ISA);
        let sweeps = match (window.fold, route.arithmetic, route.dtype) {
            (_, Arithmetic::Conv, _) => compiled::<Conv<S>>,
            (_, Arithmetic::Quantised, Dtype::I8) => compiled::<Quantised<S, i8>>,
            (_, Arithmetic::Quantised, _) => compiled::<Quantised<S, u8>>,
            (_, Arithmetic::Wide, _) => compiled::<WideMean<S>>,
            (Fold::Max, _, Dtype::I8) => compiled::<MaxBytes<S, i8>>,
            (Fold::Max, _, Dtype::U8) => compiled::<MaxBytes<S, u8>>,
            (Fold::Max, ..) => compiled::<Max<S>>,
            _ => compiled::<Mean<S>>,
        };
        match (window.dtype, route.dtype) {
            (Dtype::F16, _) if NARROW => Self::staging::<S, f16, f32>(sweeps),
            (Dtype::Bf16, _) if NARROW => Self::staging::<S, bf16, f32>(sweeps),
            (Dtype::I8, Dtype::F32) if NARROW => Self::staging::<S, i8, f32>(sweeps),
            (Dtype::U8, Dtype::F32) if NARROW => Self::staging::<S, u8, f32>(sweeps),
            // Bytes that stay bytes are only moved, so their sign makes no difference.
            (Dtype::I8 | Dtype::U8, _) if NARROW => Self::staging::<S, u8, u8>(sweeps),
            _ => Self::staging::<S, f32, f32>(sweeps),
        }
    }

    fn sweep(&self, tile: usize) -> Sweep {
        (self.sweeps)(tile).expect("the space lists only compiled tiles")
    }

    fn staging<S: Simd, Stored: Element, Staged: Element>(
        sweeps: fn(usize) -> Option<Sweep>,
    ) -> Self {
        Self {
            sweeps,

            gather: stage::gather::<S, Stored, Staged>,
            scatter: stage::scatter::<S, Stored, Staged>,
        }
    }
}

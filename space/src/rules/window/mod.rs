//! The schedules of pooling and depthwise convolution.

pub mod data_path;
pub mod dot;
mod draft;
pub mod flat;
mod guess;
pub(super) mod keys;
pub(crate) mod op;
pub mod schedule;
mod threads;
pub mod tile;
mod width;

use std::sync::Arc;

use super::reduce;
use crate::op::{ConstantSpecs, Fold, Operator, Reduction, Window};
use crate::{Dtype, Isa, Schedule, Space, Target, TensorSpec};
use draft::Draft;
pub use keys::MAX_DILATION;
use width::Width;

impl Operator for Window {
    fn input(&self) -> TensorSpec {
        Window::input(self)
    }

    fn output(&self) -> TensorSpec {
        Window::output(self)
    }

    fn constants(&self) -> ConstantSpecs {
        let Fold::Depthwise(_) = self.fold else {
            return ConstantSpecs::default();
        };
        let float = self.dtype.is_float();
        let per_channel = |dtype| TensorSpec::new(vec![self.out_channels()], dtype);
        ConstantSpecs {
            weights: self.weights(),
            bias: Some(per_channel(if float { self.dtype } else { Dtype::I32 })),
            scales: (!float).then(|| per_channel(Dtype::F32)),
            zero_points: None,
        }
    }

    fn operations(&self) -> f64 {
        let per_tap = 1 + u8::from(matches!(self.fold, Fold::Depthwise(_)));
        self.output().len() as f64 * self.taps() as f64 * f64::from(per_tap)
    }

    fn space(&self, target: &Target, is_range: bool) -> Space {
        match self.global {
            true => reduce::space(&Reduction::from(self), target),
            false if self.dtype.is_float() || matches!(self.fold, Fold::Depthwise(_)) => {
                space(self, target, is_range)
            }
            false => byte_pooling_space(self, target, is_range),
        }
    }

    fn stored_input_len(&self) -> usize {
        self.stored_shape().iter().product()
    }
}

fn space(window: &Window, target: &Target, is_range: bool) -> Space {
    let widths = Width::offered(window, target.isa());
    let mut draft = Draft::new(window, &widths, target.isa());
    draft.tiles();
    draft.blocks();
    draft.passes();
    draft.prefetch();
    draft.threads(target, is_range);
    draft.build()
}

/// Records may hold schedules that widened these bytes, as 16-bit floats are, or that took narrower
/// vectors for a short last block. Bytes that stay bytes, in whole vectors, are faster than either.
fn byte_pooling_space(window: &Window, target: &Target, is_range: bool) -> Space {
    let (bytes, own) = (window.clone(), target.clone());
    let is_superseded = move |schedule: &Schedule| {
        let widened = Window {
            dtype: Dtype::F16,
            ..bytes.clone()
        };
        let narrower = [Isa::Avx2, Isa::Baseline]
            .into_iter()
            .filter(|isa| bytes.block.is_some() && isa.lanes() < own.isa().lanes());
        let mut spaces = std::iter::once((&widened, own.isa()))
            .chain(narrower.map(|isa| (&bytes, isa)))
            .map(|(window, isa)| space(window, &own.clone().with_isa(isa), is_range));
        // A record names every knob. Fewer come from a user, who should hear what is wrong with them.
        spaces.any(|space| {
            schedule.iter().len() == space.knobs().len() && space.validate(schedule).is_ok()
        })
    };
    space(window, target, is_range).superseding(Arc::new(is_superseded))
}

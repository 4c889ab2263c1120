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

use super::reduce;
use crate::op::{ConstantSpecs, Fold, Operator, Reduction, Window};
use crate::{Dtype, Space, Target, TensorSpec};
use draft::Draft;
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
            false => space(self, target, is_range),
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

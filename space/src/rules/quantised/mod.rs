//! The schedules of dense convolution and matrix product in 8 bits.

mod choices;
mod op;
mod schedule;
mod tile;

pub use op::{MOST_TERMS, Quantised, WEIGHTS_FOR_EACH_EXCESS};
pub use schedule::{Algorithm, QuantisedSchedule};
pub use tile::{MOST_ROWS, MOST_VECTORS, tallest};

use super::dense::Split;
use super::rule::thread_counts;
use crate::operator::{ConstantSpecs, Operator};
use crate::{Dtype, Knob, Space, Target, TensorSpec};
use choices::{Choices, MOST_WINOGRAD_BLOCK};

fn typed(spec: TensorSpec, dtype: Dtype) -> TensorSpec {
    TensorSpec::new(spec.shape().to_vec(), dtype)
}

impl Operator for Quantised {
    fn input(&self) -> TensorSpec {
        typed(self.dense.input(), self.input)
    }

    fn extra_inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        let inputs = self.dense.extra_inputs().into_iter();
        let inputs = inputs.map(|(name, spec)| match name {
            "weights" => (name, typed(spec, Dtype::I8)),
            _ => (name, spec),
        });
        inputs.collect()
    }

    fn output(&self) -> TensorSpec {
        typed(self.dense.output(), self.output)
    }

    fn constants(&self) -> ConstantSpecs {
        let per_filter = |dtype| TensorSpec::new(vec![self.dense.filters], dtype);
        ConstantSpecs {
            weights: (self.dense.constants().weights).map(|spec| typed(spec, Dtype::I8)),
            bias: Some(per_filter(if self.output.is_float() {
                Dtype::F32
            } else {
                Dtype::I32
            })),
            scales: (self.output != Dtype::I32).then(|| per_filter(Dtype::F32)),
            zero_points: self.dense.constant.then(|| per_filter(Dtype::I8)),
        }
    }

    fn operations(&self) -> f64 {
        self.dense.operations()
    }

    fn space(&self, target: &Target, is_range: bool) -> Space {
        let choices = Choices::new(self, target.isa(), is_range);
        let algorithms = choices.algorithms.iter().map(|algorithm| algorithm.name());
        let (mut knobs, mut conditions) = (vec![Knob::new("algorithm", algorithms)], Vec::new());
        if choices.algorithms != [Algorithm::Depthwise] {
            knobs.push(Knob::new(
                "tile",
                choices.tiles.iter().copied().map(schedule::tile_name),
            ));
            knobs.push(Knob::new("block_m", choices.blocks_m.iter().copied()));
        }
        knobs.push(Knob::new("block_n", choices.blocks_n.iter().copied()));
        if choices.may_widen && choices.algorithms != [Algorithm::Depthwise] {
            knobs.push(Knob::boolean("widen"));
        }
        if choices.algorithms.len() > 1 {
            // Winograd's weights take all 16 bits.
            let kept = if choices.may_widen {
                " and not widen"
            } else {
                ""
            };
            conditions.push(format!(
                "algorithm == 'direct' or block_m <= {MOST_WINOGRAD_BLOCK} and block_n <= 64{kept}"
            ));
        }
        if target.threads() > 1 {
            knobs.push(Knob::new("threads", thread_counts(target)));
            knobs.push(Knob::new(
                "split",
                Split::ALL.iter().map(|split| split.name()),
            ));
            conditions.push("threads > 1 or split == 'm'".into());
        }
        let default = choices.default(&self.dense, target, is_range).knobs();
        super::rule::space_of(knobs, conditions, default)
    }
}

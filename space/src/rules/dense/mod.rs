//! The schedules of dense convolution and matrix product.

mod choices;
mod guess;
mod op;
mod schedule;
mod tile;
mod winograd;

pub(super) use guess::{FAR_BYTES_PER_CYCLE, RANGE_PIXELS};
pub use op::Dense;
pub use schedule::{DenseSchedule, Order, Prefetch, Split};
pub use tile::{MOST_ROWS, MOST_TERMS, MOST_VECTORS, Tile};
pub use winograd::{MOST_POINTS, Winograd};

use super::rule::thread_counts;
use crate::operator::{ConstantSpecs, Operator};
use crate::{Dtype, Knob, Space, Target, TensorSpec};
use choices::Choices;

impl Operator for Dense {
    fn input(&self) -> TensorSpec {
        self.spec(self.channels, |axis| axis.input)
    }

    fn extra_inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        let weights = (!self.constant).then(|| ("weights", self.weights()));
        let residual = self.has_residual().then(|| ("residual", self.output()));
        weights.into_iter().chain(residual).collect()
    }

    fn output(&self) -> TensorSpec {
        self.spec(self.filters, |axis| axis.output)
    }

    fn constants(&self) -> ConstantSpecs {
        ConstantSpecs {
            weights: self.constant.then(|| self.weights()),
            bias: Some(TensorSpec::new(vec![self.filters], Dtype::F32)),
            scales: None,
            zero_points: None,
        }
    }

    fn operations(&self) -> f64 {
        2.0 * self.pixels() as f64 * self.filters as f64 * self.terms() as f64
    }

    fn space(&self, target: &Target, is_range: bool) -> Space {
        let choices = Choices::new(self, target.isa(), is_range);
        let Choices {
            algorithms, tiles, ..
        } = &choices;
        let words = |name, words: Vec<String>| Knob::new(name, words.iter().map(String::as_str));
        let mut knobs = vec![
            words(
                "algorithm",
                algorithms
                    .iter()
                    .copied()
                    .map(schedule::algorithm)
                    .collect(),
            ),
            words("tile", tiles.iter().map(|tile| tile.name()).collect()),
            Knob::new("tile_k", tiles.iter().map(|tile| tile.depth)),
            Knob::new("order", choices.orders.iter().map(|order| order.name())),
            Knob::new("block", choices.blocks.iter().copied()),
            Knob::new("block_k", choices.blocks_k.iter().copied()),
            Knob::new(
                "prefetch",
                choices.prefetches.iter().map(|prefetch| prefetch.name()),
            ),
        ];
        let mut conditions = Vec::new();
        if tiles.iter().any(|tile| tile.depth > 1) {
            conditions.extend(tiles.chunk_by(|a, b| a.depth == b.depth).map(|alike| {
                let names: Vec<_> = alike
                    .iter()
                    .map(|tile| format!("'{}'", tile.name()))
                    .collect();
                format!(
                    "tile_k != {} or tile in [{}]",
                    alike[0].depth,
                    names.join(", ")
                )
            }));
        }
        if algorithms.len() > 1 {
            // Winograd's products have one term for each channel, and read and write scratch memory.
            let whole = self.channels.next_power_of_two().max(choices.blocks_k[0]);
            conditions.push(format!(
                "algorithm == 'direct' or tile_k == 1 and order == 'nm' and block_k <= {whole} and prefetch in ['none', 'weights']"
            ));
        }
        if !self.constant {
            knobs.push(Knob::boolean("pack"));
        }
        if target.threads() > 1 {
            knobs.push(Knob::new("threads", thread_counts(target)));
            knobs.push(Knob::new(
                "split",
                Split::ALL.iter().map(|split| split.name()),
            ));
            conditions.push("threads > 1 or split == 'm'".into());
        }
        let mut default = guess::default(self, target, &choices, is_range);
        if default.winograd.is_some() {
            default.block_k = default
                .block_k
                .min(self.channels.next_power_of_two().max(choices.blocks_k[0]));
        }
        super::rule::space_of(knobs, conditions, default.knobs())
    }
}

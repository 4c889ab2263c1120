//! Where the sums of a pass go.

use kerntune_space::Dtype;

use super::pass::COUNT;
use crate::step::Span;
use crate::wgsl::{each, vector, written};

#[derive(Clone, Copy)]
pub(super) struct Sink {
    /// Where the sums end, if this pass has their last terms.
    pub(super) output: Option<Span>,
    /// Where they wait between the pieces of a large tensor.
    pub(super) totals: Option<Span>,
    /// Whether an earlier piece has begun them.
    pub(super) continues: bool,
    /// The type of the output, and whether that is a mean.
    pub(super) dtype: Dtype,
    pub(super) divides: bool,
}

impl Sink {
    pub(super) fn partials(span: Span) -> Self {
        Self {
            output: Some(span),
            totals: None,
            continues: false,
            dtype: Dtype::F32,
            divides: false,
        }
    }

    pub(super) fn written(&self) -> Vec<Span> {
        self.output.into_iter().chain(self.totals).collect()
    }

    /// The bindings, and the function `store`, which takes the first `count` of a slot's `held` sums.
    /// If `is_aligned`, that is all of them, and their first is a multiple of `held`.
    pub(super) fn functions(&self, held: usize, is_aligned: bool) -> String {
        let mut source = String::new();
        let mut finished = "sum".to_owned();
        let total = self
            .totals
            .map(|totals| format!("totals[{}u + at]", totals.skip));
        if let Some(total) = &total {
            source += &written(self.output.iter().len(), "totals", "f32");
            if self.continues {
                finished = format!("combine({total}, sum)");
            }
        }
        if self.divides && self.output.is_some() {
            finished = format!("quotient({finished}, constants[{COUNT}])");
        }
        let result = |j: usize| format!("finish(first + {j}u, sums[{j}])");
        let one_by_one = |put: &str| {
            each(held, "\n", |j| {
                format!(
                    "if {j}u < count {{ let at = first + {j}u; let x = {}; {put} }}",
                    result(j)
                )
            })
        };
        let is_half = self.dtype == Dtype::F16;
        let body = match self.output {
            None => one_by_one(&format!("{} = x;", total.unwrap_or_default())),
            Some(Span { skip, .. }) if is_aligned && held > 1 && skip.is_multiple_of(held) => {
                let words = held * self.dtype.bytes() / 4;
                let word = |k: usize| match is_half {
                    true => format!(
                        "half_bits({}) | (half_bits({}) << 16u)",
                        result(2 * k),
                        result(2 * k + 1)
                    ),
                    false => format!("bitcast<u32>({})", result(k)),
                };
                let (width, stores) = (words.min(4), words.div_ceil(4));
                let element = vector(width, "u32");
                source += &written(0, "output", &element);
                each(stores, "\n", |store| {
                    let words = each(width, ", ", |k| word(store * width + k));
                    format!(
                        "output[({skip}u + first) / {held}u * {stores}u + {store}u] = {element}({words});"
                    )
                })
            }
            // Two threads may each have a half of one word.
            Some(Span { skip, .. }) if is_half => {
                source += &written(0, "output", "atomic<u32>");
                one_by_one(&format!(
                    "let word = ({skip}u + at) / 2u;
                    let shift = ({skip}u + at) % 2u * 16u;
                    atomicAnd(&output[word], ~(0xffffu << shift));
                    atomicOr(&output[word], half_bits(x) << shift);"
                ))
            }
            Some(Span { skip, .. }) => {
                source += &written(0, "output", "f32");
                one_by_one(&format!("output[{skip}u + at] = x;"))
            }
        };
        format!(
            "{source}
            fn finish(at: u32, sum: f32) -> f32 {{ return {finished}; }}
            fn store(first: u32, count: u32, sums: Sums) {{ {body} }}\n"
        )
    }
}

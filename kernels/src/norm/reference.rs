//! Softmax and the norms as their definitions say, in `f64`.

use std::ops::Range;

use kerntune_space::View;
use kerntune_space::internal::rules::norm::{Kind, Norm};

use crate::reference::{Expected, Operands, Reference, TOLERANCE};

/// A probability below this may come out as zero.
const LEAST_PROBABILITY: f64 = 1e-37;

pub(crate) fn floats(view: View<'_>) -> &[f32] {
    bytemuck::cast_slice(view.bytes())
}

pub(crate) fn softmax(scores: &[f64]) -> Vec<f64> {
    let largest = scores.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let sum: f64 = scores.iter().map(|score| (score - largest).exp()).sum();
    scores
        .iter()
        .map(|score| (score - largest).exp() / sum)
        .collect()
}

impl Reference for Norm {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        let len = self.row_len();
        for start in (range.start / len * len..range.end).step_by(len) {
            // The sum with the residual is an `f32`, as it is where a model adds them.
            let element = |at: usize| {
                f64::from(
                    operands
                        .inputs
                        .iter()
                        .map(|&input| floats(input)[at])
                        .sum::<f32>(),
                )
            };
            let row: Vec<f64> = (start..start + len).map(element).collect();
            let wanted = range.start.max(start) - start..range.end.min(start + len) - start;
            if self.kind == Kind::Softmax {
                let expected = |&value: &f64| Expected {
                    value,
                    slack: 2.0 * TOLERANCE * value + LEAST_PROBABILITY,
                };
                to.extend(softmax(&row)[wanted].iter().map(expected));
                continue;
            }
            let mean = if self.kind == Kind::Layer {
                row.iter().sum::<f64>() / len as f64
            } else {
                0.0
            };
            let variance = row.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / len as f64;
            let constant = |tensor: Option<View>, at: usize| {
                tensor.map_or(0.0, |tensor| f64::from(floats(tensor)[at]))
            };
            to.extend(wanted.map(|at| {
                let standard = (row[at] - mean) / (variance + f64::from(self.epsilon)).sqrt();
                let (weight, bias) = (
                    constant(operands.weights.taps, at),
                    constant(operands.weights.bias, at),
                );
                Expected {
                    value: standard * weight + bias,
                    slack: TOLERANCE * ((standard.abs() + 1.0) * weight.abs() + bias.abs()),
                }
            }));
        }
    }
}

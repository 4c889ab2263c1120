//! 8-bit convolution and matrix product as their definitions say, one term at a time.

use std::ops::Range;

use kerntune_space::internal::rules::quantised::Quantised;
use kerntune_space::{Activation, Dtype, Residual, View};

use crate::gemm::reference::{each_term, filter_of};
use crate::reference::{Expected, Operands, Reference};

fn elements<T: bytemuck::Pod>(view: View<'_>) -> &[T] {
    bytemuck::cast_slice(view.bytes())
}

/// The scale and the zero point of a dynamic layer's input, by ONNX's formula.
fn dynamic_parameters(input: &[f32]) -> (f32, f32) {
    let [low, high] = [f32::min, f32::max].map(|extreme| input.iter().copied().fold(0.0, extreme));
    let scale = if high > low {
        (high - low) / 255.0
    } else {
        1.0
    };
    (
        scale,
        (0.0 - low / scale).clamp(0.0, 255.0).round_ties_even(),
    )
}

impl Reference for Quantised {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        self.expect_each(operands, &[range], to);
    }

    fn expect_each(
        &self,
        operands: &Operands<'_>,
        ranges: &[Range<usize>],
        to: &mut Vec<Expected>,
    ) {
        let (given, input) = (operands.weights, operands.inputs[0]);
        assert!(!given.channels_first, "a trial's filters come last");
        let weights: &[i8] = elements(given.taps.unwrap_or_else(|| operands.inputs[1]));
        let (input_scale, zero) = match self.input {
            Dtype::F32 => dynamic_parameters(elements(input)),
            _ => (1.0, self.in_zero as f32),
        };
        let term = |at: usize| match self.input {
            Dtype::F32 => ((elements::<f32>(input)[at] / input_scale).round_ties_even() + zero).clamp(0.0, 255.0),
            Dtype::I8 => (input.bytes()[at] as i8).into(),
            _ => input.bytes()[at].into(),
        } - zero;
        for index in ranges.iter().cloned().flatten() {
            let (filter, mut sum) = (filter_of(&self.dense, index), 0);
            let zeros: &[i8] = given.zero_points.map_or(&[0], elements);
            let weight_zero = zeros[filter % zeros.len()];
            each_term(&self.dense, index, |at, weight| {
                sum += term(at) as i64 * (i64::from(weights[weight]) - i64::from(weight_zero));
            });
            let scales: &[f32] = given.scales.map_or(&[1.0], elements);
            let scale = input_scale * scales[filter % scales.len()];
            to.push(if self.output.is_float() {
                let bias = given.bias.map_or(0.0, |bias| elements::<f32>(bias)[filter]);
                let last = operands.inputs[operands.inputs.len() - 1];
                let residual = if self.dense.has_residual() {
                    elements::<f32>(last)[index]
                } else {
                    0.0
                };
                float(self, sum as f32 * scale + bias, residual)
            } else {
                let sum = sum
                    + given
                        .bias
                        .map_or(0, |bias| i64::from(elements::<i32>(bias)[filter]));
                Expected::exactly(if self.output == Dtype::I32 {
                    sum as f64
                } else {
                    byte(self, sum as f32 * scale)
                })
            });
        }
    }

    fn sample(&self) -> Option<Vec<Range<usize>>> {
        self.dense.sample()
    }
}

fn clamped(layer: &Quantised, x: f64) -> f64 {
    (layer.dense.epilogue.clamp).map_or(x, |(low, high)| x.clamp(low.into(), high.into()))
}

fn byte(layer: &Quantised, scaled: f32) -> f64 {
    let scaled = if layer.dense.epilogue.activation == Activation::Relu {
        scaled.max(0.0)
    } else {
        scaled
    };
    let least = if layer.output == Dtype::I8 {
        -128.0
    } else {
        0.0
    };
    clamped(
        layer,
        f64::from(scaled.round_ties_even()) + f64::from(layer.out_zero),
    )
    .clamp(least, least + 255.0)
}

fn float(layer: &Quantised, scaled: f32, residual: f32) -> Expected {
    let epilogue = layer.dense.epilogue;
    let added = |place| {
        if epilogue.residual == place {
            residual
        } else {
            0.0
        }
    };
    let Expected { value, slack } =
        Expected::exactly((scaled + added(Residual::Before)).into()).activated(epilogue.activation);
    Expected {
        value: clamped(layer, value + f64::from(added(Residual::After))),
        slack,
    }
}

//! What surrounds an algorithm: the bias and the scales, and a dynamic input. Its tensors have their channels last.

use kerntune_space::internal::rules::dense::Dense;
use kerntune_space::internal::rules::quantised::{self, Quantised, QuantisedSchedule};
use kerntune_space::{Dtype, View};

use super::algorithm::{Algorithm, Operands, Regions, Setup};
use super::depthwise::Depthwise;
use super::direct::Direct;
use super::dynamic::Dynamic;
use super::epilogue::{Kind, Output};
use super::filters::{Totals, of_filter};
use super::instructions::Instructions;
use super::panels::run_len;
use super::winograd::{self, Winograd};
use crate::PlanError;
use crate::kernel::{Call, Kernel, Request};
use crate::simd::MAX_LANES;
use crate::threads::each_part;

pub(super) struct Layer {
    layer: Quantised,
    algorithm: Box<dyn Algorithm>,
    dynamic: Option<Dynamic>,
    kind: Kind,
    totals: Totals,
    /// Both have a vector to spare. Those of a dynamic layer lack what depends on the input.
    bias: Vec<i32>,
    scales: Vec<f32>,
    /// Of the residual and the output.
    strides: [usize; 2],
    /// A dynamic layer's input, bias and scales, and then the parts'.
    scratch: Regions<4>,
}

/// A value for each filter, from a list that has one for each or for all, and a vector of zeros.
fn per_filter<T: bytemuck::Pod>(dense: &Dense, list: Option<View<'_>>) -> Vec<T> {
    let (zero, filters) = ([T::zeroed()], 0..dense.filters);
    let list = list.map_or(&zero[..], |list| bytemuck::cast_slice(list.bytes()));
    filters
        .map(|filter| of_filter(list, filter))
        .chain([zero[0]; MAX_LANES])
        .collect()
}

/// Refuses a layer whose sum some input would take past an `i32`.
fn check_sums(layer: &Quantised, totals: &Totals, bias: &[i32]) -> Result<(), PlanError> {
    let low = i64::from(if layer.input == Dtype::I8 { -128 } else { 0 } - layer.in_zero);
    let wraps = |filter: &usize| {
        let total = totals.each()[*filter];
        let bounds = match layer.is_dynamic() || !layer.dense.constant {
            true => [-total.reach(), total.reach()],
            false => total.bounds([low, low + 255]),
        };
        bounds
            .iter()
            .any(|bound| i32::try_from(bound + i64::from(bias[*filter])).is_err())
    };
    (0..layer.dense.filters)
        .find(wraps)
        .map_or(Ok(()), |filter| Err(PlanError::Overflow(filter)))
}

/// The schedule's algorithm. Where these weights could overflow its sums, it is the next that is exact.
fn algorithm(setup: &Setup<'_>) -> Result<Box<dyn Algorithm>, PlanError> {
    let wanted = setup.schedule.algorithm;
    let is_exact = |&outputs: &usize| {
        Some(outputs) <= wanted.outputs() && winograd::is_exact(outputs, setup.totals)
    };
    Ok(match [4, 2].into_iter().find(is_exact) {
        Some(outputs) => Box::new(Winograd::new(setup, outputs)?),
        None if wanted != quantised::Algorithm::Depthwise => Box::new(Direct::new(setup)?),
        #[cfg(target_arch = "x86_64")]
        None if super::nibbles::suits(setup) => Box::new(super::nibbles::Nibbles::new(setup)?),
        None => Box::new(Depthwise::new(setup)?),
    })
}

impl Layer {
    pub(super) fn new(
        layer: &Quantised,
        schedule: QuantisedSchedule,
        instructions: Instructions,
        request: &Request<'_>,
    ) -> Result<Self, PlanError> {
        let (dense, given) = (&layer.dense, request.weights.views());
        let strides = request.row_strides;
        let totals = Totals::new(dense, run_len(dense), request.weights)?;
        let is_float = layer.output.is_float();
        let mut bias: Vec<i32> = per_filter(dense, given.bias.filter(|_| !is_float));
        let scales = per_filter(dense, given.scales);
        check_sums(layer, &totals, &bias)?;
        let algorithm = algorithm(&Setup {
            layer,
            schedule,
            instructions,
            weights: request.weights,
            totals: &totals,
            bias: &bias,
            scales: &scales,
            input_stride: if layer.is_dynamic() {
                dense.channels
            } else {
                strides[0]
            },
            weights_stride: strides[1],
        })?;
        if !layer.is_dynamic() {
            take_off_zero(&mut bias, &totals, algorithm.seen_zero(layer.in_zero as u8));
        }
        let row = [dense.channels, strides[0]];
        let dynamic = (layer.is_dynamic()).then(|| {
            Dynamic::new(
                instructions.conversions,
                dense.input_pixels(),
                row,
                schedule.threads,
            )
        });
        let vectors = dynamic.as_ref().map_or(0, |_| 4 * bias.len());
        Ok(Self {
            layer: layer.clone(),
            scratch: Regions::new([
                dynamic.as_ref().map_or(0, Dynamic::scratch_bytes),
                vectors,
                vectors,
                algorithm.parts() * algorithm.scratch_bytes(),
            ]),
            algorithm,
            dynamic,
            kind: Kind::new(
                layer,
                per_filter(dense, given.bias.filter(|_| is_float)),
                instructions.float_epilogue,
            ),
            totals,
            bias,
            scales,
            strides: [strides[strides.len() - 2], strides[strides.len() - 1]],
        })
    }
}

/// Σ (x − zero) · w is Σ x · w − zero · Σ w. Whatever wraps here, the whole sum fits.
fn take_off_zero(bias: &mut [i32], totals: &Totals, zero: i32) {
    for (bias, total) in bias.iter_mut().zip(totals.each()) {
        *bias = bias.wrapping_sub(zero.wrapping_mul(total.positive + total.negative));
    }
}

impl Kernel for Layer {
    fn scratch_bytes(&self) -> usize {
        self.scratch.total()
    }

    fn constants(&self) -> &[u8] {
        self.algorithm.packed_weights()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let [quantised, bias, scales, parts] = self.scratch.split(call.scratch);
        let (input, residual) = (
            call.inputs[0].bytes(),
            call.inputs[call.inputs.len() - 1].bytes(),
        );
        let mut operands = Operands {
            input,
            zero: self.layer.in_zero as u8,
            weights: call.inputs.get(1).map_or(&[], |weights| weights.bytes()),
            bias: &self.bias,
            output: Output {
                kind: &self.kind,
                start: call.output.as_mut_ptr(),
                stride: self.strides[1],
                residual: residual.as_ptr().cast(),
                residual_stride: self.strides[0],
                scales: &self.scales,
            },
        };
        if let Some(dynamic) = &self.dynamic {
            let (bytes, scale, zero) =
                dynamic.quantise(bytemuck::cast_slice(input), quantised, call.threads);
            let (bias, scales): (&mut [i32], &mut [f32]) = (
                bytemuck::cast_slice_mut(bias),
                bytemuck::cast_slice_mut(scales),
            );
            bias.fill(0);
            take_off_zero(bias, &self.totals, self.algorithm.seen_zero(zero));
            scales
                .iter_mut()
                .zip(&self.scales)
                .for_each(|(both, own)| *both = scale * own);
            (
                operands.input,
                operands.zero,
                operands.bias,
                operands.output.scales,
            ) = (bytes, zero, bias, scales);
        }
        let operands = &operands;
        // SAFETY: the caller vouches for the tensors, the copies are whole, and each part runs once.
        each_part(
            call.threads,
            self.algorithm.parts(),
            parts,
            &|part, scratch| unsafe { self.algorithm.run(part, operands, scratch) },
        );
    }
}

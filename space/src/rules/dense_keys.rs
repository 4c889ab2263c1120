//! The keys of dense convolution and matrix product, in `f32` and in 8 bits.

use super::dense::{self, Dense};
use super::quantised::{self, Quantised};
use crate::epilogue::Epilogue;
use crate::rules::rule::Rule;
use crate::rules::window::keys::{clamp, sliding, zero_point};
use crate::workload::keys::{Keys, Role, check_size};
use crate::{Activation, Dtype, Layout, Residual, WorkloadError};

/// Other groups mean other tiles, so they count for more than another extent.
const GROUPS_WEIGHT: f64 = 4.0;

/// A dense layer, by the family that runs it.
#[derive(Clone)]
pub(super) enum Layer {
    Float(Dense),
    Quantised(Quantised),
}

pub(super) const RULES: &[Rule<Layer>] = &[
    Rule {
        name: "nn:conv",
        version: 1,
        keys: &[
            "shape",
            "dtype",
            "layout",
            "filters",
            "kernel",
            "stride",
            "dilation",
            "pad",
            "groups",
            "winograd",
            "activation",
            "residual",
            "clamp",
            "dynamic",
            "output",
            "in_zero",
            "out_zero",
        ],
        read: conv,
    },
    Rule {
        name: "nn:matmul",
        version: 1,
        keys: &[
            "shape",
            "dtype",
            "n",
            "constant",
            "activation",
            "residual",
            "clamp",
            "dynamic",
            "output",
            "in_zero",
            "out_zero",
        ],
        read: matmul,
    },
];

fn conv(keys: &mut Keys<'_>) -> Result<Layer, WorkloadError> {
    let window = sliding(keys)?;
    let filters = keys.per_axis("filters", 1, None, 1.0)?[0];
    keys.move_after("shape");
    let groups = keys.per_axis("groups", 1, Some(1), GROUPS_WEIGHT)?[0];
    if window.channels % groups != 0 || filters % groups != 0 {
        let cause = format!(
            "it must divide the {} channels and the {filters} filters",
            window.channels
        );
        return Err(keys.refuse("groups", cause));
    }
    let dense = Dense {
        layout: window.layout,
        leading: vec![window.batch],
        channels: window.channels,
        axes: window.axes,
        filters,
        groups,
        constant: true,
        winograd: keys.choice("winograd", &[true, false], Role::Size)?,
        epilogue: Epilogue::default(),
    };
    layer(keys, dense, window.dtype)
}

fn matmul(keys: &mut Keys<'_>) -> Result<Layer, WorkloadError> {
    let dtype = keys.dtype()?;
    let mut leading = keys.shape()?;
    let dense = Dense {
        layout: Layout::Nhwc,
        channels: leading.pop().expect("a shape has an extent"),
        leading,
        axes: Vec::new(),
        filters: keys.per_axis("n", 1, None, 1.0)?[0],
        groups: 1,
        constant: keys.choice("constant", &[true, false], Role::Kind)?,
        winograd: false,
        epilogue: Epilogue::default(),
    };
    layer(keys, dense, dtype)
}

/// Reads what follows the sums, and the keys of an 8-bit type.
fn layer(keys: &mut Keys<'_>, mut dense: Dense, dtype: Dtype) -> Result<Layer, WorkloadError> {
    if matches!(dtype, Dtype::F16 | Dtype::Bf16) {
        return Err(keys.refuse("dtype", "the dense rules take f32, u8 and i8"));
    }
    let is_dynamic = keys.choice("dynamic", &[false, true], Role::Kind)?;
    if is_dynamic && dtype != Dtype::U8 {
        return Err(keys.refuse(
            "dynamic",
            "it quantises an f32 input to u8, so it goes with dtype=u8",
        ));
    }
    let input = if is_dynamic { Dtype::F32 } else { dtype };
    let outputs: &[Dtype] = match input {
        Dtype::U8 => &[Dtype::U8, Dtype::I8, Dtype::I32, Dtype::F32],
        Dtype::I8 => &[Dtype::I8, Dtype::U8, Dtype::I32, Dtype::F32],
        _ => &[Dtype::F32],
    };
    let output = keys.choice("output", outputs, Role::Size)?;
    dense.epilogue = epilogue(keys, output)?;
    let in_zero = zero_point(keys, "in_zero", input)?;
    let out_zero = zero_point(keys, "out_zero", output)?;
    Ok(match dtype {
        Dtype::F32 => Layer::Float(checked(dense, dense::MOST_TERMS)?),
        _ => Layer::Quantised(Quantised {
            dense: checked(dense, quantised::MOST_TERMS)?,
            input,
            output,
            in_zero,
            out_zero,
        }),
    })
}

fn epilogue(keys: &mut Keys<'_>, output: Dtype) -> Result<Epilogue, WorkloadError> {
    let residuals = [Residual::None, Residual::Before, Residual::After];
    let epilogue = Epilogue {
        activation: keys.choice("activation", &Activation::ALL, Role::Size)?,
        residual: keys.choice("residual", &residuals, Role::Size)?,
        clamp: clamp(keys, output)?,
    };
    let is_byte = output.bytes() == 1;
    let misfit = match epilogue.activation {
        _ if output.is_float() => None,
        _ if epilogue.residual != Residual::None => Some("residual"),
        _ if epilogue.clamp.is_some() && !is_byte => Some("clamp"),
        Activation::None => None,
        Activation::Relu if is_byte => None,
        _ => Some("activation"),
    };
    match misfit {
        Some(key) => Err(keys.refuse(
            key,
            format!("an output of {output} can't have it; add output=f32"),
        )),
        None => Ok(epilogue),
    }
}

fn checked(dense: Dense, most_terms: usize) -> Result<Dense, WorkloadError> {
    check_size("weights", dense.weights().shape())?;
    check_size(
        "output",
        dense.spec(dense.filters, |axis| axis.output).shape(),
    )?;
    if dense.terms() > most_terms {
        return Err(WorkloadError::invalid(format!(
            "each sum has {} terms, and the limit is {most_terms}",
            dense.terms()
        )));
    }
    let rows = dense.pixels().max(dense.input_pixels());
    if u32::try_from(rows).is_err() {
        return Err(WorkloadError::invalid(format!(
            "a tensor has {rows} rows or pixels, and the limit is {}",
            u32::MAX
        )));
    }
    Ok(dense)
}

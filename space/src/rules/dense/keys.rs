//! The keys of dense convolution and matrix product.

use super::op::Dense;
use super::tile::MOST_TERMS;
use crate::epilogue::Epilogue;
use crate::rules::rule::Rule;
use crate::rules::window::keys::{clamp, sliding};
use crate::workload::keys::{Keys, Role, check_size};
use crate::{Activation, Dtype, Layout, Residual, WorkloadError};

/// Other groups mean other tiles, so they count for more than another extent.
const GROUPS_WEIGHT: f64 = 4.0;

pub(crate) const RULES: &[Rule<Dense>] = &[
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
        ],
        read: matmul,
    },
];

fn conv(keys: &mut Keys<'_>) -> Result<Dense, WorkloadError> {
    let window = sliding(keys)?;
    require_f32(keys, window.dtype)?;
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
    checked(Dense {
        layout: window.layout,
        leading: vec![window.batch],
        channels: window.channels,
        axes: window.axes,
        filters,
        groups,
        constant: true,
        winograd: keys.choice("winograd", &[true, false], Role::Size)?,
        epilogue: epilogue(keys)?,
    })
}

fn matmul(keys: &mut Keys<'_>) -> Result<Dense, WorkloadError> {
    let dtype = keys.dtype()?;
    require_f32(keys, dtype)?;
    let mut leading = keys.shape()?;
    checked(Dense {
        layout: Layout::Nhwc,
        channels: leading.pop().expect("a shape has an extent"),
        leading,
        axes: Vec::new(),
        filters: keys.per_axis("n", 1, None, 1.0)?[0],
        groups: 1,
        constant: keys.choice("constant", &[true, false], Role::Kind)?,
        winograd: false,
        epilogue: epilogue(keys)?,
    })
}

fn require_f32(keys: &Keys<'_>, dtype: Dtype) -> Result<(), WorkloadError> {
    match dtype {
        Dtype::F32 => Ok(()),
        _ => Err(keys.refuse("dtype", "the dense rules take only f32")),
    }
}

fn epilogue(keys: &mut Keys<'_>) -> Result<Epilogue, WorkloadError> {
    let residuals = [Residual::None, Residual::Before, Residual::After];
    Ok(Epilogue {
        activation: keys.choice("activation", &Activation::ALL, Role::Size)?,
        residual: keys.choice("residual", &residuals, Role::Size)?,
        clamp: clamp(keys, Dtype::F32)?,
    })
}

fn checked(dense: Dense) -> Result<Dense, WorkloadError> {
    check_size("weights", dense.weights().shape())?;
    check_size(
        "output",
        dense.spec(dense.filters, |axis| axis.output).shape(),
    )?;
    if dense.terms() > MOST_TERMS {
        return Err(WorkloadError::invalid(format!(
            "each sum has {} terms, and the limit is {MOST_TERMS}",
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

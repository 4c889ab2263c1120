//! The layers of matrix products.

use kerntune_space::{Dtype, Layout, Workload};

use super::draft::{Draft, size, sizes};
use crate::fuse::{Effect, Epilogue, Kernel, attached};
use crate::shapes::{Call, Int, Known, operands};

/// A workload has one second matrix for all of its rows, so a batch of them is so many products.
/// Leading axes become rows, so that a product is one workload however the exporter shaped it.
pub(super) fn matmul(call: Call, _: Layout) -> Known<Draft> {
    let ([a, b], output) = (operands(call)?, call.output()?);
    let dtype = call.input(0)?.element.dtype()?;
    if dtype != Dtype::F32 && call.node.quantised.is_none() {
        return Err(format!("no rule takes a product in {dtype}").into());
    }
    if output.count() == 0 {
        return Err("it is empty".into());
    }
    let (batch, matrix) = b.split_at(b.len().saturating_sub(2));
    let (depth, columns) = (matrix[0], matrix.get(1).copied().unwrap_or(1));
    // The output's shape may be one that the model only declares.
    let disagrees = "its output's shape disagrees with its operands'";
    let all_rows = output.count().checked_div(columns).ok_or(disagrees)?;
    let rows = match batch.iter().product::<Int>() {
        1 => all_rows,
        _ => a.iter().rev().nth(1).copied().unwrap_or(1),
    };
    let count = all_rows.checked_div(rows).ok_or(disagrees)?;
    let is_constant = call.input(1)?.is_constant;
    let builder = Workload::matmul(&sizes([rows, depth])?, size(columns)?).constant(is_constant);
    let scale = (call.float("alpha", 1.0) != 1.0).then_some(Effect::Scale);
    let draft = Draft {
        builder,
        count: count.try_into().unwrap_or(u32::MAX),
        // A vector as the second operand leaves the output no axis of channels.
        epilogue: (b.len() > 1).then(|| (Epilogue::new(Kernel::Dense, is_constant), 1)),
    };
    Ok(draft.then(Some(Vec::from_iter(scale))))
}

pub(super) fn gemm(call: Call, layout: Layout) -> Known<Draft> {
    let effects = match addend(call)? {
        Addend::None => Some(Vec::new()),
        Addend::Bias => Some(vec![Effect::Bias]),
        Addend::Residual => Some(vec![Effect::Residual]),
        Addend::Apart => None,
    };
    Ok(matmul(call, layout)?.then(effects).then(attached(call)))
}

/// What becomes of `Gemm`'s third input.
#[derive(PartialEq)]
pub(crate) enum Addend {
    None,
    /// It is one constant row.
    Bias,
    /// It is a whole matrix.
    Residual,
    /// No kernel adds it.
    Apart,
}

pub(crate) fn addend(call: Call) -> Known<Addend> {
    let beta = call.float("beta", 1.0);
    if !call.op().ends_with("Gemm") || !call.has_input(2) || beta == 0.0 {
        return Ok(Addend::None);
    }
    let addend = call.input(2)?;
    let is_row = addend
        .shape()
        .iter()
        .rev()
        .skip(1)
        .all(|&extent| extent == 1);
    let is_whole = addend.count() == call.output()?.count();
    Ok(match addend.is_constant {
        true if is_row => Addend::Bias,
        is_constant if is_whole && (is_constant || beta == 1.0) => Addend::Residual,
        _ => Addend::Apart,
    })
}

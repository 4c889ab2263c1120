//! Matrix products.

use std::collections::BTreeMap;

use super::call::Rule::One;
use super::call::{Call, Rules};
use super::tensor::{Int, Known, Tensor};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    (
        "Gemm MatMul ms.DynamicQuantizeMatMul ms.FusedGemm ms.FusedMatMul ms.GemmFastGelu ms.TransposeMatMul",
        One(product),
    ),
    (
        "MatMulInteger ms.MatMulInteger16",
        One(|call| Ok(product(call)?.retyped(ElementType::I32))),
    ),
    (
        "ms.MatMulIntegerToFloat",
        One(|call| Ok(product(call)?.retyped(call.input(2)?.element))),
    ),
    (
        "QLinearMatMul",
        One(|call| Ok(product(call)?.retyped(call.input(7)?.element))),
    ),
    ("ms.QGemm", One(quantised_gemm)),
    (
        "ms.MatMulBnb4 ms.MatMulNBits",
        One(|call| call.input(0)?.with_extent(-1, call.int("N", -1))),
    ),
    ("Einsum", One(einsum)),
];

/// The shapes of a product's two operands, after any transposes that the node applies.
pub(crate) fn operands(call: Call) -> Known<[Vec<Int>; 2]> {
    let operand = |at, transposed, rotated| -> Known<Vec<Int>> {
        let mut shape = call.input(at)?.shape().to_vec();
        let rank = shape.len();
        if rank == 0 {
            return Err(call.fault("an input is a scalar"));
        }
        if rank > 2 && call.flag(rotated) {
            shape[..rank - 1].rotate_left(1);
        }
        if rank > 1 && call.flag(transposed) {
            shape.swap(rank - 2, rank - 1);
        }
        Ok(shape)
    };
    let second = if matches!(call.op(), "QLinearMatMul" | "QGemm") {
        3
    } else {
        1
    };
    let (a, b) = (
        operand(0, "transA", "transBatchA")?,
        operand(second, "transB", "transBatchB")?,
    );
    if a[a.len() - 1] != b[b.len().saturating_sub(2)] {
        return Err(call.fault(&format!("{a:?} can't be multiplied by {b:?}")));
    }
    Ok([a, b])
}

fn product(call: Call) -> Known<Tensor> {
    let [a, b] = operands(call)?;
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let mut shape = call.broadcast(a_batch, b_batch)?;
    shape.extend(a_matrix.iter().rev().nth(1));
    shape.extend(b_matrix.get(1));
    Tensor::new(call.input(0)?.element, shape)
}

/// Without a zero point for its output, it gives floats.
fn quantised_gemm(call: Call) -> Known<Tensor> {
    let element = if call.has_input(8) {
        call.input(8)?.element
    } else {
        ElementType::F32
    };
    Ok(product(call)?.retyped(element))
}

fn einsum(call: Call) -> Known<Tensor> {
    let equation = call.text("equation").replace(' ', "").replace("...", ".");
    let (terms, result) = equation
        .split_once("->")
        .map_or((&equation[..], None), |(terms, result)| {
            (terms, Some(result))
        });
    let misfit = || call.fault("its equation doesn't fit its inputs");
    // Each letter's extent and how often it occurs. The ellipsis has any number of extents.
    let mut letters = BTreeMap::<u8, (Vec<Int>, usize)>::new();
    for (at, term) in terms.split(',').enumerate() {
        let mut rest = call.input(at)?.shape();
        let ellipsis = (rest.len() + 1)
            .checked_sub(term.len())
            .ok_or_else(misfit)?;
        for letter in term.bytes() {
            let own = rest
                .split_off(..if letter == b'.' { ellipsis } else { 1 })
                .ok_or_else(misfit)?;
            let (extents, count) = letters.entry(letter).or_default();
            (*extents, *count) = (call.broadcast(extents, own)?, *count + 1);
        }
        if !rest.is_empty() {
            return Err(misfit());
        }
    }
    let implied = || {
        let kept = letters
            .iter()
            .filter(|(letter, (_, count))| **letter == b'.' || *count == 1);
        kept.map(|(&letter, _)| letter).collect()
    };
    let mut shape = Vec::new();
    for letter in result.map_or_else(implied, |result| result.as_bytes().to_vec()) {
        match letters.get(&letter) {
            Some((extents, _)) => shape.extend(extents),
            None if letter == b'.' => {}
            None => return Err(misfit()),
        }
    }
    Tensor::new(call.input(0)?.element, shape)
}

//! The operators that make a tensor from constants or shapes, or whose length the data decides.

use super::call::Rule::One;
use super::call::{Call, NO_INPUT, Rules};
use super::tensor::{Int, Known, Tensor, axis_of};
use crate::element::ElementType;
use crate::graph::Attribute;

pub(super) const RULES: Rules = &[
    ("Constant", One(constant)),
    ("ConstantOfShape", One(filled)),
    ("Range", One(range)),
    ("OneHot", One(one_hot)),
    (
        "RandomNormal RandomUniform",
        One(|call| {
            Tensor::new(
                call.element("dtype").unwrap_or(ElementType::F32),
                call.required_ints("shape", NO_INPUT)?,
            )
        }),
    ),
    (
        "Bernoulli EyeLike RandomNormalLike RandomUniformLike",
        One(alike),
    ),
    ("Multinomial", One(samples)),
    (
        "NonZero",
        One(|call| {
            Tensor::new(
                ElementType::I64,
                vec![call.input(0)?.rank() as Int, call.free_extent(1)?],
            )
        }),
    ),
    (
        "NonMaxSuppression",
        One(|call| Tensor::new(ElementType::I64, vec![call.free_extent(0)?, 3])),
    ),
    ("Compress Unique", One(selection)),
];

fn constant(call: Call) -> Known<Tensor> {
    let value = (call.node.attributes.iter()).find(|(name, _)| name.starts_with("value"));
    let (name, element) = match value {
        Some((_, Attribute::Tensor(constant))) => return Tensor::of(constant),
        Some((name, Attribute::Ints(_))) => (name, ElementType::I64),
        Some((name, Attribute::Floats(_))) => (name, ElementType::F32),
        _ => return Err(call.fault("it has no dense value")),
    };
    let list = Tensor::list(element, call.floats(name, NO_INPUT)?.unwrap_or_default())?;
    if name.ends_with('s') {
        return Ok(list);
    }
    Ok(list.reshaped(Vec::new())?.with_each(|_| list.at(&[0])))
}

fn filled(call: Call) -> Known<Tensor> {
    let value = if call.node.attributes.is_empty() {
        Tensor::list(ElementType::F32, vec![0.0])?
    } else {
        constant(call)?
    };
    let output = value.reshaped(call.required_ints("shape", 0)?)?;
    Ok(output.with_each(|_| value.values()?.first().copied()))
}

fn range(call: Call) -> Known<Tensor> {
    let (first, bound) = (call.input(0)?, |at| call.input(at)?.scalar());
    let (Some(start), Some(limit), Some(delta)) = (bound(0)?, bound(1)?, bound(2)?) else {
        return first.reshaped(vec![call.free_extent(0)?]);
    };
    let count = ((limit - start) / delta).ceil().max(0.0) as Int;
    Ok(first
        .reshaped(vec![count])?
        .with_each(|index| Some(start + index[0] as f64 * delta)))
}

fn one_hot(call: Call) -> Known<Tensor> {
    let mut shape = call.input(0)?.shape().to_vec();
    shape.insert(
        axis_of(call.int("axis", -1), shape.len() + 1)?,
        call.required_int("depth", 1)?,
    );
    Tensor::new(call.input(2)?.element, shape)
}

fn alike(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    Ok(input
        .mapped(|_| None)
        .retyped(call.element("dtype").unwrap_or(input.element)))
}

fn samples(call: Call) -> Known<Tensor> {
    let output = call.input(0)?.with_extent(1, call.int("sample_size", 1))?;
    Ok(output.retyped(call.element("dtype").unwrap_or(ElementType::I32)))
}

fn selection(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    if call.attribute("axis").is_none() {
        return input.reshaped(vec![call.free_extent(0)?]);
    }
    let axis = call.int("axis", 0);
    input.with_extent(axis, call.free_extent(axis_of(axis, input.rank())?)?)
}

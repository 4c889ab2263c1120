//! The operators that keep their input's shape, or broadcast their inputs.

use super::call::Rule::{Many, One};
use super::call::{Call, Rules};
use super::tensor::{Known, Tensor, axis_of};
use crate::element::ElementType;

pub(super) const RULES: Rules = &[
    (
        "Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization BitwiseNot Ceil Celu Cos Cosh CumProd CumSum Elu \
         Erf Exp Expm1 Floor GeGLU Gelu GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization LRN \
         LeakyRelu Log Log1p LogCumSumExp LogSoftmax LpNormalization MeanVarianceNormalization Mish Neg Not PRelu RMSNormalization \
         Reciprocal Relu ReverseSequence RotaryEmbedding Round Scatter ScatterElements ScatterND Selu Shrink Sigmoid \
         Sign SimplifiedLayerNormalization Sin Sinh Softmax Softplus Softsign Sqrt SwiGLU Swish Tan Tanh TensorScatter \
         ThresholdedRelu Trilu ms.BiasAdd ms.BiasGelu ms.BiasSoftmax ms.FastGelu ms.Gelu ms.GroupNorm \
         ms.QLinearLeakyRelu ms.QLinearSigmoid ms.QLinearSoftmax ms.QuickGelu ms.RotaryEmbedding ms.Trilu",
        One(unary),
    ),
    ("Clip", One(clip)),
    (
        "IsInf IsNaN",
        One(|call| Ok(unary(call)?.retyped(ElementType::BOOL))),
    ),
    (
        "Dropout",
        Many(|call| Ok(vec![unary(call)?, unary(call)?.retyped(ElementType::BOOL)])),
    ),
    ("LayerNormalization", Many(layer_norm)),
    (
        "ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization",
        Many(skip_layer_norm),
    ),
    (
        "Cast",
        One(|call| cast(call, ElementType(call.int("to", 0) as i32))),
    ),
    ("CastLike", One(|call| cast(call, call.input(1)?.element))),
    ("QuantizeLinear ms.QuantizeLinear", One(quantise)),
    ("DequantizeLinear ms.DequantizeLinear", One(dequantise)),
    ("DynamicQuantizeLinear", Many(quantise_dynamically)),
    (
        "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Or Pow Sub Sum Xor",
        One(|call| combine(call, &call.inputs()?, call.input(0)?.element)),
    ),
    (
        "Equal Greater GreaterOrEqual Less LessOrEqual",
        One(|call| combine(call, &call.inputs()?, ElementType::BOOL)),
    ),
    (
        "Where",
        One(|call| combine(call, &call.inputs()?, call.input(1)?.element)),
    ),
    (
        "ms.QLinearAdd ms.QLinearMul",
        One(|call| {
            combine(
                call,
                &[call.input(0)?, call.input(3)?],
                call.input(0)?.element,
            )
        }),
    ),
    (
        "ms.QLinearWhere",
        One(|call| {
            combine(
                call,
                &[call.input(0)?, call.input(1)?, call.input(4)?],
                call.input(1)?.element,
            )
        }),
    ),
];

fn unary(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    Ok(input.mapped(|x| {
        Some(input.element.round(match call.op() {
            "Identity" => x,
            "Floor" => x.floor(),
            "Ceil" => x.ceil(),
            "Round" => x.round_ties_even(),
            "Neg" => -x,
            "Abs" => x.abs(),
            "Relu" => x.max(0.0),
            "Sqrt" => x.sqrt(),
            "Reciprocal" => x.recip(),
            "Not" => (x == 0.0).into(),
            _ => return None,
        }))
    }))
}

fn clip(call: Call) -> Known<Tensor> {
    let bound = |name, at, open| {
        call.floats(name, at)
            .ok()?
            .map_or(Some(open), |bound| bound.first().copied())
    };
    Ok((call.input(0)?).mapped(|x| {
        Some(
            x.max(bound("min", 1, x)?)
                .min(bound("max", 2, f64::INFINITY)?),
        )
    }))
}

fn cast(call: Call, element: ElementType) -> Known<Tensor> {
    Ok(call
        .input(0)?
        .mapped(|x| Some(element.round(x)))
        .retyped(element))
}

fn layer_norm(call: Call) -> Known<Vec<Tensor>> {
    let output = unary(call)?;
    let mut shape = output.shape().to_vec();
    shape[axis_of(call.int("axis", -1), output.rank())?..].fill(1);
    let statistic = Tensor::new(
        call.element("stash_type").unwrap_or(ElementType::F32),
        shape,
    )?;
    Ok(vec![output, statistic.clone(), statistic])
}

/// Its last output is the sum that it normalises, which the next block reads.
fn skip_layer_norm(call: Call) -> Known<Vec<Tensor>> {
    let output = unary(call)?;
    let statistic = output.with_extent(-1, 1)?.retyped(ElementType::F32);
    Ok(vec![output.clone(), statistic.clone(), statistic, output])
}

fn quantise(call: Call) -> Known<Tensor> {
    let element = match call.element("output_dtype") {
        Some(element) => element,
        None if call.has_input(2) => call.input(2)?.element,
        None => ElementType::U8,
    };
    Ok(unary(call)?.retyped(element))
}

fn dequantise(call: Call) -> Known<Tensor> {
    let element = call
        .element("output_dtype")
        .unwrap_or(call.input(1)?.element);
    Ok(unary(call)?.retyped(element))
}

fn quantise_dynamically(call: Call) -> Known<Vec<Tensor>> {
    Ok(vec![
        unary(call)?.retyped(ElementType::U8),
        Tensor::new(ElementType::F32, Vec::new())?,
        Tensor::new(ElementType::U8, Vec::new())?,
    ])
}

fn combine(call: Call, inputs: &[&Tensor], element: ElementType) -> Known<Tensor> {
    let shape = (inputs.iter()).try_fold(Vec::new(), |shape, input| {
        call.broadcast(&shape, input.shape())
    })?;
    let is_feature_map =
        (inputs.iter()).any(|input| input.is_feature_map && input.rank() == shape.len());
    let output = Tensor::new(element, shape)?.feature_map(is_feature_map);
    Ok(output.with_each(|index| {
        let operands: Vec<f64> = inputs
            .iter()
            .map(|input| input.at(&index))
            .collect::<Option<_>>()?;
        let value = match (call.op(), &operands[..]) {
            ("Add" | "Sum", all) => all.iter().sum(),
            ("Max", all) => all.iter().copied().reduce(f64::max)?,
            ("Min", all) => all.iter().copied().reduce(f64::min)?,
            ("Sub", [a, b]) => a - b,
            ("Mul" | "And", [a, b]) => a * b,
            ("Or", [a, b]) => a + b,
            ("Xor", [a, b]) => a - b,
            ("Pow", &[a, b]) => a.powf(b),
            ("Div", [a, b]) if *b != 0.0 => a / b,
            ("Mod", [a, b]) if *b != 0.0 && call.flag("fmod") => a % b,
            ("Mod", [a, b]) if *b != 0.0 => a - b * (a / b).floor(),
            ("Equal", [a, b]) => (a == b).into(),
            ("Less", [a, b]) => (a < b).into(),
            ("LessOrEqual", [a, b]) => (a <= b).into(),
            ("Greater", [a, b]) => (a > b).into(),
            ("GreaterOrEqual", [a, b]) => (a >= b).into(),
            ("Where", &[condition, a, b]) => [b, a][usize::from(condition != 0.0)],
            _ => return None,
        };
        Some(element.round(value))
    }))
}

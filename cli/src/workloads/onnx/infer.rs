//! The output shapes of the operators that compute.

use super::call::Call;
use super::rearrange;
use super::tensor::{ElementType, Int, Known, Tensor, axis_of};

/// Operators whose first output has the shape and type of their first input.
const SHAPE_KEEPING: &str = "Abs BatchNormalization Ceil Celu Clip Cos CumSum Dropout Elu Erf Exp Floor Gelu \
    GroupNormalization HardSigmoid HardSwish Hardmax Identity InstanceNormalization LRN LayerNormalization LeakyRelu \
    Log LogSoftmax LpNormalization MeanVarianceNormalization Mish Neg Not PRelu RMSNormalization Reciprocal Relu Round \
    Selu Shrink Sigmoid Sign Sin Softmax Softplus Softsign Sqrt Swish Tanh ThresholdedRelu Trilu ScatterND ScatterElements";
const ARITHMETIC: &str = "Add Sub Mul Div Pow Mod Max Min Sum Mean Where";
const COMPARISONS: &str = "Equal Greater GreaterOrEqual Less LessOrEqual And Or Xor";

/// The leading outputs of a node.
pub(super) fn outputs(call: Call) -> Known<Vec<Tensor>> {
    let op = call.node.op.as_str();
    let is_in = |list: &str| list.split(' ').any(|name| name == op);
    let output = match op {
        "Split" => return rearrange::split(call),
        "Conv" | "QLinearConv" | "MaxPool" | "AveragePool" | "LpPool" => windowed(call),
        "ConvTranspose" => transposed_convolution(call),
        "GlobalAveragePool" | "GlobalMaxPool" | "GlobalLpPool" => {
            let input = call.input(0)?;
            reduce(input, &(2..input.rank()).collect::<Vec<_>>(), true).map(feature_map)
        }
        "ArgMax" | "ArgMin" => {
            let input = call.input(0)?;
            let output = reduce(
                input,
                &[axis_of(call.int("axis", 0), input.rank())?],
                call.int("keepdims", 1) != 0,
            )?;
            Ok(retyped(output, ElementType::I64))
        }
        "Gemm" => gemm(call),
        "MatMul" => matmul(call),
        "Resize" | "Upsample" => resize(call),
        "Cast" => cast(call.input(0)?, ElementType(call.int("to", 0) as i32)),
        "CastLike" => cast(call.input(0)?, call.input(1)?.element),
        "QuantizeLinear" => {
            let element = if call.has_input(2) {
                call.input(2)?.element
            } else {
                ElementType::U8
            };
            Ok(retyped(
                unary(call)?,
                ElementType(call.int("output_dtype", element.0.into()) as i32),
            ))
        }
        "DequantizeLinear" => Ok(retyped(unary(call)?, call.input(1)?.element)),
        _ if op.starts_with("Reduce") => {
            let input = call.input(0)?;
            let product = || {
                Some(vec![
                    input
                        .values()
                        .filter(|_| op == "ReduceProd")?
                        .iter()
                        .product(),
                ])
            };
            Ok(
                reduce(input, &call.reduced_axes()?, call.int("keepdims", 1) != 0)?
                    .with_values(|_| product()),
            )
        }
        _ if is_in(SHAPE_KEEPING) => unary(call),
        _ if is_in(ARITHMETIC) => elementwise(call),
        _ if is_in(COMPARISONS) => Ok(retyped(elementwise(call)?, ElementType::BOOL)),
        _ => rearrange::output(call),
    };
    Ok(vec![output?])
}

fn retyped(mut tensor: Tensor, element: ElementType) -> Tensor {
    tensor.element = element;
    tensor
}

fn feature_map(mut tensor: Tensor) -> Tensor {
    tensor.is_feature_map = true;
    tensor
}

fn mapped(input: &Tensor, each: impl Fn(f64) -> Option<f64>) -> Tensor {
    input
        .clone()
        .with_values(|_| input.values()?.iter().copied().map(each).collect())
}

fn unary(call: Call) -> Known<Tensor> {
    Ok(mapped(call.input(0)?, |x| match call.node.op.as_str() {
        "Identity" => Some(x),
        "Floor" => Some(x.floor()),
        "Ceil" => Some(x.ceil()),
        "Neg" => Some(-x),
        "Abs" => Some(x.abs()),
        "Not" => Some((x == 0.0).into()),
        _ => None,
    }))
}

fn cast(input: &Tensor, element: ElementType) -> Known<Tensor> {
    let converted = |x: f64| match element {
        ElementType::BOOL => (x != 0.0).into(),
        _ => in_type(element, x),
    };
    Ok(retyped(mapped(input, |x| Some(converted(x))), element))
}

/// A result as its type would hold it, which matters where it is then rounded to an extent.
fn in_type(element: ElementType, x: f64) -> f64 {
    match element {
        ElementType::F32 => (x as f32).into(),
        _ if element.is_float() => x,
        _ => x.trunc(),
    }
}

pub(super) fn broadcast(call: Call, a: &[Int], b: &[Int]) -> Known<Vec<Int>> {
    let rank = a.len().max(b.len());
    let extent = |shape: &[Int], at: usize| {
        (at + shape.len())
            .checked_sub(rank)
            .map_or(1, |at| shape[at])
    };
    let both = |at| match (extent(a, at), extent(b, at)) {
        (1, extent) | (extent, 1) => Ok(extent),
        (extent, other) if extent == other => Ok(extent),
        _ => Err(call.fault(&format!("the shapes {a:?} and {b:?} don't broadcast"))),
    };
    (0..rank).map(both).collect()
}

fn elementwise(call: Call) -> Known<Tensor> {
    let (op, inputs) = (call.node.op.as_str(), call.inputs()?);
    let shape = inputs.iter().try_fold(Vec::new(), |shape, input| {
        broadcast(call, &shape, input.shape())
    })?;
    let element = call.input(usize::from(op == "Where"))?.element;
    let mut output = Tensor::new(element, shape)?;
    output.is_feature_map = inputs
        .iter()
        .any(|input| input.is_feature_map && input.rank() == output.rank());
    Ok(output.with_each(|index| {
        let operands: Vec<f64> = inputs
            .iter()
            .map(|input| input.at(&index))
            .collect::<Option<_>>()?;
        let value = match (op, &operands[..]) {
            ("Add", [a, b]) => a + b,
            ("Sub", [a, b]) => a - b,
            ("Mul", [a, b]) => a * b,
            ("Div", [a, b]) if *b != 0.0 => a / b,
            ("Mod", [a, b]) if *b != 0.0 && call.int("fmod", 0) != 0 => a % b,
            ("Mod", [a, b]) if *b != 0.0 => a - b * (a / b).floor(),
            ("Max", &[a, b]) => a.max(b),
            ("Min", &[a, b]) => a.min(b),
            ("Equal", [a, b]) => (a == b).into(),
            ("Less", [a, b]) => (a < b).into(),
            ("Greater", [a, b]) => (a > b).into(),
            ("Where", &[condition, a, b]) => [b, a][usize::from(condition != 0.0)],
            _ => return None,
        };
        Some(in_type(element, value))
    }))
}

fn reduce(input: &Tensor, axes: &[usize], keep: bool) -> Known<Tensor> {
    let extent = |(at, &extent)| {
        if axes.contains(&at) {
            keep.then_some(1)
        } else {
            Some(extent)
        }
    };
    input.reshaped(
        input
            .shape()
            .iter()
            .enumerate()
            .filter_map(extent)
            .collect(),
    )
}

fn windowed(call: Call) -> Known<Tensor> {
    let (input, windows) = (call.input(0)?, call.windows()?);
    let mut shape = input.shape().to_vec();
    if call.node.op.ends_with("Conv") {
        shape[1] = call.weights()?.shape()[0];
    }
    for (extent, window) in shape[2..].iter_mut().zip(windows) {
        let slack = if call.int("ceil_mode", 0) != 0 {
            window.stride - 1
        } else {
            0
        };
        let last = (*extent + window.before + window.after - window.span() + slack)
            .div_euclid(window.stride);
        let starts_past_the_end = slack > 0 && last * window.stride >= *extent + window.before;
        if last < 0 {
            return Err(call.fault(&format!(
                "a window of {} doesn't fit an extent of {extent}",
                window.span()
            )));
        }
        *extent = last + 1 - Int::from(starts_past_the_end);
    }
    input.reshaped(shape).map(feature_map)
}

fn transposed_convolution(call: Call) -> Known<Tensor> {
    let (input, windows) = (call.input(0)?, call.windows()?);
    let mut shape = input.shape().to_vec();
    shape[1] = call.weights()?.shape()[1] * call.int("group", 1);
    // `output_shape` may be the spatial extents, or all of them.
    let from_end = |name, at: usize| {
        call.attribute(name)?
            .iter()
            .rev()
            .nth(windows.len() - 1 - at)
            .copied()
    };
    for (at, (extent, window)) in shape[2..].iter_mut().zip(&windows).enumerate() {
        let full = window.stride * (*extent - 1) + window.span();
        *extent = match from_end("output_shape", at) {
            Some(given) => given,
            None if call.text("auto_pad").starts_with("SAME") => *extent * window.stride,
            None => {
                full.saturating_add(from_end("output_padding", at).unwrap_or(0))
                    - window.before
                    - window.after
            }
        };
    }
    input.reshaped(shape).map(feature_map)
}

fn gemm(call: Call) -> Known<Tensor> {
    let (a, b) = (call.input(0)?, call.input(1)?);
    if a.rank() != 2 || b.rank() != 2 {
        return Err(call.fault("an input is not a matrix"));
    }
    a.reshaped(vec![
        a.shape()[usize::from(call.int("transA", 0) != 0)],
        b.shape()[usize::from(call.int("transB", 0) == 0)],
    ])
}

fn matmul(call: Call) -> Known<Tensor> {
    let (a, b) = (call.input(0)?.shape(), call.input(1)?.shape());
    let (a_batch, a_matrix) = a.split_at(a.len().saturating_sub(2));
    let (b_batch, b_matrix) = b.split_at(b.len().saturating_sub(2));
    let mut shape = broadcast(call, a_batch, b_batch)?;
    shape.extend(a_matrix.iter().rev().nth(1));
    shape.extend(b_matrix.get(1));
    Tensor::new(call.input(0)?.element, shape)
}

fn resize(call: Call) -> Known<Tensor> {
    let input = call.input(0)?;
    if call.text("coordinate_transformation_mode") == "tf_crop_and_resize"
        || call.text("keep_aspect_ratio_policy").starts_with("not")
    {
        return Err(call.fault("cropping and kept aspect ratios are not followed"));
    }
    let axes = call
        .axes(usize::MAX, input.rank())?
        .unwrap_or_else(|| (0..input.rank()).collect());
    let sizes = match call.ints("sizes", 3)?.filter(|sizes| !sizes.is_empty()) {
        Some(sizes) => sizes,
        None => {
            let scales = call
                .floats("scales", if call.node.inputs.len() > 2 { 2 } else { 1 })?
                .unwrap_or_default();
            axes.iter()
                .zip(scales)
                .map(|(&axis, scale)| (input.shape()[axis] as f32 * scale as f32) as Int)
                .collect()
        }
    };
    if sizes.len() != axes.len() {
        return Err(call.fault("it has no size or scale for each axis"));
    }
    let mut shape = input.shape().to_vec();
    axes.iter()
        .zip(sizes)
        .for_each(|(&axis, size)| shape[axis] = size);
    input.reshaped(shape)
}

//! What becomes of a convolution's sum and bias.

use kerntune_space::Activation;
use kerntune_space::internal::op::Epilogue;

/// The function `epilogue`: the activation, and then the clamp. A NaN goes past both.
pub(super) fn function(epilogue: Epilogue) -> String {
    let activated = match epilogue.activation {
        Activation::None => "x",
        Activation::Relu => "max(x, Value(0.0))",
        Activation::LeakyRelu => "max(x, 0.01 * x)",
        Activation::Sigmoid => "sigmoid(x)",
        Activation::HardSigmoid => "hard_sigmoid(x)",
        Activation::HardSwish => "x * hard_sigmoid(x)",
        Activation::Silu => "x * sigmoid(x)",
        Activation::Gelu => "x * normal(x)",
        Activation::GeluTanh => "x * normal_by_tanh(x)",
        other => unreachable!("{other} has no shader"),
    };
    let (parts, activated) = match epilogue.activation {
        Activation::None => ("", activated.to_owned()),
        _ => (
            include_str!("activation.wgsl"),
            format!("select({activated}, x, is_nan(x))"),
        ),
    };
    let clamped = epilogue.clamp.map_or("y".to_owned(), |(low, high)| {
        let [low, high] = [low, high].map(|bound| format!("from_bits({}u)", bound.to_bits()));
        format!("select(min(max(y, {low}), {high}), y, is_nan(y))")
    });
    format!("{parts}fn epilogue(x: Value) -> Value {{ let y = {activated}; return {clamped}; }}\n")
}

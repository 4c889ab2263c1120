//! The operators that compute each element by itself. Of a quantised tensor, any chain of them is one table.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use crate::fuse::clip_bounds;
use crate::shapes::Call;

/// How many of a node's inputs are operands, if it is pointwise. The others are settings.
pub(crate) fn operands(call: Call) -> Option<usize> {
    let count = match call.kind() {
        "Add" | "Div" | "Mul" | "PRelu" | "Pow" | "Sub" | "Sum" => 2,
        _ => 1,
    };
    let has_no_more = call.kind() == "Clip" || call.node.inputs.len() == count;
    function(call).filter(|_| has_no_more).map(|_| count)
}

/// The result for one element of each operand. That of a unary operator ignores the second.
pub(crate) fn function(call: Call) -> Option<impl Fn(f32, f32) -> f32> {
    type Function = fn(f64, f64, [f64; 2]) -> f64;
    let alpha = |usual| [call.float("alpha", usual), 0.0];
    let settings = match call.kind() {
        "Clip" => <[f32; 2]>::from(clip_bounds(call).ok()??).map(f64::from),
        "Elu" => alpha(1.0),
        "HardSigmoid" => [call.float("alpha", 0.2), call.float("beta", 0.5)],
        "LeakyRelu" => alpha(0.01),
        _ => [0.0; 2],
    };
    let function: Function = match call.kind() {
        "Abs" => |x, _, _| x.abs(),
        "Add" | "Sum" => |a, b, _| a + b,
        "Clip" => |x, _, [low, high]| x.clamp(low, high),
        "DequantizeLinear" | "QuantizeLinear" if call.node.quantised.is_some() => |x, _, _| x,
        "Div" => |a, b, _| a / b,
        "Elu" => |x, _, [alpha, _]| if x < 0.0 { alpha * x.exp_m1() } else { x },
        "Erf" => |x, _, _| libm::erf(x),
        "Exp" => |x, _, _| x.exp(),
        "Gelu" if call.text("approximate") == "tanh" => {
            |x, _, _| x / 2.0 * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x.powi(3))).tanh())
        }
        "Gelu" => |x, _, _| x / 2.0 * libm::erfc(-x * FRAC_1_SQRT_2),
        "HardSigmoid" => |x, _, [alpha, beta]| (alpha * x + beta).clamp(0.0, 1.0),
        "HardSwish" => |x, _, _| x * (x / 6.0 + 0.5).clamp(0.0, 1.0),
        "LeakyRelu" => |x, _, [alpha, _]| if x < 0.0 { alpha * x } else { x },
        "Log" => |x, _, _| x.ln(),
        "Mish" => |x, _, _| x * softplus(x).tanh(),
        "Mul" => |a, b, _| a * b,
        "Neg" => |x, _, _| -x,
        "PRelu" => |x, slope, _| if x < 0.0 { slope * x } else { x },
        "Pow" => |a, b, _| a.powf(b),
        "Reciprocal" => |x, _, _| x.recip(),
        "Relu" => |x, _, _| x.clamp(0.0, f64::INFINITY),
        "Sigmoid" => |x, _, _| (1.0 + (-x).exp()).recip(),
        "Softplus" => |x, _, _| softplus(x),
        "Softsign" => |x, _, _| x / (1.0 + x.abs()),
        "Sqrt" => |x, _, _| x.sqrt(),
        "Sub" => |a, b, _| a - b,
        "Tanh" => |x, _, _| x.tanh(),
        _ => return None,
    };
    Some(move |a: f32, b: f32| function(a.into(), b.into(), settings) as f32)
}

fn softplus(x: f64) -> f64 {
    x.max(0.0) + (-x.abs()).exp().ln_1p()
}

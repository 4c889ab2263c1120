// The parts of the activations. WGSL leaves an `exp` that overflows undefined, so none does.

fn hard_sigmoid(x: Value) -> Value {
    return saturate(x * (1.0 / 6.0) + 0.5);
}

fn sigmoid(x: Value) -> Value {
    let bounded = clamp(x, Value(-80.0), Value(80.0));
    return select(1.0 / (1.0 + exp(-bounded)), Value(0.0), x < Value(-80.0));
}

// The normal distribution, by formula 7.1.26 of Abramowitz and Stegun. It is within 1e-7.
fn normal(x: Value) -> Value {
    let size = min(abs(x), Value(12.0));
    let t = 1.0 / (1.0 + 0.2316419 * size);
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    let tail = select(0.5 * series * exp(-0.5 * size * size), Value(0.0), size == Value(12.0));
    return select(1.0 - tail, tail, x < Value(0.0));
}

// (1 + tanh u) / 2 is the sigmoid of 2u.
fn normal_by_tanh(x: Value) -> Value {
    let bounded = clamp(x, Value(-12.0), Value(12.0));
    return sigmoid(bounded * (1.595769122 + 0.071354816 * bounded * bounded));
}

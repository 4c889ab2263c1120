// What all shaders share. `Value` is `f32` or a vector of them, and `Bits` as many `u32`s.
//
// A driver may assume that no float is NaN or infinite, so those are told by their bits.

fn magnitude(x: Value) -> Bits {
    return bitcast<Bits>(x) & Bits(0x7fffffffu);
}

fn is_nan(x: Value) -> Mask {
    return magnitude(x) > Bits(0x7f800000u);
}

// A constant expression may not be infinite, and a variable is none.
fn from_bits(bits: u32) -> Value {
    var copy = bits;
    return Value(bitcast<f32>(copy));
}

fn lowest() -> Value {
    return from_bits(0xff800000u);
}

// A NaN on either side is the result.
fn larger(a: Value, b: Value) -> Value {
    return select(a, b, (b > a) | is_nan(b));
}

// A GPU's division may be off by 2.5 units. One correction makes a mean of equal numbers exact.
fn quotient(sum: Value, count: f32) -> Value {
    let reciprocal = Value(1.0 / count);
    let rough = sum * reciprocal;
    let refined = fma(fma(-rough, Value(count), sum), reciprocal, rough);
    return select(rough, refined, magnitude(refined) < Bits(0x7f800000u));
}

// The nearest `f16`, with ties to even. WGSL's own conversions may round either way.
fn half_bits(x: f32) -> u32 {
    let bits = bitcast<u32>(x);
    let size = bits & 0x7fffffffu;
    // A subnormal loses more of its digits than the thirteen that any `f16` does.
    let exponent = clamp(size >> 23u, 101u, 113u);
    let lost = 126u - exponent;
    let digits = select(size - ((exponent - 1u) << 23u), 0u, size < (101u << 23u));
    let rounded = (digits + (1u << (lost - 1u)) - 1u + ((digits >> lost) & 1u)) >> lost;
    return ((bits >> 16u) & 0x8000u) | select(min(rounded, 0x7c00u), 0x7e00u, size > 0x7f800000u);
}

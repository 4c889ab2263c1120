use kerntune_space::Isa;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::Rayon;
use crate::elementwise::tests::random_strides;

/// Its scales are powers of two, so that results are exact and many are ties.
fn random_op(case: usize, rng: &mut ChaCha8Rng) -> ByteOp {
    let (dtype, least) = [(Dtype::U8, 0), (Dtype::I8, -128)][rng.random_range(0..2)];
    let [a, b, zero, low, high] =
        [100, 100, 100, 0, 246].map(|at| least + at + rng.random_range(0..10));
    let rounding = Rounding { zero, low, high };
    match case % 9 {
        0 => ByteOp::Table(Box::new(std::array::from_fn(|_| rng.random()))),
        1 => ByteOp::FloatTable(Box::new(std::array::from_fn(|_| rng.random()))),
        2 => ByteOp::Dequantise(dtype, a, 0.3),
        3 => ByteOp::Quantise(0.5, rounding),
        4 => ByteOp::Add(dtype, [a, b], [0.5, -1.25], rounding),
        5 => ByteOp::Mul(dtype, [a, b], 1.0 / 64.0, rounding),
        6 => ByteOp::MulAdd(dtype, a, rounding),
        _ => ByteOp::Copy,
    }
}

/// The output's bytes for one element of each operand.
fn plainly(op: &ByteOp, operands: &[&[u8]]) -> Vec<u8> {
    let centred = |at: usize, dtype, zero: i32| match dtype {
        Dtype::I8 => f64::from(i32::from(operands[at][0] as i8) - zero),
        _ => f64::from(i32::from(operands[at][0]) - zero),
    };
    let byte = |x: f64, to: Rounding| {
        vec![(x.round_ties_even() as i32 + to.zero).clamp(to.low, to.high) as u8]
    };
    let float = |at: usize| bytemuck::pod_read_unaligned::<f32>(operands[at]);
    let first = usize::from(operands[0][0]);
    match *op {
        ByteOp::Copy => vec![first as u8],
        ByteOp::Table(ref entries) => vec![entries[first]],
        ByteOp::FloatTable(ref entries) => entries[first].to_ne_bytes().into(),
        ByteOp::Dequantise(dtype, zero, scale) => (centred(0, dtype, zero) as f32 * scale)
            .to_ne_bytes()
            .into(),
        ByteOp::Quantise(scale, to) => byte((float(0) / scale).into(), to),
        ByteOp::Add(dtype, zeros, factors, to) => {
            let term = |at: usize| centred(at, dtype, zeros[at]) * f64::from(factors[at]);
            byte(term(0) + term(1), to)
        }
        ByteOp::MulAdd(dtype, zero, to) => byte(
            centred(0, dtype, zero) * f64::from(float(1)) + f64::from(float(2)),
            to,
        ),
        ByteOp::Mul(dtype, [a, b], factor, to) => byte(
            centred(0, dtype, a) * centred(1, dtype, b) * f64::from(factor),
            to,
        ),
    }
}

#[test]
fn random_strides_give_what_a_plain_loop_gives() {
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    for case in 0..270 {
        let (op, extents) = (random_op(case, &mut rng), [1, 2, 3, 4, 9, 17, 70]);
        let mut shape =
            Vec::from_iter((0..rng.random_range(0..3)).map(|_| extents[rng.random_range(0..7)]));
        shape.push(if case < 9 { 35_000 } else { extents[case % 7] });
        shape.drain(..if case < 9 { shape.len() - 1 } else { 0 });
        let (widths, last) = (op.widths(), op.widths().len() - 1);
        let tensors =
            Vec::from_iter((0..=last).map(|at| random_strides(&shape, at < last, &mut rng)));
        let mut random_bytes = |at: usize| -> Vec<u8> {
            let element = |_| match widths[at] {
                4 => Vec::from((rng.random_range(-400..400) as f32 / 4.0).to_ne_bytes()),
                _ => vec![rng.random()],
            };
            (0..tensors[at].1).flat_map(element).collect()
        };
        let operands = Vec::from_iter((0..last).map(&mut random_bytes));
        let before = random_bytes(last);

        let mut expected = before.clone();
        for flat in 0..shape.iter().product() {
            let element = |at: usize| {
                let step = |(rest, sum), (len, stride)| (rest / len, sum + rest % len * stride);
                let index = shape
                    .iter()
                    .zip(&tensors[at].0)
                    .fold((flat, 0_usize), step)
                    .1;
                index * widths[at]..(index + 1) * widths[at]
            };
            let own = Vec::from_iter((0..last).map(|at| &operands[at][element(at)]));
            expected[element(last)].copy_from_slice(&plainly(&op, &own));
        }
        let strides = Vec::from_iter(tensors.iter().map(|(strides, _)| &strides[..]));
        let operands = Vec::from_iter(operands.iter().map(Vec::as_slice));
        for isa in Isa::available() {
            let (target, mut output) =
                (Target::host().with_isa(isa).with_threads(2), before.clone());
            (Bytewise::new(&op, &shape, &strides, &target).unwrap()).run(
                &operands,
                &mut output,
                &Rayon,
            );
            assert!(
                output == expected,
                "{op:?} of {shape:?} at {strides:?} on {isa}"
            );
        }
    }
}

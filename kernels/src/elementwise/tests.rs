use kerntune_space::{Activation, Isa};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::*;
use crate::Rayon;

/// Strides in a random order of the axes, with gaps, and the elements that they span.
pub(super) fn random_strides(
    shape: &[usize],
    may_broadcast: bool,
    rng: &mut ChaCha8Rng,
) -> (Vec<usize>, usize) {
    let mut order: Vec<usize> = (0..shape.len()).rev().collect();
    if rng.random_bool(0.5) {
        order.shuffle(rng);
    }
    let (mut strides, mut next, mut span) = (vec![0; shape.len()], 1, 1);
    for axis in order {
        if !(may_broadcast && rng.random_bool(0.2)) {
            strides[axis] = next + usize::from(rng.random_bool(0.15));
            next = strides[axis] * shape[axis];
            span += strides[axis] * (shape[axis] - 1);
        }
    }
    (strides, span)
}

#[test]
fn random_strides_give_what_a_plain_loop_gives() {
    use Combine::*;
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    for case in 0..240 {
        let combine = [Copy, Copy, Add, Sub, Mul, Div, MulAdd, Prelu][case % 8];
        let extents = [1, 2, 3, 4, 5, 17, 35];
        let mut shape: Vec<usize> = (0..rng.random_range(0..4))
            .map(|_| extents[rng.random_range(0..extents.len())])
            .collect();
        if case < 8 {
            shape = vec![3, 70, 170];
        }
        let tensors: Vec<_> = (0..=combine.operands())
            .map(|tensor| random_strides(&shape, tensor < combine.operands(), &mut rng))
            .collect();
        let ((to, len), from) = tensors.split_last().unwrap();
        let mut number = |_| [-3.0, -2.0, -1.0, 1.0, 2.0, 4.0, 8.0f32][rng.random_range(0..7)];
        let operands: Vec<Vec<f32>> = (from.iter())
            .map(|(_, span)| (0..*span).map(&mut number).collect())
            .collect();
        let activation = [Activation::None, Activation::Relu][case / 8 % 2];

        let mut expected = vec![99.0; *len];
        for flat in 0..shape.iter().product() {
            let offset = |strides: &[usize]| {
                let step = |(rest, sum), (len, stride)| (rest / len, sum + rest % len * stride);
                shape.iter().zip(strides).fold((flat, 0usize), step).1
            };
            let x = |i: usize| operands[i][offset(&from[i].0)];
            let result = match combine {
                Copy => x(0),
                Add => x(0) + x(1),
                Sub => x(0) - x(1),
                Mul => x(0) * x(1),
                Div => x(0) / x(1),
                MulAdd => x(0) * x(1) + x(2),
                Prelu if x(0) > 0.0 => x(0),
                Prelu => x(0) * x(1),
            };
            expected[offset(to)] = if activation == Activation::Relu {
                result.max(0.0)
            } else {
                result
            };
        }
        let strides: Vec<&[usize]> = tensors.iter().map(|(strides, _)| &strides[..]).collect();
        let operands: Vec<&[f32]> = operands.iter().map(Vec::as_slice).collect();
        for isa in Isa::available() {
            let epilogue = Epilogue {
                activation,
                ..Epilogue::default()
            };
            let target = Target::host().with_isa(isa).with_threads(2);
            let mut output = vec![99.0; *len];
            (Elementwise::new((combine, epilogue), &shape, &strides, &target).unwrap()).run(
                &operands,
                &mut output,
                &Rayon,
            );
            assert!(
                output == expected,
                "{combine:?} of {shape:?} at {strides:?} on {isa}"
            );
        }
    }
}

#[test]
fn resampling_picks_and_blends_rows() {
    let samples = vec![Sample::At(2), Sample::Between(0, 1, 0.25), Sample::At(0)];
    for inner in [1, 5, 6000] {
        let input: Vec<f32> = (0..9 * inner).map(|at| at as f32).collect();
        let mut output = vec![0.0; 9 * inner];
        (Resample::new(
            [3, 3, inner],
            samples.clone(),
            &Target::host().with_threads(2),
        )
        .unwrap())
        .run(&input, &mut output, &Rayon);
        for (at, found) in output.into_iter().enumerate() {
            let row = (at / inner / 3 * 3) as f32 + [2.0, 0.25, 0.0][at / inner % 3];
            assert_eq!(found, row * inner as f32 + (at % inner) as f32);
        }
    }
}

//! Seeded contents for trial tensors.

use std::cmp::Ordering;

use kerntune_space::internal::Number;
use kerntune_space::internal::op::{Fold, Op};
use kerntune_space::{Dtype, TensorSpec};

use crate::Element;
use crate::element::Tensor;
use crate::element::with_type;
use crate::reference::Data;

/// Large tensors repeat after this many elements. It is prime, so no stride of a kernel matches it.
const PERIOD: usize = 262_139;

/// SplitMix64's output for `index`.
fn noise(seed: u64, index: usize) -> u64 {
    let x = seed.wrapping_add((index as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

/// A float from -1 to 1, or any byte.
fn value(dtype: Dtype, data: Data, bits: u64) -> f64 {
    match (dtype, data) {
        (Dtype::I8, _) => (bits as i8).into(),
        (Dtype::U8, _) => (bits as u8).into(),
        (Dtype::I32, _) => (bits as i16 / 8).into(),
        (_, Data::Whole) => ((bits % 15) as f64 - 7.0) / 8.0,
        (_, Data::Random) => f64::from(bits as i32) / f64::from(i32::MAX),
    }
}

pub(super) fn fill_input(op: &Op, input: usize, data: Data, seed: u64, bytes: &mut [u8]) {
    let dtype = op.inputs()[input].1.dtype();
    let seed = seed.wrapping_add((input as u64) << 32);
    // Most windows hold no NaN, however large they are.
    let nan_period = match op {
        Op::Window(window)
            if window.fold == Fold::Max && data == Data::Random && dtype.is_float() =>
        {
            Some(256.max(4 * window.taps() as u64))
        }
        _ => None,
    };
    let element = |bits: u64| {
        if nan_period.is_some_and(|period| (bits >> 32).is_multiple_of(period)) {
            f64::NAN
        } else {
            value(dtype, data, bits)
        }
    };
    // A period sums to zero. So the sums of any length stay small, and exact in `f32` and finite in `f16`.
    let balances = data == Data::Whole && dtype.is_float();
    let (period, rest) = bytes.split_at_mut(bytes.len().min(PERIOD * dtype.bytes()));
    with_type!(dtype, |T| fill::<T>(
        bytemuck::cast_slice_mut(period),
        |index| match (balances, (2 * index + 1).cmp(&PERIOD)) {
            (true, Ordering::Equal) => 0.0,
            (true, Ordering::Greater) => -element(noise(seed, PERIOD - 1 - index)),
            _ => element(noise(seed, index)),
        }
    ));
    for chunk in rest.chunks_mut(period.len()) {
        chunk.copy_from_slice(&period[..chunk.len()]);
    }
}

fn fill<T: Element>(elements: &mut [T], value: impl Fn(usize) -> f64) {
    for (index, element) in elements.iter_mut().enumerate() {
        *element = T::narrow(value(index));
    }
}

/// The weights, the bias and the scales, where `op` has them.
pub(super) fn constants(op: &Op, data: Data, seed: u64) -> [Option<Tensor>; 3] {
    let [weights, bias, scales] = op.constants().all();
    let tensor = |wanted: Option<TensorSpec>, stream: usize, value: &dyn Fn(Dtype, u64) -> f64| {
        let (dtype, len) = wanted.map(|spec| (spec.dtype(), spec.len()))?;
        let values = (0..len).map(|index| value(dtype, noise(noise(seed, stream), index)));
        Some(with_type!(dtype, |T| values
            .map(T::narrow)
            .collect::<Vec<T>>()
            .into()))
    };
    // Most results stay within a byte, and a power of two among the scales makes ties to round.
    let taps = weights
        .as_ref()
        .map_or(1, |spec| spec.len() / spec.row_len());
    let scale =
        |_, bits: u64| (1 + bits % 4) as f64 / (256 * taps.isqrt().next_power_of_two()) as f64;
    let any = |dtype, bits| value(dtype, data, bits);
    // Trained weights are seldom near their limits, and 8-bit Winograd depends on that.
    let weight = |dtype, bits: u64| match (op, data) {
        (Op::Quantised(_), Data::Whole) => {
            ((any(dtype, bits) + any(dtype, bits >> 8)) / 2.0).trunc()
        }
        _ => any(dtype, bits),
    };
    [
        tensor(weights, 1, &weight),
        tensor(bias, 2, &any),
        tensor(scales, 3, &scale),
    ]
}

#[cfg(test)]
mod tests {
    use kerntune_space::Workload;
    use kerntune_space::internal::WorkloadDetails;

    use super::*;

    #[test]
    fn the_running_sum_of_whole_numbers_does_not_drift() {
        let sum = Workload::reduce_sum(&[3 * PERIOD], &[0]).build().unwrap();
        let mut input = vec![0f32; 3 * PERIOD];
        fill_input(
            sum.op().unwrap(),
            0,
            Data::Whole,
            0,
            bytemuck::cast_slice_mut(&mut input),
        );
        let mut running = 0.0;
        for x in input {
            running += x;
            assert!(running.abs() < 2048.0);
        }
        assert_eq!(running, 0.0);
    }
}

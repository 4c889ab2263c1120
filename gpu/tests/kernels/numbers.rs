//! Inputs on which a GPU's arithmetic is apt to go wrong.

use half::f16;
use kerntune_gpu::Weights;

use crate::Card;

#[test]
#[ignore = "needs a Vulkan device"]
fn a_mean_of_ones_is_exact_also_past_the_software_devices_binding() {
    let card = Card::new();
    for output in card.outputs(
        "reduce_mean shape=20000000x2 axes=0",
        &vec![1f32; 40_000_000],
    ) {
        assert_eq!(output, [1.0; 2]);
    }
    // The reciprocals of these counts round so that a product with them is not one.
    for count in [41, 47, 55] {
        for output in card.outputs(&format!("reduce_mean shape={count}"), &vec![1f32; count]) {
            assert_eq!(output, [1.0]);
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn the_error_does_not_grow_with_the_length() {
    let (card, tenths) = (Card::new(), vec![0.1f32; 4_000_000]);
    for (line, count) in [
        ("reduce_sum shape=4000000", 4e6),
        ("reduce_sum shape=1000000x4 axes=0", 1e6),
        ("pool_avg shape=1x500x8000x1 kernel=500 stride=7000", 1.0),
    ] {
        for sum in card.outputs(line, &tenths).concat() {
            assert!(
                (f64::from(sum) / (count * 0.1) - 1.0).abs() < 1e-5,
                "{line}: {sum}"
            );
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_constant_is_added_before_the_sum() {
    let input: Vec<_> = (0..4096).map(|at| 8_388_608.0 + (at % 3) as f32).collect();
    for output in Card::new().outputs("reduce_sum shape=4096 add=-8388608", &input) {
        assert_eq!(output, [4095.0]);
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_half_is_rounded_once_to_the_nearest_even() {
    let all = || (0..=u16::MAX).map(f16::from_bits);
    // With its neighbour each gives a tie, and with a distant one any other case.
    let partner = |x: f16| match x.to_bits() {
        bits if bits % 3 == 0 => f16::from_bits(bits.wrapping_mul(40_503)),
        bits => f16::from_bits(bits.wrapping_add(1)),
    };
    let (card, input) = (
        Card::new(),
        all().flat_map(|x| [x, partner(x)]).collect::<Vec<_>>(),
    );
    for (rule, count) in [("reduce_sum", 1.0), ("reduce_mean", 2.0)] {
        for output in card.outputs(&format!("{rule} dtype=f16 shape=65536x2 axes=1"), &input) {
            for (x, found) in all().zip(output) {
                let expected = f16::from_f32((x.to_f32() + partner(x).to_f32()) / count);
                assert!(
                    found == expected || found.is_nan() && expected.is_nan(),
                    "{rule} of {x}: {found}"
                );
            }
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn infinity_and_nan_stay_in_their_own_sum_or_window() {
    let card = Card::new();
    let mut input = vec![1f32; 3 * 33];
    (input[32], input[66]) = (f32::INFINITY, f32::NAN);
    for output in card.outputs("reduce_mean shape=3x33 axes=1", &input) {
        assert_eq!(format!("{output:?}"), "[inf, 1.0, NaN]");
    }
    let input = [f32::NEG_INFINITY, f32::NEG_INFINITY, f32::NAN, 5.0, -7.0];
    for output in card.outputs("pool_max shape=1x1x5x1 kernel=1x2 pad=0,1,0,1", &input) {
        assert_eq!(format!("{output:?}"), "[-inf, -inf, NaN, NaN, 5.0, -7.0]");
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_schedule_gives_the_same_bits_on_every_run_and_device() {
    let input: Vec<_> = (0..500_000).map(|at| (at as f32).sin()).collect();
    for line in [
        "reduce_sum shape=500000",
        "reduce_sum shape=4000x125 axes=0",
    ] {
        assert_eq!(
            Card::new().outputs(line, &input),
            Card::new().outputs(line, &input)
        );
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_weight_that_is_not_finite_leaves_no_trace_on_padding() {
    let card = Card::new();
    // The taps of the first are spelled out, and those of the second are a loop.
    for kernel in [3, 11] {
        let line = format!(
            "depthwise_conv shape=1x2x2x1 kernel={kernel} pad={}",
            kernel / 2
        );
        for weight in [f32::INFINITY, f32::NAN] {
            // The tap up and left of the middle is on the input only for the last output.
            let mut taps = vec![1f32; kernel * kernel];
            taps[(kernel / 2 - 1) * (kernel + 1)] = weight;
            for output in card.weighted_outputs(&line, &[1f32; 4], Weights::new(&taps)) {
                assert_eq!(format!("{output:?}"), format!("[4.0, 4.0, 4.0, {weight}]"));
            }
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn activations_match_the_cpu_from_end_to_end() {
    let near = (-600..600).map(|step| step as f32 / 47.0);
    let far = (-60..60).flat_map(|power| [4f32.powi(power), -(4f32.powi(power))]);
    let input: Vec<_> = near.chain(far).chain([f32::NAN, f32::INFINITY]).collect();
    let (card, weights) = (Card::new(), Weights::new(&[1f32]));
    for name in [
        "leaky_relu",
        "sigmoid",
        "hard_swish",
        "silu",
        "gelu",
        "gelu_tanh",
    ] {
        let line = format!(
            "depthwise_conv shape=1x1x{}x1 kernel=1 activation={name}",
            input.len()
        );
        let (workload, cpu) = (line.parse().unwrap(), kerntune_space::Target::host());
        let plan =
            kerntune_kernels::Plan::new(&workload, &Default::default(), &cpu, weights).unwrap();
        let mut expected = input.clone();
        plan.run(&input, &mut expected, &mut vec![0; plan.scratch_bytes()])
            .unwrap();
        let output = card.weighted_outputs(&line, &input, weights).remove(0);
        for ((x, expected), found) in input.iter().zip(expected).zip(output) {
            assert!(
                found == expected
                    || (found - expected).abs() <= 1e-6 * expected.abs().max(1.0)
                    || found.is_nan() && expected.is_nan(),
                "{name}({x}) is {found}, not {expected}"
            );
        }
    }
}

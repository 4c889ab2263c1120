//! Holds random schedules of random dense workloads against the reference.

use kerntune_space::internal::op::Op;
use kerntune_space::internal::{WeightViews, WorkloadDetails};
use kerntune_space::{Isa, Target, View, ViewMut, Weights, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Build;
use crate::reference::{Data, Operands, Reference};
use crate::simd::{Portable, WithSimd};
use crate::testing::{
    assert_matches_reference, assert_random_schedules_match, cases, joined, pick, schedules_by,
};
use crate::trial::Trial;
use crate::{Plan, Rayon, SharedWeights};

fn random_epilogue(rng: &mut ChaCha8Rng) -> String {
    let activations = [
        "relu",
        "leaky_relu",
        "sigmoid",
        "hard_sigmoid",
        "hard_swish",
        "silu",
        "gelu",
        "gelu_tanh",
    ];
    let any = pick(rng, &activations);
    format!(
        "activation={} residual={} clamp={}",
        pick(rng, &["none", "relu", any, any]),
        pick(rng, &["none", "none", "before", "after"]),
        pick(
            rng,
            &["-inf,inf", "-inf,inf", "-0.5,0.75", "0.25,6", "-3,-0.5"]
        ),
    )
}

fn conv(rng: &mut ChaCha8Rng, extents: &[usize], channels: usize, keys: &str) -> Option<Workload> {
    let (layout, mut shape) = (
        pick(rng, &["nhwc", "nhwc", "nchw"]),
        vec![pick(rng, &[1, 1, 2])],
    );
    shape.extend(extents);
    shape.insert(if layout == "nchw" { 1 } else { shape.len() }, channels);
    format!(
        "nn:conv shape={} layout={layout} {keys} {}",
        joined(shape),
        random_epilogue(rng)
    )
    .parse()
    .ok()
}

fn random_workload(kind: &str, rng: &mut ChaCha8Rng) -> Workload {
    let draw = |rng: &mut ChaCha8Rng| match kind {
        "matmul" => {
            let leading = pick(rng, &["", "1x", "3x", "4x", "2x7x", "13x", "29x"]);
            let (terms, n) = (
                pick(rng, &[1, 2, 7, 20, 33, 130, 530]),
                rng.random_range(1..140),
            );
            let n = if terms > 100 { n % 30 + 1 } else { n };
            format!(
                "nn:matmul shape={leading}{terms} n={n} constant={} {}",
                rng.random_bool(0.6),
                random_epilogue(rng)
            )
            .parse()
            .ok()
        }
        "winograd" => {
            let (kernel, pads) = pick(
                rng,
                &[
                    ("3", "1"),
                    ("3", "1"),
                    ("3", "0"),
                    ("3 stride=2", "1"),
                    ("3 stride=2", "0,1,2,0"),
                    ("3", "2,0,1,2"),
                    ("5", "2"),
                    ("1x3", "0x1"),
                    ("7x1", "3x0"),
                    ("1x5", "0"),
                ],
            );
            let extents = [rng.random_range(4..15), rng.random_range(4..15)];
            let keys = format!(
                "filters={} kernel={kernel} pad={pads}",
                pick(rng, &[8, 9, 16, 21])
            );
            let channels = pick(rng, &[8, 11, 17]);
            conv(rng, &extents, channels, &keys)
        }
        _ => {
            let rank = pick(rng, &[1, 2, 2, 2, 3]);
            let mut each =
                |choices: &[usize], count| joined((0..count).map(|_| pick(rng, choices)));
            let [kernel, stride, dilation] =
                [&[1, 1, 2, 3, 3, 4][..], &[1, 1, 2, 3], &[1, 1, 1, 2]]
                    .map(|choices| each(choices, rank));
            let pad = each(&[0, 0, 1, 1, 3], 2 * rank);
            let extents: Vec<usize> = (0..rank)
                .map(|_| rng.random_range(1..[20, 9, 4][rank - 1]))
                .collect();
            let groups = pick(rng, &[1, 1, 1, 2, 5]);
            let filters = if groups > 1 {
                pick(rng, &[1, 4, 8, 18])
            } else {
                pick(rng, &[1, 3, 8, 16, 24, 40, 70])
            };
            let keys = format!(
                "filters={} groups={groups} kernel={kernel} stride={stride} dilation={dilation} pad={pad}",
                groups * filters
            );
            let channels = groups * pick(rng, &[1, 3, 4, 8, 18]);
            conv(rng, &extents, channels, &keys)
        }
    };
    // Unoptimised kernels are slow.
    let is_quick = |workload: &Workload| workload.cost().unwrap().operations < 4e5;
    std::iter::repeat_with(|| draw(rng))
        .flatten()
        .find(is_quick)
        .unwrap()
}

#[test]
fn convolutions_match_the_reference() {
    assert_random_schedules_match("conv", random_workload);
}

#[test]
fn products_match_the_reference() {
    assert_random_schedules_match("matmul", random_workload);
}

#[test]
fn winograd_matches_the_reference() {
    assert_random_schedules_match("winograd", random_workload);
}

#[test]
fn avx512_schedules_match_the_reference_on_any_cpu() {
    let (target, mut rng) = (
        Target::host().with_isa(Isa::Avx512),
        ChaCha8Rng::seed_from_u64(512),
    );
    for case in 0..cases(18) {
        let workload = random_workload(["conv", "matmul", "winograd"][case % 3], &mut rng);
        let schedule = workload
            .space(&target)
            .unwrap()
            .sample(1, case as u64)
            .remove(0);
        let mut trial = Trial::new(&workload, Data::Random, 1).unwrap();
        let plan = Plan::builder(&workload, &schedule, &target, trial.shared_weights()).build_with(
            |op, request| {
                let Op::Dense(dense) = op else { unreachable!() };
                Build { dense, request }.call(Portable::<16>)
            },
        );
        assert_matches_reference(&mut trial, &plan.unwrap(), &target);
    }
}

#[test]
fn every_microkernel_matches_the_reference() {
    for rows in 1..=12 {
        for n in [3, 7, 12, 16, 24, 31, 48, 61, 80, 95, 112, 127] {
            let workload: Workload =
                format!("nn:matmul shape={rows}x4 n={n} residual=before activation=relu")
                    .parse()
                    .unwrap();
            let mut trial = Trial::new(&workload, Data::Random, 0).unwrap();
            for (target, schedule) in schedules_by(&workload, ["tile", "tile_k"]) {
                let plan = trial.plan(&schedule, &target).unwrap();
                assert_matches_reference(&mut trial, &plan, &target);
            }
        }
    }
}

#[test]
fn many_blocks_of_pixels_filters_and_terms_match_the_reference() {
    for line in [
        "nn:conv shape=1x9x8x140 filters=8 kernel=3 pad=1 residual=after activation=relu",
        "nn:conv shape=1x9x9x120 filters=20 kernel=3 stride=2 pad=1 groups=2 activation=silu",
        "nn:conv shape=1x24x23x8 filters=9 kernel=3 stride=2 pad=1",
        "nn:conv shape=1x12x12x8 filters=8 kernel=5 pad=2",
        "nn:conv layout=nchw shape=2x128x2x3 filters=128 kernel=2 residual=before",
        "nn:matmul shape=19x600 n=70 residual=before clamp=-1,1",
    ] {
        let workload: Workload = line.parse().unwrap();
        let mut trial = Trial::new(&workload, Data::Random, 0).unwrap();
        for (target, schedule) in schedules_by(&workload, ["algorithm", "order"]) {
            let plan = trial
                .plan(&schedule.with("block", 1).with("block_k", 128), &target)
                .unwrap();
            assert_matches_reference(&mut trial, &plan, &target);
        }
    }
}

#[test]
fn pointwise_planes_match_the_reference() {
    for keys in [
        "shape=2x5x7x9 filters=13 residual=before activation=relu",
        "shape=3x3x11x13 filters=7 stride=2x3 residual=after activation=silu",
        "shape=1x270x45 filters=8 residual=before clamp=-1,1",
        "shape=2x2x3x5x40 filters=30 stride=2",
    ] {
        let workload: Workload = format!("nn:conv layout=nchw kernel=1 {keys}")
            .parse()
            .unwrap();
        let mut trial = Trial::new(&workload, Data::Random, 0).unwrap();
        for target in Isa::available().map(|isa| Target::host().with_isa(isa).with_threads(3)) {
            for schedule in workload.space(&target).unwrap().sample(12, 1) {
                let plan = trial.plan(&schedule, &target).unwrap();
                assert_matches_reference(&mut trial, &plan, &target);
            }
        }
    }
}

#[test]
fn pointwise_planes_take_weights_in_onnx_order() {
    let line = "nn:conv layout=nchw shape=1x2x16 filters=3 kernel=1";
    let (workload, target): (Workload, _) = (line.parse().unwrap(), Target::host());
    let (space, weights) = (workload.space(&target).unwrap(), [1f32, 2., 3., 4., 5., 6.]);
    let schedule = space.nearest(&kerntune_space::Schedule::default().with("tile_k", 1));
    let plan = Plan::new(&workload, &schedule, &target, Weights::onnx(&weights)).unwrap();
    let (input, mut output) = ([[1f32; 16], [10.0; 16]].concat(), [0f32; 48]);
    plan.run(&input, &mut output, &mut vec![0; plan.scratch_bytes()])
        .unwrap();
    assert_eq!(output[..], [[21.0; 16], [43.0; 16], [65.0; 16]].concat());
}

/// Holds every algorithm and order against the reference, on these tensors.
fn assert_right_on(line: &str, input: &[f32], weights: &[f32]) {
    let workload: Workload = line.parse().unwrap();
    let (Some(Op::Dense(dense)), weights) = (workload.op(), Weights::new(weights)) else {
        unreachable!()
    };
    for (target, schedule) in schedules_by(&workload, ["algorithm", "order"]) {
        let plan = Plan::new(&workload, &schedule, &target, weights).unwrap();
        let (mut output, mut expected) = (vec![0f32; plan.output_len()], Vec::new());
        plan.run(input, &mut output, &mut vec![0; plan.scratch_bytes()])
            .unwrap();
        let (weights, error_tile) = (WeightViews::from(weights), plan.kernel().error_tile());
        let operands = Operands {
            inputs: &[View::new(input)],
            weights,
            data: Data::Random,
            error_tile,
        };
        dense.expect(&operands, 0..output.len(), &mut expected);
        for (index, (found, expected)) in output.into_iter().zip(expected).enumerate() {
            assert!(
                expected.admits(found),
                "{plan:?}: output {index} is {found}, not {}",
                expected.value
            );
        }
    }
}

fn noise(len: usize) -> Vec<f32> {
    let mut rng = ChaCha8Rng::seed_from_u64(len as u64);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}

#[test]
fn what_is_not_finite_reaches_only_the_outputs_that_read_it() {
    let line = "nn:conv shape=1x12x12x8 filters=8 kernel=3 pad=1 activation=relu";
    let (mut input, mut weights) = (noise(12 * 12 * 8), noise(9 * 8 * 8));
    (input[3], input[500]) = (f32::NAN, f32::INFINITY);
    assert_right_on(line, &input, &weights);
    // The first tap lies on padding along two edges.
    weights[2] = f32::INFINITY;
    assert_right_on(line, &noise(12 * 12 * 8), &weights);
}

#[test]
fn the_error_of_a_long_sum_of_equal_terms_stays_in_bounds() {
    assert_right_on(
        "nn:matmul shape=1x131072 n=1",
        &[0.1; 131_072],
        &[0.7; 131_072],
    );
}

#[test]
fn weights_in_onnx_order_and_rows_with_gaps_give_the_same_bits() {
    let workload: Workload =
        "nn:conv shape=1x8x8x9 filters=10 kernel=3 pad=1 residual=before activation=gelu"
            .parse()
            .unwrap();
    let (input, residual, weights) = (noise(64 * 9), noise(64 * 10), noise(81 * 10));
    let onnx: Vec<f32> = (0..810)
        .map(|at| weights[(at % 9 * 9 + at / 9 % 9) * 10 + at / 81])
        .collect();
    let spaced = |rows: &[f32], len: usize, stride: usize| {
        let gap = vec![f32::NAN; stride - len];
        rows.chunks(len).collect::<Vec<_>>().join(&gap[..])
    };
    let bits = |floats: &[f32]| floats.iter().map(|x| x.to_bits()).collect::<Vec<_>>();
    for (target, schedule) in schedules_by(&workload, ["algorithm", "order"]) {
        let run = |plan: Plan, inputs: [&[f32]; 2]| {
            let (mut output, mut scratch) = (
                vec![f32::NAN; plan.output_len()],
                vec![0; plan.scratch_bytes()],
            );
            plan.run_with(
                &inputs.map(View::new),
                ViewMut::new(&mut output),
                &mut scratch,
                &Rayon,
            )
            .unwrap();
            output
        };
        let plain = run(
            Plan::new(&workload, &schedule, &target, Weights::new(&weights)).unwrap(),
            [&input, &residual],
        );
        let shared = SharedWeights::new(Weights::onnx(&onnx));
        let plan = Plan::builder(&workload, &schedule, &target, &shared)
            .row_stride("input", 12)
            .row_stride("residual", 11)
            .row_stride("output", 25);
        let strided = run(
            plan.build().unwrap(),
            [&spaced(&input, 9, 12), &spaced(&residual, 10, 11)],
        );
        assert_eq!(bits(&strided), bits(&spaced(&plain, 10, 25)), "{schedule}");
    }
}

#[test]
fn plans_of_other_tiles_and_shapes_share_their_packed_weights() {
    let (weights, target) = (noise(64 * 96), Target::host());
    let shared = SharedWeights::new(Weights::new(&weights));
    let plans = [1, 50, 333].map(|rows| {
        let workload = Workload::matmul(&[rows, 64], 96).build().unwrap();
        let schedule = workload
            .space(&target)
            .unwrap()
            .sample(1, rows as u64)
            .remove(0);
        Plan::builder(&workload, &schedule, &target, &shared)
            .build()
            .unwrap()
    });
    let starts = plans
        .each_ref()
        .map(|plan| plan.kernel().constants().as_ptr());
    assert_eq!(starts, [starts[0]; 3]);
}

//! Holds 8-bit layers against the reference, bit for bit.

use std::marker::PhantomData;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use kerntune_space::internal::rules::quantised::QuantisedSchedule;
use kerntune_space::{Isa, Schedule, Target, View, ViewMut, Weights, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::instructions::Instructions;
use crate::reference::{Data, Operands};
use crate::simd::integers::{Dot, Integers, Shorts};
use crate::simd::{MAX_LANES, Portable};
use crate::testing::{
    assert_matches_reference, assert_random_schedules_match, cases, joined, pick, schedules_by,
};
use crate::trial::Trial;
use crate::{Plan, PlanError, Rayon, SharedWeights, families};

const KINDS: [&str; 4] = ["conv", "matmul", "winograd", "depthwise"];

fn random_types(rng: &mut ChaCha8Rng) -> String {
    let (dtype, least) = pick(rng, &[("u8", 0), ("i8", -128)]);
    let input = format!(
        "dtype={dtype} in_zero={}",
        least + pick(rng, &[0, 3, 128, 255])
    );
    let floats = pick(
        rng,
        &[
            "",
            "residual=before",
            "activation=gelu",
            "activation=relu residual=after clamp=-1,0.5",
        ],
    );
    let bytes = pick(rng, &["", "", "activation=relu", "clamp=5,100"]);
    match rng.random_range(0..7) {
        0 => format!("dtype=u8 dynamic=true {floats}"),
        1 => format!("{input} output=f32 {floats}"),
        2 => format!("{input} output=i32"),
        3 | 4 => format!(
            "{input} output=i8 out_zero={} {bytes}",
            pick(rng, &[-128, -7, 0, 20])
        ),
        _ => format!(
            "{input} output=u8 out_zero={} {bytes}",
            pick(rng, &[0, 21, 128, 255])
        ),
    }
}

fn random_workload(kind: &str, rng: &mut ChaCha8Rng) -> Workload {
    let draw = |rng: &mut ChaCha8Rng| {
        let rank = if kind == "winograd" {
            2
        } else {
            pick(rng, &[1, 2, 2, 2, 3])
        };
        let mut each = |choices: &[usize], count| joined((0..count).map(|_| pick(rng, choices)));
        let window = match kind {
            "winograd" => format!("kernel=3 pad={}", each(&[0, 1, 1, 2], 4)),
            _ => {
                let [kernel, stride, dilation] =
                    [&[1, 2, 3, 3, 5][..], &[1, 1, 2, 2, 3], &[1, 1, 1, 2, 4]]
                        .map(|choices| each(choices, rank));
                format!(
                    "kernel={kernel} stride={stride} dilation={dilation} pad={}",
                    each(&[0, 0, 1, 2, 4], 2 * rank)
                )
            }
        };
        let (groups, channels, filters) = match kind {
            "winograd" => (1, pick(rng, &[16, 19, 33]), pick(rng, &[3, 8, 21, 40])),
            "depthwise" => (pick(rng, &[8, 16, 19, 32, 77]), 1, 1),
            _ => (
                pick(rng, &[1, 1, 1, 2, 5]),
                pick(rng, &[1, 3, 4, 8, 18]),
                pick(rng, &[1, 4, 8, 18, 24, 70]),
            ),
        };
        let (layout, mut shape) = (
            pick(rng, &["nhwc", "nhwc", "nhwc", "nchw"]),
            vec![pick(rng, &[1, 1, 2])],
        );
        shape.extend((0..rank).map(|_| rng.random_range(1..[70, 19, 5][rank - 1])));
        shape.insert(
            if layout == "nchw" { 1 } else { shape.len() },
            groups * channels,
        );
        let line = match kind {
            "matmul" => {
                let (leading, terms) = (
                    pick(rng, &["", "3x", "2x7x", "29x", "61x"]),
                    pick(rng, &[1, 2, 7, 20, 33, 132]),
                );
                format!(
                    "nn:matmul shape={leading}{terms} n={} constant={}",
                    rng.random_range(1..140),
                    rng.random_bool(0.7)
                )
            }
            _ => format!(
                "nn:conv shape={} layout={layout} filters={} groups={groups} {window}",
                joined(shape),
                groups * filters
            ),
        };
        format!("{line} {}", random_types(rng)).parse().ok()
    };
    // Unoptimised kernels are slow.
    let most = if kind == "depthwise" { 6e4 } else { 3e5 };
    let is_quick = |workload: &Workload| workload.cost().unwrap().operations < most;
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
fn depthwise_layers_match_the_reference() {
    assert_random_schedules_match("depthwise", random_workload);
}

#[test]
fn small_depthwise_windows_match_the_reference_at_any_channels() {
    assert_random_schedules_match("bytes", |_, rng| {
        let window = pick(
            rng,
            &[
                "kernel=3 pad=1",
                "kernel=3 pad=1 stride=2",
                "kernel=2x5 pad=0,2,3,1",
                "kernel=1x3 dilation=2 pad=3",
            ],
        );
        let types = pick(
            rng,
            &[
                "dtype=u8 in_zero=3 out_zero=250",
                "dtype=i8 in_zero=-128 out_zero=-5 clamp=-90,7",
            ],
        );
        let shape = [
            pick(rng, &[1, 1, 2]),
            rng.random_range(1..5),
            pick(rng, &[2, 3, 7, 19]),
            pick(rng, &[16, 23, 32, 40, 49, 100]),
        ];
        let line = format!(
            "nn:conv shape={} filters={1} groups={1} {window} {types}",
            joined(shape),
            shape[3]
        );
        line.parse().unwrap()
    });
}

/// `vpdpbusd`, or with `SIGNED` inputs `sdot`, as the manuals define them.
struct Model<S, const SIGNED: bool>(PhantomData<S>);

impl<S: Integers, const SIGNED: bool> Dot for Model<S, SIGNED> {
    type Simd = S;
    const DEPTH: usize = 4;
    const SIGNED: bool = SIGNED;

    unsafe fn dot(simd: S, input: S::I, weights: S::I, sum: S::I) -> S::I {
        let [input, weights, mut sums] = [input, weights, sum].map(|vector| {
            let mut lanes = [0; MAX_LANES];
            // SAFETY: the array holds the widest vector.
            unsafe { simd.store_int(lanes.as_mut_ptr(), vector) };
            lanes
        });
        for lane in 0..S::LANES {
            for (x, weight) in input[lane]
                .to_le_bytes()
                .into_iter()
                .zip(weights[lane].to_le_bytes())
            {
                let x = if SIGNED { i32::from(x as i8) } else { x.into() };
                sums[lane] = sums[lane].wrapping_add(x * i32::from(weight as i8));
            }
        }
        simd.indices(&sums)
    }
}

#[test]
fn dot_products_that_this_cpu_may_lack_match_the_reference_as_models() {
    // SAFETY: arrays need no instruction, and the models none but their vectors'.
    let models = unsafe {
        [
            (
                Isa::Avx512,
                Instructions::of::<Shorts<Portable<16>>>()
                    .with_bytes::<Model<Portable<16>, false>>(),
            ),
            (
                Isa::Baseline,
                Instructions::of::<Shorts<Portable<4>>>().with_bytes::<Model<Portable<4>, true>>(),
            ),
            #[cfg(target_arch = "x86_64")]
            (
                Isa::Avx2,
                Instructions::of::<Shorts<crate::simd::Avx2>>()
                    .with_bytes::<Model<crate::simd::Avx2, false>>(),
            ),
        ]
    };
    let mut rng = ChaCha8Rng::seed_from_u64(8);
    for (isa, instructions) in models
        .into_iter()
        .filter(|(isa, _)| *isa != Isa::Avx2 || isa.is_available())
    {
        for case in 0..cases(20) {
            let (workload, target) = (
                random_workload(KINDS[case % 4], &mut rng),
                Target::host().with_isa(isa),
            );
            let schedule = workload
                .space(&target)
                .unwrap()
                .sample(1, case as u64)
                .remove(0);
            let mut trial = Trial::new(&workload, Data::Random, 1).unwrap();
            let plan = Plan::builder(&workload, &schedule, &target, trial.shared_weights())
                .build_with(|op, request| {
                    let Op::Quantised(layer) = op else {
                        unreachable!()
                    };
                    super::build(
                        layer,
                        QuantisedSchedule::of(request.schedule),
                        instructions,
                        request,
                    )
                });
            assert_matches_reference(&mut trial, &plan.unwrap(), &target);
        }
    }
}

fn noise(len: usize, least: i8, most: i8) -> Vec<i8> {
    let mut rng = ChaCha8Rng::seed_from_u64(len as u64);
    (0..len).map(|_| rng.random_range(least..=most)).collect()
}

fn sums(plan: &Plan, input: &[u8]) -> Vec<i32> {
    let mut output = vec![-1; plan.output_len()];
    plan.run(input, &mut output, &mut vec![0xff; plan.scratch_bytes()])
        .unwrap();
    output
}

/// Holds the plain sums of every algorithm against the reference's.
fn assert_right_on(line: &str, input: &[u8], weights: Weights<'_>) {
    let workload: Workload = format!("{line} dtype=u8 output=i32").parse().unwrap();
    let operands = Operands {
        inputs: &[View::new(input)],
        weights: weights.into(),
        data: Data::Random,
        error_tile: [1; 3],
    };
    let (reference, mut expected) = (families::of(workload.op().unwrap()).reference(), Vec::new());
    reference.expect(
        &operands,
        0..workload.output().unwrap().len(),
        &mut expected,
    );
    let expected: Vec<i32> = expected
        .iter()
        .map(|expected| expected.value as i32)
        .collect();
    for (target, schedule) in schedules_by(&workload, ["algorithm", "widen"]) {
        let plan = Plan::new(&workload, &schedule, &target, weights).unwrap();
        assert_eq!(sums(&plan, input), expected, "{plan:?} on {target}");
    }
}

#[test]
fn every_microkernel_matches_the_reference() {
    for (rows, n, most) in (1..=8)
        .flat_map(|rows| {
            [4, 8, 12, 16, 24, 32, 40, 48, 64].map(|n| [64, 127].map(|most| (rows, n, most)))
        })
        .flatten()
    {
        let workload: Workload =
            format!("nn:matmul shape={rows}x12 n={n} dtype=u8 in_zero=9 output=i32")
                .parse()
                .unwrap();
        let (input, weights) = (noise(rows * 12, -128, 127), noise(12 * n, -most, most));
        let term = |at: usize, k: usize| {
            (i32::from(input[at / n * 12 + k] as u8) - 9) * i32::from(weights[k * n + at % n])
        };
        let expected: Vec<i32> = (0..rows * n)
            .map(|at| (0..12).map(|k| term(at, k)).sum())
            .collect();
        for (target, schedule) in schedules_by(&workload, ["algorithm", "tile"]) {
            let plan = Plan::new(&workload, &schedule, &target, Weights::new(&weights)).unwrap();
            assert_eq!(
                sums(&plan, bytemuck::cast_slice(&input)),
                expected,
                "{plan:?} on {target}"
            );
        }
    }
}

#[test]
fn one_row_matches_the_reference_on_weights_that_stay_bytes() {
    for (terms, n) in [(301, 117), (2050, 17)] {
        let workload: Workload =
            format!("nn:matmul shape=1x{terms} n={n} dtype=u8 in_zero=9 output=i32")
                .parse()
                .unwrap();
        let (input, weights) = (noise(terms, -128, 127), noise(terms * n, -128, 127));
        let term = |filter: usize, k: usize| {
            (i32::from(input[k] as u8) - 9) * i32::from(weights[k * n + filter])
        };
        let expected: Vec<i32> = (0..n)
            .map(|filter| (0..terms).map(|k| term(filter, k)).sum())
            .collect();
        for (target, schedule) in schedules_by(&workload, ["widen", "tile"]) {
            let plan = Plan::new(&workload, &schedule, &target, Weights::new(&weights)).unwrap();
            assert_eq!(
                sums(&plan, bytemuck::cast_slice(&input)),
                expected,
                "{plan:?} on {target}"
            );
        }
    }
}

#[test]
fn no_pair_of_products_saturates() {
    for pair in [
        [64i8, 64],
        [64, 65],
        [-64, -64],
        [-64, -65],
        [127, 127],
        [-128, -128],
        [-128, 127],
    ] {
        // Only one pair of the last filter is so large.
        let mut weights = vec![1; 8 * 9];
        [weights[6 * 9 + 8], weights[7 * 9 + 8]] = pair;
        assert_right_on("nn:matmul shape=1x8 n=9", &[255; 8], Weights::new(&weights));
    }
}

#[test]
fn a_few_pairs_that_would_saturate_are_made_up_for() {
    for (line, terms, filters) in [
        ("nn:matmul shape=7x130 n=70", 130, 70),
        (
            "nn:conv shape=1x4x3x17 filters=44 kernel=3 pad=1 stride=2 in_zero=200",
            153,
            44,
        ),
        (
            "nn:conv shape=1x5x90 filters=60 groups=3 kernel=5 dilation=2 pad=4",
            150,
            60,
        ),
    ] {
        let workload: Workload = format!("{line} dtype=u8").parse().unwrap();
        let input = noise(workload.input().unwrap().len(), -128, 127);
        let mut weights = noise(terms * filters, -64, 64);
        // The middle of three neighbours is in a pair with one of the others.
        for (term, filter, weight) in [(0, 0, 127), (terms - 3, filters - 1, -128), (61, 21, 99)] {
            (term..term + 3).for_each(|term| weights[term * filters + filter] = weight);
        }
        assert_right_on(line, bytemuck::cast_slice(&input), Weights::new(&weights));
    }
}

#[test]
fn winograd_is_exact_at_the_edge_of_its_range_and_past_it() {
    // 114 channels of the least weight are the most that F(4, 3) holds, and 1,827 the most that F(2, 3) does.
    for channels in [114, 115, 1827, 1828] {
        let line = format!("nn:conv shape=1x3x3x{channels} filters=1 kernel=3");
        assert_right_on(
            &line,
            &vec![255; 9 * channels],
            Weights::new(&vec![-128i8; 9 * channels]),
        );
    }
    let checkered: Vec<u8> = (0..36 * 32)
        .map(|at| {
            if (at / 32 % 6 / 2 + at / 192 / 2) % 2 == 0 {
                255
            } else {
                0
            }
        })
        .collect();
    let weights = vec![-128i8; 9 * 32];
    for zero in [0, 99, 100, 127] {
        assert_right_on(
            "nn:conv shape=1x6x6x32 filters=1 kernel=3",
            &checkered,
            Weights::new(&weights).with_zero_points(&[zero]),
        );
    }
}

#[test]
fn weights_with_zero_points_and_wide_ones_match_the_reference() {
    for (line, input, weights, filters) in [
        (
            "nn:conv shape=1x5x4x32 filters=10 kernel=3 pad=1 in_zero=77",
            640,
            2880,
            10,
        ),
        (
            "nn:conv shape=1x5x4x20 filters=20 groups=20 kernel=3 pad=1 in_zero=200",
            400,
            180,
            20,
        ),
        ("nn:matmul shape=2x333 n=101 in_zero=1", 666, 333 * 101, 101),
    ] {
        let (input, weights, zeros) = (
            noise(input, -128, 127),
            noise(weights, -128, 127),
            noise(filters, -128, 127),
        );
        for zeros in [&zeros[..], &[-3], &[0]] {
            assert_right_on(
                line,
                bytemuck::cast_slice(&input),
                Weights::new(&weights).with_zero_points(zeros),
            );
        }
    }
}

#[test]
fn weights_in_onnx_order_one_scale_and_rows_with_gaps_give_the_same_bits() {
    for (groups, types) in [
        (1, "in_zero=7 output=f32"),
        (32, "in_zero=7 output=f32"),
        (1, "dynamic=true"),
    ] {
        let line = format!(
            "nn:conv shape=1x4x5x32 filters=32 groups={groups} kernel=3 pad=1 dtype=u8 {types} residual=before"
        );
        let (workload, channels): (Workload, _) = (line.parse().unwrap(), 32 / groups);
        let (bytes, weights) = (noise(640, -128, 127), noise(9 * channels * 32, -128, 127));
        let floats: Vec<f32> = bytes
            .iter()
            .map(|&byte| f32::from(byte) / 9.0 + 3.0)
            .collect();
        let onnx: Vec<i8> = (0..weights.len())
            .map(|at| weights[(at % 9 * channels + at / 9 % channels) * 32 + at / 9 / channels])
            .collect();
        let run = |schedule: &Schedule, target: &Target, weights, gap: usize| {
            let spaced = floats
                .chunks(32)
                .collect::<Vec<_>>()
                .join(&vec![1e9; gap][..]);
            let bytes = bytemuck::cast_slice(&bytes)
                .chunks(32)
                .collect::<Vec<&[u8]>>()
                .join(&vec![9; gap][..]);
            let shared = SharedWeights::new(weights);
            let plan = Plan::builder(&workload, schedule, target, &shared);
            let plan = ["input", "residual", "output"]
                .into_iter()
                .fold(plan, |plan, name| plan.row_stride(name, 32 + gap));
            let (plan, mut output) = (plan.build().unwrap(), vec![0f32; spaced.len()]);
            let input = if types == "dynamic=true" {
                View::new(&spaced)
            } else {
                View::new(&bytes)
            };
            plan.run_with(
                &[input, View::new(&spaced)],
                ViewMut::new(&mut output),
                &mut vec![0; plan.scratch_bytes()],
                &Rayon,
            )
            .unwrap();
            output
        };
        for (target, schedule) in schedules_by(&workload, ["algorithm", "widen"]) {
            let plain = run(
                &schedule,
                &target,
                Weights::new(&weights).with_scales(&[0.01; 32]),
                0,
            );
            let strided = run(
                &schedule,
                &target,
                Weights::onnx(&onnx).with_scales(&[0.01]),
                5,
            );
            assert_eq!(
                strided,
                plain.chunks(32).collect::<Vec<_>>().join(&[0.0; 5][..]),
                "{line}: {schedule}"
            );
        }
    }
}

#[test]
fn huge_scales_saturate_and_ties_round_to_even() {
    let workload: Workload = "nn:matmul shape=1x1 n=8 dtype=i8 out_zero=1"
        .parse()
        .unwrap();
    let weights = Weights::new(&[1i8, 3, 5, -1, -3, 1, -1, 0])
        .with_scales(&[0.5, 0.5, 0.5, 0.5, 0.5, 3e38, 3e38, 3e38]);
    for (target, schedule) in schedules_by(&workload, ["algorithm", "tile"]) {
        let (plan, mut output) = (
            Plan::new(&workload, &schedule, &target, weights).unwrap(),
            [0i8; 8],
        );
        plan.run(&[3i8], &mut output, &mut vec![0; plan.scratch_bytes()])
            .unwrap();
        assert_eq!(output, [3, 5, 9, -1, -3, 127, -128, 1], "{target}");
    }
}

#[test]
fn a_sum_that_could_overflow_is_refused() {
    let (workload, target): (Workload, _) = (
        "nn:matmul shape=1x2 n=2 dtype=u8 output=i32"
            .parse()
            .unwrap(),
        Target::host(),
    );
    let plan = |bias: i32| {
        let schedule = workload.space(&target).unwrap().default_schedule().clone();
        Plan::new(
            &workload,
            &schedule,
            &target,
            Weights::new(&[1i8, 1, 0, 1]).with_bias(&[bias; 2]),
        )
    };
    assert_eq!(
        sums(&plan(i32::MAX - 510).unwrap(), &[255; 2]),
        [i32::MAX - 255, i32::MAX]
    );
    assert!(matches!(plan(i32::MAX - 509), Err(PlanError::Overflow(1))));
}

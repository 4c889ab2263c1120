//! Checks reductions against the reference between guard pages, and against results known by hand.

use kerntune_space::internal::op::{Op, Reduction};
use kerntune_space::{Isa, Schedule, Target, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Build;
use crate::simd::{Portable, WithSimd};
use crate::testing::{
    DTYPES, assert_matches_reference, assert_random_schedules_match, cases, pick,
};
use crate::trial::{Data, Trial};
use crate::{Element, Plan, Weights};

/// Extents on both sides of a vector, a tile and a block, whose product stays small.
fn random_extents(rank: usize, rng: &mut ChaCha8Rng) -> Vec<usize> {
    let extent = |rng: &mut ChaCha8Rng| match rng.random_range(0..10) {
        _ if rank > 3 && rng.random_bool(0.8) => rng.random_range(1..5),
        0..4 => rng.random_range(1..10),
        4..7 => pick(rng, &[15, 16, 17, 31, 32, 49, 64, 72, 128, 129, 130, 257]),
        7..9 => rng.random_range(10..700),
        _ => rng.random_range(700..20_000),
    };
    let small = |extents: &Vec<usize>| {
        extents.iter().map(|&extent| extent as f64).product::<f64>() < 60_000.0
    };
    std::iter::repeat_with(|| (0..rank).map(|_| extent(rng)).collect())
        .find(small)
        .unwrap()
}

fn join(numbers: &[usize], separator: &str) -> String {
    numbers
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join(separator)
}

fn random_workload(rule: &str, rng: &mut ChaCha8Rng) -> Workload {
    let (pooling, backward) = (rule.starts_with("adaptive"), rule.ends_with("backward"));
    let dtype = pick(rng, &DTYPES[..if backward { 3 } else { 5 }]);
    let rank = if pooling {
        rng.random_range(3..=5)
    } else {
        pick(rng, &[1, 2, 2, 2, 2, 3, 3, 3, 4, 5, 6, 8])
    };
    let mut line = format!(
        "{rule} dtype={dtype} shape={}",
        join(&random_extents(rank, rng), "x")
    );
    let axes: Vec<usize> = (0..rank).filter(|_| rng.random_bool(0.5)).collect();
    if pooling {
        line += pick(rng, &[" out=1", " out=1 layout=nchw"]);
    } else if !axes.is_empty() {
        line += &format!(" axes={}", join(&axes, ","));
    }
    if !pooling && !backward && !dtype.ends_with('8') {
        line += pick(rng, &["", "", " add=0.37"]);
    }
    line.parse().unwrap()
}

#[test]
fn sums_and_means_match_the_reference() {
    for rule in ["reduce_sum", "reduce_mean"] {
        assert_random_schedules_match(rule, random_workload);
    }
}

#[test]
fn gradients_match_the_reference() {
    for rule in ["reduce_sum_backward", "reduce_mean_backward"] {
        assert_random_schedules_match(rule, random_workload);
    }
}

#[test]
fn global_pooling_matches_the_reference() {
    for rule in ["adaptive_pool_max", "adaptive_pool_avg"] {
        assert_random_schedules_match(rule, random_workload);
    }
}

fn sixteen_lane_plan(workload: &Workload, schedule: &Schedule, target: &Target) -> Plan {
    let weights = crate::SharedWeights::new(Weights::none());
    let plan = Plan::builder(workload, schedule, target, &weights).build_with(|op, request| {
        let reduction = &if let Op::Window(window) = op {
            Reduction::from(window)
        } else {
            let Op::Reduce(reduce) = op else {
                unreachable!()
            };
            Reduction::from(reduce)
        };
        let schedule = request.schedule;
        Ok(Build {
            reduction,
            schedule,
        }
        .call(Portable::<16>)
        .unwrap())
    });
    plan.unwrap()
}

#[test]
fn avx512_schedules_match_the_reference_on_any_cpu() {
    let (target, mut rng) = (
        Target::host().with_isa(Isa::Avx512),
        ChaCha8Rng::seed_from_u64(512),
    );
    for _ in 0..cases(40) {
        let workload = random_workload(
            pick(
                &mut rng,
                &["reduce_mean", "reduce_sum_backward", "adaptive_pool_max"],
            ),
            &mut rng,
        );
        let schedule = workload
            .space(&target)
            .unwrap()
            .sample(1, rng.random())
            .remove(0);
        assert_matches_reference(
            &mut Trial::new(&workload, Data::Whole, 1).unwrap(),
            &sixteen_lane_plan(&workload, &schedule, &target),
            &target,
        );
    }
}

/// The default schedule, and enough others that each value of each knob is in one.
fn every_kind(workload: &Workload, target: &Target) -> Vec<Schedule> {
    let space = workload.space(target).unwrap();
    let mut kinds = vec![space.default_schedule().clone()];
    loop {
        let news = |schedule: &Schedule| {
            schedule
                .iter()
                .filter(|&(knob, value)| kinds.iter().all(|kind| kind.get(knob) != Some(value)))
                .count()
        };
        match space
            .iter()
            .max_by_key(news)
            .filter(|schedule| news(schedule) > 0)
        {
            Some(schedule) => kinds.push(schedule),
            None => return kinds,
        }
    }
}

fn plans(line: &str, isas: impl Iterator<Item = Isa>) -> Vec<Plan> {
    let workload: Workload = line.parse().unwrap();
    let mut plans = Vec::new();
    for target in isas.map(|isa| Target::host().with_isa(isa).with_threads(3)) {
        let plan = |schedule| Plan::new(&workload, schedule, &target, Weights::none()).unwrap();
        plans.extend(every_kind(&workload, &target).iter().map(plan));
    }
    plans
}

fn run<I: Element, O: Element>(plan: &Plan, input: &[I]) -> Vec<O> {
    let mut output = vec![O::zeroed(); plan.output_len()];
    plan.run(input, &mut output, &mut vec![0xff; plan.scratch_bytes()])
        .unwrap();
    output
}

#[test]
fn each_path_matches_the_reference_past_one_partial_result() {
    for line in [
        "reduce_sum shape=140003",
        "reduce_mean dtype=bf16 shape=9x17011 axes=1",
        "reduce_sum dtype=i8 shape=6x9003 axes=1",
        "adaptive_pool_max dtype=u8 layout=nchw shape=1x5x301 out=1",
        "reduce_sum shape=4300x33 axes=1",
        "reduce_sum dtype=i8 shape=9001x3 axes=1",
        "reduce_mean shape=1100x129 axes=0",
        "reduce_sum dtype=f16 shape=3x33001 axes=0",
        "reduce_mean dtype=u8 shape=70001x3 axes=0",
        "reduce_sum shape=2100x5x7 axes=0,2",
        "reduce_sum shape=3x130x300 axes=0,2",
        "reduce_sum shape=70x40x3x19 axes=0,2",
        "reduce_mean_backward shape=5x37x520 axes=1",
    ] {
        let mut trial = Trial::new(&line.parse().unwrap(), Data::Whole, 3).unwrap();
        for plan in plans(line, Isa::available()) {
            assert_matches_reference(&mut trial, &plan, &Target::host());
        }
    }
}

#[test]
fn the_mean_of_twenty_million_ones_is_one() {
    let ones = vec![1f32; 40_000_000];
    for plan in plans(
        "reduce_mean shape=20000000x2 axes=0",
        [Target::host().isa()].into_iter(),
    ) {
        assert_eq!(run::<f32, f32>(&plan, &ones), [1.0, 1.0], "{plan:?}");
    }
}

#[test]
fn terms_too_small_to_move_a_running_sum_are_not_lost() {
    for (line, outputs) in [
        ("reduce_sum shape=200000", 1),
        ("reduce_sum shape=100000x2 axes=0", 2),
        ("reduce_sum shape=5000x40 axes=0", 40),
    ] {
        let mut input = vec![5.9e-8f32; 200_000];
        input[..outputs].fill(1.0);
        let expected = 1.0 + f64::from(input[outputs]) * (input.len() / outputs - 1) as f64;
        for plan in plans(line, Isa::available()) {
            let close = |&sum: &f32| (f64::from(sum) - expected).abs() < 1e-5 * expected;
            assert!(run::<f32, f32>(&plan, &input).iter().all(close), "{plan:?}");
        }
    }
}

#[test]
fn a_constant_that_cancels_the_elements_leaves_zero() {
    for plan in plans("reduce_sum shape=3x1001 axes=1 add=-0.1", Isa::available()) {
        assert_eq!(run::<f32, f32>(&plan, &[0.1; 3003]), [0.0; 3], "{plan:?}");
    }
}

#[test]
fn a_mean_is_the_rounded_quotient_of_its_sum() {
    let mut rng = ChaCha8Rng::seed_from_u64(6);
    let mut sums = vec![f32::INFINITY, f32::NEG_INFINITY, f32::MAX, 0.0];
    sums.extend((0..200).map(|_| rng.random_range(-1e4f32..1e4)));
    for count in [3, 41, 49, 64, 127] {
        let input = [&sums[..], &vec![0.0; (count - 1) * sums.len()]].concat();
        let means: Vec<f32> = sums.iter().map(|sum| sum / count as f32).collect();
        for plan in plans(
            &format!("reduce_mean shape={count}x{} axes=0", sums.len()),
            Isa::available(),
        ) {
            assert_eq!(run::<f32, f32>(&plan, &input), means, "{plan:?}");
        }
    }
}

#[test]
fn sums_of_bytes_are_exact_beyond_the_whole_numbers_of_f32() {
    for (shape, count) in [
        ("2x70001 axes=1", 70_001),
        ("70001x2 axes=0", 70_001),
        ("1001x2x69 axes=0,2", 69_069),
    ] {
        for plan in plans(
            &format!("reduce_sum dtype=u8 shape={shape}"),
            Isa::available(),
        ) {
            assert_eq!(
                run::<u8, i64>(&plan, &vec![255; 2 * count]),
                [255 * count as i64; 2],
                "{plan:?}"
            );
        }
    }
}

#[test]
fn an_average_of_bytes_rounds_ties_to_even() {
    for pairs in [1, 40_001] {
        let input = [-3i8, 0, 125, -2, 1, 126].repeat(pairs);
        for plan in plans(
            &format!("adaptive_pool_avg dtype=i8 shape=1x{pairs}x2x3 out=1"),
            Isa::available(),
        ) {
            assert_eq!(run::<i8, i8>(&plan, &input), [-2, 0, 126], "{plan:?}");
        }
    }
}

#[test]
fn a_maximum_finds_one_element_or_nan_at_every_position() {
    // Channel `c` is largest at position `c`.
    for size in [3, 37, 150] {
        for (layout, peak) in [
            ("nhwc", 2.0),
            ("nchw", 2.0),
            ("nhwc", f32::NAN),
            ("nchw", f32::NAN),
        ] {
            let input: Vec<f32> = (0..size * size)
                .map(|at| if at / size == at % size { -peak } else { -3.0 })
                .collect();
            for plan in plans(
                &format!("adaptive_pool_max layout={layout} shape=1x{size}x{size} out=1"),
                Isa::available(),
            ) {
                let found = |&most: &f32| most == -peak || most.is_nan() && peak.is_nan();
                assert!(run::<f32, f32>(&plan, &input).iter().all(found), "{plan:?}");
            }
        }
    }
}

#[test]
fn a_maximum_of_bytes_finds_one_element_at_every_position() {
    const SIZE: usize = 331;
    let input: Vec<i8> = (0..SIZE * SIZE)
        .map(|at| if at / SIZE == at % SIZE { -5 } else { -128 })
        .collect();
    for layout in ["nhwc", "nchw"] {
        let line = |dtype| {
            format!("adaptive_pool_max dtype={dtype} layout={layout} shape=1x{SIZE}x{SIZE} out=1")
        };
        for (signed, unsigned) in plans(&line("i8"), Isa::available())
            .iter()
            .zip(plans(&line("u8"), Isa::available()))
        {
            assert_eq!(run::<i8, i8>(signed, &input), [-5; SIZE], "{signed:?}");
            assert_eq!(
                run::<u8, u8>(&unsigned, bytemuck::cast_slice(&input)),
                [251; SIZE],
                "{unsigned:?}"
            );
        }
    }
}

#[test]
fn the_bits_depend_on_neither_the_run_nor_the_alignment() {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    let input: Vec<f32> = (0..300 * 131).map(|_| rng.random()).collect();
    for axes in ["0", "1", "0,1"] {
        for plan in plans(
            &format!("reduce_sum shape=300x131 axes={axes}"),
            Isa::available(),
        ) {
            let shifted =
                |by: usize| run::<f32, f32>(&plan, &[&vec![0.0; by][..], &input].concat()[by..]);
            assert!(
                [1, 4, 11].into_iter().all(|by| shifted(by) == shifted(0)),
                "{plan:?}"
            );
        }
    }
}

/// Vectors of a whole cache line are the ones whose loads follow the alignment.
#[test]
fn avx512_bits_do_not_depend_on_the_alignment_on_any_cpu() {
    let (target, mut rng) = (
        Target::host().with_isa(Isa::Avx512),
        ChaCha8Rng::seed_from_u64(8),
    );
    for line in [
        "reduce_sum shape=70x272 axes=0",
        "reduce_sum shape=3x9x128 axes=1",
        "reduce_sum shape=17x203 axes=1 add=0.3",
        "reduce_sum shape=9x1301 axes=1",
        "adaptive_pool_max layout=nchw shape=1x9x300 out=1",
        "adaptive_pool_max shape=1x9x144 out=1",
    ] {
        let workload: Workload = line.parse().unwrap();
        let len = workload.input().unwrap().len();
        let input: Vec<f32> = (0..len).map(|_| rng.random_range(-1.0..1.0)).collect();
        let mut room = vec![f32::NAN; len + 16];
        for schedule in every_kind(&workload, &target) {
            let plan = sixteen_lane_plan(&workload, &schedule, &target);
            let right = run::<f32, f32>(&plan, &input);
            for by in 0..16 {
                room.fill(f32::NAN);
                room[by..][..len].copy_from_slice(&input);
                assert_eq!(
                    run::<f32, f32>(&plan, &room[by..][..len]),
                    right,
                    "{plan:?}"
                );
            }
        }
    }
}

#[test]
fn a_schedule_is_valid_for_every_larger_shape() {
    let (target, mut rng) = (Target::host().with_threads(4), ChaCha8Rng::seed_from_u64(8));
    for _ in 0..cases(100) {
        let small = random_workload(
            pick(
                &mut rng,
                &["reduce_sum", "reduce_mean_backward", "adaptive_pool_avg"],
            ),
            &mut rng,
        );
        let extents: Vec<u64> = small
            .extents()
            .iter()
            .map(|extent| extent.end() + pick(&mut rng, &[0, 1, 7, 40]))
            .collect();
        let large = small
            .with_extents(&extents)
            .unwrap()
            .space(&target)
            .unwrap();
        for schedule in small.space(&target).unwrap().iter() {
            assert_eq!(
                large.validate(&schedule).ok(),
                Some(schedule),
                "{small} in {extents:?}"
            );
        }
    }
}

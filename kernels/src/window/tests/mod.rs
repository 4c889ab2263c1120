//! Checks the schedules of random workloads against the reference, between guard pages.

mod row_strides;
mod weights;
mod workloads;

use std::collections::BTreeSet;

use bytemuck::{cast_slice, cast_slice_mut};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::{Op, Window};
use kerntune_space::internal::rules::window::dot::dot_schedule;
use kerntune_space::internal::rules::window::schedule::{Split, WindowSchedule};
use kerntune_space::internal::rules::window::tile::{Arithmetic, LONG, TILES};
use kerntune_space::{Isa, Schedule, Target, Weights, Workload};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::Build;
use crate::Plan;
use crate::simd::{Portable, WithSimd};
use crate::testing::{assert_matches_reference, assert_random_schedules_match, isas};
use crate::trial::{Data, Trial};
use workloads::random_workload;

fn window(workload: &Workload) -> &Window {
    let Some(Op::Window(window)) = workload.op() else {
        panic!("{workload} has no window")
    };
    window
}

#[test]
fn depthwise_matches_the_reference() {
    assert_random_schedules_match("depthwise_conv", random_workload);
}

#[test]
fn max_pooling_matches_the_reference() {
    assert_random_schedules_match("pool_max", random_workload);
    assert_random_schedules_match("adaptive_pool_max", random_workload);
}

#[test]
fn average_pooling_matches_the_reference() {
    assert_random_schedules_match("pool_avg", random_workload);
    assert_random_schedules_match("adaptive_pool_avg", random_workload);
}

#[test]
fn every_schedule_of_some_spaces_matches_the_reference() {
    for line in [
        "depthwise_conv shape=1x16x17x37 kernel=3 pad=1 clamp=0,6",
        "depthwise_conv shape=2x15x14x20 kernel=3 stride=2 pad=0,0,1,1",
        "depthwise_conv shape=1x7x9x33 kernel=5 pad=2",
        "depthwise_conv shape=1x13x14x16 kernel=7 stride=2 pad=3",
        "depthwise_conv dtype=u8 shape=1x7x1x72 kernel=5 stride=2 pad=2 in_zero=9",
        "pool_max dtype=i8 shape=1x9x11x96 block=8x8x32 kernel=3",
        "pool_avg layout=nchw shape=1x20x9x9 kernel=3 pad=1",
        "adaptive_pool_avg dtype=u8 shape=1x131x70x5 out=2x1",
        "depthwise_conv shape=1x3x9x17 kernel=2x23 pad=0,20,1,11",
        "depthwise_conv layout=nchw shape=2x3x19x21 kernel=8x3 pad=7,1,0,1 multiplier=2",
        "depthwise_conv layout=nchw shape=1x2x2003 kernel=4 pad=3,0",
        "depthwise_conv dtype=i8 shape=1x17x37x3 kernel=3 stride=2 pad=1 in_zero=-7",
        "depthwise_conv shape=1x17x16x139 kernel=2 activation=sigmoid clamp=0.2,0.9",
        "depthwise_conv layout=nchw shape=1x3x9x37 kernel=3 pad=1 activation=leaky_relu",
        "depthwise_conv shape=1x1001x20 kernel=3 activation=gelu",
        "pool_avg dtype=u8 shape=1x4x1001x3 kernel=3 stride=2 pad=1 ceil=true",
        // Planes that are read in place: rows shorter than a vector, and several bands and strips.
        "depthwise_conv layout=nchw shape=2x2x8x5 kernel=3 pad=1,1,0,0 multiplier=2 clamp=0,6",
        "depthwise_conv layout=nchw shape=1x2x39x37 kernel=3 stride=2 pad=2,1,1,1",
        // Crowded pixels, which are copied.
        "depthwise_conv shape=1x3x17x256 kernel=3 stride=2 pad=1 activation=silu",
        // Bytes that stay bytes: transposed, and with a last block that is too short for a vector.
        "pool_max dtype=i8 layout=nchw shape=1x35x6x7 kernel=3 stride=2 pad=1",
        "pool_max dtype=u8 layout=nchw shape=2x3x7x131 kernel=2 stride=2 ceil=true",
        "pool_max dtype=i8 layout=nchw shape=1x5x6x70 kernel=3 pad=2 dilation=2",
        "pool_max dtype=i8 layout=nchw shape=1x9x8x9 kernel=3x1 stride=3,2 dilation=1,9",
        "pool_avg dtype=i8 layout=nchw shape=1x33x4x5 kernel=3x2 pad=1 count_include_pad=true",
        "pool_max dtype=u8 shape=1x5x9x72 block=4x4x32 kernel=3 pad=1",
        "pool_avg dtype=i8 shape=1x3x4x49 block=2x2x48 kernel=2",
        "depthwise_conv dtype=u8 layout=nchw shape=2x17x5x7 kernel=3 stride=2 pad=1 in_zero=3",
        "depthwise_conv dtype=i8 layout=nchw shape=2x512x2x2 kernel=2",
        // Windows that share their steps.
        "pool_max shape=1x9x10x9 kernel=7x9 pad=3,4",
        "pool_avg shape=1x6x70x9 kernel=3 pad=2 dilation=2",
    ] {
        let workload: Workload = line.parse().unwrap();
        let mut trial = Trial::new(&workload, Data::Random, 1).unwrap();
        for target in isas().map(|isa| Target::host().with_isa(isa)) {
            for schedule in workload.space(&target).unwrap().iter() {
                let plan = trial.plan(&schedule, &target).unwrap();
                assert_matches_reference(&mut trial, &plan, &target);
            }
        }
    }
}

/// A mean of bytes multiplies by a reciprocal, and must still round each sum as a division would.
#[test]
fn a_mean_of_bytes_rounds_every_sum_to_nearest_even() {
    for (dtype, least) in [("i8", -128), ("u8", 0)] {
        for taps in [3, 6, 10, 49, 98, 126, 128] {
            let sums: Vec<i32> = (least * taps..=(least + 255) * taps).collect();
            let tap = |tap: i32| {
                sums.iter()
                    .map(move |sum| (sum + tap).div_euclid(taps) as u8)
            };
            let input: Vec<u8> = (0..taps).flat_map(tap).collect();
            let means = sums
                .iter()
                .map(|&sum| (f64::from(sum) / f64::from(taps)).round_ties_even() as i32 as u8);
            let line = format!(
                "pool_avg dtype={dtype} shape=1x{taps}x{} kernel={taps}",
                sums.len()
            );
            let workload: Workload = line.parse().unwrap();
            for target in Isa::available().map(|isa| Target::host().with_isa(isa)) {
                let space = workload.space(&target).unwrap();
                let plan = Plan::new(
                    &workload,
                    space.default_schedule(),
                    &target,
                    Weights::none(),
                )
                .unwrap();
                let (mut output, mut scratch) =
                    (vec![0u8; sums.len()], vec![0; plan.scratch_bytes()]);
                match dtype {
                    "u8" => plan.run(&input, &mut output, &mut scratch),
                    _ => plan.run::<i8, i8>(
                        cast_slice(&input),
                        cast_slice_mut(&mut output),
                        &mut scratch,
                    ),
                }
                .unwrap();
                assert!(means.clone().eq(output), "{line} on {target}");
            }
        }
    }
}

/// The shapes of these ranges have other vectors, lanes and tiles than the smallest.
#[test]
fn every_schedule_of_a_range_runs_on_its_largest_shape() {
    for line in [
        "pool_max shape=1x8x8x4..100 kernel=2",
        "pool_max dtype=i8 shape=1x8x8x16..100 kernel=2",
        "depthwise_conv shape=1x1..9x1..9x3..20 kernel=3 pad=1",
    ] {
        let (range, target): (Workload, _) = (line.parse().unwrap(), Target::host());
        let mut trial = Trial::new(&range, Data::Random, 1).unwrap();
        let largest = trial.workload().space(&target).unwrap();
        for schedule in range.space(&target).unwrap().iter() {
            let plan = trial.plan(&largest.nearest(&schedule), &target).unwrap();
            assert_matches_reference(&mut trial, &plan, &target);
        }
    }
}

/// Small workloads are never split, so these are large ones, with parts that end unevenly.
#[test]
fn every_split_matches_the_reference() {
    let mut splits = BTreeSet::new();
    for line in [
        "depthwise_conv shape=3x11x23x80 kernel=7 pad=3 dilation=2x1 activation=silu",
        "depthwise_conv dtype=f16 layout=nchw shape=1x19x29x31 kernel=5 pad=2 multiplier=3",
        "pool_avg shape=1x5x9x9x48 kernel=5 pad=2",
        "pool_max shape=1x21x21x80 block=3x5x20 kernel=7 pad=3",
        "pool_max dtype=bf16 shape=1x3001x17 kernel=16 stride=1",
        "pool_avg shape=1x50001x3 kernel=3 stride=2 pad=1",
        "depthwise_conv layout=nchw shape=1x1x70001 kernel=3 pad=1",
        "depthwise_conv shape=1x151x153x3 kernel=3 pad=1 activation=sigmoid",
    ] {
        let workload: Workload = line.parse().unwrap();
        let mut trial = Trial::new(&workload, Data::Random, 3).unwrap();
        let (target, mut rng) = (Target::host().with_threads(3), ChaCha8Rng::seed_from_u64(3));
        let mut seen = BTreeSet::new();
        for schedule in workload.space(&target).unwrap().sample(200, rng.random()) {
            let typed = WindowSchedule::of(window(&workload), &schedule, target.isa());
            let split = typed.split;
            if split != Split::None
                && seen.insert((
                    split,
                    typed.threads,
                    typed.isa.lanes(),
                    typed.flat.is_some(),
                ))
            {
                let plan = trial.plan(&schedule, &target).unwrap();
                assert_matches_reference(&mut trial, &plan, &target);
                splits.insert(split);
            }
        }
    }
    assert_eq!(splits, Split::AXES.into());
}

/// Runs each tile of the table in each type, with padding on all sides and a last tile that overlaps.
fn assert_every_tile_matches(target: &Target, plan: impl Fn(&Trial, &Workload, &Schedule) -> Plan) {
    let mut seen = Vec::new();
    let mut windows: Vec<_> = TILES
        .iter()
        .map(|tile| {
            (
                if tile.kernel == LONG { 8 } else { tile.kernel },
                tile.stride,
            )
        })
        .collect();
    windows.sort_unstable();
    windows.dedup();
    for (kernel, stride) in windows {
        for (rule, dtype) in ["depthwise_conv", "pool_max", "pool_avg"]
            .into_iter()
            .flat_map(|rule| ["f32", "i8", "u8"].map(|dtype| (rule, dtype)))
        {
            let channels = if kernel == 1 {
                136
            } else if kernel == 3 && dtype == "f32" {
                35
            } else if rule == "pool_max" {
                65
            } else {
                17
            };
            // A window with depth has no whole tile, which would crowd out those of a row.
            let (rows, columns, pad) = (7 * stride + 1, 14 * stride + 1, kernel / 2);
            let start = seen.len();
            for keys in [
                format!("shape=1x{rows}x{columns}x{channels} kernel={kernel} pad={pad}"),
                format!("shape=1x2x2x{columns}x{channels} kernel=2x2x{kernel} pad=0,0,{pad}"),
            ] {
                let workload: Workload = format!("{rule} dtype={dtype} {keys} stride={stride}")
                    .parse()
                    .unwrap();
                let mut trial = Trial::new(&workload, Data::Random, 2).unwrap();
                for schedule in workload.space(target).unwrap().iter() {
                    if dot_schedule(window(&workload), &schedule, target.isa()).is_some() {
                        continue;
                    }
                    let WindowSchedule { isa, tile, .. } =
                        WindowSchedule::of(window(&workload), &schedule, target.isa());
                    if isa == target.isa()
                        && !seen[start..].contains(&tile)
                        && (rule == "depthwise_conv" || kernel < 7 || TILES[tile].kernel == LONG)
                    {
                        seen.push(tile);
                        let plan = plan(&trial, &workload, &schedule);
                        assert_matches_reference(&mut trial, &plan, target);
                    }
                }
            }
        }
    }
    seen.sort_unstable();
    seen.dedup();
    let served = |&i: &usize| {
        [Arithmetic::Conv, Arithmetic::Quantised, Arithmetic::Pool]
            .iter()
            .any(|&kind| TILES[i].serves(kind, target.isa()))
    };
    assert_eq!(
        seen,
        (0..TILES.len()).filter(served).collect::<Vec<_>>(),
        "on {target}"
    );
}

#[test]
fn every_tile_matches_the_reference() {
    for target in Isa::available().map(|isa| Target::host().with_isa(isa)) {
        assert_every_tile_matches(&target, |trial, _, schedule| {
            trial.plan(schedule, &target).unwrap()
        });
    }
}

#[test]
fn avx512_schedules_match_the_reference_on_any_cpu() {
    let target = Target::host().with_isa(Isa::Avx512);
    let plan = |trial: &Trial, workload: &Workload, schedule: &Schedule| {
        let plan = Plan::builder(workload, schedule, &target, trial.shared_weights()).build_with(
            |op, request| {
                let Op::Window(window) = op else {
                    unreachable!()
                };
                Build::new(window, request)?.call(Portable::<16>)
            },
        );
        plan.unwrap()
    };
    assert_every_tile_matches(&target, plan);
    for line in [
        "depthwise_conv layout=nchw shape=1x17x9x35 kernel=3 stride=2 pad=1",
        "depthwise_conv layout=nchw shape=1x2x9x19 kernel=3 pad=1",
        "pool_max dtype=i8 layout=nchw shape=1x65x3x19 kernel=3 stride=2 pad=1",
        "pool_max dtype=u8 shape=1x3x4x72 block=2x2x64 kernel=3",
        "pool_avg dtype=i8 shape=1x4x5x70 kernel=3 pad=1",
    ] {
        let workload: Workload = line.parse().unwrap();
        let mut trial = Trial::new(&workload, Data::Random, 4).unwrap();
        let space = workload.space(&target).unwrap();
        let columns = space.nearest(&Schedule::default().with("lanes", "columns"));
        let is_widest = |schedule: &Schedule| schedule.size("vector") == 512;
        let some = space.sample(40, 1).into_iter().filter(is_widest).take(6);
        for schedule in some.chain([columns].into_iter().filter(is_widest)) {
            let plan = plan(&trial, &workload, &schedule);
            assert_matches_reference(&mut trial, &plan, &target);
        }
    }
}

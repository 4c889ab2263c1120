//! Sampled schedules against the reference. `KERNTUNE_CASES=20` takes twenty times the workloads.

use kerntune_gpu::internal::Fixture;
use kerntune_gpu::{GpuError, Plan, Weights, wgpu};
use kerntune_kernels::internal::{Data, Trial};
use kerntune_space::Workload;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::Card;

impl Card {
    /// Limits so low that small tensors need many bindings, buffers and rows of workgroups.
    fn cramped() -> Self {
        Self::with_limits(wgpu::Limits {
            max_storage_buffer_binding_size: 20_000,
            max_buffer_size: 70_000,
            max_compute_workgroups_per_dimension: 50,
            max_compute_invocations_per_workgroup: 128,
            ..wgpu::Limits::downlevel_defaults()
        })
    }

    fn check(&self, workload: &Workload, more: usize, seed: u64) -> Result<(), GpuError> {
        let mut trials = Vec::new();
        for data in [Data::Whole, Data::Random] {
            let trial = Trial::new(workload, data, seed).unwrap();
            trials.push((Fixture::new(&self.device, workload, trial.input())?, trial));
        }
        for schedule in self.schedules(workload, more, seed) {
            for (fixture, trial) in &mut trials {
                let plan = Plan::new(&self.device, workload, &schedule, trial.weights())?;
                fixture.run(&fixture.bind(&plan)?, trial.output_mut())?;
                if let Err(mismatch) = trial.judge() {
                    panic!("`{workload}` with `{schedule}`: {mismatch}");
                }
            }
        }
        Ok(())
    }

    fn check_lines(&self, lines: &[&str], more: usize) {
        for (seed, line) in (0..).zip(lines) {
            self.check(&line.parse().unwrap(), more, seed)
                .unwrap_or_else(|error| panic!("{line}: {error}"));
        }
    }

    /// Checks `count` workloads, passing over the lines that are none or that the device refuses.
    fn check_random(&self, count: usize, line: impl Fn(&mut ChaCha8Rng) -> String) {
        let factor = std::env::var("KERNTUNE_CASES").map_or(1, |factor| factor.parse().unwrap());
        let mut rng = ChaCha8Rng::seed_from_u64(count as u64);
        let mut left = count * factor;
        while left > 0 {
            let Ok(workload) = line(&mut rng).parse::<Workload>() else {
                continue;
            };
            if workload.input().unwrap().len() > 60_000 {
                continue;
            }
            match self.check(&workload, 1, rng.random()) {
                Ok(()) => left -= 1,
                Err(GpuError::TooLarge { .. }) if !workload.rule().starts_with("reduce") => {}
                Err(error) => panic!("{workload}: {error}"),
            }
        }
    }
}

fn pick<T: Copy>(rng: &mut ChaCha8Rng, items: &[T]) -> T {
    *items.choose(rng).unwrap()
}

fn reduction(rng: &mut ChaCha8Rng) -> String {
    const EXTENTS: [usize; 14] = [1, 2, 3, 4, 5, 8, 9, 18, 31, 64, 67, 130, 1000, 7001];
    let rank = pick(rng, &[1, 2, 2, 2, 3, 3, 4, 5]);
    let shape: Vec<_> = (0..rank).map(|_| pick(rng, &EXTENTS).to_string()).collect();
    let axes: Vec<_> = (0..rank)
        .filter(|_| rng.random())
        .map(|axis| axis.to_string())
        .collect();
    format!(
        "{} dtype={} shape={} axes={} add={}",
        pick(rng, &["reduce_sum", "reduce_mean"]),
        pick(rng, &["f32", "f16"]),
        shape.join("x"),
        axes.join(","),
        pick(rng, &[0.0, 0.0, 0.25]),
    )
}

fn window(rng: &mut ChaCha8Rng) -> String {
    let mut pair =
        |items: &[usize], between| format!("{}{between}{}", pick(rng, items), pick(rng, items));
    let (plane, out) = (pair(&[1, 2, 7, 12, 33], "x"), pair(&[1, 1, 3, 5, 14], "x"));
    let sliding = format!(
        "kernel={} stride={} dilation={} pad={},{}",
        pair(&[1, 2, 3, 3, 5, 11], "x"),
        pair(&[1, 1, 2, 3], "x"),
        pair(&[1, 1, 2], "x"),
        pair(&[0, 1, 2, 6], ","),
        pair(&[0, 1, 2], ","),
    );
    let (ceil, other): (bool, bool) = rng.random();
    let rule = match rng.random_range(0..7) {
        0 => format!("pool_max {sliding} ceil={ceil}"),
        1 | 2 => format!("pool_avg {sliding} ceil={ceil} count_include_pad={other}"),
        3 => format!(
            "adaptive_pool_{} out={out}",
            if other { "max" } else { "avg" }
        ),
        4 => format!(
            "depthwise_conv {sliding} multiplier={}",
            pick(rng, &[2, 3, 4])
        ),
        _ => format!(
            "depthwise_conv {sliding} activation={}{}",
            pick(rng, &["none", "none", "relu", "silu"]),
            if other { " clamp=-0.25,0.5" } else { "" }
        ),
    };
    format!(
        "{rule} shape={}x{plane}x{}",
        pick(rng, &[1, 2, 5]),
        pick(rng, &[1, 3, 6, 8, 36, 68])
    )
}

#[test]
#[ignore = "needs a Vulkan device"]
fn each_kind_of_reduction() {
    let lines = [
        "reduce_sum shape=1",
        "reduce_sum shape=70001",
        "reduce_sum shape=101x129 axes=1",
        "reduce_sum shape=301x129 axes=0",
        "reduce_mean dtype=f16 shape=3x101x131 axes=1 add=0.5",
        "reduce_mean dtype=f16 shape=101x131 axes=1",
        "reduce_sum dtype=f16 shape=512x64 axes=0",
        "reduce_sum shape=400x9x3 axes=0,2",
        "reduce_mean shape=12x9x7x16 axes=0,2",
        "adaptive_pool_max shape=2x11x13x70 out=1",
        "adaptive_pool_avg shape=2x40x13x1 out=1",
    ];
    Card::new().check_lines(&lines, 3);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn split_sums_are_finished_in_either_way_call_after_call() {
    let card = Card::new();
    for (line, schedule) in [
        (
            "reduce_mean shape=3x9001 axes=1",
            "workgroup=64 lanes=64 unroll=2 split=8",
        ),
        (
            "reduce_sum dtype=f16 shape=900x67 axes=0",
            "workgroup=64 lanes=8 width=8 unroll=1 split=128",
        ),
        (
            "reduce_sum dtype=f16 shape=2048x64 axes=0",
            "workgroup=1024 lanes=128 width=8 unroll=1 split=4",
        ),
        (
            "reduce_sum shape=700x9x3 axes=0,2",
            "workgroup=64 lanes=4 unroll=2 split=16",
        ),
        (
            "adaptive_pool_max shape=1x30x31x9 out=1",
            "workgroup=64 lanes=8 width=1 unroll=4 split=32",
        ),
    ] {
        let workload: Workload = line.parse().unwrap();
        let mut trial = Trial::new(&workload, Data::Whole, 0).unwrap();
        let fixture = Fixture::new(&card.device, &workload, trial.input()).unwrap();
        for finish in ["pass", "last"] {
            let schedule = format!("{schedule} fold=shared finish={finish}")
                .parse()
                .unwrap();
            let plan = Plan::new(&card.device, &workload, &schedule, Weights::none()).unwrap();
            let call = fixture.bind(&plan).unwrap();
            for _ in 0..5 {
                fixture.run(&call, trial.output_mut()).unwrap();
                trial.judge().unwrap();
            }
        }
    }
}

#[test]
#[ignore = "needs a Vulkan device"]
fn the_corners_of_windows() {
    let lines = [
        "pool_max shape=1x6x7x1 kernel=1 stride=2 ceil=true",
        "pool_avg shape=1x17x17x1 kernel=2 stride=2 pad=1 ceil=true",
        "pool_avg shape=1x1x5x1 kernel=1x2 stride=2 ceil=true count_include_pad=true",
        "pool_avg shape=1x2x2x1 kernel=2 pad=0,0,1,1 count_include_pad=true",
        "pool_max shape=1x9x9x40 kernel=2 dilation=2 pad=1",
        "pool_max shape=1x20x20x4 kernel=13 pad=6",
        "adaptive_pool_max shape=1x5x5x1 out=3",
        "depthwise_conv shape=1x1x1x4 kernel=5 pad=2",
        "depthwise_conv shape=1x9x9x2 kernel=13 pad=6 multiplier=2 clamp=0,1",
    ];
    Card::new().check_lines(&lines, 1);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn random_workloads() {
    let card = Card::new();
    card.check_random(20, reduction);
    card.check_random(15, window);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn tensors_larger_than_a_binding_and_than_a_buffer() {
    let card = Card::cramped();
    let lines = [
        "reduce_sum shape=40001",
        "reduce_mean shape=301x129 axes=0",
        "reduce_sum dtype=f16 shape=3x13001 axes=1",
        "reduce_mean dtype=f16 shape=2x19001 axes=0",
        "reduce_sum shape=3x70x5x33 axes=0,2",
        "pool_max shape=3x30x20x12 kernel=3 stride=2 pad=1",
        "adaptive_pool_avg shape=1x41x20x12 out=7",
        "depthwise_conv shape=1x9x30x6 kernel=3 pad=25,1,25,1 multiplier=1",
    ];
    card.check_lines(&lines, 1);
    card.check_random(10, reduction);
    card.check_random(8, window);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn every_way_to_finish_runs_within_downlevel_limits() {
    let card = Card::with_limits(wgpu::Limits::downlevel_defaults());
    let lines = [
        "reduce_mean shape=300001",
        "reduce_sum dtype=f16 shape=4000x128 axes=0",
        "adaptive_pool_avg shape=1x200x200x8 out=1",
        "depthwise_conv shape=1x9x9x8 kernel=3 pad=1",
    ];
    card.check_lines(&lines, 0);

    // The last piece of a tensor that is larger than a binding writes the most buffers.
    let large: Workload = "reduce_mean shape=8192x262144".parse().unwrap();
    Plan::new(&card.device, &large, &Default::default(), Weights::none()).unwrap();
    let (card, workload) = (Card::cramped(), "reduce_mean shape=40001".parse().unwrap());
    let mut trial = Trial::new(&workload, Data::Whole, 0).unwrap();
    let fixture = Fixture::new(&card.device, &workload, trial.input()).unwrap();
    let schedule = "workgroup=64 lanes=64 unroll=1 split=16 finish=last"
        .parse()
        .unwrap();
    let plan = Plan::new(&card.device, &workload, &schedule, Weights::none()).unwrap();
    fixture
        .run(&fixture.bind(&plan).unwrap(), trial.output_mut())
        .unwrap();
    trial.judge().unwrap();
}

#[test]
#[ignore = "needs a Vulkan device"]
fn each_activation() {
    let card = Card::new();
    for name in [
        "relu",
        "leaky_relu",
        "sigmoid",
        "hard_sigmoid",
        "hard_swish",
        "silu",
        "gelu",
        "gelu_tanh",
    ] {
        let line = format!(
            "depthwise_conv shape=1x9x9x12 kernel=3 pad=1 activation={name} clamp=-0.1,inf"
        );
        card.check_lines(&[&line], 0);
    }
}

use super::*;
use crate::{Target, Workload};

fn large_card() -> Gpu {
    use crate::target::GpuLimits;
    Gpu::new("card", "driver", false).with_limits(1024, 49152, 32, true)
}

/// Matrices of very different sizes along each choice of axes, and some tensors of more axes.
fn reductions() -> impl Iterator<Item = Workload> {
    const EXTENTS: [usize; 9] = [1, 2, 3, 33, 130, 1000, 8192, 262_144, 20_000_001];
    let matrices = EXTENTS.iter().flat_map(|rows| {
        EXTENTS.iter().flat_map(move |columns| {
            ["0", "1", "0,1"].map(|axes| format!("{rows}x{columns} axes={axes}"))
        })
    });
    let others = [
        "1000x1000x2 axes=0,2",
        "64x9x77x5 axes=0,2",
        "512x64x512 axes=0,2",
        "900x5000x3 axes=1",
    ];
    (matrices.chain(others.map(String::from)))
        .flat_map(|shape| {
            ["f32", "f16"].map(|dtype| format!("reduce_sum dtype={dtype} shape={shape}"))
        })
        .map(|line| line.parse().unwrap())
}

#[test]
fn the_default_of_a_large_tensor_fills_a_large_card() {
    let gpu = large_card();
    for workload in reductions() {
        let Ok(Family::Reduce(reduction)) = Family::of(workload.op().unwrap()) else {
            panic!("{workload} is no reduction")
        };
        let sums = Sums::of(&reduction);
        let space = workload.space(&Target::of_gpu(gpu.clone())).unwrap();
        let launch = Launch::of(space.default_schedule(), &gpu);
        assert_eq!(launch.finish, Finish::Pass, "{workload}");
        let held = if sums.row().reduced { 1 } else { launch.width };
        let threads = sums.kept().div_ceil(held) * launch.lanes * launch.split;
        let bytes = workload.input().unwrap().bytes();
        assert!(
            bytes < 16 << 20 || threads >= 1 << 16,
            "{workload}: {launch:?}"
        );
        assert!(
            bytes > 128 << 10 || launch.split == 1,
            "{workload}: {launch:?}"
        );
    }
}

#[test]
fn every_reduction_has_a_space_within_the_least_limits() {
    let target = Target::of_gpu(Gpu::new("card", "driver", false));
    for workload in reductions() {
        let space = workload
            .space(&target)
            .unwrap_or_else(|| panic!("{workload}"));
        assert!(space.default_schedule().size("workgroup") <= 128);
        assert!(space.default_schedule().get("fold").is_none());
    }
}

#[test]
fn what_has_no_kernel_has_no_space_and_a_reason() {
    for (line, reason) in [
        ("reduce_sum dtype=i8 shape=9", "f32 and f16"),
        ("reduce_mean_backward shape=9", "only on the CPU"),
        ("pool_max dtype=f16 shape=1x8x8x4 kernel=2", "take f32"),
        ("pool_max shape=1x8x8x4 kernel=2 layout=nchw", "NHWC"),
        ("pool_max shape=1x8x8x4 kernel=2 block=2x2x2", "plain"),
        ("depthwise_conv shape=1x8x4 kernel=2", "two spatial axes"),
        ("pool_avg shape=1x900x900x4 kernel=800", "taps"),
        ("adaptive_pool_avg shape=1x1x99999x1 out=1x77777", "32 bits"),
    ] {
        let workload: Workload = line.parse().unwrap();
        let refusal = Family::of(workload.op().unwrap()).unwrap_err();
        assert!(refusal.contains(reason), "{line}: {refusal}");
        assert!(workload.space(&Target::of_gpu(large_card())).is_none());
    }
}

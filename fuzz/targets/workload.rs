//! A workload line has one canonical form, and a built-in one has a space with a valid default.

#![no_main]

use kerntune_space::internal::{GpuLimits, WorkloadDetails};
use kerntune_space::{Gpu, Isa, Target, Workload};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let builtin = text.parse::<Workload>().ok();
    let Ok(workload) = Workload::custom(text) else {
        return assert_eq!(builtin, None);
    };
    assert_eq!(builtin.is_some(), workload.is_builtin());
    let again = Workload::custom(&workload.to_string()).unwrap();
    assert_eq!((&again, again.key()), (&workload, workload.key()));
    assert_eq!(workload.distance(&again), Some(0.0));
    assert_eq!(again.output(), workload.output());

    let extents = workload.extents();
    let least: Vec<u64> = extents.iter().map(|extent| *extent.start()).collect();
    let most: Vec<u64> = extents.iter().map(|extent| *extent.end()).collect();
    let ends = [least, most].map(|end| workload.with_extents(&end).unwrap());
    assert!(ends.iter().all(|end| workload.contains(end)));

    let cpu = |isa| Target::host().with_isa(isa).with_threads(text.len() % 7);
    let gpu = Gpu::new("", "", false);
    let target = match text.len() % 6 {
        0 => Target::of_gpu(gpu),
        1 => Target::of_gpu(gpu.with_limits(1024, 49152, 32, true)),
        other => cpu([Isa::Baseline, Isa::Neon, Isa::Avx2, Isa::Avx512][other - 2]),
    };
    if let Some(space) = workload.space(&target) {
        let default = space.default_schedule();
        assert_eq!(space.validate(default).as_ref(), Ok(default));
        for end in ends.iter().filter(|_| workload.is_range()) {
            let space = end.space(&target).unwrap();
            space.validate(&space.nearest(default)).unwrap();
        }
    }
});

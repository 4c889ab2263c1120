//! A workload line has one canonical form, and a built-in one has a space with a valid default.

#![no_main]

use kerntune_space::{Isa, Target, Workload};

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

    let isa = [Isa::Baseline, Isa::Neon, Isa::Avx2, Isa::Avx512][text.len() % 4];
    let target = Target::host().with_isa(isa).with_threads(text.len() % 5);
    if let Some(space) = workload.space(&target) {
        let default = space.default_schedule();
        assert_eq!(space.validate(default).as_ref(), Ok(default));
        for end in ends.iter().filter(|_| workload.is_range()) {
            let space = end.space(&target).unwrap();
            space.validate(&space.nearest(default)).unwrap();
        }
    }
});

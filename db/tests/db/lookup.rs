//! Which schedule a workload gets, and why.

use std::{fs, thread};

use kerntune_db::{Cache, Db, Definition, Estimate, Match, Reason, Record, Target, Workload};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Gpu, Isa, Knob, Space};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{Scratch, in_memory, layer, target, transpose, transpose_rule, tuned, tuned_transpose};

fn answer(db: &Db, workload: &Workload, target: &Target) -> (Match, Option<Reason>) {
    let found = db.lookup(workload, target);
    assert!(
        db.space(workload, target)
            .unwrap()
            .validate(found.schedule())
            .is_ok()
    );
    (found.kind(), found.reason())
}

#[test]
fn exact_beats_the_narrowest_range_which_beats_nearest() {
    let db =
        in_memory(["10..90", "20..30", "24", "100"].map(|size| tuned(&layer(size), &target())));
    for (size, kind, lender) in [
        ("24", Match::Exact, "24"),
        ("20..30", Match::Exact, "20..30"),
        ("25", Match::Range, "20..30"),
        ("21..22", Match::Range, "20..30"),
        ("90", Match::Range, "10..90"),
        ("91", Match::Nearest, "100"),
    ] {
        assert_eq!(answer(&db, &layer(size), &target()).0, kind, "{size}");
        assert_eq!(
            db.lookup(&layer(size), &target())
                .record()
                .unwrap()
                .workload(),
            &layer(lender)
        );
    }
}

#[test]
fn another_shapes_winner_is_taken_only_if_the_nearest_records_agree_on_it() {
    let space = layer("15").space(&target()).unwrap();
    let borrowed = space.nearest(tuned(&layer("14"), &target()).schedule());
    assert_ne!(&borrowed, space.default_schedule());
    for (gains, expected) in [
        ([1.1, 1.2, 1.1, 1.0], &borrowed),
        ([1.5, 1.5, 1.02, 1.5], space.default_schedule()),
    ] {
        let records = ["14", "13", "12", "50"].into_iter().zip(gains);
        let db = in_memory(records.map(|(size, gain)| {
            tuned(&layer(size), &target()).with_gain(Estimate::new(gain, None))
        }));
        let found = db.lookup(&layer("15"), &target());
        assert_eq!((found.kind(), found.schedule()), (Match::Nearest, expected));
        let far = db.lookup(&layer("500"), &target());
        assert_eq!(
            far.schedule(),
            layer("500").space(&target()).unwrap().default_schedule()
        );
        let ragged: Workload = "depthwise_conv shape=1x14x14x65 kernel=3 pad=1"
            .parse()
            .unwrap();
        let default = ragged.space(&target()).unwrap().default_schedule().clone();
        assert_eq!(db.lookup(&ragged, &target()).schedule(), &default);
        let same_shape = db.lookup(&layer("14"), &target().with_cpu("Another"));
        assert_eq!(
            same_shape.schedule(),
            tuned(&layer("14"), &target()).schedule()
        );
    }
}

#[test]
fn values_that_change_no_loop_share_a_record() {
    let [relu6, relu]: [Workload; 2] =
        ["0,6", "0,inf"].map(|clamp| format!("{} clamp={clamp}", layer("8")).parse().unwrap());
    assert_eq!(
        answer(&in_memory([tuned(&relu6, &target())]), &relu, &target()),
        (Match::Exact, None)
    );
}

#[test]
fn every_fallback_has_its_reason() {
    let (workload, two) = (layer("14"), target().with_threads(2));
    let db = in_memory([tuned(&workload, &two)]);
    for (asked, kind, reason) in [
        (
            two.clone().with_threads(4),
            Match::Nearest,
            Reason::OtherThreads,
        ),
        (
            two.clone().with_threads(1),
            Match::Default,
            Reason::OtherThreads,
        ),
        (
            two.clone().with_cpu("Another"),
            Match::Nearest,
            Reason::OtherCpu,
        ),
        (
            two.clone().with_isa(Isa::Neon),
            Match::Default,
            Reason::OtherIsa,
        ),
        (
            two.clone().with_tag("gpu", "A100"),
            Match::Default,
            Reason::OtherTags,
        ),
        (
            two.clone().with_cache(Cache::Cold),
            Match::Default,
            Reason::OtherCache,
        ),
    ] {
        assert_eq!(
            answer(&db, &workload, &asked),
            (kind, Some(reason)),
            "{asked}"
        );
    }
    assert_eq!(
        answer(&db, &layer("15"), &two),
        (Match::Nearest, Some(Reason::NeverTuned))
    );
    for line in [
        "depthwise_conv dtype=f16 shape=1x14x14x64 kernel=3 pad=1",
        "pool_max shape=1x14x14x64 kernel=3 pad=1",
    ] {
        assert_eq!(
            answer(&db, &line.parse().unwrap(), &two),
            (Match::Default, Some(Reason::NeverTuned))
        );
    }
}

#[test]
fn a_record_of_another_rule_version_is_never_used() {
    let text = Scratch::with([tuned(&layer("14"), &target())]).text();
    let db: Db = text
        .replace("rule_version:", "rule_version:9")
        .parse()
        .unwrap();
    assert_eq!(
        answer(&db, &layer("14"), &target()),
        (Match::Default, Some(Reason::StaleRule))
    );
    assert_eq!(answer(&db, &layer("15"), &target()).0, Match::Default);
}

#[test]
fn a_users_rule_borrows_only_schedules_that_meet_its_conditions() {
    let db = in_memory([tuned_transpose(4096, 64), tuned_transpose(256, 32)]);
    for (n, kind, schedule) in [
        (4032, Match::Nearest, "tile=64"),
        (4000, Match::Nearest, "tile=32"),
        (4008, Match::Default, "tile=8"),
    ] {
        let found = db.lookup(&transpose(n), &target());
        assert_eq!(
            (found.kind(), found.schedule().to_string().as_str()),
            (kind, schedule),
            "{n}"
        );
    }
    assert_eq!(
        db.lookup(&transpose(7), &target()).schedule().iter().len(),
        0
    );
}

#[test]
fn another_word_gets_the_rules_default_and_never_its_winner() {
    let line = |line| Workload::custom(line).unwrap();
    let fp8 = line("transpose n=64 dtype=fp8");
    let record = Record::new(fp8, target(), "tile=32".parse().unwrap());
    let db = in_memory([record.with_definition(transpose_rule(64))]);
    for (asked, kind, schedule) in [
        ("transpose n=128 dtype=fp8", Match::Nearest, "tile=32"),
        ("transpose n=64 dtype=fp32", Match::Default, "tile=8"),
        ("transpose n=64 dtype=32", Match::Default, "tile=8"),
        (
            "transpose n=64 dtype=fp8 order=nt",
            Match::Default,
            "tile=8",
        ),
        ("transpose n=7 dtype=fp32", Match::Default, ""),
        ("transpose dtype=fp8", Match::Default, ""),
        ("copy n=64 dtype=fp8", Match::Default, ""),
    ] {
        let found = db.lookup(&line(asked), &target());
        assert_eq!(
            (found.kind(), found.reason(), found.schedule().to_string()),
            (kind, Some(Reason::NeverTuned), schedule.into()),
            "{asked}"
        );
    }
}

#[test]
fn a_range_whose_winner_breaks_a_condition_at_a_shape_says_so() {
    let range = Workload::custom("transpose n=64..256").unwrap();
    let record = Record::new(range, target(), "tile=32".parse().unwrap());
    let db = in_memory([record.with_definition(transpose_rule(64))]);
    assert_eq!(answer(&db, &transpose(96), &target()), (Match::Range, None));
    assert_eq!(
        answer(&db, &transpose(72), &target()),
        (Match::Default, Some(Reason::OutsideConditions))
    );
}

#[test]
fn staleness_is_checked_only_when_asked() {
    let scratch = Scratch::with([]);
    let source = scratch.folder.path().join("transpose.c");
    fs::write(&source, "one").unwrap();
    let db =
        in_memory([tuned_transpose(64, 32)
            .with_definition(transpose_rule(64).with_source(&source).unwrap())]);
    let reason = |current: Option<&Definition>| {
        db.lookup_checked(&transpose(64), &target(), current)
            .reason()
    };

    let other_knobs = Definition::new(
        Space::builder()
            .knob(Knob::new("tile", [32]))
            .build()
            .unwrap(),
    );
    assert_eq!(reason(Some(&transpose_rule(64))), None);
    assert_eq!(
        reason(Some(&transpose_rule(64).with_command("-O3"))),
        Some(Reason::StaleSource)
    );
    assert_eq!(reason(Some(&other_knobs)), Some(Reason::StaleSource));

    fs::write(&source, "two").unwrap();
    assert_eq!(reason(None), Some(Reason::StaleSource));
    assert_eq!(
        db.lookup_checked(&transpose(128), &target(), None).kind(),
        Match::Default
    );
    assert_eq!(db.lookup(&transpose(64), &target()).kind(), Match::Exact);

    fs::remove_file(&source).unwrap();
    assert_eq!(reason(None), None);
}

#[test]
fn a_checked_lookup_passes_over_an_edited_schedule() {
    let db = in_memory([Record::new(
        layer("8"),
        target(),
        "no_such_knob=1".parse().unwrap(),
    )]);
    let found = db.lookup_checked(&layer("8"), &target(), None);
    assert_eq!(
        (found.kind(), found.reason()),
        (Match::Default, Some(Reason::InvalidSchedule))
    );
}

#[test]
fn threads_share_a_database_and_its_misses() {
    let db = in_memory([tuned(&layer("8"), &target())]);
    thread::scope(|scope| {
        for size in ["8", "9", "9", "7"] {
            scope.spawn(|| db.lookup(&layer(size), &target()).kind());
        }
    });
    let mut file = Vec::new();
    db.write_misses(&mut file).unwrap();
    assert_eq!(
        String::from_utf8(file).unwrap(),
        format!("# Missed on {}\n{}\n{}\n", target(), layer("7"), layer("9"))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 8, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn nearest_agrees_with_a_plain_search(shapes in prop::collection::vec((1..5000_u32, 1..5000_u32), 2..1200)) {
        let line = |(m, n)| Workload::custom(&format!("product m={m} n={n}")).unwrap();
        let (asked, stored) = (line(shapes[0]), &shapes[1..]);
        let db = in_memory(stored.iter().map(|&shape| Record::new(line(shape), target(), "a=1".parse().unwrap())));
        let distance = |record: &Record| record.workload().distance(&asked).unwrap();
        let mut expected: Vec<f64> = db.records().map(distance).collect();
        expected.sort_by(f64::total_cmp);
        let related = db.related(&asked, &target(), 5);
        prop_assert_eq!(related.len(), expected.len().min(5));
        for (record, expected) in related.into_iter().zip(expected) {
            prop_assert!((distance(record) - expected).abs() < 1e-4);
        }
    }
}

#[test]
fn records_never_cross_between_a_cpu_a_real_gpu_and_one_in_software() {
    let gpu = |adapter, software| Target::of_gpu(Gpu::new(adapter, "driver 1", software));
    // This CPU has the instruction set that a GPU's target reports.
    let kinds = [
        target().with_isa(Isa::Baseline),
        gpu("card", false),
        gpu("card", true),
    ];
    for lender in &kinds {
        let db = in_memory(["14", "20..30"].map(|size| tuned(&layer(size), lender)));
        for asked in kinds.iter().filter(|&asked| asked != lender) {
            for size in ["14", "25"] {
                let expected = (Match::Default, Some(Reason::OtherDevice));
                assert_eq!(
                    answer(&db, &layer(size), asked),
                    expected,
                    "{lender} for {asked}"
                );
            }
            assert!(db.related(&layer("14"), asked, 5).is_empty());
        }
    }
    let db = in_memory([tuned(&layer("14"), &kinds[1])]);
    assert_eq!(
        answer(&db, &layer("14"), &kinds[1].clone().with_threads(8)),
        (Match::Exact, None)
    );
    assert_eq!(
        answer(&db, &layer("14"), &gpu("another card", false)),
        (Match::Nearest, Some(Reason::OtherDevice))
    );
}

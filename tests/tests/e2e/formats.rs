//! The files of each format stay readable. `tests/fixtures/write.sh` made them.

use kerntune_db::{Db, Match, Record, Workload};

use crate::fixture::{Sandbox, root};

fn sample(name: &str) -> String {
    sample_of(1, name)
}

fn sample_of(format: u32, name: &str) -> String {
    let path = root().join(format!("tests/fixtures/format-{format}/{name}"));
    path.to_str().unwrap().to_owned()
}

#[test]
fn a_database_of_format_1_opens_and_answers() {
    let db = Db::open(sample("database.ron")).unwrap();
    assert_eq!(db.damage(), []);
    let [layer, range, gpu, program] = db.records().collect::<Vec<_>>()[..] else {
        panic!("{db:?}")
    };
    assert_eq!(
        layer.workload().to_string(),
        "depthwise_conv shape=1x8x8x32 kernel=3x3 pad=1 clamp=0,6"
    );
    assert!(
        layer
            .target()
            .to_string()
            .ends_with("avx512, 2 threads, cold")
    );
    assert!(range.workload().is_range() && gpu.target().gpu().is_some());
    assert!(db.records().all(|record| record.time_us().is_some()));

    // A later version of a built-in rule makes its records stale, and no less readable.
    let inside: Workload = "reduce_sum shape=33x128 axes=1".parse().unwrap();
    let is_range = db.lookup(&inside, range.target()).kind() == Match::Range;
    assert_eq!(is_range, !db.is_stale(range, None));

    // The stored knob is `divisors(n)`, so only some shapes can borrow the winner.
    assert_eq!(program.gain().unwrap().value(), 4.0);
    for (line, kind, schedule) in [
        ("copy n=4", Match::Exact, "tile=4"),
        ("copy n=8", Match::Nearest, "tile=4"),
        ("copy n=6", Match::Default, "tile=1"),
    ] {
        let found = db.lookup(&Workload::custom(line).unwrap(), program.target());
        assert_eq!(
            (found.kind(), found.schedule().to_string()),
            (kind, schedule.into())
        );
    }
}

#[test]
fn logs_of_format_1_rebuild_their_database_and_make_reports() {
    let sandbox = Sandbox::new();
    for log in ["cpu.log", "gpu.log", "program.log"].map(sample) {
        let replayed = sandbox.run(["replay", &log]).succeeds();
        assert!(!replayed.stderr.contains("warning"), "{}", replayed.stderr);
    }
    let records = |path| -> Vec<Record> { Db::open(path).unwrap().records().cloned().collect() };
    assert_eq!(
        records(sandbox.path("kerntune.ron")),
        records(sample("database.ron").into())
    );

    sandbox.run(["report", &sample("program.log")]).succeeds();
    assert!(sandbox.read("report.html").contains("sh copy.sh 2"));
}

#[test]
fn a_database_of_format_2_opens_and_answers() {
    let db = Db::open(sample_of(2, "database.ron")).unwrap();
    assert_eq!(db.damage(), []);
    let rules: Vec<_> = db
        .records()
        .map(|record| record.workload().rule())
        .collect();
    assert_eq!(
        rules[4..9],
        ["nn:conv", "nn:matmul", "depthwise_conv", "mask", "codec"]
    );
    let count = |text: &str| {
        let keys = db
            .records()
            .map(|own| format!("{} {}", own.workload(), own.target()));
        keys.filter(|key| key.contains(text)).count()
    };
    assert_eq!((count("dtype="), count("in=model")), (2, 2));

    let mask = db.records().nth(7).unwrap();
    let space = db.space(mask.workload(), mask.target()).unwrap();
    let schedules: Vec<_> = space.iter().map(|schedule| schedule.to_string()).collect();
    assert_eq!(schedules, ["bits=1", "bits=2", "bits=4"]);
}

#[test]
fn a_replay_raises_the_format_at_the_first_record_that_needs_it() {
    let sandbox = Sandbox::new();
    for (log, format) in [
        ("cpu", 1),
        ("gpu", 1),
        ("program", 1),
        ("dense", 2),
        ("mask", 2),
        ("objective", 2),
        ("bytes", 2),
        ("model", 2),
    ] {
        sandbox
            .run(["replay", &sample_of(2, &format!("{log}.log"))])
            .succeeds();
        let header = format!("KerntuneDatabase(format:{format})\n");
        assert!(sandbox.read("kerntune.ron").starts_with(&header), "{log}");
    }
    let records = |path| -> Vec<Record> { Db::open(path).unwrap().records().cloned().collect() };
    assert_eq!(
        records(sandbox.path("kerntune.ron")),
        records(sample_of(2, "database.ron").into())
    );
}

#[test]
fn a_log_with_objectives_rebuilds_its_record_and_its_front() {
    let (sandbox, log) = (Sandbox::new(), sample_of(2, "objective.log"));
    sandbox.run(["replay", &log]).succeeds();
    let db = Db::open(sandbox.path("kerntune.ron")).unwrap();
    let record = db.records().next().unwrap();
    assert_eq!(record.target().objective().to_string(), "minimize size");
    assert_eq!(
        (
            record.schedule().to_string(),
            record.value().unwrap().value()
        ),
        ("level=3".into(), -30.0)
    );
    assert_eq!(sandbox.json(["trials", &log, "--front"]).len(), 3);
}

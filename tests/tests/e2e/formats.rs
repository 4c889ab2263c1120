//! The files of each released format stay readable. `tests/fixtures/write.sh` made them.

use kerntune_db::{Db, Match, Record, Workload};

use crate::fixture::{Sandbox, root};

fn sample(name: &str) -> String {
    let path = root().join("tests/fixtures/format-1").join(name);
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

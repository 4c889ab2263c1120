//! The program runs what it looks up, on few dependencies.

use std::path::Path;
use std::process::Command;

use kerntune_db::{Db, Record, Target, Workload};

fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn it_prints_the_match_and_runs_the_schedule() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("lookup-only.ron");
    std::fs::write(&path, "").unwrap();
    let tuned = "depthwise_conv shape=1x6x6x16 kernel=3";
    let workload: Workload = tuned.parse().unwrap();
    let schedule = workload
        .space(&Target::host())
        .unwrap()
        .iter()
        .last()
        .unwrap();
    Db::open(&path)
        .unwrap()
        .store(Record::new(workload, Target::host(), schedule))
        .unwrap();

    for (line, kind, output) in [
        (tuned, "exact", "256 elements, the first 9"),
        (
            "depthwise_conv shape=1x5x5x8 kernel=3 pad=1",
            "nearest",
            "200 elements, the first 4",
        ),
        (
            "depthwise_conv dtype=u8 shape=1x5x5x8 kernel=5",
            "default",
            "8 elements, the first 25",
        ),
        (
            "pool_avg dtype=f16 shape=1x4x4x8 kernel=2",
            "default",
            "72 elements, the first 1",
        ),
    ] {
        let printed = stdout(
            Command::new(env!("CARGO_BIN_EXE_lookup-only"))
                .arg(&path)
                .arg(line),
        );
        assert!(
            printed.starts_with(&format!("match: {kind}\n"))
                && printed.ends_with(&format!("{output}\n")),
            "{printed}"
        );
    }
}

#[test]
fn it_compiles_no_tuner_and_no_terminal() {
    let tree = stdout(Command::new(env!("CARGO")).args([
        "tree",
        "--offline",
        "--package=lookup-only",
        "--edges=normal",
        "--prefix=none",
    ]));
    let has = |name| {
        tree.lines()
            .any(|line| line.split(' ').next() == Some(name))
    };
    assert!(
        has("kerntune-kernels")
            && !["kerntune-tuner", "clap", "console", "indicatif", "statrs"]
                .into_iter()
                .any(has),
        "{tree}"
    );
}

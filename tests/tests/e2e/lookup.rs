//! `lookup`, `space` and `check`.

use std::collections::BTreeSet;

use kerntune_db::{Definition, Record, Target, Workload};
use kerntune_space::{Knob, Space};
use serde_json::json;

use crate::fixture::{Ran, SMALL, Sandbox, canonical, record};

const NEAR: &str = "depthwise_conv shape=1x7x7x16 kernel=3x3 pad=1";

#[test]
fn with_no_database_lookup_gives_the_default_and_writes_nothing() {
    let sandbox = Sandbox::new();
    let found = &sandbox.json(["lookup", SMALL])[0];
    assert_eq!(
        (&found["match"], &found["reason"]),
        (&json!("default"), &json!("never tuned"))
    );
    assert_eq!(
        found["schedule"],
        sandbox.json(["space", SMALL])[0]["default"]
    );
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn strict_fails_unless_each_was_tuned() {
    let sandbox = Sandbox::new();
    sandbox.store([
        record(SMALL),
        record("depthwise_conv shape=1x20..30x20..30x16 kernel=3 pad=1"),
    ]);
    let tuned = sandbox.json([
        "lookup",
        SMALL,
        "depthwise_conv shape=1x21x29x16 kernel=3 pad=1",
        "--strict",
    ]);
    assert_eq!(
        (&tuned[0]["match"], &tuned[1]["match"]),
        (&json!("exact"), &json!("range"))
    );
    assert_eq!(tuned[0]["schedule"], json!(record(SMALL).schedule()));

    let rows = sandbox
        .run(["lookup", SMALL, NEAR, "--strict", "--json"])
        .exits(1)
        .says("1 of 2")
        .json();
    assert_eq!(rows[1]["match"], "nearest");
    let other_threads = &sandbox.json(["lookup", SMALL, "--threads", "2"])[0];
    assert_eq!(other_threads["tuned_for"], canonical(SMALL));
    assert!(
        sandbox
            .run(["lookup", SMALL, "--threads", "2"])
            .succeeds()
            .stdout
            .contains("other threads")
    );
}

#[test]
fn a_flag_in_any_place_or_the_environment_names_the_database() {
    let sandbox = Sandbox::new();
    sandbox.store([record(SMALL)]);
    std::fs::rename(sandbox.path("kerntune.ron"), sandbox.path("other.ron")).unwrap();
    let before_the_command = sandbox
        .run(["--json", "--db", "other.ron", "lookup", SMALL])
        .succeeds();
    assert_eq!(before_the_command.json()[0]["match"], "exact");
    sandbox
        .run(["check", SMALL, "--sample", "1", "--db", "other.ron"])
        .succeeds();
    let strict = || sandbox.command(["lookup", SMALL, "--strict"]);
    assert!(
        strict()
            .env("KERNTUNE_DB", "other.ron")
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(!strict().output().unwrap().status.success());
}

#[test]
fn a_stored_rule_needs_no_flags() {
    let sandbox = Sandbox::new();
    let space = Space::builder()
        .knob(Knob::new("tile", [8, 16, 32]))
        .constant("n", 64)
        .condition("n % tile == 0");
    let record = Record::new(
        Workload::custom("transpose n=64").unwrap(),
        Target::host(),
        "tile=16".parse().unwrap(),
    );
    sandbox.store([record.with_definition(Definition::new(space.build().unwrap()))]);
    assert_eq!(
        sandbox.json(["lookup", "transpose n=48"])[0]["schedule"],
        json!({ "tile": 16 })
    );
    assert_eq!(
        sandbox.run(["space", "transpose n=48", "--count"]).stdout,
        "2\n"
    );
    sandbox
        .run(["lookup", "transpose n=7"])
        .exits(1)
        .says("has no schedule");
    sandbox
        .run(["lookup", "transpoze n=64"])
        .refuses("unknown rule")
        .says("--run");
}

#[test]
fn a_workload_with_no_schedule_fails_alone_and_says_why() {
    let sandbox = Sandbox::new();
    let rule = ["--knob", "us=9,3", "--where", "us <= m"];
    let tune = ["tune", "gemm m=64 dtype=fp8", "--run", "echo time_us={us}"];
    sandbox.run(tune.iter().chain(&rule)).succeeds();
    let asked = [
        "lookup",
        "gemm m=1 dtype=fp32",
        "gemm m=64",
        "gemm m=64 dtype=fp32",
        "gemm m=64 dtype=fp8",
        "--json",
    ];
    let rows = sandbox.run(asked).exits(1).json();
    let schedules: Vec<_> = rows.iter().map(|row| &row["schedule"]).collect();
    assert_eq!(json!(schedules), json!([null, null, {"us": 9}, {"us": 3}]));
    for (row, reason) in rows.iter().zip(["conditions", "other keys", "never tuned"]) {
        assert!(row["reason"].as_str().unwrap().contains(reason), "{row}");
    }

    let rows = sandbox.run(asked.iter().chain(&rule)).exits(1).json();
    assert_eq!(
        (&rows[0]["schedule"], &rows[3]["match"]),
        (&json!(null), &json!("exact"))
    );
    sandbox
        .run(asked.iter().chain(&["--knob", "us=1", "--where", "su > 0"]))
        .refuses("`su`");
}

#[test]
fn a_named_database_must_exist_for_a_command_that_only_reads() {
    let sandbox = Sandbox::new();
    let run = ["run", SMALL, "--input", "x.npy", "--output", "y.npy"];
    let others = ["lookup", "bench", "space", "workloads"].map(|command| [command, SMALL]);
    let others = others.iter().chain(&[["db", "list"], ["db", "export"]]);
    for command in others.map(|args| &args[..]).chain([&run[..]]) {
        for args in [
            [command, &["--db", "kerntune.ron"]],
            [&["--db", "kerntune.ron"], command],
        ] {
            sandbox
                .run(args.concat())
                .refuses("no database at kerntune.ron");
        }
        Ran::of(sandbox.command(command).env("KERNTUNE_DB", "typo.ron"))
            .refuses("no database at typo.ron");
    }
}

#[test]
fn count_list_and_sample_agree() {
    let sandbox = Sandbox::new();
    let lines = |args: &[&str]| -> BTreeSet<String> {
        sandbox
            .run(["space", SMALL].iter().chain(args))
            .succeeds()
            .stdout
            .lines()
            .map(String::from)
            .collect()
    };
    let all = lines(&["--list"]);
    assert_eq!(lines(&["--count"]), [all.len().to_string()].into());
    assert_eq!(lines(&["--sample", "1000000000000"]), all);
    let sample = lines(&["--sample", "3", "--seed", "5"]);
    assert!(
        sample.len() == 3
            && sample.is_subset(&all)
            && sample == lines(&["--sample", "3", "--seed", "5"])
    );
    sandbox
        .run(["space", "mobilenet_v2"])
        .refuses("one workload");
}

#[test]
fn json_is_objects_or_refused() {
    let sandbox = Sandbox::new();
    sandbox.store([record(SMALL)]);
    assert_eq!(
        sandbox.json(["space", "--knob", "a=1..6", "--count"])[0]["space_size"],
        6
    );
    for format in ["csv", "c"] {
        sandbox
            .run(["db", "export", "--format", format, "--json"])
            .refuses("--json");
    }
}

#[test]
fn a_nearest_match_that_keeps_the_default_names_no_record() {
    let sandbox = Sandbox::new();
    sandbox.store([record("reduce_sum shape=8x8")]);
    let far = &sandbox.json(["lookup", "reduce_sum shape=4096x4096"])[0];
    assert_eq!(far["match"], "nearest");
    assert_eq!(far.get("tuned_for"), None);
}

#[test]
fn flags_that_find_nothing_to_act_on_are_named() {
    Sandbox::new()
        .run(["lookup", SMALL, "--layout", "nchw"])
        .succeeds()
        .says("only ONNX models")
        .says("no database at kerntune.ron");
}

#[test]
fn check_holds_a_sample_against_the_reference() {
    let rows = Sandbox::new().json([
        "check",
        SMALL,
        "pool_max shape=1x5..9x5..9x4..40 kernel=2",
        "--sample",
        "2",
    ]);
    assert_eq!(rows.len(), 2);
    assert!(
        rows.iter()
            .all(|row| row["checked"] == 2 && row["failed"] == 0),
        "{rows:?}"
    );
}

#[test]
fn bad_flags_and_sizes_name_their_cause() {
    let sandbox = Sandbox::new();
    for (args, cause) in [
        (&["check", SMALL, "--schedule", "tyle=3"][..], "tyle"),
        (
            &["check", "depthwise_conv shape=4096x4096x4096x64 kernel=1"],
            "memory",
        ),
        (
            &[
                "lookup",
                "depthwise_conv shape=99999999999x99999999999x99999999999x8 kernel=1",
            ],
            "large",
        ),
        (&["lookup", SMALL, "--threads", "0"], "--threads"),
        (&["lookup", SMALL, "--tag", "gpu"], "NAME=VALUE"),
        (&["lookup", SMALL, "--isa", "mmx"], "baseline"),
    ] {
        sandbox.run(args).refuses(cause);
    }
}

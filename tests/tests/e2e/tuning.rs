//! `tune`, `bench`, `compare` and `replay` on the built-in rules.

use std::fs;

use serde_json::{Value, json};

use crate::fixture::{SMALL, Sandbox};

const TOO_LARGE: &str = "reduce_sum shape=1000000x1000000";

fn assert_rising(line: &Value, fields: &[&str]) {
    let figures: Vec<f64> = fields
        .iter()
        .map(|field| line[field].as_f64().expect(field))
        .collect();
    assert!(figures.is_sorted(), "{fields:?} in {line}");
}

#[test]
fn a_tuned_schedule_is_stored_found_and_replayed() {
    let sandbox = Sandbox::new();
    let clamped = format!("{SMALL} clamp=0,6");
    let other_clamp = format!("{SMALL} clamp=-1,1");
    let lines = sandbox.json([
        "tune",
        &clamped,
        "reduce_sum shape=9x33 axes=1",
        &other_clamp,
        "--trials",
        "3",
    ]);
    assert_eq!(lines.len(), 3);
    for line in &lines {
        assert_rising(line, &["low_us", "median_us", "high_us"]);
        assert_rising(line, &["gain_low", "gain", "gain_high"]);
        assert_rising(line, &["failed", "trials", "space_size"]);
        assert_eq!(line["failed"], 0);
        let found = sandbox
            .json(["lookup", line["workload"].as_str().unwrap()])
            .remove(0);
        assert_eq!(
            (&found["match"], &found["schedule"]),
            (&json!("exact"), &line["schedule"])
        );
    }
    assert_eq!(sandbox.json(["db", "list"]).len(), 2);

    let log = fs::read_dir(sandbox.path("kerntune.logs"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    sandbox
        .run([
            "replay",
            log.to_str().unwrap(),
            "--db",
            "again.ron",
            "--verify",
        ])
        .succeeds();
    assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
}

#[test]
fn the_table_shows_the_gain_and_no_progress_bar_off_a_terminal() {
    let ran = Sandbox::new()
        .run(["tune", SMALL, "--trials", "2"])
        .succeeds()
        .says("before");
    assert!(
        ran.stdout.contains(SMALL) && ran.stdout.contains('×'),
        "{}",
        ran.stdout
    );
    assert!(!ran.stderr.contains(['\r', '\x1b']));
}

#[test]
fn a_range_is_tuned_once_and_threads_and_cache_split_the_key() {
    let sandbox = Sandbox::new();
    let flags = ["--threads", "2", "--cache", "cold"];
    let tuned = sandbox.json(
        [
            "tune",
            "reduce_sum shape=3..9x20..40 axes=1",
            "--trials",
            "3",
        ]
        .into_iter()
        .chain(flags),
    );
    assert_eq!(tuned[0]["failed"], 0);
    let bench = |flags: &[&str]| {
        let args = ["bench", "reduce_sum shape=7x33 axes=1", "--budget", "1ms"];
        sandbox
            .json(args.into_iter().chain(flags.iter().copied()))
            .remove(0)["match"]
            .clone()
    };
    assert_eq!(bench(&flags), "range");
    assert_ne!(bench(&flags[..2]), "range");
    assert_ne!(bench(&flags[2..]), "range");
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let sandbox = Sandbox::new();
    sandbox.run(["tune", TOO_LARGE]).refuses("memory");
    sandbox
        .run(["tune", SMALL, "--trials", "0"])
        .refuses("--trials");
    sandbox
        .run(["tune", SMALL, "--log", "./kerntune.ron"])
        .refuses("both the log and the database");
    sandbox.run(["bench", TOO_LARGE]).refuses("memory");
    sandbox
        .run(["bench", SMALL, "--schedule", "tile_w=999"])
        .refuses("tile_w");
    sandbox.run(["replay", "absent.log"]).refuses("absent.log");
    sandbox
        .run(["compare", "absent.ron", "other.ron"])
        .refuses("absent.ron");
    assert_eq!(fs::read_dir(sandbox.path("")).unwrap().count(), 0);
}

#[test]
fn a_workload_that_the_budget_does_not_reach_has_no_schedule_and_fails_the_command() {
    let (sandbox, small) = (Sandbox::new(), "reduce_sum shape=9");
    let ran = sandbox.run(["tune", SMALL, small, "--budget", "1ns", "--json"]);
    let line = ran
        .exits(1)
        .says("the budget ended before")
        .json()
        .remove(1);
    let found = sandbox.json(["lookup", small]).remove(0);
    assert_eq!(
        (&found["match"], &line["schedule"]),
        (&json!("default"), &json!(null))
    );
    assert_eq!(
        (&line["trials"], &line["median_us"]),
        (&json!(0), &json!(null))
    );

    // No schedule of a program is known to work before it has run.
    let program = ["--knob", "t=1,2", "--run", "sleep {t}", "--budget", "1ns"];
    let ran = sandbox.run(["tune", "wait", "--json"].iter().chain(&program));
    assert!(ran.exits(1).json()[0]["schedule"].is_null());
}

#[test]
fn the_shortest_budget_gives_bench_three_samples() {
    let line = Sandbox::new()
        .json(["bench", SMALL, "--budget", "1ns"])
        .remove(0);
    assert_eq!(
        (&line["samples"], &line["match"]),
        (&json!(3), &json!("default"))
    );
    assert_rising(&line, &["low_us", "median_us", "high_us"]);
    assert_rising(&line, &["min_us", "mean_us", "max_us"]);
    // The input, the output and the weights, four bytes an element.
    let rate = (2.0 * 576.0 + 144.0) * 4.0 / line["median_us"].as_f64().unwrap() / 1e3;
    assert!(
        (line["gb_per_s"].as_f64().unwrap() - rate).abs() < 1e-3,
        "{line}"
    );
}

#[test]
fn in_csv_a_workload_that_does_not_fit_is_a_row_and_the_rest_go_on() {
    let ran = Sandbox::new()
        .run(["bench", TOO_LARGE, SMALL, "--csv", "--budget", "1ms"])
        .exits(1);
    let rows: Vec<&str> = ran.stdout.lines().collect();
    assert!(rows[0].contains("status,min_us,max_us,median_us,mean_us,stddev_us,gb_per_s"));
    assert!(
        rows[1].contains("memory") && rows[2].contains(",ok,") && rows.len() == 3,
        "{rows:?}"
    );
}

#[test]
fn two_databases_are_compared_on_the_workloads_of_either() {
    let sandbox = Sandbox::new();
    sandbox.json(["tune", SMALL, "--trials", "1", "--db", "old.ron"]);
    sandbox.json([
        "tune",
        "reduce_sum shape=99",
        "--trials",
        "1",
        "--db",
        "new.ron",
    ]);
    // Each holds a default, which is also what the other falls back on.
    let lines = sandbox.json([
        "compare",
        "old.ron",
        "new.ron",
        "--fail-on",
        "slower,unclear",
    ]);
    let rows: Vec<_> = lines
        .iter()
        .map(|line| json!([line["workload"], line["verdict"], line["diff_percent"]]))
        .collect();
    assert_eq!(rows[0], json!([SMALL, "same", 0.0]));
    assert_eq!(rows.len(), 2);
    let markdown = sandbox
        .run(["compare", "old.ron", "new.ron", "--markdown"])
        .succeeds()
        .stdout;
    assert!(
        markdown.lines().all(|line| line.matches('|').count() == 7)
            && markdown.contains("| overall")
    );
    sandbox
        .run(["compare", "old.ron", "new.ron", "--threads", "2"])
        .refuses("neither database");
}

#[test]
fn the_gate_fails_on_a_slower_build_only() {
    let sandbox = Sandbox::new();
    let compare = |after| {
        let sides = ["--before", "echo time_us=100", "--after", after];
        sandbox.run(
            ["compare", "mine n=1", "--fail-on", "slower", "--markdown"]
                .into_iter()
                .chain(sides),
        )
    };
    assert!(
        compare("echo time_us=110")
            .exits(1)
            .stdout
            .contains("| +10.0% | +10.0 to +10.0 | slower |")
    );
    assert!(
        compare("echo time_us=102")
            .succeeds()
            .stdout
            .contains("| same |")
    );
    assert!(
        compare("echo time_us=80")
            .succeeds()
            .stdout
            .contains("| faster |")
    );
}

#[test]
fn verifying_an_altered_log_fails_and_writes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.json(["tune", SMALL, "--trials", "2", "--log", "run.log"]);
    sandbox.write(
        "run.log",
        sandbox
            .read("run.log")
            .replace("Checked(trial:1,", "Checked(trial:0,"),
    );
    sandbox
        .run(["replay", "run.log", "--verify", "--db", "out.ron"])
        .exits(1)
        .says("run.log:")
        .says("part here");
    assert!(!sandbox.path("out.ron").exists());
}

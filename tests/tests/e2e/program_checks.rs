//! How a program's times and results are judged.
#![cfg(unix)]

use serde_json::{Value, json};

use crate::fixture::{Ran, Sandbox};
use crate::programs::{outcome, tune, with_script};

fn line(ran: Ran) -> Value {
    ran.succeeds().json().remove(0)
}

fn assert_replays(sandbox: &Sandbox) {
    sandbox
        .run(["replay", "log.ron", "--db", "again.ron", "--verify"])
        .succeeds();
    assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
}

#[test]
fn a_time_in_other_words_is_read_and_the_clock_is_named() {
    let sandbox = with_script("echo kernel time_ms = $1.5 >&2");
    let tuned = line(tune(&sandbox, "a=3,1,2", &[]));
    assert_eq!(
        json!([tuned["median_us"], tuned["timed_by"], tuned["unchecked"]]),
        json!([1500.0, "program", true])
    );
    let clocked = ["tune", "other", "--knob", "a=1", "--run", "echo result={a}"];
    assert_eq!(sandbox.json(clocked)[0]["timed_by"], "clock");
    assert!(sandbox.run(clocked).succeeds().stdout.contains("clock"));
}

#[test]
fn a_run_without_a_time_never_races_those_with_one() {
    // By the clock, those that give up at once would win.
    let sandbox = with_script("test $1 -lt 3 || echo time_s=$1");
    assert_eq!(
        outcome(tune(&sandbox, "a=1..4", &["--strategy", "exhaustive"])),
        json!([3, 4, 2])
    );
    assert_replays(&sandbox);
}

#[test]
fn the_majority_decides_where_the_default_gives_no_result() {
    for default in ["exit 1", "echo time_us=1", "echo time_us=1 result=nan,-nan"] {
        let sandbox = with_script(&format!(
            "case $1 in
               1) {default};;
               2|3|4) echo time_us=$1; echo checksum result=0;;
               *) echo time_us=${{1}}0; echo checksum result=42.000000$1;;
             esac"
        ));
        let ran = tune(&sandbox, "a=1..8", &["--strategy", "exhaustive"]);
        assert_eq!(outcome(ran), json!([5, 8, 4]), "{default}");
        assert_replays(&sandbox);
    }
}

#[test]
fn a_search_for_fast_schedules_does_not_rig_the_vote() {
    let sandbox = with_script(
        "test $1 != 1 || exit 1
         if [ $1 -gt 800 ]; then echo time_us=1 result=0; else echo time_us=$((1000 - $1)) result=7; fi",
    );
    let tuned = line(tune(
        &sandbox,
        "a=1..1000",
        &["--trials", "40", "--seed", "1"],
    ));
    assert!(tuned["schedule"]["a"].as_u64() <= Some(800), "{tuned}");
}

#[test]
fn a_resumed_vote_counts_the_earlier_trials() {
    let sandbox = with_script(
        "case $1 in 1) exit 1;; 2) echo time_us=1 result=0;; *) echo time_us=$1 result=7;; esac",
    );
    let first = line(tune(
        &sandbox,
        "a=1..5",
        &["--trials", "2", "--strategy", "exhaustive"],
    ));
    assert_eq!(
        json!([first["schedule"]["a"], first["unchecked"]]),
        json!([2, true])
    );
    assert_eq!(
        outcome(tune(&sandbox, "a=1..5", &["--trials", "5", "--resume"])),
        json!([3, 5, 2])
    );
}

#[test]
fn without_a_majority_a_reference_is_asked_for() {
    let sandbox = with_script("test $1 != 1 || exit 1; echo time_us=$1 result=$(($1 % 2))");
    tune(&sandbox, "a=1..5", &[]).exits(1).says("--reference");
    assert_eq!(sandbox.json(["db", "list"]), [Value::Null; 0]);
    assert_eq!(
        outcome(tune(&sandbox, "a=1..5", &["--reference", "echo result=1"])),
        json!([3, 5, 3])
    );
    tune(&sandbox, "a=1..5", &[]).exits(1).says("--reference");
    assert_eq!(sandbox.json(["lookup", "mine n=4"])[0]["match"], "exact");
}

#[test]
fn results_that_are_all_nan_are_wrong() {
    let sandbox = with_script("echo time_us=$1 result=nan");
    tune(&sandbox, "a=1,2", &[]).exits(1).says("NaN");
    tune(&sandbox, "a=1,2", &["--reference", "sh run.sh 1"])
        .exits(1)
        .says("--reference");
}

#[test]
fn rounding_noise_is_allowed_and_atol_replaces_it() {
    let script = "case $1 in
        3) echo time_us=3 result=16.25,0.00059288,-15.5;;
        2) echo time_us=2 result=16.25,0.00059223,-15.5;;
        1) echo time_us=1 result=16.25,0.01,-15.5;;
      esac";
    for (flags, best) in [(&[][..], 2), (&["--atol", "0.1"], 1), (&["--atol", "0"], 3)] {
        let ran = tune(&with_script(script), "a=3,2,1", flags);
        assert_eq!(outcome(ran), json!([best, 3, best - 1]));
    }
    tune(&with_script(script), "a=3,1", &[])
        .says("at index 1, an error of 9.41e-3")
        .says("1 of 3");
    tune(&with_script(script), "a=3,1", &["--atol", "-1"]).refuses("--atol");
}

#[test]
fn a_record_goes_once_a_new_reference_shows_it_wrong() {
    for resume in [&[][..], &["--resume"]] {
        let sandbox = with_script("echo time_us=$1 result=$(($1 / 10))");
        let check = ["--reference", "sh reference.sh"];
        let found = || {
            sandbox
                .json(["lookup", "mine n=4", "--knob", "a=2,1,10"])
                .remove(0)
        };
        assert_eq!(outcome(tune(&sandbox, "a=2,1,10", &[])), json!([1, 3, 1]));

        sandbox.write("reference.sh", "echo result=1");
        assert_eq!(
            outcome(tune(&sandbox, "a=2,1,10", &[&check, resume].concat())),
            json!([10, 3, 2])
        );
        assert_eq!(found()["schedule"]["a"], 10);

        sandbox.write("reference.sh", "echo result=9");
        tune(&sandbox, "a=2,1,10", &[&check, resume].concat()).exits(1);
        assert_eq!(found()["match"], "default");
    }
}

#[test]
fn a_comparison_fails_where_the_result_has_changed() {
    let compare = |after: &str, more: &[&str]| {
        let args = [
            "compare",
            "mine",
            "--json",
            "--before",
            "echo time_us=9 result=1.5",
            "--after",
            after,
        ];
        Sandbox::new().run(args.iter().chain(more))
    };
    for after in [
        "echo time_us=1 result=1.6",
        "echo time_us=1",
        "echo time_us=1 result=nan",
    ] {
        let row = compare(after, &[])
            .exits(1)
            .says("wrong result")
            .json()
            .remove(0);
        assert_ne!(row["verdict"], "faster");
    }
    let row = line(compare("echo time_ms=0.001 result=1.6", &["--atol", "0.2"]));
    assert_eq!(
        json!([row["verdict"], row["timed_by"]]),
        json!(["faster", "program"])
    );
}

#[test]
fn a_gate_does_not_pass_what_it_could_not_time() {
    let sandbox = with_script("echo time_us=$1");
    sandbox.store([crate::fixture::record("reduce_sum shape=8")]);
    tune(&sandbox, "a=1,2", &[]).succeeds();
    let compare = ["compare", "kerntune.ron", "kerntune.ron", "--budget", "1ms"];
    sandbox.run(compare).succeeds().says("skipped 1 workload");
    sandbox
        .run(compare.iter().chain(&["--fail-on", "slower"]))
        .exits(1)
        .says("mine n=4");
}

#[test]
fn a_gate_outlasts_its_reader() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let sandbox = Sandbox::new();
    let mut command = sandbox.command([
        "compare",
        "mine n=5",
        "mine n=9",
        "--before",
        "echo time_us=5",
        "--after",
        "echo time_us={n}",
        "--fail-on",
        "slower",
        "--json",
    ]);
    Ran::of(command.stdout(writer))
        .exits(1)
        .says("1 workload failed the gate");
}

//! Users' own programs, with times that they make up, so that the winner is known.
#![cfg(unix)]

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::fixture::{KERNTUNE, Ran, Sandbox, assert_ends, eventually, root, send};

/// A sandbox whose `run.sh` is this script.
pub(crate) fn with_script(script: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("run.sh", script);
    sandbox
}

pub(crate) fn tune(sandbox: &Sandbox, knob: &str, more: &[&str]) -> Ran {
    let args = [
        "tune",
        "mine n=4",
        "--json",
        "--log",
        "log.ron",
        "--knob",
        knob,
        "--run",
        "sh run.sh {a}",
    ];
    sandbox.run(args.iter().chain(more))
}

pub(crate) fn outcome(ran: Ran) -> Value {
    let line = ran.succeeds().json().remove(0);
    json!([line["schedule"]["a"], line["trials"], line["failed"]])
}

fn assert_ended(sandbox: &Sandbox, pid_file: &str) {
    sandbox.read(pid_file).lines().for_each(assert_ends);
}

#[test]
fn each_kind_of_failure_costs_one_trial_and_is_logged() {
    let sandbox = with_script(
        "case $1 in
           crash) echo time_us=1; echo result=7; echo last words >&2; kill -s SEGV $$;;
           status) echo time_us=1; echo result=7; exit 3;;
           wrong) echo time_us=1; echo result=8;;
           silent) echo time_us=1;;
           untimed) echo result=7;;
           nan) echo time_us=nan; echo result=7;;
           good) echo time_us=900; echo time_us=500000; echo time_us=1; echo result=7.0000001;;
           *) echo time_us=1000000; echo result=7;;
         esac",
    );
    let build = "sh -c 'test {a} != broken || { echo no such header; false; }'";
    let knob = "a=slow,crash,status,wrong,silent,untimed,nan,broken,good";
    assert_eq!(
        outcome(tune(&sandbox, knob, &["--build", build])),
        json!(["good", 9, 7])
    );
    assert_eq!(sandbox.json(["db", "list"])[0]["median_us"], 900.0);
    let log = sandbox.read("log.ron");
    for cause in [
        "last words",
        "SIGSEGV",
        "exit status: 3",
        "`8` in the place of `7`",
        "no such header",
    ] {
        assert!(log.contains(cause), "the log lacks {cause}");
    }
    sandbox
        .run(["replay", "log.ron", "--db", "again.ron", "--verify"])
        .succeeds();
    assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
}

#[test]
fn a_time_out_ends_the_children_too() {
    let sandbox = with_script(
        "if [ $1 = hang ]; then
           sleep 600 & echo $! >> pids
           setsid sleep 600 & echo $! >> pids
           wait
         fi
         sleep 600 & echo $! >> pids
         echo time_us=5",
    );
    assert_eq!(
        outcome(tune(&sandbox, "a=ok,hang", &["--timeout", "2s"])),
        json!(["ok", 2, 1])
    );
    assert_ended(&sandbox, "pids");
}

#[test]
fn a_signal_leaves_no_program_behind() {
    for (signal, status) in [("TERM", Some(143)), ("KILL", None)] {
        let sandbox = with_script("sleep 600 & echo $! > new; mv new pids; wait");
        fs::create_dir(sandbox.path("tmp")).unwrap();
        let mut command =
            sandbox.command(["tune", "mine", "--knob", "a=1,2", "--run", "sh run.sh {a}"]);
        let mut tuner = command
            .env("TMPDIR", sandbox.path("tmp"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("the program runs", || sandbox.path("pids").exists());
        send(signal, tuner.id());
        assert_eq!(tuner.wait().unwrap().code(), status);
        assert_ended(&sandbox, "pids");
        assert!(status.is_none() || fs::read_dir(sandbox.path("tmp")).unwrap().next().is_none());
    }
}

#[test]
fn megabytes_of_output_are_read_but_not_kept() {
    let sandbox = with_script(
        "echo time_us=$1
         test -e seen$1 || { touch seen$1; head -c 3000000 /dev/zero; yes | head -c 200000 >&2; }
         test $1 != 1",
    );
    assert_eq!(outcome(tune(&sandbox, "a=3,1,2", &[])), json!([2, 3, 1]));
    assert!(sandbox.read("log.ron").len() < 100_000);
}

#[test]
fn a_value_reaches_the_program_as_one_word_and_as_typed() {
    let awkward = r#"it's "two words" $(touch made) {n}"#;
    let sandbox = with_script(
        r#"printf '%s:%s\n' $# "$1" >> seen; case $1 in it*) echo time_us=1;; *) echo time_us=9;; esac"#,
    );
    let ran = tune(&sandbox, &format!("a=08,0.50,1.5,true,{awkward}"), &[]);
    assert_eq!(outcome(ran), json!([awkward, 5, 0]));
    for value in ["08", "0.50", "1.5", "true", awkward] {
        assert!(
            sandbox
                .read("seen")
                .lines()
                .any(|line| line == format!("1:{value}")),
            "{value}"
        );
    }
    assert!(!sandbox.path("made").exists());
    let listed: Vec<_> = sandbox
        .json(["space", "mine n=4", "--list"])
        .iter()
        .map(|line| line["a"].clone())
        .collect();
    assert_eq!(json!(listed), json!(["08", "0.50", 1.5, true, awkward]));
    for line in sandbox.run(["space", "mine n=4", "--list"]).stdout.lines() {
        sandbox
            .run([
                "bench",
                "mine n=4",
                "--run",
                "sh run.sh {a}",
                "--budget",
                "1ms",
                "--schedule",
                line,
            ])
            .succeeds();
    }
}

#[test]
fn tuning_goes_on_when_the_default_fails() {
    let sandbox = with_script("test $1 != 1 || exit 1; echo time_us=$1; echo result=ok");
    let ran = tune(&sandbox, "a=1..3", &[]).says("default");
    assert_eq!(ran.json()[0]["gain"], Value::Null);
    assert_eq!(outcome(ran), json!([2, 3, 1]));
}

#[test]
fn when_all_fail_the_first_command_and_its_output_are_shown() {
    let sandbox = with_script("echo no device $1 >&2; exit 1");
    tune(&sandbox, "a=1..3", &[])
        .exits(1)
        .says("sh run.sh 1")
        .says("no device 1");
    sandbox
        .run(["tune", "mine", "--knob", "a=1", "--run", "./absent {a}"])
        .exits(1)
        .says("./absent 1");
}

#[test]
fn the_reference_overrules_the_default_within_the_tolerance() {
    let sandbox = with_script("echo time_us=$1; echo result=sum 4.$1");
    let reference = ["--reference", "echo result=sum {n}.5"];
    assert_eq!(
        outcome(tune(&sandbox, "a=1..5", &reference)),
        json!([5, 5, 4])
    );
    let tolerant = [&reference[..], &["--tolerance", "0.03"]].concat();
    assert_eq!(
        outcome(tune(&sandbox, "a=1..5", &tolerant)),
        json!([4, 5, 3])
    );
    tune(&sandbox, "a=1..5", &["--reference", "true"])
        .exits(1)
        .says("no `result=` line");
}

#[test]
fn a_build_is_reused_and_never_overlaps_a_run() {
    let sandbox =
        with_script("ls building* 2>/dev/null && exit 1; echo time_us=$(($(cat $1) + $2))");
    sandbox.write(
        "build.sh",
        "touch building$1; echo $1 >> builds; echo $1 > $2; rm building$1",
    );
    let line = &sandbox.json([
        "tune",
        "mine",
        "--knob",
        "a=30,10,20",
        "--knob",
        "b=2,1",
        "--jobs",
        "3",
        "--build",
        "sh build.sh {a} {exe}",
        "--run",
        "sh run.sh {exe} {b}",
    ])[0];
    assert_eq!(
        (&line["schedule"], &line["failed"]),
        (&json!({"a": 10, "b": 1}), &json!(0))
    );
    assert_eq!(sandbox.read("builds").lines().count(), 3);
}

#[test]
fn a_build_with_a_fixed_output_is_made_again_before_its_run() {
    let sandbox = with_script("test $(cat made) = $1 && echo time_us=$1");
    let ran = tune(
        &sandbox,
        "a=3,1,2",
        &["--build", "sh -c 'echo {a} > made'", "--jobs", "2"],
    );
    assert_eq!(outcome(ran.says("--jobs is ignored")), json!([1, 3, 0]));
}

#[test]
fn the_database_answers_for_other_shapes_until_something_changes() {
    let sandbox = with_script("echo time_us=$((100 - $1))");
    sandbox.write("kernel.c", "one");
    sandbox.write("header.h", "one");
    let rule = |knob, run| {
        vec![
            "--knob",
            knob,
            "--build",
            "cp kernel.c {exe}",
            "--run",
            run,
            "--source",
            "header.h",
        ]
    };
    let same = rule("a=divisors(N)", "sh run.sh {a}");
    sandbox.json([&["tune", "mine N=12"], &same[..]].concat());
    let lookup = |line, flags: &[&str]| {
        let found = sandbox.json([&["lookup", line], flags].concat()).remove(0);
        json!([found["match"], found["schedule"]["a"]])
    };
    assert_eq!(lookup("mine n=12", &[]), json!(["exact", 12]));
    assert_eq!(lookup("mine n=12", &same), json!(["exact", 12]));
    assert_eq!(
        lookup("mine n=12", &rule("a=1,12", "sh run.sh {a}")),
        json!(["default", 1])
    );
    assert_eq!(
        lookup("mine n=12", &rule("a=divisors(N)", "sh -e run.sh {a}")),
        json!(["default", 1])
    );
    assert_eq!(lookup("mine n=24", &[]), json!(["nearest", 12]));
    let timed = &sandbox.json([
        "bench",
        "mine n=12",
        "--build",
        "cp kernel.c {exe}",
        "--run",
        "sh run.sh {a}",
        "--budget",
        "1ms",
    ])[0];
    assert_eq!(
        (&timed["median_us"], &timed["samples"], &timed["gb_per_s"]),
        (&json!(88.0), &json!(3), &Value::Null)
    );
    for file in ["kernel.c", "header.h"] {
        sandbox.write(file, "two");
        assert_eq!(lookup("mine n=12", &[]), json!(["default", 1]));
        fs::remove_file(sandbox.path(file)).unwrap();
        assert_eq!(lookup("mine n=12", &[]), json!(["exact", 12]));
    }
}

#[test]
fn bad_flags_are_refused_before_anything_runs() {
    let sandbox = with_script("touch ran");
    for (flags, cause) in [
        (&["--where", "a % == 0"][..], "column 5"),
        (&["--where", "a > nn"], "`nn` is no knob"),
        (&["--where", "a > n"], "no schedule meets the conditions"),
        (&["--knob", "b=8..1"], "is empty"),
        (&["--knob", "b=1..99999999999"], "limit of 1048576 values"),
        (&["--knob", "a=3"], "declared twice"),
        (&["--build", "cc {b}"], "nothing fills {b}"),
        (&["--build", "cc 'open"], "--build: missing closing quote"),
        (&["--tolerance", "nan"], "--tolerance"),
        (&["--spec", "absent.ron"], "absent.ron"),
        (&["--prior", "run.sh"], "run.sh"),
    ] {
        tune(&sandbox, "a=1,2", flags).refuses(cause);
    }
    sandbox
        .run(["tune", "mine", "--knob", "a=1,2"])
        .refuses("--run");
    sandbox
        .run(["tune", "reduce_sum shape=8", "--run", "true"])
        .refuses("built-in rule");
    assert!(!sandbox.path("ran").exists() && !sandbox.path("kerntune.ron").exists());
}

#[test]
fn a_t1_file_gives_knobs_conditions_and_the_default() {
    let sandbox = Sandbox::new();
    let t1 = json!({"ConfigurationSpace": {
        "TuningParameters": [
            {"Name": "x", "Values": "[1] + [2 * i for i in range(1, 4)]", "Default": 4},
            {"Name": "y", "Values": ["a b", true], "Default": "gone"},
        ],
        "Conditions": [{"Expression": "x != 4 or y != 'a b'"}],
    }});
    sandbox.write("t1.json", format!("\u{feff}{t1:#}").replace('\n', "\r\n"));
    assert_eq!(
        sandbox
            .run(["space", "--spec", "t1.json", "--count"])
            .says("gone")
            .stdout,
        "7\n"
    );
    assert_eq!(
        sandbox.json(["lookup", "mine", "--spec", "t1.json"])[0]["schedule"],
        json!({"x": 4, "y": true})
    );
}

#[test]
fn two_builds_are_compared() {
    let sandbox = Sandbox::new();
    let line = &sandbox.json([
        "compare",
        "mine n=4",
        "--before",
        "echo time_us={n}",
        "--after",
        "echo time_us=5",
    ])[0];
    assert_eq!(
        (&line["diff_percent"], &line["verdict"]),
        (&json!(25.0), &json!("slower"))
    );
}

#[test]
fn the_c_example_tunes() {
    let sandbox = Sandbox::new();
    for file in ["transpose.c", "transpose.ron"] {
        fs::copy(root().join("examples").join(file), sandbox.path(file)).unwrap();
    }
    let line = &sandbox.json([
        "tune",
        "transpose n=50",
        "--spec",
        "transpose.ron",
        "--trials",
        "3",
        "--budget",
        "5s",
    ])[0];
    assert_eq!(
        (&line["space_size"], &line["failed"]),
        (&json!(12), &json!(0))
    );
}

#[test]
#[ignore = "builds the example with cargo"]
fn the_rust_example_tunes() {
    // With the whole workspace's features, it takes the crates that these tests were built with.
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--workspace", "--example", "matmul"]);
    Ran::of(cargo.current_dir(root())).succeeds();
    let example = Path::new(KERNTUNE).with_file_name("examples/matmul");
    let sandbox = Sandbox::new();
    let ran = Ran::of(sandbox.program(example).arg("32")).succeeds();
    assert!(ran.stdout.contains("40 trials, 0 failed"), "{}", ran.stdout);
    assert_eq!(sandbox.json(["lookup", "matmul n=32"])[0]["match"], "exact");
    sandbox
        .run(["replay", "matmul.log.ron", "--db", "again.ron", "--verify"])
        .succeeds();
}

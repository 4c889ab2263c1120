//! Signals to a run of `tune`, and to its worker.
#![cfg(unix)]

use std::fs;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::Value;

use crate::fixture::{KERNTUNE, Ran, SMALL, Sandbox, assert_ends, eventually, send};

/// Slow enough, in any build, that the test acts long before it is tuned.
const LONG: &str = "depthwise_conv shape=1x28x28x64 kernel=3x3 pad=1";

/// Starts tuning, and returns once the last workload has had three trials.
fn start(sandbox: &Sandbox, args: &[&str]) -> (Child, String) {
    let mut command = sandbox.command(["tune", "--json", "--log", "run.log"].iter().chain(args));
    let tuner = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let last = format!(
        "Open(task:{},",
        args.iter().filter(|arg| arg.contains("shape=")).count() - 1
    );
    eventually("it is under way", || {
        let log = fs::read_to_string(sandbox.path("run.log")).unwrap_or_default();
        log.split_once(&last)
            .is_some_and(|(_, rest)| rest.contains("Sample(trial:2,"))
    });
    let worker = children(tuner.id());
    (tuner, worker)
}

/// The numbers of the processes that any thread of `parent` has started.
fn children(parent: u32) -> String {
    if cfg!(not(target_os = "linux")) {
        let found = Ran::of(Command::new("pgrep").args(["-P", &parent.to_string()]));
        return found.stdout.trim().to_owned();
    }
    let threads = fs::read_dir(format!("/proc/{parent}/task")).unwrap();
    let lists = threads.flat_map(|thread| fs::read_to_string(thread?.path().join("children")));
    lists.collect::<String>().trim().to_owned()
}

fn finish(tuner: Child) -> Ran {
    tuner.wait_with_output().unwrap().into()
}

#[test]
fn a_signal_keeps_what_was_confirmed_and_resuming_repeats_no_trial() {
    // Under `nohup` the tuner would inherit an ignored signal, but not a handled one.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default()).unwrap();
    for (name, status) in [
        ("INT", Some(130)),
        ("TERM", Some(143)),
        ("HUP", Some(129)),
        ("KILL", None),
    ] {
        let sandbox = Sandbox::new();
        let (tuner, worker) = start(&sandbox, &[SMALL, LONG, "--trials", "40"]);
        // A stopped worker is as deaf as one that is stuck in a kernel.
        send("STOP", &worker);
        send(name, tuner.id());
        let ran = finish(tuner);
        assert_eq!((ran.status, ran.json().len()), (status, 1), "{ran:?}");
        assert_ends(&worker);
        sandbox.run(["lookup", SMALL, "--strict"]).succeeds();

        let before = sandbox.read("run.log");
        let lines = sandbox.json([
            "tune", SMALL, LONG, "--log", "run.log", "--resume", "--trials", "5", "--budget", "2s",
        ]);
        assert_eq!((&lines[0], lines.len()), (&ran.json()[0], 2));
        let log = sandbox.read("run.log");
        assert!(log.starts_with(&before));
        assert_eq!(log.matches("Checked(trial:2,").count(), 2);
        sandbox
            .run(["replay", "run.log", "--verify", "--db", "again.ron"])
            .succeeds();
        assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
    }
}

#[test]
fn a_worker_that_crashes_or_hangs_costs_one_trial() {
    assert_a_crash_or_a_hang_costs_one_trial(&[LONG]);
}

pub(crate) fn assert_a_crash_or_a_hang_costs_one_trial(args: &[&str]) {
    for (name, cause) in [("ABRT", "Crash"), ("STOP", "Timeout")] {
        let sandbox = Sandbox::new();
        let (tuner, worker) = start(
            &sandbox,
            &[args, &["--trials", "12", "--strategy", "random"]].concat(),
        );
        send(name, &worker);
        let line: Value = finish(tuner).succeeds().json().remove(0);
        assert!(
            line["failed"] == 1 && line["schedule"].is_object(),
            "{line}"
        );
        assert!(sandbox.read("run.log").contains(&format!("cause:{cause}")));
        assert_ends(&worker);
    }
}

#[test]
fn under_nohup_a_hang_up_stops_nothing() {
    let sandbox = Sandbox::new();
    let script =
        r#"trap '' HUP; exec "$0" tune "a n=1" --knob t=1,2 --json --run 'sh hang-up.sh {t}'"#;
    sandbox.write("hang-up.sh", "kill -s HUP $PPID; echo time_us=$1");
    let ran = Ran::of(sandbox.program("sh").args(["-c", script, KERNTUNE]));
    assert_eq!(ran.succeeds().json()[0]["schedule"]["t"], 1);
}

//! What `tune` makes of failures, of a changed space and of an earlier log.
#![cfg(unix)]

use serde_json::json;

use crate::fixture::Sandbox;

/// `a=3` is the fastest, and `a=2` crashes.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "case $1 in 2) exit 1;; 3) echo time_us=10;; *) echo time_us=50;; esac";
    sandbox.write("k.sh", script);
    sandbox
}

fn tune<'a>(knob: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    let command = ["tune", "k n=1", "--run", "sh k.sh {a}", "--knob", knob];
    [&command, flags].concat()
}

#[test]
fn the_table_says_how_many_schedules_failed() {
    let ran = sandbox().run(tune("a=1..4", &[])).succeeds();
    assert!(ran.stdout.contains("(1 failed)"), "{}", ran.stdout);
}

#[test]
fn one_more_value_and_a_short_run_leave_a_confirmed_record_exact() {
    let sandbox = sandbox();
    sandbox.json(tune("a=1..4", &[]));
    let again = sandbox.json(tune("a=1..5", &["--trials", "1"])).remove(0);
    assert_eq!(
        json!([again["schedule"], again["median_us"], again["confirmed"]]),
        json!([{"a": 3}, 10.0, true])
    );
    let lookup = [
        "lookup",
        "k n=1",
        "--run",
        "sh k.sh {a}",
        "--knob",
        "a=1..5",
    ];
    assert_eq!(sandbox.json(lookup)[0]["match"], "exact");
}

#[test]
fn an_unfinished_log_is_only_ever_resumed() {
    let sandbox = sandbox();
    sandbox.json(tune("a=1..4", &["--log", "run.log"]));
    let whole = sandbox.read("run.log");
    let unfinished = &whole[..whole.find("Race").unwrap()];
    sandbox.write("run.log", unfinished);
    let forgotten = sandbox.run(tune("a=1..4", &["--log", "run.log"]));
    forgotten.refuses("unfinished run; add --resume");
    assert_eq!(sandbox.read("run.log"), unfinished);
    let resumed = sandbox.json(tune("a=1..4", &["--log", "run.log", "--resume"]));
    assert_eq!(resumed[0]["schedule"], json!({"a": 3}));
}

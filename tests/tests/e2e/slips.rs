//! Slips with one's own program, and what is said about each.
#![cfg(unix)]

use crate::fixture::Sandbox;
use crate::programs::{tune, with_script};

#[test]
fn a_printed_time_is_never_compared_with_a_wall_time() {
    for [before, after] in [["echo time_us=10", "true"], ["true", "echo time_us=10"]] {
        Sandbox::new()
            .run(["compare", "mine", "--before", before, "--after", after])
            .exits(1)
            .says("and others don't");
    }
}

#[test]
fn a_likely_typo_stores_nothing() {
    let sandbox = with_script("touch ran");
    for (knob, flags, cause) in [
        ("a=divisor(n)", &[][..], "as one value"),
        ("a=1-8", &[], "1..8"),
        ("a=1-4,8", &[], "`1-4`"),
        ("a=1 2 4", &[], "as one value"),
        ("a=[1-8]", &[], "`[1-8]`"),
        ("a=1", &["--knob", "n=1"], "hides the workload's key"),
        (
            "a=1",
            &["--knob", "b=1,2"],
            "neither --build nor --run has {b}",
        ),
        (
            "a=1",
            &["--knob", "b=1,2", "--build", "echo {{b}}"],
            "has {b}",
        ),
        ("a=1", &["--source", "absent.h"], "absent.h"),
        ("a=1", &["--build", "touch ran && true"], "`&&`"),
        ("a=1", &["--reference", "sh run.sh|cat"], "`|`"),
    ] {
        tune(&sandbox, knob, flags).refuses(cause);
    }
    sandbox
        .run([
            "compare",
            "mine",
            "--before",
            "true",
            "--after",
            "true > ran",
        ])
        .refuses("`>`");
    assert!(!sandbox.path("ran").exists() && !sandbox.path("kerntune.ron").exists());
    sandbox
        .run(["space", "mine", "--knob", "a=1-8"])
        .succeeds()
        .says("as one value");
}

#[test]
fn what_only_looks_like_a_typo_is_tuned() {
    for (knob, flags) in [
        ("a=['1-8']", &[][..]),
        ("a=0-3,4-7", &[]),
        ("a=x86-64", &["--knob", "idle=1"]),
        ("a=1", &["--build", "sh -c 'true && true' '|'"]),
    ] {
        tune(&with_script("echo time_us=1"), knob, flags).succeeds();
    }
}

#[test]
fn a_script_with_crlf_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("crlf.sh", "#!/bin/sh\r\necho time_us=1\r\n");
    assert!(
        sandbox
            .program("chmod")
            .args(["+x", "crlf.sh"])
            .status()
            .unwrap()
            .success()
    );
    sandbox
        .run([
            "tune",
            "mine",
            "--knob",
            "a=1",
            "--run",
            "./crlf.sh {a}",
            "--resume",
        ])
        .exits(1)
        .says("CRLF")
        .says("no log to resume");
}

#[test]
fn no_output_is_written_over_a_database_or_a_log() {
    let sandbox = with_script("echo time_us=$1");
    tune(&sandbox, "a=1,2", &[]).succeeds();
    for name in ["kerntune.ron", "log.ron"] {
        let before = sandbox.read(name);
        for command in [
            &["report", "log.ron"][..],
            &["run", "reduce_sum shape=4", "--input", "x.npy"],
        ] {
            sandbox
                .run(command.iter().chain(&["--output", name]))
                .refuses("give --output another name");
        }
        assert_eq!(sandbox.read(name), before);
    }
}

#[test]
fn a_record_is_as_stale_in_a_list_as_in_a_lookup_from_another_folder() {
    let sandbox = with_script("echo time_us=$1");
    tune(&sandbox, "a=1,2", &["--source", "run.sh"]).succeeds();
    sandbox.write("run.sh", "echo time_us=1$1");
    let (elsewhere, db) = (Sandbox::new(), sandbox.path("kerntune.ron"));
    let db = db.to_str().unwrap();
    assert_eq!(elsewhere.json(["db", "list", "--db", db])[0]["stale"], true);
    assert_eq!(
        elsewhere.json(["lookup", "mine n=4", "--db", db])[0]["match"],
        "default"
    );
}

//! Builds that may leave an old program in place. A script stands in for make, so that none is needed.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::fixture::{Ran, Sandbox};

/// A sandbox with `./make [-B] T=VALUE`, which does this with `$T`.
fn with_make(recipe: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let start = "#!/bin/sh\nif [ $1 = -B ]; then : > bench; : > k.o; shift; fi\nT=${1#T=}\n";
    sandbox.write("make", format!("{start}{recipe}\n"));
    fs::set_permissions(sandbox.path("make"), fs::Permissions::from_mode(0o755)).unwrap();
    sandbox
}

fn tune(sandbox: &Sandbox, build: &str, run: &str, more: &[&str]) -> Ran {
    let args = [
        "tune", "k", "--json", "--knob", "t=4,1,2", "--build", build, "--run", run,
    ];
    sandbox.run(args.iter().chain(more))
}

fn winner(ran: Ran) -> Value {
    let line = ran.succeeds().json().remove(0);
    json!([line["schedule"]["t"], line["median_us"], line["failed"]])
}

const ONCE: &str = "test -s bench || echo time_us=$T > bench";

#[test]
fn a_build_that_writes_nothing_stops_the_tuning() {
    let sandbox = with_make(ONCE);
    sandbox.write("run.sh", "cat bench");
    sandbox.write("build.sh", "./make T=$1");
    // From the second on, the program is there from the start.
    for (build, run, more) in [
        ("./make T={t}", "cat bench", &[][..]),
        ("./make T={t}", "cat bench", &["--trials", "1"]),
        ("./make T={t}", "sh run.sh {t}", &[]),
        ("sh build.sh {t}", "sh run.sh", &[]),
    ] {
        tune(&sandbox, build, run, more).refuses("make -B");
        assert_eq!(sandbox.json(["db", "list"]), [Value::Null; 0]);
    }
    let bench = [
        "bench",
        "k",
        "--knob",
        "t=4,1",
        "--schedule",
        "t=1",
        "--build",
        "./make T={t}",
        "--run",
        "cat bench",
    ];
    sandbox.run(bench).exits(1).says("make -B");
    assert_eq!(
        winner(tune(&sandbox, "./make -B T={t}", "cat bench", &[])),
        json!([1, 1.0, 0])
    );
}

#[test]
fn a_new_link_of_old_objects_stops_it_too() {
    let sandbox = with_make("test -s k.o || echo time_us=$T > k.o; cat k.o > ${2:-bench}");
    tune(&sandbox, "./make T={t}", "cat bench", &[]).refuses("the very same files");
    tune(&sandbox, "./make T={t} {exe}", "cat {exe}", &[]).refuses("the very same files");
    assert_eq!(sandbox.json(["db", "list"]), [Value::Null; 0]);
}

#[test]
fn a_run_through_make_must_build_what_it_compiles_with() {
    let run = [
        "tune",
        "k",
        "--json",
        "--knob",
        "t=4,1,2",
        "--run",
        "./make T={t}",
    ];
    let compiled = with_make(&format!("{ONCE}; cat bench"));
    compiled.write("Makefile", "CFLAGS = -DT=$(T)\n");
    compiled.run(run).refuses("make -B");
    let passed_on = with_make("echo time_us=$T");
    passed_on.write("Makefile", "run: bench\n\t./bench $(T)\n");
    assert_eq!(winner(passed_on.run(run)), json!([1, 1.0, 0]));
}

#[test]
fn a_flag_without_effect_is_no_old_program() {
    let sandbox = with_make("echo cc -DT=$T k.c -o bench; echo time_us=5 > bench");
    assert_eq!(
        winner(tune(&sandbox, "./make T={t}", "cat bench", &[])),
        json!([4, 5.0, 0])
    );
}

#[test]
fn a_build_may_find_its_own_work_done() {
    let own_file = with_make("test -s bench$T || echo time_us=$T > bench$T");
    let tracking = with_make("echo time_us=$T | cmp -s - bench || echo time_us=$T > bench");
    for more in [&[][..], &[], &["--trials", "1"], &[]] {
        let best = if more.is_empty() {
            json!([1, 1.0, 0])
        } else {
            json!([4, 4.0, 0])
        };
        for (sandbox, run) in [(&own_file, "cat bench{t}"), (&tracking, "cat bench")] {
            let _ = fs::remove_file(sandbox.path("kerntune.ron"));
            assert_eq!(winner(tune(sandbox, "./make T={t}", run, more)), best);
        }
    }
}

#[test]
fn a_flag_may_be_none_or_several() {
    let sandbox = Sandbox::new();
    sandbox.write("k.c", "#include <stdio.h>\n#ifndef B\n#define A 5\n#define B 0\n#endif\nint main(void) { printf(\"time_us=%d\\n\", A + B); }\n");
    let line = &sandbox.json([
        "tune",
        "k",
        "--knob",
        "flag=['', '-DA=1 -DB=2']",
        "--build",
        "cc {flag...} k.c -o {exe}",
        "--run",
        "{exe}",
    ])[0];
    assert_eq!(json!([line["median_us"], line["failed"]]), json!([3.0, 0]));
}

//! When a program's record goes stale, and what it and the log must not hold.
#![cfg(unix)]

use std::fs;

use serde_json::Value;

use crate::fixture::{Ran, Sandbox, root};
use crate::programs::{tune, with_script};

fn with_files(files: &[(&str, &str)]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, text) in files {
        fs::create_dir_all(sandbox.path(name).parent().unwrap()).unwrap();
        sandbox.write(name, text);
    }
    sandbox
}

fn found(sandbox: &Sandbox, more: &[&str]) -> Value {
    sandbox.json([&["lookup", "mine n=4"], more].concat())[0]["match"].clone()
}

/// An edit of each of these files makes the record stale, and one of the others doesn't.
#[track_caller]
fn assert_sources(sandbox: &Sandbox, sources: &[&str], others: &[&str]) {
    assert_eq!(found(sandbox, &[]), "exact");
    for (files, kind) in [(sources, "default"), (others, "exact")] {
        for file in files {
            let before = sandbox.read(file);
            sandbox.write(file, format!("{before}\n"));
            assert_eq!(found(sandbox, &[]), kind, "{file}");
            sandbox.write(file, before);
        }
    }
}

#[test]
fn headers_and_the_spec_file_are_sources() {
    let spec = r#"(knobs: ["a=1,2"], build: "cc -DA={a} -Iinclude src/k.c -o {exe}", run: "{exe} out.txt")"#;
    let sandbox = with_files(&[
        (
            "src/k.c",
            "#include <stdio.h>\n#include \"k.h\"\nint main(void) { printf(\"time_us=%d\\n\", A); }\n",
        ),
        ("src/k.h", "# include <deep/tile.h>\n"),
        ("include/deep/tile.h", "#include \"../last.h\"\n"),
        ("include/last.h", ""),
        ("include/unused.h", ""),
        ("out.txt", ""),
        ("k.ron", spec),
    ]);
    sandbox.json(["tune", "mine n=4", "--spec", "k.ron"]);
    let sources = [
        "src/k.c",
        "src/k.h",
        "include/deep/tile.h",
        "include/last.h",
        "k.ron",
    ];
    assert_sources(&sandbox, &sources, &["include/unused.h", "out.txt"]);
}

#[test]
fn what_a_script_runs_is_a_source_and_what_it_writes_is_none() {
    let script = "echo $1 > plain.h; name=hidden; echo $1 > $name.h # hidden.h\n. ./lib/k.sh";
    let sandbox = with_files(&[
        ("run.sh", script),
        ("lib/k.sh", "echo time_us=$1"),
        ("plain.h", ""),
        ("hidden.h", ""),
    ]);
    tune(&sandbox, "a=2,1", &[]).succeeds();
    assert_sources(&sandbox, &["run.sh", "lib/k.sh"], &["plain.h", "hidden.h"]);
}

#[test]
fn makefiles_and_python_modules_are_followed() {
    let sandbox = with_files(&[
        (
            "sub/Makefile",
            "bench: k.o k.h made.h\n\tcc k.o -o bench\nmade.h: gen.py\n\tpython3 gen.py\n",
        ),
        ("sub/k.c", ""),
        ("sub/k.h", ""),
        ("sub/made.h", ""),
        ("sub/gen.py", "import os, tiles\nfrom pack import inner\n"),
        ("sub/tiles.py", ""),
        ("sub/pack/inner.py", ""),
    ]);
    let build = "true make -B -C sub A={a}";
    sandbox.json([
        "tune",
        "mine n=4",
        "--knob",
        "a=1,2",
        "--build",
        build,
        "--run",
        "echo time_us={a}",
    ]);
    let sources = [
        "sub/Makefile",
        "sub/k.c",
        "sub/k.h",
        "sub/gen.py",
        "sub/tiles.py",
        "sub/pack/inner.py",
    ];
    assert_sources(&sandbox, &sources, &["sub/made.h"]);
}

#[test]
fn what_cargo_and_python_find_for_themselves_is_followed() {
    let files = [
        ("Cargo.toml", ""),
        ("examples/k.rs", ""),
        ("src/lib.rs", "pub mod tiles;\n"),
        ("src/tiles.rs", "mod inner;\n"),
        ("src/tiles/inner.rs", ""),
        ("bench/run.py", "import shapes\n"),
        ("shapes.py", ""),
        ("examples/other.rs", ""),
    ];
    let sandbox = with_files(&files);
    let build = "--build=true cargo build --example k";
    let run = "--run=sh -c 'echo time_us={a}' python3 -m bench.run";
    sandbox.json(["tune", "mine n=4", "--knob=a=1,2", build, run]);
    let [sources @ .., other] = files.map(|(name, _)| name);
    assert_sources(&sandbox, &sources, &[other]);
}

#[test]
fn another_file_of_a_sources_name_makes_nothing_stale() {
    let sandbox = with_files(&[
        ("one/run.sh", "echo time_us=$1"),
        ("two/run.sh", "other"),
        ("run.sh", "other"),
    ]);
    let run = |folder: &str, args: &[&str]| {
        Ran::of(sandbox.command(args).current_dir(sandbox.path(folder))).succeeds()
    };
    run(
        "one",
        &[
            "tune",
            "mine n=4",
            "--knob",
            "a=1,2",
            "--run",
            "sh run.sh {a}",
        ],
    );
    run("", &["db", "merge", "one/kerntune.ron"]);
    let places = [
        ("", "kerntune.ron"),
        ("two", "../kerntune.ron"),
        ("two", "../one/kerntune.ron"),
    ];
    for (folder, db) in places {
        run(folder, &["db", "prune", "--db", db]);
        run(folder, &["lookup", "mine n=4", "--strict", "--db", db]);
    }
    sandbox.write("one/run.sh", "edited");
    for (folder, db) in places {
        run(folder, &["db", "prune", "--db", db]);
        assert_eq!(
            run(folder, &["db", "list", "--json", "--db", db]).stdout,
            ""
        );
    }
}

#[test]
fn a_released_record_is_held_against_its_literal_command() {
    let released = fs::read_to_string(root().join("tests/fixtures/format-1/database.ron")).unwrap();
    let db: kerntune_db::Db = released.parse().unwrap();
    let record = db.records().last().unwrap();
    let is_stale = |command: &str| {
        let space = record.definition().unwrap().space().clone();
        db.is_stale(
            record,
            Some(&kerntune_db::Definition::new(space).with_command(command)),
        )
    };
    assert!(!is_stale("--run sh copy.sh {tile}") && is_stale("--run sh -e copy.sh {tile}"));
}

#[test]
fn no_secret_and_no_absolute_path_is_kept() {
    let sandbox = with_script(
        "case $1 in
           1) echo time_us=1 result=7;;
           2) env; echo \"denied: $GIVEN, $INHERITED\" >&2; exit 1;;
           3) echo time_us=1 result=$INHERITED;;
           4) echo $GIVEN; head -c 1015 /dev/zero | tr '\\0' x; exit 1;;
         esac",
    );
    let folder = sandbox.path("").to_str().unwrap().to_owned();
    let run = format!("env GIVEN=given-w0rd-x9z sh {folder}run.sh {{a}}");
    let (db, log) = (format!("{folder}kerntune.ron"), format!("{folder}log.ron"));
    let mut command = sandbox.command([
        "tune", "mine n=4", "--knob", "a=1..4", "--run", &run, "--db", &db, "--log", &log,
    ]);
    Ran::of(command.env("INHERITED", "inherited:w0rd-x9z-more")).succeeds();
    sandbox.run(["report", "log.ron"]).succeeds();
    for file in ["kerntune.ron", "log.ron", "report.html"] {
        assert!(
            !sandbox.read(file).contains("x9z"),
            "{}",
            sandbox.read(file)
        );
    }
    assert!(
        sandbox
            .read("log.ron")
            .contains("denied: $GIVEN, $INHERITED")
    );
    let stored = sandbox.read("kerntune.ron");
    assert!(
        !stored.contains(&folder) && !stored.contains("GIVEN"),
        "{stored}"
    );
    assert_eq!(found(&sandbox, &["--run", &run]), "exact");
    assert_eq!(
        found(&sandbox, &["--run", &run.replace("x9z", "x9y")]),
        "default"
    );
    assert_sources(&sandbox, &["run.sh"], &[]);
}

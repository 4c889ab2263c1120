//! Builds C and C++ programs against the header and the shared library, and runs them.
#![cfg(unix)]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use kerntune_db::{Cache, Db, Objective, Record, Target, Workload};
use tempfile::TempDir;

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

#[track_caller]
fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{}: {stderr}", output.status);
    String::from_utf8(output.stdout).unwrap()
}

/// Builds a source in `folder`, and gives the command that runs it there.
fn program(compiler: &str, standard: &str, source: &str, folder: &TempDir) -> Command {
    // Cargo leaves the library beside this test, and on the path of the dynamic loader.
    let test = std::env::current_exe().unwrap();
    let mut build = Command::new(compiler);
    build.current_dir(folder).arg(path(source));
    build.args([
        standard,
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "-pthread",
    ]);
    build.args(["-I.", "-I"]).arg(path("include"));
    build.arg("-L").arg(test.parent().unwrap());
    stdout(build.args(["-lkerntune", "-o", "program"]));
    let mut run = Command::new(folder.path().join("program"));
    run.current_dir(folder);
    run
}

#[test]
fn the_c_example_runs_a_tuned_schedule() {
    let folder = TempDir::new().unwrap();
    let line = "nn:conv shape=1x8x8x16 filters=32 kernel=3 pad=1 activation=relu";
    let (layer, target): (Workload, _) = (line.parse().unwrap(), Target::host());
    let schedule = layer.space(&target).unwrap().iter().last().unwrap();
    let mut db = Db::open(folder.path().join("tuned.ron")).unwrap();
    (db.store(Record::new(layer, target, schedule.clone()))).unwrap();

    // A corner has 4 taps of 16 channels.
    let corner = "a corner: 32.0, 63.0\n";
    let mut example = program("cc", "-std=c99", "examples/layer.c", &folder);
    let untuned = stdout(&mut example);
    assert!(
        untuned.starts_with("never tuned: ") && untuned.ends_with(corner),
        "{untuned}"
    );
    assert_eq!(
        stdout(example.arg("tuned.ron")),
        format!("tuned: {schedule}\n{corner}")
    );
}

#[test]
#[ignore = "needs a C++ compiler, which .ci/setup/debian.sh installs"]
fn the_cpp_example_adds_a_residual() {
    let folder = TempDir::new().unwrap();
    let mut example = program("c++", "-std=c++14", "examples/residual.cpp", &folder);
    assert_eq!(stdout(&mut example), "from 42 to 42\n");
}

#[test]
fn each_call_works_and_names_what_is_wrong() {
    let folder = TempDir::new().unwrap();
    let write = |name, text: &str| fs::write(folder.path().join(name), text).unwrap();
    let target = Target::host()
        .with_threads(2)
        .with_cache(Cache::Cold)
        .with_tag("cc", "gcc")
        .with_objective(Objective::maximize("gflops"));
    let copy = Workload::custom("copy n=8").unwrap();
    let mut db = Db::open(folder.path().join("tuned.ron")).unwrap();
    (db.store(Record::new(copy, target, "tile=4".parse().unwrap()))).unwrap();
    write(
        "tuned.ron",
        &(fs::read_to_string(db.path().unwrap()).unwrap() + "(cut\n"),
    );
    write("newer.ron", "KerntuneDatabase(format:999)\n");
    write(
        "schedules.h",
        &kerntune_db::internal::c_header(&db, &Target::host(), &[]),
    );

    let printed = stdout(&mut program(
        "cc",
        "-std=c99",
        "tests/c_api/calls.c",
        &folder,
    ));
    assert_eq!(printed.trim(), env!("CARGO_PKG_VERSION"));
}

#[test]
fn it_compiles_no_tuner_terminal_or_gpu_code() {
    let flags = [
        "--offline",
        "--edges=normal",
        "--prefix=none",
        "--format={lib}",
    ];
    let tree = stdout(
        Command::new(env!("CARGO"))
            .args(["tree", "--package=kerntune-c"])
            .args(flags),
    );
    let has = |name| tree.split_whitespace().any(|library| library == name);
    let unwanted = ["kerntune_tuner", "clap", "console", "indicatif", "wgpu"];
    assert!(
        has("kerntune_kernels") && !unwanted.into_iter().any(has),
        "{tree}"
    );
}

//! The recipes of `examples/recipes`, each with its real tool.

use serde_json::Value;

use crate::fixture::{Ran, Sandbox, root};

/// Runs a recipe in a copy of the examples. Gives the result and the trials, of which none may fail.
fn cook(recipe: &str, knobs: &str, trials: usize) -> (Value, Vec<Value>) {
    let sandbox = Sandbox::new();
    let files = ["examples", "LICENSE-APACHE", "Cargo.lock"].map(|name| root().join(name));
    Ran::of(sandbox.program("cp").arg("-R").args(files).arg(".")).succeeds();
    let job = format!("examples/recipes/{recipe}/job.toml");
    let tuned = sandbox.object(&format!(
        "tune {job} {knobs} --trials {trials} --budget 10m --seed 1 --log run.log"
    ));
    let trials = sandbox.json(["trials", "run.log"]);
    assert_eq!(tuned["failed"], 0, "{trials:?}");
    assert_eq!(
        sandbox.object(&format!("lookup {job} {knobs} --strict"))["schedule"],
        tuned["schedule"]
    );
    (tuned, trials)
}

/// Several schedules were built, and their results were checked.
fn builds_and_checks(recipe: &str) -> Value {
    let (tuned, trials) = cook(recipe, "", 2);
    assert!(trials.len() > 1 && tuned["unchecked"] == false, "{tuned}");
    tuned
}

#[test]
#[ignore = "needs make"]
fn make() {
    assert_eq!(builds_and_checks("make")["timed_by"], "program");
}

#[test]
#[ignore = "needs CMake, which .ci/setup/debian.sh installs"]
fn cmake() {
    assert_eq!(builds_and_checks("cmake")["timed_by"], "program");
}

#[test]
#[ignore = "runs Cargo, which takes seconds"]
fn cargo() {
    assert_eq!(builds_and_checks("cargo")["timed_by"], "program");
}

#[test]
#[ignore = "takes seconds"]
fn compiler_flags() {
    let (_, trials) = cook("flags", "--knob level=-O2 --knob \"unroll=['']\"", 2);
    let sizes: Vec<_> = trials
        .iter()
        .map(|trial| trial["exe_bytes"].as_u64().unwrap())
        .collect();
    assert!(sizes[1] < sizes[0], "{trials:?}");
}

#[test]
#[ignore = "needs a C compiler with OpenMP"]
fn openmp() {
    assert_eq!(builds_and_checks("openmp")["objective"], "mops");
}

#[test]
#[ignore = "needs zstd, which .ci/setup/debian.sh installs"]
fn zstd() {
    let (tuned, trials) = cook("zstd", "", 8);
    assert!(
        tuned["metrics"]["size"].as_f64().unwrap() < 3950.0,
        "{tuned}"
    );
    assert_eq!(trials[0]["status"], "unmet");
}

#[test]
#[ignore = "needs hyperfine, which .ci/setup/debian.sh installs"]
fn hyperfine() {
    let (tuned, trials) = cook("hyperfine", "", 2);
    assert_eq!(tuned["timed_by"], "program");
    assert!(
        trials
            .iter()
            .all(|trial| trial["time_us"].as_f64() < trial["wall_us"].as_f64()),
        "{trials:?}"
    );
}

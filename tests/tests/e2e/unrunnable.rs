//! Workloads that lack the memory, the cores, a kernel or a database.

use kerntune_db::{Record, Target, Workload};
use serde_json::Value;

use crate::fixture::{SMALL, Sandbox, canonical, record};

const TOO_LARGE: &str = "reduce_sum shape=1000000x1000000";

/// Each command does `good`, gives the cause for `bad`, and ends with status 1.
fn assert_fails_alone(bad: &str, good: &str, cause: &str, flags: &[&str]) {
    let sandbox = Sandbox::new();
    for (command, figure) in [
        (
            &["tune", "--trials", "2", "--log", "run.log"][..],
            "median_us",
        ),
        (&["bench", "--budget", "1ms"], "median_us"),
        (&["check", "--sample", "2"], "checked"),
    ] {
        let args = [command, &[bad, good, "--json"], flags].concat();
        let rows = sandbox.run(args).exits(1).says(cause).json();
        let has_run = |line| {
            let row = rows.iter().find(|row| row["workload"] == canonical(line));
            row.unwrap()[figure].as_f64() > Some(0.0)
        };
        assert_eq!([bad, good].map(has_run), [false, true], "{rows:?}");
    }
    sandbox
        .run([&["lookup", good, "--strict"], flags].concat())
        .succeeds();
    sandbox.run(["replay", "run.log", "--verify", "--db", "again.ron"]);
    assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
    sandbox
        .run(["report", "run.log", "--output", "report.html"])
        .succeeds();
}

#[test]
fn a_workload_that_does_not_fit_fails_alone() {
    assert_fails_alone(TOO_LARGE, SMALL, "memory", &[]);
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_workload_that_the_gpu_cannot_run_fails_alone() {
    let [bad, good] = [
        "reduce_sum dtype=i8 shape=9",
        "reduce_sum shape=64x130 axes=0",
    ];
    assert_fails_alone(bad, good, "not supported on the GPU", &["--device", "gpu"]);
}

#[test]
fn compare_goes_on_past_a_workload_that_does_not_fit() {
    let sandbox = Sandbox::new();
    let (workload, target): (Workload, _) = (TOO_LARGE.parse().unwrap(), Target::host());
    let schedule = workload.space(&target).unwrap().default_schedule().clone();
    sandbox.store([Record::new(workload, target, schedule), record(SMALL)]);
    let compare = [
        "compare",
        "kerntune.ron",
        "kerntune.ron",
        "--budget",
        "50ms",
        "--json",
    ];
    let rows = sandbox.run(compare).exits(1).says("memory").json();
    let timed: Vec<&Value> = rows
        .iter()
        .filter(|row| row["after_us"].is_number())
        .collect();
    assert!(rows.len() == 2 && timed.len() == 1 && timed[0]["workload"] == canonical(SMALL));
}

#[test]
#[cfg(target_os = "linux")]
fn the_memory_of_a_slurm_job_is_a_limit() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command(["tune", "reduce_sum shape=8192x8192"]);
    crate::fixture::Ran::of(command.env("SLURM_MEM_PER_NODE", "100")).refuses("256 MiB of memory");
}

#[test]
fn without_a_core_for_each_thread_nothing_is_confirmed() {
    let sandbox = Sandbox::new();
    let threads = (std::thread::available_parallelism().unwrap().get() + 1).to_string();
    let program = ["mine n=1", "--knob", "t=1,2", "--run", "echo time_us={t}"];
    let subjects = [&[SMALL][..]]
        .into_iter()
        .chain(cfg!(unix).then_some(&program[..]));
    for subject in subjects {
        let ran = sandbox.run(
            [
                &["tune", "--trials", "3", "--json", "--threads", &threads],
                subject,
            ]
            .concat(),
        );
        let row = ran.succeeds().says("held back cores").json().remove(0);
        assert!(
            row["confirmed"] == false && row["schedule"].is_object(),
            "{row}"
        );
    }
}

#[test]
fn a_database_that_was_named_and_is_not_there_is_called_missing() {
    let sandbox = Sandbox::new();
    let run = |args: &[&str]| sandbox.run([args, &[SMALL, "--db", "typo.ron"]].concat());
    let missing = "no database at typo.ron";
    run(&["bench"]).refuses(missing);
    run(&["run", "--input", "x.npy", "--output", "y.npy"]).refuses(missing);
    // It looks nothing up, so its verdict stands.
    run(&["check", "--sample", "1"]).succeeds().says(missing);
}

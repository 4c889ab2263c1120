//! A Rust program as the worker's host.

use std::thread;
use std::time::{Duration, Instant};

use kerntune_db::{Db, Match, Target, Workload};
use kerntune_measure::{Cancel, MeasureError, Worker, task};
use kerntune_tuner::{Cause, Measurer, Progress, TuneError, Tuner};

use crate::fixture::{KERNTUNE, SMALL};

const LIMIT: Duration = Duration::from_secs(600);

fn worker() -> Worker {
    Worker::command(KERNTUNE, ["worker"])
}

fn tuner() -> Tuner {
    Tuner::new(Target::host()).with_trials(3)
}

fn small() -> [Workload; 1] {
    [SMALL.parse().unwrap()]
}

/// Why `worker` is refused.
fn refusal(worker: Worker) -> String {
    let error = worker.tune(&tuner(), &small(), None).unwrap_err();
    assert!(matches!(error, MeasureError::Worker { .. }), "{error}");
    error.to_string()
}

#[test]
fn a_workload_is_tuned_beside_one_that_does_not_fit() {
    let workloads = ["reduce_sum shape=1000000x1000000", SMALL].map(|line| line.parse().unwrap());
    let mut db = Db::default();
    let outcomes = worker().tune(&tuner(), &workloads, Some(&mut db)).unwrap();
    let failure = outcomes[0].first_failure().unwrap();
    assert!(
        failure.cause() == Cause::Setup && failure.detail().contains("memory"),
        "{failure}"
    );
    assert_eq!((outcomes[1].trials(), outcomes[1].failed()), (3, 0));
    assert_eq!(
        db.lookup(&workloads[1], &Target::host()).kind(),
        Match::Exact
    );
}

#[test]
fn the_worker_outlives_the_thread_that_started_it() {
    let ([workload], target) = (small(), Target::host());
    let start = || {
        let mut connection = worker().connect(&target, Instant::now()).unwrap();
        connection.open(&workload, LIMIT).unwrap();
        connection
    };
    let mut connection = thread::scope(|scope| scope.spawn(start).join().unwrap());
    let space = workload.space(&target).unwrap();
    for schedule in space.iter().take(20) {
        connection.check(&schedule, LIMIT).unwrap();
    }
}

#[test]
fn cancelling_one_run_spares_one_beside_it_and_the_next() {
    let (target, cancel) = (Target::host(), Cancel::new());
    let [mut cancelled, mut beside] = [cancel.clone(), Cancel::new()].map(|cancel| {
        let worker = worker().with_cancel(cancel);
        worker.connect(&target, Instant::now()).unwrap()
    });
    let tasks = vec![task(&small()[0], &target).unwrap()];
    let ended = tuner().tune(tasks.clone(), &mut cancelled, None, &mut |progress| {
        if matches!(progress, Progress::Tuning { trials: 1.., .. }) {
            cancel.cancel();
        }
    });
    assert!(matches!(ended, Err(TuneError::Interrupted)), "{ended:?}");

    let beside = tuner().tune(tasks, &mut beside, None, &mut |_| {}).unwrap();
    let next = worker().tune(&tuner(), &small(), None).unwrap();
    assert_eq!([beside[0].trials(), next[0].trials()], [3, 3]);
}

#[test]
fn a_command_that_is_no_worker_is_named() {
    let missing = refusal(Worker::command("no-such-kerntune", ["worker"]));
    assert!(
        missing.contains("`no-such-kerntune worker` could not be started"),
        "{missing}"
    );
    let other = refusal(Worker::command(KERNTUNE, ["--version"]));
    assert!(other.contains("did not greet"), "{other}");
}

#[cfg(unix)]
mod through_a_shell {
    use super::*;
    use crate::fixture::{Sandbox, assert_ends, eventually};

    fn shell(script: &str, argument: &str) -> Worker {
        Worker::command("sh", ["-c", script, KERNTUNE, argument])
    }

    #[test]
    fn a_wrapper_may_print_and_another_version_is_refused() {
        let wrapped = shell(
            r#"printf 'welcome\n\377 no line end'; "$0" worker; true"#,
            "",
        );
        assert_eq!(
            wrapped.tune(&tuner(), &small(), None).unwrap()[0].failed(),
            0
        );

        let later =
            r#"read hello; echo 'kerntune-worker: "kerntune 99.0.0, protocol 7"'; read more"#;
        let message = refusal(shell(later, ""));
        assert!(
            message.contains("is kerntune 99.0.0, protocol 7, and this program needs"),
            "{message}"
        );
    }

    #[test]
    fn cancelling_from_another_thread_ends_a_worker_that_does_not_answer() {
        let (sandbox, cancel) = (Sandbox::new(), Cancel::new());
        let file = sandbox.path("pid");
        let script = r#"echo $$ >"$1.part"; mv "$1.part" "$1"; exec sleep 600"#;
        let deaf = shell(script, file.to_str().unwrap()).with_cancel(cancel.clone());
        let run = thread::spawn(move || deaf.tune(&tuner(), &small(), None));
        eventually("it has started", || file.exists());
        cancel.cancel();
        let ended = run.join().unwrap();
        assert!(
            matches!(ended, Err(MeasureError::Tune(TuneError::Interrupted))),
            "{ended:?}"
        );
        assert_ends(sandbox.read("pid").trim());
    }
}

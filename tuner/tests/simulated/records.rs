//! When a record stays, gives way or is withdrawn, and what a measurer may say about it.

use std::time::Duration;

use kerntune_db::{Db, Definition, Match};
use kerntune_space::{Schedule, Space, Target};
use kerntune_tuner::{Cause, Failure, Replay, Review, Task, TimedBy, TuneError};

use crate::machine::tuner;
use crate::scripted::{Scripted, pick, space, task, workload};

fn time(schedule: &Schedule) -> Result<f64, Failure> {
    Ok(if schedule.size("a") == 3 { 10.0 } else { 50.0 })
}

fn wrong() -> Failure {
    Failure::new(Cause::WrongResult, "as planned")
}

fn tuned() -> Db {
    let mut db = Db::default();
    let outcome = Scripted::new(time).tune(&tuner(1), task(&["a=1..4", "b=x,y"]), Some(&mut db));
    assert_eq!(pick(&outcome.unwrap()), "a=3 b=x");
    db
}

#[test]
fn a_short_run_keeps_a_confirmed_schedule_that_a_changed_space_still_admits() {
    let knobs = Space::builder()
        .knob("a=1..4".parse().unwrap())
        .knob("b=x,y".parse().unwrap());
    let narrowed = knobs.condition("a != 2").build().unwrap();
    let others =
        [["a=1..5", "b=x,y"], ["a=4,3", "b=x"], ["b=y,x", "a=1..4"]].map(|knobs| space(&knobs));
    for space in others.into_iter().chain([narrowed]) {
        for short in [
            tuner(2).with_trials(1),
            tuner(2).with_budget(Duration::from_millis(3)),
        ] {
            let mut db = tuned();
            let task = Task::new(workload(), space.clone());
            Scripted::new(time)
                .tune(&short, task, Some(&mut db))
                .unwrap();
            let current = Definition::new(space.clone());
            let found = db.lookup_checked(&workload(), &Target::host(), Some(&current));
            assert_eq!(
                (found.kind(), found.schedule().size("a")),
                (Match::Exact, 3)
            );
            assert!(found.record().unwrap().confirmed());
        }
    }
}

#[test]
fn the_schedule_of_a_stale_record_is_tried_first_and_has_no_right_of_its_own() {
    let edited = || {
        let space = space(&["a=1..4", "b=x,y"]);
        Task::new(workload(), space.clone())
            .with_definition(Definition::new(space).with_command("new"))
    };
    let cases = [
        (edited(), 2, "a=3 b=x"),
        (edited(), 1, "a=1 b=x"),
        (task(&["a=1..4", "b=x,y", "c=7,8"]), 2, "a=3 b=x c=7"),
        (task(&["a=1,2", "b=x,y"]), 1, "a=1 b=x"),
    ];
    for (task, trials, winner) in cases {
        let tuner = tuner(2).with_strategy("exhaustive").with_trials(trials);
        let outcome = Scripted::new(time).tune(&tuner, task, Some(&mut tuned()));
        assert_eq!(pick(&outcome.unwrap()), winner);
    }
}

#[test]
fn a_resumed_run_checks_everything_again_under_another_reference() {
    let folder = tempfile::tempdir().unwrap();
    let (log, mut db) = (folder.path().join("log"), Db::default());
    // Under each reference one value is right, and the run is interrupted at so many samples.
    for (right, stop, winner) in [(3, 0, "a=3"), (2, 5, ""), (4, 0, "a=4"), (9, 0, "")] {
        let mut samples = 0;
        let mut measurer = Scripted::new(|schedule| {
            samples += 1;
            match schedule.size("a") {
                _ if samples == stop => Err(Failure::new(Cause::Interrupted, "as planned")),
                a if a == right => Ok(10.0),
                _ => Err(wrong()),
            }
        });
        measurer.check_digest = right as u64;
        let outcome = measurer.tune(&tuner(1).resuming(&log), task(&["a=1..4"]), Some(&mut db));
        assert_eq!(outcome.as_ref().map(pick).unwrap_or_default(), winner);
        Replay::open(&log).unwrap().verify().unwrap();
    }
    assert_eq!(db.records().len(), 0);
    Replay::open(&log).unwrap().rebuild(&mut db).unwrap();
    assert_eq!(db.records().len(), 0);
}

#[test]
fn samples_taken_without_the_cores_confirm_nothing_and_remarks_outlast_a_resume() {
    let folder = tempfile::tempdir().unwrap();
    let tuner = tuner(1).resuming(folder.path().join("log"));
    let mut measurer = Scripted::new(time);
    (measurer.remarks.starved, measurer.remarks.timed_by) = (true, Some(TimedBy::Clock));
    let remarks = measurer.remarks;
    for mut measurer in [measurer, Scripted::new(time)] {
        let outcome = measurer.tune(&tuner, task(&["a=1..4"]), None).unwrap();
        assert!(!outcome.record().unwrap().confirmed());
        assert_eq!(outcome.remarks(), remarks);
    }
}

#[test]
fn a_fatal_failure_ends_the_run_and_stores_nothing() {
    let mut db = Db::default();
    let mut measurer = Scripted::new(|schedule| match schedule.size("a") {
        1 => Ok(1.0),
        _ => Err(Failure::new(Cause::Fatal, "nothing was built")),
    });
    let error = measurer.tune(&tuner(1), task(&["a=1..4"]), Some(&mut db));
    assert!(matches!(error, Err(TuneError::Measurer(cause)) if cause == "nothing was built"));
    assert_eq!(db.records().len(), 0);
}

#[test]
fn a_review_fails_schedules_that_had_passed() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log");
    let mut measurer = Scripted::new(time);
    measurer.review = |working, is_last| {
        let mut review = Review::default();
        let fastest = working.iter().position(|schedule| schedule.size("a") == 3);
        review
            .wrong
            .extend(fastest.filter(|_| is_last).map(|place| (place, wrong())));
        review.undecided = !is_last;
        Ok(review)
    };
    let outcome = measurer
        .tune(&tuner(1).with_log(&log), task(&["a=1..4"]), None)
        .unwrap();
    assert_eq!((pick(&outcome).as_str(), outcome.failed()), ("a=1", 1));
    Replay::open(&log).unwrap().verify().unwrap();

    // That nothing can be trusted today shows no stored schedule to be wrong.
    measurer.review = |_, is_last| {
        if is_last {
            Err(wrong())
        } else {
            Ok(Review::default())
        }
    };
    let mut db = tuned();
    let outcome = measurer
        .tune(&tuner(1), task(&["a=1..4", "b=x,y"]), Some(&mut db))
        .unwrap();
    assert_eq!(
        (outcome.schedule(), outcome.first_failure()),
        (None, Some(&wrong()))
    );
    assert_eq!(db.records().len(), 1);
}

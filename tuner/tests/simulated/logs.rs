//! Replay, verification and resuming.

use std::collections::HashSet;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use kerntune_db::Db;
use kerntune_tuner::internal::STRATEGIES;
use kerntune_tuner::{Outcome, Prior, Replay, TuneError, Tuner};
use tempfile::TempDir;

use crate::machine::{Machine, spread, tuner};

/// A folder with a log and a database.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name))
            .unwrap()
            .replace(self.0.path().to_str().unwrap(), "")
    }

    /// Tunes two workloads in a new process, whose clock starts at zero.
    fn resume(&self, tuner: &Tuner, machine: &mut Machine) -> Result<Vec<Outcome>, TuneError> {
        machine.clock = Duration::ZERO;
        let (tasks, mut db) = (
            vec![machine.task(1), machine.task(2)],
            Db::open(self.path("db")).unwrap(),
        );
        tuner
            .clone()
            .resuming(self.path("log"))
            .tune(tasks, machine, Some(&mut db), &mut |_| {})
    }

    fn verify(&self) -> Result<(), TuneError> {
        Replay::open(self.path("log"))?.verify()
    }

    #[track_caller]
    fn assert_replays(&self) {
        self.verify().unwrap();
        Replay::open(self.path("log"))
            .unwrap()
            .rebuild(&mut Db::open(self.path("rebuilt")).unwrap())
            .unwrap();
        assert_eq!(self.read("rebuilt"), self.read("db"));
    }
}

fn machine() -> Machine {
    let mut times = spread(24, 500.0, 3);
    times[5] = f64::NAN;
    Machine::new(times, 3)
}

fn brief() -> Tuner {
    tuner(3)
        .with_strategy("random")
        .with_budget(Duration::from_millis(200))
}

#[test]
fn each_strategy_replays_and_verifies_with_and_without_limits() {
    for strategy in STRATEGIES {
        for tuner in [
            tuner(3),
            tuner(3).with_trials(9),
            brief(),
            tuner(3).with_budget(Duration::from_millis(1)),
        ] {
            let desk = Desk::new();
            desk.resume(&tuner.with_strategy(strategy), &mut machine())
                .unwrap();
            desk.assert_replays();
        }
    }
}

#[test]
fn a_run_that_started_from_a_database_verifies_without_it() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    fs::remove_file(desk.path("log")).unwrap();
    desk.resume(&brief().with_seed(4), &mut machine()).unwrap();
    assert!(desk.read("log").contains("stored:"));
    fs::remove_file(desk.path("db")).unwrap();
    desk.verify().unwrap();
}

#[test]
fn a_run_that_is_interrupted_again_and_again_ends_as_an_unbroken_one() {
    for jobs in [1, 3] {
        let (unbroken, mut whole) = (Desk::new(), machine());
        whole.jobs = jobs;
        unbroken.resume(&brief(), &mut whole).unwrap();
        let (desk, mut machine) = (Desk::new(), machine());
        machine.jobs = jobs;
        for stop in (0..whole.sampled.len()).step_by(7) {
            machine.stop_at = Some(stop);
            assert!(matches!(
                desk.resume(&brief(), &mut machine),
                Err(TuneError::Interrupted)
            ));
            desk.verify().unwrap();
        }
        machine.stop_at = None;
        desk.resume(&brief(), &mut machine).unwrap();
        assert_eq!(machine.sampled, whole.sampled);
        assert_eq!(
            (desk.read("log"), desk.read("db")),
            (unbroken.read("log"), unbroken.read("db"))
        );
        desk.assert_replays();
    }
}

#[test]
fn a_log_cut_at_any_byte_verifies_and_resumes() {
    let (desk, tuner) = (Desk::new(), tuner(3).with_budget(Duration::from_millis(12)));
    desk.resume(&tuner, &mut machine()).unwrap();
    let log = fs::read(desk.path("log")).unwrap();
    let line_ends = (0..log.len()).filter(|&at| log[at] == b'\n');
    for cut in (0..log.len()).step_by(97).chain(line_ends) {
        fs::write(desk.path("log"), &log[..cut]).unwrap();
        desk.verify().unwrap();
        assert_eq!(desk.resume(&tuner, &mut machine()).unwrap().len(), 2);
        desk.verify().unwrap();
        assert!(Replay::open(desk.path("log")).unwrap().is_finished());
    }
}

#[test]
fn a_finished_run_measures_nothing_unless_it_gets_wider_limits() {
    let (desk, mut machine) = (Desk::new(), machine());
    let trials = |outcomes: Vec<Outcome>| outcomes.iter().map(Outcome::trials).collect::<Vec<_>>();
    desk.resume(&tuner(3).with_trials(4), &mut machine).unwrap();
    let samples = machine.sampled.len();
    assert_eq!(
        trials(desk.resume(&tuner(3), &mut machine).unwrap()),
        [4, 4]
    );
    assert_eq!(machine.sampled.len(), samples);
    assert_eq!(
        trials(
            desk.resume(&tuner(3).with_trials(10), &mut machine)
                .unwrap()
        ),
        [10, 10]
    );
    assert_eq!(machine.sampled.iter().collect::<HashSet<_>>().len(), 20);
    assert_eq!(
        trials(desk.resume(&tuner(3), &mut machine).unwrap()),
        [10, 10]
    );
    desk.assert_replays();
}

#[test]
fn the_log_of_another_run_is_refused_and_left_alone() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    let log = desk.read("log");
    let refusal =
        |tuner: Tuner, mut machine| desk.resume(&tuner, &mut machine).unwrap_err().to_string();
    assert!(refusal(brief().with_seed(9), machine()).contains("its seed is 3, not 9"));
    assert!(refusal(brief().with_strategy("exhaustive"), machine()).contains("its strategy is"));
    assert!(
        refusal(brief(), Machine::new(vec![1.0; 3], 3)).contains("`simulated n=1` have changed")
    );
    assert_eq!(desk.read("log"), log);
}

#[test]
fn verifying_names_the_line_where_an_altered_log_parts_from_the_search() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    let log = fs::read_to_string(desk.path("log")).unwrap();
    let line_of = |start: &str| {
        1 + log
            .lines()
            .position(|line| line.starts_with(start))
            .unwrap()
    };
    let parting = |altered: String| {
        fs::write(desk.path("log"), altered).unwrap();
        match desk.verify() {
            Err(TuneError::Diverged { line, how, .. }) => (line, how),
            other => panic!("{other:?}"),
        }
    };
    assert_eq!(
        parting(log.replacen("Propose(trial:3,", "Propose(trial:4,", 1)).0,
        line_of("Propose(trial:3,")
    );
    assert_eq!(
        parting(log.replacen("confirmed:true", "confirmed:false", 1)).0,
        line_of("Verdict")
    );
    assert_eq!(parting(log.clone() + "Race\n").0, log.lines().count() + 1);

    // Too small a change to sway any decision.
    let sample = log
        .lines()
        .find(|line| line.starts_with("Sample(trial:9,"))
        .unwrap();
    let (whole, fraction) = sample.split_once('.').unwrap();
    let nudged = format!(
        "{whole}.{}{}",
        &fraction[..6],
        &fraction[fraction.find(',').unwrap()..]
    );
    let (line, how) = parting(log.replacen(sample, &nudged, 1));
    assert!(
        line == line_of("Verdict") && how.contains("other samples"),
        "{line}: {how}"
    );

    let older = log
        .replacen("Start((search:", "Start((search:90", 1)
        .replacen("seed:3", "seed:4", 1);
    assert!(parting(older).1.contains("from version 90"));
}

#[test]
fn a_replay_replaces_a_record_unless_that_is_from_a_later_run() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    let today = Db::open(desk.path("db"))
        .unwrap()
        .records()
        .next()
        .unwrap()
        .clone();
    let long_ago = desk.read("log").replace(",date:", ",date:2,was:");
    fs::write(desk.path("log"), long_ago).unwrap();
    for (date, expected) in [(1, 2), (3, 3), (u64::MAX, 2)] {
        let mut db = Db::default();
        db.store(today.clone().with_origin(date, 0, None)).unwrap();
        Replay::open(desk.path("log"))
            .unwrap()
            .rebuild(&mut db)
            .unwrap();
        assert_eq!(db.records().next().unwrap().date(), expected);
    }
}

#[test]
fn a_log_of_another_version_of_the_rule_is_not_resumed() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    let log = fs::read_to_string(desk.path("log")).unwrap();
    fs::write(
        desk.path("log"),
        log.replacen("rule_version:0", "rule_version:7", 1),
    )
    .unwrap();
    let refusal = desk.resume(&brief(), &mut machine()).unwrap_err();
    assert!(
        refusal.to_string().contains("another version of `"),
        "{refusal}"
    );
}

#[test]
fn the_schedules_that_are_built_at_once_are_bounded() {
    let (desk, mut machine) = (Desk::new(), Machine::new(vec![f64::NAN; 1100], 3));
    machine.jobs = usize::MAX;
    desk.resume(&tuner(3).with_strategy("exhaustive"), &mut machine)
        .unwrap();
    let log = desk.read("log");
    let lines: Vec<&str> = log.lines().collect();
    let batches = lines.split(|line| !line.starts_with("Propose"));
    assert_eq!(batches.map(<[_]>::len).max(), Some(1024));
}

#[test]
fn a_file_that_is_no_log_or_a_newer_one_is_refused_and_left_alone() {
    let desk = Desk::new();
    for (text, cause) in [
        ("my notes\n", "not a kerntune log"),
        ("KerntuneLog(version:99)\n", "format 99"),
    ] {
        fs::write(desk.path("log"), text).unwrap();
        let mut machine = machine();
        let fresh = brief().with_log(desk.path("log")).tune(
            vec![machine.task(1)],
            &mut machine,
            None,
            &mut |_| {},
        );
        for error in [
            fresh.unwrap_err(),
            desk.resume(&brief(), &mut machine).unwrap_err(),
            desk.verify().unwrap_err(),
        ] {
            assert!(error.to_string().contains(cause), "{error}");
        }
        assert_eq!(desk.read("log"), text);
    }
}

#[test]
fn a_log_that_an_editor_has_saved_reads_the_same_and_a_damaged_line_is_named() {
    let desk = Desk::new();
    desk.resume(&brief(), &mut machine()).unwrap();
    let log = fs::read_to_string(desk.path("log")).unwrap();
    fs::write(
        desk.path("log"),
        format!("\u{feff}{}\r\n", log.replace('\n', "\r\n")),
    )
    .unwrap();
    desk.assert_replays();
    fs::write(desk.path("log"), log.replacen("Open(", "Op en(", 1)).unwrap();
    let replay = Replay::open(desk.path("log")).unwrap();
    assert_eq!((replay.damage().count(), replay.records().count()), (1, 2));
    assert!(
        desk.verify()
            .unwrap_err()
            .to_string()
            .contains("log:5: this line is damaged")
    );
}

#[test]
fn a_logged_record_from_outside_its_space_is_damage() {
    let desk = Desk::new();
    for _ in 0..2 {
        let _ = fs::remove_file(desk.path("log"));
        desk.resume(&brief(), &mut machine()).unwrap();
    }
    let log = fs::read_to_string(desk.path("log")).unwrap();
    fs::write(
        desk.path("log"),
        log.replacen("schedule:\"", "schedule:\"other=1 ", 1),
    )
    .unwrap();
    assert!(matches!(
        desk.verify(),
        Err(TuneError::BadLog { line: 3, .. })
    ));
}

#[test]
fn a_new_run_replaces_the_log_of_a_finished_run_and_never_that_of_an_unfinished_one() {
    let desk = Desk::new();
    let start = |stop_at| {
        let mut machine = machine();
        machine.stop_at = stop_at;
        let tuner = brief().with_log(desk.path("log"));
        tuner.tune(vec![machine.task(1)], &mut machine, None, &mut |_| {})
    };
    start(None).unwrap();
    assert!(matches!(start(Some(9)), Err(TuneError::Interrupted)));
    let log = desk.read("log");
    for saved in [
        format!("\u{feff}{}", log.replace('\n', "\r\n")),
        log + "Samp",
    ] {
        fs::write(desk.path("log"), &saved).unwrap();
        assert!(matches!(start(None), Err(TuneError::UnfinishedLog { .. })));
        assert_eq!(desk.read("log"), saved);
    }
}

#[test]
fn a_record_names_its_log_from_the_database_s_folder() {
    let desk = Desk::new();
    let outcomes = desk.resume(&brief(), &mut machine()).unwrap();
    assert_eq!(outcomes[0].record().unwrap().log(), Some("log"));
}

#[test]
fn a_prior_that_all_workloads_share_is_logged_once() {
    let (desk, mut machine) = (Desk::new(), machine());
    let result = |id: usize| (format!("id={id}").parse().unwrap(), Some(machine.times[id]));
    let priors = vec![Prior::new((10..20).map(result))];
    let tasks = (1..=3).map(|size| machine.task(size).with_priors(priors.clone()));
    let tuner = tuner(1).with_trials(14).with_log(desk.path("log"));
    tuner
        .tune(tasks.collect(), &mut machine, None, &mut |_| {})
        .unwrap();
    assert_eq!(desk.read("log").matches("results:").count(), 1);
    desk.verify().unwrap();
}

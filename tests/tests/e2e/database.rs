//! `db list | merge | verify | prune`, and tuners that share a database.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value, json};

use crate::fixture::{KERNTUNE, Ran, SMALL, Sandbox, canonical, record};

const OTHER: &str = "pool_max shape=1x8x8x16 kernel=2";

#[test]
fn list_has_the_promised_fields() {
    let sandbox = Sandbox::new();
    sandbox.run(["db", "list"]).succeeds().says("no database");
    sandbox.store([record(SMALL)]);
    let row = &sandbox.json(["db", "--db", "kerntune.ron", "list"])[0];
    assert_eq!(
        (&row["workload"], &row["schedule"]),
        (&json!(canonical(SMALL)), &json!(record(SMALL).schedule()))
    );
    assert_eq!(
        (row.get("median_us"), &row["target"]["threads"]),
        (Some(&json!(null)), &json!(1))
    );
    assert!(sandbox.run(["db", "list"]).stdout.contains("unconfirmed"));
}

#[test]
fn no_command_drops_a_damaged_line_silently() {
    let sandbox = Sandbox::new();
    sandbox.store([record(SMALL)]);
    sandbox.write(
        "kerntune.ron",
        sandbox.read("kerntune.ron") + "(workload:\"cut",
    );
    sandbox.store([record(OTHER)]);
    for args in [
        &["lookup", OTHER, "--strict"][..],
        &["db", "list"],
        &["db", "export"],
        &["db", "merge", "kerntune.ron", "--db", "new.ron"],
    ] {
        sandbox
            .run(args)
            .succeeds()
            .says("kerntune.ron: skipped damaged line 3");
    }
    assert!(
        sandbox
            .run(["db", "verify"])
            .exits(1)
            .stdout
            .starts_with("kerntune.ron: line 3: not a record")
    );
    sandbox
        .run(["db", "prune"])
        .succeeds()
        .says("line 3")
        .says("(workload:\"cut");
    sandbox.run(["db", "verify"]).succeeds();
    assert_eq!(sandbox.json(["db", "list"]).len(), 2);
}

#[test]
fn a_merge_says_where_it_had_to_choose() {
    let (ours, theirs) = (Sandbox::new(), Sandbox::new());
    ours.store([record(SMALL).with_races(5)]);
    theirs.store([record(SMALL).with_confirmed(true), record(OTHER)]);
    ours.write("theirs.ron", theirs.read("kerntune.ron"));
    let merged = ours
        .run(["db", "merge", "theirs.ron", "--json"])
        .succeeds()
        .says("(unconfirmed, 5 races")
        .json();
    assert_eq!(merged, [json!({ "records": 2, "added": 1, "choices": 1 })]);
    assert_eq!(ours.json(["db", "list"])[0]["confirmed"], true);
}

#[test]
fn a_missing_or_foreign_file_changes_nothing() {
    let sandbox = Sandbox::new();
    sandbox.store([record(SMALL)]);
    sandbox.write("notes.txt", "my notes\n");
    let before = sandbox.read("kerntune.ron");
    sandbox
        .run(["db", "merge", "absent.ron"])
        .refuses("no database at absent.ron");
    sandbox
        .run(["db", "merge", "notes.txt"])
        .refuses("notes.txt is not a kerntune database");
    sandbox
        .run(["db", "merge", "kerntune.ron", "--db", "notes.txt"])
        .refuses("not a kerntune database");
    sandbox
        .run(["db", "prune", "--db", "absent.ron"])
        .refuses("no database");
    assert_eq!(
        (sandbox.read("kerntune.ron"), sandbox.read("notes.txt")),
        (before, "my notes\n".to_owned())
    );
}

#[test]
fn prune_from_elsewhere_is_not_misled_by_a_file_of_the_same_name() {
    let (project, elsewhere) = (Sandbox::new(), Sandbox::new());
    project.write("kernel.c", "tuned");
    let program = [
        "--knob",
        "a=1",
        "--run",
        "echo time_us={a}",
        "--source",
        "kernel.c",
    ];
    project
        .run(["tune", "copy n=1"].iter().chain(&program))
        .succeeds();
    elsewhere.write("kernel.c", "unrelated");
    let db = project.path("kerntune.ron");
    let stale =
        || elsewhere.json(["db", "prune", "--db", db.to_str().unwrap()])[0]["stale"].clone();
    assert_eq!(stale(), 0);
    project.write("kernel.c", "edited");
    assert_eq!(stale(), 1);
}

#[test]
fn a_merge_into_another_folder_still_finds_the_sources() {
    let (project, elsewhere) = (Sandbox::new(), Sandbox::new());
    project.write("kernel.sh", "echo time_us=$1");
    let program = ["--knob=a=1", "--run=sh kernel.sh {a}", "--source=kernel.sh"];
    project
        .run(["tune", "copy n=1"].iter().chain(&program))
        .succeeds();
    let tuned = project
        .read("kerntune.ron")
        .replace("fnv1a:", "later:1,fnv1a:");
    project.write("kerntune.ron", &tuned);
    std::fs::create_dir_all(project.path("shards/7")).unwrap();
    project
        .run(["db", "merge", "kerntune.ron", "--db", "shards/7/0.ron"])
        .succeeds();
    project
        .run(["db", "merge", "shards/7/0.ron", "--db", "back.ron"])
        .succeeds();
    assert_eq!(project.read("back.ron"), tuned);

    let shard = project.path("shards/7/0.ron");
    let stale =
        || elsewhere.json(["db", "prune", "--db", shard.to_str().unwrap()])[0]["stale"].clone();
    assert_eq!(stale(), 0);
    project.write("kernel.sh", "edited");
    assert_eq!(stale(), 1);
}

#[test]
fn a_database_that_cannot_be_written_is_reported_before_any_measuring() {
    let sandbox = Sandbox::new();
    sandbox
        .run(["tune", SMALL, "--db", "absent/kerntune.ron"])
        .refuses("cannot write the database absent/kerntune.ron");
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 0);
}

#[test]
fn a_wait_for_the_lock_says_so() {
    let sandbox = Sandbox::new();
    sandbox.store([record(SMALL)]);
    for args in [&["db", "prune"][..], &["lookup", SMALL]] {
        let holder = std::fs::File::open(sandbox.path("kerntune.ron")).unwrap();
        holder.lock().unwrap();
        let mut command = sandbox.command(args);
        command.stdout(Stdio::null()).stderr(Stdio::piped());
        let (mut child, mut said) = (command.spawn().unwrap(), String::new());
        let mut stderr = BufReader::new(child.stderr.take().unwrap());
        stderr.read_line(&mut said).unwrap();
        assert!(
            said.starts_with("waiting for the lock on kerntune.ron"),
            "{said}"
        );
        holder.unlock().unwrap();
        assert!(child.wait().unwrap().success());
    }
}

#[test]
#[cfg(target_os = "linux")]
fn where_there_are_no_locks_nothing_is_rewritten() {
    let (sandbox, theirs) = (Sandbox::new(), Sandbox::new());
    let no_locks =
        "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }";
    sandbox.write("no_locks.c", no_locks);
    let build = ["-shared", "-fPIC", "no_locks.c", "-o", "no_locks.so"];
    Ran::of(sandbox.program("cc").args(build)).succeeds();
    let run = |args: &[&str]| {
        Ran::of(
            sandbox
                .command(args)
                .env("LD_PRELOAD", sandbox.path("no_locks.so")),
        )
    };
    sandbox.store([record(SMALL), record(SMALL).with_races(1)]);
    theirs.store([record(SMALL), record(OTHER)]);
    sandbox.write("theirs.ron", theirs.read("kerntune.ron"));
    let before = sandbox.read("kerntune.ron");

    run(&["db", "prune"]).refuses("can't be locked");
    assert_eq!(sandbox.read("kerntune.ron"), before);
    for _ in 0..2 {
        run(&["db", "merge", "theirs.ron"])
            .succeeds()
            .says("appended");
        let new = theirs.read("kerntune.ron");
        let new = new.lines().last().unwrap();
        assert_eq!(sandbox.read("kerntune.ron"), format!("{before}{new}\n"));
    }
}

#[test]
fn a_full_disk_costs_no_record_and_the_next_write_is_clean() {
    let sandbox = Sandbox::new();
    sandbox
        .run([
            "tune",
            OTHER,
            "--trials",
            "1",
            "--db",
            "elsewhere.ron",
            "--log",
            "run.log",
        ])
        .succeeds();
    sandbox.store([record(SMALL)]);
    // The limit on a file's size stands in for the disk. It falls inside the next line.
    let before = format!("{:<499}\n", sandbox.read("kerntune.ron"));
    sandbox.write("kerntune.ron", &before);
    for args in [
        ["replay", "run.log", "--json"],
        ["db", "merge", "elsewhere.ron"],
    ] {
        let mut limited = sandbox.program("sh");
        limited
            .args([
                "-c",
                "trap '' XFSZ; ulimit -f 1; exec \"$@\"",
                "sh",
                KERNTUNE,
            ])
            .args(args);
        Ran::of(&mut limited).refuses("cannot write the database");
        assert_eq!(sandbox.read("kerntune.ron"), before);
    }
    assert!(!sandbox.path("kerntune.ron.kerntune-new").exists());
    sandbox.run(["replay", "run.log"]).succeeds();
    sandbox.run(["db", "verify"]).succeeds();
    assert_eq!(sandbox.json(["db", "list"]).len(), 2);
}

/// What one of eight tuners reported as stored. Every second one is killed some time after its first record.
fn tune_and_perhaps_die(sandbox: &Sandbox, tuner: u64) -> Vec<Value> {
    let lines = (1..=6).map(|layer| format!("pool_max shape=1x4x4x{} kernel=2", 6 * tuner + layer));
    let mut command = sandbox.command(["tune", "--trials", "2", "--json"]);
    let mut child = command
        .args(lines)
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let (mut stdout, mut printed) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    stdout.read_line(&mut printed).unwrap();
    if tuner % 2 == 1 {
        thread::sleep(Duration::from_millis(tuner * tuner));
        child.kill().unwrap();
    }
    stdout.read_to_string(&mut printed).unwrap();
    assert!(child.wait().unwrap().success() || tuner % 2 == 1);
    printed
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn eight_tuners_beside_prune_lose_no_reported_record_when_some_are_killed() {
    let (sandbox, done) = (&Sandbox::new(), AtomicBool::new(false));
    sandbox.write("kerntune.ron", "");
    let reported = thread::scope(|scope| {
        scope.spawn(|| {
            for round in (0..).take_while(|_| !done.load(Ordering::Relaxed)) {
                let mut prune = sandbox
                    .command(["db", "prune"])
                    .stdout(Stdio::null())
                    .spawn()
                    .unwrap();
                if round % 2 == 1 {
                    thread::sleep(Duration::from_millis(round % 40));
                    prune.kill().unwrap();
                }
                prune.wait().unwrap();
            }
        });
        let tuners: Vec<_> = (0..8)
            .map(|tuner| scope.spawn(move || tune_and_perhaps_die(sandbox, tuner)))
            .collect();
        let reported: Vec<_> = tuners.into_iter().map(|tuner| tuner.join()).collect();
        done.store(true, Ordering::Relaxed);
        reported
    });
    let reported: Vec<Value> = reported.into_iter().flat_map(Result::unwrap).collect();
    let stored = sandbox.json(["db", "list"]);
    assert!(reported.len() >= 4 * 6 + 4);
    for line in reported {
        assert!(
            stored.iter().any(|row| ["workload", "schedule"]
                .iter()
                .all(|&field| row[field] == line[field])),
            "{line}"
        );
    }
}

//! `db list | merge | verify | prune`, and tuners that share a database.

use serde_json::json;

use crate::fixture::{SMALL, Sandbox, canonical, record};

const OTHER: &str = "pool_max shape=1x8x8x16 kernel=2";

#[test]
fn list_has_the_promised_fields() {
    let sandbox = Sandbox::new();
    sandbox.run(["db", "list"]).succeeds().says("no records");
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

//! `trials`, and a log as a recording.

use serde_json::Value;

use crate::fixture::{Sandbox, root};
use crate::metrics::{TUNE, codec};

fn tuned() -> Sandbox {
    let sandbox = codec();
    sandbox.object(&format!(
        "{TUNE} --strategy exhaustive --minimize size --maximize rate --require 'size != 6000001'"
    ));
    sandbox
}

fn column(rows: &[Value], name: &str) -> String {
    Value::from_iter(rows.iter().map(|row| row[name].clone())).to_string()
}

#[test]
fn each_trial_has_a_row_in_every_form() {
    let sandbox = tuned();
    let rows = sandbox.json(["trials", "run.log"]);
    assert_eq!(
        column(&rows, "status"),
        r#"["unmet","ok","ok","ok","ok","crash"]"#
    );
    assert_eq!(
        column(&rows, "size"),
        "[6000001,5000001,4000001,9000000,2000001,null]"
    );
    let csv = sandbox.line("trials run.log --csv").succeeds().stdout;
    assert!(
        csv.starts_with("workload,level,status,size,rate,time_us,cpu_us,delta,exe_bytes,"),
        "{csv}"
    );
    assert!(csv.contains("\ncodec,2,ok,5000001,7.5,20,"), "{csv}");
    let table = sandbox.line("trials run.log").succeeds().stdout;
    let starts = table.lines().filter(|line| line.starts_with("codec  "));
    assert_eq!(starts.count(), 6, "{table}");

    assert_eq!(
        column(&sandbox.json(["trials", "run.log", "--top", "2"]), "level"),
        "[5,3]"
    );
    assert_eq!(
        column(&sandbox.json(["trials", "run.log", "--front"]), "level"),
        "[5,3,2]"
    );
    sandbox
        .line("trials kerntune.ron")
        .refuses("not a kerntune log");
}

#[test]
fn a_log_and_its_t4_file_serve_as_recordings() {
    let sandbox = codec();
    sandbox.object(&format!("{TUNE} --maximize rate --require 'size < 6e6'"));
    // The default breaks the requirement, and so is no pick.
    for (trials, fraction) in [(1, 0.0), (6, 1.0)] {
        let score = sandbox.object(&format!("simulate run.log --trials {trials} --runs 2"));
        assert_eq!(score["fraction_of_optimum"], fraction);
    }
    let again =
        "tune other --knob level=1..6 --run 'sh codec.sh {level}' --minimize size --trials 2";
    sandbox.object(&format!("{TUNE} --minimize size"));
    assert_eq!(
        sandbox.object(&format!("{again} --prior run.log"))["schedule"]["level"],
        5
    );

    sandbox.object(TUNE);
    sandbox.write(
        "t4.json",
        sandbox.line("trials run.log --t4").succeeds().stdout,
    );
    let score = sandbox.object("simulate t4.json --trials 1");
    assert_eq!(
        [&score["space_size"], &score["fraction_of_optimum"]],
        [6.0, 1.0]
    );
}

#[test]
fn a_log_of_the_first_release_has_trials_too() {
    let log = root().join("tests/fixtures/format-1/program.log");
    let rows = Sandbox::new().json(["trials", log.to_str().unwrap(), "--top", "9"]);
    assert_eq!(
        [column(&rows, "tile"), column(&rows, "time_us")],
        ["[4,1]", "[100,400]"]
    );
}

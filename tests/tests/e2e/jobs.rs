//! A spec file as the whole job.

use std::fs;

use crate::fixture::{SMALL, Sandbox};

const TOML: &str = r#"
workloads = ["codec n=1", "more.txt"]
run = "sh codec.sh {level} {n} {flag...}"
maximize = "rate"
minimize = "size"
require = "size > 1"
trials = 12
budget = "5m"
tags = { shell = "sh" }

[knobs]
level = [3, 2, 1]
flag = ["", "-x y"]
fast = [false, true]

[env]
FAST = "{fast}"

[metrics]
rate = 'rate is (\d+)'
"#;

const RON: &str = r#"(
    workloads: ["codec n=1", "more.txt"],
    run: "sh codec.sh {level} {n} {flag...}",
    maximize: "rate",
    minimize: ["size"],
    require: ["size > 1"],
    trials: 12,
    budget: "5m",
    tags: ["shell=sh"],
    knobs: {"level": "3,2,1", "flag": ["", "-x y"], "fast": [false, true]},
    env: ["FAST={fast}"],
    metrics: {"rate": r"rate is (\d+)"},
)"#;

fn project(name: &str, text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("in")).unwrap();
    sandbox.write(name, text);
    sandbox.write("in/more.txt", "codec n=2");
    sandbox.write("in/codec.sh", "[ $FAST = true ] && echo rate is $((9 - $1 + $#)) || echo rate is 1; echo size=$1 result=$2");
    sandbox
}

#[test]
fn a_job_runs_in_its_own_folder_for_every_command() {
    for (job, text) in [("in/job.toml", TOML), ("in/job.ron", RON)] {
        let sandbox = project(job, text);
        let mut tuned = sandbox.json(["tune", job, "--log", "here.log"]);
        tuned.sort_by_key(|line| line["workload"].to_string());
        assert_eq!(
            [&tuned[0]["workload"], &tuned[1]["workload"]],
            ["codec n=1", "codec n=2"]
        );
        assert_eq!([&tuned[1]["value"], &tuned[1]["trials"]], [11.0, 12.0]);
        assert!(sandbox.path("here.log").exists() && sandbox.path("in/kerntune.ron").exists());

        // Its budget is no part of the rule.
        sandbox.write(job, text.replace("5m", "6m"));
        let print = |format| {
            sandbox
                .line(&format!(
                    "lookup {job} 'codec n=2' --strict --format {format}"
                ))
                .succeeds()
                .stdout
        };
        assert_eq!(print("defines"), "-Dlevel=2 -Dflag='-x y' -Dfast=1\n");
        assert_eq!(print("env"), "level=2\nflag='-x y'\nfast=true\nFAST=true\n");
        sandbox
            .line(&format!("lookup {job} --format env"))
            .refuses("takes one workload");
        assert_eq!(
            sandbox.object(&format!("space {job} 'codec n=1' --count"))["space_size"],
            12
        );
        assert_eq!(
            sandbox.object(&format!("check {job} 'codec n=1'"))["checked"],
            12
        );
        assert_eq!(
            sandbox.object(&format!("bench {job} 'codec n=1' --budget 1ms"))["match"],
            "exact"
        );

        let other = sandbox.object(&format!(
            "tune {job} 'codec n=3' --trials 1 --minimize size --db mine.ron"
        ));
        assert_eq!([&other["value"], &other["trials"]], [3.0, 1.0]);
        assert!(sandbox.path("mine.ron").exists());
    }
}

#[test]
fn spec_stays_in_the_working_directory() {
    let sandbox = project("in/job.toml", TOML);
    sandbox.write("codec.sh", "echo rate is 77 size=5");
    assert_eq!(
        sandbox.object("tune 'codec n=1' --spec in/job.toml --trials 1")["value"],
        77.0
    );
    assert!(sandbox.path("kerntune.ron").exists());
}

#[test]
fn a_job_may_have_built_in_workloads_or_none() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "layers.toml",
        format!("workloads = '{SMALL}'\ntrials = 1\ndb = 'layers.ron'"),
    );
    assert_eq!(sandbox.object("tune layers.toml")["trials"], 1);
    assert!(sandbox.path("layers.ron").exists());
    sandbox.write(
        "my-tool.toml",
        "\u{feff}knobs = 'k=2,1'\r\nrun = 'echo size={k}'\r\nminimize = 'size'\r\n",
    );
    assert_eq!(sandbox.object("tune my-tool.toml")["workload"], "my_tool");
}

#[test]
fn a_mistake_in_a_job_names_its_place() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("run = 'true'\nbudgit = '5s'", "unknown field `budgit`"),
        ("run = 'true'\nbudget = 30", "write a time such as"),
        ("run = 'true'\ntrials = 0", "nonzero"),
        ("run = 'true'\nwhere = 5", "a string or a list of strings"),
    ] {
        sandbox.write("job.toml", text);
        sandbox
            .line("tune job.toml")
            .refuses(cause)
            .says("job.toml")
            .says("line 2");
    }
    sandbox.line("tune none.toml").refuses("none.toml");
}

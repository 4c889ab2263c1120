//! Metrics, objectives and requirements of a user's program.

use serde_json::json;

use crate::fixture::Sandbox;

/// A higher level is slower, and gives a smaller size. Level 4 does neither well.
pub(crate) fn codec() -> Sandbox {
    let sandbox = Sandbox::new();
    let script = "[ $1 = 6 ] && exit 1
        [ $1 = 4 ] && echo time_us=90 size=9000000 rate=1.5 && exit
        echo level=$1 time_us=$(($1 * 10)) size=$((7000001 - $1 * 1000000)) rate=$((9 - $1)).5 delta=$(($1 * $1 - 6 * $1))";
    sandbox.write("codec.sh", script);
    sandbox
}

pub(crate) const TUNE: &str =
    "tune codec --knob level=1..6 --run 'sh codec.sh {level}' --log run.log";

#[test]
fn each_objective_has_its_own_winner_and_its_own_record() {
    let sandbox = codec();
    for (flags, level, value) in [
        ("--minimize size", 5, 2_000_001.0),
        ("--maximize rate", 1, 8.5),
        ("--maximize size", 4, 9e6),
    ] {
        let tuned = sandbox.object(&format!("{TUNE} {flags}"));
        assert_eq!(
            [&tuned["schedule"]["level"], &tuned["value"]],
            [&json!(level), &json!(value)]
        );
        assert_eq!(
            tuned["metrics"][tuned["objective"].as_str().unwrap()],
            value
        );
        assert_eq!(tuned["confirmed"], true);
        // A figure that never varies is taken once or twice.
        let rows = sandbox.json(["trials", "run.log"]);
        assert!(
            rows.iter().all(|row| row["samples"].as_u64() <= Some(2)),
            "{rows:?}"
        );
        sandbox
            .line("replay run.log --verify --db again.ron")
            .succeeds();
    }
    assert!(
        sandbox
            .read("kerntune.ron")
            .starts_with("KerntuneDatabase(format:2)")
    );
    assert_eq!(
        sandbox.object("lookup codec --minimize size")["schedule"]["level"],
        5
    );
    let for_time = sandbox.object("lookup codec");
    assert_eq!(
        [&for_time["match"], &for_time["reason"]],
        ["default", "tuned for another objective"]
    );
    let listed = sandbox.line("db list").succeeds().stdout;
    assert!(
        listed.contains("minimize size") && listed.contains("2000001") && listed.contains("8.500"),
        "{listed}"
    );
}

#[test]
fn a_value_may_be_below_zero() {
    let sandbox = codec();
    let tuned = sandbox.object(&format!("{TUNE} --minimize delta"));
    assert_eq!(
        [
            &tuned["schedule"]["level"],
            &tuned["value"],
            &tuned["default_value"],
            &tuned["gain"],
            &tuned["failed"]
        ],
        [
            &json!(3),
            &json!(-9.0),
            &json!(-5.0),
            &json!(null),
            &json!(2)
        ]
    );
}

#[test]
fn the_winner_meets_the_requirement_and_a_new_one_is_heeded() {
    let sandbox = codec();
    for (limit, level, unmet) in [("5.5e6", 2, 2), ("4.5e6", 3, 3)] {
        let tuned = sandbox.object(&format!("{TUNE} --require 'size < {limit}'"));
        assert_eq!(
            [
                &tuned["schedule"]["level"],
                &tuned["unmet"],
                &tuned["failed"]
            ],
            [level, unmet, 1]
        );
        assert_eq!(tuned["objective"], "time_us");
    }
    sandbox
        .line(&format!("{TUNE} --require 'size < 5'"))
        .exits(1)
        .says("meets --require");
    sandbox
        .line(&format!("{TUNE} --require 'size <'"))
        .refuses("in a requirement");
    sandbox
        .line(&format!("{TUNE} --minimize sise"))
        .exits(1)
        .says("no number for `sise`, only for time_us, ");
    sandbox
        .line("tune 'pool_max shape=1x4x4x4 kernel=2' --minimize size")
        .refuses("cannot minimize size");
}

#[test]
fn of_several_objectives_the_first_that_was_typed_is_stored() {
    let sandbox = codec();
    for (flags, level) in [
        ("--maximize rate --minimize size", 1),
        ("--minimize size --maximize rate", 5),
    ] {
        assert_eq!(
            sandbox.object(&format!("{TUNE} {flags}"))["schedule"]["level"],
            level
        );
    }
}

#[test]
fn a_pattern_and_a_path_read_other_output() {
    let sandbox = Sandbox::new();
    let script = r#"echo "Throughput: $1.25 GB/s" >&2
        printf '{\n "benchmarks": [\n  {"name": "a", "real_time": 1},\n  {"name": "b", "real_time": %d}\n ]\n}\n' $((6000 / $1))"#;
    sandbox.write("bench.sh", script);
    let tune = "tune bench --knob k=1..3 --run 'sh bench.sh {k}'";
    let tuned = sandbox.object(&format!(
        r"{tune} --metric 'rate=put: (\S+)' --metric 'time_ns=$.benchmarks[1].real_time'"
    ));
    assert_eq!(
        [&tuned["median_us"], &tuned["metrics"]["rate"]],
        [2.0, 3.25]
    );
    assert_eq!(tuned["timed_by"], "program");
    sandbox
        .line(&format!("{tune} --metric 'time_ms=took (.*)'"))
        .exits(1)
        .says("--metric time_ms found no number");
    sandbox
        .line(&format!("{tune} --metric 'rate=[0-9]+'"))
        .refuses("put brackets around the number");
}

#[test]
fn the_system_s_figures_are_always_there() {
    let sandbox = Sandbox::new();
    let source = "#include <stdlib.h>\n#include <unistd.h>
        volatile char table[MB * 1000] = {1};
        int main(void) { volatile char *bytes = malloc(MB << 20);
            for (int at = 0; at < MB << 20; at += 512) bytes[at] = 1;
            usleep(30000); return 0; }";
    sandbox.write("k.c", source);
    let tune = "tune k --knob MB=96,16 --build 'cc {defines} k.c -o {exe}' --run {exe} --minimize exe_bytes --log run.log";
    assert_eq!(sandbox.object(tune)["schedule"]["MB"], 16);
    for row in sandbox.json(["trials", "run.log"]) {
        let figure = |name: &str| row[name].as_f64().unwrap();
        assert!(
            (0.0..6.0).contains(&(figure("peak_bytes") / 1048576.0 - figure("MB"))),
            "{row}"
        );
        assert!(
            (0.0..80.0).contains(&(figure("exe_bytes") / 1000.0 - figure("MB"))),
            "{row}"
        );
        assert!(
            figure("cpu_us") > 0.0 && figure("cpu_us") + 25e3 < figure("wall_us"),
            "{row}"
        );
    }
}

#[test]
fn two_databases_or_two_programs_are_compared_on_the_objective() {
    let sandbox = codec();
    sandbox.object(&format!(
        "{TUNE} --db old.ron --minimize size --where 'level < 3'"
    ));
    sandbox.object(&format!("{TUNE} --db new.ron --minimize size"));
    let compare = "compare old.ron new.ron --minimize size --run 'sh codec.sh {level}'";
    let row = sandbox.object(compare);
    assert_eq!(
        [&row["verdict"], &row["diff_percent"], &row["before_us"]],
        [&json!("faster"), &json!(-60.0), &json!(null)]
    );
    let programs = "compare codec --before 'sh codec.sh 1' --after 'sh codec.sh 2' --maximize rate --fail-on slower";
    assert!(sandbox.line(programs).exits(1).stdout.contains("worse"));
}

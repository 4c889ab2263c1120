//! `db export`, with the C header compiled and run.
#![cfg(unix)]

use kerntune_db::{Definition, Estimate, Record, Target, Workload};
use kerntune_space::{Knob, Schedule, Space};

use crate::fixture::{Ran, SMALL, Sandbox, canonical, record};

/// Text that would end a C string or comment, form a trigraph, or start a formula.
const AWKWARD: &str = "=a\"b\\ */ ??/ é,@";

const ASKER: &str = r#"
#include <stdio.h>
#include "schedules.h"
int main(int count, char **lines) {
    static const char *const matches[] = {"exact", "range", "nearest", "default", "unknown"};
    for (int i = 1; i < count; i++) {
        kerntune_found found = kerntune_lookup(lines[i]);
        printf("%s %s\n", matches[found.match], found.index < 0 ? "" : found.schedule);
    }
    return 0;
}
"#;

fn tuned(line: &str, schedule: [(&str, &str); 3], target: Target) -> Record {
    let workload = Workload::custom(line).unwrap();
    let [m, n] = [0, 1].map(|key| *workload.extents()[key].start() as i64);
    let space = Space::builder()
        .constant("m", m)
        .constant("n", n)
        .knob(Knob::new("tile", [4, 8, 16, 32, 64]))
        .knob(Knob::new("order", ["ij", AWKWARD]))
        .knob(Knob::new("scale", ["0.5", "08"]))
        .condition("tile == 4 or (n % tile == 0 and -m // tile < -1)")
        .condition("order == 'ij' or 4096 / (m - 96) ** 2 <= tile * scale");
    let record = Record::new(workload, target, schedule.into_iter().collect());
    record.with_definition(Definition::new(space.build().unwrap()))
}

fn sandbox() -> Sandbox {
    let (sandbox, host) = (Sandbox::new(), Target::host());
    let schedule = |tile, order, scale| [("tile", tile), ("order", order), ("scale", scale)];
    sandbox.store([
        tuned(
            "copy m=1024 n=1024",
            schedule("64", "ij", "0.5"),
            host.clone(),
        ),
        tuned(
            "copy m=64 n=256",
            schedule("16", AWKWARD, "08"),
            host.clone(),
        ),
        tuned(
            "copy m=200..300 n=64",
            schedule("32", "ij", "08"),
            host.clone(),
        ),
        tuned(
            "copy m=40 n=40",
            schedule("8", "ij", "0.5"),
            host.clone().with_cpu("Another"),
        ),
        tuned(
            "copy m=96 n=96",
            schedule("8", "ij", "08"),
            host.clone().with_tag(AWKWARD, "1"),
        ),
        record(SMALL)
            .with_time(Estimate::new(2.5, Some((2.0, 3.0))))
            .with_origin(0, 1, Some(AWKWARD.into())),
        record("depthwise_conv shape=1x20..30x20..30x16 kernel=3 pad=1"),
    ]);
    sandbox
}

fn export_header(sandbox: &Sandbox, more: &[&str]) {
    let header = sandbox
        .run(["db", "export", "--format", "c"].iter().chain(more))
        .succeeds()
        .stdout;
    sandbox.write("schedules.h", header);
}

fn compile_and_run(sandbox: &Sandbox, source: &str, args: &[String]) -> String {
    sandbox.write("main.c", source);
    let mut cc = sandbox.program("cc");
    cc.args([
        "-std=c99",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "main.c",
        "-o",
        "main",
        "-lm",
    ]);
    Ran::of(&mut cc).succeeds();
    Ran::of(sandbox.program(sandbox.path("main")).args(args))
        .succeeds()
        .stdout
}

#[test]
fn dense_records_export_in_every_format() {
    const CONV: &str = "nn:conv shape=1x6x6x8 filters=16 kernel=3 pad=1 activation=relu";
    let (sandbox, matmul) = (Sandbox::new(), "nn:matmul shape=1..8x32 n=48");
    let records = [record(CONV), record(matmul)];
    sandbox.store(records.clone());
    let csv = sandbox.run(["db", "export", "--format", "csv"]).stdout;
    for (record, row) in records.iter().zip(sandbox.json(["db", "export"])) {
        assert_eq!(row["schedule"], serde_json::json!(record.schedule()));
        assert!(csv.contains(&format!("{},{},", record.workload(), record.schedule())));
    }

    export_header(&sandbox, &[]);
    let asked = [
        CONV,
        "nn:matmul shape=5x32 n=48",
        "nn:matmul shape=9x32 n=48",
    ];
    let [conv, matmul] = records.each_ref().map(Record::schedule);
    assert_eq!(
        compile_and_run(&sandbox, ASKER, &asked.map(canonical)),
        format!("exact {conv}\nrange {matmul}\nunknown \n")
    );
    assert!(
        sandbox
            .read("schedules.h")
            .contains("#define KERNTUNE_SCHEDULES_nn_conv(X)")
    );
}

#[test]
fn the_c_header_answers_as_lookup_does() {
    let (sandbox, listed) = (sandbox(), "depthwise_conv shape=1x7x7x16 kernel=5");
    export_header(&sandbox, &[listed]);
    let sizes = [1, 17, 40, 48, 64, 96, 200, 256, 300, 301, 1000, 1024, 4096];
    let mut lines: Vec<_> = sizes
        .iter()
        .flat_map(|m| sizes.map(|n| format!("Copy  N={n} m={m}")))
        .collect();
    lines.extend(
        [
            SMALL,
            listed,
            "depthwise_conv shape=1x21x30x16 kernel=3 pad=1",
        ]
        .map(canonical),
    );

    let expected = sandbox.json(
        ["lookup"]
            .into_iter()
            .chain(lines.iter().map(String::as_str)),
    );
    let answers = compile_and_run(&sandbox, ASKER, &lines);
    assert_eq!(answers.lines().count(), expected.len());
    for (answer, expected) in answers.lines().zip(&expected) {
        let (kind, schedule) = answer.split_once(' ').unwrap();
        let schedule = serde_json::to_value(schedule.parse::<Schedule>().unwrap()).unwrap();
        assert_eq!(
            (&kind.into(), &schedule),
            (&expected["match"], &expected["schedule"]),
            "{}",
            expected["workload"]
        );
    }
    assert!(
        ["exact", "range", "nearest", "default"]
            .iter()
            .all(|kind| answers.contains(kind))
    );

    let strangers = [
        "",
        "copy",
        "copy m=1",
        "copy m=1 n",
        "depthwise_conv shape=1x8x8x16 kernel=3x3 pad=1",
    ]
    .map(String::from);
    assert_eq!(
        compile_and_run(&sandbox, ASKER, &strangers),
        "unknown \n".repeat(strangers.len())
    );
}

#[test]
fn the_c_macro_lists_each_schedule_once_with_its_values() {
    let sandbox = sandbox();
    export_header(&sandbox, &[]);
    let source = r#"
        #include <stdio.h>
        #include "schedules.h"
        #define SHOW(index, tile, order, scale) printf("%d %s %g\n", tile, order, (double)scale);
        int main(void) { KERNTUNE_SCHEDULES_copy(SHOW) return 0; }
    "#;
    let output = compile_and_run(&sandbox, source, &[]);
    let mut rows: Vec<_> = output.lines().collect();
    rows.sort_unstable();
    assert_eq!(
        rows,
        [
            &format!("16 {AWKWARD} 8"),
            "32 ij 8",
            "4 ij 0.5",
            "64 ij 0.5",
            "8 ij 0.5"
        ]
    );
}

#[test]
fn an_empty_database_exports_a_header_that_compiles() {
    let sandbox = Sandbox::new();
    sandbox.write("kerntune.ron", "");
    export_header(&sandbox, &[]);
    assert_eq!(
        compile_and_run(&sandbox, ASKER, &[SMALL.into()]),
        "unknown \n"
    );
}

#[test]
fn csv_keeps_text_as_text_and_json_is_the_list() {
    let sandbox = sandbox();
    let table = sandbox
        .run(["db", "export", "--format", "csv"])
        .succeeds()
        .stdout;
    let row = table
        .lines()
        .find(|row| row.contains(&canonical(SMALL)))
        .unwrap();
    assert!(
        row.contains(",2.5,2.0,3.0,")
            && row.ends_with(&format!(
                ",\"'{}\",time_us,false,2.5",
                AWKWARD.replace('"', "\"\"")
            )),
        "{row}"
    );
    assert_eq!(
        sandbox.run(["db", "export", "--format", "json"]).json(),
        sandbox.json(["db", "list"])
    );
}

#[test]
#[ignore = "needs a C++ compiler, which .ci/setup/debian.sh installs"]
fn cpp_instantiates_a_template_for_each_schedule() {
    let sandbox = sandbox();
    export_header(&sandbox, &[]);
    let source = r#"
        #include "schedules.h"
        template <int Tile> int copy() { return Tile; }
        int main() {
            switch (kerntune_lookup("copy m=2048 n=2048").index) {
        #define CASE(index, tile, order, scale) case index: return copy<tile>();
                KERNTUNE_SCHEDULES_copy(CASE)
            }
        }
    "#;
    sandbox.write("main.cpp", source);
    let flags = [
        "-std=c++11",
        "-O2",
        "-ffast-math",
        "-Wall",
        "-Wextra",
        "-Werror",
        "-pedantic",
        "main.cpp",
        "-o",
        "main",
    ];
    Ran::of(sandbox.program("c++").args(flags)).succeeds();
    Ran::of(&mut sandbox.program(sandbox.path("main"))).exits(64);
}

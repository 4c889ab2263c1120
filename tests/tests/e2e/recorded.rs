//! `simulate` and `--prior`, on a made-up recording in each format, and on the real ones.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::fixture::{Sandbox, root};

/// A bowl around `x=13 y=4`. The first schedule takes 161, and some at the edge fail.
fn rows() -> impl Iterator<Item = (i32, i32, Option<i32>)> {
    let row = |x: i32, y: i32| {
        (
            x,
            y,
            (y > 0 || x < 9).then(|| 1 + (x - 13).pow(2) + (y - 4).pow(2)),
        )
    };
    (1..=20).flat_map(move |x| (0..10).map(move |y| row(x, y)))
}

fn table() -> String {
    let line = |(x, y, time): (_, _, Option<i32>)| {
        format!(
            "{x},{y},{}\n",
            time.map_or("failed".into(), |time| format!("{time}.0"))
        )
    };
    "x,use_y,time\n".to_owned() + &rows().map(line).collect::<String>()
}

fn with_every_format() -> (Sandbox, Vec<&'static str>) {
    let time = |time: Option<i32>| time.map_or(json!("RuntimeFailedConfig"), Value::from);
    let cache: serde_json::Map<_, _> = rows()
        .map(|(x, y, t)| {
            (
                format!("{x},{y}"),
                json!({"x": x, "use_y": y, "time": time(t), "times": [0.1]}),
            )
        })
        .collect();
    let t4 = rows().map(|(x, y, t)| {
        let invalidity = if t.is_some() { "correct" } else { "runtime" };
        json!({"configuration": {"x": x, "use_y": y}, "invalidity": invalidity, "measurements": [{"name": "time", "value": time(t)}]})
    });
    let ktt = rows().map(|(x, y, t)| {
        let status = if t.is_some() { "Ok" } else { "ComputationFailed" };
        let knobs = json!([{"Name": "X", "Value": x}, {"Name": "Y", "Value": y}, {"Name": "WIDTH", "Value": 64}]);
        json!({"Configuration": knobs, "Status": status, "TotalDuration": t.unwrap_or(0)})
    });
    let cache = format!(
        r#"{{"tune_params_keys": ["x", "use_y"], "cache": {}}}"#,
        json!(cache)
    );
    let saved = format!(
        "\u{feff}Our results;;\n\n{};;\n",
        table().replace(',', ";").replace('.', ",")
    );
    let files = [
        ("open.json", format!("{},", &cache[..cache.len() - 2])),
        ("cache.json", cache),
        (
            "t4.json",
            json!({"results": t4.collect::<Vec<_>>()}).to_string(),
        ),
        (
            "ktt.json",
            json!({"Results": ktt.collect::<Vec<_>>()}).to_string(),
        ),
        ("table.csv", table()),
        ("saved.csv", saved.replace('\n', "\r\n")),
    ];
    let sandbox = Sandbox::new();
    files
        .iter()
        .for_each(|(name, text)| sandbox.write(name, text));
    sandbox.write(
        "table.gz",
        Command::new("gzip")
            .arg("-c")
            .arg(sandbox.path("table.csv"))
            .output()
            .unwrap()
            .stdout,
    );
    (
        sandbox,
        files
            .iter()
            .map(|(name, _)| *name)
            .chain(["table.gz"])
            .collect(),
    )
}

fn fraction(sandbox: &Sandbox, args: &[&str]) -> f64 {
    sandbox.json([&["simulate"], args].concat())[0]["fraction_of_optimum"]
        .as_f64()
        .unwrap()
}

#[test]
fn every_format_reads_alike_as_a_space_and_as_a_prior() {
    let (sandbox, files) = with_every_format();
    for file in files {
        assert_eq!(
            fraction(&sandbox, &[file, "--trials", "1", "--runs", "1"]),
            1.0 / 161.0,
            "{file}"
        );
        assert_eq!(
            fraction(
                &sandbox,
                &[
                    file,
                    "--trials",
                    "200",
                    "--runs",
                    "1",
                    "--strategy",
                    "exhaustive"
                ]
            ),
            1.0,
            "{file}"
        );
        assert_eq!(
            fraction(
                &sandbox,
                &["table.csv", "--trials", "3", "--runs", "1", "--prior", file]
            ),
            1.0,
            "{file}"
        );
    }
}

#[test]
fn tune_starts_from_a_prior() {
    let sandbox = Sandbox::new();
    sandbox.write("table.csv", table());
    let run =
        "sh -c 'echo time_us=$((1 + ({x} - 13) * ({x} - 13) + ({use_y} - 4) * ({use_y} - 4)))'";
    let args = [
        "tune",
        "mine",
        "--knob",
        "x=1..40",
        "--knob",
        "use_y=0..9",
        "--run",
        run,
        "--trials",
        "3",
        "--seed",
        "1",
    ];
    let line = &sandbox.json(
        args.into_iter()
            .chain(["--prior", "table.csv", "--log", "log.ron"]),
    )[0];
    assert_eq!(line["schedule"], json!({"x": 13, "use_y": 4}));
    sandbox
        .run(["replay", "log.ron", "--db", "again.ron", "--verify"])
        .succeeds();
    sandbox.write("other.csv", "z,time\n1,2\n");
    sandbox
        .run(args.into_iter().chain(["--prior", "other.csv"]))
        .succeeds()
        .says("other.csv is ignored");
}

#[test]
fn a_bad_recording_is_refused_with_its_place() {
    let sandbox = Sandbox::new();
    for (text, cause) in [
        ("a,time\n1,2\n2,3 ms\n", "line 3: the time `3 ms`"),
        ("a,b,time\n1,1,2\n2,,3\n", "line 3: `b` has no value"),
        ("a,a,time\n1,1,2\n", "two knobs are named `a`"),
        ("a,time\n1,2\n#DIV/0!,3\n", "line 3: `a` has no value"),
        ("1,2\n3,4\n", "row of headings"),
        ("a,time\n1,0\n", "no schedule with a time"),
        (
            r#"{"results": [{"configuration": {"a": 1}}, {"configuration": {}}]}"#,
            "result 2: it has no value for `a`",
        ),
        (r#"{"Results": ["#, "line 1"),
        ("{}", "no Kernel Tuner cache"),
    ] {
        sandbox.write("bad", text);
        sandbox
            .run(["simulate", "bad"])
            .refuses(cause)
            .says("bad: ");
    }
}

#[test]
fn a_decimal_in_json_keeps_its_last_digit() {
    let sandbox = Sandbox::new();
    let knob = r#"{"Name": "scale", "Values": [92253372136847.53]}"#;
    sandbox.write(
        "t1.json",
        format!(r#"{{"ConfigurationSpace": {{"TuningParameters": [{knob}]}}}}"#),
    );
    let listed = sandbox.run(["space", "--spec", "t1.json", "--list"]);
    assert_eq!(listed.succeeds().stdout, "scale=92253372136847.53\n");
}

#[test]
#[ignore = "needs ../shared/recorded"]
fn the_real_recordings_and_their_t1_files_have_the_published_sizes() {
    let sandbox = Sandbox::new();
    let sizes = [
        ("convolution", 6768),
        ("convolution_milo", 4362),
        ("gemm", 17956),
        ("pnpoly", 4092),
    ];
    let mut checked = 0;
    for entry in fs::read_dir(root().join("../shared/recorded")).unwrap() {
        let path = entry.unwrap().path();
        let (name, path) = (
            path.file_name().unwrap().to_str().unwrap(),
            path.to_str().unwrap(),
        );
        let Some((_, size)) = sizes
            .iter()
            .find(|(kernel, _)| name.split(['-', '.']).next() == Some(kernel))
        else {
            continue;
        };
        let args = match name.ends_with(".t1.json") {
            true => vec!["space", "--spec", path],
            false => vec!["simulate", path, "--trials", "10", "--runs", "1"],
        };
        assert_eq!(sandbox.json(args)[0]["space_size"], *size, "{name}");
        checked += 1;
    }
    assert_eq!(checked, 14);
}

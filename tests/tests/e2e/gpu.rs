//! `--device gpu`. Mesa's software device will do for the tests that need one.

use std::fs;

use npyz::{NpyFile, WriteOptions, WriterBuilder};
use serde_json::json;

use crate::fixture::{Ran, Sandbox};
#[cfg(unix)]
use crate::worker::assert_a_crash_or_a_hang_costs_one_trial;

const SUM: &str = "reduce_sum shape=64x130 axes=0";

fn on_gpu<'a>(args: &[&'a str]) -> Vec<&'a str> {
    [args, &["--device", "gpu"]].concat()
}

#[test]
#[cfg(target_os = "linux")]
fn with_no_adapter_the_error_says_what_to_install() {
    let sandbox = Sandbox::new();
    for command in ["tune", "bench", "check", "space", "lookup"] {
        let mut command = sandbox.command(on_gpu(&[command, SUM]));
        // The Vulkan loader reads these for its list of drivers.
        command.envs(
            ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, sandbox.path("none.json"))),
        );
        Ran::of(&mut command)
            .refuses("found no GPU")
            .says("mesa-vulkan-drivers");
    }
    assert!(!sandbox.path("kerntune.ron").exists());
}

#[test]
#[ignore = "needs a Vulkan device"]
fn a_workload_with_no_kernel_or_an_unknown_adapter_is_refused() {
    let sandbox = Sandbox::new();
    let run = ["run", "--input", "x.npy", "--output", "y.npy"];
    for command in [&["tune"][..], &["bench"], &["check"], &["space"], &run] {
        let args = on_gpu(&[command, &["reduce_sum dtype=i8 shape=9"]].concat());
        sandbox
            .run(args)
            .refuses("not supported on the GPU")
            .says("f32 and f16");
    }
    let mut command = sandbox.command(on_gpu(&["space", SUM]));
    Ran::of(command.env("WGPU_ADAPTER_NAME", "abacus")).refuses("the adapters are");
}

#[test]
#[ignore = "needs a Vulkan device"]
fn what_is_tuned_is_looked_up_timed_and_replayed_and_answers_for_no_other_device() {
    let sandbox = Sandbox::new();
    let lines = [
        SUM,
        "reduce_mean dtype=f16 shape=9..40x33..70 axes=1",
        "pool_max shape=1x8x8x8 kernel=3",
    ];
    let with = |args: &[&'static str]| on_gpu(&[args, &lines].concat());
    let tuned = sandbox.json(with(&["tune", "--trials", "3", "--log", "run.log"]));
    let (found, timed) = (
        sandbox.json(with(&["lookup", "--strict"])),
        sandbox.json(with(&["bench", "--budget", "10ms"])),
    );
    assert_eq!(tuned.len(), lines.len());
    for ((tuned, found), timed) in tuned.iter().zip(found).zip(timed) {
        assert_eq!(
            (&tuned["failed"], &tuned["schedule"]),
            (&json!(0), &found["schedule"])
        );
        assert!(
            timed["match"] == "exact" && timed["median_us"].as_f64() > Some(0.0),
            "{timed}"
        );
    }
    let cold = sandbox
        .json(on_gpu(&[
            "bench", SUM, "--cache", "cold", "--budget", "1ms",
        ]))
        .remove(0);
    assert!(
        cold["match"] == "default" && cold["median_us"].as_f64() > Some(0.0),
        "{cold}"
    );
    sandbox.run(with(&["check", "--sample", "2"])).succeeds();
    sandbox
        .run(["replay", "run.log", "--verify", "--db", "again.ron"])
        .succeeds();
    assert_eq!(sandbox.read("again.ron"), sandbox.read("kerntune.ron"));
    sandbox.run(["db", "verify"]).succeeds();
    sandbox
        .run(["report", "run.log", "--output", "report.html"])
        .succeeds();
    assert_eq!(sandbox.json(["lookup", SUM])[0]["match"], "default");

    let gpu = sandbox.json(["db", "list"]).remove(0)["target"]["gpu"].take();
    assert!(
        gpu["adapter"].is_string() && gpu["driver"].is_string(),
        "{gpu}"
    );
    let is_software = gpu["software"] == true;
    assert_eq!(
        sandbox
            .run(on_gpu(&["lookup", SUM]))
            .stderr
            .contains("software adapter"),
        is_software
    );
    let [this, other] = [is_software, !is_software].map(|kind| format!("software:{kind}"));
    sandbox.write(
        "kerntune.ron",
        sandbox.read("again.ron").replace(&this, &other),
    );
    assert_eq!(
        sandbox.json(on_gpu(&["lookup", SUM]))[0]["match"],
        "default"
    );
}

#[test]
#[ignore = "needs a Vulkan device"]
fn run_computes_from_files() {
    let sandbox = Sandbox::new();
    for (name, shape, values) in [
        ("x.npy", &[1, 1, 3, 1][..], &[1f32, 2.0, 3.0][..]),
        ("w.npy", &[1, 2, 1], &[10.0, 1.0]),
        ("b.npy", &[1], &[0.5]),
    ] {
        let file = fs::File::create(sandbox.path(name)).unwrap();
        let mut writer = WriteOptions::new()
            .default_dtype()
            .shape(shape)
            .writer(file)
            .begin_nd()
            .unwrap();
        writer.extend(values.iter().copied()).unwrap();
        writer.finish().unwrap();
    }
    for (args, expected) in [
        (&["reduce_mean shape=1x1x3x1 axes=2 add=1"][..], &[3f32][..]),
        (
            &[
                "depthwise_conv shape=1x1x3x1 kernel=1x2",
                "--weights",
                "w.npy",
                "--bias",
                "b.npy",
            ],
            &[12.5, 23.5],
        ),
    ] {
        sandbox
            .run(on_gpu(
                &[&["run", "--input", "x.npy", "--output", "y.npy"], args].concat(),
            ))
            .succeeds();
        let output = NpyFile::new(fs::File::open(sandbox.path("y.npy")).unwrap()).unwrap();
        assert_eq!(output.into_vec::<f32>().unwrap(), expected);
    }
}

#[test]
#[cfg(unix)]
#[ignore = "needs a Vulkan device"]
fn losing_the_device_or_a_hang_costs_one_trial() {
    assert_a_crash_or_a_hang_costs_one_trial(&on_gpu(&[SUM]));
}

//! Workloads from ONNX models.

#[path = "../../../graph/tests/models/writer.rs"]
mod writer;

use std::process::Command;

use kerntune_space::Workload;

use crate::fixture::{Ran, Sandbox, canonical, root};
use writer::Model;

fn read(file: impl AsRef<[u8]>, flags: &[&str]) -> Ran {
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", file);
    sandbox.run(["workloads", "model.onnx"].iter().chain(flags))
}

#[track_caller]
fn assert_finds(model: &Model, flags: &[&str], expected: &[&str]) -> Ran {
    let ran = read(model.file(), flags).succeeds();
    let expected: Vec<_> = expected.iter().map(|line| canonical(line)).collect();
    assert_eq!(
        ran.stdout.lines().collect::<Vec<_>>(),
        expected,
        "{}",
        ran.stderr
    );
    ran
}

fn network() -> Model {
    Model::new(
        "input x batch,3,32,30; weights stem 8,3,3,3; weights w 16,1,3,3; scalar six 6; list axes -1,-2
        Conv x,stem a strides=2,2 pads=1,1,1,1
        Conv a,w b group=8 strides=2,2 auto_pad=SAME_UPPER; Clip b,,six c
        MaxPool c d kernel_shape=3,3 strides=2,2 ceil_mode=1; GlobalAveragePool d e; ReduceMean d,axes f",
    )
}

#[test]
fn each_covered_node_becomes_a_workload_in_the_chosen_layout() {
    let expected = [
        "nn:conv shape=2x32x30x3 filters=8 kernel=3 stride=2 pad=1",
        "depthwise_conv shape=2x16x15x8 kernel=3 stride=2 pad=0,1,1,1 multiplier=2 clamp=-inf,6",
        "pool_max shape=2x8x8x16 kernel=3 stride=2 ceil=true",
        "adaptive_pool_avg shape=2x4x4x16 out=1",
        "reduce_mean shape=2x4x4x16 axes=1,2",
    ];
    assert_finds(&network(), &["--dim", "batch=2"], &expected)
        .says("model.onnx: a rule covers 6 of 6 nodes");
    let expected = [
        "nn:conv layout=nchw shape=1x3x32x30 filters=8 kernel=3 stride=2 pad=1",
        "depthwise_conv layout=nchw shape=1x8x16x15 kernel=3 stride=2 pad=0,1,1,1 multiplier=2 clamp=-inf,6",
        "pool_max layout=nchw shape=1x16x8x8 kernel=3 stride=2 ceil=true",
        "adaptive_pool_avg layout=nchw shape=1x16x4x4 out=1",
        "reduce_mean shape=1x16x4x4 axes=2,3",
    ];
    assert_finds(
        &network(),
        &["--dim", "batch=1", "--layout", "nchw"],
        &expected,
    );
}

#[test]
fn tuning_a_model_confirms_its_layers_in_it_and_the_log_has_those_records() {
    let sandbox = Sandbox::new();
    sandbox.write("model.onnx", network().file());
    let run = |command: &str| sandbox.run(command.split(' '));
    let in_model = |db: &str| {
        let lines = sandbox
            .json(format!("lookup model.onnx --dim batch=1 --tag in=model --db {db}").split(' '));
        lines.iter().filter(|line| line["match"] == "exact").count()
    };
    let tune = "tune model.onnx --dim batch=1..2 --trials 2";
    run(&format!("{tune} --db shard.ron --shard 0/1")).succeeds();
    assert_eq!(in_model("shard.ron"), 0);
    run(&format!("{tune} --db whole.ron --log run.log"))
        .succeeds()
        .says("among their neighbours, the provider's layers take");
    assert_eq!(in_model("whole.ron"), 5);
    run("lookup model.onnx --dim batch=2 --strict --db whole.ron").succeeds();
    run("replay run.log --verify --db again.ron").succeeds();
    assert_eq!(sandbox.read("again.ron"), sandbox.read("whole.ron"));
}

#[test]
fn a_symbolic_extent_is_never_guessed() {
    read(network().file(), &[])
        .refuses("error: model.onnx: the shape of `x` is symbolic; give --dim batch=N");
    read(network().file(), &["--dim", "n=1"]).refuses("no symbolic extent named `n`");
}

#[test]
fn a_truncated_or_foreign_file_is_refused() {
    let file = network().file();
    read(&file[..file.len() / 2], &[]).refuses("model.onnx: not a whole ONNX model");
    read("version https://git-lfs.github.com/spec/v1\n", &[]).refuses("not a whole ONNX model");
}

/// The figures are the multiply-adds that torchvision states for its models, in billions.
#[test]
fn a_networks_suite_has_all_of_its_work() {
    for (suite, expected) in [
        ("nn:resnet18", 1.81),
        ("nn:resnet50", 4.09),
        ("nn:mobilenet_v2", 0.30),
        ("nn:efficientnet_b0", 0.39),
        ("nn:convnext_tiny", 4.46),
        ("nn:vit_b_32", 4.41),
    ] {
        let work = |row: &serde_json::Value| {
            let workload: Workload = row["workload"].as_str().unwrap().parse().unwrap();
            let has_products = ["conv", "matmul", "attention"]
                .iter()
                .any(|kind| workload.rule().ends_with(kind));
            let multiply_adds = if has_products {
                workload.cost().unwrap().operations / 2.0
            } else {
                0.0
            };
            multiply_adds * row["count"].as_f64().unwrap()
        };
        let total = Sandbox::new()
            .json(["workloads", suite])
            .iter()
            .map(work)
            .sum::<f64>()
            / 1e9;
        assert!((total - expected).abs() < 0.006, "{suite}: {total}");
    }
}

#[test]
#[ignore = "needs PyTorch and onnx, which .ci/setup/python.sh installs"]
fn torchvision_exports_have_the_shapes_that_onnx_infers() {
    let sandbox = Sandbox::new();
    let mut export = Command::new(root().join("target/python/bin/python"));
    Ran::from(
        export
            .arg(root().join("tests/models/export.py"))
            .arg(sandbox.path(""))
            .output()
            .unwrap(),
    )
    .succeeds();
    let files = sandbox
        .path("")
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().file_name().into_string().unwrap());
    let models: Vec<_> = files.filter(|name| name.ends_with(".onnx")).collect();
    assert_eq!(models.len(), 12);
    for model in models {
        let found = sandbox.json(["workloads", &model, "--layout", "nchw", "--dim", "batch=1"]);
        assert_eq!(
            found,
            sandbox.json(["workloads", &model.replace(".onnx", ".txt")]),
            "{model}"
        );
    }
}

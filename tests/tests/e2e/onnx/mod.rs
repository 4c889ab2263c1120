//! Workloads from ONNX models.

mod model;

use std::process::Command;

use crate::fixture::{Ran, Sandbox, canonical, root};
use model::Model;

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
    (Model::default()
        .input("x", "batch,3,32,30")
        .weights("stem", &[8, 3, 3, 3])
        .weights("w", &[16, 1, 3, 3]))
    .scalar("six", 6.0)
    .list("axes", &[-1, -2])
    .node("Conv x,stem a strides=2,2 pads=1,1,1,1")
    .node("Conv a,w b group=8 strides=2,2 auto_pad=SAME_UPPER")
    .node("Clip b,,six c")
    .node("MaxPool c d kernel_shape=3,3 strides=2,2 ceil_mode=1")
    .node("GlobalAveragePool d e")
    .node("ReduceMean d,axes f")
}

#[test]
fn each_covered_node_becomes_a_workload_in_the_chosen_layout() {
    let expected = [
        "depthwise_conv shape=2x16x15x8 kernel=3 stride=2 pad=0,1,1,1 multiplier=2 clamp=-inf,6",
        "pool_max shape=2x8x8x16 kernel=3 stride=2 ceil=true",
        "adaptive_pool_avg shape=2x4x4x16 out=1",
        "reduce_mean shape=2x4x4x16 axes=1,2",
    ];
    assert_finds(&network(), &["--dim", "batch=2"], &expected)
        .says("skipped 1 Conv (a): not depthwise");
    let expected = [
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
fn a_symbolic_extent_is_never_guessed() {
    read(network().file(), &[]).refuses("give --dim batch=N");
    read(network().file(), &["--dim", "n=1"]).refuses("no symbolic extent named `n`");
}

#[test]
fn an_activation_is_the_clamp_only_if_nothing_else_reads_the_convolution() {
    let model = (Model::default()
        .input("x", "1,4,8,8")
        .weights("w", &[4, 1, 2, 2]))
    .node("Conv x,w a group=4 auto_pad=SAME_LOWER")
    .node("Relu a b")
    .node("Conv b,w c group=4 auto_pad=VALID")
    .node("Relu c d")
    .node("Add c,d e");
    let expected = [
        "depthwise_conv shape=1x8x8x4 kernel=2 pad=1,1,0,0 clamp=0,inf",
        "depthwise_conv shape=1x8x8x4 kernel=2",
    ];
    assert_finds(&model, &[], &expected);
}

#[test]
fn a_quantised_convolution_has_the_type_and_zero_points_of_its_tensors() {
    let model = Model::default()
        .input("x", "1,4,8,8")
        .weights("w", &[8, 1, 3, 3])
        .scalar("scale", 0.5)
        .signed_byte("in", -3)
        .signed_byte("none", 0)
        .signed_byte("out", 7)
        .node("QuantizeLinear x,scale,in q")
        .node("QLinearConv q,scale,in,w,scale,none,scale,out c group=4 strides=2,2")
        .node("GlobalMaxPool c m")
        .node("DequantizeLinear c,scale,out d")
        .node("GlobalAveragePool d e");
    let expected = [
        "depthwise_conv dtype=i8 shape=1x8x8x4 kernel=3 stride=2 multiplier=2 in_zero=-3 out_zero=7",
        "adaptive_pool_max dtype=i8 shape=1x3x3x8 out=1",
        "adaptive_pool_avg shape=1x3x3x8 out=1",
    ];
    assert_finds(&model, &[], &expected);
}

#[test]
fn shapes_follow_each_operator() {
    for (nodes, shape) in [
        (
            "Shape x s end=1; Concat s,rest t axis=0; Reshape x,t y",
            "2x4x24",
        ),
        (
            "Shape x s; Gather s,one c; Div c,two h; Slice x,h,end,one y",
            "2x4x3x4",
        ),
        ("Slice x,end,zero,one,back y", "2x3x3x4"),
        ("Split x a,b,y axis=1", "2x2x3x4"),
        ("Transpose x t perm=0,2,3,1; Flatten t y axis=-1", "24x8"),
        ("Unsqueeze x,zero u; Squeeze u y", "2x8x3x4"),
        ("Pad x,pads y", "2x8x6x5"),
        ("Resize x,,,sizes y", "2x8x9x7"),
        (
            "ConvTranspose x,up y strides=2,2 pads=1,1,1,1 output_padding=1,0",
            "2x5x6x7",
        ),
        ("DepthToSpace x y blocksize=2", "2x2x6x8"),
        ("MatMul x,matrix y", "2x8x3x7"),
        (
            "ReduceMax x m axes=2,3 keepdims=0; Gemm m,dense y transB=1",
            "2x10",
        ),
        ("GlobalMaxPool x g; Shape x s; Expand g,s y", "2x8x3x4"),
    ] {
        let model = (Model::default()
            .input("x", "2,8,3,4")
            .list("rest", &[4, -1])
            .list("zero", &[0])
            .list("one", &[1]))
        .list("two", &[2])
        .list("back", &[-3])
        .list("end", &[i64::MAX])
        .list("pads", &[0, 0, 1, 0, 0, 0, 2, 1])
        .list("sizes", &[2, 8, 9, 7])
        .weights("up", &[8, 5, 3, 3])
        .weights("matrix", &[4, 7])
        .weights("dense", &[10, 8]);
        let model = nodes
            .split("; ")
            .fold(model, Model::node)
            .node("ReduceSum y z");
        let found = read(model.file(), &["--layout", "nchw"]).succeeds();
        assert_eq!(
            found.stdout.lines().last().unwrap(),
            canonical(&format!("reduce_sum shape={shape}")),
            "{nodes}"
        );
    }
}

#[test]
fn a_declared_shape_serves_only_past_an_unknown_operator() {
    let model = (Model::default()
        .input("x", "1,4,8,8")
        .inner("a", "1,4,99,99")
        .inner("b", "1,4,6,6"))
    .node("Relu x a")
    .node("Mystery a b,c")
    .node("GlobalMaxPool a d")
    .node("GlobalMaxPool b e")
    .node("GlobalMaxPool c f")
    .node("MaxPool a g,indices kernel_shape=2,2");
    let expected = [
        "adaptive_pool_max shape=1x8x8x4 out=1",
        "adaptive_pool_max shape=1x6x6x4 out=1",
    ];
    assert_finds(&model, &[], &expected)
        .says("(f): Mystery `b`: shapes are not inferred")
        .says("indices");
}

#[test]
fn a_truncated_foreign_or_damaged_file_is_no_panic() {
    let file = network().file();
    for length in (0..file.len())
        .step_by(13)
        .chain([file.len() - 4, file.len() - 1])
    {
        read(&file[..length], &["--dim", "batch=1"]).refuses("model.onnx: not a whole ONNX model");
    }
    read("version https://git-lfs.github.com/spec/v1\n", &[]).refuses("not a whole ONNX model");
    read([&[0x3a][..], &[0xff; 9], &[1]].concat(), &[]).refuses("not a whole ONNX model");
    for at in (0..file.len()).step_by(7) {
        let mut damaged = file.clone();
        damaged[at] ^= 0x55;
        assert!(
            matches!(read(damaged, &["--dim", "batch=1"]).status, Some(0 | 2)),
            "byte {at}"
        );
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

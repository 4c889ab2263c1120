//! Dense convolutions and products, with their residuals.

use kerntune_graph::Options;

use crate::fixture::{assert_finds, assert_says, lowered};
use crate::writer::Model;

const CONV: &str = "nn:conv shape=1x8x8x4 filters=4 kernel=3 pad=1";

fn tensors() -> Model {
    Model::new(
        "input x 1,4,8,8; input gate 1,4,1,1; input tokens 2,5,8; input rows 10,8; input skip 10,6; input second 8,6
        weights w 4,4,3,3; weights list 4; weights matrix 8,6; weights transposed 6,8; weights bias 6; weights column 10,1
        scalar zero 0; scalar six 6; list flat 10,8; list back 2,5,6; list heads 2,5,2,3",
    )
}

#[test]
fn a_convolution_has_its_window_and_groups() {
    let model = Model::new(
        "input x 2,6,20; weights w 9,2,5; Conv x,w y group=3 strides=2 dilations=3 pads=1,4",
    );
    assert_finds(
        &model,
        &["nn:conv shape=2x20x6 filters=9 groups=3 kernel=5 stride=2 dilation=3 pad=1,4"],
    );
    let model = Model::new("input x 2,6,20; weights w 9,4,5; Conv x,w y");
    assert_says(assert_finds(&model, &[]), "1 groups don't fit 6 channels");
}

#[test]
fn an_epilogue_is_fused_as_far_as_it_has_the_kernels_order() {
    for (nodes, keys, fused) in [
        ("Relu a y", "activation=relu", 1),
        ("Clip a,zero,six y", "clamp=0,6", 1),
        ("Add a,x y", "residual=before", 1),
        (
            "BatchNormalization a,list,list,list,list n; Add x,n s; Relu s y",
            "residual=before activation=relu",
            3,
        ),
        ("Relu a r; Add r,x y", "activation=relu residual=after", 2),
        (
            "Sigmoid a g; Mul a,g r; Add r,x s; Relu s y",
            "activation=silu residual=after clamp=0,inf",
            4,
        ),
        (
            "Add a,x s; Clip s,zero,six y",
            "residual=before clamp=0,6",
            2,
        ),
        ("Clip a,zero,six c; Add c,x y", "clamp=0,6", 1),
        (
            "Add a,x s; Relu s r; Add r,x y",
            "residual=before activation=relu",
            2,
        ),
        (
            "Add a,x s; BatchNormalization s,list,list,list,list n; Relu n y",
            "residual=before",
            1,
        ),
        (
            "Relu a r; BatchNormalization r,list,list,list,list n; Add n,x y",
            "activation=relu",
            1,
        ),
        ("Sigmoid a g; Mul g,x y", "activation=sigmoid", 1),
        ("Add a,gate s; Relu s y", "", 0),
        ("Add a,a y", "", 0),
        ("Mul a,x y", "", 0),
        ("Relu a r; Add a,r y", "", 0),
    ] {
        let model = tensors().and("Conv x,w a pads=1,1,1,1").and(nodes);
        assert_says(
            assert_finds(&model, &[&format!("{CONV} {keys}")]),
            &format!("covers {} of", 1 + fused),
        );
    }
}

#[test]
fn a_sum_of_two_layers_joins_only_that_of_its_first_operand() {
    let model =
        tensors().and("Conv x,w a pads=1,1,1,1; Conv x,w b pads=1,1,1,1; Add b,a s; Relu s y");
    let account = assert_finds(
        &model,
        &[CONV, &format!("{CONV} residual=before activation=relu")],
    );
    assert_eq!(
        account,
        "a rule covers 4 of 4 nodes\n  in ONNX Runtime, the provider takes every node"
    );
}

#[test]
fn a_product_is_one_workload_however_it_is_written() {
    for (nodes, keys) in [
        (
            "MatMul tokens,matrix a; Add bias,a b; Relu b y",
            "activation=relu",
        ),
        (
            "Reshape tokens,flat f; Gemm f,transposed,bias a transB=1; Reshape a,back b; Relu b y",
            "activation=relu",
        ),
        (
            "Transpose transposed t; MatMul tokens,t a; Mul a,six b; Relu b y",
            "activation=relu",
        ),
        (
            "Transpose rows t; Gemm t,matrix a transA=1 alpha=0.5; Relu a y",
            "activation=relu",
        ),
        (
            "MatMul tokens,matrix a; ms.BiasGelu a,bias y",
            "activation=gelu",
        ),
        (
            "MatMul tokens,matrix a; Reshape a,heads b; Add b,six c; Relu c y",
            "",
        ),
        (
            "Gemm rows,matrix,skip a; Relu a y",
            "residual=before activation=relu",
        ),
        (
            "Gemm rows,matrix,skip a beta=0.0; Relu a y",
            "activation=relu",
        ),
        ("Gemm rows,matrix,skip a beta=2.0; Relu a y", ""),
        ("Gemm rows,matrix,column a; Relu a y", ""),
        (
            "MatMul rows,second a; Add a,bias b; Relu b y",
            "constant=false activation=relu",
        ),
        (
            "MatMul rows,second a; Mul a,six b; Relu b y",
            "constant=false",
        ),
        (
            "ms.FusedGemm rows,matrix,bias y activation=LeakyRelu activation_alpha=0.01",
            "activation=leaky_relu",
        ),
    ] {
        assert_finds(
            &tensors().and(nodes),
            &[&format!("nn:matmul shape=10x8 n=6 {keys}")],
        );
    }
}

#[test]
fn a_batch_of_second_matrices_is_so_many_products() {
    for (a, b, line, count) in [
        ("2,12,16,32", "2,12,32,20", "shape=16x32 n=20", 24),
        ("128,384", "384,20", "shape=128x384 n=20", 1),
        ("16,32", "3,32,20", "shape=16x32 n=20", 3),
        ("2,1,16,32", "3,32,20", "shape=16x32 n=20", 6),
        ("2,12,16,32", "1,1,32,20", "shape=384x32 n=20", 1),
        ("32", "3,32,20", "shape=1x32 n=20", 3),
        ("3,16,32", "32", "shape=48x32 n=1", 1),
    ] {
        let model = Model::new(&format!("input a {a}; input b {b}; MatMul a,b y"));
        assert_finds(&model, &[&format!("nn:matmul {line} constant=false")]);
        assert_eq!(
            lowered(&model, &Options::default()).layers()[0].count(),
            count
        );
    }
}

#[test]
fn a_node_that_onnx_runtime_fused_keeps_its_epilogue() {
    for (node, keys) in [
        (
            "x,w,,x a activation=Relu",
            "residual=before activation=relu",
        ),
        (
            "x,w a activation=Clip activation_params=0.0,6.0",
            "clamp=0,6",
        ),
        (
            "x,w a activation=HardSigmoid activation_params=0.16666667,0.5",
            "activation=hard_sigmoid",
        ),
    ] {
        let model = tensors().and(&format!("ms.FusedConv {node} pads=1,1,1,1"));
        assert_finds(&model, &[&format!("{CONV} {keys}")]);
    }
    let model = tensors().and("ms.FusedConv x,w a activation=Tanh pads=1,1,1,1; Relu a y");
    assert_finds(&model, &[CONV]);
}

#[test]
fn a_dense_layer_of_another_type_is_skipped() {
    let model = tensors().and("Cast x h to=10; Conv h,w a; Cast rows r to=10; MatMul r,matrix b");
    let account = assert_finds(&model, &[]);
    assert_says(&account, "no rule takes a dense convolution in f16");
    assert_says(&account, "no rule takes a product in f16");
}

//! Which nodes join a layer.

use kerntune_graph::Options;

use crate::fixture::{assert_finds, assert_says, lowered};
use crate::writer::Model;

const DEPTHWISE: &str = "depthwise_conv shape=1x8x8x4 kernel=1";

fn tensors() -> Model {
    Model::new(
        "input x 1,4,8,8; input flag 1; weights one_each 4,1,1,1; weights list 4; weights channels 4,1,1; weights row 8
        scalar zero 0; scalar six 6; scalar largest 3.4028235e38",
    )
}

fn depthwise() -> Model {
    tensors().and("Conv x,one_each a group=4")
}

#[test]
fn a_relu_or_a_clip_is_a_depthwise_clamp() {
    for (nodes, keys) in [
        ("Relu a y", "clamp=0,inf"),
        ("Clip a,zero,six y", "clamp=0,6"),
        ("Clip a,zero,largest y", "clamp=0,inf"),
        (
            "BatchNormalization a,list,list,list,list n; Relu n y",
            "clamp=0,inf",
        ),
        (
            "Mul channels,a m; Add m,channels n; Identity n i; Relu i y",
            "clamp=0,inf",
        ),
        ("Clip a,zero,flag y", ""),
        ("Clip a,six,zero y", ""),
        ("Add a,row n; Relu n y", ""),
        ("Add a,x n; Relu n y", ""),
        ("Sub channels,a n; Relu n y", ""),
        (
            "BatchNormalization a,list,list,list,list n training_mode=1; Relu n y",
            "",
        ),
    ] {
        assert_finds(&depthwise().and(nodes), &[&format!("{DEPTHWISE} {keys}")]);
    }
}

#[test]
fn nothing_is_fused_past_a_tensor_that_has_another_reader() {
    let model = depthwise().and("Relu a y");
    let reads = Model::new("Neg a r; output r");
    let nested = Model::default().node("If flag r", &[("then_branch", reads.clone())]);
    let branch = |graph| model.clone().node("If flag z", &[("else_branch", graph)]);
    for model in [
        model.clone().and("Add a,y z"),
        model.clone().and("output a"),
        branch(reads),
        branch(nested),
        branch(Model::new("output a")),
    ] {
        assert_says(assert_finds(&model, &[DEPTHWISE]), "1 Relu");
    }
    let has_its_own = Model::new("Neg x a; Neg a r; output r");
    assert_finds(&branch(has_its_own), &[&format!("{DEPTHWISE} clamp=0,inf")]);
}

#[test]
fn fused_nodes_and_constants_are_not_listed_as_without_a_rule() {
    let model = depthwise()
        .and("Constant , high value_float=6.0; Clip a,zero,high b; Identity b c; Abs c y");
    let lowering = lowered(&model, &Options::default());
    assert_eq!(lowering.layers()[0].nodes(), ["a", "b"]);
    assert_eq!(
        lowering.coverage().to_string(),
        "a rule covers 2 of 4 nodes\n  no rule for 1 Abs, 1 Identity\n  in ONNX Runtime, the provider takes no node of this model"
    );
}

#[test]
fn layers_in_a_subgraph_are_said_to_be_left() {
    let model = tensors().node(
        "If flag y",
        &[("then_branch", Model::new("GlobalMaxPool x r; output r"))],
    );
    assert_says(
        assert_finds(&model, &[]),
        "skipped 1 If (y): the layers of a subgraph are not taken",
    );
}

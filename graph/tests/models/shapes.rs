//! Shapes and types, seen through the workload of a layer behind the operator.

use kerntune_graph::{Options, Warning};
use kerntune_space::Layout;

use crate::fixture::{assert_finds, assert_says, lowered};
use crate::writer::Model;

fn inputs() -> Model {
    Model::new(
        "input x 2,8,3,4; input tokens 2,5,8; input signal 1,100,1; input length 1
        list rest 4,-1; list zero 0; list one 1; list two 2; list ten 10; list back -3; list end 9223372036854775807
        list pads 0,0,1,0,0,0,2,1; list sizes 2,8,9,7; scalar s 0.5; byte z 0; byte no 0
        weights up 8,5,3,3; weights w 6,8,1,1; weights matrix 4,7; weights dense 10,8; weights window 20",
    )
}

/// Asserts the type and shape of the tensor `y`, as the keys of a workload.
#[track_caller]
fn assert_gives(model: Model, keys: &str) {
    let lowering = lowered(
        &model.and("ReduceSum y sum"),
        &Options::default().layout(Layout::Nchw),
    );
    let last = lowering
        .layers()
        .last()
        .map(|layer| layer.workload().clone());
    assert_eq!(
        last,
        format!("reduce_sum {keys}").parse().ok(),
        "{}",
        lowering.coverage()
    );
    assert!(last.is_some());
}

#[test]
fn shapes_follow_the_operators_of_vision_text_and_speech() {
    for (nodes, shape) in [
        (
            "Shape x e end=1; Concat e,rest t axis=0; Reshape x,t y",
            "2x4x24",
        ),
        (
            "Shape x e; Gather e,one c; Div c,two h; Slice x,h,end,one y",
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
        ("GlobalMaxPool x g; Shape x e; Expand g,e y", "2x8x3x4"),
        ("Einsum tokens,dense y equation=...k,nk->...n", "2x5x10"),
        ("TopK tokens,two y,i axis=1", "2x2x8"),
        (
            "LSTM tokens,w,w y hidden_size=6 direction=bidirectional",
            "2x2x5x6",
        ),
        ("GRU tokens,w,w a,y hidden_size=6", "1x5x6"),
        ("STFT signal,ten,window y", "1x9x11x2"),
        (
            "SplitToSequence x q axis=2 keepdims=0; SequenceAt q,one y",
            "2x8x4",
        ),
        (
            "SequenceConstruct x,x q; ConcatFromSequence q y axis=1 new_axis=1",
            "2x2x8x3x4",
        ),
        ("ms.SkipLayerNormalization tokens,tokens a,,,y", "2x5x8"),
        ("ms.MatMulNBits tokens,w,w y K=8 N=3", "2x5x3"),
        (
            "ms.GroupQueryAttention tokens y num_heads=2 kv_num_heads=1",
            "2x5x4",
        ),
        (
            "Shape x e; ReduceMax e m; Range zero,m,two r; Cast r y to=1",
            "4",
        ),
    ] {
        assert_gives(inputs().and(nodes), &format!("shape={shape}"));
    }
}

#[test]
fn shapes_and_types_follow_each_form_of_quantisation() {
    for (nodes, keys) in [
        ("DequantizeLinear q,s,z y", "shape=2x8x3x4"),
        (
            "DequantizeLinear q,s,z y output_dtype=10",
            "dtype=f16 shape=2x8x3x4",
        ),
        (
            "QuantizeLinear x,s y output_dtype=3",
            "dtype=i8 shape=2x8x3x4",
        ),
        (
            "QuantizeLinear x,s y output_dtype=0",
            "dtype=u8 shape=2x8x3x4",
        ),
        (
            "ms.QLinearGlobalAveragePool q,s,z,s,z y",
            "dtype=i8 shape=2x8x1x1",
        ),
        (
            "ms.QLinearGlobalAveragePool q,s,z,s,z g; ms.QLinearMul g,s,z,q,s,z,s,z y",
            "dtype=i8 shape=2x8x3x4",
        ),
        (
            "ms.QLinearConcat s,z,q,s,z,q,s,z y axis=1",
            "dtype=i8 shape=2x16x3x4",
        ),
        (
            "ms.QLinearAveragePool q,s,z,s,z y kernel_shape=2,2 channels_last=1",
            "dtype=i8 shape=2x7x2x4",
        ),
        (
            "QLinearMatMul q,s,z,matrix,s,z,s,z y",
            "dtype=i8 shape=2x8x3x7",
        ),
        (
            "DynamicQuantizeLinear x d,ds,dz; ConvInteger d,w,dz c; Cast c f to=1; Mul f,ds y",
            "shape=2x6x3x4",
        ),
        (
            "DynamicQuantizeLinear x d,ds,dz; MatMulInteger d,matrix,dz c; Cast c y to=1",
            "shape=2x8x3x7",
        ),
    ] {
        assert_gives(inputs().and("QuantizeLinear x,s,z q").and(nodes), keys);
    }
}

#[test]
fn shapes_follow_branches_and_loops() {
    let branches = |other| {
        [
            ("then_branch", Model::new("Flatten x r; output r")),
            ("else_branch", Model::new(other).and("output r")),
        ]
    };
    let (differing, agreeing) = (branches("Relu x r"), branches("Flatten x f; Relu f r"));
    assert_gives(
        inputs().and("Less one,two c").node("If c y", &differing),
        "shape=2x96",
    );
    assert_gives(
        inputs().and("Less two,one c").node("If c y", &differing),
        "shape=2x8x3x4",
    );
    assert_gives(inputs().node("If length y", &agreeing), "shape=2x96");
    let undecided = inputs()
        .node("If length y", &differing)
        .and("ReduceSum y sum");
    assert_says(
        assert_finds(&undecided, &[]),
        "its branches give different shapes",
    );

    let body = |next| {
        [(
            "body",
            Model::new(
                "input i 1; input go 1; input x 1; Flatten x f; output go; output n; output f",
            )
            .and(next),
        )]
    };
    let looped = |outputs: &str, next| {
        inputs()
            .and("Less one,two c")
            .node(&format!("Loop ten,c,tokens {outputs}"), &body(next))
    };
    assert_gives(looped("y,a", "Relu x n"), "shape=2x5x8");
    assert_gives(looped("a,y", "Relu x n"), "shape=10x2x40");
    assert_gives(looped("a,b", "Relu x n").and("Relu x y"), "shape=2x8x3x4");
    let growing = looped("y,a", "Concat x,x n axis=0").and("ReduceSum y sum");
    assert_says(assert_finds(&growing, &[]), "change from turn to turn");
}

#[test]
fn an_extent_that_the_data_decides_is_asked_for() {
    let model = inputs().and("Range s,length,s frames; ReduceSum frames sum");
    let account = assert_finds(&model, &[]);
    assert!(!account.contains("provider"), "{account}");
    assert_says(account, "give --dim frames.0=N");
    let lowering = lowered(
        &model,
        &Options::default().dim("frames.0", 300).dim("sum.0", 1),
    );
    assert_eq!(
        *lowering.layers()[0].workload(),
        "reduce_sum shape=300".parse().unwrap()
    );
    assert_eq!(lowering.warnings(), [Warning::UnusedDim("sum.0".into())]);
}

#[test]
fn a_declared_shape_serves_only_past_an_unknown_operator() {
    let model = Model::new(
        "input x 1,4,8,8; inner a 1,4,99,99; inner b 1,4,6,6; Relu x a; Mystery a b,c
        GlobalMaxPool a d; GlobalMaxPool b e; GlobalMaxPool c f; MaxPool a g,indices kernel_shape=2,2",
    );
    let account = assert_finds(
        &model,
        &[
            "adaptive_pool_max shape=1x8x8x4 out=1",
            "adaptive_pool_max shape=1x6x6x4 out=1",
        ],
    );
    assert_says(&account, "(f): Mystery `b`: shapes are not inferred");
    assert_says(&account, "indices");
}

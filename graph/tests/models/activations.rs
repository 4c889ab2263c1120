//! Activations as exporters write them, and their near misses.

use crate::fixture::assert_finds;
use crate::writer::{Model, bytes};

/// The nodes that follow the tensor `a`, and the activation that they are.
const FORMS: &[(&str, &str)] = &[
    ("Sigmoid a y", "sigmoid"),
    ("LeakyRelu a y", "leaky_relu"),
    ("LeakyRelu a y alpha=0.01", "leaky_relu"),
    ("HardSigmoid a y alpha=0.16666667", "hard_sigmoid"),
    (
        "Add a,three b; Clip b,zero,six c; Div c,six y",
        "hard_sigmoid",
    ),
    ("HardSwish a y", "hard_swish"),
    (
        "HardSigmoid a g alpha=0.16666667 beta=0.5; Mul a,g y",
        "hard_swish",
    ),
    (
        "Add a,three b; Clip b,zero,six c; Mul a,c d; Div d,six y",
        "hard_swish",
    ),
    (
        "Add three,a b; Clip b c min=0.0 max=6.0; Mul c,sixth d; Mul d,a y",
        "hard_swish",
    ),
    ("Sigmoid a g; Mul a,g y", "silu"),
    ("Sigmoid a g; Mul g,a y", "silu"),
    ("Swish a y", "silu"),
    ("ms.QuickGelu a y alpha=1.0", "silu"),
    ("Gelu a y", "gelu"),
    ("ms.Gelu a y", "gelu"),
    (
        "Div a,root2 b; Erf b c; Add c,one d; Mul a,d e; Mul e,half y",
        "gelu",
    ),
    (
        "Mul a,half e; Div a,root2 b; Erf b c; Add one,c d; Mul e,d y",
        "gelu",
    ),
    (
        "Mul a,inverse_root2 b; Erf b c; Add c,one d; Mul half,d e; Mul a,e y",
        "gelu",
    ),
    ("Gelu a y approximate=tanh", "gelu_tanh"),
    ("ms.FastGelu a y", "gelu_tanh"),
    (
        "Mul a,half h; Pow a,three b; Mul b,k c; Add a,c d; Mul d,s e; Tanh e f; Add f,one g; Mul h,g y",
        "gelu_tanh",
    ),
    (
        "Mul a,a b; Mul a,b c; Mul k,c d; Add a,d e; Mul s,e f; Tanh f g; Add one,g h; Mul a,h i; Mul half,i y",
        "gelu_tanh",
    ),
    (
        "Mul a,s b; Mul a,k c; Mul c,a d; Add d,one e; Mul b,e f; Tanh f g; Add g,one h; Mul a,half i; Mul i,h y",
        "gelu_tanh",
    ),
];

const NEAR_MISSES: &[&str] = &[
    "HardSigmoid a y",
    "HardSigmoid a y alpha=0.16666667 beta=0.0",
    "HardSigmoid a g; Mul a,g y",
    "LeakyRelu a y alpha=0.1",
    "ms.QuickGelu a y",
    "Tanh a y",
    "Tanh a g; Mul a,g y",
    "Add a,three b; Clip b,zero,three c; Mul a,c d; Div d,six y",
    "Div a,rough_root2 b; Erf b c; Add c,one d; Mul a,d e; Mul e,half y",
    "Div root2,a b; Erf b c; Add c,one d; Mul a,d e; Mul e,half y",
    "Div a,root2 b; Erf b c; Add c,one d; Mul a,d y",
    "Div a,root2 b; Erf b c; Add c,one d; Mul a,d e; Mul e,half y; output c",
    "Div a,root2 b; Erf b c; Add c,one d; Mul a,d e; Mul e,wide_half y",
    "Sigmoid a g; Mul a,g y; Neg g z",
    "Sigmoid a g; Mul a,g y; Neg a z",
    "Sigmoid a g; Mul a,g y; output a",
    "Sigmoid a g; Add a,g y",
];

/// Asserts the keys that the nodes give to each kind of layer.
#[track_caller]
fn assert_keys(nodes: &str, keys: &str) {
    let mut model = Model::new(
        "input x 1,4,8,8; weights dense 6,4,1,1; weights each 4,1,1,1; weights matrix 8,5
        scalar zero 0; scalar one 1; scalar three 3; scalar six 6; scalar half 0.5; scalar sixth 0.16666667
        scalar root2 1.4142135; scalar inverse_root2 0.70710677; scalar rough_root2 1.414; scalar k 0.044715; scalar s 0.7978846",
    );
    model = model.constant("wide_half", 1, &[1; 5], bytes(9, 0.5_f32.to_le_bytes()));
    for (head, line) in [
        ("Conv x,dense a", "nn:conv shape=1x8x8x4 filters=6 kernel=1"),
        (
            "Conv x,each a group=4",
            "depthwise_conv shape=1x8x8x4 kernel=1",
        ),
        ("MatMul x,matrix a", "nn:matmul shape=32x8 n=5"),
    ] {
        println!("{head}; {nodes}");
        let account = assert_finds(
            &model.clone().and(head).and(nodes),
            &[&format!("{line} {keys}")],
        );
        assert_eq!(
            account.contains("no rule for"),
            keys.is_empty(),
            "{account}"
        );
    }
}

#[test]
fn each_form_of_an_activation_is_recognised() {
    for (nodes, activation) in FORMS {
        assert_keys(nodes, &format!("activation={activation}"));
    }
}

#[test]
fn a_near_miss_is_left_alone() {
    for nodes in NEAR_MISSES {
        assert_keys(nodes, "");
    }
}

#[test]
fn a_clip_may_follow_an_activation() {
    assert_keys(
        "Sigmoid a g; Mul a,g b; Clip b,zero,six y",
        "activation=silu clamp=0,6",
    );
}

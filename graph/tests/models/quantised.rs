//! The three forms of quantisation. `tests/provider` holds random ones against ONNX Runtime.

use kerntune_graph::Settings;
use kerntune_kernels::{Rayon, View, ViewMut};

use crate::fixture::{assert_finds, assert_says, read};
use crate::writer::{Model, bytes};

const I8: i64 = 3;

fn weight(at: usize) -> i8 {
    (at * 37 % 255) as u8 as i8
}

/// An image, the weights of a depthwise and of a pointwise convolution, and some scales and zero points.
fn parts() -> Model {
    let weights = |count| bytes(9, Vec::from_iter((0..count).map(|at| weight(at) as u8)));
    Model::new(
        "input x 1,4,8,8; scalar half 0.5; scalar small 0.00390625
        byte in -3; byte none 0; byte out 7",
    )
    .constant("w", I8, &[8, 1, 3, 3], weights(72))
    .constant("v", I8, &[5, 4, 1, 1], weights(20))
}

const QDQ: &str =
    "QuantizeLinear x,half,in q; DequantizeLinear q,half,in d; DequantizeLinear v,small,none f
    Conv d,f c; QuantizeLinear c,half,out r; DequantizeLinear r,half,out y; output y";
const OPERATORS: &str = "QuantizeLinear x,half,in q; QLinearConv q,half,in,v,small,none,half,out r
    DequantizeLinear r,half,out y; output y";

#[test]
fn both_static_forms_give_the_same_layer() {
    for form in [QDQ, OPERATORS] {
        let layer = "nn:conv dtype=i8 shape=1x8x8x4 filters=5 kernel=1 in_zero=-3 out_zero=7";
        assert_finds(&parts().and(form), &[layer]);
    }
}

#[test]
fn both_static_forms_give_the_bytes_of_the_definition() {
    let x = Vec::from_iter((0..256).map(|at| (at * 29 % 201 - 100) as f32 / 2.0));
    let right = (0..5 * 64).map(|at| {
        let term =
            |channel: usize| x[channel * 64 + at % 64] * f32::from(weight(at / 64 * 4 + channel));
        let steps = ((0..4).map(term).sum::<f32>() / 128.0).round_ties_even();
        steps.clamp(-135.0, 120.0) / 2.0
    });
    let right = Vec::from_iter(right);
    for form in [QDQ, OPERATORS] {
        let graph = read(parts().and(form).file()).unwrap();
        let model = kerntune_graph::Model::new(&graph, &Settings::default()).unwrap();
        let (plan, mut found) = (model.plan(&[&[1, 4, 8, 8]]).unwrap(), vec![f32::NAN; 320]);
        let ran = plan.run(&[View::new(&x)], vec![ViewMut::new(&mut found)], &Rayon);
        ran.unwrap();
        assert_eq!(found, right);
    }
}

#[test]
fn depthwise_layers_and_pooling_stay_in_bytes() {
    let model = parts().and(
        "QuantizeLinear x,half,in q; ms.QLinearAdd q,half,in,q,half,in,half,in a
        QLinearConv a,half,in,w,small,none,half,out c group=4 strides=2,2
        GlobalMaxPool c m; DequantizeLinear c,half,out d; GlobalAveragePool d e",
    );
    let expected = [
        "depthwise_conv dtype=i8 shape=1x8x8x4 kernel=3 stride=2 multiplier=2 in_zero=-3 out_zero=7",
        "adaptive_pool_max dtype=i8 shape=1x3x3x8 out=1",
        "reduce_mean dtype=i8 shape=1x3x3x8 axes=1,2",
    ];
    assert_finds(&model, &expected);
}

#[test]
fn a_dynamic_layer_fuses_what_follows_it() {
    let model = parts().and(
        "DynamicQuantizeLinear x q,s,z; ConvInteger q,v,z sums; Cast sums c to=1
        Mul s,small both; Mul c,both f; Relu f y; output y",
    );
    let layer = "nn:conv dtype=u8 shape=1x8x8x4 filters=5 kernel=1 dynamic=true activation=relu";
    assert_finds(&model, &[layer]);
}

#[test]
fn a_layer_whose_scale_is_an_input_is_skipped_with_the_reason() {
    let model = parts().and(
        "input s 1; QuantizeLinear x,half,in q; QLinearConv q,s,in,v,small,none,half,out y; output y",
    );
    assert_says(assert_finds(&model, &[]), "are no constants");
}

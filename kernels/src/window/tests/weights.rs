//! Weights whose values matter to a plan, and plans that share them.

use half::{bf16, f16};
use kerntune_space::{Isa, Target, Workload};

use crate::trial::{Data, Trial};
use crate::{Element, Plan, PlanError, Weights};

/// A 3×3 convolution of ones, whose first tap is `odd` and whose others are one.
fn assert_padding_is_skipped<T: Element>(
    layout: &str,
    [rows, columns, channels]: [usize; 3],
    odd: f64,
) {
    let (shape, pixel) = match layout {
        "nchw" => (format!("{channels}x{rows}x{columns}"), 1),
        _ => (format!("{rows}x{columns}x{channels}"), channels),
    };
    let line = format!(
        "depthwise_conv dtype={} layout={layout} shape=1x{shape} kernel=3 pad=1",
        T::DTYPE
    );
    let workload: Workload = line.parse().unwrap();
    let mut weights = vec![T::narrow(1.0); 9 * channels];
    weights[..channels].fill(T::narrow(odd));
    let input = vec![T::narrow(1.0); rows * columns * channels];
    let inside =
        |at: usize, extent: usize| 3 - usize::from(at == 0) - usize::from(at + 1 == extent);
    let expected: Vec<f64> = (0..input.len())
        .map(
            |at| match (at / pixel / columns % rows, at / pixel % columns) {
                (1.., 1..) => odd,
                (y, x) => (inside(y, rows) * inside(x, columns)) as f64,
            },
        )
        .collect();
    for target in Isa::available().map(|isa| Target::host().with_isa(isa)) {
        for schedule in workload.space(&target).unwrap().iter() {
            let plan = Plan::new(&workload, &schedule, &target, Weights::new(&weights)).unwrap();
            let mut output = input.clone();
            plan.run(&input, &mut output, &mut vec![0; plan.scratch_bytes()])
                .unwrap();
            let output: Vec<f64> = output.iter().map(|x| x.widen()).collect();
            assert_eq!(format!("{output:?}"), format!("{expected:?}"), "{plan:?}");
        }
    }
}

#[test]
fn a_weight_that_is_not_finite_leaves_no_trace_on_padding() {
    for (layout, extents) in [
        ("nchw", [4, 4, 1]),
        ("nchw", [3, 35, 2]),
        ("nhwc", [5, 9, 3]),
        ("nhwc", [3, 8, 4]),
        ("nhwc", [4, 7, 17]),
    ] {
        assert_padding_is_skipped::<f32>(layout, extents, f64::INFINITY);
        assert_padding_is_skipped::<f16>(layout, extents, f64::NAN);
        assert_padding_is_skipped::<bf16>(layout, extents, f64::NEG_INFINITY);
    }
}

#[test]
fn a_quantised_sum_may_reach_the_ends_of_an_i32_but_not_pass_them() {
    // The inputs are from -5 to 250, so the second channel's taps add from -32635 to 32390.
    let workload: Workload = "depthwise_conv dtype=u8 shape=1x2x2 kernel=2 in_zero=5"
        .parse()
        .unwrap();
    let (target, scales) = (Target::host(), [1.0, 2f32.powi(-24)]);
    let plan = |bias: i32| {
        let bias = [0, bias];
        let weights = Weights::new(&[1i8, 127, 1, -128])
            .with_bias(&bias)
            .with_scales(&scales);
        Plan::new(&workload, &Default::default(), &target, weights)
    };
    for (bias, input, expected) in [
        (i32::MAX - 32390, [5u8, 255, 5, 0], [0u8, 128]),
        (i32::MIN + 32635, [5, 0, 5, 255], [0, 0]),
    ] {
        let (fitting, mut output) = (plan(bias).unwrap(), [9u8; 2]);
        fitting
            .run(&input, &mut output, &mut vec![0; fitting.scratch_bytes()])
            .unwrap();
        assert_eq!(output, expected);
        assert!(matches!(
            plan(bias + bias.signum()),
            Err(PlanError::Overflow(1))
        ));
    }

    let long: Workload = "depthwise_conv dtype=u8 shape=1x70000x1 kernel=70000"
        .parse()
        .unwrap();
    let taps = vec![127i8; 70000];
    let plan = Plan::new(
        &long,
        &Default::default(),
        &target,
        Weights::new(&taps).with_scales(&[1.0]),
    );
    assert!(matches!(plan, Err(PlanError::Overflow(0))));
}

#[test]
fn plans_share_their_weights_only_where_they_read_them_alike() {
    let line = "depthwise_conv layout=nchw shape=1x16x9x40 kernel=3x2";
    let mut trial = Trial::new(&line.parse().unwrap(), Data::Random, 1).unwrap();
    let target = Target::host();
    let space = trial.workload().space(&target).unwrap();
    let plans: Vec<_> = space
        .iter()
        .map(|schedule| trial.plan(&schedule, &target).unwrap())
        .collect();
    let mut copies = std::collections::BTreeSet::new();
    for plan in &plans {
        trial.check(plan).unwrap();
        copies.insert(plan.kernel().constants().as_ptr());
    }
    // Along the channels, and along the columns with the taps by row or by column.
    assert!(copies.len() <= 3 && plans.len() > 3);
}

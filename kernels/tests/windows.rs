//! Pooling and depthwise convolution through the public API: known results, and a plan's promises.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kerntune_kernels::internal::{Tensor, evaluate};
use kerntune_kernels::{Plan, PlanError, Weights};
use kerntune_space::{Isa, Schedule, Target, Workload};

fn counting(len: usize) -> Vec<f32> {
    (1..=len).map(|i| i as f32).collect()
}

/// Every schedule, at every instruction set and on one and two threads, gives exactly `expected`.
fn always(line: &str, input: impl Into<Tensor>, weights: Weights<'_>, expected: impl Into<Tensor>) {
    let (workload, input, expected) = (
        line.parse::<Workload>().unwrap(),
        [input.into()],
        expected.into(),
    );
    for isa in Isa::available() {
        let target = Target::host().with_isa(isa).with_threads(2);
        for schedule in workload.space(&target).unwrap().iter() {
            let found = evaluate(&workload, &schedule, &target, &input, weights).unwrap();
            // As text, NaN equals NaN.
            assert_eq!(
                format!("{found:?}"),
                format!("{expected:?}"),
                "{line}: {schedule} on {isa}"
            );
        }
    }
}

fn pools(line: &str, input: impl Into<Tensor>, expected: impl Into<Tensor>) {
    always(line, input, Weights::none(), expected);
}

#[test]
fn ceil_drops_a_window_that_would_start_past_the_input() {
    let expected = vec![1f32, 3., 5., 7., 15., 17., 19., 21., 29., 31., 33., 35.];
    pools(
        "pool_max shape=1x6x7x1 kernel=1 stride=2 ceil=true",
        counting(42),
        expected,
    );
    // Each average is that of the window's middle row and column.
    let middle = |i: usize| if i == 0 { 0.0 } else { 2.0 * i as f32 - 0.5 };
    let expected: Vec<f32> = (0..81)
        .map(|i| middle(i / 9) * 17.0 + middle(i % 9) + 1.0)
        .collect();
    pools(
        "pool_avg shape=1x17x17x1 kernel=2 stride=2 pad=1 ceil=true",
        counting(289),
        expected,
    );
}

#[test]
fn an_average_counts_padding_but_not_what_ceil_adds() {
    pools(
        "pool_avg shape=1x5x1 kernel=2 stride=2 ceil=true count_include_pad=true",
        counting(5),
        vec![1.5f32, 3.5, 5.0],
    );
    pools(
        "pool_avg shape=1x2x2x1 kernel=2 pad=0,0,1,1 count_include_pad=true",
        vec![1f32; 4],
        vec![1f32, 0.5, 0.5, 0.25],
    );
}

#[test]
fn a_dilated_maximum_ignores_padding() {
    let (input, expected) = (
        vec![1i8, 9, 2, 8, 3, 7, 4, 6, 5],
        vec![9i8, 2, 9, 3, 8, 4, 7, 5, 6],
    );
    let floats = |bytes: &[i8]| bytes.iter().map(|&x| f32::from(x)).collect::<Vec<_>>();
    pools(
        "pool_max shape=1x9x1 kernel=2 dilation=2 pad=1",
        floats(&input),
        floats(&expected),
    );
    pools(
        "pool_max dtype=i8 shape=1x9x1 kernel=2 dilation=2 pad=1",
        input,
        expected,
    );
}

#[test]
fn adaptive_windows_overlap() {
    pools(
        "adaptive_pool_max shape=1x5x5x1 out=3",
        counting(25),
        vec![7f32, 9., 10., 17., 19., 20., 22., 24., 25.],
    );
    pools(
        "adaptive_pool_avg shape=1x2x1 out=3",
        counting(2),
        vec![1f32, 1.5, 2.0],
    );
}

#[test]
fn a_nan_wins_each_window_that_holds_it() {
    let (mut input, mut expected) = (
        vec![f32::INFINITY; 8 * 8 * 16],
        vec![f32::INFINITY; 8 * 8 * 16],
    );
    input[(3 * 8 + 4) * 16 + 5] = f32::NAN;
    for (y, x) in (2..5).flat_map(|y| (3..6).map(move |x| (y, x))) {
        expected[(y * 8 + x) * 16 + 5] = f32::NAN;
    }
    pools("pool_max shape=1x8x8x16 kernel=3 pad=1", input, expected);
}

#[test]
fn an_average_of_bytes_rounds_ties_to_even() {
    let input: Vec<u8> = [0, 1, 2, 253, 254]
        .iter()
        .flat_map(|&low| [low, low, low, low + 1, low + 1, low + 1])
        .collect();
    pools(
        "pool_avg dtype=u8 shape=1x30x1 kernel=6 stride=6",
        input,
        vec![0u8, 2, 2, 254, 254],
    );
}

#[test]
fn taps_on_padding_count_for_nothing() {
    let mut weights = vec![f32::INFINITY; 5 * 4];
    weights[8..12].copy_from_slice(&[2.0, 3.0, 4.0, 5.0]);
    always(
        "depthwise_conv shape=1x1x4 kernel=5 pad=2",
        counting(4),
        Weights::new(&weights),
        vec![2f32, 6., 12., 20.],
    );

    // Each window holds one column, of 3, 5, 5 and 3 rows.
    let (weights, scales) = ([1i8; 25 * 72], [1.0; 72]);
    let expected: Vec<u8> = [6, 10, 10, 6].iter().flat_map(|&sum| [sum; 72]).collect();
    let line = "depthwise_conv dtype=u8 shape=1x7x1x72 kernel=5 stride=2 pad=2 in_zero=100";
    always(
        line,
        vec![102u8; 7 * 72],
        Weights::new(&weights).with_scales(&scales),
        expected,
    );
}

#[test]
fn a_multiplier_reads_weights_in_either_order() {
    let (line, bias) = (
        "depthwise_conv shape=1x2x2 kernel=2 multiplier=2 clamp=-5,40",
        [0f32, 0., 1., 0.],
    );
    for weights in [
        Weights::new(&[1f32, 2., 3., -4., 5., 6., 7., 0.]),
        Weights::onnx(&[1f32, 5., 2., 6., 3., 7., -4., 0.]),
    ] {
        always(
            line,
            counting(4),
            weights.with_bias(&bias),
            vec![16f32, 20., 35., -5.],
        );
    }
}

fn default_of(line: &str) -> (Workload, Schedule) {
    let workload: Workload = line.parse().unwrap();
    let schedule = workload
        .space(&Target::host())
        .unwrap()
        .default_schedule()
        .clone();
    (workload, schedule)
}

#[test]
fn wrong_arguments_are_errors() {
    let (workload, schedule) = default_of("depthwise_conv layout=nchw shape=1x2x3 kernel=3");
    let plan =
        |schedule: &Schedule, weights| Plan::new(&workload, schedule, &Target::host(), weights);
    let message = |result: Result<Plan, PlanError>| result.unwrap_err().to_string();
    let weights = Weights::new(&[0f32; 6]);
    assert_eq!(
        message(plan(&schedule, Weights::none())),
        "the rule needs weights"
    );
    assert_eq!(
        message(plan(&schedule, weights.with_scales(&[1.0]))),
        "the rule takes no scales"
    );
    assert_eq!(
        message(plan(&schedule, Weights::new(&[0i8; 5]))),
        "the weights must be 6 elements of f32, not 5 of i8"
    );
    assert!(message(plan(&schedule.clone().with("tile_w", 99i64), weights)).contains("tile_w"));

    let plan = plan(&schedule, weights).unwrap();
    let mut scratch = vec![0; plan.scratch_bytes()];
    assert!(matches!(
        plan.run(&[0f32; 5], &mut [0f32; 2], &mut scratch),
        Err(PlanError::Tensor { name: "input", .. })
    ));
    assert!(matches!(
        plan.run(&[0f32; 6], &mut [0i32; 2], &mut scratch),
        Err(PlanError::Tensor { name: "output", .. })
    ));
    assert!(matches!(
        plan.run(&[0f32; 6], &mut [0f32; 2], &mut scratch[1..]),
        Err(PlanError::Scratch { .. })
    ));
}

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counted;

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counted {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(at, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counted = Counted;

#[test]
fn a_shared_plan_runs_at_any_alignment_and_allocates_nothing() {
    for line in [
        "pool_avg shape=1x9x9x20 kernel=3 pad=1",
        "pool_max layout=nchw shape=1x20x9x9 kernel=3 pad=1",
        "reduce_mean shape=40x3x50 axes=0,2",
    ] {
        let (workload, schedule) = default_of(line);
        let plan = Plan::new(&workload, &schedule, &Target::host(), Weights::none()).unwrap();
        let run = |shift: usize| {
            let input = [vec![0.0; shift], counting(plan.input_len())].concat();
            let (mut output, mut scratch) = (
                vec![0f32; shift + plan.output_len()],
                vec![7; shift + plan.scratch_bytes()],
            );
            let before = ALLOCATIONS.get();
            plan.run(&input[shift..], &mut output[shift..], &mut scratch[shift..])
                .unwrap();
            assert_eq!(ALLOCATIONS.get(), before, "{line}");
            output.split_off(shift)
        };
        let expected = run(0);
        std::thread::scope(|scope| {
            for shift in 1..4 {
                let (run, expected) = (&run, &expected);
                scope.spawn(move || assert_eq!(run(shift), *expected, "{line}"));
            }
        });
    }
}

//! The workload line, and the spaces that window workloads are given.

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Dtype, Isa, Layout, Target, Workload};

fn read(line: &str) -> Workload {
    line.parse()
        .unwrap_or_else(|error| panic!("{line}: {error}"))
}

#[test]
fn equal_workloads_print_as_one_line() {
    for (canonical, others) in [
        (
            "depthwise_conv shape=1x56x56x144 kernel=3x3 stride=2 pad=1 clamp=0,6",
            &[
                "Meta_Schedule.DEPTHWISE_CONV CLAMP=-0.0,6.0 pad=1,1,1,1 stride=2X2 kernel=3 shape=1x56x56x144",
                " depthwise_conv\tshape = 1 x 56 x 56 x 144 kernel =3 stride= 2 pad=1x1 clamp=0, 6 dtype=F32\r",
                "depthwise_conv shape=1,56,56,144 kernel=3 stride=2 pad=1 clamp=0,6 dilation=1 multiplier=1 layout=nhwc in_zero=0 activation=none",
            ][..],
        ),
        (
            "depthwise_conv shape=1x9x4 kernel=3 activation=hard_swish clamp=0,6",
            &["depthwise_conv clamp=0,6 activation=HARD_SWISH kernel=3 shape=1x9x4"],
        ),
        (
            "pool_max dtype=i8 shape=1x9x9x4 block=8x8x32 kernel=3x1 pad=1x0",
            &["pool_max pad=1,0,1,0 kernel=3x1 block=8x8x32 shape=1x9x9x4 dtype=i8 ceil=False"],
        ),
        (
            "pool_avg layout=nchw shape=1x4x9x9 kernel=2x2 pad=0,0,1,1",
            &["pool_avg shape=1x4x9..9x9 kernel=2 pad=0,0,1,1 layout=NCHW"],
        ),
        (
            "reduce_sum shape=5..9x7 axes=0,1 add=0.001",
            &[
                "reduce_sum shape=5 .. 9x7 add=1e-3",
                "meta_schedule.meta_schedule.reduce_sum shape=5..9x7 add=0.001",
                "reduce_sum shape=5..9x7 axes=-1,0 add=.001",
            ],
        ),
    ] {
        for line in others.iter().chain([&canonical]) {
            assert_eq!(read(line).to_string(), canonical, "{line}");
        }
    }
}

#[test]
fn a_bad_line_names_its_cause() {
    for (line, cause) in [
        ("", "starts with the name of a rule"),
        ("pool_mx shape=1x4x4 kernel=2", "did you mean `pool_max`?"),
        (
            "pool_max shape=1x4x4 kernel=2 strides=2",
            "did you mean `stride`?",
        ),
        ("pool_max shape=1x4x4 kernel=2 kernel=2", "given twice"),
        (
            "depthwise_conv shape=1x4x4 kernel=2 activation=swish",
            "silu",
        ),
        (
            "depthwise_conv dtype=u8 shape=1x4x4 kernel=2 activation=relu",
            "only float types",
        ),
        ("pool_max shape=1x4x4 kernel", "expected key=value"),
        ("pool_max shape=1x4x4", "needs the key `kernel`"),
        ("pool_max shape=1x0x4 kernel=2", "can't be zero"),
        ("pool_max shape=1x4x4 kernel=2 stride=0", "can't be zero"),
        ("pool_max shape=1x4x4 kernel=2 pad=-1", "can't be negative"),
        (
            "pool_max shape=1x99999999999999999999999x4 kernel=2",
            "too large",
        ),
        (
            "pool_max shape=4294967296x4294967296x4 kernel=2",
            "too large",
        ),
        (
            "pool_max shape=1x4x4x4 kernel=2 block=2000000000x2000000000x2",
            "too large",
        ),
        ("pool_max shape=1x9..4x4 kernel=2", "9..4 is empty"),
        ("pool_max shape=4x4 kernel=2", "one to three spatial axes"),
        (
            "pool_max shape=1x4x4x4 kernel=2x2x2",
            "one for each of the 2 spatial axes",
        ),
        (
            "pool_max shape=1x1x1x1 kernel=2",
            "the kernel of 2 spans 2 elements, more than the extent of 1",
        ),
        (
            "pool_max shape=1x1..9x1 kernel=2",
            "more than the extent of 1",
        ),
        ("pool_max shape=1x4x4 kernel=2 pad=2", "only padding"),
        (
            "pool_max shape=1x4x4 kernel=2 dtype=f64",
            "expected one of f32, f16, bf16, i8, u8",
        ),
        (
            "pool_max layout=nchw shape=1x4x4x4 kernel=2 block=2x2x2",
            "nhwc",
        ),
        (
            "depthwise_conv shape=1x4x4 kernel=2 clamp=6,0",
            "the smaller first",
        ),
        (
            "depthwise_conv shape=1x4x4 kernel=2 clamp=0,nan",
            "not a number",
        ),
        (
            "depthwise_conv shape=1x4x4 kernel=2 in_zero=1",
            "only i8 and u8",
        ),
        (
            "depthwise_conv dtype=i8 shape=1x4x4 kernel=2 out_zero=128",
            "-128 to 127",
        ),
        (
            "depthwise_conv shape=1x4x4x4x4 kernel=2000000000 pad=2000000000",
            "too large",
        ),
        ("reduce_sum shape=4x4 axes=2", "from -2 to 1"),
        ("reduce_sum shape=4x4 axes=1,-1", "given twice"),
        ("reduce_sum dtype=i8 shape=4 add=1", "only floats"),
        ("reduce_sum shape=1x1x1x1x1x1x1x1x1", "at most 8"),
        ("reduce_mean_backward dtype=u8 shape=4", "a gradient is"),
        (&"x".repeat(5000), "the limit is 4096"),
    ] {
        let message = line.parse::<Workload>().expect_err(line).to_string();
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn typed_constructors_build_what_the_line_says() {
    let built = Workload::depthwise_conv(&[1, 8, 9, 9], &[3])
        .dtype(Dtype::U8)
        .layout(Layout::Nchw);
    let built = built
        .stride(&[2, 1])
        .dilation(&[2])
        .pad(&[0, 0, 1, 1])
        .multiplier(2)
        .clamp(3.0, 200.0)
        .zero_points(7, 3);
    let line = "depthwise_conv dtype=u8 layout=nchw shape=1x8x9x9 kernel=3x3 stride=2x1 dilation=2 pad=0,0,1,1 \
                multiplier=2 clamp=3,200 in_zero=7 out_zero=3";
    let built = built.build().unwrap();
    assert_eq!(built.to_string(), line);
    assert_eq!(built.output().unwrap().shape(), [1, 16, 3, 6]);
    assert_eq!(built.weights().unwrap().shape(), [3, 3, 16]);
    let mean = Workload::reduce_mean(&[2, 3, 4], &[-1])
        .add_constant(0.5)
        .build()
        .unwrap();
    assert_eq!(mean, read("reduce_mean shape=2x3x4 axes=2 add=0.5"));
    assert!(Workload::pool_max(&[], &[]).build().is_err());
}

#[test]
fn values_that_change_no_loop_share_a_key() {
    let plain = "depthwise_conv dtype=i8 shape=1x8x8x8 kernel=3x3";
    assert_eq!(read(&format!("{plain} clamp=0,6 in_zero=3")).key(), plain);
    assert_ne!(read(&format!("{plain} stride=2")).key(), plain);
}

#[test]
fn a_range_contains_its_shapes() {
    let range = read("pool_max shape=1x8..12x8x4 kernel=3");
    assert!(range.contains(&range.with_extents(&[1, 12, 8, 4]).unwrap()));
    for other in [
        "shape=1x13x8x4 kernel=3",
        "shape=1x9x8x4 kernel=2",
        "shape=1x9x8x4 kernel=3 dtype=i8",
    ] {
        assert!(
            !range.contains(&read(&format!("pool_max {other}"))),
            "{other}"
        );
    }
    let own = Workload::custom("Transpose N=100..200 mode=Fast").unwrap();
    assert_eq!(
        own.with_extents(&[150]).unwrap().to_string(),
        "transpose mode=Fast n=150"
    );
    assert!(own.contains(&own.with_extents(&[150]).unwrap()));
    assert_eq!(
        own.distance(&Workload::custom("transpose n=150 mode=slow").unwrap()),
        None
    );
}

#[test]
fn a_schedule_of_a_range_keeps_its_blocks_and_threads_in_each_of_its_shapes() {
    for line in [
        "depthwise_conv shape=1..3x5..70x5..70x16..300 kernel=3 pad=1",
        "depthwise_conv shape=1x9..40x9..40x24 kernel=5 stride=2 pad=2 multiplier=2",
        "pool_max layout=nchw shape=1x20..90x6..140x6..140 kernel=3 stride=2 ceil=true",
        "adaptive_pool_avg shape=1x8..30x8..30x64 out=4",
    ] {
        let range = read(line);
        for target in [Isa::Avx512, Isa::Avx2, Isa::Neon]
            .map(|isa| Target::host().with_isa(isa).with_threads(2))
        {
            let schedules: Vec<_> = range.space(&target).unwrap().iter().collect();
            for step in 0..=7 {
                let extents = range
                    .extents()
                    .into_iter()
                    .map(|extent| extent.start() + (extent.end() - extent.start()) * step / 7);
                let shape = range.with_extents(&extents.collect::<Vec<_>>()).unwrap();
                let space = shape.space(&target).unwrap();
                for schedule in &schedules {
                    let fitted = space.nearest(schedule);
                    for knob in ["block_w", "threads", "split"] {
                        assert_eq!(fitted.get(knob), schedule.get(knob), "{shape}: {schedule}");
                    }
                }
            }
        }
    }
}

#[test]
fn a_comma_in_a_shape_groups_thousands_or_parts_extents_but_is_never_guessed() {
    let read = |line: &str| line.parse::<Workload>().map_err(|error| error.to_string());
    for (written, meant) in [
        ("reduce_sum shape=32x1,024", "reduce_sum shape=32x1024"),
        ("reduce_sum shape=1,200x8", "reduce_sum shape=1200x8"),
        ("reduce_sum shape=1,048,576", "reduce_sum shape=1048576"),
        (
            "reduce_sum shape=1,000..2,500",
            "reduce_sum shape=1000..2500",
        ),
        ("reduce_sum shape=64,8", "reduce_sum shape=64x8"),
        (
            "pool_max shape=1,128,128,256 kernel=3,2",
            "pool_max shape=1x128x128x256 kernel=3x2",
        ),
        (
            "pool_max shape=1x2048x2048x1 kernel=1,024",
            "pool_max shape=1x2048x2048x1 kernel=1024",
        ),
    ] {
        assert_eq!(read(written).unwrap(), read(meant).unwrap(), "{written}");
    }
    for (shape, cause) in [
        ("16,777,216", "one number or several"),
        ("8x56,56", "no comma within"),
        ("1,024,64", "no comma within"),
    ] {
        let error = read(&format!("reduce_sum shape={shape}")).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

/// These were tuned when the bytes were widened to `f32`, or read in narrower vectors.
#[test]
fn stored_schedules_of_byte_pooling_stay_valid() {
    let tile = "unroll=none tile_h=1 tile_w=7 tile_c=1";
    let staged = "block_h=2 block_w=32 block_c=16 order=chw";
    let direct = "block_h=all block_w=all block_c=all order=hwc";
    for (line, knobs) in [
        (
            "pool_avg dtype=u8 shape=2x56x56x96 kernel=5 stride=3",
            format!("vector=256 {staged} passes=1"),
        ),
        (
            "pool_max dtype=i8 shape=1x50x50x72 block=8x8x32 kernel=4 stride=4",
            format!("vector=256 {staged}"),
        ),
        (
            "pool_max dtype=i8 shape=1x50x50x48 block=8x8x32 kernel=4 stride=4",
            format!("vector=128 {direct}"),
        ),
    ] {
        let space = read(line)
            .space(&Target::host().with_isa(Isa::Avx2))
            .unwrap();
        let validate = |text: String| space.validate(&text.parse().unwrap());
        let stored = format!("{tile} {knobs} prefetch=false");
        assert_eq!(
            validate(stored.clone()).as_ref().ok(),
            Some(space.default_schedule()),
            "{line}"
        );
        assert!(
            validate(stored.replace("tile_w=7", "tile_w=6")).is_err(),
            "{line}"
        );
        assert!(validate(format!("{tile} {knobs}")).is_err(), "{line}");
    }
}

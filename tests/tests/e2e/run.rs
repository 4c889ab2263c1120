//! `run`, on `.npy` files.

use std::fs::File;

use npyz::{AutoSerialize, Deserialize, NpyFile, Order, WriteOptions, WriterBuilder};

use crate::fixture::{Ran, Sandbox};

fn save<T: AutoSerialize>(
    sandbox: &Sandbox,
    name: &str,
    shape: &[u64],
    order: Order,
    values: impl IntoIterator<Item = T>,
) {
    let options = WriteOptions::new()
        .default_dtype()
        .shape(shape)
        .order(order);
    let mut writer = options
        .writer(File::create(sandbox.path(name)).unwrap())
        .begin_nd()
        .unwrap();
    writer.extend(values).unwrap();
    writer.finish().unwrap();
}

fn result<T: Deserialize>(sandbox: &Sandbox) -> (Vec<u64>, Vec<T>) {
    let file = NpyFile::new(File::open(sandbox.path("y.npy")).unwrap()).unwrap();
    (file.shape().to_vec(), file.into_vec().unwrap())
}

fn run(sandbox: &Sandbox, workload: &str, more: &[&str]) -> Ran {
    sandbox.run(
        ["run", workload, "--input", "x.npy", "--output", "y.npy"]
            .iter()
            .chain(more),
    )
}

#[test]
fn depthwise_takes_weights_in_either_order() {
    let sandbox = Sandbox::new();
    save(
        &sandbox,
        "x.npy",
        &[1, 3, 2],
        Order::C,
        [1.0_f32, 10.0, 2.0, 20.0, 3.0, 30.0],
    );
    save(&sandbox, "b.npy", &[2], Order::C, [0.5_f32, 0.0]);
    save(
        &sandbox,
        "w.npy",
        &[2, 2],
        Order::C,
        [1.0_f32, -1.0, 2.0, 3.0],
    );
    save(
        &sandbox,
        "onnx.npy",
        &[2, 1, 2],
        Order::C,
        [1.0_f32, 2.0, -1.0, 3.0],
    );
    for weights in ["w.npy", "onnx.npy"] {
        run(
            &sandbox,
            "depthwise_conv shape=1x3x2 kernel=2 clamp=0,60",
            &["--weights", weights, "--bias", "b.npy"],
        )
        .succeeds();
        assert_eq!(
            result(&sandbox),
            (vec![1, 2, 2], vec![5.5_f32, 50.0, 8.5, 60.0])
        );
    }
}

#[test]
fn an_8_bit_product_takes_zero_points_and_saves_its_sums() {
    let sandbox = Sandbox::new();
    save(&sandbox, "x.npy", &[1, 2], Order::C, [13_u8, 255]);
    save(&sandbox, "w.npy", &[2, 2], Order::C, [1_i8, -2, 127, -128]);
    save(&sandbox, "z.npy", &[2], Order::C, [0_i8, 1]);
    run(
        &sandbox,
        "nn:matmul shape=1x2 n=2 dtype=u8 in_zero=3 output=i32",
        &["--weights", "w.npy", "--zero-points", "z.npy"],
    )
    .succeeds();
    let sums = vec![10 + 252 * 127, 10 * -3 + 252 * -129];
    assert_eq!(result::<i32>(&sandbox), (vec![1, 2], sums));
}

#[test]
fn dense_layers_take_weights_and_a_residual() {
    let sandbox = Sandbox::new();
    let write = |name, shape: &[u64], values: &[f32]| {
        save(&sandbox, name, shape, Order::C, values.iter().copied())
    };
    write("x.npy", &[1, 1, 1, 2], &[1.0, 10.0]);
    write("r.npy", &[1, 1, 1, 3], &[0.5, 0.25, -100.0]);
    write("w.npy", &[1, 1, 2, 3], &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    write("onnx.npy", &[3, 2, 1, 1], &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
    let conv = "nn:conv shape=1x1x1x2 filters=3 kernel=1 activation=relu residual=before";
    run(&sandbox, conv, &["--weights", "w.npy"]).refuses("needs --residual");
    for weights in ["w.npy", "onnx.npy"] {
        run(
            &sandbox,
            conv,
            &["--weights", weights, "--residual", "r.npy"],
        )
        .succeeds();
        assert_eq!(result::<f32>(&sandbox).1, [41.5, 52.25, 0.0]);
    }

    write("x.npy", &[1, 2], &[1.0, 10.0]);
    write("w.npy", &[2, 2], &[1.0, 2.0, 3.0, 4.0]);
    for constant in [true, false] {
        let product = format!("nn:matmul shape=1x2 n=2 constant={constant}");
        run(&sandbox, &product, &["--weights", "w.npy"]).succeeds();
        assert_eq!(result(&sandbox), (vec![1, 2], vec![31.0_f32, 42.0]));
    }
}

#[test]
fn a_quantised_convolution_takes_scales() {
    let (sandbox, workload) = (
        Sandbox::new(),
        "depthwise_conv dtype=u8 shape=1x3x1 kernel=2 in_zero=10 out_zero=100",
    );
    save(&sandbox, "x.npy", &[1, 3, 1], Order::C, [11_u8, 13, 5]);
    save(&sandbox, "w.npy", &[2, 1], Order::C, [2_i8, -1]);
    save(&sandbox, "b.npy", &[1], Order::C, [6_i32]);
    save(&sandbox, "s.npy", &[1], Order::C, [0.5_f32]);
    run(
        &sandbox,
        workload,
        &["--weights", "w.npy", "--bias", "b.npy"],
    )
    .refuses("needs --scales");
    run(
        &sandbox,
        workload,
        &["--weights", "w.npy", "--bias", "b.npy", "--scales", "s.npy"],
    )
    .succeeds();
    assert_eq!(result(&sandbox), (vec![1, 2, 1], vec![102_u8, 108]));
}

#[test]
fn column_major_files_and_bf16_read_as_their_values() {
    let sandbox = Sandbox::new();
    save(
        &sandbox,
        "x.npy",
        &[1, 3, 2],
        Order::Fortran,
        [1.0_f32, 3.0, 2.0, 257.0, -5.0, -4.0],
    );
    run(&sandbox, "pool_max dtype=bf16 shape=1x3x2 kernel=2", &[]).succeeds();
    assert_eq!(
        result(&sandbox),
        (vec![1, 2, 2], vec![3.0_f32, 256.0, 3.0, -4.0])
    );
}

#[test]
fn a_wrong_file_is_named_and_nothing_is_written() {
    let (sandbox, pool) = (Sandbox::new(), "pool_max shape=1x3x2 kernel=2");
    run(&sandbox, pool, &[]).refuses("--input x.npy");
    save(&sandbox, "x.npy", &[1, 3, 2], Order::C, [0.0_f64; 6]);
    run(&sandbox, pool, &[]).refuses("it holds float64, and the workload needs float32");
    save(&sandbox, "x.npy", &[1, 2, 3], Order::C, [0.0_f32; 6]);
    run(&sandbox, pool, &[]).refuses("its shape is [1, 2, 3], and the workload needs [1, 3, 2]");

    save(&sandbox, "x.npy", &[1, 3, 2], Order::C, [0.0_f32; 6]);
    run(&sandbox, pool, &["--schedule", "colour=red"]).refuses("colour");
    run(&sandbox, pool, &["--weights", "x.npy"]).refuses("takes no --weights");
    run(&sandbox, "depthwise_conv shape=1x3x2 kernel=2", &[]).refuses("needs --weights");
    run(&sandbox, "pool_max shape=1x3..4x2 kernel=2", &[]).refuses("range");
    let whole = std::fs::read(sandbox.path("x.npy")).unwrap();
    for (length, cause) in [
        (0, "not a .npy file"),
        (20, "cut or damaged"),
        (whole.len() - 1, "truncated"),
    ] {
        sandbox.write("x.npy", &whole[..length]);
        run(&sandbox, pool, &[]).refuses(cause);
    }
    assert!(!sandbox.path("y.npy").exists());
}

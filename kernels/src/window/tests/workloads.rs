//! Random workloads.

use kerntune_space::Workload;
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::internal::op::Op;
use rand::RngExt;
use rand_chacha::ChaCha8Rng;

use crate::testing::{DTYPES, pick};

const ACTIVATIONS: [&str; 8] = [
    "relu",
    "leaky_relu",
    "sigmoid",
    "hard_sigmoid",
    "hard_swish",
    "silu",
    "gelu",
    "gelu_tanh",
];

fn random_line(rule: &str, rng: &mut ChaCha8Rng) -> String {
    let rank = pick(rng, &[1, 2, 2, 2, 3]);
    let list = |rng: &mut ChaCha8Rng, len: usize, items: &[usize]| {
        let len = if rng.random_bool(0.5) { 1 } else { len };
        (0..len)
            .map(|_| pick(rng, items).to_string())
            .collect::<Vec<_>>()
            .join(",")
    };
    let longest = [0, 300, 20, 7][rank];
    let spatial: Vec<String> = (0..rank)
        .map(|_| rng.random_range(1..=longest).to_string())
        .collect();
    let (spatial, batch) = (spatial.join("x"), pick(rng, &[1, 1, 2, 3]));
    let channels = pick(rng, &[1, 2, 3, 5, 8, 12, 16, 17, 24, 32, 35, 64, 70, 130]);
    let dtype = pick(rng, &DTYPES);
    let mut line = format!("{rule} dtype={dtype} ");
    if rng.random_bool(0.3) {
        line += &format!("layout=nchw shape={batch}x{channels}x{spatial}");
    } else {
        line += &format!("shape={batch}x{spatial}x{channels}");
        if rank == 2 && rule != "depthwise_conv" && rng.random_bool(0.4) {
            line += pick(
                rng,
                &[
                    " block=8x8x32",
                    " block=4x2x16",
                    " block=3x5x20",
                    " block=1x1x64",
                    " block=2x2x3",
                ],
            );
        }
    }
    if rule.starts_with("adaptive") {
        return line + &format!(" out={}", list(rng, rank, &[2, 3, 4, 6, 7, 9]));
    }
    line += &format!(" kernel={}", list(rng, rank, &[1, 2, 3, 3, 3, 4, 5, 7, 9]));
    line += &format!(" stride={}", list(rng, rank, &[1, 1, 1, 2, 2, 3]));
    line += &format!(" dilation={}", list(rng, rank, &[1, 1, 1, 1, 2, 3]));
    line += &format!(" pad={}", list(rng, 2 * rank, &[0, 1, 1, 2, 3, 5]));
    if rule != "depthwise_conv" {
        line += pick(rng, &["", " ceil=true"]);
        return line
            + if rule == "pool_avg" {
                pick(rng, &["", " count_include_pad=true"])
            } else {
                ""
            };
    }
    line += pick(rng, &["", "", "", " multiplier=2", " multiplier=3"]);
    line += pick(rng, &["", " clamp=0,60", " clamp=-1,1"]);
    if dtype.ends_with('8') {
        line += &format!(
            " in_zero={} out_zero={}",
            rng.random_range(0..128),
            rng.random_range(0..128)
        );
    } else if rng.random_bool(0.6) {
        line += &format!(" activation={}", pick(rng, &ACTIVATIONS));
    }
    line
}

pub(super) fn random_workload(rule: &str, rng: &mut ChaCha8Rng) -> Workload {
    let small = |workload: &Workload| match workload.op() {
        Some(Op::Window(window)) => workload.output().unwrap().len() * window.taps() < 150_000,
        _ => false,
    };
    std::iter::repeat_with(|| random_line(rule, rng))
        .find_map(|line| line.parse().ok().filter(small))
        .unwrap()
}

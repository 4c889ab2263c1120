//! Sums numbers in `LANES` running sums. The knob comes from the build's environment.

use std::hint::black_box;
use std::time::Instant;

const LANES: usize = match usize::from_str_radix(env!("LANES"), 10) {
    Ok(lanes) => lanes,
    Err(_) => panic!("LANES is a number"),
};

fn main() {
    let numbers: Vec<f64> = (0..1 << 16).map(f64::from).collect();
    let start = Instant::now();
    let mut sums = [0.0; LANES];
    for chunk in black_box(&numbers).chunks_exact(LANES) {
        for (sum, number) in sums.iter_mut().zip(chunk) {
            *sum += number;
        }
    }
    let sum: f64 = black_box(sums).iter().sum();
    println!("time_ns={} result={sum}", start.elapsed().as_nanos());
}

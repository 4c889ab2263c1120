//! Tunes a tiled matrix product, stores the winner, and looks it up as a program would.
//!
//!     cargo run --release -p kerntune-tuner --example matmul -- 256

use std::error::Error;

use kerntune_db::Db;
use kerntune_space::{Knob, Schedule, Space, Target, Value, Workload};
use kerntune_tuner::{Kernel, Tuner};

/// Adds the product of a part of `a` and a part of `b` to a tile of `c`.
type Tile = fn(
    n: usize,
    corner: [usize; 2],
    depth: std::ops::Range<usize>,
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
);

/// The tile's size is a constant, so that its sums stay in registers.
fn tile<const ROWS: usize, const COLUMNS: usize>(
    n: usize,
    [i, j]: [usize; 2],
    depth: std::ops::Range<usize>,
    a: &[f32],
    b: &[f32],
    c: &mut [f32],
) {
    let mut sums = [[0.0; COLUMNS]; ROWS];
    for k in depth {
        let b = &b[k * n + j..][..COLUMNS];
        for (row, sums) in sums.iter_mut().enumerate() {
            let a = a[(i + row) * n + k];
            sums.iter_mut().zip(b).for_each(|(sum, b)| *sum += a * b);
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        c[(i + row) * n + j..]
            .iter_mut()
            .zip(sums)
            .for_each(|(c, sum)| *c += sum);
    }
}

const TILES: [(&str, Tile); 6] = [
    ("1x8", tile::<1, 8>),
    ("2x8", tile::<2, 8>),
    ("4x8", tile::<4, 8>),
    ("1x16", tile::<1, 16>),
    ("2x16", tile::<2, 16>),
    ("4x16", tile::<4, 16>),
];

/// A schedule, read once, so that the timed call only computes.
struct Product {
    n: usize,
    tile: Tile,
    tile_size: Vec<usize>,
    block: usize,
    /// Where the loops over blocks of `i`, `j` and `k` stand, from the innermost.
    places: [u32; 3],
}

impl Product {
    fn new(n: usize, schedule: &Schedule) -> Option<Self> {
        let (size, order) = (schedule.get("tile")?, schedule.get("order")?.as_str()?);
        let (_, tile) = *TILES.iter().find(|(name, _)| Value::from(*name) == *size)?;
        let place = |letter| order.find(letter).map(|place| 2 - place as u32);
        let places = [place('i')?, place('j')?, place('k')?];
        Some(Self {
            n,
            tile,
            tile_size: size.factors()?,
            block: schedule.size("block"),
            places,
        })
    }

    /// `c += a × b`, for square matrices.
    fn run(&self, a: &[f32], b: &[f32], c: &mut [f32]) {
        let (blocks, block) = (self.n / self.block, self.block);
        for step in 0..blocks.pow(3) {
            let [i, j, k] = self
                .places
                .map(|place| step / blocks.pow(place) % blocks * block);
            for i in (i..i + block).step_by(self.tile_size[0]) {
                for j in (j..j + block).step_by(self.tile_size[1]) {
                    (self.tile)(self.n, [i, j], k..k + block, a, b, c);
                }
            }
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let n: usize = std::env::args().nth(1).map_or(Ok(256), |n| n.parse())?;
    // Small whole numbers add up exactly, in any order.
    let matrix = |modulus: usize| {
        (0..n * n)
            .map(|at| (at % modulus) as f32)
            .collect::<Vec<_>>()
    };
    let (a, b) = (&matrix(7), &matrix(5));
    let expected: Vec<f32> = (0..n * n)
        .map(|at| (0..n).map(|k| a[at / n * n + k] * b[k * n + at % n]).sum())
        .collect();

    let workload = Workload::custom(&format!("matmul n={n}"))?;
    let space = Space::builder()
        .knob(Knob::new("tile", TILES.map(|(name, _)| name)))
        .knob("block=divisors(n)".parse()?)
        .knob(Knob::permutations("order", "ijk"))
        .condition("block % tile[0] == 0 and block % tile[1] == 0");
    let kernel = Kernel::new(vec![0.0; n * n], |schedule| {
        let product = Product::new(n, schedule).expect("the space has these knobs");
        move |c: &mut Vec<f32>| product.run(a, b, c)
    })
    .with_check(|c, ()| *c == expected);

    let mut db = Db::open("kerntune.ron")?;
    let tuner = Tuner::new(Target::host())
        .with_trials(40)
        .with_log("matmul.log.ron");
    let outcome = tuner.tune_kernel(&workload, space, kernel, Some(&mut db))?;
    let record = outcome.record().ok_or("no schedule worked")?;
    println!("{} trials, {} failed", outcome.trials(), outcome.failed());
    if let Some(gain) = record.gain() {
        println!("{:.2} times as fast as the default", gain.value());
    }

    // A program that only runs the kernel needs no more than this.
    let db = Db::open("kerntune.ron")?;
    let found = db.lookup(&workload, &Target::host());
    let mut c = vec![0.0; n * n];
    Product::new(n, found.schedule())
        .ok_or("not tuned")?
        .run(a, b, &mut c);
    assert_eq!(c, expected);
    println!("{workload}: {} ({})", found.schedule(), found.kind());
    Ok(())
}

//! Opening, looking up in and storing into a large database: `cargo bench -p kerntune-db --bench lookup`.
//!
//! All the records are of one family and one target, which is the worst case for `nearest`.

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::time::Instant;

use kerntune_db::{Db, Definition, Estimate, Match, Record, Target, Workload};
use kerntune_space::{Knob, Space};

const RECORDS: usize = 100_000;

/// Shapes in no useful order, in which every extent varies.
fn extents(number: usize) -> [usize; 4] {
    let mixed = number * 7919 % 1_000_000;
    [
        1 + mixed % 4,
        8 + mixed / 4 % 50,
        8 + mixed / 200 % 50,
        8 + 8 * (mixed / 10_000),
    ]
}

fn layer(number: usize) -> (Workload, Option<Definition>) {
    let workload = Workload::depthwise_conv(&extents(number), &[3 + 2 * (number % 3)])
        .stride(&[1 + number % 2]);
    (workload.pad(&[1]).build().expect("a valid layer"), None)
}

fn users_kernel(number: usize) -> (Workload, Option<Definition>) {
    let [batch, m, n, k] = extents(number);
    let knobs = ["tile_m", "tile_n", "tile_k"].map(|name| Knob::powers_of_two(name, 1..=64));
    let space = knobs
        .into_iter()
        .fold(Space::builder(), |space, knob| space.knob(knob));
    let space = space
        .constant("k", k)
        .condition("k % tile_k == 0 and tile_m * tile_n <= 256")
        .build();
    let workload = Workload::custom(&format!("product batch={batch} m={m} n={n} k={k}"))
        .expect("a valid line");
    (
        workload,
        Some(
            Definition::new(space.expect("a valid space"))
                .with_command("./product {tile_m} {tile_n} {tile_k}"),
        ),
    )
}

/// Prints the median and the slowest of `runs` batches of `calls`.
fn time(what: &str, runs: usize, calls: usize, mut call: impl FnMut(usize)) {
    let batch = |run| {
        let start = Instant::now();
        (run * calls..(run + 1) * calls).for_each(&mut call);
        start.elapsed() / calls as u32
    };
    let mut times: Vec<_> = (0..runs).map(batch).collect();
    times.sort();
    println!(
        "{what:<36} median {:>9.1?}  slowest {:>9.1?}",
        times[runs / 2],
        times[runs - 1]
    );
}

fn main() -> Result<(), Box<dyn Error>> {
    measure("a built-in rule", layer)?;
    measure("a user's rule", users_kernel)
}

fn measure(
    rule: &str,
    make: fn(usize) -> (Workload, Option<Definition>),
) -> Result<(), Box<dyn Error>> {
    let (folder, target) = (tempfile::tempdir()?, Target::host());
    let path = folder.path().join("large.ron");
    let (first, definition) = make(0);
    let space = first
        .space(&target)
        .or(definition.map(|definition| definition.space().clone()));
    let schedules: Vec<_> = space.ok_or("no space")?.iter().collect();
    let record = |number: usize| {
        let (workload, definition) = make(number);
        let record = Record::new(
            workload,
            target.clone(),
            schedules[number % schedules.len()].clone(),
        )
        .with_time(Estimate::new(41.532, Some((40.751, 42.253))))
        .with_default_us(49.838)
        .with_gain(Estimate::new(1.2004, Some((1.1713, 1.2302))))
        .with_origin(
            1_798_203_600,
            8_421_337_061,
            Some("kerntune.logs/2026-12-25T130000.000Z-4242.ron".into()),
        );
        definition.into_iter().fold(record, Record::with_definition)
    };
    // They stay alive, as freeing them would leave the allocator work to do inside `open`.
    let records: Vec<_> = (0..RECORDS).map(record).collect();
    let lines = records.iter().map(ron::to_string);
    let text = lines.collect::<Result<Vec<_>, _>>()?.join("\n");
    fs::write(&path, format!("KerntuneDatabase(format:1)\n{text}\n"))?;
    println!(
        "{RECORDS} records of {rule}, in {} MB",
        text.len() / 1_000_000
    );

    let mut opened = Vec::new();
    time("open", 3, 1, |_| opened.push(Db::open(&path)));
    let mut db = opened.swap_remove(0)?;
    let look_up = |workload, kind| assert_eq!(black_box(db.lookup(workload, &target)).kind(), kind);
    let tuned: Vec<_> = records.iter().map(Record::workload).collect();
    time("exact, among a model's 100 layers", 11, RECORDS, |call| {
        look_up(tuned[call % 100], Match::Exact)
    });
    time("exact, among all records", 11, RECORDS, |call| {
        look_up(tuned[call % RECORDS], Match::Exact)
    });
    let untuned: Vec<_> = (RECORDS..RECORDS + 501)
        .map(|number| make(number).0)
        .collect();
    time("nearest", untuned.len(), 1, |call| {
        look_up(&untuned[call], Match::Nearest)
    });
    time("store, with its sync", 21, 1, |call| {
        db.store(record(RECORDS + call)).expect("a writable file")
    });
    Ok(())
}

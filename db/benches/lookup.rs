//! Opening, looking up in and storing into a large database: `cargo bench -p kerntune-db --bench lookup`.
//!
//! All the records are of one family and one target, which is the worst case for `nearest`.

use std::error::Error;
use std::fs;
use std::hint::black_box;
use std::time::Instant;

use kerntune_db::{Db, Estimate, Match, Record, Target, Workload};

const RECORDS: usize = 100_000;

fn layer(number: usize, kernel: usize) -> Workload {
    let (size, channels) = (8 + number % 250, 8 + number / 250);
    format!("depthwise_conv shape=1x{size}x{size}x{channels} kernel={kernel} pad=1")
        .parse()
        .expect("a valid line")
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
    let (folder, target) = (tempfile::tempdir()?, Target::host());
    let path = folder.path().join("large.ron");
    let schedules: Vec<_> = layer(RECORDS / 2 + 50, 3)
        .space(&target)
        .ok_or("no space")?
        .iter()
        .collect();
    let record = |number: usize| {
        Record::new(
            layer(number, 3),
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
        )
    };
    Db::merge(&path, &(0..RECORDS).map(record).collect::<Vec<_>>())?;
    println!(
        "{RECORDS} records in {} MB",
        fs::metadata(&path)?.len() / 1_000_000
    );

    let mut opened = Vec::new();
    time("open", 3, 1, |_| opened.push(Db::open(&path)));
    let mut db = opened.swap_remove(0)?;
    let look_up = |workload, kind| assert_eq!(black_box(db.lookup(workload, &target)).kind(), kind);
    let tuned: Vec<_> = (0..RECORDS)
        .map(|number| layer(number * 7919 % RECORDS, 3))
        .collect();
    time("exact, among a model's 100 layers", 21, RECORDS, |call| {
        look_up(&tuned[call % 100], Match::Exact)
    });
    time("exact, among all records", 21, RECORDS, |call| {
        look_up(&tuned[call % RECORDS], Match::Exact)
    });
    let untuned: Vec<_> = (0..501)
        .map(|number| layer(number * 7919 % RECORDS, 5))
        .collect();
    time("nearest", untuned.len(), 1, |call| {
        look_up(&untuned[call], Match::Nearest)
    });
    time("store, with its sync", 21, 1, |call| {
        db.store(record(RECORDS + call)).expect("a writable file")
    });
    Ok(())
}

//! A file has format 1 until it holds a record that the first release can't read.

use std::thread;

use kerntune_db::{Record, Workload};

use crate::{Scratch, layer, target, tuned, tuned_transpose};

fn dense(n: u32) -> Record {
    by_default(&format!("nn:matmul shape=4x8 n={n}"))
}

fn by_default(line: &str) -> Record {
    let workload: Workload = line.parse().unwrap();
    let schedule = workload
        .space(&target())
        .unwrap()
        .default_schedule()
        .clone();
    Record::new(workload, target(), schedule)
}

fn headers(scratch: &Scratch) -> Vec<String> {
    let text = scratch.text();
    let headers = text
        .lines()
        .filter(|line| line.contains("KerntuneDatabase"));
    headers.map(String::from).collect()
}

fn is_of_format(scratch: &Scratch, format: u32) -> bool {
    let header = format!("KerntuneDatabase(format:{format})");
    scratch.text().starts_with(&header) && headers(scratch) == [header]
}

#[test]
fn the_first_record_that_format_1_cannot_hold_raises_the_file() {
    let activated: Workload = format!("{} activation=silu", layer("8")).parse().unwrap();
    let space = kerntune_space::Space::builder().knob("tile=8,12".parse().unwrap());
    let space = space.condition("tile & (tile - 1) == 0").build().unwrap();
    let bitwise = tuned_transpose(8, 8).with_definition(kerntune_db::Definition::new(space));
    let dot = by_default("depthwise_conv shape=1x14x14x64 kernel=3 pad=1 dtype=i8");
    for later in [dense(8), tuned(&activated, &target()), bitwise, dot] {
        let mut records = vec![tuned(&layer("9"), &target()), tuned_transpose(64, 8)];
        let (stored, merged) = (Scratch::with(records.clone()), Scratch::with([]));
        merged.merge(&records).unwrap();
        stored.file().prune().unwrap();
        assert!(is_of_format(&stored, 1) && is_of_format(&merged, 1));

        records.extend([later.clone(), tuned_transpose(128, 8)]);
        for record in &records[2..] {
            stored.open().store(record.clone()).unwrap();
            merged.merge([record]).unwrap();
            assert!(is_of_format(&stored, 2) && is_of_format(&merged, 2));
        }
        stored.file().prune().unwrap();
        assert!(is_of_format(&stored, 2) && is_of_format(&Scratch::with([later]), 2));
        assert_eq!((stored.records(), merged.records().len()), (records, 4));
    }
}

#[test]
fn a_header_is_raised_wherever_and_however_it_is_written() {
    let record = ron::to_string(&tuned_transpose(64, 8)).unwrap();
    for (start, expected) in [
        (
            "\u{feff}KerntuneDatabase(format:1)\r\n",
            "\u{feff}KerntuneDatabase(format:2)",
        ),
        (
            "// 1\nKerntuneDatabase( v1: 1, format: 1 )\n",
            "KerntuneDatabase( v1: 1, format: 2 )",
        ),
        ("", "KerntuneDatabase(format:2)"),
    ] {
        let scratch = Scratch::with([]);
        scratch.write(format!("{start}{record}"));
        (8..10).for_each(|n| scratch.open().store(dense(n)).unwrap());
        assert_eq!(headers(&scratch), [expected]);
        assert_eq!(
            scratch.records(),
            [tuned_transpose(64, 8), dense(8), dense(9)]
        );
    }
    let cut = Scratch::with([]);
    cut.write("KerntuneDatabase(format:1");
    cut.open().store(dense(8)).unwrap();
    assert!(is_of_format(&cut, 2) && cut.open().damage().is_empty());
}

#[test]
fn a_merge_takes_the_format_of_the_unknown_lines_that_it_carries() {
    let (own, other) = (Scratch::with([]), Scratch::with([tuned_transpose(64, 8)]));
    other.write(other.text().replace("format:1", "format:2"));
    own.file().merge(&[other.file()]).unwrap();
    assert!(is_of_format(&own, 1));
    other.write(
        Scratch::with([dense(8)])
            .text()
            .replace("matmul", "attention"),
    );
    own.file().merge(&[other.file()]).unwrap();
    assert!(is_of_format(&own, 2) && own.text().contains("nn:attention"));
}

#[test]
fn writers_that_raise_the_format_lose_nothing_to_others_or_to_prune() {
    for round in 0..8 {
        let scratch = &Scratch::with([tuned_transpose(8, 8)]);
        thread::scope(|scope| {
            for writer in 1..=4 {
                scope.spawn(move || {
                    let mut db = scratch.open();
                    db.store(tuned_transpose(64 * writer, 8)).unwrap();
                    if writer == round % 4 + 1 {
                        scratch.file().prune().unwrap();
                    }
                    db.store(dense(writer)).unwrap();
                });
            }
        });
        assert!(is_of_format(scratch, 2), "{}", scratch.text());
        assert_eq!(
            (scratch.records().len(), scratch.open().damage()),
            (9, &[][..])
        );
    }
}

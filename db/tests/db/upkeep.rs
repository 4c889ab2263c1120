//! Merging and pruning.

use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, thread};

use kerntune_db::Record;

use crate::{Scratch, layer, target, transpose_rule, tuned, tuned_transpose};

fn rival(tile: u32, confirmed: bool, races: u32, date: u64) -> Record {
    tuned_transpose(64, tile)
        .with_confirmed(confirmed)
        .with_races(races)
        .with_origin(date, 0, None)
}

#[test]
fn a_merge_prefers_confirmed_then_races_then_date_then_text() {
    for (winner, loser) in [
        (rival(8, true, 1, 1), rival(16, false, 9, 9)),
        (rival(8, true, 2, 1), rival(16, true, 1, 9)),
        (rival(8, true, 1, 2), rival(16, true, 1, 1)),
        (rival(16, true, 1, 1), rival(32, true, 1, 1)),
    ] {
        for (own, other) in [(&winner, &loser), (&loser, &winner)] {
            let scratch = Scratch::with([own.clone()]);
            let merged = scratch.merge([other, own]).unwrap();
            assert_eq!(merged.choices, [(winner.clone(), loser.clone())]);
            assert_eq!(scratch.records(), std::slice::from_ref(&winner));
        }
    }
}

#[test]
fn a_merge_prefers_the_newest_form_of_a_rule_to_any_evidence_for_an_older() {
    let edited = |record: Record| record.with_definition(transpose_rule(64).with_command("new"));
    let mut records = [
        rival(8, true, 9, 1),
        edited(rival(16, false, 1, 2)),
        edited(rival(32, false, 0, 3)),
    ];
    let winner = records[1].clone();
    for _ in 0..records.len() {
        records.rotate_left(1);
        let scratch = Scratch::with([]);
        scratch.merge(&records).unwrap();
        assert_eq!(scratch.records(), std::slice::from_ref(&winner));
    }
}

#[test]
fn the_order_of_merging_changes_no_byte() {
    let mut records = [
        rival(8, true, 1, 1),
        tuned(&layer("9"), &target()),
        rival(16, true, 3, 0),
        tuned(&layer("8"), &target()),
    ];
    let mut texts = Vec::new();
    for _ in 0..records.len() {
        records.rotate_left(1);
        let scratch = Scratch::with([]);
        let added: usize = records
            .iter()
            .map(|record| scratch.merge([record]).unwrap().added)
            .sum();
        assert_eq!(added, 3);
        texts.push(scratch.text());
    }
    assert!(texts.iter().all(|text| *text == texts[0]));
}

#[test]
fn a_merge_keeps_damaged_lines() {
    let scratch = Scratch::with([rival(8, true, 1, 1)]);
    scratch.write(scratch.text() + "(workload:\"cut");
    assert_eq!(
        scratch
            .merge(&[tuned_transpose(128, 8)])
            .unwrap()
            .damage
            .len(),
        1
    );
    assert_eq!(scratch.open().damage()[0].text(), "(workload:\"cut");
}

#[test]
fn prune_reports_all_that_it_removes() {
    let scratch = Scratch::with([rival(8, true, 1, 1), rival(16, false, 1, 2)]);
    let source = scratch.folder.path().join("transpose.c");
    fs::write(&source, "one").unwrap();
    let rule = transpose_rule(128).with_source(&source).unwrap();
    let stale = tuned_transpose(128, 8).with_definition(rule.beside(Some(&scratch.path)));
    scratch.open().store(stale.clone()).unwrap();
    fs::write(&source, "two").unwrap();
    let later_release = Scratch::with([tuned(&layer("8"), &target())])
        .text()
        .replace("rule_version:", "rule_version:9");
    scratch.write(scratch.text() + "rubbish\n" + &later_release);

    let pruned = scratch.file().prune().unwrap();
    assert_eq!(
        (pruned.records, pruned.superseded, pruned.stale),
        (2, 1, vec![stale])
    );
    assert_eq!(pruned.damage[0].text(), "rubbish");
    assert_eq!(scratch.records()[0], rival(16, false, 1, 2));
    assert_eq!(scratch.text().lines().count(), 3);
}

#[test]
#[cfg(unix)]
fn prune_keeps_a_link_and_the_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let scratch = Scratch::with([rival(8, true, 1, 1), rival(16, true, 1, 2)]);
    let link = scratch.folder.path().join("link.ron");
    symlink(&scratch.path, &link).unwrap();
    fs::set_permissions(&scratch.path, fs::Permissions::from_mode(0o660)).unwrap();
    kerntune_db::internal::DbFile::new(&link).prune().unwrap();
    assert!(link.is_symlink());
    assert_eq!(
        (
            scratch.text().lines().count(),
            link.metadata().unwrap().permissions().mode() & 0o777
        ),
        (2, 0o660)
    );
}

#[test]
fn writers_lose_nothing_to_each_other_or_to_prune() {
    let (scratch, done) = (Scratch::with([]), AtomicBool::new(false));
    let write = |writer: u32| {
        let mut db = scratch.open();
        (1..=20).for_each(|n| db.store(tuned_transpose(8 * (20 * writer + n), 8)).unwrap());
    };
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert_eq!(scratch.file().prune().unwrap().damage, []);
                // Or it takes the lock again before a writer has woken, for minutes on a busy machine.
                thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let writers: Vec<_> = (0..4)
            .map(|writer| scope.spawn(move || write(writer)))
            .collect();
        let failures = writers
            .into_iter()
            .filter_map(|writer| writer.join().err())
            .count();
        done.store(true, Ordering::Relaxed);
        assert_eq!(failures, 0);
    });
    assert_eq!(scratch.records().len(), 80);
}

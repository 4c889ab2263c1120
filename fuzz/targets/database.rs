//! A line means the same to the quick reader and to `ron`, a record reads back as it was written,
//! and every lookup has an answer.

#![no_main]

use kerntune_db::{Db, Match};
use kerntune_space::internal::WorkloadDetails;

fn lines(db: &Db) -> Vec<String> {
    let line = |record| ron::to_string(record).unwrap();
    db.records().map(line).collect()
}

fn read(lines: &str) -> Option<Db> {
    format!("KerntuneDatabase(format:1)\n{lines}").parse().ok()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Some(db) = read(text) else {
        return;
    };
    let written = lines(&db);
    let again = read(&written.join("\n")).unwrap();
    assert!(again.damage().is_empty());
    assert_eq!(lines(&again), written);

    // A space after the bracket turns the quick reader away.
    if !text.contains('\n') && text.starts_with('(') && !written.is_empty() {
        let slow = read(&text.replacen('(', "( ", 1)).unwrap();
        assert_eq!(lines(&slow), written);
    }

    for record in db.records() {
        let (workload, target) = (record.workload(), record.target());
        if record.rule_version() == workload.rule_version() {
            assert_eq!(db.lookup(workload, target).kind(), Match::Exact);
        }
        let extents = workload.extents();
        let larger = extents
            .iter()
            .map(|extent| extent.start().saturating_add(1));
        if let Ok(other) = workload.with_extents(&larger.collect::<Vec<_>>()) {
            let found = db.lookup(&other, target);
            if let Some(space) = other.space(target).filter(|_| found.kind() != Match::Exact) {
                space.validate(found.schedule()).unwrap();
            }
        }
        kerntune_db::internal::c_header(&db, target, &[]);
    }
});

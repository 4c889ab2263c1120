//! Version 0.1 named some CPUs by one of their cores.

use kerntune_db::{Db, Match, Reason};

use crate::{layer, target, tuned};

#[test]
fn a_record_under_a_former_name_is_its_chips_own() {
    for (former, chip) in [
        ("Core i7 (6/151) E-core", "Core i7 (6/151)"),
        ("aarch64 0x412fd050", "aarch64 0x412fd050+0x414fd0b0"),
        ("aarch64", "aarch64 Apple M2"),
    ] {
        let (former, chip) = (target().with_cpu(former), target().with_cpu(chip));
        let mut db = Db::default();
        db.store(tuned(&layer("14"), &former)).unwrap();
        db.store(tuned(&layer("20..30"), &former)).unwrap();
        assert_eq!(db.lookup(&layer("14"), &chip).kind(), Match::Exact);
        assert_eq!(db.lookup(&layer("25"), &chip).kind(), Match::Range);
        let more_threads = db.lookup(&layer("14"), &chip.with_threads(2));
        assert_eq!(more_threads.reason(), Some(Reason::OtherThreads));
    }
}

#[test]
fn the_chips_record_comes_before_a_fast_cores_and_that_before_a_slow_cores() {
    let mut db = Db::default();
    let chip = target().with_cpu("Core i7 (6/151)");
    for core in [" E-core", " P-core", ""] {
        let name = format!("{}{core}", chip.cpu());
        db.store(tuned(&layer("14"), &target().with_cpu(&name)))
            .unwrap();
        assert_eq!(db.get(&layer("14"), &chip).unwrap().target().cpu(), name);
    }
    assert_eq!(db.records().count(), 3);
}

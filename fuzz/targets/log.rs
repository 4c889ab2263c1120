//! Any log can be replayed, verified and reported on, or is refused with an error.

#![no_main]

use std::sync::LazyLock;

use kerntune_db::Db;
use kerntune_space::internal::WorkloadDetails;
use kerntune_tuner::Replay;
use kerntune_tuner::internal::History;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let Ok(replay) = Replay::open(FILE.path()) else {
        return;
    };
    let mut db = Db::default();
    replay.rebuild(&mut db).unwrap();
    for record in replay.records() {
        let key = record.workload().key();
        assert!(db.records().any(|stored| stored.workload().key() == key));
    }
    let is_sound = replay.damage().next().is_none();
    assert!(replay.verify().is_err() || is_sound);
    assert!(History::open(FILE.path()).is_err() || is_sound);
});

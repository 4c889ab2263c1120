//! A table gives workloads that read back as they print, or a recorded space with a best time, or
//! an error. So do other tuners' JSON files.

#![no_main]

use std::sync::LazyLock;

use kerntune_measure::internal::{ListReader, Rules};
use kerntune_space::Workload;
use kerntune_tuner::Recording;
use tempfile::NamedTempFile;

static FILE: LazyLock<NamedTempFile> =
    LazyLock::new(|| NamedTempFile::with_suffix(".csv").unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    std::fs::write(FILE.path(), bytes).unwrap();
    let (rules, rule) = match bytes.len() % 4 {
        0 => (Rules::Any, Some("mine")),
        1 => (Rules::BuiltIn, Some("nn:matmul")),
        _ => (Rules::BuiltIn, None),
    };
    let mut reader = ListReader {
        rules,
        rule,
        model: None,
        notices: Vec::new(),
        stretches: Vec::new(),
    };
    for entry in reader.read(&[FILE.path().into()]).unwrap_or_default() {
        let again = Workload::custom(&entry.workload.to_string());
        assert_eq!(again, Ok(entry.workload));
    }

    if let Ok(recording) = Recording::read(FILE.path()) {
        assert!(recording.optimum() > 0.0);
        if let Ok(space) = recording.space() {
            space.validate(space.default_schedule()).unwrap();
        }
    }
});

//! A job in TOML, RON or T1 gives a rule with a valid default, or an error. Its commands and
//! templates are filled in, and never run.

#![no_main]

use std::fs;
use std::sync::LazyLock;

use kerntune_db::Db;
use kerntune_measure::program::{Program, Spec};
use kerntune_space::{Target, Workload};
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    std::env::set_current_dir(&folder).unwrap();
    folder
});
static TARGET: LazyLock<Target> = LazyLock::new(Target::host);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let name = match bytes.first() {
        Some(b'(' | b'/') => "job.ron",
        _ => "job.toml",
    };
    let file = FOLDER.path().join(name);
    fs::write(&file, bytes).unwrap();
    let Ok(mut spec) = Spec::read(&file) else {
        return;
    };

    // No path may lead out of the folder. The job itself serves as a template and as a source.
    let commands = [&mut spec.build, &mut spec.run, &mut spec.reference];
    for text in commands.into_iter().flatten().chain(&mut spec.env) {
        *text = text.replace('/', "_");
    }
    spec.configs.fill(name.to_owned());
    spec.sources.fill(name.into());
    let line = spec.workloads.first().map_or("mine n=48", String::as_str);
    let Ok(workload) = Workload::custom(line) else {
        return;
    };
    let target = spec.target(TARGET.clone());
    let _ = spec.tuner(target.clone());
    let Ok(program) = Program::new(spec) else {
        return;
    };
    let Ok(definition) = program.definition(&workload, &Db::default(), &target) else {
        return;
    };
    let space = definition.space();
    let default = space.default_schedule();
    space.validate(default).unwrap();
    program.likely_typos(&workload, space);
    program.variables(&workload, default);
    program.config(&workload, default);
});

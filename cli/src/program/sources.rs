//! The files whose change makes a program's records stale.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kerntune_space::{Schedule, Space, Workload};

use super::Program;
use super::template::Filling;
use crate::output;

/// A file that a build names is no source if it has one of these extensions.
const OUTPUT_EXTENSIONS: [&str; 4] = ["exe", "log", "o", "out"];
/// The most values of a knob that are tried in the name of a source file.
const MOST_VARIANTS: usize = 64;

impl Program {
    /// Each `--source`, and each file that the build names but doesn't seem to make.
    pub(super) fn sources(&self, workload: &Workload, space: &Space) -> BTreeSet<PathBuf> {
        let (present, absent): (BTreeSet<_>, _) = self
            .spec
            .sources
            .iter()
            .cloned()
            .partition(|path| path.exists());
        for path in absent {
            output::warn(format_args!(
                "--source {} is absent, and goes unchecked",
                path.display()
            ));
        }
        let Some(build) = &self.build else {
            return present;
        };
        let default = space.default_schedule();
        let variants = space
            .knobs()
            .iter()
            .filter(|knob| build.names(knob.name()))
            .flat_map(|knob| {
                knob.values()
                    .iter()
                    .take(MOST_VARIANTS)
                    .map(|value| default.clone().with(knob.name(), value))
            });
        let named = |schedule: Schedule| {
            let filling = Filling {
                workload,
                schedule: &schedule,
                exe: None,
            };
            named_sources(
                &build.fill(filling),
                self.run.as_ref().map(|run| run.fill(filling).remove(0)),
            )
        };
        variants
            .chain([default.clone()])
            .flat_map(named)
            .chain(present)
            .collect()
    }
}

fn named_sources(build: &[String], program: Option<String>) -> Vec<PathBuf> {
    let in_full = |path: &Path| std::path::absolute(path).ok();
    let program = program.and_then(|program| in_full(program.as_ref()));
    // A word may be a path with spaces, or the script of `sh -c`.
    let parts: Vec<&str> = build
        .iter()
        .flat_map(|word| word.split([' ', '\n', '=', ';', '"', '\'']))
        .collect();
    let whole = build.iter().map(String::as_str).collect();
    let mut sources = Vec::new();
    for words in [parts, whole] {
        for (place, path) in words.iter().map(Path::new).enumerate() {
            let is_tool = place == 0 && path.is_absolute();
            let is_output = (place > 0
                && ["-o", "--output", ">", ">>"].contains(&words[place - 1]))
                || OUTPUT_EXTENSIONS
                    .iter()
                    .any(|extension| path.extension().is_some_and(|own| own == *extension))
                || in_full(path) == program;
            if path.is_file() && !is_tool && !is_output {
                sources.push(path.to_owned());
            }
        }
    }
    sources
}

//! Builds each distinct command once.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, SystemTime};

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure};

use super::execute::execute;
use super::template::{EXE, Filling, Template};

/// A file, and when it was last written.
type Stamp = (PathBuf, SystemTime);

struct Build {
    exe: String,
    outcome: Result<(), Failure>,
    /// The files that the run names and this build wrote.
    outputs: Vec<Stamp>,
}

pub(super) struct Builds {
    build: Template,
    run: Template,
    folder: PathBuf,
    /// By the command, with all but `{exe}` filled in.
    done: HashMap<Vec<String>, Build>,
    latest: Vec<String>,
    started: usize,
}

impl Builds {
    pub(super) fn new(build: Template, run: Template, folder: &Path) -> Self {
        Self {
            build,
            run,
            folder: folder.into(),
            done: HashMap::new(),
            latest: Vec::new(),
            started: 0,
        }
    }

    /// Builds, side by side, what the schedules need and is not there. Gives each one's `{exe}`.
    pub(super) fn ensure(
        &mut self,
        workload: &Workload,
        schedules: &[Schedule],
        limit: Duration,
    ) -> Vec<Result<String, Failure>> {
        let fillings = schedules.iter().map(|schedule| Filling {
            workload,
            schedule,
            exe: None,
        });
        let keyed: Vec<_> = fillings
            .map(|filling| (self.build.fill(filling), filling))
            .collect();
        let missing: HashMap<_, _> = keyed
            .iter()
            .filter(|(key, _)| !self.is_there(key))
            .cloned()
            .collect();
        let this = &*self;
        let built: Vec<_> = thread::scope(|scope| {
            let start = |((key, filling), number)| {
                (key, scope.spawn(move || this.build(filling, number, limit)))
            };
            let running: Vec<_> = missing.into_iter().zip(this.started..).map(start).collect();
            running
                .into_iter()
                .map(|(key, thread)| (key, thread.join().expect("a build never panics")))
                .collect()
        });
        for (key, build) in built {
            self.started += 1;
            self.latest.clone_from(&key);
            self.done.insert(key, build);
        }
        keyed
            .iter()
            .map(|(key, _)| &self.done[key])
            .map(|build| build.outcome.clone().map(|()| build.exe.clone()))
            .collect()
    }

    /// A build with no `{exe}` chooses its own output, which the next one may overwrite. It is
    /// reused only where that is seen not to have happened.
    fn is_there(&self, key: &[String]) -> bool {
        self.done.get(key).is_some_and(|build| {
            let untouched = |known: &Stamp| stamp(&known.0).as_ref() == Some(known);
            self.build.names(EXE)
                || build.outcome.is_err()
                || self.latest == key
                || (!build.outputs.is_empty() && build.outputs.iter().all(untouched))
        })
    }

    fn build(&self, filling: Filling, number: usize, limit: Duration) -> Build {
        let exe = self
            .folder
            .join(format!("build{number}"))
            .display()
            .to_string();
        let filling = Filling {
            exe: Some(&exe),
            ..filling
        };
        let run = self.run.fill(filling);
        let stamps = || {
            run.iter()
                .filter_map(|word| stamp(Path::new(word)))
                .collect::<Vec<_>>()
        };
        let before = stamps();
        let outcome =
            execute(&self.build.fill(filling), limit, Cause::Build, &self.folder).map(drop);
        let outputs = stamps()
            .into_iter()
            .filter(|stamp| !before.contains(stamp))
            .collect();
        Build {
            exe,
            outcome,
            outputs,
        }
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    Some((path.into(), fs::metadata(path).ok()?.modified().ok()?))
}

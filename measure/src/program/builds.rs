//! Builds each distinct command once, and sees that it has built something.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure};

use super::launch::{self, Launcher};
use super::placeholders::{EXE, Filling};
use super::products::{
    ADVICE, Products, as_make_sees_it, goes_by_dates, has_own_files, is_binary, says_it_is_done,
};
use super::sources::tidy;
use super::stamps::Stamps;
use super::template::{Invocation, Template};

/// A build's command, with all but `{exe}` filled in.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Key {
    whole: Invocation,
    /// Without the variables that may well be meant for the run alone.
    seen: Invocation,
}

struct Build {
    exe: String,
    /// With the command and the end of its output.
    outcome: Result<String, Failure>,
    /// The files that the run names.
    named: Vec<PathBuf>,
    /// Those of them that this build wrote.
    outputs: Stamps,
    /// All the files that it was seen to write.
    written: Stamps,
}

pub(super) struct Builds {
    build: Template,
    seen: Template,
    run: Template,
    /// Whether the build chooses its own output, and takes a knob or a key.
    is_watched: bool,
    goes_by_dates: bool,
    done: HashMap<Key, Build>,
    latest: Key,
    /// The last build that succeeded.
    latest_good: Option<Key>,
    has_written: bool,
    /// The first build, if it wrote nothing. Only another can show whether it had to.
    idle_first: Option<String>,
    products: Products,
    started: usize,
}

impl Builds {
    pub(super) fn new(build: Template, run: Template) -> Self {
        let seen = as_make_sees_it(&build);
        Self {
            is_watched: !build.names(EXE) && seen.placeholders().next().is_some(),
            goes_by_dates: goes_by_dates(&build),
            build,
            seen,
            run,
            done: HashMap::new(),
            latest: Key::default(),
            latest_good: None,
            has_written: false,
            idle_first: None,
            products: Products::default(),
            started: 0,
        }
    }

    /// How many commands have been run.
    pub(super) fn started(&self) -> usize {
        self.started
    }

    /// Builds, side by side, what the schedules need and is not there. Gives each one's `{exe}`.
    /// `probes` are schedules that differ in what the build takes.
    pub(super) fn ensure(
        &mut self,
        launcher: &Launcher,
        workload: &Workload,
        [schedules, probes]: [&[Schedule]; 2],
        limit: Duration,
    ) -> Vec<Result<String, Failure>> {
        let exes = self.ensure_all(launcher, workload, schedules, limit);
        let Some(shown) = self.idle_first.take() else {
            return exes;
        };
        let is_other = |schedule: &&Schedule| {
            self.seen.fill(Filling::new(workload, schedule)) != self.latest.seen
        };
        let probe = probes.iter().find(is_other).map(std::slice::from_ref);
        let failure = match probe
            .map(|probe| self.ensure_all(launcher, workload, probe, limit).remove(0))
        {
            Some(Err(failure)) if matches!(failure.cause(), Cause::Fatal | Cause::Interrupted) => {
                failure
            }
            Some(_) => return self.ensure_all(launcher, workload, schedules, limit),
            None => built_nothing(launcher, &shown),
        };
        vec![Err(failure); schedules.len()]
    }

    fn ensure_all(
        &mut self,
        launcher: &Launcher,
        workload: &Workload,
        schedules: &[Schedule],
        limit: Duration,
    ) -> Vec<Result<String, Failure>> {
        let fillings = schedules
            .iter()
            .map(|schedule| Filling::new(workload, schedule));
        let keyed: Vec<_> = fillings
            .map(|filling| (self.key(filling), filling))
            .collect();
        let missing = keyed.iter().filter(|(key, _)| !self.is_there(key));
        let missing: HashMap<_, _> = missing.cloned().collect();
        let this = &*self;
        let built: Vec<_> = thread::scope(|scope| {
            let start = |((key, filling), number)| {
                (
                    key,
                    filling,
                    scope.spawn(move || this.build(launcher, filling, number, limit)),
                )
            };
            let running: Vec<_> = missing.into_iter().zip(this.started..).map(start).collect();
            running
                .into_iter()
                .map(|(key, filling, thread)| {
                    (key, filling, thread.join().expect("a build never panics"))
                })
                .collect()
        });
        for (key, filling, mut build) in built {
            self.started += 1;
            self.review(launcher, &key, filling, &mut build);
            self.latest.clone_from(&key);
            self.done.insert(key, build);
        }
        let builds = keyed.iter().map(|(key, _)| &self.done[key]);
        builds
            .map(|build| build.outcome.clone().map(|_| build.exe.clone()))
            .collect()
    }

    fn key(&self, filling: Filling) -> Key {
        Key {
            whole: self.build.fill(filling),
            seen: self.seen.fill(filling),
        }
    }

    /// A build with no `{exe}` chooses its own output, which the next one may overwrite. It is
    /// reused only where that is seen not to have happened.
    fn is_there(&self, key: &Key) -> bool {
        self.done
            .get(key)
            .is_some_and(|build| match &build.outcome {
                Err(failure) => failure.cause() != Cause::Interrupted,
                Ok(_) => {
                    self.build.names(EXE)
                        || self.latest == *key
                        || (!build.outputs.is_empty() && build.outputs.untouched().all(|is| is))
                }
            })
    }

    fn build(
        &self,
        launcher: &Launcher,
        filling: Filling,
        number: usize,
        limit: Duration,
    ) -> Build {
        let exe = launcher
            .folder()
            .join(format!("build{number}{}", std::env::consts::EXE_SUFFIX));
        let exe = exe.display().to_string();
        let filling = Filling {
            exe: Some(&exe),
            ..filling
        };
        let (build, run) = (self.build.fill(filling), self.run.fill(filling).words);
        let named: Vec<_> = run.iter().map(|word| tidy(word.as_ref())).collect();
        let folders = build
            .words
            .iter()
            .map(|word| tidy(word.trim_start_matches("-C").as_ref()));
        let folders: Vec<_> = folders
            .filter(|path| path.is_dir())
            .chain([PathBuf::new()])
            .collect();
        let stamps = || {
            let below = self
                .is_watched
                .then(|| Stamps::files_below(folders.clone()));
            let paths = below.into_iter().flatten().chain(named.iter().cloned());
            Stamps::of(paths.filter(|path| build.files.iter().all(|(own, _)| tidy(own) != *path)))
        };
        let before = stamps();
        if self.is_watched || !build.files.is_empty() {
            before.settle();
        }
        let outcome = launcher.build(&build, limit);
        let written = stamps().since(&before);
        Build {
            outcome,
            outputs: Stamps::of(named.iter().cloned()).since(&before),
            exe,
            named,
            written,
        }
    }

    /// Fails a build that has left another one's program in place.
    fn review(&mut self, launcher: &Launcher, key: &Key, filling: Filling, build: &mut Build) {
        let Ok(shown) = &build.outcome else { return };
        let earlier = self.done.get(key);
        let previous = self.latest_good.replace(key.clone());
        if self.goes_by_dates
            && !self.products.has_varied()
            && self.done.keys().all(|other| other.seen != key.seen)
            && (!self.is_watched || !build.written.is_empty())
        {
            let written: Vec<_> = build.written.paths().collect();
            self.products
                .add(Path::new(&build.exe), &build.named, &written, shown);
        }
        // Other processes write logs and notes in the working directory too.
        let is_product = |path: &PathBuf| build.named.contains(path) || is_binary(path);
        self.has_written = self.has_written || build.written.paths().any(is_product);
        // A command that never writes, such as one that sets a device's clock, is no build of files.
        let must_write =
            self.is_watched && (self.has_written || self.goes_by_dates || says_it_is_done(shown));
        if !must_write
            || !build.written.is_empty()
            || previous.as_ref().is_some_and(|own| own.seen == key.seen)
        {
            return;
        }
        if let Some(earlier) = earlier.filter(|earlier| earlier.written.untouched().any(|is| is)) {
            build.written = earlier.written.clone();
        } else if !has_own_files(&self.seen, &self.run, filling) {
            match previous {
                Some(_) => build.outcome = Err(built_nothing(launcher, shown)),
                None => self.idle_first = Some(shown.clone()),
            }
        }
    }

    /// Fails if make has given the same program for every build.
    pub(super) fn check_variety(&self, launcher: &Launcher) -> Result<(), Failure> {
        self.products.all_alike().map_or(Ok(()), |builds| {
            let what = format!(
                "--build made the very same files for {builds} different commands. {ADVICE}"
            );
            Err(launcher.failure(Cause::Fatal, &what, &launch::shown(&self.latest.whole)))
        })
    }
}

fn built_nothing(launcher: &Launcher, shown: &str) -> Failure {
    let what = format!("--build wrote no file, so an old program would be timed. {ADVICE}");
    launcher.failure(Cause::Fatal, &what, shown)
}

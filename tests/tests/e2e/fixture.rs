//! A scratch folder to run the command line in.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use kerntune_db::{Db, Record, Target, Workload};
use serde_json::Value;
use tempfile::TempDir;

/// A workload that is quick to tune and check, even in a debug build.
pub(crate) const SMALL: &str = "depthwise_conv shape=1x6x6x16 kernel=3x3 pad=1";

/// The command line's binary.
pub(crate) const KERNTUNE: &str = env!("CARGO_BIN_EXE_kerntune-under-test");

/// The root of the workspace.
pub(crate) fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
}

/// A record for this machine, with the last schedule of the workload's space and so not the default.
pub(crate) fn record(line: &str) -> Record {
    let (workload, target): (Workload, _) = (line.parse().unwrap(), Target::host());
    let schedule = workload.space(&target).unwrap().iter().last().unwrap();
    Record::new(workload, target, schedule)
}

/// The canonical form of a built-in rule's line.
pub(crate) fn canonical(line: &str) -> String {
    line.parse::<Workload>().unwrap().to_string()
}

/// An empty working directory, so the default database is its `kerntune.ron`.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Stores records in the default database, without tuning.
    pub(crate) fn store(&self, records: impl IntoIterator<Item = Record>) {
        let mut db = Db::open(self.path("kerntune.ron")).unwrap();
        records
            .into_iter()
            .for_each(|record| db.store(record).unwrap());
    }

    /// The command, for a test that spawns it or sets its environment.
    pub(crate) fn command<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Command {
        let mut command = self.program(KERNTUNE);
        command.args(args);
        command
    }

    /// Any program, to run in this folder.
    pub(crate) fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env_remove("KERNTUNE_DB");
        command
    }

    /// Runs kerntune to its end.
    pub(crate) fn run<S: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = S>) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs kerntune on a line that is split into words as a shell would.
    pub(crate) fn line(&self, line: &str) -> Ran {
        self.run(shell_words::split(line).unwrap())
    }

    /// The one object that such a line prints with `--json`, which must succeed.
    #[track_caller]
    pub(crate) fn object(&self, line: &str) -> Value {
        let [object] = &self.line(&format!("{line} --json")).succeeds().json()[..] else {
            panic!("`{line}` printed no one object")
        };
        object.clone()
    }

    /// Runs kerntune with `--json`, which must succeed, and gives the objects.
    pub(crate) fn json<'a>(&self, args: impl IntoIterator<Item = &'a str>) -> Vec<Value> {
        self.run(args.into_iter().chain(["--json"]))
            .succeeds()
            .json()
    }
}

/// What a finished command printed.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            Some(status),
            "\nstdout:\n{}\nstderr:\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    #[track_caller]
    pub(crate) fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Standard error holds this text.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no `{text}` in:\n{}",
            self.stderr
        );
        self
    }

    /// It ended with status 2 and no result, and named this cause.
    #[track_caller]
    pub(crate) fn refuses(self, cause: &str) -> Self {
        assert_eq!(self.stdout, "");
        self.exits(2).says(cause)
    }

    /// Every line of standard output, each of which must be JSON.
    #[track_caller]
    pub(crate) fn json(&self) -> Vec<Value> {
        self.stdout
            .lines()
            .map(|line| serde_json::from_str(line).expect(line))
            .collect()
    }
}

/// Waits for something that another process does.
#[cfg(unix)]
#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let held = (0..10_000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(2));
        holds()
    });
    assert!(held, "it never came true that {what}");
}

#[cfg(unix)]
#[track_caller]
pub(crate) fn assert_ends(pid: &str) {
    eventually("the process has ended", || {
        if cfg!(target_os = "linux") {
            let stat = fs::read_to_string(format!("/proc/{pid}/stat"));
            stat.map_or(true, |stat| stat.contains(") Z "))
        } else {
            let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
            state.trim().chars().next().is_none_or(|state| state == 'Z')
        }
    });
}

/// Sends a signal, such as `TERM`, to a process.
#[cfg(unix)]
pub(crate) fn send(signal: &str, pid: impl std::fmt::Display) {
    let sent = Command::new("sh")
        .args(["-c", &format!("kill -s {signal} {pid}")])
        .status();
    assert!(sent.unwrap().success());
}

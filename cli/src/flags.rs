//! The flags that several commands share.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use kerntune_db::{Damage, Db};
use kerntune_space::{Cache, Isa, Target};

use crate::error::{Error, Result};
use crate::{device, output};

/// More threads than this are a slip of the finger.
const MOST_THREADS: i64 = 4096;
/// Warnings beyond this many would bury the command's own output.
const MOST_WARNINGS: usize = 10;

#[derive(clap::Args, Clone)]
pub(crate) struct DbFlag {
    /// The database
    #[arg(
        long = "db",
        id = "db",
        value_name = "FILE",
        env = "KERNTUNE_DB",
        default_value = "kerntune.ron",
        global = true
    )]
    pub(crate) path: PathBuf,
}

impl DbFlag {
    /// Reads the database, which need not exist yet, and warns of its damaged lines.
    pub(crate) fn open(&self) -> Result<Db> {
        let db = Db::open(&self.path)?;
        warn_of_damage(&self.path, db.damage());
        Ok(db)
    }

    /// For a command whose answers would not show that the name is mistyped.
    pub(crate) fn note_if_absent(&self) {
        require_database(&self.path).unwrap_or_else(output::note);
    }
}

/// Reads a database that must exist, and warns of its damaged lines.
pub(crate) fn open_existing(path: &Path) -> Result<Db> {
    require_database(path)?;
    DbFlag {
        path: path.to_owned(),
    }
    .open()
}

pub(crate) fn require_database(path: &Path) -> Result<()> {
    if path.exists() {
        Ok(())
    } else {
        Err(Error::new(format_args!(
            "there is no database at {}",
            path.display()
        )))
    }
}

/// Refuses an `--output` that would write over the results of tuning.
pub(crate) fn spare_results(output: &Path) -> Result<()> {
    let mut start = Vec::new();
    // Reading a pipe would block. What can't be read is left to the writing.
    if output.is_file()
        && let Ok(file) = File::open(output)
    {
        file.take(4096).read_to_end(&mut start)?;
    }
    let start = String::from_utf8_lossy(&start);
    let is_header = |line: &str| {
        let line = line.trim_start_matches('\u{feff}');
        line.starts_with("KerntuneDatabase(") || line.starts_with("KerntuneLog(")
    };
    if start.lines().any(is_header) {
        return Err(Error::new(format_args!(
            "{} is a database or a log; give --output another name",
            output.display()
        )));
    }
    Ok(())
}

pub(crate) fn warn_of_damage(path: &Path, damage: &[Damage]) {
    for line in damage.iter().take(MOST_WARNINGS) {
        output::warn(format_args!("{}: skipped damaged {line}", path.display()));
    }
    if damage.len() > MOST_WARNINGS {
        let more = damage.len() - MOST_WARNINGS;
        output::warn(format_args!(
            "{}: skipped {more} more; `kerntune db verify` names each",
            path.display()
        ));
    }
}

/// The parts of a record's key that the user chooses.
#[derive(clap::Args, Clone)]
pub(crate) struct TargetFlags {
    /// The most threads that a schedule may use
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: u16,
    /// Whether the tensors are in cache when a sample starts
    #[arg(long, value_enum, default_value_t = CacheState::Warm, ignore_case = true)]
    cache: CacheState,
    /// Where the kernels run. On a GPU, --threads and --isa have no effect
    #[arg(long, value_enum, default_value_t = Device::Cpu, ignore_case = true)]
    device: Device,
    /// The widest instruction set to use: avx512, avx2, neon or baseline [default: the CPU's best]
    #[arg(long, value_name = "NAME", value_parser = isa)]
    isa: Option<Isa>,
    /// What kerntune can't see for itself, such as gpu=A100. May repeat
    #[arg(long = "tag", value_name = "NAME=VALUE", value_parser = tag)]
    tags: Vec<(String, String)>,
}

#[derive(Clone, Copy, ValueEnum)]
enum CacheState {
    Warm,
    Cold,
}

#[derive(Clone, Copy, ValueEnum)]
enum Device {
    Cpu,
    Gpu,
}

impl TargetFlags {
    pub(crate) fn target(&self) -> Result<Target> {
        let host = match self.device {
            Device::Cpu => Target::host(),
            Device::Gpu => device::gpu::target()?,
        };
        let cache = match self.cache {
            CacheState::Warm => Cache::Warm,
            CacheState::Cold => Cache::Cold,
        };
        let target = host.with_threads(self.threads.into()).with_cache(cache);
        let target = self.isa.into_iter().fold(target, Target::with_isa);
        Ok(self
            .tags
            .iter()
            .fold(target, |target, (name, value)| target.with_tag(name, value)))
    }
}

/// The pool for a command that runs kernels in this process.
pub(crate) fn thread_pool(target: &Target) -> Result<rayon::ThreadPool> {
    Ok(rayon::ThreadPoolBuilder::new()
        .num_threads(target.threads())
        .build()?)
}

fn isa(text: &str) -> Result<Isa, String> {
    Isa::available()
        .find(|isa| isa.name().eq_ignore_ascii_case(text))
        .ok_or_else(|| {
            format!(
                "this CPU runs only {}",
                Isa::available()
                    .map(Isa::name)
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        })
}

fn tag(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').unwrap_or_default();
    if name.trim().is_empty() {
        return Err("a tag is NAME=VALUE, such as gpu=A100");
    }
    Ok((name.trim().to_owned(), value.trim().to_owned()))
}

#[derive(clap::Args, Clone, Copy)]
pub(crate) struct JsonFlag {
    /// Print one JSON object a line, and nothing else on standard output
    #[arg(long = "json", id = "json", global = true)]
    pub(crate) on: bool,
}

/// The `value_parser` of `--budget` and `--timeout`.
pub(crate) fn duration(text: &str) -> Result<Duration, String> {
    /// Longer than any run, and far short of overflowing a clock.
    const LONGEST: Duration = Duration::from_secs(3650 * 24 * 3600);
    match humantime::parse_duration(text) {
        Ok(duration) if duration.is_zero() => Err("the time must be more than zero".to_owned()),
        Ok(duration) => Ok(duration.min(LONGEST)),
        Err(error) => Err(format!("{error}; write a time such as 30ms, 2s, 5m or 8h")),
    }
}

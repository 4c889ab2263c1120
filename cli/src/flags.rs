//! The flags that several commands share.

use std::num::NonZeroU16;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Command, ValueEnum};
use kerntune_db::internal::{DbFile, LockWait};
use kerntune_db::{Damage, Db};
pub(crate) use kerntune_measure::internal::duration;
use kerntune_measure::program::Spec;
use kerntune_space::{Cache, Isa, Target};

use crate::error::{Error, Result};
use crate::objectives::ObjectiveFlags;
use crate::{output, signals};

/// More threads than this are a slip of the finger.
const MOST_THREADS: i64 = 4096;
/// Warnings beyond this many would bury the command's own output.
const MOST_WARNINGS: usize = 10;

/// The flags that every command accepts, before or after its name.
#[derive(clap::Args)]
pub(crate) struct GlobalFlags {
    #[command(flatten)]
    pub(crate) db: DbFlag,
    /// Print one JSON object a line, and nothing else on standard output
    #[arg(long, global = true)]
    pub(crate) json: bool,
}

pub(crate) struct DbFlag {
    pub(crate) path: PathBuf,
    /// Whether the user gave the name, by the flag or in the environment.
    is_named: bool,
}

// A derived parser can't tell `--db kerntune.ron` from the default.
impl clap::Args for DbFlag {
    fn augment_args(command: Command) -> Command {
        command.arg(
            Arg::new("db")
                .long("db")
                .help("The database")
                .value_name("FILE")
                .value_parser(clap::value_parser!(PathBuf))
                .env("KERNTUNE_DB")
                .hide_env_values(true)
                .default_value("kerntune.ron")
                .global(true),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for DbFlag {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self {
            path: matches.get_one("db").cloned().unwrap_or_default(),
            is_named: matches.value_source("db") != Some(ValueSource::DefaultValue),
        })
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flag| *self = flag)
    }
}

impl DbFlag {
    /// With a spec's database in the place of the default. A path that the user gave is from
    /// the `caller`'s folder, and any other from the `job`'s.
    pub(crate) fn or(&self, of_spec: Option<&Path>, [caller, job]: [&Path; 2]) -> Self {
        let path = match self.is_named {
            true => caller.join(&self.path),
            false => job.join(of_spec.unwrap_or(&self.path)),
        };
        Self { path, ..*self }
    }

    /// The database of a command that only reads. One that the user named must exist. With the
    /// default name, a folder where nothing has been tuned yet has an empty one.
    pub(crate) fn open(&self) -> Result<Db> {
        if self.is_named {
            require_database(&self.path)?;
        }
        open(&self.path)
    }

    /// For a command that takes the flag, but has no use for the database.
    pub(crate) fn warn_if_missing(&self) {
        if self.is_named {
            require_database(&self.path).unwrap_or_else(output::warn);
        }
    }

    /// The database of a command that stores records, and so may create it.
    pub(crate) fn open_to_store(&self) -> Result<Db> {
        open(&self.path)
    }

    /// For a command whose answers would not show that it runs in the wrong folder.
    pub(crate) fn note_if_absent(&self) {
        require_database(&self.path).unwrap_or_else(output::note);
    }
}

/// A database's file, on which a long wait for the lock says so, and ends at a signal.
pub(crate) fn db_file(path: &Path) -> DbFile {
    DbFile::new(path).with_wait(LockWait {
        announce: |path| {
            output::note(format_args!(
                "waiting for the lock on {}, which another process holds",
                path.display()
            ));
        },
        is_cancelled: || signals::pending().is_some(),
    })
}

fn open(path: &Path) -> Result<Db> {
    let db = db_file(path).open()?;
    warn_of_damage(path, db.damage());
    Ok(db)
}

/// Reads a database that must exist, and warns of its damaged lines.
pub(crate) fn open_existing(path: &Path) -> Result<Db> {
    require_database(path)?;
    open(path)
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

pub(crate) fn warn_of_damage(path: &Path, damage: &[Damage]) {
    for line in damage.iter().take(MOST_WARNINGS) {
        let kind = if line.is_whole() {
            "unknown"
        } else {
            "damaged"
        };
        output::warn(format_args!("{}: skipped {kind} {line}", path.display()));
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
    /// The most threads that a schedule may use [default: 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=MOST_THREADS))]
    threads: Option<u16>,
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
    tags: Vec<String>,
    #[command(flatten)]
    objectives: ObjectiveFlags,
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
        Ok(self.given().target(self.machine()?))
    }

    /// The flags that a spec file may have too.
    pub(crate) fn given(&self) -> Spec {
        let mut spec = Spec::default();
        spec.threads = self.threads.and_then(NonZeroU16::new);
        (spec.tags, spec.objectives) = (self.tags.clone(), self.objectives.0.clone());
        spec
    }

    /// The target of the other flags.
    pub(crate) fn machine(&self) -> Result<Target> {
        let host = match self.device {
            Device::Cpu => Target::host(),
            Device::Gpu => gpu_target()?,
        };
        let cache = match self.cache {
            CacheState::Warm => Cache::Warm,
            CacheState::Cold => Cache::Cold,
        };
        Ok(self
            .isa
            .into_iter()
            .fold(host.with_cache(cache), Target::with_isa))
    }
}

fn gpu_target() -> Result<Target> {
    let target = kerntune_measure::internal::gpu_target()?;
    if let Some(gpu) = target.gpu().filter(|gpu| gpu.is_software()) {
        output::warn(format_args!(
            "{} is a software adapter; its times and records say nothing of a real GPU",
            gpu.adapter()
        ));
    }
    Ok(target)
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

fn tag(text: &str) -> Result<String, &'static str> {
    let (name, _) = text.split_once('=').unwrap_or_default();
    if name.trim().is_empty() {
        return Err("a tag is NAME=VALUE, such as gpu=A100");
    }
    Ok(text.to_owned())
}

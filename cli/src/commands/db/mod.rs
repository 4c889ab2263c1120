//! `kerntune db`

mod listing;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kerntune_db::{Db, Record};
use kerntune_space::Target;
use serde_json::json;

use crate::error::{Error, Result, Status};
use crate::flags::{self, DbFlag, JsonFlag, TargetFlags};
use crate::output::{self, counted};
use crate::workloads::{Rules, WorkloadArgs};

/// Look after the database
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune db list --db shipped.ron")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    db: DbFlag,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print every record
    #[command(after_help = "Example:\n  kerntune db list --json")]
    List,
    /// Merge other databases into this one, in any order
    #[command(after_help = "Example:\n  kerntune db merge node1.ron node2.ron --db all.ron")]
    Merge {
        /// The databases to take records from
        #[arg(required = true)]
        files: Vec<PathBuf>,
    },
    /// Name each bad line, and fail if there is one
    #[command(after_help = "Example:\n  kerntune db verify --db shipped.ron")]
    Verify,
    /// Remove superseded, stale and bad lines
    #[command(after_help = "Example:\n  kerntune db prune")]
    Prune,
    /// Print the records for other programs
    #[command(after_help = "Example:\n  kerntune db export --format c > schedules.h")]
    Export {
        /// What to print
        #[arg(long, value_enum, default_value_t = Format::Json, ignore_case = true)]
        format: Format,
        /// Workloads whose answers a C header should hold, besides the tuned ones
        #[arg(value_name = "WORKLOADS")]
        more: Vec<OsString>,
        /// The target that a C header answers for
        #[command(flatten)]
        target: TargetFlags,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One object a line
    Json,
    /// A table with a heading row
    Csv,
    /// A header with a lookup function, and macros that list the schedules
    C,
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let (path, json) = (&args.db.path, args.json.on);
    match args.action {
        Action::List => {
            let db = args.db.open()?;
            args.db.note_if_absent();
            if json {
                listing::json(&db)?
            } else {
                listing::table(&db, path)?
            }
        }
        Action::Merge { files } => merge(path, &files, json)?,
        Action::Verify => return verify(path, json),
        Action::Prune => prune(path, json)?,
        Action::Export {
            format,
            more,
            target,
        } => {
            let db = flags::open_existing(path)?;
            match format {
                Format::C | Format::Csv if json => {
                    return Err(Error::new("--json goes only with --format json"));
                }
                Format::C => c_header(&db, more, &target.target()?)?,
                _ if !more.is_empty() => return Err(Error::new("only --format c takes workloads")),
                Format::Json => listing::json(&db)?,
                Format::Csv => listing::csv(&db)?,
            }
        }
    }
    Ok(Status::Done)
}

fn c_header(db: &Db, more: Vec<OsString>, target: &Target) -> Result<()> {
    let entries = if more.is_empty() {
        Vec::new()
    } else {
        WorkloadArgs::from(more).read(Rules::In(db))?
    };
    let more: Vec<_> = entries.into_iter().map(|entry| entry.workload).collect();
    let others = db
        .records()
        .filter(|record| record.target() != target)
        .count();
    if others > 0 {
        output::note(format_args!(
            "the header answers for {target}; other targets have {}",
            counted(others, "record")
        ));
    }
    output::line(db.c_header(target, &more).trim_end())
}

fn merge(path: &Path, files: &[PathBuf], json: bool) -> Result<()> {
    let others = files
        .iter()
        .map(|file| flags::open_existing(file))
        .collect::<Result<Vec<_>>>()?;
    let merged = Db::merge(path, others.iter().flat_map(Db::records))?;
    flags::warn_of_damage(path, &merged.damage);
    for (kept, passed_over) in &merged.choices {
        let (workload, target) = (kept.workload(), kept.target());
        let (kept, passed_over) = (evidence(kept), evidence(passed_over));
        output::note(format_args!(
            "{workload} on {target}:\n  kept {kept}\n  over {passed_over}"
        ));
    }
    let (records, added, choices) = (merged.records, merged.added, merged.choices.len());
    if json {
        return output::json(&json!({ "records": records, "added": added, "choices": choices }));
    }
    let (records, choices) = (counted(records, "record"), counted(choices, "choice"));
    output::line(format_args!(
        "{} has {records}: {added} added, {choices} between rivals",
        path.display()
    ))
}

/// What a merge judges a record by.
fn evidence(record: &Record) -> String {
    let state = if record.confirmed() {
        "confirmed"
    } else {
        "unconfirmed"
    };
    let races = counted(record.races() as usize, "race");
    format!(
        "{} ({state}, {races}, {})",
        record.schedule(),
        listing::date(record)
    )
}

fn verify(path: &Path, json: bool) -> Result<Status> {
    flags::require_database(path)?;
    let damage = Db::verify(path)?;
    for line in &damage {
        if json {
            output::json(
                &json!({ "line": line.line(), "cause": line.cause(), "text": line.text() }),
            )?;
        } else {
            output::line(format_args!("{}: {line}", path.display()))?;
        }
    }
    output::note(match damage.len() {
        0 => format!("{} is sound", path.display()),
        count => format!(
            "{} has {}; `kerntune db prune` removes them",
            path.display(),
            counted(count, "bad line")
        ),
    });
    Ok(Status::failed_if(!damage.is_empty()))
}

fn prune(path: &Path, json: bool) -> Result<()> {
    flags::require_database(path)?;
    let pruned = Db::prune(path)?;
    for line in &pruned.damage {
        output::warn(format_args!(
            "{}: removed damaged {line}\n  {}",
            path.display(),
            line.text().replace(char::is_control, " ")
        ));
    }
    for record in &pruned.stale {
        output::note(format_args!(
            "removed the stale record of {} on {}",
            record.workload(),
            record.target()
        ));
    }
    let (records, superseded, stale, damaged) = (
        pruned.records,
        pruned.superseded,
        pruned.stale.len(),
        pruned.damage.len(),
    );
    if json {
        return output::json(
            &json!({ "records": records, "superseded": superseded, "stale": stale, "damaged": damaged }),
        );
    }
    let records = counted(records, "record");
    output::line(format_args!(
        "{} has {records}; removed {superseded} superseded, {stale} stale, {damaged} damaged",
        path.display()
    ))
}

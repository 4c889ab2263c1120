//! `kerntune db export`

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use kerntune_db::{Db, internal};
use kerntune_space::Target;

use super::listing;
use crate::error::{Error, Result};
use crate::flags::{self, TargetFlags};
use crate::output::{self, counted};
use crate::output_file::{Kind, OutputFile};
use crate::workloads::{Rules, WorkloadArgs};

/// Print the records for other programs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune db export --format c --output schedules.h")]
#[group(id = "export")]
pub(super) struct Args {
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Json, ignore_case = true)]
    format: Format,
    /// Write this file, whole or not at all, in place of standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Workloads whose answers a C header should hold, besides the tuned ones
    #[arg(value_name = "WORKLOADS")]
    more: Vec<OsString>,
    /// The target that a C header answers for
    #[command(flatten)]
    target: TargetFlags,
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

pub(super) fn run(args: Args, path: &Path, json: bool) -> Result<()> {
    let db = flags::open_existing(path)?;
    let (kind, mut lines): (_, Box<dyn Iterator<Item = Result<String>>>) = match args.format {
        Format::C | Format::Csv if json => {
            return Err(Error::new("--json goes only with --format json"));
        }
        Format::C => {
            let header = c_header(&db, args.more.clone(), &args.target.target()?)?;
            (Kind::CHeader, Box::new([Ok(header)].into_iter()))
        }
        _ if !args.more.is_empty() => return Err(Error::new("only --format c takes workloads")),
        Format::Json => (Kind::JsonExport, Box::new(listing::json(&db))),
        Format::Csv => (Kind::CsvExport, Box::new(listing::csv(&db))),
    };
    let Some(output) = &args.output else {
        return output::each(lines, |line| output::text(&line?));
    };
    let inputs = args.more.iter().map(Path::new).chain([path]);
    OutputFile::new(output, kind, inputs)?
        .write(|file| lines.try_for_each(|line| Ok(file.write_all(line?.as_bytes())?)))
}

fn c_header(db: &Db, more: Vec<OsString>, target: &Target) -> Result<String> {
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
    Ok(internal::c_header(db, target, &more))
}

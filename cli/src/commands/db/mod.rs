//! `kerntune db`

mod export;
mod listing;
mod upkeep;

use std::path::PathBuf;

use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
use crate::output;

/// List, merge, verify, prune or export the database
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune db list --db shipped.ron")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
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
    /// Remove superseded, stale and damaged lines
    #[command(after_help = "Example:\n  kerntune db prune")]
    Prune,
    Export(export::Args),
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let (path, json) = (&global.db.path, global.json);
    match args.action {
        Action::List => {
            let db = global.db.open()?;
            global.db.note_if_absent();
            if json {
                output::each(listing::json(&db), |line| output::text(&line?))?;
            } else {
                listing::table(&db, path)?;
            }
        }
        Action::Merge { files } => upkeep::merge(path, &files, json)?,
        Action::Verify => return upkeep::verify(path, json),
        Action::Prune => upkeep::prune(path, json)?,
        Action::Export(export) => export::run(export, path, json)?,
    }
    Ok(Status::Done)
}

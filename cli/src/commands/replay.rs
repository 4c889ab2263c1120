//! `kerntune replay`

use std::path::PathBuf;

use kerntune_tuner::{Replay, TuneError};
use serde_json::json;

use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
use crate::output;

/// Rebuild a run's records from its log, without running a kernel
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune replay run.log --db rebuilt.ron --verify")]
pub(crate) struct Args {
    /// The log of a run of `tune`
    log: PathBuf,
    /// First run the search again on the logged samples, and fail where it parts from the log
    #[arg(long)]
    verify: bool,
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let replay = Replay::open(&args.log)?;
    let mut db = global.db.open_to_store()?;
    match args.verify.then(|| replay.verify()) {
        Some(Err(error @ (TuneError::Diverged { .. } | TuneError::BadLog { .. }))) => {
            output::error(error);
            return Ok(Status::Failed);
        }
        Some(verified) => {
            verified.map(|()| output::note("the search agrees with each line of the log"))?
        }
        None => {}
    }
    replay.damage().for_each(output::warn);
    replay.rebuild(&mut db)?;
    if global.json {
        for record in replay.records() {
            output::json(&json!({ "workload": record.workload(), "schedule": record.schedule() }))?;
        }
    }
    if !replay.is_finished() {
        output::warn(format_args!(
            "{} ends before its run did",
            args.log.display()
        ));
    }
    let records = output::counted(replay.records().count(), "record");
    output::note(format_args!(
        "rebuilt {records} in {}",
        global.db.path.display()
    ));
    Ok(Status::Done)
}

//! `kerntune report`

mod failures;
mod html;
mod knobs;
mod page;
mod plots;
mod row;

use std::path::PathBuf;

use kerntune_tuner::History;

use crate::error::{Error, Result, Status};
use crate::flags::JsonFlag;
use crate::output;
use crate::output_file::{Kind, OutputFile};

/// Write a page with plots from the log of a run
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune report run.log --output report.html")]
pub(crate) struct Args {
    /// The log of a run of `tune`
    log: PathBuf,
    /// The page to write. It is one file, and needs no network
    #[arg(long, value_name = "F.html", default_value = "report.html")]
    output: PathBuf,
    #[command(flatten)]
    json: JsonFlag,
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let (log, page) = (args.log.display(), args.output.display());
    let history = History::open(&args.log)?
        .ok_or_else(|| Error::new(format_args!("{log} ends before it names a workload")))?;
    let file = OutputFile::new(&args.output, Kind::Page, [&args.log])?;
    let limits = kerntune_measure::internal::bandwidths(&history)?;
    file.write_text(&page::render(&history, &limits))?;
    if args.json.on {
        output::json(
            &serde_json::json!({ "output": page.to_string(), "workloads": history.tasks.len() }),
        )?;
    }
    output::note(format_args!("wrote {page}"));
    Ok(Status::Done)
}

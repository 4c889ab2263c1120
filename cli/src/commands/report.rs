//! `kerntune report`

use std::path::PathBuf;

use kerntune_report::Report;

use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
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
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let file = OutputFile::new(&args.output, Kind::Page, [&args.log])?;
    let (report, page) = (Report::from_log(&args.log)?, args.output.display());
    file.write(|file| Ok(file.write_all(report.html().as_bytes())?))?;
    if global.json {
        let workloads = report.workloads();
        output::json(&serde_json::json!({ "output": page.to_string(), "workloads": workloads }))?;
    }
    output::note(format_args!("wrote {page}"));
    Ok(Status::Done)
}

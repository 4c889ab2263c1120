//! `kerntune workloads`

use serde_json::json;

use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::workloads::{Entry, Rules, WorkloadArgs};

/// Print the canonical line of each workload, once
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune workloads mobilenet_v2 > layers.txt")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let db = global.db.open()?;
    // This is how a table for `tune --rule` is tried out, before the rule has any record.
    let rules = args.workloads.rule().map_or(Rules::In(&db), |_| Rules::Any);
    let entries = args.workloads.read(rules)?;
    for Entry { workload, count } in entries {
        if global.json {
            output::json(&json!({ "workload": workload, "count": count }))?;
        } else {
            output::line(workload)?;
        }
    }
    Ok(Status::Done)
}

//! `kerntune check`

use std::time::Instant;

use kerntune_measure::MeasureError;
use kerntune_measure::internal::{FailedCheck, Selection, check, runnable_space};
use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::Failure;
use serde::Serialize;

use super::lookup::Answer;
use crate::error::{Result, Status};
use crate::flags::{GlobalFlags, TargetFlags};
use crate::table::Table;
use crate::workloads::{Entry, Rules, WorkloadArgs};
use crate::{output, worker};

/// Hold the schedules of built-in rules against the reference
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune check mobilenet_v2 --sample 20")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Check N schedules of each workload, not all: the default and a uniform sample
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Check just this schedule
    #[arg(long, value_name = "S", conflicts_with = "sample")]
    schedule: Option<Schedule>,
    /// The seed of the sample and the tensors
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    target: TargetFlags,
}

#[derive(Serialize)]
struct CheckRow<'a> {
    workload: &'a Workload,
    /// `ok`, or why nothing could be checked.
    status: String,
    checked: usize,
    failed: usize,
    failures: Vec<FailedCheck>,
}

impl Args {
    fn selection(&self, workload: &Workload, space: &Space) -> Result<Selection> {
        Ok(match (&self.schedule, self.sample) {
            (Some(given), _) => Selection::One(Answer::given(workload, space, given)?.schedule),
            (None, Some(count)) => Selection::Sample(count as usize),
            (None, None) => Selection::All,
        })
    }
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    global.db.warn_if_missing();
    let target = args.target.target()?;
    let entries = args.workloads.read(Rules::BuiltIn)?;
    // Bad input is refused before anything is checked.
    let select = |Entry { workload, .. }: &Entry| match runnable_space(workload, &target) {
        Err(error @ MeasureError::CannotRun { .. }) if entries.len() > 1 => Ok(Err(error.into())),
        space => Ok(Ok(args.selection(workload, &space?)?)),
    };
    let selections: Vec<Result<_, Failure>> = entries.iter().map(select).collect::<Result<_>>()?;

    let mut worker = worker::connect(&target, Instant::now())?;
    let mut table = Table::new(["workload", ">checked", ">failed"]);
    let mut any_failed = false;
    for (Entry { workload, .. }, selection) in entries.iter().zip(selections) {
        let checked = selection.and_then(|chosen| check(&mut worker, workload, chosen, args.seed));
        any_failed |= !checked
            .as_ref()
            .is_ok_and(|found| found.failures.is_empty());
        let (status, checked) = match checked {
            Ok(checked) => ("ok".to_owned(), checked),
            Err(failure) => {
                output::error(format_args!("`{workload}`: {failure}"));
                (failure.to_string(), Default::default())
            }
        };
        for FailedCheck {
            schedule,
            shape,
            cause,
        } in &checked.failures
        {
            output::error(format_args!("`{shape}` with `{schedule}`: {cause}"));
        }
        let row = CheckRow {
            workload,
            status,
            checked: checked.schedules,
            failed: checked.failures.len(),
            failures: checked.failures,
        };
        if global.json {
            output::json(&row)?;
        } else {
            table.row([
                workload.to_string(),
                row.checked.to_string(),
                row.failed.to_string(),
            ]);
        }
    }
    table.print()?;
    Ok(Status::failed_if(any_failed))
}

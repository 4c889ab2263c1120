//! `kerntune check`

use std::time::{Duration, Instant};

use kerntune_db::Db;
use kerntune_measure::MeasureError;
use kerntune_measure::internal::{
    Checked, FailedCheck, Selection, check, check_program, runnable_space,
};
use kerntune_measure::program::{Program, Spec};
use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::{Cause, Failure, Measurer};
use serde::Serialize;

use super::lookup::Answer;
use super::setting::{Setting, SettingFlags};
use crate::error::{At, Result, Status};
use crate::flags::{self, DbFlag, GlobalFlags};
use crate::table::Table;
use crate::workloads::{Entry, Rules, WorkloadArgs};
use crate::{output, signals, worker};

/// Check the results of a workload's schedules against the reference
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
    /// The longest that one build or run of your own program may take [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    timeout: Option<Duration>,
    #[command(flatten)]
    setting: SettingFlags,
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

pub(crate) fn run(mut args: Args, global: &GlobalFlags) -> Result<Status> {
    // Only a rule of the user's may need it, for its knobs.
    let open = |db: &DbFlag| -> Result<Db> {
        db.warn_if_missing();
        Ok(Db::open(&db.path).unwrap_or_default())
    };
    let setting = args
        .setting
        .open_with(&global.db, &mut args.workloads, Spec::default(), open)?;
    match &setting.program {
        Some(program) => own_rule(&args, &setting, program, global.json),
        None => built_in(&args, &setting, global.json),
    }
}

fn own_rule(args: &Args, setting: &Setting, program: &Program, json: bool) -> Result<Status> {
    let (entries, mut runner) = (
        args.workloads.read(Rules::Any)?,
        program.runner(signals::token())?,
    );
    let mut select = |workload: &Workload| -> Result<_> {
        let definition = setting.define(program, workload)?;
        let space = definition.space().clone();
        runner.task(workload, definition)?;
        Ok((args.selection(workload, &space)?, space))
    };
    let selections = entries
        .iter()
        .map(|Entry { workload, .. }| select(workload).at(format_args!("`{workload}`")));
    let selections = selections.collect::<Result<Vec<_>>>()?;
    let timeout = args
        .timeout
        .or(setting.spec.timeout)
        .unwrap_or(Duration::from_secs(600));
    signals::catch()?;
    let checks = entries
        .iter()
        .zip(selections)
        .map(|(Entry { workload, .. }, (chosen, space))| {
            let checked =
                check_program(&mut runner, (workload, &space), chosen, args.seed, timeout);
            if checked.is_ok() && runner.remarks().unchecked {
                output::warn(format_args!(
                    "`{workload}` gave no result to check, so its schedules are only known to run"
                ));
            }
            checked
        });
    let checks = checks.take_while(|checked| {
        !checked
            .as_ref()
            .is_err_and(|failure| failure.cause() == Cause::Interrupted)
    });
    print(&entries, checks, json).map(signals::or)
}

fn built_in(args: &Args, Setting { target, .. }: &Setting, json: bool) -> Result<Status> {
    let entries = args.workloads.read(Rules::BuiltIn)?;
    // Bad input is refused before anything is checked.
    let select = |Entry { workload, .. }: &Entry| match runnable_space(workload, target) {
        Err(error @ MeasureError::CannotRun { .. }) if entries.len() > 1 => Ok(Err(error.into())),
        space => Ok(Ok(args.selection(workload, &space?)?)),
    };
    let selections: Vec<Result<_, Failure>> = entries.iter().map(select).collect::<Result<_>>()?;

    let mut worker = worker::connect(target, Instant::now())?;
    let checks = entries.iter().zip(selections).map(|(entry, selection)| {
        selection.and_then(|chosen| check(&mut worker, &entry.workload, chosen, args.seed))
    });
    print(&entries, checks, json)
}

fn print(
    entries: &[Entry],
    checks: impl Iterator<Item = Result<Checked, Failure>>,
    json: bool,
) -> Result<Status> {
    let mut table = Table::new(["workload", ">checked", ">failed"]);
    let mut any_failed = false;
    for (Entry { workload, .. }, checked) in entries.iter().zip(checks) {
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
        if json {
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

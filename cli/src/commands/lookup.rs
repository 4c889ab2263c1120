//! `kerntune lookup`

use kerntune_db::{Db, Definition, Match};
use kerntune_space::{Schedule, ScheduleError, Space, Target, Workload};
use serde::Serialize;

use super::setting::SettingFlags;
use super::space::known_space;
use crate::error::{At, Error, Result, Status};
use crate::output;
use crate::table::Table;
use crate::workloads::{Entry, WorkloadArgs};

/// Print the schedule that a program would get
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune lookup mobilenet_v2 --strict")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Fail unless each schedule was tuned for its workload, alone or within a range
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    setting: SettingFlags,
}

/// The JSON of a lookup, which that of `bench` starts with.
#[derive(Serialize)]
pub(crate) struct Answer {
    pub(crate) workload: Workload,
    pub(crate) schedule: Schedule,
    /// That of a lookup, or `given` for a schedule from the command line.
    pub(crate) r#match: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// The workload whose record gave the schedule.
    #[serde(skip_serializing_if = "Option::is_none")]
    tuned_for: Option<Workload>,
}

impl Answer {
    /// `current` is the user's rule, where the flags give one.
    pub(crate) fn look_up(
        db: &Db,
        workload: &Workload,
        target: &Target,
        current: Option<&Definition>,
    ) -> Result<Self> {
        let found = db.lookup_checked(workload, target, current);
        if found.kind() == Match::Default && current.is_none() {
            known_space(db, workload, target)?;
        }
        Ok(Self {
            workload: workload.clone(),
            schedule: found.schedule().clone(),
            r#match: found.kind().to_string(),
            reason: found.reason().map(|reason| reason.to_string()),
            tuned_for: found.record().map(|record| record.workload().clone()),
        })
    }

    /// The value of `--schedule`, which must be in the workload's space.
    pub(crate) fn given(workload: &Workload, space: &Space, schedule: &Schedule) -> Result<Self> {
        let outside = format!("--schedule is outside the space of `{workload}`");
        let schedule = match space.validate(schedule) {
            // A built-in rule's conditions are generated, and too long to learn from.
            Err(ScheduleError::Condition { .. }) if workload.is_builtin() => {
                return Err(Error::new(format_args!(
                    "{outside}: its values don't go together. The nearest is `{}`, and `kerntune space --list` has all",
                    space.nearest(schedule)
                )));
            }
            validated => validated.at(outside)?,
        };
        Ok(Self {
            workload: workload.clone(),
            schedule,
            r#match: "given".to_owned(),
            reason: None,
            tuned_for: None,
        })
    }
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let setting = args.setting.open()?;
    let (db, target) = (&setting.db, &setting.target);
    let entries = args.workloads.read(setting.rules())?;
    args.setting.db.note_if_absent();
    let mut table = Table::new(["workload", "schedule", "match", "reason"]);
    let mut untuned = 0;
    for Entry { workload, .. } in &entries {
        let current = setting.definition(workload)?;
        let answer = Answer::look_up(db, workload, target, current.as_ref())?;
        untuned += usize::from(answer.reason.is_some());
        if args.setting.json.on {
            output::json(&answer)?;
        } else {
            let Answer {
                schedule,
                r#match,
                reason,
                ..
            } = answer;
            table.row([
                workload.to_string(),
                schedule.to_string(),
                r#match,
                reason.unwrap_or_default(),
            ]);
        }
    }
    table.print()?;
    let failed = args.strict && untuned > 0;
    if failed {
        let all = output::counted(entries.len(), "workload");
        output::error(format_args!(
            "{untuned} of {all} not tuned in {} for {target}",
            args.setting.db.path.display()
        ));
    }
    Ok(Status::failed_if(failed))
}

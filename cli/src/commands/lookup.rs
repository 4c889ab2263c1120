//! `kerntune lookup`

use kerntune_db::internal::has_keys_of;
use kerntune_db::{Db, Definition, Match};
use kerntune_measure::internal::{defines, quoted};
use kerntune_space::{Schedule, ScheduleError, Space, Target, Workload};
use serde::Serialize;
use serde_json::json;

use super::setting::{Setting, SettingFlags};
use crate::error::{At, Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::table::Table;
use crate::workloads::{Entry, WorkloadArgs};

/// Print the schedule that a program would get
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kerntune lookup mobilenet_v2 --strict\n  cc $(kerntune lookup 'gemm n=512' --format defines) gemm.c"
)]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Fail unless each schedule was tuned for its workload, alone or within a range
    #[arg(long)]
    strict: bool,
    /// Print one workload's schedule for a build to use
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    #[command(flatten)]
    setting: SettingFlags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// One line of -DNAME=value flags
    Defines,
    /// A NAME=value line for each knob and each --env, for a shell or a makefile
    Env,
    /// The template of --config, filled in
    Config,
}

impl Format {
    fn print(
        self,
        Answer {
            workload,
            schedule,
            reason,
            r#match,
            ..
        }: &Answer,
        setting: &Setting,
    ) -> Result<()> {
        if let Some(reason) = reason {
            output::warn(format_args!(
                "`{workload}` gets the {match} schedule: {reason}"
            ));
        }
        let program = setting.program.as_ref();
        match self {
            Self::Defines => output::line(defines(schedule)),
            Self::Env => {
                let knobs = schedule
                    .iter()
                    .map(|(name, value)| (name.to_owned(), value.to_string()));
                let variables = program
                    .into_iter()
                    .flat_map(|program| program.variables(workload, schedule));
                output::each(knobs.chain(variables), |(name, value)| {
                    output::line(format_args!("{name}={}", quoted(&value)))
                })
            }
            Self::Config => {
                let text = program.and_then(|program| program.config(workload, schedule));
                output::text(&text.ok_or_else(|| {
                    Error::new("--format config needs --config TEMPLATE, or a job that has one")
                })?)
            }
        }
    }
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

/// The space of a built-in rule, or that which the database keeps of a user's.
pub(super) fn known_space(db: &Db, workload: &Workload, target: &Target) -> Result<Space> {
    if workload.is_builtin() {
        return Ok(kerntune_measure::internal::space(workload, target)?);
    }
    db.space(workload, target).ok_or_else(|| {
        let stored = db.records();
        let mut of_rule = stored.filter(|record| record.workload().rule() == workload.rule());
        let first = of_rule.next();
        let alike = first.into_iter().chain(of_rule);
        let alike: Vec<_> = alike
            .filter(|record| has_keys_of(workload, record.workload()))
            .collect();
        let cause = match first.map(|record| record.workload()) {
            Some(other) if alike.is_empty() => {
                format!("the records of its rule have other keys, as in `{other}`")
            }
            _ if alike.iter().any(|record| record.definition().is_some()) => {
                "none meets the stored conditions at this shape".to_owned()
            }
            _ => "the database has no knobs for its rule that this release can read".to_owned(),
        };
        Error::new(format_args!("`{workload}` has no schedule: {cause}"))
    })
}

pub(crate) fn run(mut args: Args, global: &GlobalFlags) -> Result<Status> {
    let setting = args.setting.open(&global.db, &mut args.workloads)?;
    let (db, target) = (&setting.db, &setting.target);
    let entries = args.workloads.read(setting.rules())?;
    if args.format.is_some() && (global.json || entries.len() != 1) {
        return Err(Error::new("--format takes one workload, and no --json"));
    }
    setting.db_flag.note_if_absent();
    // Flags that make a space for no workload at all are bad usage.
    let mut refusals = entries
        .iter()
        .map(|entry| setting.definition(&entry.workload).err());
    if let Some(Some(error)) = refusals.next()
        && refusals.all(|refusal| refusal.is_some())
    {
        return Err(error);
    }
    let mut table = Table::new(["workload", "+schedule", "match", "+reason"]);
    let (mut untuned, mut unanswered) = (0, false);
    for Entry { workload, .. } in &entries {
        let current = setting
            .definition(workload)
            .at(format_args!("`{workload}`"));
        let answer = current.and_then(|rule| Answer::look_up(db, workload, target, rule.as_ref()));
        untuned += usize::from(!answer.as_ref().is_ok_and(|answer| answer.reason.is_none()));
        if let Err(error) = &answer {
            unanswered = true;
            output::error(error);
        }
        if let Some(format) = args.format {
            answer.map_or(Ok(()), |answer| format.print(&answer, &setting))?;
            continue;
        }
        match (answer, global.json) {
            (Ok(answer), true) => output::json(&answer)?,
            (Ok(answer), false) => table.row([
                workload.to_string(),
                answer.schedule.to_string(),
                answer.r#match,
                answer.reason.unwrap_or_default(),
            ]),
            (Err(error), true) => output::json(&json!({
                "workload": workload,
                "schedule": null,
                "match": Match::Default.to_string(),
                "reason": error.to_string(),
            }))?,
            (Err(_), false) => table.row([workload.to_string(), "none".to_owned()]),
        }
    }
    table.print()?;
    let failed = args.strict && untuned > 0;
    if failed {
        let all = output::counted(entries.len(), "workload");
        output::error(format_args!(
            "{untuned} of {all} not tuned in {} for {target}",
            setting.db_flag.path.display()
        ));
    }
    Ok(Status::failed_if(failed || unanswered))
}

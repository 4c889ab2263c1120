//! `tune` on a rule that a host measures itself, such as a Python function.

use kerntune_db::{Definition, Match};
use kerntune_space::{Space, Workload};
use kerntune_tuner::{Measurer, Task, TuneError};

use super::{Args, tune};
use crate::commands::lookup::Answer;
use crate::error::{Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::priors::Priors;
use crate::workloads::Entry;

/// One workload of a host's own rule.
pub struct HostRule<'a> {
    /// The workload.
    pub workload: Workload,
    /// What its record keeps.
    pub definition: Definition,
    /// The schedules to search. The host may allow fewer than the definition's conditions do.
    pub space: Space,
    /// What times them.
    pub measurer: &'a mut dyn Measurer,
    /// Whether a record that is not stale is the answer, as `lookup` prints it, with no tuning.
    pub reuse: bool,
    /// See [`Task::with_deciding_samples`].
    pub deciding_samples: u32,
}

pub(crate) fn run_hosted(
    mut args: Args,
    global: &GlobalFlags,
    rule: HostRule<'_>,
) -> Result<Status> {
    let setting = args.open(global)?;
    let (workload, target) = (&rule.workload, &setting.target);
    if workload.is_builtin() {
        return Err(TuneError::BuiltInRule(workload.rule().into()).into());
    }
    if workload.is_range() {
        return Err(kerntune_measure::program::ProgramError::Range.into());
    }
    let mut others = setting.spec.clone();
    others.requirements.clear();
    if others.has_program() {
        return Err(Error::new(
            "the flags of a program don't go with a function",
        ));
    }
    let required = rule
        .definition
        .clone()
        .with_requirements(&setting.spec.requirements);
    let current = Some(&required);
    if rule.reuse {
        let found = setting.db.lookup_checked(workload, target, current);
        if found.kind() == Match::Exact && rule.space.validate(found.schedule()).is_ok() {
            output::json(&Answer::look_up(&setting.db, workload, target, current)?)?;
            return Ok(Status::Done);
        }
    }
    let priors = Priors::read(&setting.spec.priors)?.of(&rule.space);
    let task = Task::new(workload.clone(), rule.space).with_definition(rule.definition);
    let entries = [Entry::from(workload.clone())];
    let task = task.with_deciding_samples(rule.deciding_samples);
    let tasks = vec![task.with_priors(priors)];
    tune(
        &args,
        global,
        setting,
        (&entries, Default::default()),
        tasks,
        rule.measurer,
    )
}

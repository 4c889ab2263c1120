//! A program's rule for each workload: its space, its commands and its sources.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kerntune_db::{Db, Definition};
use kerntune_space::{Schedule, ScheduleError, Space, SpaceError, Target, Workload};

use super::commands::Commands;
use super::error::{ProgramError, Typo, Warning};
use super::placeholders::{EXE, Filling};
use super::runner::Runner;
use super::sources::Named;
use super::spec::Spec;
use super::typos::likely_typos;
use crate::cancel::Cancel;

/// A user's program, which takes its knobs on a command line at build time or at run time.
pub struct Program {
    commands: Commands,
    found: Mutex<Found>,
}

/// What has come up while the workloads were defined.
#[derive(Default)]
struct Found {
    warnings: Vec<Warning>,
    /// The last workload's sources. Most workloads have the same, so they are read once.
    sources: Option<(Named, Definition)>,
}

impl Program {
    /// Parses the commands. It runs nothing.
    pub fn new(spec: Spec) -> Result<Self, ProgramError> {
        Ok(Self {
            commands: Commands::new(spec)?,
            found: Mutex::default(),
        })
    }

    /// The rule for one workload. Where the spec has no knob and no condition, the database's are taken.
    pub fn definition(
        &self,
        workload: &Workload,
        db: &Db,
        target: &Target,
    ) -> Result<Definition, ProgramError> {
        if workload.is_builtin() {
            return Err(ProgramError::BuiltInRule(workload.rule().to_owned()));
        }
        if workload.is_range() {
            return Err(ProgramError::Range);
        }
        let Commands { spec, build, .. } = &self.commands;
        let stored = (spec.knobs.is_empty() && spec.conditions.is_empty())
            .then(|| db.space(workload, target));
        let space = stored.flatten().map_or_else(|| self.space(workload), Ok)?;
        let filling = Filling {
            exe: build.as_ref().map(|_| EXE),
            ..Filling::new(workload, space.default_schedule())
        };
        (self.commands.all()).try_for_each(|command| command.check(filling))?;

        let named = Named::by(self.commands.measured(), workload, &space);
        let mut found = self.found();
        let known = match found.sources.take().filter(|(own, _)| *own == named) {
            Some((_, known)) => known,
            None => self.with_files(Definition::new(space.clone()), named.sources())?,
        };
        let mut definition = Definition::new(space.clone()).with_sources_of(&known);
        // A job holds the whole rule, so an edit that changes none of it, as of its budget, doesn't count.
        if spec.is_job {
            definition = definition.with_space(space);
        }
        found.sources = Some((named, known));
        let definition = definition.with_requirements(&spec.requirements);
        Ok(self
            .commands
            .canonical()
            .into_iter()
            .fold(definition, Definition::with_command))
    }

    /// The variables that a schedule runs with.
    pub fn variables(&self, workload: &Workload, schedule: &Schedule) -> Vec<(String, String)> {
        self.commands
            .environment
            .variables(Filling::new(workload, schedule))
    }

    /// The text of a schedule's first configuration file, if there is one.
    pub fn config(&self, workload: &Workload, schedule: &Schedule) -> Option<String> {
        let config = self.commands.environment.configs.first()?;
        Some(Filling::new(workload, schedule).text(&config.text))
    }

    fn with_files(
        &self,
        definition: Definition,
        mut sources: BTreeSet<PathBuf>,
    ) -> Result<Definition, ProgramError> {
        let spec = &self.commands.spec;
        sources.extend(spec.sources.iter().filter(|path| path.exists()).cloned());
        let definition = sources
            .iter()
            .try_fold(definition, Definition::with_source)?;
        // A pipe has nothing to compare later.
        let mut file = spec.file.iter().filter(|file| file.is_file());
        Ok(file.try_fold(definition, Definition::with_spec)?)
    }

    fn space(&self, workload: &Workload) -> Result<Space, ProgramError> {
        let spec = &self.commands.spec;
        let mut builder = Space::builder();
        for (key, value) in workload.params() {
            builder = builder.constant(key, value);
        }
        for knob in &spec.knobs {
            builder = builder.knob(knob.parse()?);
        }
        for condition in &spec.conditions {
            builder = builder.condition(condition);
        }
        let mut default = spec.default.clone();
        loop {
            match (
                builder.clone().default_schedule(default.clone()).build(),
                &spec.file,
            ) {
                (Err(SpaceError::Schedule(ScheduleError::UnknownValue { knob, value, .. })), _) => {
                    default = default.iter().filter(|(name, _)| *name != knob).collect();
                    let value = value.to_string();
                    self.warn(Warning::UnknownDefault { knob, value });
                }
                (Err(cause), Some(file)) => {
                    let (path, cause) = (file.clone(), cause.to_string());
                    return Err(ProgramError::Spec { path, cause });
                }
                (built, _) => return Ok(built?),
            }
        }
    }

    /// What is valid in a workload's rule, but hardly what was meant. [`Runner::task`] refuses these.
    pub fn likely_typos(&self, workload: &Workload, space: &Space) -> Vec<Typo> {
        likely_typos(&self.commands, workload, space)
    }

    /// What builds, times and checks its schedules, until `cancel` says to stop.
    pub fn runner(&self, cancel: Cancel) -> Result<Runner, ProgramError> {
        if self.commands.builds_in_place() && self.commands.spec.jobs > Some(1) {
            self.warn(Warning::JobsIgnored);
        }
        Runner::new(self.commands.clone(), cancel)
    }

    /// The warnings of all calls so far, each once.
    pub fn warnings(&self) -> Vec<Warning> {
        self.found().warnings.clone()
    }

    fn warn(&self, warning: Warning) {
        let warnings = &mut self.found().warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    fn found(&self) -> MutexGuard<'_, Found> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

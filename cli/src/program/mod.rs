//! A user's own program: its knobs, its commands, and how they are run.

mod builds;
mod execute;
mod printed;
mod results;
mod runner;
mod sides;
mod sources;
mod spec;
mod t1;
mod template;

use std::path::PathBuf;
use std::time::Instant;

use kerntune_db::{Db, Definition};
use kerntune_space::{ScheduleError, Space, SpaceError, Target, Workload};

use crate::error::{At, Error, Result};
use crate::output;
use crate::workloads::Rules;
use runner::Commands;
pub(crate) use runner::Runner;
pub(crate) use sides::Sides;
use spec::{MOST_JOBS, Spec};
use template::{EXE, Filling, Template};

#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Your own program")]
pub(crate) struct ProgramFlags {
    #[command(flatten)]
    given: Spec,
    /// These flags from a RON file, or the knobs and conditions from a T1 JSON file
    #[arg(long, value_name = "FILE")]
    spec: Option<PathBuf>,
}

impl ProgramFlags {
    /// The program, if any flag speaks of one.
    pub(crate) fn load(&self) -> Result<Option<Program>> {
        let spec = match &self.spec {
            Some(path) => Spec::read(path)?.overridden_by(self.given.clone()),
            None if self.given == Spec::default() => return Ok(None),
            None => self.given.clone(),
        };
        if spec
            .tolerance
            .is_some_and(|tolerance| !(0.0..f64::INFINITY).contains(&tolerance))
        {
            return Err(Error::new("--tolerance must be a number that is 0 or more"));
        }
        let parse = |flag, text: &Option<String>| {
            text.as_ref()
                .map(|text| Template::parse(flag, text))
                .transpose()
        };
        let (build, run) = (parse("--build", &spec.build)?, parse("--run", &spec.run)?);
        let reference = parse("--reference", &spec.reference)?;
        Ok(Some(Program {
            build,
            run,
            reference,
            spec,
            file: self.spec.clone(),
        }))
    }
}

pub(crate) struct Program {
    spec: Spec,
    file: Option<PathBuf>,
    build: Option<Template>,
    run: Option<Template>,
    reference: Option<Template>,
}

impl Program {
    /// The rules that a command accepts, with or without a program.
    pub(crate) fn rules<'a>(program: Option<&Self>, otherwise: Rules<'a>) -> Rules<'a> {
        program.map_or(otherwise, |_| Rules::Any)
    }

    /// The rule for one workload. Where the flags have no knob, the database's are taken.
    pub(crate) fn definition(
        &self,
        workload: &Workload,
        db: &Db,
        target: &Target,
    ) -> Result<Definition> {
        check_workload(workload)?;
        let stored = (self.spec.knobs.is_empty() && self.spec.conditions.is_empty())
            .then(|| db.space(workload, target));
        let space = stored.flatten().map_or_else(|| self.space(workload), Ok)?;
        let exe = self.build.as_ref().map(|_| EXE);
        let filling = Filling {
            workload,
            schedule: space.default_schedule(),
            exe,
        };
        for template in [&self.build, &self.run, &self.reference]
            .into_iter()
            .flatten()
        {
            template.check(filling)?;
        }
        let commands = self.build.iter().chain(&self.run).map(Template::canonical);
        let definition = commands.fold(Definition::new(space.clone()), Definition::with_command);
        Ok(self
            .sources(workload, &space)
            .into_iter()
            .try_fold(definition, Definition::with_source)?)
    }

    fn space(&self, workload: &Workload) -> Result<Space> {
        let mut builder = workload
            .params()
            .fold(Space::builder(), |builder, (key, value)| {
                builder.constant(key, value)
            });
        for knob in &self.spec.knobs {
            builder = builder.knob(knob.parse()?);
        }
        builder = self
            .spec
            .conditions
            .iter()
            .fold(builder, |builder, condition| builder.condition(condition));
        let mut default = self.spec.default.clone();
        loop {
            match (
                builder.clone().default_schedule(default.clone()).build(),
                &self.file,
            ) {
                (Err(SpaceError::Schedule(ScheduleError::UnknownValue { knob, value, .. })), _) => {
                    output::warn(format_args!(
                        "the default of `{knob}`, {value}, is not among its values"
                    ));
                    default = default.iter().filter(|(name, _)| *name != knob).collect();
                }
                (built, Some(file)) => return built.at(file.display()),
                (built, None) => return Ok(built?),
            }
        }
    }

    /// Warns of knobs that are valid, but hardly what was meant.
    pub(crate) fn warn_of_slips(workload: &Workload, space: &Space) {
        for knob in space.knobs() {
            let name = knob.name();
            if workload.params().any(|(key, _)| key == name) {
                output::warn(format_args!(
                    "the knob `{name}` hides the workload's key of that name"
                ));
            }
            if let [value] = knob.values()
                && value.as_float().is_none()
                && value.to_string().contains(['(', ' ', '-', ';', ':'])
            {
                output::warn(format_args!(
                    "`{name}` has only one value, the word `{value}`; several are written as 1,2,4 or 1..8 or divisors(n)"
                ));
            }
        }
    }

    /// Warns of knobs that can change nothing, because no command names them.
    pub(crate) fn warn_of_idle_knobs(&self, space: &Space) {
        let is_named = |name| {
            self.build
                .iter()
                .chain(&self.run)
                .any(|template| template.names(name))
        };
        for knob in space
            .knobs()
            .iter()
            .filter(|knob| knob.values().len() > 1 && !is_named(knob.name()))
        {
            output::warn(format_args!(
                "neither --build nor --run has {{{}}}",
                knob.name()
            ));
        }
    }

    pub(crate) fn runner(&self, began: Instant) -> Result<Runner> {
        let run = self.run.clone().ok_or_else(|| {
            Error::new("these flags are for a program of your own, which needs --run COMMAND")
        })?;
        let mut jobs = self.spec.jobs.unwrap_or(1).clamp(1, MOST_JOBS);
        if jobs > 1 && self.build.as_ref().is_some_and(|build| !build.names(EXE)) {
            output::warn(
                "--build has no {exe}, so builds could overwrite each other; --jobs is ignored",
            );
            jobs = 1;
        }
        let (build, reference) = (self.build.clone(), self.reference.clone());
        Runner::new(
            Commands {
                build,
                run,
                reference,
                tolerance: self.spec.tolerance,
                jobs,
            },
            began,
        )
    }
}

fn check_workload(workload: &Workload) -> Result<()> {
    if workload.is_builtin() {
        return Err(Error::new(format_args!(
            "`{}` is a built-in rule; give your own another name",
            workload.rule()
        )));
    }
    if workload.is_range() {
        return Err(Error::new(
            "a program is tuned for one shape at a time, not for a range; list the shapes",
        ));
    }
    Ok(())
}

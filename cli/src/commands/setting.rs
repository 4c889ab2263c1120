//! What `tune`, `bench`, `check`, `lookup` and `space` all start from.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;
use std::path::Path;

use kerntune_db::{Db, Definition};
use kerntune_measure::program::{Program, Runner, Spec};
use kerntune_space::{Target, Workload};

use crate::error::{Error, Result};
use crate::flags::{DbFlag, TargetFlags};
use crate::job::Job;
use crate::program::ProgramFlags;
use crate::workloads::{Rules, WorkloadArgs};
use crate::{output, signals};

#[derive(clap::Args)]
pub(super) struct SettingFlags {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    program: ProgramFlags,
}

impl SettingFlags {
    /// A job among the `workloads` gives way to its own.
    pub(super) fn open(&self, db: &DbFlag, workloads: &mut WorkloadArgs) -> Result<Setting> {
        self.open_with(db, workloads, Spec::default(), DbFlag::open)
    }

    /// The same for a command with more flags that a spec may have, or another use for the database.
    pub(super) fn open_with(
        &self,
        db: &DbFlag,
        workloads: &mut WorkloadArgs,
        more: Spec,
        open: fn(&DbFlag) -> Result<Db>,
    ) -> Result<Setting> {
        let flags = self.program.given(self.target.given()).overridden_by(more);
        let job = Job::among(workloads)?;
        let spec = match &job {
            Some(_) if self.program.spec.is_some() => {
                return Err(Error::new("give a job or --spec, not both"));
            }
            Some(job) => job.enter(flags, workloads)?,
            None => self.program.over_file(flags)?,
        };
        let folders = job.as_ref().map(|job| [&*job.caller, &*job.folder]);
        let db_flag = db.or(spec.db.as_deref(), folders.unwrap_or([Path::new(""); 2]));
        Ok(Setting {
            db: open(&db_flag)?,
            target: spec.target(self.target.machine()?),
            program: spec
                .has_program()
                .then(|| Program::new(spec.clone()))
                .transpose()?,
            warned: RefCell::default(),
            db_flag,
            spec,
            _job: job,
        })
    }
}

/// The database, the target, and the user's program if the flags give one.
pub(super) struct Setting {
    pub(super) db: Db,
    pub(super) db_flag: DbFlag,
    pub(super) target: Target,
    /// The flags over the job or the file of `--spec`.
    pub(super) spec: Spec,
    pub(super) program: Option<Program>,
    _job: Option<Job>,
    warned: RefCell<HashSet<String>>,
}

impl Setting {
    /// The rules that there is a space for.
    pub(super) fn rules(&self) -> Rules<'_> {
        self.program
            .as_ref()
            .map_or(Rules::In(&self.db), |_| Rules::Any)
    }

    /// The user's rule for this workload, as the flags have it now, for a command that stores nothing.
    pub(super) fn definition(&self, workload: &Workload) -> Result<Option<Definition>> {
        let Some(program) = &self.program else {
            return Ok(None);
        };
        let definition = self.define(program, workload)?;
        self.warn_once(program.likely_typos(workload, definition.space()));
        Ok(Some(definition))
    }

    pub(super) fn define(&self, program: &Program, workload: &Workload) -> Result<Definition> {
        let definition = program.definition(workload, &self.db, &self.target);
        self.warn_once(program.warnings());
        Ok(definition?)
    }

    /// What runs the program, if there is one.
    pub(super) fn runner(&self) -> Result<Option<Runner>> {
        let runner = |program: &Program| program.runner(signals::token());
        Ok(self.program.as_ref().map(runner).transpose()?)
    }

    fn warn_once(&self, warnings: Vec<impl Display>) {
        for warning in warnings {
            if self.warned.borrow_mut().insert(warning.to_string()) {
                output::warn(warning);
            }
        }
    }
}

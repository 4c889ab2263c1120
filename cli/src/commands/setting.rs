//! What `tune`, `bench`, `lookup` and `space` all start from.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Display;

use kerntune_db::{Db, Definition};
use kerntune_measure::program::{Program, Runner};
use kerntune_space::{Target, Workload};

use crate::error::Result;
use crate::flags::{DbFlag, TargetFlags};
use crate::program::ProgramFlags;
use crate::workloads::Rules;
use crate::{output, signals};

#[derive(clap::Args)]
pub(super) struct SettingFlags {
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    program: ProgramFlags,
}

impl SettingFlags {
    pub(super) fn open(&self, db: &DbFlag) -> Result<Setting> {
        self.with(db.open()?)
    }

    /// As [`open`](Self::open), for a command that may create the database.
    pub(super) fn open_to_store(&self, db: &DbFlag) -> Result<Setting> {
        self.with(db.open_to_store()?)
    }

    fn with(&self, db: Db) -> Result<Setting> {
        Ok(Setting {
            db,
            target: self.target.target()?,
            program: self.program.load()?,
            warned: RefCell::default(),
        })
    }
}

/// The database, the target, and the user's program if the flags give one.
pub(super) struct Setting {
    pub(super) db: Db,
    pub(super) target: Target,
    pub(super) program: Option<Program>,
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

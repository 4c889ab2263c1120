//! What `tune`, `bench`, `lookup` and `space` all start from.

use kerntune_db::{Db, Definition};
use kerntune_space::{Target, Workload};

use crate::error::Result;
use crate::flags::{DbFlag, JsonFlag, TargetFlags};
use crate::program::{Program, ProgramFlags};
use crate::workloads::Rules;

#[derive(clap::Args)]
pub(super) struct SettingFlags {
    #[command(flatten)]
    pub(super) db: DbFlag,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    pub(super) json: JsonFlag,
    #[command(flatten)]
    program: ProgramFlags,
}

impl SettingFlags {
    pub(super) fn open(&self) -> Result<Setting> {
        self.with(self.db.open()?)
    }

    /// As [`open`](Self::open), for a command that may create the database.
    pub(super) fn open_to_store(&self) -> Result<Setting> {
        self.with(self.db.open_to_store()?)
    }

    fn with(&self, db: Db) -> Result<Setting> {
        Ok(Setting {
            db,
            target: self.target.target()?,
            program: self.program.load()?,
        })
    }
}

/// The database, the target, and the user's program if the flags give one.
pub(super) struct Setting {
    pub(super) db: Db,
    pub(super) target: Target,
    pub(super) program: Option<Program>,
}

impl Setting {
    /// The rules that there is a space for.
    pub(super) fn rules(&self) -> Rules<'_> {
        Program::rules(self.program.as_ref(), Rules::In(&self.db))
    }

    /// The user's rule for this workload, as the flags have it now.
    pub(super) fn definition(&self, workload: &Workload) -> Result<Option<Definition>> {
        let define = |program: &Program| program.definition(workload, &self.db, &self.target);
        self.program.as_ref().map(define).transpose()
    }
}

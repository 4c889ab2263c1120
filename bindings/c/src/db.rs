//! Opening a database, and looking up.

use std::ffi::{CStr, CString, c_char};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr;

use kerntune_db::{Db, Match, Workload};

use crate::arguments::{c_str, create, required, utf8};
use crate::error::{KerntuneStatus, Result, c_text};
use crate::schedule::KerntuneSchedule;
use crate::target::{KerntuneTarget, or_host};

/// The records of a database, in memory.
pub(crate) struct KerntuneDb {
    db: Db,
    warnings: Vec<CString>,
}

/// Reads the database at `path`, which must exist, and writes nothing. A null path gives an empty database.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_db_open(
    path: *const c_char,
    db: Option<&mut MaybeUninit<*mut KerntuneDb>>,
) -> KerntuneStatus {
    // SAFETY: the header asks for a C string.
    let path = unsafe { c_str(path) };
    create(db, || {
        let db = path.map_or_else(|| Ok(Db::default()), open)?;
        let warnings = db.damage().iter().map(c_text).collect();
        Ok(KerntuneDb { db, warnings })
    })
}

fn open(path: &CStr) -> Result<Db> {
    let path = Path::new(utf8(Some(path), "path")?);
    // `Db::open` takes a missing file for an empty one, which would hide a mistyped path.
    if let Ok(false) = path.try_exists() {
        let cause = format_args!("there is no database at {}", path.display());
        return Err(KerntuneStatus::Database.because(cause));
    }
    Ok(Db::open(path)?)
}

/// Why a line of the file was left out, for each `index` from 0. It is null past the last such line.
#[unsafe(no_mangle)]
extern "C" fn kerntune_db_warning(db: Option<&KerntuneDb>, index: usize) -> *const c_char {
    (db.and_then(|db| db.warnings.get(index))).map_or(ptr::null(), |warning| warning.as_ptr())
}

/// Gives the schedule that `kerntune lookup` gives for a workload's line, of a built-in rule or of your own.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_db_lookup(
    db: Option<&KerntuneDb>,
    workload: *const c_char,
    target: Option<&KerntuneTarget>,
    schedule: Option<&mut MaybeUninit<*mut KerntuneSchedule>>,
) -> KerntuneStatus {
    // SAFETY: the header asks for a C string.
    let line = unsafe { c_str(workload) };
    create(schedule, || {
        let (db, target) = (&required(db, "database")?.db, or_host(target));
        let workload = Workload::custom(utf8(line, "workload")?)?;
        let found = db.lookup_checked(&workload, &target, None);
        if found.kind() == Match::Default && db.space(&workload, &target).is_none() {
            return Err(KerntuneStatus::Schedule.because(format_args!(
                "`{workload}` has no schedule: its rule is not built in, and no knobs in the database fit it"
            )));
        }
        Ok(KerntuneSchedule::from(&found))
    })
}

#[unsafe(no_mangle)]
extern "C" fn kerntune_db_free(db: Option<Box<KerntuneDb>>) {
    drop(db);
}

//! Records that were decided inside a model, after its layers' run had ended.

use std::path::Path;

use kerntune_db::{Db, Record};

use crate::error::TuneError;
use crate::log::Writer;
use crate::log::format::Event;

/// Adds the records to the run's log, so that a replay has them too, and stores them.
pub fn store_rehearsed(records: Vec<Record>, log: &Path, db: &mut Db) -> Result<(), TuneError> {
    let mut writer = Writer::open(log)?;
    for record in records {
        writer.write(&Event::Rehearsed(Box::new(record.clone())))?;
        db.store(record)?;
    }
    Ok(())
}

//! `kerntune db merge`, `verify` and `prune`

use std::path::{Path, PathBuf};

use kerntune_db::{Damage, Record};
use serde_json::json;

use super::listing;
use crate::error::{Result, Status};
use crate::flags::{self, db_file, require_database};
use crate::output::{self, counted};

pub(super) fn merge(path: &Path, files: &[PathBuf], json: bool) -> Result<()> {
    files.iter().try_for_each(|file| require_database(file))?;
    let others: Vec<_> = files.iter().map(|file| db_file(file)).collect();
    let merged = db_file(path).merge(&others)?;
    for (file, lines) in &merged.damage {
        let (whole, damaged): (Vec<_>, Vec<_>) = lines.iter().cloned().partition(Damage::is_whole);
        flags::warn_of_damage(file, &damaged);
        note_unknown(file, whole.len());
    }
    if merged.appended {
        output::note(format_args!(
            "{} can't be locked, so its new lines were appended, and none was removed",
            path.display()
        ));
    }
    for (kept, passed_over) in &merged.choices {
        let (workload, target) = (kept.workload(), kept.target());
        let (kept, passed_over) = (evidence(kept), evidence(passed_over));
        output::note(format_args!(
            "{workload} on {target}:\n  kept {kept}\n  over {passed_over}"
        ));
    }
    let (records, added, choices) = (merged.records, merged.added, merged.choices.len());
    if json {
        return output::json(&json!({ "records": records, "added": added, "choices": choices }));
    }
    let (records, choices) = (counted(records, "record"), counted(choices, "choice"));
    output::line(format_args!(
        "{} has {records}: {added} added, {choices} between rivals",
        path.display()
    ))
}

fn note_unknown(path: &Path, count: usize) {
    if count > 0 {
        output::note(format_args!(
            "{}: kept {} that this release can't use; `kerntune db verify` says why",
            path.display(),
            counted(count, "line")
        ));
    }
}

/// What a merge judges a record by.
fn evidence(record: &Record) -> String {
    let state = if record.confirmed() {
        "confirmed"
    } else {
        "unconfirmed"
    };
    let races = counted(record.races() as usize, "race");
    format!(
        "{} ({state}, {races}, {})",
        record.schedule(),
        listing::date(record)
    )
}

pub(super) fn verify(path: &Path, json: bool) -> Result<Status> {
    require_database(path)?;
    let damage = db_file(path).verify()?;
    for line in &damage {
        if json {
            output::json(
                &json!({ "line": line.line(), "cause": line.cause(), "text": line.text(), "unknown": line.is_whole() }),
            )?;
        } else {
            output::line(format_args!("{}: {line}", path.display()))?;
        }
    }
    let unknown = damage.iter().filter(|line| line.is_whole()).count();
    let (name, damaged) = (path.display(), damage.len() - unknown);
    if damage.is_empty() {
        output::note(format_args!("{name} is sound"));
    }
    if damaged > 0 {
        let lines = counted(damaged, "bad line");
        output::note(format_args!(
            "{name} has {lines}, which `kerntune db prune` removes"
        ));
    }
    if unknown > 0 {
        output::note(format_args!(
            "{name} has {} that a later release may have written, which `kerntune db prune` keeps",
            counted(unknown, "line")
        ));
    }
    Ok(Status::failed_if(!damage.is_empty()))
}

pub(super) fn prune(path: &Path, json: bool) -> Result<()> {
    require_database(path)?;
    let pruned = db_file(path).prune()?;
    note_unknown(path, pruned.unknown);
    for line in &pruned.damage {
        output::warn(format_args!(
            "{}: removed damaged {line}\n  {}",
            path.display(),
            line.text()
        ));
    }
    for record in &pruned.stale {
        output::note(format_args!(
            "removed the stale record of {} on {}",
            record.workload(),
            record.target()
        ));
    }
    let (records, superseded, stale, damaged) = (
        pruned.records,
        pruned.superseded,
        pruned.stale.len(),
        pruned.damage.len(),
    );
    if json {
        return output::json(
            &json!({ "records": records, "superseded": superseded, "stale": stale, "damaged": damaged, "unknown": pruned.unknown }),
        );
    }
    let records = counted(records, "record");
    output::line(format_args!(
        "{} has {records}; removed {superseded} superseded, {stale} stale, {damaged} damaged",
        path.display()
    ))
}

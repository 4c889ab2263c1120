//! The database through its public interface.

mod damage;
mod format_2;
mod former_cpu_names;
mod lookup;
mod rewriting;
mod upkeep;

use std::fs;
use std::path::PathBuf;

use kerntune_db::internal::{DbFile, Merged};
use kerntune_db::{Db, DbError, Definition, Estimate, Record, Target, Workload};
use kerntune_space::{Isa, Knob, Space};
use tempfile::TempDir;

/// The same on every machine, so that the tests and the fixture are too.
fn target() -> Target {
    Target::host().with_cpu("Test CPU").with_isa(Isa::Avx2)
}

fn layer(size: &str) -> Workload {
    format!("depthwise_conv shape=1x{size}x{size}x64 kernel=3 pad=1")
        .parse()
        .unwrap()
}

/// A record of a built-in rule, with the last schedule of its space and so not the default.
fn tuned(workload: &Workload, target: &Target) -> Record {
    let schedule = workload.space(target).unwrap().iter().last().unwrap();
    Record::new(workload.clone(), target.clone(), schedule)
        .with_time(Estimate::new(12.5, Some((12.0, 13.25))))
        .with_gain(Estimate::new(1.5, None))
        .with_confirmed(true)
}

fn transpose(n: u32) -> Workload {
    Workload::custom(&format!("transpose n={n}")).unwrap()
}

fn transpose_rule(n: u32) -> Definition {
    let space = Space::builder()
        .knob(Knob::new("tile", [8, 16, 32, 64]))
        .constant("n", i64::from(n));
    Definition::new(space.condition("n % tile == 0").build().unwrap())
        .with_command("./transpose {tile}")
}

fn tuned_transpose(n: u32, tile: u32) -> Record {
    Record::new(
        transpose(n),
        target(),
        format!("tile={tile}").parse().unwrap(),
    )
    .with_definition(transpose_rule(n))
}

fn in_memory(records: impl IntoIterator<Item = Record>) -> Db {
    let mut db = Db::default();
    records
        .into_iter()
        .for_each(|record| db.store(record).unwrap());
    db
}

/// A database file in a folder of its own.
struct Scratch {
    folder: TempDir,
    path: PathBuf,
}

impl Scratch {
    fn with(records: impl IntoIterator<Item = Record>) -> Self {
        let folder = TempDir::new().unwrap();
        let scratch = Self {
            path: folder.path().join("kerntune.ron"),
            folder,
        };
        let mut db = scratch.open();
        records
            .into_iter()
            .for_each(|record| db.store(record).unwrap());
        scratch
    }

    fn open(&self) -> Db {
        Db::open(&self.path).unwrap()
    }

    fn file(&self) -> DbFile {
        DbFile::new(&self.path)
    }

    /// Merges in a file for each record.
    fn merge<'r>(&self, records: impl IntoIterator<Item = &'r Record>) -> Result<Merged, DbError> {
        let others = records
            .into_iter()
            .map(|record| Self::with([record.clone()]));
        let others: Vec<_> = others.collect();
        self.file()
            .merge(&others.iter().map(Self::file).collect::<Vec<_>>())
    }

    fn records(&self) -> Vec<Record> {
        self.open().records().cloned().collect()
    }

    fn text(&self) -> String {
        fs::read_to_string(&self.path).unwrap()
    }

    fn write(&self, contents: impl AsRef<[u8]>) {
        fs::write(&self.path, contents).unwrap();
    }
}

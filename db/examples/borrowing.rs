//! Prepares a test of the schedules that a lookup gives for shapes that were never tuned.
//!
//! `borrowing DB` leaves each shape of a database out in turn. It stores the schedule that the
//! shape then gets, from the nearest records, in `borrowed.ron`, and its default in
//! `default.ron`. `kerntune compare` times those against each other and against `DB`.

use std::error::Error;
use std::fs;

use kerntune_db::{Db, Record};

fn main() -> Result<(), Box<dyn Error>> {
    let db = Db::open(std::env::args().nth(1).ok_or("usage: borrowing DB")?)?;
    let (mut borrowed, mut default) = (emptied("borrowed.ron")?, emptied("default.ron")?);
    for record in db.records().filter(|record| !record.workload().is_range()) {
        let (workload, target) = (record.workload(), record.target());
        let mut others = Db::default();
        for other in db.records().filter(|other| other.workload() != workload) {
            others.store(other.clone())?;
        }
        println!("{:<8} {workload}", others.lookup(workload, target).kind());
        for (lender, file) in [(&others, &mut borrowed), (&Db::default(), &mut default)] {
            let schedule = lender.lookup(workload, target).schedule().clone();
            file.store(Record::new(workload.clone(), target.clone(), schedule))?;
        }
    }
    Ok(())
}

fn emptied(path: &str) -> Result<Db, Box<dyn Error>> {
    fs::write(path, "")?;
    Ok(Db::open(path)?)
}

//! `kerntune trials`

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;
use kerntune_report::{TrialRow, Trials};
use serde_json::Value;

use crate::error::{Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::table::Table;

/// Print the trials of a run, with their knobs and metrics
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kerntune trials run.log --top 5\n  kerntune trials run.log --csv > trials.csv"
)]
pub(crate) struct Args {
    /// The log of a run of `tune`
    log: PathBuf,
    /// Only the N best of each workload, the best first
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    top: Option<usize>,
    /// Only those that no other trial beats in every objective
    #[arg(long)]
    front: bool,
    /// Print a CSV table
    #[arg(long, conflicts_with_all = ["json", "t4"])]
    csv: bool,
    /// Print a T4 file, as Kernel Tuner and KTT write: one line for each workload
    #[arg(long)]
    t4: bool,
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    // `clap` sees no conflict with a flag that stands before the command's name.
    if args.csv && global.json {
        return Err(Error::new("give --csv or --json, not both"));
    }
    let trials = Trials::from_log(&args.log)?;
    let trials = if args.front { trials.front() } else { trials };
    let trials = args.top.into_iter().fold(trials, Trials::top);
    if args.t4 {
        output::each(trials.t4(), |document| output::json(&document))?;
    } else if global.json {
        output::each(trials.rows(), |row| output::json(&row))?;
    } else if args.csv {
        output::csv(trials.columns())?;
        output::each(trials.rows(), |row| {
            output::csv(row.cells().iter().map(|(_, cell)| text(cell)))
        })?;
    } else {
        table(&trials)?;
    }
    Ok(Status::Done)
}

fn text(cell: &Value) -> String {
    match cell {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Four significant digits, or all those before the point.
fn rounded(figure: f64) -> String {
    match figure.abs() {
        0.0 | 1e3..1e12 => format!("{figure:.0}"),
        size @ 1e-3..1e3 => format!("{figure:.*}", (3.0 - size.log10().floor()) as usize),
        _ => format!("{figure:.3e}"),
    }
}

/// It leaves out the columns that are empty, and the errors, which take many lines.
fn table(trials: &Trials) -> Result<()> {
    let (columns, rows) = (trials.columns(), trials.rows().collect::<Vec<TrialRow>>());
    let cells = |at: usize| rows.iter().map(move |row| &row.cells()[at].1);
    let is_shown = |at: &usize| columns[*at] != "error" && !cells(*at).all(Value::is_null);
    let shown: Vec<usize> = (0..columns.len()).filter(is_shown).collect();
    let knobs = 1..columns.iter().take_while(|name| *name != "status").count();
    let heading = |&at: &usize| {
        let kind = match cells(at).any(Value::is_string) {
            _ if knobs.contains(&at) => "=",
            true => "",
            false => ">",
        };
        format!("{kind}{}", output::one_line(&columns[at]))
    };
    let headings: Vec<String> = shown.iter().map(heading).collect();
    let mut table = Table::new(headings.iter().map(String::as_str));
    for row in &rows {
        table.row(shown.iter().map(|&at| {
            let cell = &row.cells()[at].1;
            match cell
                .as_f64()
                .filter(|_| cell.is_f64() && !knobs.contains(&at))
            {
                Some(figure) => rounded(figure),
                None => text(cell),
            }
        }));
    }
    table.print()
}

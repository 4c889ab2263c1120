//! `kerntune compare MODEL.onnx`

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use kerntune_measure::internal::{Agreement, Inputs, ModelSides, Runtime, Sessions};
use kerntune_measure::program::{Sides, Tolerance};
use kerntune_report::internal::{ModelProfile, model_page};
use kerntune_space::{Target, Workload};
use kerntune_tuner::internal::Comparison;
use serde::Serialize;

use super::args::Args;
use super::rows::{CompareRow, print_table};
use crate::error::{Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output::{self, counted};
use crate::output_file::{Kind, OutputFile};
use crate::signals;

const TOLERANCE: f64 = 1e-3;
/// A byte that rounds the other way changes others after it, until the outputs differ about as much as
/// quantising changed them.
const QUANTISED_TOLERANCE: f64 = 0.2;
const HEADINGS: [&str; 7] = [
    "model",
    ">ONNX Runtime",
    ">with kerntune",
    ">difference",
    ">95%",
    "verdict",
    ">error",
];

#[derive(Serialize)]
struct ModelRow {
    #[serde(flatten)]
    times: CompareRow,
    /// JSON has `null` for an infinite one.
    error: Option<f64>,
    nodes_taken: usize,
}

impl ModelRow {
    fn cells(&self) -> Vec<String> {
        let error = self.error.map(|error| format!("{error:.1e}"));
        self.times
            .cells()
            .into_iter()
            .chain([error.unwrap_or_default()])
            .collect()
    }
}

pub(super) fn run(model: &Path, args: &Args, global: &GlobalFlags) -> Result<Status> {
    let (began, target) = (Instant::now(), args.target.target()?);
    if target != Target::host().with_threads(target.threads()) {
        return Err(Error::new(
            "a model runs as ONNX Runtime would run it, so --cache, --device, --isa and --tag don't apply",
        ));
    }
    let (relative, absolute) = (args.program.tolerance, args.program.atol);
    Tolerance::new(relative, absolute)?;
    let page = args
        .model
        .output
        .as_deref()
        .map(|path| OutputFile::new(path, Kind::Page, [model]))
        .transpose()?;
    global.db.open()?;
    let runtime = Runtime::load(target.threads())?;
    let sessions = Sessions::new(
        &runtime,
        model,
        Some(&*global.db.path).filter(|db| db.exists()),
    )?;
    let usual = if sessions.rounds_coarsely() {
        QUANTISED_TOLERANCE
    } else {
        TOLERANCE
    };
    let tolerance = [relative.unwrap_or(usual), absolute.unwrap_or(0.0)];
    signals::catch()?;

    let feeds = feeds(model, args);
    let mut comparison = Comparison::new(feeds.len(), args.threshold, args.timeout, args.seed);
    let (workload, schedules) = (Workload::custom("model")?, Sides::schedules());
    let (mut rows, mut profiles, mut failed) = (Vec::new(), Vec::new(), false);
    for (done, (name, inputs)) in feeds.iter().enumerate() {
        let mut sides = sessions.feed(inputs, signals::token())?;
        let time = args
            .budget
            .map(|budget| budget.saturating_sub(began.elapsed()) / (feeds.len() - done) as u32);
        let compared = comparison.row(&mut sides, &workload, schedules.each_ref(), time);
        if signals::pending().is_some() {
            return Ok(signals::or(Status::Done));
        }
        rows.push(ModelRow {
            times: CompareRow::new(name.clone(), &compared, None),
            error: sides
                .agreements
                .iter()
                .map(Agreement::error)
                .reduce(f64::max),
            nodes_taken: sessions.taken(),
        });
        let faults = match compared {
            Ok(difference) => {
                if page.is_some() {
                    let (steps, rest_us) = sides.steps()?;
                    profiles.push(ModelProfile {
                        name,
                        difference,
                        steps,
                        rest_us,
                    });
                }
                args.is_gated(&difference)
                    .then(|| "it failed the gate of --fail-on".to_owned())
            }
            Err(failure) => Some(failure.to_string()),
        };
        for fault in faults.into_iter().chain(disagreements(&sides, tolerance)) {
            output::error(format_args!("{name}: {fault}"));
            failed = true;
        }
    }
    match global.json {
        true => rows.iter().try_for_each(output::json)?,
        false => print_table(&HEADINGS, rows.iter().map(ModelRow::cells), args.markdown)?,
    }
    note_what_ran(&sessions, model, target.threads());
    if let Some((page, path)) = page.zip(args.model.output.as_ref()) {
        page.write(|file| Ok(file.write_all(model_page(&target, &profiles).as_bytes())?))?;
        output::note(format_args!("wrote {}", path.display()));
    }
    Ok(Status::failed_if(failed))
}

/// Each row's name and inputs. Where `--dim` has ranges, there is a row for each end.
fn feeds<'a>(model: &Path, args: &'a Args) -> Vec<(String, Inputs<'a>)> {
    let name = model.display().to_string();
    if let Some(file) = &args.model.input {
        return vec![(name, Inputs::File(file))];
    }
    let mut ends = Vec::from([0, 1].map(|end| {
        let extents = args
            .workloads
            .dims()
            .map(|(name, ends)| (name.to_owned(), ends[end]));
        extents.collect::<BTreeMap<_, _>>()
    }));
    ends.dedup();
    let has_range = ends.len() > 1;
    let feed = |dims: BTreeMap<String, u32>| {
        let extents = dims
            .iter()
            .filter(|_| has_range)
            .map(|(name, extent)| format!(" {name}={extent}"));
        (
            name.clone() + &extents.collect::<String>(),
            Inputs::Made {
                dims,
                seed: args.seed,
            },
        )
    };
    ends.into_iter().map(feed).collect()
}

fn disagreements(sides: &ModelSides, [relative, absolute]: [f64; 2]) -> Vec<String> {
    if sides.unchecked > 0 {
        let outputs = counted(sides.unchecked, "output");
        output::warn(format_args!(
            "{outputs} went unchecked, as only tensors of numbers are compared"
        ));
    }
    let wrong = sides
        .agreements
        .iter()
        .filter(|output| !output.is_within(relative, absolute));
    let describe = |wrong: &Agreement| match (&wrong.output, wrong.error()) {
        (output, error) if error.is_finite() => {
            format!(
                "the output `{output}` has an error of {error:.1e}, and --tolerance is {relative:e}"
            )
        }
        (output, _) => format!(
            "the output `{output}` differs in its shape, its NaNs or its infinities, or should be all zeros"
        ),
    };
    wrong.map(describe).collect()
}

fn note_what_ran(sessions: &Sessions, model: &Path, threads: usize) {
    let taken = counted(sessions.taken(), "node");
    match (sessions.taken(), sessions.untuned()) {
        (0, _) => output::note(
            "kerntune took no node of this model, so both sides are plain ONNX Runtime",
        ),
        (_, 0) => output::note(format_args!(
            "kerntune took {taken}, on {}",
            counted(threads, "thread")
        )),
        (_, untuned) => output::note(format_args!(
            "kerntune took {taken}, with no record for {}; `kerntune tune {} --threads {threads}` may make it faster",
            counted(untuned, "layer"),
            model.display()
        )),
    }
}

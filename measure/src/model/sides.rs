//! A model's two sessions as one measurer, for a comparison.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use kerntune_graph::internal::is_quantised;
use kerntune_graph::{StepTime, read_onnx};
use kerntune_onnxruntime::internal::{Error, Runtime, Session, Value};
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Cause, Failure, Measurer};
use tempfile::NamedTempFile;

use super::{Agreement, Inputs, ModelFault, Result, fault};
use crate::cancel::Cancel;
use crate::error::failing;
use crate::program::Sides;

/// A sample is the median of the runs that fill this time.
const SAMPLE_TIME: Duration = Duration::from_millis(10);
/// A run this long gains nothing from the caches that the one before it leaves.
const LONG_RUN: Duration = Duration::from_millis(250);
/// A step's time is its median over so many runs.
const PROFILED_RUNS: usize = 9;

/// A model in plain ONNX Runtime, and with the provider.
pub struct Sessions<'a> {
    runtime: &'a Runtime,
    model: &'a Path,
    both: [Session<'a>; 2],
    /// For a quantised model, two more, whose outputs are the ones to compare.
    exact: Option<[Session<'a>; 2]>,
    is_quantised: bool,
    misses: NamedTempFile,
}

impl<'a> Sessions<'a> {
    /// With no database, every layer runs its default schedule.
    pub fn new(runtime: &'a Runtime, model: &'a Path, db: Option<&Path>) -> Result<Self> {
        // Our reader says more clearly what is wrong with a file.
        let graph = read_onnx(model).map_err(|error| ModelFault(error.to_string()))?;
        let misses = NamedTempFile::new().map_err(|error| ModelFault(error.to_string()))?;
        let options = [
            (
                "db",
                &*db.map_or("none".into(), |db| {
                    Path::new(".").join(db).display().to_string()
                }),
            ),
            ("threads", &runtime.threads().to_string()),
            ("misses", &misses.path().to_string_lossy()),
        ];
        let pair = |is_exact| -> Result<_> {
            let session = |options| {
                (runtime.session(model, options, is_exact)).map_err(|error| fault(model, error))
            };
            Ok([session(None)?, session(Some(&options))?])
        };
        let (both, is_quantised) = (pair(false)?, is_quantised(&graph));
        // ONNX Runtime refuses to make some layers of `i8` inputs exact, and those don't saturate.
        let exact = is_quantised.then(|| pair(true).ok()).flatten();
        Ok(Self {
            runtime,
            model,
            both,
            exact,
            is_quantised,
            misses,
        })
    }

    /// How many nodes the provider runs, of the graph as ONNX Runtime has simplified it.
    pub fn taken(&self) -> usize {
        self.both[1].taken
    }

    /// Whether the provider runs a part of a quantised model, through which a difference in rounding grows.
    pub fn rounds_coarsely(&self) -> bool {
        self.is_quantised && self.taken() > 0
    }

    /// How many distinct layers have run with no record of their own.
    pub fn untuned(&self) -> usize {
        let lines = fs::read_to_string(&self.misses).unwrap_or_default();
        lines.lines().collect::<HashSet<_>>().len()
    }

    /// Runs both sessions once on these inputs.
    pub fn feed(&self, inputs: &Inputs, cancel: Cancel) -> Result<ModelSides<'_>> {
        let failed = |error: Error| fault(self.model, error);
        let arrays = inputs.arrays(self.model, &self.both[0].inputs)?;
        let values = arrays.iter().map(|array| self.runtime.value(array));
        let values: Vec<_> = values.collect::<Result<_, _>>().map_err(failed)?;
        let checked = self.exact.as_ref().unwrap_or(&self.both);
        let plain = checked[0].run(&values).map_err(|error| match inputs {
            Inputs::File(_) => failed(error),
            Inputs::Made { .. } => fault(self.model, format_args!("plain ONNX Runtime fails on made inputs, so give real ones with --input: {error}")),
        })?;
        let ours = checked[1].run(&values).map_err(failed)?;
        let mut agreements = Vec::new();
        for (output, (plain, ours)) in self.both[0].outputs.iter().zip(plain.iter().zip(&ours)) {
            let arrays = plain
                .to_array()
                .map_err(failed)?
                .zip(ours.to_array().map_err(failed)?);
            agreements
                .extend(arrays.map(|(plain, ours)| Agreement::new(&output.name, &plain, &ours)));
        }
        Ok(ModelSides {
            unchecked: plain.len() - agreements.len(),
            agreements,
            both: &self.both,
            values,
            cancel,
            began: Instant::now(),
        })
    }
}

/// Both sessions with their inputs. [`Sides::schedules`] stand for the plain one and the provider's.
pub struct ModelSides<'a> {
    /// One for each output that is a tensor of numbers.
    pub agreements: Vec<Agreement>,
    /// How many outputs are not.
    pub unchecked: usize,
    both: &'a [Session<'a>; 2],
    values: Vec<Value<'a>>,
    cancel: Cancel,
    began: Instant,
}

impl ModelSides<'_> {
    /// The provider's steps in the order in which they run, and the microseconds of a run that are in none.
    pub fn steps(&self) -> Result<(Vec<StepTime>, f64)> {
        let (mut runs, mut rests) = (Vec::new(), Vec::new());
        for _ in 0..PROFILED_RUNS {
            let began = Instant::now();
            let steps = self.both[1]
                .profile(&self.values)
                .map_err(|error| ModelFault(error.to_string()))?;
            let whole = began.elapsed().as_secs_f64() * 1e6;
            rests.push(whole - steps.iter().map(|step| step.micros).sum::<f64>());
            runs.push(steps);
        }
        let mut steps = runs[0].clone();
        for (at, step) in steps.iter_mut().enumerate() {
            step.micros = median(
                runs.iter()
                    .filter_map(|run| Some(run.get(at)?.micros))
                    .collect(),
            );
        }
        Ok((steps, median(rests)))
    }
}

impl Measurer for ModelSides<'_> {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        let session = &self.both[usize::from(*schedule == Sides::schedules()[1])];
        let run = || -> Result<Duration, Failure> {
            self.cancel.check()?;
            let began = Instant::now();
            session.run(&self.values).map_err(failing(Cause::Crash))?;
            Ok(began.elapsed())
        };
        // The other session has pushed this one's weights out of the caches.
        let mut times = vec![run()?];
        times.retain(|&time| time >= LONG_RUN);
        let began = Instant::now();
        while times
            .last()
            .is_none_or(|&time| time < SAMPLE_TIME && began.elapsed() < SAMPLE_TIME)
        {
            times.push(run()?);
        }
        Ok(median(
            times.iter().map(|time| time.as_secs_f64() * 1e6).collect(),
        ))
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

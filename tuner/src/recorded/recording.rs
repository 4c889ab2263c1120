//! A file of another tuner, in which schedules have their times.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use kerntune_space::internal::read_text;
use kerntune_space::{Knob, Schedule, Space, Value};

use super::error::{Fault, RecordingError};
use super::results::Results;
use super::{json, log, table};
use crate::strategy::Prior;

const MOST_BYTES: u64 = 512 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A recorded space. It has a schedule that works, and all its schedules have the same knobs.
#[derive(Debug)]
pub struct Recording {
    path: PathBuf,
    times: BTreeMap<Schedule, Option<f64>>,
}

impl Recording {
    /// Reads a Kernel Tuner cache, a T4 or KTT file, or a CSV table, gzipped or not, or a log of kerntune.
    pub fn read(path: &Path) -> Result<Self, RecordingError> {
        let path = path.to_owned();
        match results(&path).and_then(mean_times) {
            Ok(times) => Ok(Self { path, times }),
            Err(fault) => Err(RecordingError { path, fault }),
        }
    }

    /// A schedule's time in the file's unit, unless it failed or is not recorded.
    pub fn time(&self, schedule: &Schedule) -> Option<f64> {
        *self.times.get(schedule)?
    }

    /// The least time.
    pub fn optimum(&self) -> f64 {
        let times = self.times.values().flatten();
        times.copied().fold(f64::INFINITY, f64::min)
    }

    /// The recorded schedules. Each knob's values ascend, so the file's order gives nothing away.
    pub fn space(&self) -> Result<Space, RecordingError> {
        let schedules = || self.times.keys();
        let knobs = schedules()
            .take(1)
            .flat_map(Schedule::iter)
            .map(|(name, _)| {
                let values: BTreeSet<&Value> =
                    schedules().filter_map(|one| one.get(name)).collect();
                Knob::new(name, values)
            });
        let builder = knobs.fold(Space::builder(), |builder, knob| builder.knob(knob));
        let space = builder.only(schedules().cloned()).build();
        space.map_err(|error| RecordingError {
            path: self.path.clone(),
            fault: error.into(),
        })
    }
}

impl From<Recording> for Prior {
    fn from(recording: Recording) -> Self {
        Self::new(recording.times)
    }
}

fn results(path: &Path) -> Result<Results, Fault> {
    let mut file = BufReader::new(File::open(path)?);
    let text = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
        true => read_text(MultiGzDecoder::new(file), MOST_BYTES)?,
        false => read_text(file, MOST_BYTES)?,
    };
    if text.starts_with("KerntuneLog(") {
        return log::read(path);
    }
    // A comment before it is a mistake in JSON, and no title of a table.
    let mut lines = text.lines().map(str::trim_start);
    let first = lines.find(|line| !line.is_empty() && !line.starts_with(['/', '`']));
    match first.is_some_and(|line| line.starts_with('{')) {
        true => json::read(&text),
        false => table::read(&text),
    }
}

/// A schedule that was recorded more than once gets the mean of the times that it has.
fn mean_times(results: Results) -> Result<BTreeMap<Schedule, Option<f64>>, Fault> {
    let mut all: BTreeMap<Schedule, Vec<f64>> = BTreeMap::new();
    for (schedule, figure) in results.rows {
        let figure = figure.filter(|figure| figure.is_finite() && *figure > 0.0);
        all.entry(schedule).or_default().extend(figure);
    }
    let most = all.values().flatten().copied().reduce(f64::max);
    let most = most.ok_or(Fault::NoTimes)?;
    let time = |figure: &f64| {
        if results.is_rate {
            most / figure
        } else {
            *figure
        }
    };
    let means = all.into_iter().map(|(schedule, figures)| {
        let mean = figures.iter().map(time).sum::<f64>() / figures.len() as f64;
        (schedule, (!figures.is_empty()).then_some(mean))
    });
    Ok(means.collect())
}

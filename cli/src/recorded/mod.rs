//! Recorded spaces: the files of other tuners, in which schedules have their times.

mod json;
mod table;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use kerntune_space::{Knob, Schedule, Space, Value};
use kerntune_tuner::Prior;

use crate::error::{At, Error, Result};
use crate::{output, text};

const MOST_BYTES: u64 = 512 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// A schedule and its time, in whatever unit the file has. A failure has none.
type Row = (Schedule, Option<f64>);

/// It has a schedule that works, and all its schedules have the same knobs in the same order.
pub(crate) struct Recording {
    times: BTreeMap<Schedule, Option<f64>>,
}

impl Recording {
    /// Reads a Kernel Tuner cache, a T4 or KTT file, or a CSV table, gzipped or not.
    pub(crate) fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let mut file = BufReader::new(File::open(path)?);
            let text = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
                true => text::read(MultiGzDecoder::new(file), MOST_BYTES)?,
                false => text::read(file, MOST_BYTES)?,
            };
            Self::new(if text.trim_start().starts_with('{') {
                json::rows(&text)?
            } else {
                table::rows(&text)?
            })
        };
        read().at(path.display())
    }

    /// A schedule that was recorded more than once gets the mean of the times that it has.
    fn new(rows: Vec<Row>) -> Result<Self> {
        let mut all: BTreeMap<Schedule, Vec<f64>> = BTreeMap::new();
        for (schedule, time) in rows {
            all.entry(schedule)
                .or_default()
                .extend(time.filter(|time| time.is_finite() && *time > 0.0));
        }
        if all.values().all(Vec::is_empty) {
            return Err(Error::new("it has no schedule with a time"));
        }
        let mean = |times: Vec<f64>| {
            (!times.is_empty()).then(|| times.iter().sum::<f64>() / times.len() as f64)
        };
        Ok(Self {
            times: all
                .into_iter()
                .map(|(schedule, times)| (schedule, mean(times)))
                .collect(),
        })
    }

    pub(crate) fn time(&self, schedule: &Schedule) -> Option<f64> {
        *self.times.get(schedule)?
    }

    pub(crate) fn optimum(&self) -> f64 {
        self.times
            .values()
            .flatten()
            .copied()
            .fold(f64::INFINITY, f64::min)
    }

    /// The recorded schedules. Each knob's values ascend, so the file's order gives nothing away.
    pub(crate) fn space(&self) -> Result<Space> {
        let names = self
            .times
            .keys()
            .take(1)
            .flat_map(|first| first.iter().map(|(name, _)| name));
        let knobs = names.map(|name| {
            let values: BTreeSet<&Value> = self
                .times
                .keys()
                .filter_map(|schedule| schedule.get(name))
                .collect();
            Knob::new(name, values)
        });
        Ok(knobs
            .fold(Space::builder(), |builder, knob| builder.knob(knob))
            .only(self.times.keys().cloned())
            .build()?)
    }
}

/// Makes schedules that share the names of their knobs.
struct Columns(Schedule);

impl Columns {
    /// What can't be in a knob's name becomes `_`.
    fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<Self> {
        let mut blank = Schedule::default();
        for heading in headings {
            let mut name = heading.replace(|letter: char| !letter.is_alphanumeric(), "_");
            if name.starts_with(|first: char| first.is_ascii_digit()) {
                name.insert(0, '_');
            }
            if blank.get(&name).is_some() {
                return Err(Error::new(format_args!("two knobs are named `{name}`")));
            }
            blank = blank.with(&name, 0);
        }
        Ok(Self(blank))
    }

    fn schedule(&self, values: impl IntoIterator<Item = Value>) -> Schedule {
        self.0
            .iter()
            .zip(values)
            .fold(self.0.clone(), |schedule, ((name, _), value)| {
                schedule.with(name, value)
            })
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct PriorFlag {
    /// Results from another device or shape to start from: a Kernel Tuner cache, T4, KTT or CSV file. May repeat
    #[arg(long = "prior", id = "prior", value_name = "RECORDED")]
    paths: Vec<PathBuf>,
}

/// Priors, each with its file.
pub(crate) struct Priors<'a>(Vec<(&'a Path, Prior)>);

impl PriorFlag {
    pub(crate) fn read(&self) -> Result<Priors<'_>> {
        let priors = self
            .paths
            .iter()
            .map(|path| Ok((path.as_path(), Prior::new(Recording::read(path)?.times))));
        priors.collect::<Result<_>>().map(Priors)
    }
}

impl Priors<'_> {
    /// Those that know something of a space. The user hears of the others.
    pub(crate) fn of(&self, space: &Space) -> Vec<Prior> {
        let useful = self.0.iter().filter(|(path, prior)| {
            let overlaps = prior.overlap(space) > 0;
            if !overlaps {
                let knobs: Vec<_> = space.knobs().iter().map(Knob::name).collect();
                output::warn(format_args!(
                    "--prior {} is ignored: it has no schedule of this space, whose knobs are {}",
                    path.display(),
                    knobs.join(", ")
                ));
            }
            overlaps
        });
        useful.map(|(_, prior)| prior.clone()).collect()
    }
}

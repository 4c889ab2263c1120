//! What defines a user's rule: flags, a RON file with the same fields, or a T1 file.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use kerntune_space::Schedule;
use ron::extensions::Extensions;
use serde::Deserialize;

use super::t1;
use crate::error::{At, Error, Result};
use crate::text;

const MOST_BYTES: u64 = 16 << 20;
pub(super) const MOST_JOBS: usize = 1024;

#[derive(clap::Args, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Spec {
    /// A knob and its values: tile=8,16,32 or unroll=1..8 or 'tile=divisors(n)'. May repeat
    #[arg(long = "knob", value_name = "NAME=VALUES")]
    pub(super) knobs: Vec<String>,
    /// A condition on the knobs and the workload's keys, in Python's syntax. May repeat
    #[arg(long = "where", value_name = "CONDITION", allow_hyphen_values = true)]
    #[serde(rename = "where", alias = "conditions")]
    pub(super) conditions: Vec<String>,
    /// Builds a schedule. {NAME} is a knob or a key, and {exe} the file to make
    #[arg(long, value_name = "COMMAND")]
    pub(super) build: Option<String>,
    /// Runs a schedule. It may print time_us=NUMBER and result=TEXT lines
    #[arg(long, value_name = "COMMAND")]
    pub(super) run: Option<String>,
    /// Prints the right result= lines [default: those of the default schedule]
    #[arg(long, value_name = "COMMAND")]
    pub(super) reference: Option<String>,
    /// The relative error that a result's numbers may have [default: 1e-6, and none for integers]
    #[arg(long, value_name = "ERROR")]
    pub(super) tolerance: Option<f64>,
    /// How many schedules to build at once [default: 1]
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_JOBS as u64))]
    pub(super) jobs: Option<usize>,
    /// A file whose change makes records stale, besides those that --build names. May repeat
    #[arg(long = "source", id = "source", value_name = "FILE")]
    pub(super) sources: Vec<PathBuf>,
    #[arg(skip)]
    #[serde(skip)]
    pub(super) default: Schedule,
}

impl Spec {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let read = || -> Result<Self> {
            let text = text::read(std::fs::File::open(path)?, MOST_BYTES)?;
            if text.trim_start().starts_with('{') {
                let space = t1::read(&text).at("not a T1 file")?;
                return Ok(Self {
                    knobs: space.knobs,
                    conditions: space.conditions,
                    default: space.default,
                    ..Self::default()
                });
            }
            Ok(ron::Options::default()
                .with_default_extension(Extensions::IMPLICIT_SOME)
                .from_str(&text)?)
        };
        let spec = read().at(path.display())?;
        if spec == Self::default() {
            return Err(Error::new(format_args!(
                "{} has no knob and no command",
                path.display()
            )));
        }
        Ok(spec)
    }

    /// The flags add to the file's lists, and replace its knobs of the same name and its other fields.
    pub(super) fn overridden_by(mut self, flags: Self) -> Self {
        let name = |knob: &str| knob.split('=').next().unwrap_or_default().trim().to_owned();
        let from_file = self.knobs.len();
        for knob in flags.knobs {
            match self.knobs[..from_file]
                .iter()
                .position(|own| name(own) == name(&knob))
            {
                Some(place) => {
                    self.default = self
                        .default
                        .iter()
                        .filter(|(own, _)| *own != name(&knob))
                        .collect();
                    self.knobs[place] = knob;
                }
                None => self.knobs.push(knob),
            }
        }
        self.conditions.extend(flags.conditions);
        self.sources.extend(flags.sources);
        Self {
            build: flags.build.or(self.build),
            run: flags.run.or(self.run),
            reference: flags.reference.or(self.reference),
            tolerance: flags.tolerance.or(self.tolerance),
            jobs: flags.jobs.or(self.jobs),
            ..self
        }
    }
}

//! What defines a user's rule: the fields of a RON file, or the space of a T1 file.

use std::error::Error;
use std::fs::File;
use std::path::{Path, PathBuf};

use kerntune_space::Schedule;
use kerntune_space::internal::read_text;
use ron::extensions::Extensions;
use serde::Deserialize;

use super::error::ProgramError;
use super::t1;

const MOST_BYTES: u64 = 16 << 20;

/// A program as its user describes it. Each field is the command line's flag of that name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Spec {
    /// Each knob and its values, such as `tile=8,16,32`.
    pub knobs: Vec<String>,
    /// Conditions on the knobs and the workload's keys, in Python's syntax.
    #[serde(rename = "where", alias = "conditions")]
    pub conditions: Vec<String>,
    /// The command that builds a schedule.
    pub build: Option<String>,
    /// The command that runs one.
    pub run: Option<String>,
    /// The command that prints the right results.
    pub reference: Option<String>,
    /// The relative error that a result's numbers may have.
    pub tolerance: Option<f64>,
    /// The absolute error that they may have besides.
    pub atol: Option<f64>,
    /// How many schedules to build at once, up to [`MOST_JOBS`](Self::MOST_JOBS).
    pub jobs: Option<usize>,
    /// Files whose change makes records stale, besides those that the commands lead to.
    pub sources: Vec<PathBuf>,
    #[serde(skip)]
    pub(super) default: Schedule,
    /// The file that it was read from.
    #[serde(skip)]
    pub(super) file: Option<PathBuf>,
}

impl Spec {
    /// The most schedules that are built at once.
    pub const MOST_JOBS: usize = 1024;

    /// Reads a RON file with these fields, or the knobs and conditions of a T1 JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ProgramError> {
        let path = path.as_ref().to_owned();
        match Self::parse(&path) {
            Ok(spec) => Ok(Self {
                file: Some(path),
                ..spec
            }),
            Err(cause) => Err(ProgramError::Spec {
                path,
                cause: cause.to_string(),
            }),
        }
    }

    fn parse(path: &Path) -> Result<Self, Box<dyn Error>> {
        let text = read_text(File::open(path)?, MOST_BYTES)?;
        let spec = if text.trim_start().starts_with('{') {
            let space = t1::read(&text).map_err(|cause| format!("not a T1 file: {cause}"))?;
            Self {
                knobs: space.knobs,
                conditions: space.conditions,
                default: space.default,
                ..Self::default()
            }
        } else {
            ron::Options::default()
                .with_default_extension(Extensions::IMPLICIT_SOME)
                .from_str(&text)?
        };
        if spec == Self::default() {
            return Err("it has no knob and no command".into());
        }
        Ok(spec)
    }

    /// `other` adds to the lists, and replaces the knobs of the same name and the other fields that it has.
    #[must_use]
    pub fn overridden_by(mut self, other: Self) -> Self {
        let own_knobs = self.knobs.len();
        for knob in other.knobs {
            let name = knob_name(&knob);
            let mut own = self.knobs[..own_knobs].iter();
            match own.position(|own| knob_name(own) == name) {
                Some(place) => {
                    self.default = self
                        .default
                        .iter()
                        .filter(|(own, _)| *own != name)
                        .collect();
                    self.knobs[place] = knob;
                }
                None => self.knobs.push(knob),
            }
        }
        self.conditions.extend(other.conditions);
        self.sources.extend(other.sources);
        Self {
            build: other.build.or(self.build),
            run: other.run.or(self.run),
            reference: other.reference.or(self.reference),
            tolerance: other.tolerance.or(self.tolerance),
            atol: other.atol.or(self.atol),
            jobs: other.jobs.or(self.jobs),
            ..self
        }
    }
}

fn knob_name(knob: &str) -> &str {
    knob.split('=').next().unwrap_or_default().trim()
}

//! What defines a user's rule and its tuning: the fields of a RON or TOML file, or the space of a T1 file.

use std::error::Error;
use std::fs::File;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Duration;

use kerntune_space::internal::read_text;
use kerntune_space::{Objective, Schedule, Target};
use kerntune_tuner::Tuner;
use ron::extensions::Extensions;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};

use super::error::ProgramError;
use super::forms::{self, Form};
use super::t1;

const MOST_BYTES: u64 = 16 << 20;

/// A program and its tuning, as its user describes them. Each field is the command line's flag of that name.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Spec {
    /// Each knob and its values, such as `tile=8,16,32`.
    #[serde(alias = "knob", deserialize_with = "forms::pairs")]
    pub knobs: Vec<String>,
    /// Conditions on the knobs and the workload's keys, in Python's syntax.
    #[serde(
        rename = "where",
        alias = "conditions",
        deserialize_with = "forms::texts"
    )]
    pub conditions: Vec<String>,
    /// The command that builds a schedule.
    pub build: Option<String>,
    /// The command that runs one.
    pub run: Option<String>,
    /// The command that gives the right results.
    pub reference: Option<String>,
    /// The commands' variables, each as `NAME=TEXT`.
    #[serde(alias = "environment", deserialize_with = "forms::pairs")]
    pub env: Vec<String>,
    /// The templates of configuration files, each as `TEMPLATE` or `TEMPLATE=FILE`.
    #[serde(
        rename = "config",
        alias = "configs",
        deserialize_with = "forms::pairs"
    )]
    pub configs: Vec<String>,
    /// Metrics in output of any form, each as `NAME=REGEX` or `NAME=$.PATH`.
    #[serde(alias = "metric", deserialize_with = "forms::pairs")]
    pub metrics: Vec<String>,
    /// A file that a run writes, to be checked as its result.
    pub result: Option<String>,
    /// Whether `result=` lines are left unchecked.
    #[serde(alias = "no-check")]
    pub no_check: bool,
    /// The relative error that a result's numbers may have.
    pub tolerance: Option<f64>,
    /// The absolute error that they may have besides.
    pub atol: Option<f64>,
    /// How many schedules to build at once, up to [`MOST_JOBS`](Self::MOST_JOBS).
    pub jobs: Option<usize>,
    /// Files whose change makes records stale, besides those that the commands lead to.
    #[serde(alias = "source", deserialize_with = "forms::texts")]
    pub sources: Vec<PathBuf>,
    /// Conditions on metrics that a winner must meet.
    #[serde(rename = "require", deserialize_with = "forms::texts")]
    pub requirements: Vec<String>,
    /// What to tune for. A file has them as `minimize` and `maximize`, in its own order.
    #[serde(skip)]
    pub objectives: Vec<Objective>,
    #[serde(deserialize_with = "forms::texts")]
    minimize: Vec<String>,
    #[serde(deserialize_with = "forms::texts")]
    maximize: Vec<String>,
    /// What a job tunes: lines, files of them, or suites.
    #[serde(alias = "workload", deserialize_with = "forms::texts")]
    pub workloads: Vec<String>,
    /// The time for all the workloads together.
    #[serde(deserialize_with = "forms::time")]
    pub budget: Option<Duration>,
    /// The longest that one build or run may take.
    #[serde(deserialize_with = "forms::time")]
    pub timeout: Option<Duration>,
    /// The most schedules to try for each workload.
    pub trials: Option<NonZeroUsize>,
    /// The seed of the search.
    pub seed: Option<u64>,
    /// How the next schedule is chosen.
    pub strategy: Option<String>,
    /// The most threads that a schedule may use.
    pub threads: Option<NonZeroU16>,
    /// The target's tags, each as `NAME=VALUE`.
    #[serde(alias = "tag", deserialize_with = "forms::pairs")]
    pub tags: Vec<String>,
    /// Files of results from elsewhere.
    #[serde(alias = "prior", deserialize_with = "forms::texts")]
    pub priors: Vec<PathBuf>,
    /// The database.
    pub db: Option<PathBuf>,
    /// The tuning log.
    pub log: Option<PathBuf>,
    #[serde(skip)]
    pub(super) default: Schedule,
    /// The file that it was read from.
    #[serde(skip)]
    pub(super) file: Option<PathBuf>,
    /// Whether that file is the whole job.
    #[serde(skip)]
    pub(super) is_job: bool,
}

impl Spec {
    /// The most schedules that are built at once.
    pub const MOST_JOBS: usize = 1024;

    /// Reads a RON or a `.toml` file with these fields, or the knobs and conditions of a T1 JSON file.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, ProgramError> {
        let path = path.as_ref().to_owned();
        match Self::parse(&path) {
            Ok(spec) => Ok(Self {
                is_job: !spec.workloads.is_empty(),
                file: Some(path),
                ..spec
            }),
            Err(cause) => Err(ProgramError::Spec {
                path,
                cause: cause.to_string().trim_end().to_owned(),
            }),
        }
    }

    fn parse(path: &Path) -> Result<Self, Box<dyn Error>> {
        let text = read_text(File::open(path)?, MOST_BYTES)?;
        let mut spec = if text.trim_start().starts_with('{') {
            let space = t1::read(&text).map_err(|cause| format!("not a T1 file: {cause}"))?;
            Self {
                knobs: space.knobs,
                conditions: space.conditions,
                default: space.default,
                ..Self::default()
            }
        } else {
            deserialize(path, &text)?
        };
        if spec == Self::default() {
            return Err("it has no knob and no command".into());
        }
        if let Some(tag) = spec.tags.iter().find(|tag| !tag.contains('=')) {
            return Err(format!("the tag `{tag}` is not NAME=VALUE").into());
        }
        let least = spec.minimize.drain(..).map(Objective::minimize);
        spec.objectives = least
            .chain(spec.maximize.drain(..).map(Objective::maximize))
            .collect();
        if spec.objectives.len() > 1
            && let Form::<IgnoredAny>::Table(fields) = deserialize(path, &text)?
        {
            let place = |objective: &Objective| {
                let name = if objective.is_maximized() {
                    "maximize"
                } else {
                    "minimize"
                };
                fields.iter().position(|(field, _)| field == name)
            };
            spec.objectives.sort_by_key(place);
        }
        Ok(spec)
    }

    /// Whether it says anything of a program, and not only what to tune and for how long.
    pub fn has_program(&self) -> bool {
        let lists = [
            &self.knobs,
            &self.conditions,
            &self.env,
            &self.configs,
            &self.metrics,
            &self.requirements,
        ];
        let texts = [&self.build, &self.run, &self.reference, &self.result];
        lists.iter().any(|list| !list.is_empty())
            || texts.iter().any(|text| text.is_some())
            || self.tolerance.or(self.atol).is_some()
            || self.jobs.is_some()
            || self.no_check
            || !self.sources.is_empty()
    }

    /// A target with its threads, its tags and its first objective.
    pub fn target(&self, target: Target) -> Target {
        let tags = self.tags.iter().filter_map(|tag| tag.split_once('='));
        let target = tags.fold(target, |target, (name, value)| {
            target.with_tag(name.trim(), value.trim())
        });
        let target = self.threads.iter().fold(target, |target, threads| {
            target.with_threads(threads.get().into())
        });
        self.objectives
            .iter()
            .take(1)
            .cloned()
            .fold(target, Target::with_objective)
    }

    /// A tuner with its objectives, requirements, limits, seed and strategy.
    pub fn tuner(&self, target: Target) -> Tuner {
        let tuner = Tuner::new(target).with_objectives(self.objectives.iter().cloned());
        let tuner = self
            .requirements
            .iter()
            .fold(tuner, Tuner::with_requirement);
        let tuner = self.budget.into_iter().fold(tuner, Tuner::with_budget);
        let tuner = self.timeout.into_iter().fold(tuner, Tuner::with_timeout);
        let tuner = self
            .trials
            .into_iter()
            .map(usize::from)
            .fold(tuner, Tuner::with_trials);
        let tuner = self.seed.into_iter().fold(tuner, Tuner::with_seed);
        self.strategy.iter().fold(tuner, Tuner::with_strategy)
    }

    /// `other` adds to the lists. It replaces the knobs, variables and metrics of the same name, all
    /// the objectives and workloads if it has any, and the other fields that it has.
    #[must_use]
    pub fn overridden_by(mut self, other: Self) -> Self {
        let is_kept = |(own, _): &(&str, _)| other.knobs.iter().all(|knob| name(knob) != *own);
        self.default = self.default.iter().filter(is_kept).collect();
        replace_by_name(&mut self.knobs, other.knobs);
        replace_by_name(&mut self.env, other.env);
        replace_by_name(&mut self.metrics, other.metrics);
        self.conditions.extend(other.conditions);
        self.configs.extend(other.configs);
        self.sources.extend(other.sources);
        self.requirements.extend(other.requirements);
        self.tags.extend(other.tags);
        self.priors.extend(other.priors);
        Self {
            build: other.build.or(self.build),
            run: other.run.or(self.run),
            reference: other.reference.or(self.reference),
            result: other.result.or(self.result),
            no_check: other.no_check || self.no_check,
            tolerance: other.tolerance.or(self.tolerance),
            atol: other.atol.or(self.atol),
            jobs: other.jobs.or(self.jobs),
            objectives: if other.objectives.is_empty() {
                self.objectives
            } else {
                other.objectives
            },
            workloads: if other.workloads.is_empty() {
                self.workloads
            } else {
                other.workloads
            },
            budget: other.budget.or(self.budget),
            timeout: other.timeout.or(self.timeout),
            trials: other.trials.or(self.trials),
            seed: other.seed.or(self.seed),
            strategy: other.strategy.or(self.strategy),
            threads: other.threads.or(self.threads),
            db: other.db.or(self.db),
            log: other.log.or(self.log),
            ..self
        }
    }
}

fn deserialize<T: DeserializeOwned>(path: &Path, text: &str) -> Result<T, Box<dyn Error>> {
    if path
        .extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
    {
        return Ok(toml::from_str(text)?);
    }
    let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
    Ok(options.from_str(text)?)
}

fn name(pair: &str) -> &str {
    pair.split('=').next().unwrap_or_default().trim()
}

fn replace_by_name(pairs: &mut Vec<String>, others: Vec<String>) {
    let count = pairs.len();
    for other in others {
        match pairs[..count]
            .iter()
            .position(|own| name(own) == name(&other))
        {
            Some(place) => pairs[place] = other,
            None => pairs.push(other),
        }
    }
}

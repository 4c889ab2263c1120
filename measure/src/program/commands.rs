//! A spec with its commands parsed.

use std::path::Path;
use std::sync::Arc;

use super::environment::Environment;
use super::error::ProgramError;
use super::metrics::Metric;
use super::placeholders::EXE;
use super::results::Tolerance;
use super::secrets::Secrets;
use super::spec::Spec;
use super::template::Template;

#[derive(Clone, Default)]
pub(super) struct Commands {
    pub(super) spec: Spec,
    pub(super) environment: Arc<Environment>,
    pub(super) build: Option<Template>,
    pub(super) run: Option<Template>,
    pub(super) reference: Option<Template>,
    pub(super) tolerance: Tolerance,
    pub(super) metrics: Vec<Metric>,
}

impl Commands {
    pub(super) fn new(spec: Spec) -> Result<Self, ProgramError> {
        let environment = Arc::new(Environment::new(&spec)?);
        let parse = |flag, text: &Option<String>| {
            let parse = |text: &String| Template::parse(flag, text, Arc::clone(&environment));
            text.as_ref().map(parse).transpose()
        };
        if spec.no_check && spec.reference.is_some() && spec.result.is_none() {
            let cause = "it leaves nothing to hold against --reference".into();
            return Err(ProgramError::Command {
                flag: "--no-check",
                cause,
            });
        }
        Ok(Self {
            tolerance: Tolerance::new(spec.tolerance, spec.atol)?,
            build: parse("--build", &spec.build)?,
            run: parse("--run", &spec.run)?,
            reference: parse("--reference", &spec.reference)?,
            metrics: spec
                .metrics
                .iter()
                .map(|text| Metric::parse(text))
                .collect::<Result<_, _>>()?,
            environment,
            spec,
        })
    }

    /// Says where temporary configuration files go.
    pub(super) fn use_folder(&mut self, folder: &Path) {
        Arc::make_mut(&mut self.environment).folder = folder.to_owned();
        for command in [&mut self.build, &mut self.run, &mut self.reference]
            .into_iter()
            .flatten()
        {
            command.environment = Arc::clone(&self.environment);
        }
    }

    /// The commands that a schedule's time depends on.
    pub(super) fn measured(&self) -> impl Iterator<Item = &Template> {
        self.build.iter().chain(&self.run)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Template> {
        self.measured().chain(&self.reference)
    }

    /// The texts whose change makes a record stale. Without a command, there are none to check.
    pub(super) fn canonical(&self) -> Vec<String> {
        let mut texts: Vec<_> = self.measured().map(Template::canonical).collect();
        if !texts.is_empty() {
            let mut metrics = self.spec.metrics.clone();
            metrics.sort_unstable();
            texts.extend(metrics.iter().map(|text| format!("--metric {text}")));
            texts.extend(
                self.environment
                    .assignments()
                    .iter()
                    .map(|text| format!("--env {text}")),
            );
            texts.extend(
                self.environment
                    .places()
                    .map(|path| format!("--config {}", path.display())),
            );
        }
        texts
    }

    /// Whether builds choose their own output or share a configuration file, and so could overwrite each other's.
    pub(super) fn builds_in_place(&self) -> bool {
        let shares_a_file = self.environment.places().next().is_some();
        self.build
            .as_ref()
            .is_some_and(|build| shares_a_file || !build.names(EXE))
    }

    pub(super) fn jobs(&self) -> usize {
        let jobs = self.spec.jobs.filter(|_| !self.builds_in_place());
        jobs.unwrap_or(1).clamp(1, Spec::MOST_JOBS)
    }

    pub(super) fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::inherited();
        for command in self.all() {
            command.add_secrets_to(&mut secrets);
        }
        secrets
    }
}

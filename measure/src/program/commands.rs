//! A spec with its commands parsed.

use super::error::ProgramError;
use super::results::Tolerance;
use super::secrets::Secrets;
use super::spec::Spec;
use super::template::{EXE, Template};

#[derive(Clone, Default)]
pub(super) struct Commands {
    pub(super) spec: Spec,
    pub(super) build: Option<Template>,
    pub(super) run: Option<Template>,
    pub(super) reference: Option<Template>,
    pub(super) tolerance: Tolerance,
}

impl Commands {
    pub(super) fn new(spec: Spec) -> Result<Self, ProgramError> {
        let parse = |flag, text: &Option<String>| {
            let parse = |text: &String| Template::parse(flag, text);
            text.as_ref().map(parse).transpose()
        };
        Ok(Self {
            tolerance: Tolerance::new(spec.tolerance, spec.atol)?,
            build: parse("--build", &spec.build)?,
            run: parse("--run", &spec.run)?,
            reference: parse("--reference", &spec.reference)?,
            spec,
        })
    }

    /// The commands that a schedule's time depends on.
    pub(super) fn measured(&self) -> impl Iterator<Item = &Template> {
        self.build.iter().chain(&self.run)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Template> {
        self.measured().chain(&self.reference)
    }

    /// Whether builds choose their own output, and so could overwrite each other.
    pub(super) fn builds_in_place(&self) -> bool {
        self.build.as_ref().is_some_and(|build| !build.names(EXE))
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

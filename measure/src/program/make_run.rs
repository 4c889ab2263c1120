//! A run such as `make run TILE={tile}`, which builds as it goes, and so may time an old program.

use std::path::{Path, PathBuf};

use super::mentions::{self, MAKEFILES};
use super::placeholders::placeholders;
use super::products::{goes_by_dates, has_compiled};
use super::stamps::Stamps;
use super::template::{Invocation, Template};

pub(super) struct MakeRun {
    /// The variables that a knob or a key sets and a compiler gets, each with its `=`.
    variables: Vec<String>,
    /// Their words in the last run.
    latest: Option<Vec<String>>,
}

impl MakeRun {
    /// There is none unless the run calls make, and gives it something to compile with.
    pub(super) fn of(run: &Template) -> Option<Self> {
        let makefile = MAKEFILES.iter().map(|name| mentions::text(Path::new(name)));
        let makefile: String = goes_by_dates(run).then(|| makefile.collect())?;
        let compiles_with = |name: &str| {
            let uses = [format!("$({name})"), format!("${{{name}}}")];
            let mut lines = mentions::lines(&makefile)
                .filter(|line| line.contains("-D") || line.contains("FLAGS"));
            name.ends_with("FLAGS") || lines.any(|line| uses.iter().any(|own| line.contains(own)))
        };
        let assignments = run.environment.assignments();
        let filled = run
            .words()
            .chain(assignments.iter().map(String::as_str))
            .filter(|word| placeholders(word).next().is_some());
        let names = filled.filter_map(|word| Some(word.split_once('=')?.0));
        let variables: Vec<_> = names
            .filter(|name| compiles_with(name))
            .map(|name| format!("{name}="))
            .collect();
        (!variables.is_empty()).then_some(Self {
            variables,
            latest: None,
        })
    }

    /// The files as they are before a run that must build anew, as its variables are not the last one's.
    pub(super) fn before(&mut self, run: &Invocation) -> Option<Stamps> {
        let assignments = run
            .variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let is_variable = |word: &String| self.variables.iter().any(|own| word.starts_with(own));
        let now: Vec<_> = run
            .words
            .iter()
            .cloned()
            .chain(assignments)
            .filter(is_variable)
            .collect();
        let before = self
            .latest
            .replace(now.clone())
            .filter(|latest| *latest != now)
            .map(|_| stamps())?;
        before.settle();
        Some(before)
    }
}

/// Whether a run, which printed `shown`, has built anything since `before`.
pub(super) fn has_built(before: &Stamps, shown: &str) -> bool {
    has_compiled(shown) || !stamps().since(before).is_empty()
}

fn stamps() -> Stamps {
    Stamps::of(Stamps::files_below([PathBuf::new()]))
}

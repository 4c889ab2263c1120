//! Keeps an eye on the sources of a run's tasks, as some may turn out to be written by the commands.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use kerntune_space::{Space, Workload};

use super::commands::Commands;
use super::sources::Named;
use super::stamps::Stamps;
use super::template::Template;

/// How many builds, and how many runs, are watched.
const WATCHED: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Build,
    Run,
}

#[derive(Default)]
pub(super) struct Watch {
    /// What the commands named for the last task, and what its reference did.
    named: [Named; 2],
    sources: BTreeSet<PathBuf>,
    reference_sources: BTreeSet<PathBuf>,
    /// For each watched step of each kind, the sources that changed meanwhile.
    changes: [Vec<Stamps>; 2],
}

impl Watch {
    pub(super) fn add(&mut self, commands: &Commands, workload: &Workload, space: &Space) {
        let named = [
            Named::by(commands.measured(), workload, space),
            Named::by(commands.reference.iter(), workload, space),
        ];
        if named != self.named {
            self.sources.extend(named[0].sources());
            self.reference_sources.extend(named[1].sources());
            self.named = named;
        }
    }

    /// What to give to [`after`](Self::after), if this step is to be watched.
    pub(super) fn before(&self, step: Step) -> Option<Stamps> {
        (self.changes[step as usize].len() < WATCHED).then(|| Stamps::of(self.sources.clone()))
    }

    pub(super) fn after(&mut self, step: Step, before: Option<Stamps>) {
        let changed = before.map(|before| Stamps::of(self.sources.clone()).since(&before));
        self.changes[step as usize].extend(changed);
    }

    /// A source that changed only once may have been edited by its author.
    pub(super) fn outputs(&self) -> Vec<PathBuf> {
        let is_output = |source: &&PathBuf| {
            let has_it = |changed: &&Stamps| changed.paths().any(|path| path == *source);
            (self.changes.iter()).any(|changes| changes.iter().filter(has_it).count() >= 2)
        };
        self.sources.iter().filter(is_output).cloned().collect()
    }

    /// Of what is checked, the tolerances, the reference and its sources, or 0 where none is given.
    pub(super) fn check_digest(
        &self,
        Commands {
            spec, reference, ..
        }: &Commands,
    ) -> u64 {
        let is_plain = spec.result.is_none() && !spec.no_check;
        if reference.is_none() && spec.tolerance.or(spec.atol).is_none() && is_plain {
            return 0;
        }
        // The command may hold a secret, so the digest is one that can't be undone.
        let mut digest = hmac_sha256::Hash::new();
        for error in [spec.tolerance, spec.atol] {
            digest.update(error.map_or(u64::MAX, f64::to_bits).to_le_bytes());
        }
        digest.update(
            reference
                .as_ref()
                .map(Template::canonical)
                .unwrap_or_default(),
        );
        if !is_plain {
            digest.update(format!("{:?}", (&spec.result, spec.no_check)));
        }
        for source in &self.reference_sources {
            digest.update(fs::read(source).unwrap_or_default());
        }
        let bytes = digest.finalize();
        u64::from_le_bytes(std::array::from_fn(|place| bytes[place]))
    }
}

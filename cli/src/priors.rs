//! `--prior`

use std::path::{Path, PathBuf};

use kerntune_space::{Knob, Space};
use kerntune_tuner::{Prior, Recording};

use crate::error::Result;
use crate::output;

#[derive(clap::Args, Clone)]
pub(crate) struct PriorFlag {
    /// Results from another device or shape to start from: a log, a Kernel Tuner cache, or a T4, KTT or CSV file. May repeat
    #[arg(long = "prior", id = "prior", value_name = "RECORDED")]
    pub(crate) paths: Vec<PathBuf>,
}

/// Priors, each with its file.
pub(crate) struct Priors<'a>(Vec<(&'a Path, Prior)>);

impl<'a> Priors<'a> {
    pub(crate) fn read(paths: &'a [PathBuf]) -> Result<Self> {
        let priors = paths
            .iter()
            .map(|path| Ok((path.as_path(), Recording::read(path)?.into())));
        priors.collect::<Result<_>>().map(Priors)
    }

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

//! The flags of `kerntune compare`.

use std::path::PathBuf;
use std::time::Duration;

use clap::ValueEnum;
use kerntune_tuner::internal::{Difference, Verdict};

use crate::flags::{self, TargetFlags};
use crate::program::ProgramFlags;
use crate::workloads::WorkloadArgs;

/// Time a model without and with kerntune, or two databases, or two builds of a program
#[derive(clap::Args)]
#[command(override_usage = "kerntune compare [OPTIONS] MODEL.onnx\n       \
    kerntune compare [OPTIONS] BEFORE AFTER\n       \
    kerntune compare [OPTIONS] WORKLOADS --before COMMAND --after COMMAND")]
#[command(
    after_help = "Examples:\n  kerntune compare model.onnx --threads 2 --input inputs.npz\n  \
    kerntune compare old.ron new.ron --markdown\n  \
    kerntune compare 'copy size=64' --before './old {size}' --after './new {size}' --fail-on slower"
)]
pub(crate) struct Args {
    #[command(flatten)]
    pub(super) workloads: WorkloadArgs,
    /// Runs the build before the change. {NAME} is a key of the workload
    #[arg(long, value_name = "COMMAND", requires = "after")]
    pub(super) before: Option<String>,
    /// Runs the build after it. Each may print time_us=NUMBER lines, and result= lines that must agree
    #[arg(long, value_name = "COMMAND", requires = "before")]
    pub(super) after: Option<String>,
    /// The difference in percent within which two times are the same
    #[arg(long, value_name = "PERCENT", default_value = "3%", value_parser = percent)]
    pub(super) threshold: f64,
    /// End with status 1 if a workload has this verdict, or can't be compared. May repeat
    #[arg(long, value_enum, value_name = "VERDICT", value_delimiter = ',')]
    pub(super) fail_on: Vec<Gate>,
    /// Wall time for the whole command. Each workload always gets three samples a side
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    pub(super) budget: Option<Duration>,
    /// The longest that one run may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = flags::duration)]
    pub(super) timeout: Duration,
    /// The seed of the order of the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub(super) seed: u64,
    /// Print a Markdown table, as for a pull request
    #[arg(long, conflicts_with = "json")]
    pub(super) markdown: bool,
    #[command(flatten)]
    pub(super) target: TargetFlags,
    #[command(flatten)]
    pub(super) program: ProgramFlags,
    #[command(flatten)]
    pub(super) model: ModelArgs,
}

impl Args {
    pub(super) fn is_gated(&self, difference: &Difference) -> bool {
        (self.fail_on.iter()).any(|gate| gate.verdict() == difference.verdict())
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub(super) enum Gate {
    Slower,
    Faster,
    Unclear,
}

impl Gate {
    fn verdict(self) -> Verdict {
        match self {
            Self::Slower => Verdict::Slower,
            Self::Faster => Verdict::Faster,
            Self::Unclear => Verdict::Unclear,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim().parse::<f64>().ok();
    number
        .filter(|percent| (0.0..100.0).contains(percent))
        .ok_or("write a percentage from 0 to below 100, such as 3 or 3%")
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "A model")]
pub(super) struct ModelArgs {
    /// The model's inputs, as numpy.savez writes them [default: made ones]
    #[arg(long, value_name = "X.npz")]
    pub(super) input: Option<PathBuf>,
    /// Write a page that shows where the model's time goes
    #[arg(long, value_name = "F.html")]
    pub(super) output: Option<PathBuf>,
}

//! `kerntune completions`

use clap_complete::Shell;

use crate::error::{Result, Status};
use crate::output;

/// Print a script that completes kerntune's commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(kerntune completions bash)")]
pub(crate) struct Args {
    /// The shell to write it for
    shell: Shell,
}

pub(crate) fn run(args: Args, mut command: clap::Command) -> Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "kerntune", &mut script);
    output::line(String::from_utf8(script)?.trim_end())?;
    Ok(Status::Done)
}

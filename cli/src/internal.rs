//! What the Python package needs of the command line. None of it is stable.

use std::ffi::OsString;

use clap::Parser;

use crate::command_line::{Cli, Command};
use crate::commands::tune;
pub use crate::commands::tune::HostRule;
use crate::error::{Error, Result, Status};
pub use crate::host::{Event, Host, set_own_command};
use crate::{output, signals};

/// The whole program on these arguments, of which the first is its name. It returns the exit status.
pub fn main(args: impl IntoIterator<Item = OsString>) -> u8 {
    let cli = Cli::try_parse_from(args).unwrap_or_else(|usage| output::usage(usage));
    exit_status(cli.command.run(&cli.global))
}

/// Runs a command for `host`, on a thread that does nothing else, and returns its exit status.
/// With a `rule`, the command is `tune`, and its workload is a line of that rule.
pub fn run(args: Vec<OsString>, host: Host, rule: Option<HostRule<'_>>) -> u8 {
    host.enter();
    let cli = Cli::try_parse_from(args).map_err(|usage| {
        let text = usage.to_string();
        let cause = text.split("\n\nUsage:").next().unwrap_or_default();
        let cause = cause.split("\n\nFor more").next().unwrap_or_default();
        Error::new(cause.trim_start_matches("error: "))
    });
    exit_status(cli.and_then(|cli| match (cli.command, rule) {
        (Command::Tune(args), Some(rule)) => tune::run_hosted(args, &cli.global, rule),
        (command, _) => command.run(&cli.global),
    }))
}

fn exit_status(ended: Result<Status>) -> u8 {
    let status = ended.unwrap_or_else(|error| {
        output::error(error);
        // Once a terminal has hung up, printing to it fails too.
        signals::or(Status::Refused)
    });
    status.into()
}

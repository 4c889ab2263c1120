//! `--minimize` and `--maximize`

use clap::{Arg, ArgAction, ArgMatches, Command};
use kerntune_space::Objective;

/// In the order in which they were typed, which a derived parser would lose between two flags.
#[derive(Clone)]
pub(crate) struct ObjectiveFlags(pub(crate) Vec<Objective>);

impl clap::Args for ObjectiveFlags {
    fn augment_args(command: Command) -> Command {
        let flag = |name: &'static str, help: &'static str| {
            let flag = Arg::new(name).long(name).help(help).value_name("METRIC");
            flag.action(ArgAction::Append)
                .value_delimiter(',')
                .value_parser(metric)
        };
        command.args([
            flag("minimize", "A metric of which less is better. With several objectives, the best on the first is stored [default: time_us]"),
            flag("maximize", "A metric of which more is better"),
        ])
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl clap::FromArgMatches for ObjectiveFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given = |flag, objective: fn(String) -> Objective| {
            let metrics = matches.get_many(flag).into_iter().flatten().cloned();
            matches
                .indices_of(flag)
                .into_iter()
                .flatten()
                .zip(metrics.map(objective))
        };
        let mut all: Vec<_> = given("minimize", Objective::minimize)
            .chain(given("maximize", Objective::maximize))
            .collect();
        all.sort();
        Ok(Self(
            all.into_iter().map(|(_, objective)| objective).collect(),
        ))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|flags| *self = flags)
    }
}

fn metric(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("name a metric, such as gflops"),
        name => Ok(name.to_owned()),
    }
}

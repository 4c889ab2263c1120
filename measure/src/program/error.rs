//! What can be wrong with a user's program before anything is run.

use std::io;
use std::path::PathBuf;

use kerntune_db::DbError;
use kerntune_space::SpaceError;

/// Why a program can't be tuned or timed. The messages name each part by its flag.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProgramError {
    /// A spec file can't be read, or what it holds makes no rule.
    #[error("{}: {cause}", path.display())]
    #[non_exhaustive]
    Spec {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        cause: String,
    },
    /// A tolerance is negative or not finite. This is its flag.
    #[error("{0} must be a number that is 0 or more")]
    Tolerance(&'static str),
    /// A command, a variable, a template or a metric can't be read or filled in.
    #[error("{flag}: {cause}")]
    #[non_exhaustive]
    Command {
        /// Its flag.
        flag: &'static str,
        /// What is wrong with it.
        cause: String,
    },
    /// There is nothing to run.
    #[error("these flags are for a program of your own, which needs --run COMMAND")]
    NoRun,
    /// The knobs and conditions make no space.
    #[error(transparent)]
    Space(#[from] SpaceError),
    /// The workload's rule has the name of a built-in one.
    #[error("`{0}` is a built-in rule; give your own another name")]
    BuiltInRule(String),
    /// The workload has a range of shapes.
    #[error("a program is tuned for one shape at a time, not for a range; list the shapes")]
    Range,
    /// Something is hardly what was meant, and a record would be stored for it.
    #[error(transparent)]
    Typo(#[from] Typo),
    /// A source file can't be read.
    #[error(transparent)]
    Source(#[from] DbError),
    /// There is no place for builds.
    #[error("cannot make a temporary folder: {0}")]
    TemporaryFolder(io::Error),
}

/// Something that is valid, but hardly what was meant. Tuning refuses it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Typo {
    /// A knob has the name of one of the workload's keys.
    #[error("the knob `{0}` hides the workload's key of that name; rename one of them")]
    HiddenKey(String),
    /// A knob's value reads like a range, a list or a formula.
    #[error(
        "`{knob}` has the word `{value}` as one value. Several are written as 1,2,4 or 1..8 or \
         divisors(n); for that very word, write \"{knob}=['{value}']\""
    )]
    #[non_exhaustive]
    Word {
        /// The knob.
        knob: String,
        /// The value.
        value: String,
    },
    /// A knob of several values can change nothing.
    #[error(
        "neither --build nor --run has {{{0}}}, nor does --env or --config, so the knob `{0}` would change nothing"
    )]
    IdleKnob(String),
    /// A file that was given as a source isn't there.
    #[error("--source {} doesn't exist, so it can't be checked", .0.display())]
    AbsentSource(PathBuf),
}

/// Something that the user should hear of, and that stops nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Warning {
    /// The first value of a knob is its default, as the one that was given is none of them.
    #[error("the default of `{knob}`, {value}, is not among its values")]
    #[non_exhaustive]
    UnknownDefault {
        /// The knob.
        knob: String,
        /// The default that was given.
        value: String,
    },
    /// Builds run one at a time.
    #[error(
        "--build has no {{exe}}, or --config names a file, so builds could overwrite each other; --jobs is ignored"
    )]
    JobsIgnored,
}

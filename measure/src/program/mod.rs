//! A user's own program: its knobs, its commands, and how they are run and checked.
//!
//! ```
//! # #[cfg(unix)] {
//! use kerntune_db::{Db, Target, Workload};
//! use kerntune_measure::Cancel;
//! use kerntune_measure::program::{Program, Spec};
//! use kerntune_tuner::Tuner;
//!
//! let mut spec = Spec::default();
//! spec.knobs.push("tile=32,8,16".into());
//! spec.run = Some("echo time_us={tile} result={n}".into());
//! let program = Program::new(spec)?;
//!
//! let (workload, target, mut db) = (Workload::custom("mine n=4")?, Target::host(), Db::default());
//! let mut runner = program.runner(Cancel::new())?;
//! let task = runner.task(&workload, program.definition(&workload, &db, &target)?)?;
//! let outcomes = Tuner::new(target).tune(vec![task], &mut runner, Some(&mut db), &mut |_| {})?;
//! assert_eq!(outcomes[0].schedule().unwrap().to_string(), "tile=8");
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod builds;
mod commands;
mod configs;
mod environment;
mod error;
mod fields;
pub(crate) mod forms;
mod json_path;
mod launch;
mod make_run;
mod mentions;
mod metrics;
mod output;
pub(crate) mod placeholders;
mod printed;
mod products;
mod results;
mod rule;
mod runner;
mod secrets;
mod shell;
mod sides;
mod sources;
mod spec;
mod stamps;
mod standard;
mod t1;
mod template;
mod times;
mod typos;
mod watch;

pub use error::{ProgramError, Typo, Warning};
pub use results::Tolerance;
pub use rule::Program;
pub use runner::Runner;
pub use secrets::hide_environment;
pub use sides::Sides;
pub use spec::Spec;

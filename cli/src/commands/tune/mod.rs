//! `kerntune tune`

mod hosted;
mod models;
mod progress;
mod results;
mod row;

use std::collections::HashMap;
use std::fs;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use clap::builder::{PossibleValuesParser, RangedU64ValueParser};
use kerntune_measure::internal::{runnable_space, task_with_priors};
use kerntune_measure::program::Spec;
use kerntune_space::Workload;
use kerntune_space::internal::WorkloadDetails;
use kerntune_tuner::internal::STRATEGIES;
use kerntune_tuner::{Measurer, Task, TuneError};

pub use self::hosted::HostRule;
pub(crate) use self::hosted::run_hosted;
use self::models::Rehearsals;
use self::results::Results;
use super::setting::{Setting, SettingFlags};
use crate::error::{At, Error, Result, Status};
use crate::flags::{self, DbFlag, GlobalFlags};
use crate::host::{self, Event};
use crate::priors::{PriorFlag, Priors};
use crate::workloads::{Entry, Rules, WorkloadArgs};
use crate::{output, signals, worker};

/// Find and store the best schedule (a value for each knob) of each workload
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kerntune tune mobilenet_v2\n  \
    kerntune tune model.onnx --dim batch=1 --threads 2 --budget 30s\n  \
    kerntune tune 'pool_max shape=1x112x112x64 kernel=3 stride=2 pad=1' --threads 2 --budget 2s\n  \
    kerntune tune 'transpose size=4096' --knob tile=8,16,32 --run './transpose {size} {tile}'\n  \
    kerntune tune job.toml --maximize gflops --require 'peak_bytes < 1e9'")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Wall time for the whole command, such as 30ms, 2s, 5m or 8h
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    budget: Option<Duration>,
    /// The most distinct schedules to try for each workload. With neither limit, tuning stops by itself
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    trials: Option<usize>,
    /// The longest that one build or run may take [default: 10m, less once a far faster schedule is known]
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    timeout: Option<Duration>,
    /// The seed of the search [default: a new one, which the log keeps]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// How the next schedule is chosen [default: model]
    #[arg(long, value_name = "NAME", value_parser = PossibleValuesParser::new(STRATEGIES))]
    strategy: Option<String>,
    /// The tuning log [default: a new file in a folder beside the database]
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Continue --log, or else the latest log in the folder beside the database, and repeat no finished trial
    #[arg(long)]
    resume: bool,
    #[command(flatten)]
    prior: PriorFlag,
    #[command(flatten)]
    setting: SettingFlags,
}

pub(crate) fn run(mut args: Args, global: &GlobalFlags) -> Result<Status> {
    let began = Instant::now();
    let setting = args.open(global)?;
    let (program, target) = (setting.program.as_ref(), setting.target.clone());
    let (entries, models) = args
        .workloads
        .read_with_models(program.map_or(Rules::BuiltIn, |_| Rules::Any))?;
    let priors = Priors::read(&setting.spec.priors)?;
    let Some((program, runner)) = program.zip(setting.runner()?) else {
        if let Some(other) = setting.spec.objectives.iter().find(|own| !own.is_time()) {
            return Err(Error::new(format_args!(
                "cannot {other}: a built-in rule is tuned for its time, and a program of your own needs --run"
            )));
        }
        // Among several, one that can't run fails alone.
        if let [only] = &entries[..] {
            runnable_space(&only.workload, &target)?;
        }
        let tasks = tasks(&entries, |workload| {
            Ok(task_with_priors(workload, &target, |space| {
                priors.of(space)
            })?)
        })?;
        return tune(
            &args,
            global,
            setting,
            (&entries, Rehearsals::new(models, &target)),
            tasks,
            &mut worker::connect(&target, began)?,
        );
    };
    let mut runner = runner.with_start(began).with_threads(target.threads());
    let tasks = tasks(&entries, |workload| {
        let task = setting.define(program, workload).and_then(|definition| {
            let priors = priors.of(definition.space());
            Ok(runner.task(workload, definition)?.with_priors(priors))
        });
        task.at(format_args!("`{workload}`"))
    })?;
    tune(
        &args,
        global,
        setting,
        (&entries, Rehearsals::default()),
        tasks,
        &mut runner,
    )
}

/// One task for each record. Workloads that differ in no loop share theirs.
fn tasks(entries: &[Entry], mut task: impl FnMut(&Workload) -> Result<Task>) -> Result<Vec<Task>> {
    let mut counts: HashMap<&str, u64> = HashMap::new();
    for entry in entries {
        *counts.entry(entry.workload.key()).or_default() += u64::from(entry.count);
    }
    let firsts = entries
        .iter()
        .filter_map(|entry| Some((&entry.workload, counts.remove(entry.workload.key())?)));
    firsts
        .map(|(workload, count)| Ok(task(workload)?.with_count(count)))
        .collect()
}

fn tune(
    args: &Args,
    global: &GlobalFlags,
    mut setting: Setting,
    (entries, models): (&[Entry], Rehearsals),
    tasks: Vec<Task>,
    measurer: &mut dyn Measurer,
) -> Result<Status> {
    let log = args.log_path(setting.spec.log.as_ref(), &setting.db_flag.path)?;
    let (tuner, budget) = (
        setting.spec.tuner(setting.target.clone()),
        setting.spec.budget,
    );
    let tuner = (budget.into_iter()).fold(tuner, |tuner, budget| {
        tuner.with_budget(models.leave(budget))
    });
    let tuner = if args.resume {
        tuner.resuming(&log)
    } else {
        tuner.with_log(&log)
    };
    host::tell(|| Event::Log(log.clone()));
    signals::catch()?;
    let mut results = Results::new(entries, tasks.len(), &setting.spec, global.json);
    let tuned = tuner.tune(tasks, measurer, Some(&mut setting.db), &mut |progress| {
        results.follow(progress)
    });
    let status = results.finish(measurer.now(), &log);
    if tuned.is_ok() && matches!(status, Ok(Status::Done)) {
        let left = budget.map(|budget| budget.saturating_sub(measurer.now()));
        models.run(&setting.target, &log, left, &mut setting.db);
    }
    match tuned {
        Ok(_) => output::note(format_args!(
            "database: {}, log: {}",
            setting.db_flag.path.display(),
            log.display()
        )),
        Err(TuneError::Interrupted) => {
            output::note(format_args!(
                "interrupted; to go on, add --log {} --resume",
                log.display()
            ));
        }
        Err(TuneError::UnfinishedLog { .. }) => {
            return Err(Error::new(format_args!(
                "{} is the log of an unfinished run; add --resume to go on with it, or else delete it",
                log.display()
            )));
        }
        Err(error) => return Err(error.into()),
    }
    status.map(signals::or)
}

impl Args {
    fn open(&mut self, global: &GlobalFlags) -> Result<Setting> {
        let mut spec = Spec::default();
        (spec.budget, spec.timeout, spec.seed) = (self.budget, self.timeout, self.seed);
        (spec.trials, spec.strategy) = (
            self.trials.and_then(NonZeroUsize::new),
            self.strategy.clone(),
        );
        (spec.log, spec.priors) = (self.log.clone(), self.prior.paths.clone());
        self.setting
            .open_with(&global.db, &mut self.workloads, spec, DbFlag::open_to_store)
    }

    fn log_path(&self, given: Option<&PathBuf>, db: &Path) -> Result<PathBuf> {
        if let Some(log) = given {
            if std::path::absolute(log)? == std::path::absolute(db)? {
                return Err(Error::new(format_args!(
                    "{} can't be both the log and the database",
                    log.display()
                )));
            }
            return Ok(log.clone());
        }
        let folder = db.with_extension("logs");
        // The names sort by date.
        let logs = fs::read_dir(&folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let latest = self.resume.then(|| logs.max()).flatten();
        if self.resume && latest.is_none() {
            output::warn(format_args!(
                "{} has no log to resume, so this run starts afresh; --log names another",
                folder.display()
            ));
        }
        Ok(latest.unwrap_or_else(|| {
            let date = humantime::format_rfc3339_millis(SystemTime::now())
                .to_string()
                .replace(':', "");
            folder.join(format!("{date}-{}.ron", std::process::id()))
        }))
    }
}

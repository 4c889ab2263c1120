//! `kerntune bench`

use std::time::{Duration, Instant};

use kerntune_kernels::trial;
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::{Failure, Measurer, Summary};
use serde::Serialize;

use super::lookup::Answer;
use super::setting::SettingFlags;
use crate::device;
use crate::error::{At, Result, Status};
use crate::flags;
use crate::output::{self, micros};
use crate::program::Runner;
use crate::signals;
use crate::table::Table;
use crate::worker::{Worker, bytes_moved};
use crate::workloads::{Entry, WorkloadArgs};

const FEWEST_SAMPLES: usize = 3;
/// The part of the budget whose samples are thrown away, while caches and clocks settle.
const WARM_UP: f64 = 0.1;
/// The longest that the worker samples without answering.
const SLICE: Duration = Duration::from_millis(250);

const CSV_HEADINGS: [&str; 13] = [
    "workload",
    "schedule",
    "match",
    "status",
    "min_us",
    "max_us",
    "median_us",
    "mean_us",
    "stddev_us",
    "gb_per_s",
    "low_us",
    "high_us",
    "samples",
];

/// Time the schedule that a program would get, or a given one
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune bench mobilenet_v2 --csv > times.csv")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Time this schedule. Knobs left out take the default's values
    #[arg(long, value_name = "S")]
    schedule: Option<Schedule>,
    /// The time for each workload, set-up apart. It always allows three samples
    #[arg(long, value_name = "TIME", default_value = "200ms", value_parser = flags::duration)]
    budget: Duration,
    /// The longest that one run may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = flags::duration)]
    timeout: Duration,
    /// Print a CSV table
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    setting: SettingFlags,
}

#[derive(Serialize)]
struct Line {
    #[serde(flatten)]
    answer: Answer,
    /// `ok`, or why there are no figures.
    status: String,
    median_us: Option<f64>,
    low_us: Option<f64>,
    high_us: Option<f64>,
    min_us: Option<f64>,
    max_us: Option<f64>,
    mean_us: Option<f64>,
    stddev_us: Option<f64>,
    samples: usize,
    gb_per_s: Option<f64>,
}

impl Line {
    fn new(answer: Answer, timed: &Result<Vec<f64>, Failure>) -> Self {
        let summary = timed
            .as_ref()
            .ok()
            .and_then(|samples| Summary::new(samples));
        let summary = summary.as_ref();
        let median = summary.map(Summary::median);
        let rate = |us: f64| (bytes_moved(&answer.workload) / us).round() / 1e3;
        Self {
            status: timed
                .as_ref()
                .map_or_else(Failure::to_string, |_| "ok".to_owned()),
            median_us: median.map(|median| median.value()),
            low_us: median.and_then(|median| median.low()),
            high_us: median.and_then(|median| median.high()),
            min_us: summary.map(Summary::min),
            max_us: summary.map(Summary::max),
            mean_us: summary.map(Summary::mean),
            stddev_us: summary.and_then(Summary::stddev),
            samples: summary.map_or(0, Summary::samples),
            gb_per_s: median
                .filter(|_| answer.workload.is_builtin() && !answer.workload.is_range())
                .map(|median| rate(median.value())),
            answer,
        }
    }

    fn csv_row(&self) -> impl Iterator<Item = String> {
        let Self {
            answer,
            min_us,
            max_us,
            median_us,
            mean_us,
            stddev_us,
            gb_per_s,
            low_us,
            high_us,
            ..
        } = self;
        let texts = [
            answer.workload.to_string(),
            answer.schedule.to_string(),
            answer.r#match.clone(),
            self.status.clone(),
        ];
        let figures = [
            min_us, max_us, median_us, mean_us, stddev_us, gb_per_s, low_us, high_us,
        ];
        let figures =
            figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default());
        texts
            .into_iter()
            .chain(figures)
            .chain([self.samples.to_string()])
    }

    fn row(&self) -> [String; 7] {
        [
            self.answer.workload.to_string(),
            self.answer.schedule.to_string(),
            self.answer.r#match.clone(),
            self.median_us.map_or_else(|| "failed".to_owned(), micros),
            output::margin([self.low_us, self.median_us, self.high_us]),
            self.gb_per_s
                .map(|rate| format!("{rate:.1}"))
                .unwrap_or_default(),
            self.samples.to_string(),
        ]
    }
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let setting = args.setting.open()?;
    let (db, target) = (&setting.db, &setting.target);
    let entries = args.workloads.read(setting.rules())?;
    let mut runner = setting
        .program
        .as_ref()
        .map(|program| program.runner(Instant::now()))
        .transpose()?;
    // Bad input is refused before anything is timed.
    let answer = |Entry { workload, .. }: &Entry| {
        let current = setting.definition(workload)?;
        let space = match &current {
            Some(current) => current.space().clone(),
            None => device::space(workload, target)?,
        };
        if let Some(runner) = runner.as_mut().filter(|runner| runner.has_reference()) {
            runner.set_default(workload, space.default_schedule());
        }
        if workload.is_builtin() && entries.len() == 1 && !args.csv {
            trial::fits(workload).at(format_args!("`{workload}`"))?;
        }
        match &args.schedule {
            Some(schedule) => Answer::given(workload, &space, schedule),
            None => Answer::look_up(db, workload, target, current.as_ref()),
        }
    };
    let answers: Vec<_> = entries.iter().map(answer).collect::<Result<_>>()?;
    signals::catch()?;
    let mut worker = Worker::new(target.clone(), Instant::now());
    let mut table = Table::new([
        "workload", "schedule", "match", ">time", ">95%", ">GB/s", ">samples",
    ]);
    if args.csv {
        output::csv(CSV_HEADINGS)?;
    }
    let mut failed = false;
    for answer in answers {
        let timed = match &mut runner {
            Some(runner) => time_program(runner, &answer.workload, &answer.schedule, &args),
            None => time(&mut worker, &answer.workload, &answer.schedule, &args),
        };
        if signals::pending().is_some() {
            break;
        }
        if let Err(failure) = &timed {
            failed = true;
            output::error(format_args!("`{}`: {failure}", answer.workload));
        }
        let line = Line::new(answer, &timed);
        if args.setting.json.on {
            output::json(&line)?;
        } else if args.csv {
            output::csv(line.csv_row())?;
        } else {
            table.row(line.row());
        }
    }
    table.print()?;
    Ok(signals::or(Status::failed_if(failed)))
}

fn time(
    worker: &mut Worker,
    workload: &Workload,
    schedule: &Schedule,
    args: &Args,
) -> Result<Vec<f64>, Failure> {
    worker.open(workload, Duration::MAX)?;
    let end = Instant::now() + args.budget;
    worker.sample_for(
        schedule,
        args.budget.mul_f64(WARM_UP).min(SLICE),
        args.timeout,
    )?;
    let mut samples = Vec::new();
    loop {
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() && samples.len() >= FEWEST_SAMPLES {
            return Ok(samples);
        }
        samples.extend(worker.sample_for(schedule, left.min(SLICE), args.timeout)?);
    }
}

/// Every run starts afresh, so none is spent on warming up.
fn time_program(
    runner: &mut Runner,
    workload: &Workload,
    schedule: &Schedule,
    args: &Args,
) -> Result<Vec<f64>, Failure> {
    runner.open(workload, args.timeout)?;
    runner
        .build(std::slice::from_ref(schedule), args.timeout)
        .remove(0)?;
    let began = Instant::now();
    let mut samples = Vec::new();
    while samples.len() < FEWEST_SAMPLES
        || began.elapsed().mul_f64(1.0 + 1.0 / samples.len() as f64) < args.budget
    {
        samples.push(runner.sample(schedule, args.timeout)?);
    }
    Ok(samples)
}

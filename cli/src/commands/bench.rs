//! `kerntune bench`

use std::time::{Duration, Instant};

use kerntune_measure::internal::{
    bench_built_in, bench_program, bytes_moved, runnable_space, space,
};
use kerntune_space::{Schedule, Workload};
use kerntune_tuner::Failure;
use kerntune_tuner::internal::Summary;
use serde::Serialize;

use super::lookup::Answer;
use super::setting::SettingFlags;
use crate::error::{Result, Status};
use crate::flags::GlobalFlags;
use crate::output::{self, micros};
use crate::table::Table;
use crate::workloads::{Entry, WorkloadArgs};
use crate::{flags, signals, worker};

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

/// What is timed.
#[derive(Serialize)]
#[serde(untagged)]
enum Subject {
    Schedule(Answer),
    /// The device has no kernel for the workload. Its other fields are null.
    Nothing {
        workload: Workload,
        schedule: (),
        r#match: (),
    },
}

impl Subject {
    fn workload(&self) -> &Workload {
        match self {
            Self::Schedule(Answer { workload, .. }) | Self::Nothing { workload, .. } => workload,
        }
    }

    /// The workload, the schedule and the match.
    fn cells(&self) -> [String; 3] {
        let (schedule, r#match) = match self {
            Self::Schedule(answer) => (answer.schedule.to_string(), answer.r#match.clone()),
            Self::Nothing { .. } => Default::default(),
        };
        [self.workload().to_string(), schedule, r#match]
    }
}

#[derive(Serialize)]
struct BenchRow {
    #[serde(flatten)]
    subject: Subject,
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

impl BenchRow {
    fn new(subject: Subject, timed: &Result<Vec<f64>, Failure>) -> Self {
        let summary = timed
            .as_ref()
            .ok()
            .and_then(|samples| Summary::new(samples));
        let summary = summary.as_ref();
        let median = summary.map(Summary::median);
        let workload = subject.workload();
        let rate = |us: f64| (bytes_moved(workload) / us).round() / 1e3;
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
                .filter(|_| workload.is_builtin() && !workload.is_range())
                .map(|median| rate(median.value())),
            subject,
        }
    }

    fn csv_row(&self) -> impl Iterator<Item = String> {
        let figures = [
            self.min_us,
            self.max_us,
            self.median_us,
            self.mean_us,
            self.stddev_us,
            self.gb_per_s,
            self.low_us,
            self.high_us,
        ];
        (self.subject.cells().into_iter())
            .chain([self.status.clone()])
            .chain(
                figures.map(|figure| figure.map(|figure| figure.to_string()).unwrap_or_default()),
            )
            .chain([self.samples.to_string()])
    }

    fn row(&self) -> [String; 7] {
        let [workload, schedule, r#match] = self.subject.cells();
        [
            workload,
            schedule,
            r#match,
            self.median_us.map_or_else(|| "failed".to_owned(), micros),
            output::margin([self.low_us, self.median_us, self.high_us]),
            self.gb_per_s
                .map(|rate| format!("{rate:.1}"))
                .unwrap_or_default(),
            self.samples.to_string(),
        ]
    }
}

pub(crate) fn run(mut args: Args, global: &GlobalFlags) -> Result<Status> {
    let setting = args.setting.open(&global.db, &mut args.workloads)?;
    let (db, target) = (&setting.db, &setting.target);
    let entries = args.workloads.read(setting.rules())?;
    let mut runner = setting.runner()?;
    // Bad input is refused before anything is timed.
    if let [Entry { workload, .. }] = &entries[..]
        && workload.is_builtin()
        && runner.is_none()
        && !args.csv
    {
        runnable_space(workload, target)?;
    }
    let answer = |Entry { workload, .. }: &Entry| {
        let current = setting.definition(workload)?;
        let space = match &current {
            Some(current) => current.space().clone(),
            None => match space(workload, target) {
                Err(error) if workload.is_builtin() => return Ok(Err(Failure::from(error))),
                space => space?,
            },
        };
        if let Some(runner) = &mut runner {
            runner.add(workload, &space);
        }
        Ok(Ok(match &args.schedule {
            Some(schedule) => Answer::given(workload, &space, schedule)?,
            None => Answer::look_up(db, workload, target, current.as_ref())?,
        }))
    };
    let answers: Vec<_> = entries.iter().map(answer).collect::<Result<_>>()?;
    let (budget, timeout) = (args.budget, args.timeout);
    let time: &mut dyn FnMut(&Workload, &Schedule) -> _ = match runner {
        Some(mut runner) => &mut move |workload, schedule| {
            bench_program(&mut runner, workload, schedule, budget, timeout)
        },
        None => {
            let mut worker = worker::connect(target, Instant::now())?;
            &mut move |workload, schedule| {
                bench_built_in(&mut worker, workload, schedule, budget, timeout)
            }
        }
    };
    signals::catch()?;
    let mut table = Table::new([
        "workload",
        "+schedule",
        "match",
        ">time",
        ">95%",
        ">GB/s",
        ">samples",
    ]);
    if args.csv {
        output::csv(CSV_HEADINGS)?;
    }
    let mut failed = false;
    for (Entry { workload, .. }, answer) in entries.iter().zip(answers) {
        let (timed, subject) = match answer {
            Ok(answer) => (time(workload, &answer.schedule), Subject::Schedule(answer)),
            Err(failure) => (
                Err(failure),
                Subject::Nothing {
                    workload: workload.clone(),
                    schedule: (),
                    r#match: (),
                },
            ),
        };
        if signals::pending().is_some() {
            break;
        }
        if let Err(failure) = &timed {
            failed = true;
            output::error(format_args!("`{workload}`: {failure}"));
        }
        let line = BenchRow::new(subject, &timed);
        if global.json {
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

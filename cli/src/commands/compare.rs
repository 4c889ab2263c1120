//! `kerntune compare`

use std::collections::HashSet;
use std::path::Path;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use kerntune_space::{Schedule, Target, Workload};
use kerntune_tuner::{Comparison, Difference, Failure, Measurer, Verdict};
use serde::Serialize;

use crate::error::{Error, Result, Status};
use crate::flags::{self, JsonFlag, TargetFlags};
use crate::output::{self, counted, micros};
use crate::program::Sides;
use crate::signals;
use crate::table::Table;
use crate::worker;
use crate::workloads::{Rules, WorkloadArgs};

const HEADINGS: [&str; 6] = [
    "workload",
    ">before",
    ">after",
    ">difference",
    ">95%",
    "verdict",
];

/// Time the schedules of two databases, or two builds of a program, in turns
#[derive(clap::Args)]
#[command(override_usage = "kerntune compare [OPTIONS] BEFORE AFTER\n       \
    kerntune compare [OPTIONS] WORKLOADS --before COMMAND --after COMMAND")]
#[command(
    after_help = "Examples:\n  kerntune compare old.ron new.ron --markdown\n  \
    kerntune compare 'transpose size=4096' --before './old {size}' --after './new {size}' --fail-on slower"
)]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Runs the build before the change. {NAME} is a key of the workload
    #[arg(long, value_name = "COMMAND", requires = "after")]
    before: Option<String>,
    /// Runs the build after it. Each may print time_us=NUMBER lines
    #[arg(long, value_name = "COMMAND", requires = "before")]
    after: Option<String>,
    /// The difference in percent within which two times are the same
    #[arg(long, value_name = "PERCENT", default_value = "3%", value_parser = percent)]
    threshold: f64,
    /// End with status 1 if a workload has this verdict. May repeat
    #[arg(long, value_enum, value_name = "VERDICT", value_delimiter = ',')]
    fail_on: Vec<Gate>,
    /// Wall time for the whole command. Each workload always gets three samples a side
    #[arg(long, value_name = "TIME", value_parser = flags::duration)]
    budget: Option<Duration>,
    /// The longest that one run may take
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = flags::duration)]
    timeout: Duration,
    /// The seed of the order of the samples
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Print a Markdown table, as for a pull request
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Clone, Copy, ValueEnum)]
enum Gate {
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

/// A workload, and its schedules before and after.
type Pair = (Workload, [Schedule; 2]);

#[derive(Serialize)]
struct Line {
    workload: String,
    before_us: Option<f64>,
    after_us: Option<f64>,
    diff_percent: Option<f64>,
    diff_low: Option<f64>,
    diff_high: Option<f64>,
    verdict: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
}

impl Line {
    fn new(workload: String, compared: &Result<Difference, Failure>) -> Self {
        let difference = compared.as_ref().ok();
        let percent = difference.map(Difference::percent);
        Self {
            workload,
            before_us: difference.map(Difference::before_us),
            after_us: difference.map(Difference::after_us),
            diff_percent: percent.map(|percent| percent.value()),
            diff_low: percent.and_then(|percent| percent.low()),
            diff_high: percent.and_then(|percent| percent.high()),
            verdict: difference
                .map_or(Verdict::Unclear, Difference::verdict)
                .to_string(),
            failure: compared.as_ref().err().map(Failure::to_string),
        }
    }

    fn cells(&self) -> [String; 6] {
        [
            self.workload.clone(),
            self.before_us.map(micros).unwrap_or_default(),
            self.after_us.map(micros).unwrap_or_default(),
            self.diff_percent
                .map(|percent| format!("{percent:+.1}%"))
                .unwrap_or_default(),
            self.diff_low
                .zip(self.diff_high)
                .map(|(low, high)| format!("{low:+.1} to {high:+.1}"))
                .unwrap_or_default(),
            if self.failure.is_some() {
                "failed".to_owned()
            } else {
                self.verdict.clone()
            },
        ]
    }
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let (began, target) = (Instant::now(), args.target.target()?);
    if let (Some(before), Some(after)) = (&args.before, &args.after) {
        let workloads: Vec<_> = args
            .workloads
            .read(Rules::Any)?
            .into_iter()
            .map(|entry| entry.workload)
            .collect();
        let mut sides = Sides::new(before, after, &workloads, began)?;
        let pairs: Vec<_> = workloads
            .into_iter()
            .map(|workload| (workload, Sides::schedules()))
            .collect();
        return compare(&args, &pairs, &mut sides);
    }
    let [before, after] = args.workloads.sources() else {
        return Err(Error::new(
            "give two databases, or workloads with --before and --after",
        ));
    };
    let pairs = database_pairs([before, after].map(Path::new), &target)?;
    compare(&args, &pairs, &mut worker::connect(&target, began)?)
}

/// Each workload that either database has for the target, with what a lookup gives in each.
fn database_pairs(paths: [&Path; 2], target: &Target) -> Result<Vec<Pair>> {
    let dbs = [
        flags::open_existing(paths[0])?,
        flags::open_existing(paths[1])?,
    ];
    let mut seen = HashSet::new();
    let records = dbs
        .iter()
        .flat_map(|db| db.records())
        .filter(|record| record.target() == target);
    let workloads = records
        .map(|record| record.workload())
        .filter(|workload| seen.insert(workload.key()));
    let (built_in, users): (Vec<_>, Vec<_>) = workloads.partition(|workload| workload.is_builtin());
    if !users.is_empty() {
        output::warn(format_args!(
            "skipped {} of your own rules; --before and --after time programs",
            counted(users.len(), "workload")
        ));
    }
    if built_in.is_empty() {
        return Err(Error::new(format_args!(
            "neither database has a built-in workload for {target}"
        )));
    }
    let schedules = |workload| {
        dbs.each_ref()
            .map(|db| db.lookup_checked(workload, target, None).schedule().clone())
    };
    Ok(built_in
        .into_iter()
        .map(|workload| (workload.clone(), schedules(workload)))
        .collect())
}

fn compare(args: &Args, pairs: &[Pair], measurer: &mut dyn Measurer) -> Result<Status> {
    signals::catch()?;
    let mut comparison = Comparison::new(pairs.len(), args.threshold, args.timeout, args.seed);
    let (mut lines, mut differences) = (Vec::new(), Vec::new());
    for (done, (workload, schedules)) in pairs.iter().enumerate() {
        let share =
            |budget: Duration| budget.saturating_sub(measurer.now()) / (pairs.len() - done) as u32;
        let time = args.budget.map(share);
        let compared = comparison.row(measurer, workload, schedules.each_ref(), time);
        if signals::pending().is_some() {
            break;
        }
        let line = Line::new(workload.to_string(), &compared);
        match compared {
            Ok(difference) => differences.push(difference),
            Err(failure) => output::error(format_args!("`{workload}`: {failure}")),
        }
        if args.json.on {
            output::json(&line)?;
        }
        lines.push(line);
    }
    let is_gated = |difference: &&Difference| {
        args.fail_on
            .iter()
            .any(|gate| gate.verdict() == difference.verdict())
    };
    let gated = differences.iter().filter(is_gated).count();
    let failed = gated > 0 || differences.len() < lines.len();
    let overall = comparison
        .overall(&differences)
        .map(|overall| Line::new("overall (geometric mean)".to_owned(), &Ok(overall)));
    if args.json.on {
        if let Some([name, _, _, difference, interval, verdict]) = overall.as_ref().map(Line::cells)
        {
            output::note(format_args!("{name}: {difference} ({interval}), {verdict}"));
        }
    } else {
        print(lines.iter().chain(&overall), args.markdown)?;
    }
    if gated > 0 {
        output::error(format_args!(
            "{} failed the gate of --fail-on",
            counted(gated, "workload")
        ));
    }
    Ok(signals::or(Status::failed_if(failed)))
}

fn print<'a>(mut lines: impl Iterator<Item = &'a Line>, markdown: bool) -> Result<()> {
    if !markdown {
        let mut table = Table::new(HEADINGS);
        lines.for_each(|line| table.row(line.cells()));
        return table.print();
    }
    let row = |cells: [String; 6]| output::line(format_args!("| {} |", cells.join(" | ")));
    row(HEADINGS.map(|heading| heading.trim_start_matches('>').to_owned()))?;
    row(HEADINGS.map(|heading| {
        if heading.starts_with('>') {
            "--:"
        } else {
            ":--"
        }
        .to_owned()
    }))?;
    lines.try_for_each(|line| row(line.cells().map(|cell| as_markdown_text(&cell))))
}

/// Escapes what could end a cell or start any markup, mention or link.
fn as_markdown_text(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '@' | '#' | ':'
        | '_' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

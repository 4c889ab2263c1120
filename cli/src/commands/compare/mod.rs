//! `kerntune compare`

mod databases;
mod model;
mod rows;

use std::path::Path;
use std::time::{Duration, Instant};

use clap::ValueEnum;
use kerntune_measure::program::{Program, Sides};
use kerntune_space::{Target, Workload};
use kerntune_tuner::internal::{Comparison, Difference, Verdict};
use kerntune_tuner::{Cause, Failure, Measurer};

use self::databases::{Databases, Pair};
use self::model::ModelArgs;
use self::rows::{CompareRow, print};
use crate::error::{Error, Result, Status};
use crate::flags::{self, GlobalFlags, TargetFlags};
use crate::output::{self, counted};
use crate::program::ProgramFlags;
use crate::signals;
use crate::worker;
use crate::workloads::{Rules, WorkloadArgs};

const HOW_TO_TIME_PROGRAMS: &str = "--run or --spec says how to run them";

/// Time a model in ONNX Runtime without and with kerntune, or two databases, or two builds of a program, in turns
#[derive(clap::Args)]
#[command(override_usage = "kerntune compare [OPTIONS] MODEL.onnx\n       \
    kerntune compare [OPTIONS] BEFORE AFTER\n       \
    kerntune compare [OPTIONS] WORKLOADS --before COMMAND --after COMMAND")]
#[command(
    after_help = "Examples:\n  kerntune compare model.onnx --threads 2 --input inputs.npz\n  \
    kerntune compare old.ron new.ron --markdown\n  \
    kerntune compare 'transpose size=4096' --before './old {size}' --after './new {size}' --fail-on slower"
)]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Runs the build before the change. {NAME} is a key of the workload
    #[arg(long, value_name = "COMMAND", requires = "after")]
    before: Option<String>,
    /// Runs the build after it. Each may print time_us=NUMBER lines, and result= lines that must agree
    #[arg(long, value_name = "COMMAND", requires = "before")]
    after: Option<String>,
    /// The difference in percent within which two times are the same
    #[arg(long, value_name = "PERCENT", default_value = "3%", value_parser = percent)]
    threshold: f64,
    /// End with status 1 if a workload has this verdict, or can't be compared. May repeat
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
    program: ProgramFlags,
    #[command(flatten)]
    model: ModelArgs,
}

impl Args {
    fn is_gated(&self, difference: &Difference) -> bool {
        (self.fail_on.iter()).any(|gate| gate.verdict() == difference.verdict())
    }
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

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    if let ([path], None) = (args.workloads.sources(), &args.before)
        && (Path::new(path).extension()).is_some_and(|end| end.eq_ignore_ascii_case("onnx"))
    {
        return model::run(path.as_ref(), &args, global);
    }
    if args.model != ModelArgs::default() {
        return Err(Error::new(
            "--input and --output are for `compare MODEL.onnx`",
        ));
    }
    let spec = args
        .program
        .over_file(args.program.given(args.target.given()))?;
    let (began, target) = (Instant::now(), spec.target(args.target.machine()?));
    if let (Some(before), Some(after)) = (&args.before, &args.after) {
        let workloads: Vec<_> = args
            .workloads
            .read(Rules::Any)?
            .into_iter()
            .map(|entry| entry.workload)
            .collect();
        if spec.build.is_some()
            || spec.run.is_some()
            || spec.reference.is_some()
            || !spec.knobs.is_empty()
        {
            return Err(Error::new(
                "--before and --after are the whole commands, so they take no --knob, --build, --run or --reference",
            ));
        }
        let mut sides = Sides::new([before, after], &workloads, spec, signals::token())?;
        let pairs: Vec<_> = workloads
            .into_iter()
            .map(|workload| (workload, Sides::schedules()))
            .collect();
        return compare(&args, global.json, &target, &pairs, &[], &mut sides);
    }
    let [before, after] = args.workloads.sources() else {
        return Err(Error::new(
            "give one ONNX model, or two databases, or workloads with --before and --after",
        ));
    };
    let databases = Databases::open([before, after].map(Path::new), &target)?;
    if spec.run.is_some() {
        let program = Program::new(spec)?;
        let mut runner = program.runner(signals::token())?.with_start(began);
        let pairs = databases.own(args.workloads.rule(), &program, &mut runner)?;
        return compare(&args, global.json, &target, &pairs, &[], &mut runner);
    }
    let (pairs, mut users) = databases.built_in();
    if pairs.is_empty() {
        return Err(Error::new(format_args!(
            "neither database has a built-in workload for {target}; for rules of your own, {HOW_TO_TIME_PROGRAMS}"
        )));
    }
    if args.fail_on.is_empty() && !users.is_empty() {
        let skipped = counted(std::mem::take(&mut users).len(), "workload");
        output::warn(format_args!(
            "skipped {skipped} of your own rules; {HOW_TO_TIME_PROGRAMS}"
        ));
    }
    compare(
        &args,
        global.json,
        &target,
        &pairs,
        &users,
        &mut worker::connect(&target, began)?,
    )
}

/// `untimed` are workloads that a gate must not pass, as there is no command to time them with.
fn compare(
    args: &Args,
    json: bool,
    target: &Target,
    pairs: &[Pair],
    untimed: &[Workload],
    measurer: &mut dyn Measurer,
) -> Result<Status> {
    signals::catch()?;
    let objective = target.objective();
    let mut comparison = Comparison::new(pairs.len(), args.threshold, args.timeout, args.seed)
        .with_objective(objective.clone());
    let (mut lines, mut differences) = (Vec::new(), Vec::new());
    let mut add = |workload: &Workload, compared: Result<Difference, Failure>, timed_by| {
        let line = CompareRow::new(workload.to_string(), &compared, timed_by).of(objective);
        match compared {
            Ok(difference) => differences.push(difference),
            Err(failure) => output::error(format_args!("`{workload}`: {failure}")),
        }
        let printed = json.then(|| output::json(&line));
        lines.push(line);
        printed.unwrap_or(Ok(()))
    };
    let mut unchecked = 0;
    for (done, (workload, schedules)) in pairs.iter().enumerate() {
        let share =
            |budget: Duration| budget.saturating_sub(measurer.now()) / (pairs.len() - done) as u32;
        let time = args.budget.map(share);
        let compared = comparison.row(measurer, workload, schedules.each_ref(), time);
        if signals::pending().is_some() {
            break;
        }
        let remarks = measurer.remarks();
        unchecked += usize::from(remarks.unchecked && compared.is_ok());
        add(
            workload,
            compared,
            remarks
                .timed_by
                .filter(|_| !workload.is_builtin() || args.before.is_some()),
        )?;
    }
    for workload in untimed {
        let cause =
            format!("it is a rule of your own, so --fail-on can't pass it; {HOW_TO_TIME_PROGRAMS}");
        add(workload, Err(Failure::new(Cause::Setup, cause)), None)?;
    }
    if unchecked > 0 {
        let unchecked = counted(unchecked, "workload");
        output::note(format_args!(
            "nothing was checked for {unchecked}: neither side printed a `result=` line"
        ));
    }
    let gated = differences.iter().filter(|row| args.is_gated(row)).count();
    let failed = gated > 0 || differences.len() < lines.len();
    let overall = comparison.overall(&differences).map(|overall| {
        CompareRow::new("overall (geometric mean)".to_owned(), &Ok(overall), None).of(objective)
    });
    if json {
        if let Some([name, _, _, difference, interval, verdict]) =
            overall.as_ref().map(CompareRow::cells)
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

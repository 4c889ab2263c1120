//! `kerntune compare`

mod args;
mod databases;
mod model;
mod rows;

use std::path::Path;
use std::time::{Duration, Instant};

use kerntune_measure::program::{Program, Sides};
use kerntune_space::{Target, Workload};
use kerntune_tuner::internal::{Comparison, Difference};
use kerntune_tuner::{Cause, Failure, Measurer};

pub(crate) use self::args::Args;
use self::args::ModelArgs;
use self::databases::{Databases, Pair};
use self::rows::{CompareRow, print};
use crate::error::{Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output::{self, counted};
use crate::signals;
use crate::worker;
use crate::workloads::Rules;

const HOW_TO_TIME_PROGRAMS: &str = "--run or --spec says how to run them";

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

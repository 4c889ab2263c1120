//! `kerntune check`

use kerntune_kernels::trial::{self, Data, Trial};
use kerntune_space::{Schedule, Space, Target, Workload};
use kerntune_tuner::Cause;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;

use super::lookup::Answer;
use crate::device::{self, Shape};
use crate::error::{At, Result, Status};
use crate::flags::{self, JsonFlag, TargetFlags};
use crate::output;
use crate::table::Table;
use crate::workloads::{Entry, Rules, WorkloadArgs};

/// How many shapes are drawn from inside a range, besides its two ends.
const INNER_SHAPES: usize = 2;

/// Hold the schedules of built-in rules against the reference
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kerntune check mobilenet_v2 --sample 20")]
pub(crate) struct Args {
    #[command(flatten)]
    workloads: WorkloadArgs,
    /// Check N schedules of each workload, not all: the default and a uniform sample
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    sample: Option<u32>,
    /// Check just this schedule
    #[arg(long, value_name = "S", conflicts_with = "sample")]
    schedule: Option<Schedule>,
    /// The seed of the sample and the tensors
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    json: JsonFlag,
}

#[derive(Serialize)]
struct Outcome<'a> {
    workload: &'a Workload,
    checked: usize,
    failed: usize,
    failures: Vec<Failure>,
}

#[derive(Serialize)]
struct Failure {
    schedule: Schedule,
    shape: Workload,
    cause: String,
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let target = args.target.target()?;
    let mut work = Vec::new();
    for Entry { workload, .. } in args.workloads.read(Rules::BuiltIn)? {
        trial::fits(&workload).at(format_args!("`{workload}`"))?;
        let space = device::space(&workload, &target)?;
        let given = args
            .schedule
            .as_ref()
            .map(|schedule| Answer::given(&workload, &space, schedule))
            .transpose()?;
        work.push((workload, space, given));
    }

    let pool = flags::thread_pool(&target)?;
    let mut table = Table::new(["workload", ">checked", ">failed"]);
    let mut any_failed = false;
    for (workload, space, given) in work {
        let mut rng = ChaCha8Rng::seed_from_u64(args.seed);
        let schedules = given.map_or_else(
            || chosen(&space, args.sample, &mut rng),
            |given| vec![given.schedule],
        );
        let shapes = shapes(&workload, &mut rng)?;
        let failures = pool.install(|| failures(shapes, &schedules, &target, args.seed))?;
        for Failure {
            schedule,
            shape,
            cause,
        } in &failures
        {
            output::error(format_args!("`{shape}` with `{schedule}`: {cause}"));
        }
        any_failed |= !failures.is_empty();
        let outcome = Outcome {
            workload: &workload,
            checked: schedules.len(),
            failed: failures.len(),
            failures,
        };
        if args.json.on {
            output::json(&outcome)?;
        } else {
            table.row([
                workload.to_string(),
                outcome.checked.to_string(),
                outcome.failed.to_string(),
            ]);
        }
    }
    table.print()?;
    Ok(Status::failed_if(any_failed))
}

fn chosen(space: &Space, sample: Option<u32>, rng: &mut ChaCha8Rng) -> Vec<Schedule> {
    let Some(count) = sample.map(|count| count as usize) else {
        return space.iter().collect();
    };
    let default = space.default_schedule();
    let others = space
        .sample_with(count, rng)
        .into_iter()
        .filter(|schedule| schedule != default);
    [default.clone()]
        .into_iter()
        .chain(others)
        .take(count)
        .collect()
}

/// The workload itself, or the ends of its range and some shapes between.
fn shapes(workload: &Workload, rng: &mut ChaCha8Rng) -> Result<Vec<Workload>> {
    if !workload.is_range() {
        return Ok(vec![workload.clone()]);
    }
    let extents = workload.extents();
    let (least, most) = extents
        .iter()
        .map(|extent| (*extent.start(), *extent.end()))
        .unzip();
    let inner = (0..INNER_SHAPES).map(|_| {
        extents
            .iter()
            .map(|extent| rng.random_range(extent.clone()))
            .collect()
    });
    [least, most]
        .into_iter()
        .chain(inner)
        .map(|shape: Vec<u64>| Ok(workload.with_extents(&shape)?))
        .collect()
}

/// The first failure of each schedule. Whole numbers show a dropped element, and random ones a loss of precision.
fn failures(
    shapes: Vec<Workload>,
    schedules: &[Schedule],
    target: &Target,
    seed: u64,
) -> Result<Vec<Failure>> {
    let mut failures: Vec<Option<Failure>> = schedules.iter().map(|_| None).collect();
    for shape in shapes {
        let shape = Shape::new(shape, target)?;
        for data in [Data::Whole, Data::Random] {
            let mut trial = Trial::new(&shape.workload, data, seed)?;
            let mut loaded = device::load(target, &trial)?;
            for (schedule, failure) in schedules
                .iter()
                .zip(&mut failures)
                .filter(|(_, failure)| failure.is_none())
            {
                let checked = shape
                    .plan(&*loaded, &trial, schedule)
                    .and_then(|plan| plan.check(&mut trial));
                let Err(failed) = checked else { continue };
                *failure = Some(Failure {
                    schedule: schedule.clone(),
                    shape: shape.workload.clone(),
                    cause: failed.detail().to_owned(),
                });
                // A lost device takes its tensors with it.
                if failed.cause() == Cause::Crash {
                    drop(loaded);
                    loaded = device::load(target, &trial)?;
                }
            }
        }
    }
    Ok(failures.into_iter().flatten().collect())
}

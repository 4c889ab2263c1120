//! `kerntune space`

use kerntune_space::{Schedule, Space, Target, Workload};
use serde_json::json;

use super::lookup::known_space;
use super::setting::SettingFlags;
use crate::error::{Error, Result, Status};
use crate::flags::GlobalFlags;
use crate::output;
use crate::table::{Table, print_wrapped};
use crate::workloads::WorkloadArgs;

/// Show a workload's knobs, conditions and number of schedules
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kerntune space 'depthwise_conv shape=1x56x56x144 kernel=3 pad=1' --sample 5"
)]
#[command(mut_arg("sources", |sources| sources.required(false).required_unless_present_any(["spec", "knobs"])))]
pub(crate) struct Args {
    #[command(flatten)]
    workload: WorkloadArgs,
    /// Print just the number of schedules
    #[arg(long, group = "mode")]
    count: bool,
    /// Print every schedule
    #[arg(long, group = "mode")]
    list: bool,
    /// Print N distinct schedules, drawn uniformly
    #[arg(long, value_name = "N", group = "mode")]
    sample: Option<usize>,
    /// The seed of --sample
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    setting: SettingFlags,
}

pub(crate) fn run(mut args: Args, global: &GlobalFlags) -> Result<Status> {
    let setting = args.setting.open(&global.db, &mut args.workload)?;
    let (db, target) = (&setting.db, &setting.target);
    let workload = match args.workload.sources() {
        [] => Workload::custom("program")?,
        _ => args.workload.read_one(setting.rules())?,
    };
    let space = match setting.definition(&workload)? {
        Some(definition) => definition.space().clone(),
        None => known_space(db, &workload, target)?,
    };
    let print = |schedule: Schedule| {
        if global.json {
            output::json(&schedule)
        } else {
            output::line(schedule)
        }
    };
    if args.count && global.json {
        output::line(format_args!(r#"{{"space_size":{}}}"#, count(&space)?))?;
    } else if args.count {
        output::line(count(&space)?)?;
    } else if args.list {
        output::each(space.iter(), print)?;
    } else if let Some(count) = args.sample {
        space
            .sample(count, args.seed)
            .into_iter()
            .try_for_each(print)?;
    } else if global.json {
        describe_as_json(&workload, target, &space)?;
    } else {
        describe(&workload, &space)?;
    }
    Ok(Status::Done)
}

fn count(space: &Space) -> Result<u128> {
    if space.quick_count().is_none() {
        output::note("counting this space may take long; --sample and `tune` need no count");
    }
    match space.count() {
        u128::MAX => Err(Error::new("the space has more than 2**128 schedules")),
        count => Ok(count),
    }
}

fn describe_as_json(workload: &Workload, target: &Target, space: &Space) -> Result<()> {
    let knobs: Vec<_> = space
        .knobs()
        .iter()
        .map(|knob| json!({ "name": knob.name(), "values": knob.values() }))
        .collect();
    #[derive(serde::Serialize)]
    struct Description<'a> {
        workload: &'a Workload,
        target: &'a Target,
        knobs: Vec<serde_json::Value>,
        conditions: &'a [String],
        default: &'a Schedule,
        space_size: Option<u128>,
    }
    let conditions = space.conditions();
    output::json(&Description {
        workload,
        target,
        knobs,
        conditions,
        default: space.default_schedule(),
        space_size: space.quick_count(),
    })
}

fn describe(workload: &Workload, space: &Space) -> Result<()> {
    print_wrapped(&workload.to_string())?;
    output::line("")?;
    let mut table = Table::new(["knob", "default", "values"]);
    for knob in space.knobs() {
        let default = space
            .default_schedule()
            .get(knob.name())
            .map(ToString::to_string);
        table.row([
            knob.name().to_owned(),
            default.unwrap_or_default(),
            knob.summary(),
        ]);
    }
    table.print()?;
    output::line("")?;
    for condition in space.conditions() {
        print_wrapped(&format!("where {condition}"))?;
    }
    output::line(match space.quick_count() {
        Some(1) => "1 schedule".to_owned(),
        Some(count) => format!("{count} schedules"),
        None => "The schedules can't be counted quickly.".to_owned(),
    })
}

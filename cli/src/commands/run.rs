//! `kerntune run`

use std::path::PathBuf;

use kerntune_measure::internal as measure;
use kerntune_space::Schedule;

use super::lookup::Answer;
use crate::error::{Result, Status};
use crate::flags::{GlobalFlags, TargetFlags};
use crate::output;
use crate::output_file::{Kind, OutputFile};
use crate::workloads::{Rules, WorkloadArgs};

/// Compute a workload on tensors in .npy files
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  kerntune run 'pool_max shape=1x8x8x32 kernel=3' --input x.npy --output y.npy"
)]
pub(crate) struct Args {
    #[command(flatten)]
    workload: WorkloadArgs,
    /// The plain, logical input. bf16 travels as float32
    #[arg(long, value_name = "X.npy")]
    input: PathBuf,
    /// Where to write the result
    #[arg(long, value_name = "Y.npy")]
    output: PathBuf,
    /// The weights, with the output channels last. A convolution also takes ONNX's order
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,
    /// A bias for each output channel
    #[arg(long, value_name = "B.npy", requires = "weights")]
    bias: Option<PathBuf>,
    /// An 8-bit layer's float32 scale for each output channel
    #[arg(long, value_name = "S.npy", requires = "weights")]
    scales: Option<PathBuf>,
    /// The int8 zero point of an 8-bit dense layer's weights, for each output channel
    #[arg(long, value_name = "Z.npy", requires = "weights")]
    zero_points: Option<PathBuf>,
    /// What a layer with a residual adds, in the shape of its output
    #[arg(long, value_name = "R.npy")]
    residual: Option<PathBuf>,
    /// Attention's keys, with the heads side by side in each row. --input has the queries
    #[arg(long, value_name = "K.npy")]
    keys: Option<PathBuf>,
    /// Attention's values
    #[arg(long, value_name = "V.npy")]
    values: Option<PathBuf>,
    /// What attention adds to its scores
    #[arg(long, value_name = "M.npy")]
    mask: Option<PathBuf>,
    /// Run this schedule, not the looked-up one
    #[arg(long, value_name = "S")]
    schedule: Option<Schedule>,
    #[command(flatten)]
    target: TargetFlags,
}

pub(crate) fn run(args: Args, global: &GlobalFlags) -> Result<Status> {
    let (workload, target) = (
        args.workload.read_one(Rules::BuiltIn)?,
        args.target.target()?,
    );
    let space = measure::runnable_space(&workload, &target)?;
    let answer = match &args.schedule {
        Some(schedule) => {
            global.db.warn_if_missing();
            Answer::given(&workload, &space, schedule)?
        }
        None => Answer::look_up(&global.db.open()?, &workload, &target, None)?,
    };
    let files = [
        ("input", Some(args.input.as_path())),
        ("weights", args.weights.as_deref()),
        ("bias", args.bias.as_deref()),
        ("scales", args.scales.as_deref()),
        ("zero_points", args.zero_points.as_deref()),
        ("residual", args.residual.as_deref()),
        ("keys", args.keys.as_deref()),
        ("values", args.values.as_deref()),
        ("mask", args.mask.as_deref()),
    ];
    let files: Vec<_> = (files.into_iter())
        .filter_map(|(name, path)| Some((name, path?)))
        .collect();
    let output_file = OutputFile::new(&args.output, Kind::Tensor, files.iter().map(|file| file.1))?;
    let computed = measure::run(&workload, &answer.schedule, &target, &files)?;
    output_file.write(|file| Ok(computed.write(file)?))?;
    if global.json {
        output::json(&answer)?;
    }
    Ok(Status::Done)
}

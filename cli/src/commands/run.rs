//! `kerntune run`

use std::path::{Path, PathBuf};

use kerntune_kernels::{PlanError, Tensor};
use kerntune_measure::internal::{Constants, Npy, evaluate, runnable_space, write_npy};
use kerntune_space::{Dtype, Schedule, Workload};

use super::lookup::Answer;
use crate::error::{At, Error, Result, Status};
use crate::flags::{DbFlag, JsonFlag, TargetFlags};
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
    /// A convolution's weights: [kernel…, output channels], or ONNX's [output channels, 1, kernel…]
    #[arg(long, value_name = "W.npy")]
    weights: Option<PathBuf>,
    /// A convolution's bias for each output channel
    #[arg(long, value_name = "B.npy", requires = "weights")]
    bias: Option<PathBuf>,
    /// An 8-bit convolution's float32 scale for each output channel
    #[arg(long, value_name = "S.npy", requires = "weights")]
    scales: Option<PathBuf>,
    /// Run this schedule, not the looked-up one
    #[arg(long, value_name = "S")]
    schedule: Option<Schedule>,
    #[command(flatten)]
    db: DbFlag,
    #[command(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    json: JsonFlag,
}

pub(crate) fn run(args: Args) -> Result<Status> {
    let (workload, target) = (
        args.workload.read_one(Rules::BuiltIn)?,
        args.target.target()?,
    );
    let (Some(input), Some(result), false) =
        (workload.input(), workload.output(), workload.is_range())
    else {
        return Err(PlanError::Range(workload).into());
    };
    let space = runnable_space(&workload, &target)?;
    let answer = match &args.schedule {
        Some(schedule) => Answer::given(&workload, &space, schedule)?,
        None => Answer::look_up(&args.db.open()?, &workload, &target, None)?,
    };
    let constants = [&args.weights, &args.bias, &args.scales];
    let inputs = constants.into_iter().flatten().chain([&args.input]);
    let file = OutputFile::new(&args.output, Kind::Tensor, inputs)?;

    let input = read("--input", &args.input, input.dtype(), input.shape())?;
    let constants = read_constants(&args, &workload)?;
    let computed = evaluate(
        &workload,
        &answer.schedule,
        &target,
        &input,
        constants.as_ref(),
    )?;
    file.write(|file| Ok(write_npy(file, &computed, result.shape())?))?;
    if args.json.on {
        output::json(&answer)?;
    }
    Ok(Status::Done)
}

fn read(flag: &str, path: &Path, dtype: Dtype, shape: &[usize]) -> Result<Tensor> {
    Npy::open(path)
        .and_then(|file| file.read(dtype, shape))
        .at(format_args!("{flag} {}", path.display()))
}

fn read_constants(args: &Args, workload: &Workload) -> Result<Option<Constants>> {
    let Some(path) = &args.weights else {
        return match workload.weights() {
            Some(_) => Err(Error::new(format_args!("`{workload}` needs --weights"))),
            None => Ok(None),
        };
    };
    let spec = workload
        .weights()
        .ok_or_else(|| Error::new(format_args!("`{}` takes no --weights", workload.rule())))?;
    let (weights, channels_first) = Npy::open(path)
        .and_then(|file| file.read_weights(spec.dtype(), spec.shape()))
        .at(format_args!("--weights {}", path.display()))?;
    let channels = &spec.shape()[spec.shape().len() - 1..];
    let bias_type = if spec.dtype().is_float() {
        spec.dtype()
    } else {
        Dtype::I32
    };
    let bias = args
        .bias
        .as_ref()
        .map(|path| read("--bias", path, bias_type, channels))
        .transpose()?;
    if !spec.dtype().is_float() && args.scales.is_none() {
        return Err(Error::new(format_args!("`{workload}` needs --scales")));
    }
    if spec.dtype().is_float() && args.scales.is_some() {
        return Err(Error::new("the rule takes no scales"));
    }
    let scales = args
        .scales
        .as_ref()
        .map(|path| read("--scales", path, Dtype::F32, channels))
        .transpose()?;
    Ok(Some(Constants {
        weights,
        channels_first,
        bias,
        scales,
    }))
}

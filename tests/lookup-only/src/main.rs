//! Looks a workload up and runs its schedule: `lookup-only DATABASE WORKLOAD`.

use std::error::Error;
use std::process::ExitCode;

use kerntune_db::{Db, Dtype, Target, Workload};
use kerntune_kernels::{Element, Plan, Weights, bf16, f16};

type Outcome = Result<(), Box<dyn Error>>;

fn main() -> ExitCode {
    let outcome = match &std::env::args().collect::<Vec<_>>()[..] {
        [_, database, line] => look_up_and_run(database, line),
        _ => Err("usage: lookup-only DATABASE WORKLOAD".into()),
    };
    if let Err(error) = outcome {
        eprintln!("error: {error}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

fn look_up_and_run(database: &str, line: &str) -> Outcome {
    let db = Db::open(database)?;
    for damage in db.damage() {
        eprintln!("warning: {database}: {damage}");
    }
    let (workload, target): (Workload, _) = (line.parse()?, Target::host());
    let found = db.lookup(&workload, &target);
    println!("match: {}", found.kind());
    if let Some(reason) = found.reason() {
        println!("reason: {reason}");
    }
    println!("schedule: {}", found.schedule());

    // A real program knows its types. This one takes any, and fills every tensor with ones.
    let (input, output) = workload
        .input()
        .zip(workload.output())
        .ok_or("the rule has no kernel")?;
    let plan = |weights: Weights| Plan::new(&workload, found.schedule(), &target, weights);
    match (input.dtype(), output.dtype()) {
        (Dtype::F32, _) => run::<_, _, f32>(&workload, plan, 1.0_f32, 1.0_f32),
        (Dtype::F16, _) => run::<_, _, f16>(&workload, plan, f16::ONE, f16::ONE),
        (Dtype::Bf16, _) => run::<_, _, bf16>(&workload, plan, bf16::ONE, bf16::ONE),
        (Dtype::I8, Dtype::I8) => run::<_, _, i8>(&workload, plan, 1_i8, 1_i8),
        (Dtype::I8, Dtype::I64) => run::<_, _, i64>(&workload, plan, 1_i8, 1_i8),
        (Dtype::I8, _) => run::<_, _, f32>(&workload, plan, 1_i8, 1_i8),
        (_, Dtype::U8) => run::<_, _, u8>(&workload, plan, 1_u8, 1_i8),
        (_, Dtype::I64) => run::<_, _, i64>(&workload, plan, 1_u8, 1_i8),
        _ => run::<_, _, f32>(&workload, plan, 1_u8, 1_i8),
    }
}

fn run<I: Element, W: Element, O: Element + Default + std::fmt::Display>(
    workload: &Workload,
    plan: impl Fn(Weights) -> Result<Plan, kerntune_kernels::PlanError>,
    input: I,
    weight: W,
) -> Outcome {
    let plan = match workload.weights() {
        None => plan(Weights::none())?,
        Some(spec) => {
            let (taps, scales) = (
                vec![weight; spec.len()],
                vec![1.0; spec.shape()[spec.shape().len() - 1]],
            );
            let weights = Weights::new(&taps);
            plan(if spec.dtype().is_float() {
                weights
            } else {
                weights.with_scales(&scales)
            })?
        }
    };
    let mut output = vec![O::default(); plan.output_len()];
    plan.run(
        &vec![input; plan.input_len()],
        &mut output,
        &mut vec![0; plan.scratch_bytes()],
    )?;
    println!("output: {} elements, the first {}", output.len(), output[0]);
    Ok(())
}

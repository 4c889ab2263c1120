//! Trials in T4, the format of results that Kernel Tuner and KTT share.

use kerntune_space::Objective;
use kerntune_tuner::Cause;
use kerntune_tuner::internal::{TaskHistory, TrialHistory};
use serde_json::{Value, json};

/// T4's tools know the time by this name, and take it in milliseconds.
fn name(metric: &str) -> &str {
    match metric {
        Objective::TIME => "time",
        "time" => "metric_time",
        other => other,
    }
}

pub(crate) fn document(task: &TaskHistory, objectives: &[Objective]) -> Value {
    let objectives: Vec<_> = objectives.iter().map(|own| name(own.metric())).collect();
    let results = task.trials.iter().map(|trial| {
        let measurements = trial.metrics.iter().map(|(metric, value)| match &**metric {
            Objective::TIME => json!({ "name": name(metric), "value": value / 1e3, "unit": "ms" }),
            _ => json!({ "name": name(metric), "value": value, "unit": "" }),
        });
        json!({
            "configuration": trial.schedule,
            "times": {},
            "invalidity": invalidity(trial),
            "correctness": u8::from(matches!(invalidity(trial), "correct" | "constraints")),
            "measurements": measurements.collect::<Vec<_>>(),
            "objectives": objectives,
        })
    });
    json!({
        "schema_version": "1.0.0",
        "metadata": { "workload": task.workload, "timeunit": "milliseconds" },
        "results": results.collect::<Vec<_>>(),
    })
}

fn invalidity(trial: &TrialHistory) -> &'static str {
    match trial.failure.as_ref().map(|failure| failure.cause()) {
        None => "correct",
        Some(Cause::Build) => "compile",
        Some(Cause::Timeout) => "timeout",
        Some(Cause::WrongResult) => "correctness",
        Some(Cause::Unmet) => "constraints",
        Some(_) => "runtime",
    }
}

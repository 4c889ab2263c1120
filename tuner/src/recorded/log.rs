//! The log of one of our own runs.

use std::path::Path;

use kerntune_space::Knob;

use super::error::Fault;
use super::results::Results;
use crate::history::{History, TaskHistory};

/// Each figure is a cost over the best of its workload, so that several workloads can be averaged.
pub(super) fn read(path: &Path) -> Result<Results, Fault> {
    let history = History::open(path).map_err(|error| Fault::Log(error.to_string()))?;
    let history = history.ok_or(Fault::NoTimes)?;
    let knobs = |task: &TaskHistory| -> Vec<String> {
        task.space
            .knobs()
            .iter()
            .map(Knob::name)
            .map(String::from)
            .collect()
    };
    if history
        .tasks
        .windows(2)
        .any(|pair| knobs(&pair[0]) != knobs(&pair[1]))
    {
        return Err(Fault::Log("its workloads have different knobs".into()));
    }
    let (objective, mut rows) = (history.target.objective(), Vec::new());
    for task in &history.tasks {
        let schedules = task.trials.iter().map(|trial| trial.schedule.clone());
        rows.extend(schedules.zip(task.costs(objective)));
    }
    Ok(Results {
        rows,
        is_rate: false,
    })
}

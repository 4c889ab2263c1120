//! The few schedules of a layer that are worth timing inside its model.

use std::collections::HashSet;

use kerntune_graph::internal::Choice;
use kerntune_space::Schedule;
use kerntune_space::internal::WorkloadDetails;
use kerntune_tuner::internal::History;

const MOST: usize = 10;
/// Alone, a layer finds its weights in cache. So one that lost by this much may still win in a model.
const MOST_BEHIND: f64 = 1.3;

/// The model's present schedule comes first.
pub(super) fn of(choice: &Choice, history: Option<&History>) -> Vec<Schedule> {
    let mut candidates = vec![choice.current.clone()];
    if choice.workload.is_builtin() {
        let ranked = ranked(choice, history);
        // The best schedule for each value of a knob.
        let best_for_each = |knob: &'static str| {
            let mut seen = HashSet::new();
            ranked
                .iter()
                .filter(move |schedule| seen.insert(schedule.get(knob)))
        };
        // What a prefetch hides shows only where the memory is far.
        let prefetches = choice
            .space
            .knobs()
            .iter()
            .filter(|knob| knob.name() == "prefetch");
        let prefetches: Vec<_> = prefetches.flat_map(|knob| knob.values()).collect();
        let best = ranked.first().unwrap_or(&choice.current);
        candidates.extend(
            prefetches
                .iter()
                .map(|&value| best.clone().with("prefetch", value.clone())),
        );
        candidates.extend([best, choice.space.default_schedule()].map(Schedule::clone));
        let others = best_for_each("algorithm")
            .skip(1)
            .chain(best_for_each("order").skip(1));
        for other in others
            .chain(best_for_each("split").skip(1))
            .chain(best_for_each("block").skip(1))
            .chain(&ranked)
        {
            let fetching = other.clone().with("prefetch", "weights");
            let is_heavy = choice
                .workload
                .weights()
                .zip(choice.workload.input())
                .is_some_and(|(weights, input)| 2 * weights.len() > input.len());
            candidates.push(
                choice
                    .space
                    .validate(&fetching)
                    .ok()
                    .filter(|_| is_heavy)
                    .unwrap_or_else(|| other.clone()),
            );
        }
    } else {
        candidates.extend(choice.space.iter());
    }
    let mut seen = HashSet::new();
    let valid = candidates
        .iter()
        .filter_map(|schedule| choice.space.validate(schedule).ok());
    valid
        .filter(|schedule| seen.insert(schedule.clone()))
        .take(MOST)
        .collect()
}

/// The schedules that did well alone, the fastest first.
fn ranked(choice: &Choice, history: Option<&History>) -> Vec<Schedule> {
    let tasks = history.iter().flat_map(|history| &history.tasks);
    let tasks = tasks.filter(|task| {
        task.workload.key() == choice.workload.key() || task.workload.contains(&choice.workload)
    });
    let trials = tasks
        .take(1)
        .flat_map(|task| &task.trials)
        .filter(|trial| trial.failure.is_none());
    let mut timed: Vec<_> = trials
        .filter_map(|trial| Some((trial.value?, &trial.schedule)))
        .collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    let close = timed
        .iter()
        .take_while(|(time, _)| *time <= MOST_BEHIND * timed[0].0);
    close
        .map(|(_, schedule)| choice.space.nearest(schedule))
        .collect()
}

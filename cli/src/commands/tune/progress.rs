//! The progress bar. It shows on a terminal only.

use std::fmt::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use kerntune_tuner::Progress;

use crate::host;
use crate::output::{self, metric};

/// The steps of one workload.
const STEPS: u64 = 1000;
const WIDTH: usize = 20;
const TICK: Duration = Duration::from_millis(500);

pub(super) struct Bar {
    pub(super) bar: ProgressBar,
    tasks: u64,
    finished: u64,
}

impl Bar {
    /// With a budget, it also moves during a long trial.
    pub(super) fn new(tasks: usize, budget: Option<Duration>) -> Self {
        let draw = move |state: &ProgressState, text: &mut dyn Write| {
            let by_time = budget.map_or(0.0, |budget| state.elapsed().div_duration_f32(budget));
            let done = state.fraction().max(by_time).min(1.0);
            let full = (done * WIDTH as f32) as usize;
            let _ = write!(text, "{:░<WIDTH$} {:3.0}%", "█".repeat(full), 100.0 * done);
        };
        let style = ProgressStyle::with_template("{done} {elapsed:>3} {wide_msg}");
        let style = style.expect("the template is valid").with_key("done", draw);
        let bar = host::progress_bar(tasks as u64 * STEPS).with_style(style);
        if !bar.is_hidden() {
            bar.enable_steady_tick(TICK);
        }
        Self {
            bar,
            tasks: tasks as u64,
            finished: 0,
        }
    }

    pub(super) fn follow(&mut self, progress: Progress<'_>, objective: &str) {
        match progress {
            Progress::Tuning {
                workload,
                trials,
                failed,
                best,
                done,
                ..
            } if !self.bar.is_hidden() => {
                let steps = done.unwrap_or(0.0) * STEPS as f64;
                self.bar.set_position(self.finished * STEPS + steps as u64);
                let parts = [
                    (self.tasks > 1).then(|| format!("{}/{}", self.finished + 1, self.tasks)),
                    Some(format!("trial {trials}")),
                    best.map(|best| format!("best {}", metric(objective, best))),
                    (failed > 0).then(|| format!("{failed} failed")),
                    Some(output::one_line(workload)),
                ];
                self.bar
                    .set_message(parts.into_iter().flatten().collect::<Vec<_>>().join(", "));
            }
            Progress::Finished(_) => {
                self.finished += 1;
                self.bar.set_position(self.finished * STEPS);
            }
            _ => {}
        }
    }
}

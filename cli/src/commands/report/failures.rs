//! The part of the page that counts failures by cause.

use std::collections::BTreeMap;

use kerntune_tuner::{Failure, History};

use super::html::{bar, text};

/// How many failures of each cause are shown in full.
const EXAMPLES: usize = 3;

pub(super) fn failures(history: &History) -> String {
    let mut causes = BTreeMap::<_, Vec<(String, &Failure)>>::new();
    for task in &history.tasks {
        let of_trials = task.trials.iter().filter_map(|trial| {
            Some((
                format!("{}: {}", task.workload, trial.schedule),
                trial.failure.as_ref()?,
            ))
        });
        for (place, failure) in task
            .failure
            .iter()
            .map(|failure| (task.workload.to_string(), failure))
            .chain(of_trials)
        {
            causes
                .entry(failure.cause())
                .or_default()
                .push((place, failure));
        }
    }
    let total: usize = causes.values().map(Vec::len).sum();
    let mut html = format!(
        "<h2>Failures by cause</h2>{}",
        if total == 0 {
            r#"<p class="quiet">No trial failed.</p>"#
        } else {
            ""
        }
    );
    for (cause, failures) in causes {
        let share = bar(
            failures.len() as f64 / total as f64,
            &failures.len().to_string(),
        );
        html += &format!(
            r#"<details><summary class="row cause"><span>{cause}</span>{share}</summary><div class="search">"#
        );
        for (place, failure) in failures.iter().take(EXAMPLES) {
            html += &format!(
                "<p><code>{}</code></p><pre>{}</pre>",
                text(place),
                text(failure.detail())
            );
        }
        if failures.len() > EXAMPLES {
            html += &format!(
                r#"<p class="quiet">The log has the other {}.</p>"#,
                failures.len() - EXAMPLES
            );
        }
        html += "</div></details>";
    }
    html
}

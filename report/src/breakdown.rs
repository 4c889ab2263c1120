//! Where the time of a model, or of any list of layers, goes.

use std::collections::BTreeMap;

use kerntune_graph::StepTime;
use kerntune_space::Target;
use kerntune_tuner::internal::{Difference, TaskHistory};
use maud::{Markup, html};

use crate::html::{document, figure, percent_bar};
use crate::units::{counted, micros};

/// So many kinds have a colour of their own, and the rest share the last.
const COLOURS: usize = 7;
const LONGEST: usize = 10;
const RUNTIME: &str = "ONNX Runtime's own nodes and its overhead";

struct Part {
    /// A workload's line, or another name whose first word is the kind.
    label: String,
    kind: String,
    /// The model's nodes, or how often the layer occurs.
    detail: String,
    us: f64,
}

impl Part {
    fn new(label: String, detail: String, us: f64) -> Self {
        let mut words = label.split(' ');
        let rule = words.next().unwrap_or_default();
        let kind = match words.find_map(|word| word.strip_prefix("kernel=")) {
            Some(kernel) => format!("{rule} {kernel}"),
            None => rule.to_owned(),
        };
        Self {
            label,
            kind,
            detail,
            us,
        }
    }
}

/// The tuned times of a run's built-in workloads, if it has several.
pub(crate) fn of_layers(tasks: &[TaskHistory]) -> Markup {
    let layers = tasks.iter().filter(|task| task.workload.is_builtin());
    let parts = layers.filter_map(|task| {
        let us = task.record.as_ref()?.time_us()?.value() * task.count as f64;
        Some(Part::new(
            task.workload.to_string(),
            counted(task.count as usize, "time"),
            us,
        ))
    });
    let parts: Vec<_> = parts.collect();
    html! {
        @if parts.len() > 1 {
            h2 { "Where the time goes" }
            p.quiet {
                "Each layer's tuned time, as often as it occurs. Their sum is not a model's time: "
                code { "kerntune compare MODEL.onnx --output F.html" } " measures that, step by step."
            }
            (picture(&parts, "In the order of their first use."))
        }
    }
}

/// A row of `compare MODEL.onnx`.
pub struct ModelProfile<'a> {
    /// The model, and its extents if they vary.
    pub name: &'a str,
    /// Its times without and with the provider.
    pub difference: Difference,
    /// The provider's steps.
    pub steps: Vec<StepTime>,
    /// What those leave of a run's time.
    pub rest_us: f64,
}

/// The page of `compare MODEL.onnx`.
pub fn model_page(target: &Target, rows: &[ModelProfile]) -> String {
    let tile = |figure: String, label: &str| html! { div.tile { b { (figure) } span { (label) } } };
    let sections = rows.iter().map(|ModelProfile { name, difference, steps, rest_us }| {
        let (before, after, percent) = (difference.before_us(), difference.after_us(), difference.percent());
        let step = |step: &StepTime| Part::new(step.label.clone(), step.nodes.join(", "), step.micros);
        let mut parts: Vec<_> = steps.iter().map(step).collect();
        parts.push(Part { label: RUNTIME.into(), kind: RUNTIME.into(), detail: "what the steps leave of a run's time".into(), us: *rest_us });
        let interval = percent.low().zip(percent.high());
        let interval = interval.map(|(low, high)| format!("; 95%: {low:+.1} to {high:+.1}"));
        html! {
            h2 { (name) }
            div.tiles {
                (tile(micros(before), "plain ONNX Runtime"))
                (tile(micros(after), "with kerntune"))
                (tile(format!("{:+.1}%", percent.value()), &format!("{}{}", difference.verdict(), interval.unwrap_or_default())))
            }
            h2 { "Where the time goes" }
            (picture(&parts, "The provider's steps as they run, and then the rest."))
        }
    });
    document(html! { p.quiet { (target) } @for section in sections { (section) } }).into_string()
}

fn picture(parts: &[Part], order: &str) -> Markup {
    let total: f64 = parts.iter().map(|part| part.us).sum();
    let mut sums = BTreeMap::<&str, f64>::new();
    for part in parts {
        *sums.entry(&part.kind).or_default() += part.us;
    }
    let mut kinds = Vec::from_iter(sums);
    kinds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let colour = |kind: &str| {
        let rank = kinds.iter().take(COLOURS).position(|known| known.0 == kind);
        format!("k{}", rank.unwrap_or(COLOURS))
    };
    let mut longest = Vec::from_iter(parts);
    longest.sort_by(|a, b| b.us.total_cmp(&a.us));
    let strip = html! {
        div.strip {
            @for part in parts {
                i class=(colour(&part.kind)) style=(format!("flex:{:.2}", 1e3 * part.us / total))
                    title={ (part.label) "\n" (part.detail) "\n" (micros(part.us)) } {}
            }
        }
    };
    let row = |kind: &str, name: Markup, us: f64| {
        html! { span { i class={ "key " (colour(kind)) } {} (name) } span.number { (micros(us)) } (percent_bar(us / total)) }
    };
    let by_kind =
        html! { div.shares { @for &(kind, us) in &kinds { (row(kind, html! { (kind) }, us)) } } };
    let by_part = html! {
        div.shares {
            @for part in longest.iter().take(LONGEST) {
                (row(&part.kind, html! { code { (part.label) } small { (part.detail) } }, part.us))
            }
        }
    };
    html! {
        (figure(&format!("{} in all", micros(total)), &format!("{order} Point at one for its name."), strip))
        div.halves { (figure("By kind", "", by_kind)) (figure("The longest", "", by_part)) }
    }
}

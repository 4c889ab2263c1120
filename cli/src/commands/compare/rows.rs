//! What `compare` prints for each workload.

use kerntune_space::Objective;
use kerntune_tuner::internal::{Difference, Verdict};
use kerntune_tuner::{Failure, TimedBy};
use serde::Serialize;

use crate::error::Result;
use crate::output::{self, metric};
use crate::table::Table;

const HEADINGS: [&str; 6] = [
    "workload",
    ">before",
    ">after",
    ">difference",
    ">95%",
    "verdict",
];

#[derive(Serialize)]
pub(super) struct CompareRow {
    workload: String,
    before_us: Option<f64>,
    after_us: Option<f64>,
    objective: String,
    before: Option<f64>,
    after: Option<f64>,
    diff_percent: Option<f64>,
    diff_low: Option<f64>,
    diff_high: Option<f64>,
    verdict: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    failure: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timed_by: Option<TimedBy>,
}

impl CompareRow {
    pub(super) fn new(
        workload: String,
        compared: &Result<Difference, Failure>,
        timed_by: Option<TimedBy>,
    ) -> Self {
        let difference = compared.as_ref().ok();
        let percent = difference.map(Difference::percent);
        Self {
            workload,
            before_us: difference.map(Difference::before_us),
            after_us: difference.map(Difference::after_us),
            objective: Objective::TIME.to_owned(),
            before: difference.map(Difference::before_us),
            after: difference.map(Difference::after_us),
            diff_percent: percent.map(|percent| percent.value()),
            diff_low: percent.and_then(|percent| percent.low()),
            diff_high: percent.and_then(|percent| percent.high()),
            verdict: difference
                .map_or(Verdict::Unclear, Difference::verdict)
                .to_string(),
            failure: compared.as_ref().err().map(Failure::to_string),
            timed_by,
        }
    }

    /// Says what was compared, which may be no time.
    pub(super) fn of(mut self, objective: &Objective) -> Self {
        if objective.metric() != Objective::TIME {
            (self.before_us, self.after_us, self.timed_by) = (None, None, None);
        }
        Self {
            objective: objective.metric().to_owned(),
            ..self
        }
    }

    pub(super) fn cells(&self) -> [String; 6] {
        let value = |value| metric(&self.objective, value);
        [
            self.workload.clone(),
            self.before.map(value).unwrap_or_default(),
            self.after.map(value).unwrap_or_default(),
            self.diff_percent
                .map(|percent| format!("{percent:+.1}%"))
                .unwrap_or_default(),
            self.diff_low
                .zip(self.diff_high)
                .map(|(low, high)| format!("{low:+.1} to {high:+.1}"))
                .unwrap_or_default(),
            match (&self.failure, self.timed_by) {
                (Some(_), _) => "failed".to_owned(),
                (None, Some(TimedBy::Clock)) => format!("{} (by the clock)", self.verdict),
                (None, _) if self.before_us.is_none() => self
                    .verdict
                    .replace("faster", "better")
                    .replace("slower", "worse"),
                (None, _) => self.verdict.clone(),
            },
        ]
    }
}

pub(super) fn print<'a>(lines: impl Iterator<Item = &'a CompareRow>, markdown: bool) -> Result<()> {
    print_table(&HEADINGS, lines.map(|line| line.cells().into()), markdown)
}

pub(super) fn print_table(
    headings: &[&str],
    mut lines: impl Iterator<Item = Vec<String>>,
    markdown: bool,
) -> Result<()> {
    if !markdown {
        let mut table = Table::new(headings.iter().copied());
        lines.for_each(|cells| table.row(cells));
        return table.print();
    }
    let row = |cells: Vec<String>| output::line(format_args!("| {} |", cells.join(" | ")));
    let name = |heading: &&str| heading.trim_start_matches('>').to_owned();
    let rule = |heading: &&str| {
        if heading.starts_with('>') {
            "--:"
        } else {
            ":--"
        }
        .to_owned()
    };
    row(headings.iter().map(name).collect())?;
    row(headings.iter().map(rule).collect())?;
    lines.try_for_each(|cells| row(cells.iter().map(|cell| as_markdown_text(cell)).collect()))
}

/// Escapes what could end a cell or start any markup, mention or link.
fn as_markdown_text(text: &str) -> String {
    let escape = |letter: char| match letter {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' | '@' | '#' | ':'
        | '_' => format!("\\{letter}"),
        _ if letter.is_control() => " ".to_owned(),
        _ => letter.to_string(),
    };
    text.chars().map(escape).collect()
}

//! Reads WORKLOADS: any mix of lines, files of lines, CSV tables, ONNX models and built-in suites.

mod csv_table;
mod onnx;
mod shard;
pub(crate) mod suites;

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use kerntune_db::Db;
use kerntune_space::{Workload, WorkloadError};
use kerntune_tuner::Replay;

use crate::error::{At, Error, Result};
use crate::output;
use csv_table::Table;
use shard::Shard;

/// The most that a file of lines or a table may hold.
const MOST_TEXT_BYTES: u64 = 64 << 20;

/// A workload, and how many times it occurs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub(crate) workload: Workload,
    pub(crate) count: u32,
}

impl From<Workload> for Entry {
    fn from(workload: Workload) -> Self {
        Self { workload, count: 1 }
    }
}

/// Which rules a command accepts. Any other is taken for a mistyped one.
#[derive(Clone, Copy)]
pub(crate) enum Rules<'a> {
    BuiltIn,
    /// The built-in ones, and users' rules that have a record here.
    In(&'a Db),
    /// Any at all, because the flags define it.
    Any,
}

impl Rules<'_> {
    fn parse(self, line: &str) -> Result<Workload, WorkloadError> {
        let mut parsed = line.parse::<Workload>();
        if let Err(WorkloadError::UnknownRule { hint, .. }) = &mut parsed
            && !hint.ends_with('?')
        {
            hint.push_str(". For a rule of your own, give `tune` its --knob and --run");
        }
        match (&parsed, self) {
            (Err(WorkloadError::UnknownRule { .. }), Self::Any) => Workload::custom(line),
            (Err(WorkloadError::UnknownRule { rule, .. }), Self::In(db))
                if db.records().any(|record| record.workload().rule() == rule) =>
            {
                Workload::custom(line)
            }
            _ => parsed,
        }
    }
}

#[derive(clap::Args, Clone)]
pub(crate) struct WorkloadArgs {
    /// Workload lines, files of them (- is standard input), CSV tables, ONNX models, or built-in suites such as mobilenet_v2
    #[arg(value_name = "WORKLOADS", required = true)]
    sources: Vec<OsString>,
    /// Take only part I (from 0) of N parts of about equal cost
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Leave out the workloads that this log has finished. May repeat
    #[arg(long, value_name = "LOG")]
    skip: Vec<PathBuf>,
    /// The rule of a CSV table's rows that name none
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    model: onnx::ModelFlags,
}

impl From<Vec<OsString>> for WorkloadArgs {
    fn from(sources: Vec<OsString>) -> Self {
        Self {
            sources,
            shard: None,
            skip: Vec::new(),
            rule: None,
            model: onnx::ModelFlags::default(),
        }
    }
}

impl WorkloadArgs {
    /// Each distinct workload, in the order of first appearance. Only --shard and --skip can leave none.
    pub(crate) fn read(&self, rules: Rules) -> Result<Vec<Entry>> {
        let mut entries: Vec<Entry> = Vec::new();
        let mut places = HashMap::new();
        for source in rejoin_lines(&self.sources) {
            for entry in (Reader { args: self, rules }).source(&source)? {
                let place = *places
                    .entry(entry.workload.clone())
                    .or_insert(entries.len());
                match entries.get_mut(place) {
                    Some(known) => known.count = known.count.saturating_add(entry.count),
                    None => entries.push(entry),
                }
            }
        }
        if entries.is_empty() {
            return Err(Error::new("the input holds no workload"));
        }
        let is_model = |source: &OsString| has_extension(&source.to_string_lossy(), "onnx");
        if self.model != onnx::ModelFlags::default() && !self.sources.iter().any(is_model) {
            output::warn("--dim and --layout change only ONNX models, and none is given");
        }
        if let Some(shard) = self.shard {
            let all = output::counted(entries.len(), "workload");
            entries = shard.take(entries);
            output::note(format_args!("shard {shard} has {} of {all}", entries.len()));
        }
        for path in &self.skip {
            let (log, before) = (Replay::open(path)?, entries.len());
            let finished: HashSet<_> = log
                .records()
                .map(|record| record.workload().key())
                .collect();
            entries.retain(|entry| !finished.contains(entry.workload.key()));
            if let Some(record) = log.records().next() {
                let skipped = output::counted(before - entries.len(), "workload");
                output::note(format_args!(
                    "skipped {skipped} that {} finished on {}",
                    path.display(),
                    record.target()
                ));
            }
        }
        Ok(entries)
    }

    /// The arguments as they were typed.
    pub(crate) fn sources(&self) -> &[OsString] {
        &self.sources
    }

    /// The workload of a command that takes just one.
    pub(crate) fn read_one(&self, rules: Rules) -> Result<Workload> {
        match &self.read(rules)?[..] {
            [entry] => Ok(entry.workload.clone()),
            entries => Err(Error::new(format_args!(
                "this command takes one workload, not {}",
                entries.len()
            ))),
        }
    }
}

/// Puts a line back together that was typed without quotes, and so reached us as several words.
fn rejoin_lines(arguments: &[OsString]) -> Vec<OsString> {
    let mut sources: Vec<OsString> = Vec::new();
    for argument in arguments {
        let text = argument.to_string_lossy();
        let is_pair = text
            .split_whitespace()
            .next()
            .is_some_and(|word| word.contains('='));
        match sources.last_mut() {
            Some(line) if is_pair && !Path::new(argument).exists() => line.push(format!(" {text}")),
            _ => sources.push(argument.clone()),
        }
    }
    sources
}

struct Reader<'a> {
    args: &'a WorkloadArgs,
    rules: Rules<'a>,
}

impl Reader<'_> {
    fn source(&self, source: &OsString) -> Result<Vec<Entry>> {
        let (path, text) = (Path::new(source), source.to_string_lossy());
        if text == "-" {
            return self.file(io::stdin(), "standard input");
        }
        if path.exists() && !path.is_dir() {
            if has_extension(&text, "onnx") {
                return onnx::read(path, &self.args.model);
            }
            return self.file(File::open(path).at(&text)?, &text);
        }
        if let Some(suite) = suites::find(&text) {
            return self.lines(suite, &text);
        }
        let is_one_word = !text.trim().contains(char::is_whitespace);
        let is_file_name =
            !text.contains('=') && text.contains(['/', '.']) && !text.starts_with("meta_schedule.");
        if text.contains('\n') {
            self.lines(&text, "the argument")
        } else if path.is_dir() && !matches!(self.rules, Rules::Any) {
            Err(Error::new(format_args!(
                "{text} is a folder, not a file of workloads"
            )))
        } else if is_file_name {
            Err(Error::new(format_args!("{text}: no such file")))
        } else {
            match self.rules.parse(without_comment(&text)) {
                Err(WorkloadError::UnknownRule { .. }) if is_one_word => Err(unknown_name(&text)),
                parsed => Ok(vec![
                    parsed.at(format_args!("`{}`", excerpt(&text)))?.into(),
                ]),
            }
        }
    }

    fn file(&self, file: impl Read, name: &str) -> Result<Vec<Entry>> {
        let text = crate::text::read(file, MOST_TEXT_BYTES).at(name)?;
        if text.contains('\0') {
            return Err(Error::new(format_args!(
                "{name} is not text; save it as workload lines or CSV, or name a model *.onnx"
            )));
        }
        // The comments of a file of lines may look like headings.
        let first = text
            .lines()
            .map(without_comment)
            .find(|line| !line.is_empty())
            .unwrap_or_default();
        if first.contains('=') && Workload::custom(first).is_ok() {
            return self.lines(&text, name);
        }
        match Table::find(&text) {
            Some(table) => table.read(name, self.args.rule.as_deref(), self.rules),
            None if has_extension(name, "csv") || has_extension(name, "tsv") => {
                Err(Error::new(format_args!(
                    "{name} has no row of headings; it needs `rule` and `shape`, `workload`, or H W KH KW PH PW S D G"
                )))
            }
            None => self.lines(&text, name),
        }
    }

    fn lines(&self, text: &str, name: &str) -> Result<Vec<Entry>> {
        let lines = (1..)
            .zip(text.lines().map(without_comment))
            .filter(|(_, line)| !line.is_empty());
        lines
            .map(|(number, line)| {
                self.rules
                    .parse(line)
                    .map(Entry::from)
                    .at(format_args!("{name}: line {number}"))
            })
            .collect()
    }
}

fn has_extension(name: &str, extension: &str) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn unknown_name(name: &str) -> Error {
    let hint = match suites::nearest(name) {
        Some(suite) => format!("did you mean `{suite}`?"),
        None => format!(
            "the suites are {}",
            suites::all()
                .map(|(name, _)| name)
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    Error::new(format_args!(
        "`{}` is no file, built-in suite or known rule; {hint}",
        excerpt(name)
    ))
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

/// The start of a user's text, for a message.
fn excerpt(text: &str) -> std::borrow::Cow<'_, str> {
    console::truncate_str(text, 120, "…")
}

//! Finds out what each source of workloads is, and reads it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use kerntune_graph::{Graph, Options, lower, read_onnx};
use kerntune_space::internal::read_text;
use kerntune_space::{Workload, WorkloadError};

use super::entry::{Entry, merged};
use super::error::ListError;
use super::rules::Rules;
use super::suites;
use super::table::Table;

/// The most that a file of lines or a table may hold.
const MOST_BYTES: u64 = 64 << 20;

/// What the user should hear of a source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Something was given and not used.
    Warning(String),
    /// How it was read.
    Note(String),
}

/// Reads lines, files of lines (`-` is standard input), CSV tables, ONNX models and suites.
pub struct ListReader<'a> {
    /// Which rules the sources may name.
    pub rules: Rules<'a>,
    /// The rule of a table's rows that name none.
    pub rule: Option<&'a str>,
    /// What a model leaves open, if the user has said any of it.
    pub model: Option<Options>,
    /// Grows as sources are read, also where one is then refused.
    pub notices: Vec<Notice>,
    /// Grows likewise: the name of each model of which the provider takes something, and those stretches.
    pub stretches: Vec<(String, Vec<Graph>)>,
}

impl ListReader<'_> {
    /// Each distinct workload, in the order of first appearance. There is at least one.
    pub fn read(&mut self, sources: &[OsString]) -> Result<Vec<Entry>, ListError> {
        let mut all = Vec::new();
        for source in rejoin_lines(sources) {
            all.extend(self.source(&source)?);
        }
        let is_model = |source: &OsString| has_extension(&source.to_string_lossy(), "onnx");
        if self.model.is_some() && !sources.iter().any(is_model) {
            let warning = "--dim and --layout change only ONNX models, and none is given";
            self.notices.push(Notice::Warning(warning.into()));
        }
        match all.is_empty() {
            true => Err(ListError::Empty),
            false => Ok(merged(all)),
        }
    }

    fn source(&mut self, source: &OsString) -> Result<Vec<Entry>, ListError> {
        let (path, text) = (Path::new(source), source.to_string_lossy());
        if text == "-" {
            return self.file(Ok(io::stdin()), "standard input");
        }
        if path.exists() && !path.is_dir() {
            return match has_extension(&text, "onnx") {
                true => self.layers(path, &text),
                false => self.file(File::open(path), &text),
            };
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
            Err(ListError::Folder(text.into()))
        } else if is_file_name {
            Err(ListError::NoFile(text.into()))
        } else {
            match self.rules.parse(without_comment(&text)) {
                Ok(workload) => Ok(vec![workload.into()]),
                Err(WorkloadError::UnknownRule { .. }) if is_one_word => {
                    Err(ListError::UnknownName(excerpt(&text), suites::hint(&text)))
                }
                Err(error) => Err(ListError::Argument(excerpt(&text), error)),
            }
        }
    }

    fn layers(&mut self, path: &Path, name: &str) -> Result<Vec<Entry>, ListError> {
        let lowering = lower(&read_onnx(path)?, &self.model.clone().unwrap_or_default());
        let warnings = lowering.warnings().iter();
        let warnings = warnings.map(|warning| Notice::Warning(format!("{name}: {warning}")));
        let coverage = Notice::Note(format!("{name}: {}", lowering.coverage()));
        self.notices.extend(warnings.chain([coverage]));
        if lowering.layers().is_empty() {
            return Err(match lowering.coverage().missing_dims() {
                Some(wanted) => ListError::NoShape(name.into(), wanted),
                None => ListError::NoLayer(name.into()),
            });
        }
        if !lowering.stretches().is_empty() {
            self.stretches
                .push((name.into(), lowering.stretches().to_vec()));
        }
        let entries = lowering.layers().iter().map(|layer| Entry {
            workload: layer.workload().clone(),
            count: layer.count(),
        });
        Ok(entries.collect())
    }

    fn file(&mut self, file: io::Result<impl Read>, name: &str) -> Result<Vec<Entry>, ListError> {
        let text = (file.map_err(Into::into))
            .and_then(|file| read_text(file, MOST_BYTES))
            .map_err(|error| ListError::File(name.into(), error))?;
        // The comments of a file of lines may look like headings.
        let mut lines = text.lines().map(without_comment);
        let first = lines.find(|line| !line.is_empty()).unwrap_or_default();
        if first.contains('=') && Workload::custom(first).is_ok() {
            return self.lines(&text, name);
        }
        let is_named_as_table = has_extension(name, "csv") || has_extension(name, "tsv");
        let Some(table) = Table::find(&text, is_named_as_table || self.rule.is_some()) else {
            return match is_named_as_table {
                true => Err(ListError::NoHeadings(name.into())),
                false => self.lines(&text, name),
            };
        };
        let (entries, ignored) = table
            .read(self.rule, self.rules)
            .map_err(|(line, fault)| ListError::Line(name.into(), line, fault))?;
        if !ignored.is_empty() {
            let ignored = ignored.join("`, `");
            let warning = format!("{name}: ignored the columns that name no key: `{ignored}`");
            self.notices.push(Notice::Warning(warning));
        }
        Ok(entries)
    }

    fn lines(&self, text: &str, name: &str) -> Result<Vec<Entry>, ListError> {
        let lines = (1..).zip(text.lines().map(without_comment));
        let entry = |(number, line)| match self.rules.parse(line) {
            Ok(workload) => Ok(workload.into()),
            Err(error) => Err(ListError::Line(name.into(), number, error.into())),
        };
        lines
            .filter(|(_, line)| !line.is_empty())
            .map(entry)
            .collect()
    }
}

/// Puts a line back together that was typed without quotes, and so reached us as several words.
fn rejoin_lines(arguments: &[OsString]) -> Vec<OsString> {
    let mut sources: Vec<OsString> = Vec::new();
    for argument in arguments {
        let text = argument.to_string_lossy();
        let first_word = text.split_whitespace().next();
        let is_pair = first_word.is_some_and(|word| word.contains('='));
        match sources.last_mut() {
            Some(line) if is_pair && !Path::new(argument).exists() => line.push(format!(" {text}")),
            _ => sources.push(argument.clone()),
        }
    }
    sources
}

fn has_extension(name: &str, extension: &str) -> bool {
    Path::new(name)
        .extension()
        .is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

fn without_comment(line: &str) -> &str {
    line.split('#').next().unwrap_or_default().trim()
}

/// The start of a user's text, for a message.
fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

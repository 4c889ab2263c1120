//! WORKLOADS, and the flags that say how to read them and which to take.

use std::ffi::OsString;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use clap::ValueEnum;
use kerntune_graph::{Graph, Options};
pub(crate) use kerntune_measure::internal::{Entry, Rules};
use kerntune_measure::internal::{ListReader, Notice, Shard, without_finished};
use kerntune_space::{Layout, Workload};
use kerntune_tuner::Replay;

use crate::error::{Error, Result};
use crate::output;

/// Each model's name, and the stretches that the provider takes of it.
pub(crate) type Models = Vec<(String, Vec<Graph>)>;

#[derive(clap::Args, Clone)]
pub(crate) struct WorkloadArgs {
    /// ONNX models; lines with a rule (a kind of kernel) and its sizes, such as 'nn:matmul shape=128x384 n=1536'; files of lines (- is standard input); CSV tables; built-in suites such as mobilenet_v2; or a job (.toml or .ron)
    #[arg(value_name = "WORKLOADS", required = true)]
    pub(crate) sources: Vec<OsString>,
    /// Take only part I (from 0) of N parts of about equal cost
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Leave out the workloads that this log has finished. May repeat
    #[arg(long, value_name = "LOG")]
    pub(crate) skip: Vec<PathBuf>,
    /// The rule of a CSV table's rows that name none
    #[arg(long, value_name = "NAME")]
    rule: Option<String>,
    #[command(flatten)]
    model: ModelFlags,
}

impl From<Vec<OsString>> for WorkloadArgs {
    fn from(sources: Vec<OsString>) -> Self {
        Self {
            sources,
            shard: None,
            skip: Vec::new(),
            rule: None,
            model: ModelFlags::default(),
        }
    }
}

impl WorkloadArgs {
    /// Each distinct workload, in the order of first appearance. Only --shard and --skip can leave none.
    pub(crate) fn read(&self, rules: Rules) -> Result<Vec<Entry>> {
        Ok(self.read_with_models(rules)?.0)
    }

    /// The same, and the models among them. A part of a list has none.
    pub(crate) fn read_with_models(&self, rules: Rules) -> Result<(Vec<Entry>, Models)> {
        let mut reader = ListReader {
            rules,
            rule: self.rule(),
            model: (self.model != ModelFlags::default()).then(|| self.model.options()),
            notices: Vec::new(),
            stretches: Vec::new(),
        };
        let entries = reader.read(&self.sources);
        for notice in reader.notices {
            match notice {
                Notice::Warning(text) => output::warn(text),
                Notice::Note(text) => output::note(text),
            }
        }
        let mut entries = entries?;
        if let Some(shard) = self.shard {
            let all = output::counted(entries.len(), "workload");
            entries = shard.take(entries);
            reader.stretches.clear();
            output::note(format_args!("shard {shard} has {} of {all}", entries.len()));
        }
        for path in &self.skip {
            let (log, before) = (Replay::open(path)?, entries.len());
            entries = without_finished(entries, &log);
            if let Some(record) = log.records().next() {
                let skipped = output::counted(before - entries.len(), "workload");
                output::note(format_args!(
                    "skipped {skipped} that {} finished on {}",
                    path.display(),
                    record.target()
                ));
            }
        }
        Ok((entries, reader.stretches))
    }

    pub(crate) fn rule(&self) -> Option<&str> {
        self.rule.as_deref()
    }

    /// Each `--dim`, with its least and its greatest extent.
    pub(crate) fn dims(&self) -> impl Iterator<Item = (&str, [u32; 2])> {
        (self.model.dims.iter())
            .map(|(name, extents)| (name.as_str(), [*extents.start(), *extents.end()]))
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

#[derive(clap::Args, Clone, Default, PartialEq)]
struct ModelFlags {
    /// Give a symbolic extent of an ONNX model a value or a range, such as batch=1 or batch=1..8. May repeat
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dim)]
    dims: Vec<(String, RangeInclusive<u32>)>,
    /// The layout to tune an ONNX model for
    #[arg(long, value_enum, default_value_t, ignore_case = true)]
    layout: ModelLayout,
}

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
enum ModelLayout {
    #[default]
    Nhwc,
    Nchw,
}

fn dim(text: &str) -> Result<(String, RangeInclusive<u32>), &'static str> {
    let read = || {
        let (name, extents) = text.rsplit_once('=')?;
        let (least, greatest) = extents.split_once("..").unwrap_or((extents, extents));
        let (least, greatest) = (least.trim().parse().ok()?, greatest.trim().parse().ok()?);
        (1..=greatest)
            .contains(&least)
            .then(|| (name.trim().to_owned(), least..=greatest))
    };
    read().ok_or("write a name and a positive whole number or range, such as batch=1 or batch=1..8")
}

impl ModelFlags {
    fn options(&self) -> Options {
        let options = Options::default().layout(match self.layout {
            ModelLayout::Nhwc => Layout::Nhwc,
            ModelLayout::Nchw => Layout::Nchw,
        });
        (self.dims.iter()).fold(options, |options, (name, extents)| {
            options.dim_range(name, extents.clone())
        })
    }
}

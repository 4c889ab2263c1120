//! The workloads of an ONNX model, and the flags that settle what the model leaves open.

use std::path::Path;

use clap::ValueEnum;
use kerntune_graph::{Options, lower, read_onnx};
use kerntune_space::Layout;

use super::Entry;
use crate::error::{Error, Result};
use crate::output;

#[derive(clap::Args, Clone, Default, PartialEq)]
pub(crate) struct ModelFlags {
    /// Fix a symbolic extent of an ONNX model, such as batch=1. May repeat
    #[arg(long = "dim", value_name = "NAME=N", value_parser = dim)]
    dims: Vec<(String, u32)>,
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

fn dim(text: &str) -> Result<(String, u32), &'static str> {
    match text
        .rsplit_once('=')
        .map(|(name, extent)| (name.trim(), extent.trim().parse()))
    {
        Some((name, Ok(extent @ 1..))) => Ok((name.to_owned(), extent)),
        _ => Err("write a name and a positive whole number, such as batch=1"),
    }
}

impl ModelFlags {
    fn options(&self) -> Options {
        let options = Options::default().layout(match self.layout {
            ModelLayout::Nhwc => Layout::Nhwc,
            ModelLayout::Nchw => Layout::Nchw,
        });
        (self.dims.iter()).fold(options, |options, (name, extent)| {
            options.dim(name, *extent)
        })
    }
}

/// The workload of each layer. The other nodes are listed on standard error.
pub(super) fn read(path: &Path, flags: &ModelFlags) -> Result<Vec<Entry>> {
    let (name, lowering) = (path.display(), lower(&read_onnx(path)?, &flags.options()));
    for warning in lowering.warnings() {
        output::warn(format_args!("{name}: {warning}"));
    }
    output::note(format_args!("{name}: {}", lowering.coverage()));
    if lowering.layers().is_empty() {
        return Err(Error::new(format_args!(
            "{name} has no node that can be tuned"
        )));
    }
    let entries = lowering.layers().iter().map(|layer| Entry {
        workload: layer.workload().clone(),
        count: layer.count(),
    });
    Ok(entries.collect())
}

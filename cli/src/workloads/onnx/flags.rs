//! What the user settles about a model: its symbolic extents, and the layout to tune for.

use std::collections::BTreeSet;
use std::path::Path;

use clap::ValueEnum;
use kerntune_space::Layout;

use super::model::{Declared, Extent, Graph};
use super::tensor::{Known, Tensor};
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

/// What `--dim` calls an extent that is not fixed. One with no name goes by its tensor and axis.
fn symbol(declared: &Declared, axis: usize, extent: &Extent) -> String {
    match extent {
        Extent::Symbol(name) => name.clone(),
        _ => format!("{}.{axis}", declared.name),
    }
}

impl ModelFlags {
    pub(super) fn layout(&self) -> Layout {
        match self.layout {
            ModelLayout::Nhwc => Layout::Nhwc,
            ModelLayout::Nchw => Layout::Nchw,
        }
    }

    pub(super) fn resolve(&self, declared: &Declared) -> Known<Tensor> {
        let extents = declared
            .shape
            .as_ref()
            .ok_or_else(|| format!("the model gives no shape for `{}`", declared.name))?;
        let (mut shape, mut free) = (Vec::new(), Vec::new());
        for (axis, extent) in extents.iter().enumerate() {
            let name = symbol(declared, axis, extent);
            match (extent, self.dims.iter().rfind(|(given, _)| *given == name)) {
                (Extent::Fixed(fixed), _) => shape.push(*fixed),
                (_, Some((_, given))) => shape.push((*given).into()),
                (_, None) => free.push(format!("--dim {name}=N")),
            }
        }
        if !free.is_empty() {
            return Err(format!(
                "the shape of `{}` is symbolic; give {}",
                declared.name,
                free.join(" ")
            ));
        }
        Tensor::new(declared.element, shape)
    }

    pub(super) fn warn_of_unused_dims(&self, graph: &Graph, path: &Path) {
        let mut symbols = BTreeSet::new();
        for declared in graph.inputs.iter().chain(&graph.inner) {
            let extents = declared.shape.iter().flatten().enumerate();
            let free = extents.filter(|(_, extent)| !matches!(extent, Extent::Fixed(_)));
            symbols.extend(free.map(|(axis, extent)| symbol(declared, axis, extent)));
        }
        for (name, _) in self.dims.iter().filter(|(name, _)| !symbols.contains(name)) {
            output::warn(format_args!(
                "{} has no symbolic extent named `{name}`",
                path.display()
            ));
        }
    }
}

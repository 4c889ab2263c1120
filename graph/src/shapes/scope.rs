//! The tensors that are known so far, and the extents that the user gave.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

use super::tensor::{Int, Known, Tensor};
use crate::graph::{Declared, Extent};
use crate::options::Options;

/// Stands in each reason that an extent from the user would remove.
pub(crate) const GIVE_DIM: &str = "give --dim";

pub(crate) struct Scope<'a> {
    pub(crate) tensors: HashMap<&'a str, Known<Tensor>>,
    /// The version of ONNX's own operator set.
    pub(crate) opset: u32,
    /// Whether an input's shape is unknown.
    pub(super) has_free_input: bool,
    options: &'a Options,
    /// The names among the user's extents that the model has.
    used: RefCell<BTreeSet<String>>,
}

impl<'a> Scope<'a> {
    pub(super) fn new(options: &'a Options, opset: u32) -> Self {
        Self {
            opset,
            tensors: HashMap::new(),
            has_free_input: false,
            options,
            used: RefCell::default(),
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Tensor> {
        self.tensors.get(name)?.as_ref().ok()
    }

    /// What the user gave for a symbolic extent.
    pub(super) fn dim(&self, name: &str) -> Option<Int> {
        let (name, &(extent, _)) = self.options.dims.get_key_value(name)?;
        self.used.borrow_mut().insert(name.clone());
        Some(extent.into())
    }

    pub(crate) fn unused_dims(&self) -> impl Iterator<Item = &'a String> {
        (self.options.dims.keys()).filter(|name| !self.used.borrow().contains(name.as_str()))
    }

    /// A tensor as the model states it, with the user's extents filled in.
    pub(super) fn resolve(&self, declared: &Declared) -> Known<Tensor> {
        let extents = (declared.shape.as_ref())
            .ok_or_else(|| format!("the model gives no shape for `{}`", declared.name))?;
        // Messages name each free axis, so the rank is checked first.
        Tensor::new(declared.element, vec![1; extents.len()])?;
        let (mut shape, mut free) = (Vec::new(), Vec::new());
        for (axis, extent) in extents.iter().enumerate() {
            let name = match extent {
                &Extent::Fixed(fixed) => {
                    shape.push(fixed.into());
                    continue;
                }
                Extent::Symbol(name) => name.clone(),
                Extent::Unnamed => format!("{}.{axis}", declared.name),
            };
            match self.dim(&name) {
                Some(given) => shape.push(given),
                None => free.push(format!("{name}=N")),
            }
        }
        if !free.is_empty() {
            return Err(format!(
                "the shape of `{}` is symbolic; {GIVE_DIM} {}",
                declared.name,
                free.join(" --dim ")
            )
            .into());
        }
        Tensor::new(declared.element, shape)
    }
}

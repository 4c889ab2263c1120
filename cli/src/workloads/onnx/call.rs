//! A node together with what is known of its inputs.

use std::collections::HashMap;

use super::model::Node;
use super::tensor::{Int, Known, Tensor, axis_of};

pub(super) type Tensors<'a> = HashMap<&'a str, Known<Tensor>>;

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub(super) node: &'a Node,
    pub(super) tensors: &'a Tensors<'a>,
}

/// A sliding window along one spatial axis.
pub(super) struct Window {
    pub(super) kernel: Int,
    pub(super) stride: Int,
    pub(super) dilation: Int,
    pub(super) before: Int,
    pub(super) after: Int,
}

impl Window {
    pub(super) fn span(&self) -> Int {
        (self.kernel - 1) * self.dilation + 1
    }
}

impl<'a> Call<'a> {
    pub(super) fn has_input(self, at: usize) -> bool {
        self.node
            .inputs
            .get(at)
            .is_some_and(|name| !name.is_empty())
    }

    pub(super) fn input(self, at: usize) -> Known<&'a Tensor> {
        match self
            .node
            .inputs
            .get(at)
            .and_then(|name| self.tensors.get(name.as_str()))
        {
            Some(known) => known.as_ref().map_err(String::clone),
            None => Err(self.fault(&format!("nothing produces its input {at}"))),
        }
    }

    pub(super) fn inputs(self) -> Known<Vec<&'a Tensor>> {
        (0..self.node.inputs.len().max(1))
            .map(|at| self.input(at))
            .collect()
    }

    /// A reason that starts at this node.
    pub(super) fn fault(self, cause: &str) -> String {
        format!("{} `{}`: {cause}", self.node.op, self.node.name)
    }

    pub(super) fn int(self, name: &str, default: Int) -> Int {
        self.attribute(name)
            .and_then(|ints| ints.first().copied())
            .unwrap_or(default)
    }

    pub(super) fn attribute(self, name: &str) -> Option<&'a [Int]> {
        Some(&self.node.attributes.get(name)?.ints)
    }

    pub(super) fn text(self, name: &str) -> &'a str {
        self.node
            .attributes
            .get(name)
            .map_or("", |attribute| &attribute.text)
    }

    /// Numbers that older operator sets give as the attribute `name`, and newer ones as input `at`.
    pub(super) fn floats(self, name: &str, at: usize) -> Known<Option<Vec<f64>>> {
        if let Some(attribute) = self.node.attributes.get(name) {
            return Ok(Some(
                attribute
                    .ints
                    .iter()
                    .map(|&int| int as f64)
                    .chain(attribute.floats.iter().copied())
                    .collect(),
            ));
        }
        if !self.has_input(at) {
            return Ok(None);
        }
        let values = self.input(at)?.values();
        values.map(|values| Some(values.to_vec())).ok_or_else(|| {
            self.fault(&format!(
                "`{name}` is known only at run time, or is in a missing file"
            ))
        })
    }

    pub(super) fn ints(self, name: &str, at: usize) -> Known<Option<Vec<Int>>> {
        Ok(self
            .floats(name, at)?
            .map(|floats| floats.iter().map(|&float| (float as i64).into()).collect()))
    }

    pub(super) fn required_ints(self, name: &str, at: usize) -> Known<Vec<Int>> {
        self.ints(name, at)?
            .ok_or_else(|| self.fault(&format!("it has no `{name}`")))
    }

    pub(super) fn axes(self, at: usize, rank: usize) -> Known<Option<Vec<usize>>> {
        self.ints("axes", at)?
            .map(|axes| axes.iter().map(|&axis| axis_of(axis, rank)).collect())
            .transpose()
    }

    /// The axes that a `Reduce` operator folds.
    pub(super) fn reduced_axes(self) -> Known<Vec<usize>> {
        let rank = self.input(0)?.rank();
        Ok(match self.axes(1, rank)? {
            Some(axes) if !axes.is_empty() => axes,
            _ if self.int("noop_with_empty_axes", 0) != 0 => Vec::new(),
            _ => (0..rank).collect(),
        })
    }

    /// The weights of a convolution.
    pub(super) fn weights(self) -> Known<&'a Tensor> {
        let weights = self.input(if self.node.op == "QLinearConv" { 3 } else { 1 })?;
        if weights.rank() < 3 {
            Err(self.fault("its weights have no spatial axis"))
        } else {
            Ok(weights)
        }
    }

    /// The windows of a convolution or a pooling, with `auto_pad` worked out.
    pub(super) fn windows(self) -> Known<Vec<Window>> {
        let extents = self.input(0)?.shape().get(2..).unwrap_or_default();
        let kernel = match self.attribute("kernel_shape") {
            Some(kernel) => kernel,
            None => &self.weights()?.shape()[2..],
        };
        let per_axis = |name, repeats, least| match self.attribute(name) {
            None | Some([]) => Ok(vec![least; repeats * extents.len()]),
            Some(values)
                if values.len() == repeats * extents.len()
                    && values.iter().all(|&v| v >= least) =>
            {
                Ok(values.to_vec())
            }
            Some(values) => Err(self.fault(&format!(
                "`{name}` can't be {values:?} for {} spatial axes",
                extents.len()
            ))),
        };
        let (strides, dilations, pads) = (
            per_axis("strides", 1, 1)?,
            per_axis("dilations", 1, 1)?,
            per_axis("pads", 2, 0)?,
        );
        if extents.is_empty()
            || kernel.len() != extents.len()
            || kernel.iter().any(|&taps| taps < 1)
        {
            return Err(self.fault(&format!(
                "the kernel {kernel:?} doesn't fit the spatial extents {extents:?}"
            )));
        }
        let window = |(at, &extent): (usize, &Int)| {
            let (kernel, stride, dilation) = (kernel[at], strides[at], dilations[at]);
            let mut window = Window {
                kernel,
                stride,
                dilation,
                before: pads[at],
                after: pads[at + extents.len()],
            };
            let same = ((extent - 1) / stride * stride + window.span() - extent).max(0);
            (window.before, window.after) = match self.text("auto_pad") {
                "" | "NOTSET" => (window.before, window.after),
                "VALID" => (0, 0),
                "SAME_UPPER" => (same / 2, same - same / 2),
                "SAME_LOWER" => (same - same / 2, same / 2),
                other => return Err(self.fault(&format!("`auto_pad` can't be {other}"))),
            };
            Ok(window)
        };
        extents.iter().enumerate().map(window).collect()
    }
}

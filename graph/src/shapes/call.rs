//! A node together with what is known of its inputs, and the form of an operator's shape rule.

use std::rc::Rc;

use super::scope::{GIVE_DIM, Scope};
use super::tensor::{Int, Known, Tensor, axis_of};
use crate::element::ElementType;
use crate::encoding::{QUANTISED, Quantised};
use crate::graph::{Attribute, Node};

/// How an operator's outputs follow from its inputs.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    /// Gives the first output.
    One(fn(Call) -> Known<Tensor>),
    /// Gives the leading outputs.
    Many(fn(Call) -> Known<Vec<Tensor>>),
}

/// Each rule, after the names of its operators. `ms.` stands for the domain `com.microsoft.`.
pub(super) type Rules = &'static [(&'static str, Rule)];

/// In place of an input's position, for a setting that is only ever an attribute.
pub(crate) const NO_INPUT: usize = usize::MAX;

#[derive(Clone, Copy)]
pub(crate) struct Call<'a> {
    pub(crate) node: &'a Node,
    pub(crate) scope: &'a Scope<'a>,
}

impl<'a> Call<'a> {
    /// The operator's name without ONNX Runtime's domain, where a name of ONNX's own means the same.
    pub(crate) fn op(self) -> &'a str {
        let kind = self.kind();
        kind.strip_prefix("com.microsoft.").unwrap_or(kind)
    }

    /// The operator, or for a quantised node the float operator that it computes.
    pub(crate) fn kind(self) -> &'a str {
        match self.node.quantised {
            Some(_) => &self.node.op[QUANTISED.len()..],
            None => &self.node.op,
        }
    }

    /// The encodings of a convolution or a product in 8 bits.
    pub(crate) fn quantised_layer(self) -> Option<&'a Quantised> {
        (self.node.quantised.as_deref())
            .filter(|_| matches!(self.kind(), "Conv" | "Gemm" | "MatMul"))
    }

    pub(crate) fn has_input(self, at: usize) -> bool {
        self.node
            .inputs
            .get(at)
            .is_some_and(|name| !name.is_empty())
    }

    pub(crate) fn input(self, at: usize) -> Known<&'a Tensor> {
        match (self.node.inputs.get(at)).and_then(|name| self.scope.tensors.get(name.as_str())) {
            Some(known) => known.as_ref().map_err(Rc::clone),
            None => Err(self.fault(&format!("nothing produces its input {at}"))),
        }
    }

    pub(super) fn inputs(self) -> Known<Vec<&'a Tensor>> {
        (0..self.node.inputs.len().max(1))
            .map(|at| self.input(at))
            .collect()
    }

    /// The first output, once it has been inferred.
    pub(crate) fn output(self) -> Known<&'a Tensor> {
        match (self.node.outputs.first()).and_then(|name| self.scope.tensors.get(name.as_str())) {
            Some(known) => known.as_ref().map_err(Rc::clone),
            None => Err(self.fault("it has no output")),
        }
    }

    /// A reason that starts at this node.
    pub(crate) fn fault(self, cause: &str) -> Rc<str> {
        format!("{} `{}`: {cause}", self.node.op, self.node.name).into()
    }

    /// The extent of an output's axis that depends on the data, which only the user can give.
    pub(super) fn free_extent(self, axis: usize) -> Known<Int> {
        let name = format!(
            "{}.{axis}",
            self.node.outputs.first().map_or("", String::as_str)
        );
        (self.scope.dim(&name)).ok_or_else(|| {
            self.fault(&format!(
                "its length is known only at run time; {GIVE_DIM} {name}=N"
            ))
        })
    }

    pub(crate) fn attribute(self, name: &str) -> Option<Vec<Int>> {
        match self.node.attributes.get(name)? {
            Attribute::Ints(ints) => Some(ints.iter().map(|&int| int.into()).collect()),
            _ => None,
        }
    }

    pub(crate) fn int(self, name: &str, default: Int) -> Int {
        self.attribute(name)
            .map_or(default, |ints| ints.first().copied().unwrap_or(0))
    }

    pub(crate) fn flag(self, name: &str) -> bool {
        self.int(name, 0) != 0
    }

    pub(crate) fn float(self, name: &str, default: f64) -> f64 {
        let floats = self.floats(name, NO_INPUT).ok().flatten();
        floats.map_or(default, |floats| floats.first().copied().unwrap_or(0.0))
    }

    pub(crate) fn text(self, name: &str) -> &'a str {
        match self.node.attributes.get(name) {
            Some(Attribute::Text(text)) => text,
            _ => "",
        }
    }

    /// The element type that an attribute names. Zero names none.
    pub(super) fn element(self, name: &str) -> Option<ElementType> {
        self.flag(name)
            .then(|| ElementType(self.int(name, 0) as i32))
    }

    /// Numbers that older operator sets give as the attribute `name`, and newer ones as input `at`.
    pub(crate) fn floats(self, name: &str, at: usize) -> Known<Option<Vec<f64>>> {
        Ok(Some(match self.node.attributes.get(name) {
            Some(Attribute::Ints(ints)) => ints.iter().map(|&int| int as f64).collect(),
            Some(Attribute::Floats(floats)) => floats.iter().map(|&float| float.into()).collect(),
            Some(_) => return Err(self.fault(&format!("`{name}` is not a list of numbers"))),
            None if !self.has_input(at) => return Ok(None),
            None => match (self.input(at)?.values(), &self.input(at)?.unreadable) {
                (Some(values), _) => values.to_vec(),
                (None, Some(reason)) => return Err(reason.clone()),
                (None, None) => {
                    return Err(self.fault(&format!("`{name}` is known only at run time")));
                }
            },
        }))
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

    pub(crate) fn required_int(self, name: &str, at: usize) -> Known<Int> {
        match self.required_ints(name, at)?[..] {
            [one] => Ok(one),
            _ => Err(self.fault(&format!("`{name}` is not one number"))),
        }
    }

    pub(crate) fn axes(self, at: usize, rank: usize) -> Known<Option<Vec<usize>>> {
        self.ints("axes", at)?
            .map(|axes| axes.iter().map(|&axis| axis_of(axis, rank)).collect())
            .transpose()
    }

    pub(super) fn broadcast(self, a: &[Int], b: &[Int]) -> Known<Vec<Int>> {
        let rank = a.len().max(b.len());
        let extent = |shape: &[Int], at: usize| {
            (at + shape.len())
                .checked_sub(rank)
                .map_or(1, |at| shape[at])
        };
        let both = |at| match (extent(a, at), extent(b, at)) {
            (1, extent) | (extent, 1) => Ok(extent),
            (extent, other) if extent == other => Ok(extent),
            _ => Err(self.fault(&format!("the shapes {a:?} and {b:?} don't broadcast"))),
        };
        (0..rank).map(both).collect()
    }
}

//! Layer norm and RMS norm over the last axis. The scale and the bias that follow are fused as any layer's are.

use super::replacement::Replacement;
use crate::facts::Facts;
use crate::graph::Attribute;

/// `root` is the `Sqrt` of the mean square plus epsilon.
pub(super) fn around(facts: &Facts, root: usize) -> Option<Replacement> {
    let mut parts = Parts {
        facts,
        nodes: vec![root],
    };
    let root = &facts.graph.nodes[root];
    let sum = parts.source(root.inputs.first()?, "Add")?;
    let (mean_square, epsilon) = facts
        .with_scalar(sum)
        .filter(|(_, epsilon)| (0.0..f64::INFINITY).contains(epsilon))?;
    let squares = parts.mean(mean_square)?;
    let squared = match &parts
        .source(squares, "Pow")
        .or_else(|| parts.source(squares, "Mul"))?[..]
    {
        [base, power]
            if facts.scalar(power, base) == Some(2.0)
                && facts.made_by(squares, "Pow").is_some() =>
        {
            base
        }
        [a, b] if a == b && facts.made_by(squares, "Mul").is_some() => a,
        _ => return None,
    };
    let divided = parts.divided_by(root.outputs.first()?)?;

    // Exporters may take the mean off twice, once for each use.
    let mut centred = Parts {
        facts,
        nodes: Vec::new(),
    };
    let (op, input) = match (centred.uncentred(squared), centred.uncentred(divided)) {
        (Some(input), Some(other)) if input == other => {
            parts.nodes.extend(centred.nodes);
            ("LayerNormalization", input)
        }
        _ if facts.uncast(squared) == facts.uncast(divided) => ("RMSNormalization", divided),
        _ => return None,
    };
    Some(Replacement {
        nodes: parts.nodes,
        op,
        inputs: vec![input.clone()],
        attributes: vec![("epsilon", Attribute::Floats(vec![epsilon as f32]))],
    })
}

/// The nodes of a pattern so far.
struct Parts<'a> {
    facts: &'a Facts<'a>,
    nodes: Vec<usize>,
}

impl<'a> Parts<'a> {
    /// The inputs of the `op` that makes this tensor. Casts that change nothing are taken along.
    fn source(&mut self, mut name: &'a str, op: &str) -> Option<&'a Vec<String>> {
        let node = self.facts.made_by(self.facts.uncast(name), op)?;
        while name != self.facts.uncast(name) {
            let cast = self.facts.producer(name)?;
            self.nodes.push(cast);
            name = &self.facts.graph.nodes[cast].inputs[0];
        }
        self.nodes.push(node);
        Some(&self.facts.graph.nodes[node].inputs)
    }

    /// The tensor of whose last axis this is the mean.
    fn mean(&mut self, name: &'a str) -> Option<&'a String> {
        let input = self.source(name, "ReduceMean")?.first()?;
        let call = self.facts.call(*self.nodes.last()?);
        let is_fixed = call
            .node
            .inputs
            .get(1)
            .is_none_or(|axes| self.facts.is_constant(axes));
        let &[axis] = &call.floats("axes", 1).ok()??[..] else {
            return None;
        };
        (is_fixed && self.facts.is_last_axis(axis as i128, input) && call.int("keepdims", 1) != 0)
            .then_some(input)
    }

    /// The tensor that is this one plus its mean.
    fn uncentred(&mut self, name: &'a str) -> Option<&'a String> {
        let [input, mean] = &self.source(name, "Sub")?[..] else {
            return None;
        };
        (self.mean(mean)? == input).then_some(input)
    }

    /// The tensor that is divided by this one, or multiplied by its reciprocal.
    fn divided_by(&mut self, root: &'a str) -> Option<&'a String> {
        let (at, node) = self.facts.sole_reader(root)?;
        self.nodes.push(at);
        match (node.op.as_str(), &node.inputs[..]) {
            ("Reciprocal", _) => {}
            ("Div", [one, _]) if self.facts.scalar(one, root) == Some(1.0) => {}
            ("Div", [divided, divisor]) if divisor == root => return Some(divided),
            _ => return None,
        }
        let reciprocal = node.outputs.first()?;
        let (at, product) = self
            .facts
            .sole_reader(reciprocal)
            .filter(|(_, node)| node.op == "Mul")?;
        self.nodes.push(at);
        product.inputs.iter().find(|name| *name != reciprocal)
    }
}

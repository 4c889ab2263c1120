//! The account of which nodes are in a layer.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::printable;
use crate::graph::Node;
use crate::shapes::{ATTENTION, Call, GIVE_DIM, Int, Known, operands, weights};

/// How many of the nodes that were skipped for one reason are named.
const MAX_NAMES: usize = 3;
/// A reason quotes the model's names, which may be very long.
const MAX_REASON_BYTES: usize = 1000;

/// How many nodes the layers cover, and why the others are left. It prints as a few lines.
///
/// Nodes that compute only constants are not counted.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    covered: usize,
    total: usize,
    /// By operator and reason.
    skipped: BTreeMap<(String, String), Names>,
    without_rule: BTreeMap<String, usize>,
    /// The nodes and the multiply-adds that the provider leaves, and those that it takes.
    shares: [(usize, f64); 2],
    /// What it leaves, by operator.
    left: BTreeMap<String, Names>,
}

/// How many nodes there are, and the first few names.
#[derive(Clone, Debug, Default)]
struct Names(usize, Vec<String>);

impl Names {
    fn add(&mut self, node: &Node) {
        self.0 += 1;
        if self.1.len() < MAX_NAMES {
            self.1.push(node.name.clone());
        }
    }

    fn of(&self, op: &str) -> String {
        let more = if self.0 > self.1.len() { ", …" } else { "" };
        printable(&format!("{} {op} ({}{more})", self.0, self.1.join(", ")))
    }
}

/// Those of a convolution or a product, in any type. Other operators have next to none.
fn multiply_adds(call: Call) -> Known<Int> {
    let terms = match call.op() {
        // Its two products are about alike.
        ATTENTION => 2 * call.input(1)?.extent(-1)?,
        "Attention" => 2 * call.input(1)?.extent(-2)?,
        op if op.contains("Conv") => weights(call)?.shape()[1..].iter().product(),
        op if op.contains("MatMul") || op.contains("Gemm") => operands(call)?[0].pop().unwrap_or(0),
        _ => 0,
    };
    let pixels = if call.op() == "ConvTranspose" {
        call.input(0)?
    } else {
        call.output()?
    };
    Ok(terms * pixels.count())
}

impl Coverage {
    /// Which extents to give, if a layer was skipped for want of some.
    pub fn missing_dims(&self) -> Option<String> {
        let mut reasons = self.skipped.keys().map(|(_, reason)| reason);
        reasons
            .find(|reason| reason.contains(GIVE_DIM))
            .map(|reason| printable(reason))
    }

    pub(super) fn cover(&mut self, nodes: usize) {
        self.covered += nodes;
        self.total += nodes;
    }

    /// Counts a node that a rule is about, but can't take.
    pub(super) fn skip(&mut self, node: &Node, reason: &str) {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        let key = (node.op.clone(), reason.to_owned());
        self.skipped.entry(key).or_default().add(node);
        self.total += 1;
    }

    /// Counts a node, which stands for `parts`, as the provider's or as left to the runtime.
    pub(super) fn assign<'a>(
        &mut self,
        call: Call,
        parts: impl Iterator<Item = &'a Node>,
        is_claimed: bool,
    ) {
        let (nodes, work) = &mut self.shares[usize::from(is_claimed)];
        *work += multiply_adds(call).unwrap_or(0) as f64;
        for part in parts {
            *nodes += 1;
            if !is_claimed {
                self.left.entry(part.op.clone()).or_default().add(part);
            }
        }
    }

    /// Counts a node that no rule is about.
    pub(super) fn leave(&mut self, node: &Node) {
        *self.without_rule.entry(node.op.clone()).or_default() += 1;
        self.total += 1;
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.total == 1 { "" } else { "s" };
        write!(
            f,
            "a rule covers {} of {} node{plural}",
            self.covered, self.total
        )?;
        for ((op, reason), names) in &self.skipped {
            write!(f, "\n  skipped {}: {}", names.of(op), printable(reason))?;
        }
        if !self.without_rule.is_empty() {
            let ops: Vec<_> = (self.without_rule.iter())
                .map(|(op, count)| format!("{count} {op}"))
                .collect();
            write!(f, "\n  no rule for {}", printable(&ops.join(", ")))?;
        }
        match self.shares {
            [(0, _), (0, _)] => Ok(()),
            // A session knows more of symbolic shapes than a file says, and takes more.
            _ if self.missing_dims().is_some() => Ok(()),
            [_, (0, _)] => write!(
                f,
                "\n  in ONNX Runtime, the provider takes no node of this model"
            ),
            [(0, _), _] => write!(f, "\n  in ONNX Runtime, the provider takes every node"),
            [(left, work_left), (taken, work)] => {
                let percent = (1000.0 * work / (work + work_left).max(1.0)).floor() / 10.0;
                write!(
                    f,
                    "\n  in ONNX Runtime, the provider takes {taken} of {} nodes, with {percent}% of the multiply-adds",
                    taken + left
                )?;
                (self.left.iter())
                    .try_for_each(|(op, names)| write!(f, "\n    it leaves {}", names.of(op)))
            }
        }
    }
}

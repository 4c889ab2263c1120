//! The account of which nodes are in a layer.

use std::collections::BTreeMap;
use std::fmt;

use crate::error::printable;
use crate::graph::Node;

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
    /// By operator and reason: how many there are, and the first few names.
    skipped: BTreeMap<(String, String), (usize, Vec<String>)>,
    without_rule: BTreeMap<String, usize>,
}

impl Coverage {
    pub(super) fn cover(&mut self, nodes: usize) {
        self.covered += nodes;
        self.total += nodes;
    }

    /// Counts a node that a rule is about, but can't take.
    pub(super) fn skip(&mut self, node: &Node, reason: &str) {
        let reason = &reason[..reason.floor_char_boundary(MAX_REASON_BYTES)];
        let (count, names) =
            (self.skipped.entry((node.op.clone(), reason.to_owned()))).or_default();
        *count += 1;
        if names.len() < MAX_NAMES {
            names.push(node.name.clone());
        }
        self.total += 1;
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
        for ((op, reason), (count, names)) in &self.skipped {
            let more = if *count > names.len() { ", …" } else { "" };
            let line = format!(
                "skipped {count} {op} ({}{more}): {reason}",
                names.join(", ")
            );
            write!(f, "\n  {}", printable(&line))?;
        }
        if !self.without_rule.is_empty() {
            let ops: Vec<_> = (self.without_rule.iter())
                .map(|(op, count)| format!("{count} {op}"))
                .collect();
            write!(f, "\n  no rule for {}", printable(&ops.join(", ")))?;
        }
        Ok(())
    }
}

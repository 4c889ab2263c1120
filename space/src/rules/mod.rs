//! The families of operators, and the list of built-in rules.

pub mod attention;
pub mod dense;
mod dense_keys;
pub mod gpu;
pub mod norm;
pub mod quantised;
mod reader;
pub mod reduce;
mod rule;
pub mod window;

use std::ops::Deref;
use std::sync::LazyLock;

use crate::WorkloadError;
use crate::operator::Operator;
use crate::workload::keys::Keys;
use rule::Rule;

/// A built-in operator with all of its extents fixed, by its family.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// Pooling or depthwise convolution.
    Window(window::op::Window),
    /// A reduction, or its gradient.
    Reduce(reduce::op::Reduce),
    /// Dense convolution or matrix product.
    Dense(dense::Dense),
    /// The same in 8 bits.
    Quantised(quantised::Quantised),
    /// Softmax, layer norm or RMS norm.
    Norm(norm::Norm),
    /// Attention.
    Attention(attention::Attention),
}

impl Deref for Op {
    type Target = dyn Operator;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Window(window) => window,
            Self::Reduce(reduce) => reduce,
            Self::Dense(dense) => dense,
            Self::Quantised(layer) => layer,
            Self::Norm(norm) => norm,
            Self::Attention(attention) => attention,
        }
    }
}

pub(crate) static RULES: LazyLock<Vec<BuiltInRule>> = LazyLock::new(|| {
    let mut rules = family(window::keys::RULES, Op::Window);
    rules.extend(family(reduce::keys::RULES, Op::Reduce));
    rules.extend(family(dense_keys::RULES, |layer| match layer {
        dense_keys::Layer::Float(dense) => Op::Dense(dense),
        dense_keys::Layer::Quantised(layer) => Op::Quantised(layer),
    }));
    rules.extend(family(norm::RULES, Op::Norm));
    rules.extend(family(attention::RULES, Op::Attention));
    rules
});

/// A [`Rule`] of any family.
pub(crate) struct BuiltInRule {
    pub(crate) name: &'static str,
    pub(crate) version: u32,
    pub(crate) keys: &'static [&'static str],
    pub(crate) read: Box<Read>,
}

type Read = dyn Fn(&mut Keys<'_>) -> Result<Op, WorkloadError> + Send + Sync;

fn family<T>(rules: &'static [Rule<T>], op: fn(T) -> Op) -> Vec<BuiltInRule> {
    let rules = rules.iter().map(|rule| BuiltInRule {
        name: rule.name,
        version: rule.version,
        keys: rule.keys,
        read: Box::new(move |keys| (rule.read)(keys).map(op)),
    });
    rules.collect()
}

/// Whether a line that starts with this word is of a built-in rule.
pub fn is_builtin_rule(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    let name = word.trim_start_matches("meta_schedule.");
    RULES.iter().any(|rule| rule.name == name)
}

/// The keys of all the built-in rules, with repeats.
pub fn builtin_keys() -> impl Iterator<Item = &'static str> {
    RULES.iter().flat_map(|rule| rule.keys).copied()
}

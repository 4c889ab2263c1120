//! A workload: one line that names a rule and the shape to tune it for.

mod builder;
mod custom;
pub(crate) mod details;
mod error;
mod extents;
pub(crate) mod keys;
pub(crate) mod line;

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub use builder::WorkloadBuilder;
pub use error::WorkloadError;
use keys::{Canonical, End, Keys, Role};
use line::SplitLine;

use crate::hint::hint;
use crate::op::Op;
use crate::rules::{self, BuiltInRule, RULES};
use crate::{Cost, Space, Target, TensorSpec};

/// The rule of a model's layers that run a few rows at a time. It has no kernel of its own, so its
/// records hold their space, as those of a user's rule do.
pub const CHAIN_RULE: &str = "nn:chain";

/// A rule with the shapes and settings to run it on. Equal workloads print as one line.
///
/// ```
/// # use kerntune_space::Workload;
/// let parsed: Workload = "DEPTHWISE_CONV kernel=3 pad=1 stride=1 shape=1x56x56x144".parse()?;
/// let built = Workload::depthwise_conv(&[1, 56, 56, 144], &[3, 3]).pad(&[1]).build()?;
/// assert_eq!(parsed, built);
/// assert_eq!(parsed.to_string(), "depthwise_conv shape=1x56x56x144 kernel=3x3 pad=1");
/// # Ok::<(), kerntune_space::WorkloadError>(())
/// ```
#[derive(Clone)]
pub struct Workload(Arc<Inner>);

struct Inner {
    rule: String,
    line: String,
    key: String,
    family: String,
    canonical: Canonical,
    builtin: Option<Builtin>,
}

struct Builtin {
    rule: &'static BuiltInRule,
    /// The operator at the top of the ranges.
    op: Op,
    /// The operator at their bottom, where there are any.
    least: Option<Op>,
}

impl Workload {
    /// Reads a line whose rule and keys are the user's own. A built-in rule is read as ever.
    ///
    /// The rule and the keys become lower case. Values that are not numbers stay as written.
    pub fn custom(line: &str) -> Result<Self, WorkloadError> {
        Self::any(line::split(line)?)
    }

    fn any(line: SplitLine) -> Result<Self, WorkloadError> {
        match RULES.iter().find(|rule| rule.name == line.rule) {
            Some(rule) => Self::builtin(rule, line),
            None if line.rule.starts_with(line::BUILT_IN_PREFIX) && line.rule != CHAIN_RULE => {
                Err(unknown_rule(line.rule))
            }
            None => Ok(Self::assemble(custom::canonical(&line)?, line.rule, None)),
        }
    }

    fn builtin(rule: &'static BuiltInRule, line: SplitLine) -> Result<Self, WorkloadError> {
        if let Some((key, _)) = line
            .pairs
            .iter()
            .find(|(key, _)| !rule.keys.contains(&key.as_str()))
        {
            let hint = hint(key, rule.keys);
            return Err(WorkloadError::UnknownKey {
                rule: line.rule.clone(),
                key: key.clone(),
                hint,
            });
        }
        let mut keys = Keys::new(&line, End::High);
        let op = (rule.read)(&mut keys)?;
        let canonical = keys.canonical;
        let is_range = canonical.is_range();
        let least = is_range
            .then(|| (rule.read)(&mut Keys::new(&line, End::Low)))
            .transpose()?;
        Ok(Self::assemble(
            canonical,
            line.rule,
            Some(Builtin { rule, op, least }),
        ))
    }

    fn assemble(canonical: Canonical, rule: String, builtin: Option<Builtin>) -> Self {
        let [mut line, mut key, mut family] = [(); 3].map(|()| rule.clone());
        for (name, value, role) in &canonical.params {
            let pair = [" ", name, "=", value];
            line.extend(pair);
            if *role != Role::Neutral {
                key.extend(pair);
            }
            if *role == Role::Kind {
                family.extend(pair);
            } else if builtin.is_none() {
                family.extend([" ", name]);
            }
        }
        family.push_str(&format!(" /{}", canonical.position.len()));
        Self(Arc::new(Inner {
            rule,
            line,
            key,
            family,
            canonical,
            builtin,
        }))
    }

    /// The name of the rule.
    pub fn rule(&self) -> &str {
        &self.0.rule
    }

    /// Whether kerntune has a kernel and a space for the rule.
    pub fn is_builtin(&self) -> bool {
        self.0.builtin.is_some()
    }

    pub(crate) fn key(&self) -> &str {
        &self.0.key
    }

    /// The keys and values of the canonical line.
    pub fn params(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .canonical
            .params
            .iter()
            .map(|(key, value, _)| (key.as_str(), value.as_str()))
    }

    /// The schedules of a built-in rule, or `None` if the target has no kernel for the workload.
    ///
    /// For a range they are those of its smallest shape on a CPU, and of its largest on a GPU.
    pub fn space(&self, target: &Target) -> Option<Space> {
        let Builtin { op, least, .. } = self.0.builtin.as_ref()?;
        if let Some(gpu) = target.gpu() {
            return rules::gpu::space(op, gpu).ok();
        }
        Some(least.as_ref().unwrap_or(op).space(target, least.is_some()))
    }

    pub(crate) fn rule_version(&self) -> u32 {
        self.0
            .builtin
            .as_ref()
            .map_or(0, |builtin| builtin.rule.version)
    }

    /// The logical input of a built-in rule; for a range, the largest.
    pub fn input(&self) -> Option<TensorSpec> {
        self.op().map(|op| op.input())
    }

    /// Every input of a built-in rule by name, in the order that a plan takes them: `input`, then
    /// `weights` where they change from call to call, then `residual`. Attention has `input`, `keys`, `values` and `mask`.
    pub fn inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        self.op().map_or_else(Vec::new, |op| op.inputs())
    }

    /// The output of a built-in rule; for a range, the largest.
    pub fn output(&self) -> Option<TensorSpec> {
        self.op().map(|op| op.output())
    }

    /// The constant weights, with the output channels last: `[kernel…, channels]` for depthwise
    /// convolution, `[kernel…, channels / groups, filters]` for a dense one, `[K, n]` for a product.
    pub fn weights(&self) -> Option<TensorSpec> {
        self.op()?.constants().weights
    }

    /// The work of one call of a built-in rule; for a range, at its largest shape.
    pub fn cost(&self) -> Option<Cost> {
        self.op().map(|op| op.cost())
    }

    pub(crate) fn op(&self) -> Option<&Op> {
        self.0.builtin.as_ref().map(|builtin| &builtin.op)
    }
}

impl FromStr for Workload {
    type Err = WorkloadError;

    /// Reads the line of a built-in rule.
    fn from_str(text: &str) -> Result<Self, WorkloadError> {
        let line = line::split(text)?;
        if RULES.iter().any(|rule| rule.name == line.rule) {
            return Self::any(line);
        }
        Err(unknown_rule(line.rule))
    }
}

fn unknown_rule(rule: String) -> WorkloadError {
    let names: Vec<&str> = RULES.iter().map(|rule| rule.name).collect();
    WorkloadError::UnknownRule {
        hint: hint(&rule, &names),
        rule,
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0.line)
    }
}

impl fmt::Debug for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Workload").field(&self.0.line).finish()
    }
}

impl PartialEq for Workload {
    fn eq(&self, other: &Self) -> bool {
        self.0.line == other.0.line
    }
}

impl Eq for Workload {}

impl Hash for Workload {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.line.hash(state);
    }
}

impl Ord for Workload {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.line.cmp(&other.0.line)
    }
}

impl PartialOrd for Workload {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Serialize for Workload {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.0.line)
    }
}

impl<'de> Deserialize<'de> for Workload {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::custom(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

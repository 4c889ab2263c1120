//! A user's workload with its knobs and conditions. Values cross to Python as their text.

use std::path::PathBuf;

use kerntune_db::Definition;
use kerntune_space::{Knob, Schedule, Space, SpaceBuilder, Target, Workload};
use pyo3::prelude::*;

use crate::error::usage;

/// A knob's values, or the formula that `--knob` would take for them.
#[derive(FromPyObject)]
enum Values {
    Formula(String),
    Listed(Vec<String>),
}

#[pyclass(frozen, from_py_object, module = "kerntune._native")]
#[derive(Clone)]
pub(crate) struct Rule {
    pub(crate) workload: Workload,
    pub(crate) definition: Definition,
    /// The definition's space, or a part of it.
    pub(crate) space: Space,
    builder: SpaceBuilder,
}

#[pymethods]
impl Rule {
    #[new]
    fn new(line: &str, knobs: Vec<(String, Values)>, conditions: Vec<String>) -> PyResult<Self> {
        let workload = Workload::custom(line).map_err(usage)?;
        let mut builder = Space::builder();
        for (key, value) in workload.params() {
            builder = builder.constant(key, value);
        }
        for (name, values) in knobs {
            builder = builder.knob(match values {
                Values::Formula(formula) => format!("{name}={formula}").parse().map_err(usage)?,
                Values::Listed(values) => Knob::new(&name, values),
            });
        }
        let builder = (conditions.into_iter()).fold(builder, SpaceBuilder::condition);
        let space = builder.clone().build().map_err(usage)?;
        Ok(Self {
            workload,
            definition: Definition::new(space.clone()),
            space,
            builder,
        })
    }

    /// The canonical line.
    fn workload(&self) -> String {
        self.workload.to_string()
    }

    fn keys(&self) -> Vec<(String, String)> {
        let params = self.workload.params();
        (params.map(|(key, value)| (key.to_string(), value.to_string()))).collect()
    }

    /// The values of each knob.
    fn values(&self) -> Vec<Vec<String>> {
        let values = |knob: &Knob| knob.values().iter().map(ToString::to_string).collect();
        self.space.knobs().iter().map(values).collect()
    }

    fn default(&self) -> Vec<String> {
        texts(self.space.default_schedule())
    }

    fn count(&self, py: Python<'_>) -> Option<u128> {
        py.detach(|| self.space.quick_count())
    }

    /// The rule with only the schedules that `allows` passes. A record can't keep that condition,
    /// so it keeps the others, and a default that meets this one too.
    fn filtered(&self, allows: &Bound<'_, PyAny>) -> PyResult<Self> {
        let mut allowed = Vec::new();
        for schedule in self.space.iter() {
            if allows.call1((texts(&schedule),))?.is_truthy()? {
                allowed.push(schedule);
            }
        }
        let first = allowed.first().cloned();
        let first = first.ok_or_else(|| usage("no schedule meets the conditions"))?;
        let builder = self.builder.clone().default_schedule(first);
        Ok(Self {
            workload: self.workload.clone(),
            definition: Definition::new(builder.clone().build().map_err(usage)?),
            space: builder.clone().only(allowed).build().map_err(usage)?,
            builder,
        })
    }

    /// The rule with what makes its records stale: some text, and files.
    fn depending_on(&self, text: String, files: Vec<PathBuf>) -> PyResult<Self> {
        let definition = self.definition.clone().with_command(text);
        let definition = files.iter().try_fold(definition, Definition::with_source);
        Ok(Self {
            definition: definition.map_err(usage)?,
            ..self.clone()
        })
    }
}

/// A schedule's values, in the order of its space's knobs.
pub(crate) fn texts(schedule: &Schedule) -> Vec<String> {
    let values = schedule.iter().map(|(_, value)| value.to_string());
    values.collect()
}

#[pyfunction]
pub(crate) fn is_builtin_rule(name: &str) -> bool {
    kerntune_space::internal::is_builtin_rule(name)
}

/// This machine, as a record names it.
#[pyfunction]
pub(crate) fn host() -> String {
    Target::host().to_string()
}

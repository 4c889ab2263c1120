//! A target as files hold it: with a CPU, its instruction set and threads, or else with a GPU.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{Cache, Gpu, Isa, Objective, Target};

#[derive(Serialize, Deserialize)]
struct Written {
    #[serde(default, skip_serializing_if = "Option::is_none", with = "bare")]
    cpu: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "bare")]
    isa: Option<Isa>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "bare")]
    threads: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none", with = "bare")]
    gpu: Option<Gpu>,
    cache: Cache,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "Objective::is_time")]
    objective: Objective,
}

/// A field that may be left out, without RON's `Some(…)` around it.
mod bare {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(super) fn serialize<T: Serialize, S: Serializer>(
        field: &Option<T>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match field {
            Some(value) => value.serialize(serializer),
            None => serializer.serialize_none(),
        }
    }

    pub(super) fn deserialize<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<T>, D::Error> {
        T::deserialize(deserializer).map(Some)
    }
}

impl Serialize for Target {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Written::from(self.clone()).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Target {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::try_from(Written::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}

impl From<Target> for Written {
    fn from(target: Target) -> Self {
        let is_cpu = target.gpu.is_none();
        Self {
            cpu: is_cpu.then_some(target.cpu),
            isa: is_cpu.then_some(target.isa),
            threads: is_cpu.then_some(target.threads),
            gpu: target.gpu,
            cache: target.cache,
            tags: target.tags,
            objective: target.objective,
        }
    }
}

impl TryFrom<Written> for Target {
    type Error = &'static str;

    fn try_from(written: Written) -> Result<Self, Self::Error> {
        let Written {
            cache,
            tags,
            objective,
            ..
        } = written;
        match (written.cpu, written.isa, written.threads, written.gpu) {
            (Some(cpu), Some(isa), Some(threads @ 1..), None) => Ok(Self {
                cpu,
                isa,
                threads,
                gpu: None,
                cache,
                tags,
                objective,
            }),
            (None, None, None, Some(gpu)) => Ok(Self {
                cache,
                tags,
                objective,
                ..Self::of_gpu(gpu)
            }),
            _ => Err("a target has a `gpu`, or else a `cpu`, an `isa` and one or more `threads`"),
        }
    }
}

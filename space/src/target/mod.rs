//! The machine, and the conditions, that a schedule is tuned for.

mod gpu;
mod isa;
mod model;
mod objective;
mod written;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

pub use gpu::{Gpu, GpuLimits};
pub use isa::Isa;
pub use objective::Objective;

/// Whether a kernel's tensors are in cache when it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Cache {
    /// As the previous call left them.
    Warm,
    /// In no cache.
    Cold,
}

impl fmt::Display for Cache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Warm => "warm",
            Self::Cold => "cold",
        })
    }
}

/// Everything outside the workload that decides which schedule is best.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Target {
    cpu: String,
    isa: Isa,
    threads: usize,
    gpu: Option<Gpu>,
    cache: Cache,
    tags: BTreeMap<String, String>,
    objective: Objective,
}

impl Target {
    /// This CPU at its best instruction set, with one thread and warm caches.
    pub fn host() -> Self {
        static CPU: OnceLock<String> = OnceLock::new();
        Self {
            cpu: CPU.get_or_init(model::host).clone(),
            isa: Isa::available().last().unwrap_or(Isa::Baseline),
            threads: 1,
            gpu: None,
            cache: Cache::Warm,
            tags: BTreeMap::new(),
            objective: Objective::default(),
        }
    }

    /// A GPU with warm caches, whichever CPU drives it.
    pub fn of_gpu(gpu: Gpu) -> Self {
        Self {
            cpu: String::new(),
            isa: Isa::Baseline,
            threads: 1,
            gpu: Some(gpu),
            cache: Cache::Warm,
            tags: BTreeMap::new(),
            objective: Objective::default(),
        }
    }

    /// Lets a schedule use up to this many threads. Zero counts as one, and a GPU takes no notice.
    #[must_use]
    pub fn with_threads(mut self, threads: usize) -> Self {
        if self.gpu.is_none() {
            self.threads = threads.max(1);
        }
        self
    }

    /// Says whether the tensors are in cache when the kernel starts.
    #[must_use]
    pub fn with_cache(mut self, cache: Cache) -> Self {
        self.cache = cache;
        self
    }

    /// Adds a fact that kerntune can't see for itself, such as a compiler.
    #[must_use]
    pub fn with_tag(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.tags.insert(name.into(), value.into());
        self
    }

    /// Says what schedules are chosen for. Records of different objectives never stand in for each other.
    #[must_use]
    pub fn with_objective(mut self, objective: Objective) -> Self {
        self.objective = objective;
        self
    }

    /// Chooses another instruction set. A plan refuses one that the CPU lacks, and a GPU takes no notice.
    #[must_use]
    pub fn with_isa(mut self, isa: Isa) -> Self {
        if self.gpu.is_none() {
            self.isa = isa;
        }
        self
    }

    /// Names another CPU model, to ask what a machine with that one would get.
    #[must_use]
    pub fn with_cpu(mut self, cpu: impl Into<String>) -> Self {
        self.cpu = cpu.into();
        self
    }

    /// The CPU's model, the same on each of its cores. Empty for a GPU.
    pub fn cpu(&self) -> &str {
        &self.cpu
    }

    /// The widest instruction set that a schedule may use.
    pub fn isa(&self) -> Isa {
        self.isa
    }

    /// The most threads that a schedule may use.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// The GPU that the kernels run on, if they don't run on the CPU.
    pub fn gpu(&self) -> Option<&Gpu> {
        self.gpu.as_ref()
    }

    /// Whether the tensors are in cache when the kernel starts.
    pub fn cache(&self) -> Cache {
        self.cache
    }

    /// The user's tags, by name.
    pub fn tags(&self) -> &BTreeMap<String, String> {
        &self.tags
    }

    /// What schedules are chosen for.
    pub fn objective(&self) -> &Objective {
        &self.objective
    }
}

/// Whether both are CPUs, both real GPUs, or both GPUs in software. What was measured on one
/// kind says nothing of another.
pub fn is_same_kind(one: &Target, other: &Target) -> bool {
    one.gpu().map(Gpu::is_software) == other.gpu().map(Gpu::is_software)
}

/// Whether a stored target names this one's CPU, by its present name or by a former one.
pub fn is_same_cpu(stored: &Target, target: &Target) -> bool {
    model::rank(&stored.cpu, &target.cpu).is_some()
}

/// `Some` where a record of the stored target is this one's own. Of several, the least comes first.
pub fn own_rank(stored: &Target, target: &Target) -> Option<usize> {
    let is_alike = (stored.isa, stored.threads, stored.cache)
        == (target.isa, target.threads, target.cache)
        && (&stored.gpu, &stored.tags) == (&target.gpu, &target.tags)
        && stored.objective == target.objective;
    model::rank(&stored.cpu, &target.cpu).filter(|_| is_alike)
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.threads == 1 { "" } else { "s" };
        let Self {
            cpu,
            isa,
            threads,
            gpu,
            cache,
            tags,
            objective,
        } = self;
        match gpu {
            Some(gpu) => write!(f, "{gpu}, {cache}")?,
            None => write!(f, "{cpu}, {isa}, {threads} thread{plural}, {cache}")?,
        }
        if !objective.is_time() {
            write!(f, ", {objective}")?;
        }
        tags.iter()
            .try_for_each(|(name, value)| write!(f, ", {name}={value}"))
    }
}

//! The machine, and the conditions, that a schedule is tuned for.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

/// A vector instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isa {
    /// Whatever every CPU of the architecture has.
    Baseline,
    /// AArch64's Advanced SIMD.
    Neon,
    /// AVX2 with FMA and F16C.
    Avx2,
    /// AVX-512 F, BW, DQ, VL and VNNI.
    Avx512,
}

impl Isa {
    /// The instruction sets that this CPU can run, the best last.
    pub fn available() -> impl Iterator<Item = Self> {
        [Self::Baseline, Self::Neon, Self::Avx2, Self::Avx512]
            .into_iter()
            .filter(|isa| isa.is_available())
    }

    /// Whether this CPU can run it.
    pub fn is_available(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        use std::arch::is_x86_feature_detected as has;
        match self {
            Self::Baseline => true,
            Self::Neon => cfg!(all(target_arch = "aarch64", target_feature = "neon")),
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => has!("avx2") && has!("fma") && has!("f16c"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => {
                Self::Avx2.is_available()
                    && has!("avx512f")
                    && has!("avx512bw")
                    && has!("avx512dq")
                    && has!("avx512vl")
                    && has!("avx512vnni")
            }
            #[cfg(not(target_arch = "x86_64"))]
            Self::Avx2 | Self::Avx512 => false,
        }
    }

    /// The name in lower case, such as `avx2`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::Neon => "neon",
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The number of `f32`s in a vector.
    #[doc(hidden)]
    pub const fn lanes(self) -> usize {
        match self {
            Self::Baseline | Self::Neon => 4,
            Self::Avx2 => 8,
            Self::Avx512 => 16,
        }
    }
}

impl fmt::Display for Isa {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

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
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    cpu: String,
    isa: Isa,
    threads: usize,
    cache: Cache,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    tags: BTreeMap<String, String>,
}

impl Target {
    /// This CPU at its best instruction set, with one thread and warm caches.
    pub fn host() -> Self {
        static CPU: OnceLock<String> = OnceLock::new();
        Self {
            cpu: CPU.get_or_init(cpu_model).clone(),
            isa: Isa::available().last().unwrap_or(Isa::Baseline),
            threads: 1,
            cache: Cache::Warm,
            tags: BTreeMap::new(),
        }
    }

    /// Lets a schedule use up to this many threads. Zero counts as one.
    #[must_use]
    pub fn with_threads(mut self, threads: usize) -> Self {
        self.threads = threads.max(1);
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

    /// Chooses another instruction set. A plan refuses one that the CPU lacks.
    #[must_use]
    pub fn with_isa(mut self, isa: Isa) -> Self {
        self.isa = isa;
        self
    }

    /// Names another CPU model, to look up what was tuned there.
    #[must_use]
    pub fn with_cpu(mut self, cpu: impl Into<String>) -> Self {
        self.cpu = cpu.into();
        self
    }

    /// The CPU's model, with the kind of core where it has several.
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

    /// Whether the tensors are in cache when the kernel starts.
    pub fn cache(&self) -> Cache {
        self.cache
    }

    /// The user's tags, by name.
    pub fn tags(&self) -> &BTreeMap<String, String> {
        &self.tags
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.threads == 1 { "" } else { "s" };
        let Self {
            cpu,
            isa,
            threads,
            cache,
            tags,
        } = self;
        write!(f, "{cpu}, {isa}, {threads} thread{plural}, {cache}")?;
        tags.iter()
            .try_for_each(|(name, value)| write!(f, ", {name}={value}"))
    }
}

/// Virtual machines share one brand among generations, so the family and model are added.
#[cfg(target_arch = "x86_64")]
fn cpu_model() -> String {
    const HYBRID_LEAF: u32 = 0x1a;
    let cpuid = raw_cpuid::CpuId::new();
    let brand = cpuid.get_processor_brand_string();
    let brand = brand
        .as_ref()
        .map_or("x86-64", |brand| brand.as_str().trim());
    let (family, model) = cpuid
        .get_feature_info()
        .map_or((0, 0), |info| (info.family_id(), info.model_id()));
    let hybrid =
        raw_cpuid::cpuid!(0).eax >= HYBRID_LEAF && raw_cpuid::cpuid!(7, 0).edx >> 15 & 1 == 1;
    let core = match hybrid.then(|| raw_cpuid::cpuid!(HYBRID_LEAF).eax >> 24) {
        Some(0x20) => " E-core",
        Some(0x40) => " P-core",
        _ => "",
    };
    format!("{brand} ({family}/{model}){core}")
}

/// Arm's main ID register names the maker and the kind of core. Only Linux shows it.
#[cfg(not(target_arch = "x86_64"))]
fn cpu_model() -> String {
    let arch = std::env::consts::ARCH;
    match std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1") {
        Ok(midr) => format!("{arch} {}", midr.trim()),
        Err(_) => arch.to_owned(),
    }
}

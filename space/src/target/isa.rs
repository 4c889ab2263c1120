//! What tells one CPU from another: its instruction sets and its model.

use std::fmt;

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

/// Virtual machines share one brand among generations, so the family and model are added.
#[cfg(target_arch = "x86_64")]
pub(super) fn model() -> String {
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
pub(super) fn model() -> String {
    let arch = std::env::consts::ARCH;
    match std::fs::read_to_string("/sys/devices/system/cpu/cpu0/regs/identification/midr_el1") {
        Ok(midr) => format!("{arch} {}", midr.trim()),
        Err(_) => arch.to_owned(),
    }
}

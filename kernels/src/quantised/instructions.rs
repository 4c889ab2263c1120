//! The compiled loops of one CPU. Everything around them is the same for all.

use kerntune_space::Isa;
use kerntune_space::internal::op::Epilogue;

use super::convert::Conversions;
use super::depthwise::microkernel::Lines;
use super::epilogue::{self, Finish};
use super::microkernel::Microkernels;
use super::winograd::transform::Transforms;
use crate::epilogue::EpiloguePass;
use crate::gemm::Transposes;
use crate::simd::integers::{self, Dot, Shorts, Widening};
use crate::simd::{self, Simd};

/// The loops of one way to multiply. Whoever holds one has shown that the CPU has its instruction.
#[derive(Clone, Copy)]
pub(super) struct Products {
    /// The terms in a lane: two shorts, or four bytes.
    pub(super) depth: usize,
    /// Whether it takes the input's bytes as signed.
    pub(super) is_signed: bool,
    /// Whether the sum of two products saturates in a short.
    pub(super) saturates: bool,
    pub(super) microkernels: Microkernels,
}

impl Products {
    const fn of<D: Dot>() -> Self {
        Self {
            depth: D::DEPTH,
            is_signed: D::SIGNED,
            saturates: false,
            microkernels: Microkernels::of::<D>(),
        }
    }
}

/// All the loops that a CPU can run.
#[derive(Clone, Copy)]
pub(super) struct Instructions {
    pub(super) lanes: usize,
    /// Products of shorts, which serve any weights.
    pub(super) shorts: (&'static Products, &'static Lines),
    /// Exact products of bytes.
    pub(super) bytes: Option<(&'static Products, &'static Lines)>,
    /// Products of bytes that saturate, unless the weights rule it out.
    pub(super) saturating: Option<&'static Products>,
    /// Products of shorts for one row, from weights that stay bytes.
    pub(super) widening: &'static Microkernels,
    pub(super) conversions: Conversions,
    pub(super) transforms: Transforms,
    pub(super) transposes: Transposes,
    pub(super) finish: Finish,
    pub(super) float_epilogue: fn(Epilogue) -> EpiloguePass,
}

impl Instructions {
    /// Those of this CPU for `isa`, unless it lacks that.
    #[inline]
    pub(super) fn new(isa: Isa) -> Option<Self> {
        if !isa.is_available() {
            return None;
        }
        // SAFETY: the CPU has the instruction set, and the dot products where it says so.
        Some(unsafe {
            match (isa, isa.has_dot_product()) {
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx512, _) => {
                    Self::of::<Shorts<simd::Avx512>>().with_bytes::<integers::Avx512Bytes>()
                }
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx2, true) => {
                    Self::of::<integers::AvxVnniShorts>().with_bytes::<integers::AvxVnniBytes>()
                }
                #[cfg(target_arch = "x86_64")]
                (Isa::Avx2, false) => Self {
                    saturating: Some(
                        &const {
                            Products {
                                saturates: true,
                                ..Products::of::<integers::Saturating>()
                            }
                        },
                    ),
                    ..Self::of::<Shorts<simd::Avx2>>()
                },
                #[cfg(target_arch = "aarch64")]
                (Isa::Neon, true) => {
                    Self::of::<Shorts<simd::Neon>>().with_bytes::<integers::Sdot>()
                }
                #[cfg(target_arch = "aarch64")]
                (Isa::Neon, false) => Self::of::<Shorts<simd::Neon>>(),
                #[cfg(target_arch = "x86_64")]
                _ => Self::of::<Shorts<simd::Sse2>>(),
                #[cfg(not(target_arch = "x86_64"))]
                _ => Self::of::<Shorts<simd::Portable<4>>>(),
            }
        })
    }

    /// # Safety
    /// The CPU must have `D`, which multiplies shorts, and its instruction set.
    pub(super) unsafe fn of<D: Dot>() -> Self {
        Self {
            lanes: <D::Simd>::LANES,
            shorts: (&const { Products::of::<D>() }, &const { Lines::of::<D>() }),
            bytes: None,
            saturating: None,
            widening: &const { Microkernels::of::<Widening<D>>() },
            conversions: Conversions::of::<D::Simd>(),
            transforms: Transforms::of::<D::Simd>(),
            // SAFETY: the caller vouches for the CPU.
            transposes: Transposes::of(unsafe { <D::Simd>::assume() }),
            finish: epilogue::finish::<D::Simd>,
            float_epilogue: float_epilogue::<D::Simd>,
        }
    }

    /// # Safety
    /// The CPU must have `D`, which multiplies bytes in vectors of the same lanes.
    pub(super) unsafe fn with_bytes<D: Dot>(self) -> Self {
        Self {
            bytes: Some((&const { Products::of::<D>() }, &const { Lines::of::<D>() })),
            ..self
        }
    }
}

fn float_epilogue<S: Simd>(epilogue: Epilogue) -> EpiloguePass {
    // SAFETY: only `Instructions::of` names this, for an instruction set that the CPU has.
    EpiloguePass::new(unsafe { S::assume() }, epilogue)
}

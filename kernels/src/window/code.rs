//! Picks the compiled loops of a window.

use half::{bf16, f16};
use kerntune_space::Dtype;
use kerntune_space::internal::op::{Fold, Window};
use kerntune_space::internal::rules::window::data_path::DataPath;
use kerntune_space::internal::rules::window::tile::Arithmetic;

use super::accumulator::conv::{Conv, Quantised};
use super::accumulator::max::{Max, MaxBytes};
use super::accumulator::mean::{Mean, WideMean};
use super::epilogue::Share;
use super::staging::{CopyIn, CopyOut, gather, scatter};
use super::sweep::{Sweep, compiled};
use crate::Element;
use crate::epilogue::EpiloguePass;
use crate::features::{DEPTHWISE, NARROW};
use crate::simd::Simd;

/// The compiled loops of one operator, type and instruction set.
pub(super) struct Code {
    sweeps: fn(usize) -> Option<Sweep>,
    pub(super) gather: CopyIn,
    pub(super) scatter: CopyOut,
    /// What the tiles leave to a stage of its own.
    pub(super) epilogue: Option<EpiloguePass>,
}

impl Code {
    pub(super) fn new<S: Simd>(simd: S, window: &Window) -> Self {
        let path = DataPath::new(window, S::ISA);
        let sweeps = match (window.fold, path.dtype) {
            (Fold::Depthwise(_), Dtype::I8) => compiled::<Quantised<S, i8>>,
            (Fold::Depthwise(_), Dtype::U8) => compiled::<Quantised<S, u8>>,
            (Fold::Depthwise(_), _) => compiled::<Conv<S>>,
            (Fold::Max, Dtype::I8) => compiled::<MaxBytes<S, i8>>,
            (Fold::Max, Dtype::U8) => compiled::<MaxBytes<S, u8>>,
            (Fold::Max, _) => compiled::<Max<S>>,
            (Fold::Avg { .. }, _) if path.arithmetic == Arithmetic::Wide => compiled::<WideMean<S>>,
            (Fold::Avg { .. }, _) => compiled::<Mean<S>>,
        };
        let (gather, scatter) = match (window.dtype, path.dtype) {
            (Dtype::F16, _) if NARROW => copies::<S, f16, f32>(),
            (Dtype::Bf16, _) if NARROW => copies::<S, bf16, f32>(),
            (Dtype::I8, Dtype::F32) if NARROW => copies::<S, i8, f32>(),
            (Dtype::U8, Dtype::F32) if NARROW => copies::<S, u8, f32>(),
            // Bytes that stay bytes are only moved, so their sign makes no difference.
            (Dtype::I8 | Dtype::U8, _) if NARROW => copies::<S, u8, u8>(),
            _ => copies::<S, f32, f32>(),
        };
        let epilogue = if DEPTHWISE && let Fold::Depthwise(conv) = window.fold {
            let left = Share::of(conv.epilogue).stage;
            left.map(|epilogue| EpiloguePass::new(simd, epilogue))
        } else {
            None
        };
        Self {
            sweeps,
            gather,
            scatter,
            epilogue,
        }
    }

    pub(super) fn sweep(&self, tile: usize) -> Sweep {
        (self.sweeps)(tile).expect("the space lists only compiled tiles")
    }
}

fn copies<S: Simd, Stored: Element, Staged: Element>() -> (CopyIn, CopyOut) {
    (gather::<S, Stored, Staged>, scatter::<S, Stored, Staged>)
}

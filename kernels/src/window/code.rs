//! Picks the compiled loops of a window.

use half::{bf16, f16};
use kerntune_space::internal::op::{Fold, Window};
use kerntune_space::internal::rules::window::data_path::DataPath;
use kerntune_space::internal::rules::window::tile::Arithmetic;
use kerntune_space::{Dtype, Layout};

use super::accumulator::Accumulator;
use super::accumulator::conv::{Conv, Quantised};
use super::accumulator::max::{Max, MaxBytes};
use super::accumulator::mean::{ByteMean, Mean, WideMean};
use super::epilogue::Share;
use super::moves::copy_rows;
use super::pixelwise;
use super::staging::{CopyIn, CopyOut, gather, scatter};
use super::sweep::{Sweep, compiled};
use crate::Element;
use crate::epilogue::EpiloguePass;
use crate::features::{DEPTHWISE, NARROW};
use crate::simd::Simd;
use crate::transpose::{MatrixCopy, transpose};

type Sweeps = fn(usize) -> Option<Sweep>;

/// The compiled loops of one operator, type and instruction set.
pub(super) struct Code {
    sweeps: Sweeps,
    pub(super) pixelwise: Option<Sweep>,
    /// For staging that only moves the elements.
    pub(super) mover: MatrixCopy,
    pub(super) gather: CopyIn,
    pub(super) scatter: CopyOut,
    /// What the tiles leave to a stage of its own.
    pub(super) epilogue: Option<EpiloguePass>,
}

impl Code {
    pub(super) fn new<S: Simd>(simd: S, window: &Window) -> Self {
        let path = DataPath::new(window, S::ISA);
        let (sweeps, pixelwise) = match (window.fold, path.dtype) {
            (Fold::Depthwise(_), Dtype::I8) => sweeps::<Quantised<S, i8>>(),
            (Fold::Depthwise(_), Dtype::U8) => sweeps::<Quantised<S, u8>>(),
            (Fold::Depthwise(_), _) => sweeps::<Conv<S>>(),
            (Fold::Max, Dtype::I8) => sweeps::<MaxBytes<S, i8>>(),
            (Fold::Max, Dtype::U8) => sweeps::<MaxBytes<S, u8>>(),
            (Fold::Max, _) => sweeps::<Max<S>>(),
            (Fold::Avg { .. }, Dtype::I8) => sweeps::<ByteMean<S, i8>>(),
            (Fold::Avg { .. }, Dtype::U8) => sweeps::<ByteMean<S, u8>>(),
            (Fold::Avg { .. }, _) if path.arithmetic == Arithmetic::Wide => sweeps::<WideMean<S>>(),
            (Fold::Avg { .. }, _) => sweeps::<Mean<S>>(),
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
        let mover = match (window.layout, window.dtype.bytes()) {
            (Layout::Nchw, 1) if NARROW => transpose::<S, 1>,
            (Layout::Nchw, _) => transpose::<S, 4>,
            (_, 1) if NARROW => copy_rows::<S, 1>,
            _ => copy_rows::<S, 4>,
        };
        let epilogue = if DEPTHWISE && let Fold::Depthwise(conv) = window.fold {
            let left = Share::of(conv.epilogue).stage;
            left.map(|epilogue| EpiloguePass::new(simd, epilogue))
        } else {
            None
        };
        Self {
            sweeps,
            pixelwise,
            mover,
            gather,
            scatter,
            epilogue,
        }
    }

    pub(super) fn sweep(&self, tile: usize) -> Sweep {
        (self.sweeps)(tile).expect("the space lists only compiled tiles")
    }
}

fn sweeps<A: Accumulator>() -> (Sweeps, Option<Sweep>) {
    (compiled::<A>, pixelwise::compiled::<A>())
}

fn copies<S: Simd, Stored: Element, Staged: Element>() -> (CopyIn, CopyOut) {
    (gather::<S, Stored, Staged>, scatter::<S, Stored, Staged>)
}

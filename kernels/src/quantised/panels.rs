//! The weights of the direct algorithm, in columns of one vector for each step.

use std::sync::Arc;

use kerntune_space::internal::rules::dense::Dense;

use super::algorithm::Setup;
use super::convert::Conversions;
use super::filters::{each_filter, excess};
use super::instructions::Products;
use super::microkernel::STEP;
use crate::PlanError;
use crate::buffer::Buffer;
use crate::gemm::{Columns, Panel};
use crate::weights::Packing;

/// Weights of fewer bytes stay in the second cache, and are not prefetched.
const NEAR: usize = 32 << 10;

/// The terms that lie next to each other in a staged block: a row of taps where they touch, or else one tap.
pub(super) fn run_len(dense: &Dense) -> usize {
    let [.., columns] = dense.three_axes();
    let touch = dense.groups == 1 && columns.dilation == 1;
    dense.group_channels() * if touch { columns.kernel } else { 1 }
}

pub(super) struct Panels {
    source: Source,
    /// The bytes of a column, as a microkernel reads it.
    column_bytes: usize,
    lanes: usize,
    conversions: Conversions,
}

enum Source {
    /// As a microkernel reads them.
    Packed(Arc<Buffer>),
    /// In that order, with a byte for each short.
    Narrow(Arc<Buffer>),
    /// An input of so many rows and such a stride.
    Matrix(usize, usize),
}

impl Panels {
    /// Weights with a zero point take all 16 bits.
    pub(super) fn new(
        setup: &Setup<'_>,
        columns: &Columns,
        &Products {
            depth, saturates, ..
        }: &Products,
        is_symmetric: bool,
    ) -> Result<Self, PlanError> {
        let (dense, lanes) = (&setup.layer.dense, setup.instructions.lanes);
        let (run, steps) = (run_len(dense), run_len(dense).div_ceil(depth));
        let column_bytes = dense.terms() / run * steps * lanes * STEP;
        let is_narrow = depth == 2 && setup.schedule.widen && is_symmetric;
        let pack = || {
            let lane = if is_narrow { 2 } else { STEP };
            let packing = Packing(
                "8-bit columns",
                vec![
                    dense.filters,
                    dense.groups,
                    run,
                    lanes,
                    depth,
                    lane,
                    saturates.into(),
                ],
            );
            let (stored, across) = (column_bytes / STEP * lane, columns.count() / dense.groups);
            setup
                .weights
                .packed(packing, columns.count() * stored, |given, packed| {
                    each_filter(dense, given, |filter, weights| {
                        let (group, own) = (
                            filter / dense.group_filters(),
                            filter % dense.group_filters(),
                        );
                        let column =
                            &mut packed[(group * across + own / lanes) * stored..][..stored];
                        for (to, run) in column
                            .chunks_exact_mut(steps * lanes * lane)
                            .zip(weights.chunks(run))
                        {
                            match (depth, is_narrow) {
                                (4, _) if saturates => {
                                    fill_lane(to, lanes, own, run, |[a, b, c, d]| {
                                        [a, b - excess([a, b]), c, d - excess([c, d])]
                                            .map(|term| term as u8)
                                    })
                                }
                                (4, _) => fill_lane(to, lanes, own, run, |terms: [i16; 4]| {
                                    terms.map(|term| term as u8)
                                }),
                                (_, true) => fill_lane(to, lanes, own, run, |terms: [i16; 2]| {
                                    terms.map(|term| term as u8)
                                }),
                                _ => fill_lane(
                                    to,
                                    lanes,
                                    own,
                                    run,
                                    bytemuck::cast::<[i16; 2], [u8; 4]>,
                                ),
                            }
                        }
                    });
                })
        };
        Ok(Self {
            source: match (dense.constant, is_narrow) {
                (false, _) => Source::Matrix(dense.terms(), setup.weights_stride),
                (true, true) => Source::Narrow(pack()?),
                (true, false) => Source::Packed(pack()?),
            },
            column_bytes,
            lanes,
            conversions: setup.instructions.conversions,
        })
    }

    pub(super) fn stored(&self) -> &[u8] {
        match &self.source {
            Source::Packed(buffer) | Source::Narrow(buffer) => buffer.bytes(),
            Source::Matrix(..) => &[],
        }
    }

    /// The scratch memory for a panel of so many vectors.
    pub(super) fn scratch_bytes(&self, vectors: usize) -> usize {
        match self.source {
            Source::Packed(_) => 0,
            _ => vectors * self.column_bytes,
        }
    }

    fn stored_panel(&self, panel: Panel) -> &[u8] {
        let column = match self.source {
            Source::Packed(_) => self.column_bytes,
            Source::Narrow(_) => self.column_bytes / 2,
            Source::Matrix(..) => 0,
        };
        &self.stored()[panel.column * column..][..panel.vectors * column]
    }

    /// A panel's columns, if they have a byte for each short.
    #[inline]
    pub(super) fn narrow(&self, panel: Panel) -> Option<&[u8]> {
        matches!(self.source, Source::Narrow(_)).then(|| self.stored_panel(panel))
    }

    /// What to prefetch for a panel.
    #[inline]
    pub(super) fn ahead(&self, panel: Panel) -> &[u8] {
        if self.stored().len() > NEAR {
            self.stored_panel(panel)
        } else {
            &[]
        }
    }

    /// A panel's columns, as a microkernel reads them.
    #[inline]
    pub(super) fn get<'a>(
        &'a self,
        panel: Panel,
        matrix: &[u8],
        scratch: &'a mut [u8],
    ) -> &'a [u8] {
        match self.source {
            Source::Packed(_) => return self.stored_panel(panel),
            // SAFETY: the conversions are this CPU's.
            Source::Narrow(_) => unsafe {
                (self.conversions.widen)(self.stored_panel(panel), true, 0, scratch)
            },
            Source::Matrix(rows, stride) => {
                let starts = (0..panel.filters).step_by(self.lanes);
                for (first, column) in starts.zip(scratch.chunks_exact_mut(self.column_bytes)) {
                    let len = self.lanes.min(panel.filters - first);
                    let row = |row: usize| match row < rows {
                        true => &matrix[row * stride + panel.filter + first..][..len],
                        false => &[0; crate::simd::MAX_LANES],
                    };
                    for (step, to) in column.chunks_exact_mut(STEP * self.lanes).enumerate() {
                        // SAFETY: as above.
                        unsafe { (self.conversions.pair)([row(2 * step), row(2 * step + 1)], to) };
                    }
                }
            }
        }
        &scratch[..panel.vectors * self.column_bytes]
    }
}

/// Writes a run's terms into one filter's lane of each step, with zeros after the last.
fn fill_lane<const DEPTH: usize, const BYTES: usize>(
    steps: &mut [u8],
    lanes: usize,
    filter: usize,
    run: &[i16],
    bytes: impl Fn([i16; DEPTH]) -> [u8; BYTES],
) {
    let (whole, rest) = run.as_chunks::<DEPTH>();
    let (to, lane) = (steps.as_chunks_mut::<BYTES>().0, filter % lanes);
    for (step, &terms) in whole.iter().enumerate() {
        to[step * lanes + lane] = bytes(terms);
    }
    if !rest.is_empty() {
        to[whole.len() * lanes + lane] =
            bytes(std::array::from_fn(|i| rest.get(i).copied().unwrap_or(0)));
    }
}

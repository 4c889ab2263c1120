//! Transforms the packed weights: in each column, the channels of each position in turn.

use std::sync::Arc;

use kerntune_space::internal::rules::dense::{Dense, MOST_POINTS, Winograd};

use super::matrices;
use crate::buffer::Buffer;
use crate::gemm::pack::{Columns, spread};
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

/// The weights of each tap that are transformed together.
const RUN: usize = 128;

/// `direct` has the columns of the direct algorithm.
pub(super) fn packed(
    dense: &Dense,
    winograd: Winograd,
    (columns, direct): (Columns, &Buffer),
    weights: &SharedWeights<'_>,
) -> Result<Arc<Buffer>, PlanError> {
    let (lanes, points, kernel) = (columns.lanes, winograd.points(), winograd.kernel);
    let packing = Packing(
        "winograd",
        vec![
            lanes,
            points,
            kernel,
            winograd.stride,
            dense.channels,
            dense.filters,
        ],
    );
    let position_len = dense.channels * lanes;
    let stride = spread(winograd.positions() * position_len);
    weights.packed(packing, 4 * columns.count() * stride, |_, packed| {
        let (matrix, rows) = (matrices::for_weights(winograd), dense.taps() / kernel);
        let direct =
            bytemuck::cast_slice::<u8, f32>(direct.bytes()).chunks(columns.stride(dense.terms()));
        let mut halfway = [[0.0; RUN]; MOST_POINTS];
        for (packed, taps) in bytemuck::cast_slice_mut::<u8, f32>(packed)
            .chunks_mut(stride)
            .zip(direct)
        {
            for start in (0..position_len).step_by(RUN) {
                let len = RUN.min(position_len - start);
                for across in 0..points {
                    for (row, halfway) in halfway[..rows].iter_mut().enumerate() {
                        let taps = taps[row * kernel * position_len + start..].chunks(position_len);
                        combine(&matrix[across][..kernel], taps, &mut halfway[..len]);
                    }
                    for down in 0..winograd.positions() / points {
                        let factors = if rows == 1 {
                            &[1.0]
                        } else {
                            &matrix[down][..kernel]
                        };
                        let to =
                            &mut packed[(down * points + across) * position_len + start..][..len];
                        combine(factors, halfway.iter().map(|row| &row[..]), to);
                    }
                }
            }
        }
    })
}

fn combine<'a>(factors: &[f32], runs: impl Iterator<Item = &'a [f32]>, sums: &mut [f32]) {
    sums.fill(0.0);
    for (factor, run) in factors
        .iter()
        .zip(runs)
        .filter(|(factor, _)| **factor != 0.0)
    {
        sums.iter_mut()
            .zip(run)
            .for_each(|(sum, weight)| *sum += factor * weight);
    }
}

//! Transforms and packs the weights: in each column, the channels of each position in turn.

use std::sync::Arc;

use kerntune_space::internal::rules::dense::{Dense, MOST_POINTS, Winograd};

use super::matrices;
use crate::buffer::Buffer;
use crate::gemm::pack::{Columns, Given};
use crate::simd::MAX_LANES;
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

type Lanes = [f32; MAX_LANES];

pub(super) fn packed(
    dense: &Dense,
    winograd: Winograd,
    columns: Columns,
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
    let column_len = winograd.positions() * position_len;
    weights.packed(
        packing,
        4 * columns.count() * column_len,
        |given, packed| {
            let (given, matrix) = (Given::new(dense, given), matrices::for_weights(winograd));
            let (rows, mut taps) = (dense.taps() / kernel, [[0.0; MAX_LANES]; MOST_POINTS]);
            let mut halfway = [[[0.0; MAX_LANES]; MOST_POINTS]; MOST_POINTS];
            for (column, packed) in bytemuck::cast_slice_mut::<u8, f32>(packed)
                .chunks_mut(column_len)
                .enumerate()
            {
                let filters = columns.filters(column);
                for channel in 0..dense.channels {
                    for row in 0..rows {
                        for (at, tap) in taps[..kernel].iter_mut().enumerate() {
                            *tap = [0.0; MAX_LANES];
                            for (lane, filter) in tap.iter_mut().zip(filters.clone()) {
                                *lane = given.get(row * kernel + at, channel, filter);
                            }
                        }
                        for (factors, halfway) in matrix.iter().zip(&mut halfway) {
                            halfway[row] = combined(factors, &taps);
                        }
                    }
                    for (position, packed) in packed.chunks_mut(position_len).enumerate() {
                        let halfway = &halfway[position % points];
                        let vector = if rows == 1 {
                            halfway[0]
                        } else {
                            combined(&matrix[position / points], halfway)
                        };
                        packed[channel * lanes..][..lanes].copy_from_slice(&vector[..lanes]);
                    }
                }
            }
        },
    )
}

fn combined(factors: &[f32], vectors: &[Lanes]) -> Lanes {
    let mut sum = [0.0; MAX_LANES];
    for (factor, vector) in factors.iter().zip(vectors) {
        for (sum, lane) in sum.iter_mut().zip(vector) {
            *sum += factor * lane;
        }
    }
    sum
}

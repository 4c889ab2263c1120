//! A layer's weights filter by filter, and what their values prove.

use std::sync::Arc;

use kerntune_space::internal::WeightViews;
use kerntune_space::internal::rules::dense::Dense;

use crate::buffer::Buffer;
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

/// The entry of a filter, in a list that may have one for all.
pub(super) fn of_filter<T: Copy>(list: &[T], filter: usize) -> T {
    list[filter.min(list.len() - 1)]
}

/// One for each filter, or one for all.
pub(super) fn zero_points(given: WeightViews<'_>) -> &[i8] {
    (given.zero_points).map_or(&[0], |zeros| bytemuck::cast_slice(zeros.bytes()))
}

/// Calls `each` with every filter's number and its weights less their zero point, by tap and then by channel.
pub(super) fn each_filter(
    dense: &Dense,
    given: WeightViews<'_>,
    mut each: impl FnMut(usize, &[i16]),
) {
    /// Where the filters come last, so many of them share a cache line.
    const TOGETHER: usize = 64;
    let weights: &[i8] =
        bytemuck::cast_slice(given.taps.expect("the weights are constant").bytes());
    let (terms, taps, channels) = (dense.terms(), dense.taps(), dense.group_channels());
    // A stride that is no power of two spreads the filters over the cache's sets.
    let (stride, zeros) = (terms + 32, zero_points(given));
    let mut gathered = vec![0i16; TOGETHER.min(dense.filters) * stride];
    for first in (0..dense.filters).step_by(TOGETHER) {
        let filters = first..dense.filters.min(first + TOGETHER);
        if !given.channels_first {
            for (term, row) in weights.chunks_exact(dense.filters).enumerate() {
                for (to, &weight) in gathered.chunks_exact_mut(stride).zip(&row[filters.clone()]) {
                    to[term] = weight.into();
                }
            }
        }
        for (filter, to) in filters.zip(gathered.chunks_exact_mut(stride)) {
            let to = &mut to[..terms];
            if given.channels_first {
                for (tap, to) in to.chunks_exact_mut(channels).enumerate() {
                    let from = weights[filter * terms..][..terms].chunks_exact(taps);
                    to.iter_mut()
                        .zip(from)
                        .for_each(|(to, from)| *to = from[tap].into());
                }
            }
            let zero = i16::from(of_filter(zeros, filter));
            to.iter_mut().for_each(|weight| *weight -= zero);
            each(filter, to);
        }
    }
}

/// What to take off two signed bytes, so that their products with any unsigned ones add up within a short.
pub(super) fn excess([a, b]: [i16; 2]) -> i16 {
    a + b - (a + b).clamp(-128, 128)
}

/// What each filter's weights add up to. All plans of a layer share it, as it takes a pass over them.
pub(super) struct Totals(Arc<Buffer>);

/// Of one filter.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Total {
    /// The sum of the positive weights.
    pub(super) positive: i32,
    /// That of the negative ones.
    pub(super) negative: i32,
    /// The largest magnitude of a weight.
    pub(super) largest: i32,
    /// How many pairs of weights that share a short of the sums have an [`excess`].
    pub(super) saturating_pairs: i32,
}

impl Totals {
    /// Pairs are counted from the start of each run of so many terms.
    pub(super) fn new(
        dense: &Dense,
        run: usize,
        weights: &SharedWeights<'_>,
    ) -> Result<Self, PlanError> {
        let packing = Packing("8-bit totals", vec![dense.filters, dense.terms(), run]);
        let totals = weights.packed(
            packing,
            dense.filters * size_of::<Total>(),
            |given, totals| {
                if dense.constant {
                    let totals = bytemuck::cast_slice_mut(totals);
                    each_filter(dense, given, |filter, weights| {
                        totals[filter] = Total::of(weights, run)
                    });
                } else {
                    bytemuck::cast_slice_mut(totals).fill(Total::of_any(dense.terms()));
                }
            },
        );
        totals.map(Self)
    }

    pub(super) fn each(&self) -> &[Total] {
        bytemuck::cast_slice(self.0.bytes())
    }

    /// The greatest of a figure over all filters.
    pub(super) fn most(&self, figure: fn(&Total) -> i32) -> i32 {
        self.each().iter().map(figure).max().unwrap_or(0)
    }
}

impl Total {
    fn of(weights: &[i16], run: usize) -> Self {
        let sum = |part: fn(i16, i16) -> i16| {
            weights
                .iter()
                .map(|&weight| i32::from(part(weight, 0)))
                .sum()
        };
        let pairs = weights.chunks(run).map(|run| {
            let pairs = run.as_chunks().0.iter();
            pairs.map(|&pair| i32::from(excess(pair) != 0)).sum::<i32>()
        });
        Self {
            positive: sum(i16::max),
            negative: sum(i16::min),
            largest: weights
                .iter()
                .map(|weight| weight.abs())
                .fold(0, i16::max)
                .into(),
            saturating_pairs: pairs.sum(),
        }
    }

    /// No signed bytes reach further from zero than these.
    fn of_any(terms: usize) -> Self {
        Self {
            positive: 0,
            negative: -128 * terms as i32,
            largest: 128,
            saturating_pairs: terms as i32 / 2,
        }
    }

    /// The most that unsigned bytes times these weights can sum to, in magnitude.
    pub(super) fn reach(&self) -> i64 {
        255 * i64::from(self.positive.max(-self.negative))
    }

    /// The least and the greatest sum of inputs between these, of which the first is not positive and the second not negative.
    pub(super) fn bounds(&self, [low, high]: [i64; 2]) -> [i64; 2] {
        let (positive, negative) = (i64::from(self.positive), i64::from(self.negative));
        [
            low * positive + high * negative,
            high * positive + low * negative,
        ]
    }
}

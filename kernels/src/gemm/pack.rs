//! Lays weights out as the microkernels read them: in columns one vector wide, each with all its steps.
//!
//! A tile reads as many columns as it has vectors, so one packing serves every tile, block and shape.

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::rules::dense::Dense;

use super::partition;
use crate::buffer::{Buffer, LINE};
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

/// At least `len` elements, in an odd number of cache lines. Rows or columns at such a stride fall in
/// different sets of a cache, where a multiple of 4 KiB costs a tenth to a quarter of the speed.
pub(crate) fn spread(len: usize) -> usize {
    (len.div_ceil(LINE / 4) | 1) * (LINE / 4)
}

/// How the filters are dealt to columns. A group starts a new one.
#[derive(Clone, Copy)]
pub(crate) struct Columns {
    pub(super) lanes: usize,
    pub(super) depth: usize,
    groups: usize,
    group_channels: usize,
    group_filters: usize,
}

/// Neighbouring columns of one group, which one tile covers.
#[derive(Clone, Copy)]
pub(crate) struct Panel {
    pub(crate) column: usize,
    pub(crate) vectors: usize,
    pub(crate) filter: usize,
    pub(crate) filters: usize,
    /// The group's first input channel.
    pub(crate) channel: usize,
}

impl Columns {
    pub(crate) fn new(dense: &Dense, lanes: usize, depth: usize) -> Self {
        Self {
            lanes,
            depth,
            groups: dense.groups,
            group_channels: dense.group_channels(),
            group_filters: dense.group_filters(),
        }
    }

    fn per_group(self) -> usize {
        self.group_filters.div_ceil(self.lanes / self.depth)
    }

    pub(crate) fn count(self) -> usize {
        self.groups * self.per_group()
    }

    /// The elements from one column to the next, where each has so many terms.
    pub(super) fn stride(self, terms: usize) -> usize {
        spread(terms / self.depth * self.lanes)
    }

    pub(super) fn filters(self, column: usize) -> Range<usize> {
        let (group, width) = (
            column / self.per_group() * self.group_filters,
            self.lanes / self.depth,
        );
        let start = column % self.per_group() * width;
        group + start..group + self.group_filters.min(start + width)
    }

    /// The panels of at most so many vectors that cover `columns`.
    pub(crate) fn panels(self, columns: Range<usize>, vectors: usize) -> Vec<Panel> {
        let per_group = self.per_group();
        let groups = columns.start / per_group..columns.end.div_ceil(per_group);
        let panels = groups.flat_map(|group| {
            let own =
                columns.start.max(group * per_group)..columns.end.min((group + 1) * per_group);
            partition::at_most(own, vectors).map(move |columns| {
                let filter = self.filters(columns.start).start;
                Panel {
                    column: columns.start,
                    vectors: columns.len(),
                    filter,
                    filters: self.filters(columns.end - 1).end - filter,
                    channel: group * self.group_channels,
                }
            })
        });
        panels.collect()
    }

    /// A vector for each column, with each filter's bias in the first of its lanes.
    pub(super) fn bias(self, weights: &SharedWeights<'_>) -> Result<Arc<Buffer>, PlanError> {
        let packing = Packing(
            "dense bias",
            vec![self.lanes, self.depth, self.groups, self.group_filters],
        );
        weights.packed(packing, 4 * self.count() * self.lanes, |given, packed| {
            let Some(bias) = given.bias else { return };
            let bias: &[f32] = bytemuck::cast_slice(bias.bytes());
            for (column, vector) in bytemuck::cast_slice_mut::<u8, f32>(packed)
                .chunks_mut(self.lanes)
                .enumerate()
            {
                for (lanes, filter) in vector.chunks_mut(self.depth).zip(self.filters(column)) {
                    lanes[0] = bias[filter];
                }
            }
        })
    }

    /// The columns of the direct algorithm, whose terms run through the channels of each tap in turn.
    pub(super) fn weights(
        self,
        dense: &Dense,
        weights: &SharedWeights<'_>,
    ) -> Result<Arc<Buffer>, PlanError> {
        let Self {
            lanes,
            depth,
            groups,
            group_channels,
            group_filters,
        } = self;
        let packing = Packing(
            "dense",
            vec![lanes, depth, groups, group_channels, group_filters],
        );
        let (stride, taps) = (self.stride(dense.terms()), dense.taps());
        weights.packed(packing, 4 * self.count() * stride, |given, packed| {
            let all: &[f32] = bytemuck::cast_slice(
                given
                    .taps
                    .expect("a plan checks that it has its weights")
                    .bytes(),
            );
            // Where each of a filter's weights goes in its column, in the order in which they are given.
            let place = |term: usize| term / depth * lanes + term % depth;
            let term = |at: usize| {
                if given.channels_first {
                    at % taps * group_channels + at / taps
                } else {
                    at
                }
            };
            let places: Vec<usize> = (0..dense.terms()).map(|at| place(term(at))).collect();
            for (column, packed) in bytemuck::cast_slice_mut::<u8, f32>(packed)
                .chunks_mut(stride)
                .enumerate()
            {
                let filters = self.filters(column);
                if given.channels_first {
                    for (lane, filter) in filters.enumerate() {
                        let (own, packed) =
                            (&all[filter * places.len()..], &mut packed[lane * depth..]);
                        places
                            .iter()
                            .zip(own)
                            .for_each(|(&place, &weight)| packed[place] = weight);
                    }
                } else {
                    for (&place, row) in places.iter().zip(all.chunks(dense.filters)) {
                        let own = row[filters.clone()].iter().enumerate();
                        own.for_each(|(lane, &weight)| packed[place + lane * depth] = weight);
                    }
                }
            }
        })
    }
}

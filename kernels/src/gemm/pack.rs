//! Lays weights out as the microkernels read them: in columns one vector wide, each with all its steps.
//!
//! A tile reads as many columns as it has vectors, so one packing serves every tile, block and shape.

use std::ops::Range;
use std::sync::Arc;

use kerntune_space::internal::WeightViews;
use kerntune_space::internal::rules::dense::Dense;

use super::partition;
use crate::buffer::Buffer;
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

/// How the filters are dealt to columns. A group starts a new one.
#[derive(Clone, Copy)]
pub(super) struct Columns {
    pub(super) lanes: usize,
    pub(super) depth: usize,
    groups: usize,
    group_channels: usize,
    group_filters: usize,
}

/// Neighbouring columns of one group, which one tile covers.
#[derive(Clone, Copy)]
pub(super) struct Panel {
    pub(super) column: usize,
    pub(super) vectors: usize,
    pub(super) filter: usize,
    pub(super) filters: usize,
    /// The group's first input channel.
    pub(super) channel: usize,
}

impl Columns {
    pub(super) fn new(dense: &Dense, lanes: usize, depth: usize) -> Self {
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

    pub(super) fn count(self) -> usize {
        self.groups * self.per_group()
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
    pub(super) fn panels(self, columns: Range<usize>, vectors: usize) -> Vec<Panel> {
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
        let column_len = dense.terms() / depth * lanes;
        weights.packed(packing, 4 * self.count() * column_len, |given, packed| {
            let given = Given::new(dense, given);
            for (column, packed) in bytemuck::cast_slice_mut::<u8, f32>(packed)
                .chunks_mut(column_len)
                .enumerate()
            {
                let filters = self.filters(column);
                for (tap, packed) in packed
                    .chunks_mut(group_channels / depth * lanes)
                    .enumerate()
                {
                    for channel in 0..group_channels {
                        let lanes = packed[channel / depth * lanes + channel % depth..].iter_mut();
                        for (lane, filter) in lanes.step_by(depth).zip(filters.clone()) {
                            *lane = given.get(tap, channel, filter);
                        }
                    }
                }
            }
        })
    }
}

/// The weights in the caller's order.
#[derive(Clone, Copy)]
pub(super) struct Given<'a> {
    elements: &'a [f32],
    tap_stride: usize,
    channel_stride: usize,
    filter_stride: usize,
}

impl<'a> Given<'a> {
    pub(super) fn new(dense: &Dense, weights: WeightViews<'a>) -> Self {
        let [tap_stride, channel_stride, filter_stride] = match weights.channels_first {
            true => [1, dense.taps(), dense.terms()],
            false => [dense.group_channels() * dense.filters, dense.filters, 1],
        };
        let taps = weights.taps.expect("a plan checks that it has its weights");
        Self {
            elements: bytemuck::cast_slice(taps.bytes()),
            tap_stride,
            channel_stride,
            filter_stride,
        }
    }

    #[inline]
    pub(super) fn get(self, tap: usize, channel: usize, filter: usize) -> f32 {
        self.elements
            [tap * self.tap_stride + channel * self.channel_stride + filter * self.filter_stride]
    }
}

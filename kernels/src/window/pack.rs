//! Lays a convolution's constants out as the tiles read them: for each vector of channels, its
//! bias, its scale where it has one, and then every tap.

use std::sync::Arc;

use kerntune_space::internal::WeightViews;
use kerntune_space::internal::op::{Fold, Window};
use kerntune_space::internal::rules::window::data_path::DataPath;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;
use kerntune_space::internal::rules::window::tile::{TILES, Unroll};

use super::weights::Taps;
use crate::buffer::Buffer;
use crate::element::to_f64;
use crate::weights::Packing;
use crate::{PlanError, SharedWeights};

/// Empty for a pooling.
#[derive(Default)]
pub(super) struct Packed {
    buffer: Option<Arc<Buffer>>,
    /// The bytes of one vector of channels.
    pub(super) step: usize,
}

impl Packed {
    pub(super) fn new(
        window: &Window,
        schedule: &WindowSchedule,
        weights: &SharedWeights<'_>,
    ) -> Result<Self, PlanError> {
        let Fold::Depthwise(_) = window.fold else {
            return Ok(Self::default());
        };
        let (lanes, channels) = (schedule.isa.lanes(), window.out_channels());
        // The channels of each vector. Lanes along the columns repeat those of a pixel.
        let (vectors, pixel): (Vec<_>, _) = match schedule.flat {
            Some(flat) => {
                let firsts = (0..channels).step_by(flat.pixel);
                (
                    firsts.map(|first| first..first + flat.pixel).collect(),
                    flat.pixel,
                )
            }
            None => (DataPath::new(window, schedule.isa).vectors(window), lanes),
        };
        // A turned tile reads the taps column by column.
        let is_turned = schedule.flat.is_some() && TILES[schedule.tile].unroll == Unroll::Row;
        let [depth, height, width] = window.three_axes().map(|axis| axis.kernel);
        let order = [
            channels,
            depth,
            height,
            width,
            lanes,
            pixel,
            is_turned.into(),
        ];

        let is_float = window.dtype.is_float();
        let step = (if is_float { 1 } else { 2 } + window.taps()) * lanes * 4;
        let pack = |weights: WeightViews<'_>, bytes: &mut [u8]| {
            let (taps, scales) = (Taps::new(window, weights), weights.scales.map(to_f64));
            let bits = |x: f64| (x as f32).to_bits();
            let mut rows = bytemuck::cast_slice_mut::<u8, u32>(bytes).chunks_mut(lanes);
            for vector in &vectors {
                let mut fill = |value: &dyn Fn(usize) -> u32| {
                    let row = rows.next().expect("`step` counts every row");
                    for lanes in row.chunks_mut(pixel) {
                        for (lane, channel) in lanes.iter_mut().zip(vector.clone()) {
                            *lane = value(channel);
                        }
                    }
                };
                fill(&|channel| match taps.bias(channel) {
                    bias if is_float => bits(bias),
                    bias => bias as i32 as u32,
                });
                if let Some(scales) = &scales {
                    fill(&|channel| bits(scales[channel]));
                }
                for tap in 0..window.taps() {
                    let tap = if is_turned {
                        tap % height * width + tap / height
                    } else {
                        tap
                    };
                    fill(&|channel| match taps.weight(tap, channel) {
                        weight if is_float => bits(weight),
                        weight => u32::from(weight as i16 as u16),
                    });
                }
            }
        };
        let packing = Packing("depthwise", order.into());
        let buffer = weights.packed(packing, step.saturating_mul(vectors.len()), pack)?;
        Ok(Self {
            buffer: Some(buffer),
            step,
        })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        self.buffer.as_deref().map_or(&[], Buffer::bytes)
    }
}

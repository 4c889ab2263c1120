//! Lays a convolution's constants out as the tiles read them: for each vector of channels, its
//! bias, its scale where it has one, and then every tap.

use bytemuck::{Pod, Zeroable};
use kerntune_space::internal::WeightViews;
use kerntune_space::op::Window;

use crate::PlanError;
use crate::buffer::LINE;
use crate::element::{to_f64, try_filled};

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u32; LINE / 4]);

#[derive(Default)]
pub(super) struct Packed {
    lines: Vec<Line>,
    /// The bytes of one vector of channels.
    pub(super) step: usize,
}

impl Packed {
    /// `channel` gives the output channel of a vector and a lane. `turned` puts the taps column by column.
    pub(super) fn new(
        window: &Window,
        weights: WeightViews<'_>,
        [vectors, lanes]: [usize; 2],
        channel: &dyn Fn(usize, usize) -> Option<usize>,
        turned: bool,
    ) -> Result<Self, PlanError> {
        let Some(taps) = weights.taps.map(to_f64) else {
            return Ok(Self::default());
        };
        let (channels, float) = (window.out_channels(), window.dtype.is_float());
        let bits = |x: f64| (x as f32).to_bits();
        let bias = weights.bias.map_or_else(|| vec![0.0; channels], to_f64);
        let mut header = vec![
            bias.iter()
                .map(|&x| if float { bits(x) } else { x as i32 as u32 })
                .collect::<Vec<_>>(),
        ];
        header.extend(
            weights
                .scales
                .map(|scales| to_f64(scales).into_iter().map(bits).collect()),
        );
        let (tap_step, channel_step) = if weights.channels_first {
            (1, window.taps())
        } else {
            (channels, 1)
        };

        let step = (header.len() + window.taps()) * lanes * 4;
        let bytes = step.saturating_mul(vectors);
        let mut lines =
            try_filled(Line::zeroed(), bytes.div_ceil(LINE)).ok_or(PlanError::Memory(bytes))?;
        let mut rows = bytemuck::cast_slice_mut::<Line, u32>(&mut lines).chunks_mut(lanes);
        let [_, height, width] = window.three_axes().map(|axis| axis.kernel);
        for vector in 0..vectors {
            let channels: Vec<usize> = (0..lanes).map_while(|lane| channel(vector, lane)).collect();
            for (constants, row) in header.iter().zip(&mut rows) {
                for (&channel, lane) in channels.iter().zip(row) {
                    *lane = constants[channel];
                }
            }
            for (tap, row) in (0..window.taps()).zip(&mut rows) {
                let tap = if turned {
                    tap % height * width + tap / height
                } else {
                    tap
                };
                for (&channel, lane) in channels.iter().zip(row) {
                    let weight = taps[tap * tap_step + channel * channel_step];
                    *lane = if float {
                        bits(weight)
                    } else {
                        u32::from(weight as i16 as u16)
                    };
                }
            }
        }
        Ok(Self { lines, step })
    }

    pub(super) fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.lines)
    }
}

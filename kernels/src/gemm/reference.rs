//! Dense convolution and matrix product as their definitions say, one term at a time, in `f64`.

use std::ops::Range;

use kerntune_space::internal::op::Axis;
use kerntune_space::internal::rules::dense::Dense;
use kerntune_space::{Layout, Residual, View};

use crate::reference::{Expected, Operands, Reference, TOLERANCE};

/// The error allowed in Winograd's algorithm, as a share of the largest sum of magnitudes in a tile.
const WINOGRAD_TOLERANCE: f64 = 1e-4;
/// A layer of more terms than this in all is sampled, at about so many terms.
const CHECKED_TERMS: usize = 1 << 20;
/// The fewest outputs of a sample that are not at an edge.
const FEWEST_SAMPLES: usize = 64;

/// An output's image, position and filter.
#[derive(Clone, Copy)]
struct Place {
    image: usize,
    at: [usize; 3],
    filter: usize,
}

impl Reference for Dense {
    fn expect(&self, operands: &Operands<'_>, range: Range<usize>, to: &mut Vec<Expected>) {
        let floats = |view| bytemuck::cast_slice::<u8, f32>(View::bytes(view));
        let weights = floats(operands.weights.taps.unwrap_or_else(|| operands.inputs[1]));
        assert!(
            !operands.weights.channels_first,
            "a trial's filters come last"
        );
        let (input, last) = (
            floats(operands.inputs[0]),
            floats(operands.inputs[operands.inputs.len() - 1]),
        );
        for index in range {
            let place = place(self, index);
            let bias = operands
                .weights
                .bias
                .map_or(0.0, |bias| floats(bias)[place.filter].into());
            let residual = if self.has_residual() {
                last[index].into()
            } else {
                0.0
            };
            let (sum, magnitude) = sum(self, input, weights, place);
            let (tolerance, magnitude) = match operands.error_tile {
                [1, 1, 1] => (TOLERANCE, magnitude),
                // The middle of a tile has the most taps. The largest sum may be larger still.
                tile => (
                    WINOGRAD_TOLERANCE,
                    magnitude.max(self::sum(self, input, weights, middle(self, place, tile)).1),
                ),
            };
            let added = |place| {
                if self.epilogue.residual == place {
                    residual
                } else {
                    0.0
                }
            };
            let value = sum + bias + added(Residual::Before);
            let slack = tolerance * (magnitude + f64::abs(bias) + f64::abs(residual));
            let Expected { value, slack } =
                Expected { value, slack }.activated(self.epilogue.activation);
            let (low, high) = self
                .epilogue
                .clamp
                .unwrap_or((f32::NEG_INFINITY, f32::INFINITY));
            to.push(Expected {
                value: (value + added(Residual::After)).clamp(low.into(), high.into()),
                slack,
            });
        }
    }

    /// Every corner and edge at the first and the last filter, and outputs spread evenly over the rest.
    fn sample(&self) -> Option<Vec<Range<usize>>> {
        const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
        let len = self.pixels() * self.filters;
        let count = (CHECKED_TERMS / self.terms()).max(FEWEST_SAMPLES);
        if len <= count {
            return None;
        }
        let spread = (1..=count.min(1 << 14))
            .map(|i| ((i as f64 * GOLDEN_RATIO).fract() * len as f64) as usize);
        let mut indices: Vec<usize> = spread.collect();
        let ends = |extent: usize| [0, extent / 2, extent - 1];
        let [deep, down, across] = self.three_axes().map(|axis| ends(axis.output));
        for (image, filter) in [
            (0, 0),
            (0, self.filters - 1),
            (self.batch() - 1, 0),
            (self.batch() - 1, self.filters - 1),
        ] {
            for at in deep
                .iter()
                .flat_map(|&d| down.iter().flat_map(move |&h| across.map(|w| [d, h, w])))
            {
                indices.push(index(
                    self,
                    Place { image, at, filter },
                    self.filters,
                    |axis| axis.output,
                ));
            }
        }
        indices.sort_unstable();
        indices.dedup();
        Some(indices.into_iter().map(|index| index..index + 1).collect())
    }
}

/// Where an element lies in a tensor of so many channels.
fn index(dense: &Dense, place: Place, channels: usize, extent: fn(Axis) -> usize) -> usize {
    let [deep, down, across] = dense.three_axes().map(extent);
    let (pixel, pixels) = (
        (place.at[0] * down + place.at[1]) * across + place.at[2],
        deep * down * across,
    );
    match dense.layout {
        Layout::Nchw => (place.image * channels + place.filter) * pixels + pixel,
        _ => (place.image * pixels + pixel) * channels + place.filter,
    }
}

fn place(dense: &Dense, index: usize) -> Place {
    let [deep, down, across] = dense.three_axes().map(|axis| axis.output);
    let pixels = deep * down * across;
    let (pixel, filter) = match dense.layout {
        Layout::Nchw => (index % pixels, index / pixels % dense.filters),
        _ => (index / dense.filters % pixels, index % dense.filters),
    };
    Place {
        image: index / pixels / dense.filters,
        at: [pixel / across / down, pixel / across % down, pixel % across],
        filter,
    }
}

/// The output of the same tile that is nearest to the middle of the plane.
fn middle(dense: &Dense, place: Place, tile: [usize; 3]) -> Place {
    let axes = dense.three_axes();
    let at = [0, 1, 2].map(|i| {
        let first = place.at[i] / tile[i] * tile[i];
        (axes[i].output / 2).clamp(first, first + tile[i] - 1)
    });
    Place { at, ..place }
}

/// The sum of an output's terms, and of their magnitudes.
fn sum(dense: &Dense, input: &[f32], weights: &[f32], place: Place) -> (f64, f64) {
    let (mut sum, mut magnitude) = (0.0, 0.0);
    terms(dense, place, |at, weight| {
        let term = f64::from(input[at]) * f64::from(weights[weight]);
        (sum, magnitude) = (sum + term, magnitude + term.abs());
    });
    (sum, magnitude)
}

/// The filter of an output.
pub(crate) fn filter_of(dense: &Dense, output: usize) -> usize {
    place(dense, output).filter
}

/// Calls `each` with where the input and the weight lie, for each term of an output that is no padding.
pub(crate) fn each_term(dense: &Dense, output: usize, each: impl FnMut(usize, usize)) {
    terms(dense, place(dense, output), each);
}

fn terms(dense: &Dense, place: Place, mut each: impl FnMut(usize, usize)) {
    let (axes, channels) = (dense.three_axes(), dense.group_channels());
    let channel_stride = if dense.layout == Layout::Nchw {
        dense.input_pixels() / dense.batch()
    } else {
        1
    };
    for tap in 0..dense.taps() {
        let taps = [
            tap / axes[2].kernel / axes[1].kernel,
            tap / axes[2].kernel % axes[1].kernel,
            tap % axes[2].kernel,
        ];
        let at = [0, 1, 2].map(|i| {
            (place.at[i] * axes[i].stride + taps[i] * axes[i].dilation).wrapping_sub(axes[i].before)
        });
        if (0..3).any(|i| at[i] >= axes[i].input) {
            continue;
        }
        let filter = place.filter / dense.group_filters() * channels;
        let first = index(
            dense,
            Place {
                at,
                filter,
                ..place
            },
            dense.channels,
            |axis| axis.input,
        );
        for channel in 0..channels {
            each(
                first + channel * channel_stride,
                (tap * channels + channel) * dense.filters + place.filter,
            );
        }
    }
}

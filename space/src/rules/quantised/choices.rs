//! The values of each 8-bit knob that can pay for a workload, and the default among them.

use super::op::Quantised;
use super::schedule::{Algorithm, QuantisedSchedule};
use super::tile::{MOST_VECTORS, tallest};
use crate::rules::dense::{Dense, FAR_BYTES_PER_CYCLE, RANGE_PIXELS, Split};
use crate::rules::rule::{covering, default_threads};
use crate::{Isa, Target};

/// The most of Winograd's tiles in a block. Each is many pixels.
pub(super) const MOST_WINOGRAD_BLOCK: usize = 96;
/// Weights of up to so many bytes stay in the second cache even at 16 bits.
const NEAR: usize = 32 << 10;

pub(super) struct Choices {
    pub(super) algorithms: Vec<Algorithm>,
    pub(super) tiles: Vec<[usize; 2]>,
    pub(super) blocks_m: &'static [usize],
    pub(super) blocks_n: &'static [usize],
    pub(super) may_widen: bool,
}

impl Choices {
    /// For a range, `layer` is the smallest shape, and nothing is left out for being that small.
    pub(super) fn new(layer: &Quantised, isa: Isa, is_range: bool) -> Self {
        let dense = &layer.dense;
        let pixels = if is_range { usize::MAX } else { dense.pixels() };
        let mut algorithms = vec![Algorithm::Direct];
        if layer.is_depthwise(isa) {
            algorithms = vec![Algorithm::Depthwise];
        } else if layer.suits_winograd(isa) {
            // With more channels, usual weights could overflow the sums, which are scaled up.
            let all = [(Algorithm::Winograd2, 4096), (Algorithm::Winograd4, 512)];
            let fitting = all.iter().filter(|&&(_, most)| dense.channels <= most);
            algorithms.extend(fitting.map(|&(algorithm, _)| algorithm));
        }
        let widest = MOST_VECTORS.min(dense.group_filters().div_ceil(isa.lanes()));
        let tiles = (1..=widest).map(|vectors| [tallest(isa, vectors), vectors]);
        // A tile of one vector loads as often as it multiplies.
        let tiles = tiles.filter(|&[rows, vectors]| rows > 0 && (vectors > 1 || widest == 1));
        let blocks_n: &[usize] = match algorithms[0] {
            Algorithm::Depthwise => &[32, 64, 128, 256],
            _ => &[32, 64, 128],
        };
        Self {
            tiles: tiles.collect(),
            blocks_m: covering(&[24, 48, 96, 192, 384], pixels),
            blocks_n: covering(blocks_n, dense.filters),
            may_widen: dense.constant && dense.terms() * dense.filters > NEAR,
            algorithms,
        }
    }

    pub(super) fn default(
        &self,
        least: &Dense,
        target: &Target,
        is_range: bool,
    ) -> QuantisedSchedule {
        let (isa, repeats) = (target.isa(), RANGE_PIXELS.div_ceil(least.pixels()));
        let dense = &Dense {
            leading: vec![least.batch() * if is_range { repeats } else { 1 }],
            ..least.clone()
        };
        let pairs = self.algorithms.iter().flat_map(|&algorithm| {
            let tiles = self.tiles.iter();
            tiles.map(move |&tile| (cycles(dense, isa, algorithm, tile), algorithm, tile))
        });
        let (cycles, algorithm, tile) = pairs
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("every workload has a tile");
        let (weights, threads) = (
            dense.terms() * dense.filters,
            default_threads(target, cycles),
        );
        let (block_m, block_n) = match algorithm {
            Algorithm::Depthwise if dense.taps() > 9 => (24, 64),
            Algorithm::Depthwise => (24, 256),
            Algorithm::Direct if dense.channels <= 4 => (384, 32),
            Algorithm::Direct if weights <= NEAR => (96, 32),
            Algorithm::Direct => (192, 32),
            _ if weights <= 2 * NEAR => (24, 32),
            _ => (MOST_WINOGRAD_BLOCK, 32),
        };
        let within = |size: usize, sizes: &[usize]| size.min(sizes[sizes.len() - 1]);
        let is_wide = dense.filters >= 2 * threads * isa.lanes();
        QuantisedSchedule {
            algorithm,
            tile,
            block_m: within(block_m, self.blocks_m),
            block_n: within(block_n, self.blocks_n),
            widen: self.may_widen && algorithm == Algorithm::Direct,
            threads,
            split: match threads > 1 && is_wide && weights > dense.input_pixels() * dense.channels {
                true => Split::N,
                false => Split::M,
            },
        }
    }
}

/// A rough count, at two dot products a cycle.
fn cycles(dense: &Dense, isa: Isa, algorithm: Algorithm, [rows, vectors]: [usize; 2]) -> f64 {
    let columns = dense.group_filters().div_ceil(isa.lanes());
    let product = |pixels: usize, steps: usize| {
        let (down, across) = (
            pixels.div_ceil(rows) as f64,
            columns.div_ceil(vectors) as f64,
        );
        let (rows, vectors) = (pixels as f64 / down, columns as f64 / across);
        let step = rows * vectors / 2.0 + 0.2 * (1.2 * rows + vectors) + 0.3;
        down * across * (steps as f64 * step + 10.0 + rows * vectors)
    };
    let output_vectors = (dense.pixels() * dense.filters.div_ceil(isa.lanes())) as f64;
    let waiting =
        |taps: usize| (taps * dense.group_channels() * dense.filters) as f64 / FAR_BYTES_PER_CYCLE;
    let sums = match algorithm.outputs() {
        _ if algorithm == Algorithm::Depthwise => 0.4 * output_vectors * dense.taps() as f64,
        None => {
            let depth = if isa.has_dot_product() { 4 } else { 2 };
            let products = product(dense.pixels(), dense.terms().div_ceil(depth));
            waiting(dense.taps()).max(dense.groups as f64 * products)
        }
        Some(outputs) => {
            let [depth, down, across] = dense.three_axes().map(|axis| axis.output);
            let tiles = dense.batch() * depth * down.div_ceil(outputs) * across.div_ceil(outputs);
            let positions = (outputs + 2).pow(2);
            let products = positions as f64 * product(tiles, dense.channels.div_ceil(2));
            let transformed = dense.channels.div_ceil(2 * isa.lanes()) + columns;
            let waiting = waiting(2 * positions);
            // Waiting overlaps with the products only in part.
            products.max(waiting)
                + 0.3 * products.min(waiting)
                + 3.0 * (tiles * positions * transformed) as f64
        }
    };
    sums + 2.0 * output_vectors
}

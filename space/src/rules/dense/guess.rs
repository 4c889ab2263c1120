//! The default dense schedule, from a rough count of cycles.

use super::choices::Choices;
use super::op::Dense;
use super::schedule::{DenseSchedule, Order, Prefetch, Split};
use super::tile::Tile;
use super::winograd::Winograd;
use crate::rules::rule::default_threads;
use crate::{Isa, Target};

/// What a core gets from beyond its own caches, as a layer's weights do in a model.
pub(crate) const FAR_BYTES_PER_CYCLE: f64 = 6.0;
/// A tensor of more bytes than this is taken to be there.
const FAR: usize = 1 << 20;

/// The fewest pixels that a range's default is chosen for. Its time goes to its larger shapes.
pub(crate) const RANGE_PIXELS: usize = 96;

/// For a range, `least` is its smallest shape.
pub(super) fn default(
    least: &Dense,
    target: &Target,
    choices: &Choices,
    is_range: bool,
) -> DenseSchedule {
    let repeats = if is_range {
        RANGE_PIXELS.div_ceil(least.pixels())
    } else {
        1
    };
    let dense = &Dense {
        leading: vec![least.batch() * repeats],
        ..least.clone()
    };
    let pairs = choices.algorithms.iter().flat_map(|&winograd| {
        let tiles = choices
            .tiles
            .iter()
            .filter(move |tile| winograd.is_none() || tile.depth == 1);
        tiles.map(move |&tile| (cycles(dense, target.isa(), winograd, tile), winograd, tile))
    });
    let (cycles, winograd, tile) = pairs
        .min_by(|a, b| a.0.total_cmp(&b.0))
        .expect("every workload has a tile");
    let taps = winograd.map_or(dense.taps(), Winograd::positions);
    let weights = 4 * taps * dense.group_channels() * dense.filters;
    let input = 4 * dense.input_pixels() * dense.channels;
    let output = 4 * dense.pixels() * dense.filters;
    let (block, prefetch) = match () {
        // The pixels share the second cache with the weights that pass through it.
        () if weights > FAR / 4 && winograd.is_none() => (40, Prefetch::Weights),
        () if weights > FAR / 4 && 4 * weights > input.max(output) => (100, Prefetch::Weights),
        () if winograd.is_some() => (16, Prefetch::None),
        () if output > FAR && output > input => (4, Prefetch::Output),
        () if input > FAR => (4, Prefetch::Input),
        () => (16, Prefetch::None),
    };
    let last = |values: &[usize]| values[values.len() - 1];
    let threads = default_threads(target, cycles);
    let has_vectors =
        tile.vectors_for(dense.group_filters(), target.isa()) * dense.groups >= 2 * threads;
    DenseSchedule {
        winograd,
        tile,
        order: Order::Nm,
        block: block.min(last(&choices.blocks)),
        block_k: last(&choices.blocks_k),
        prefetch: Some(prefetch)
            .filter(|prefetch| choices.prefetches.contains(prefetch))
            .unwrap_or(Prefetch::None),
        pack: !dense.constant && dense.pixels() > 2 * tile.rows,
        threads,
        split: if threads > 1 && weights > input && has_vectors {
            Split::N
        } else {
            Split::M
        },
    }
}

fn cycles(dense: &Dense, isa: Isa, winograd: Option<Winograd>, tile: Tile) -> f64 {
    let vectors = tile.vectors_for(dense.group_filters(), isa);
    let Some(winograd) = winograd else {
        let product = product_cycles(tile, dense.pixels(), vectors, dense.terms() / tile.depth);
        return (dense.groups as f64 * product)
            .max(4.0 * (dense.terms() * dense.filters) as f64 / FAR_BYTES_PER_CYCLE);
    };
    let (tiles, positions) = (
        winograd.tiles(dense).iter().product(),
        winograd.positions() as f64,
    );
    let products = positions * product_cycles(tile, tiles, vectors, dense.channels);
    let waiting = 4.0 * positions * (dense.channels * dense.filters) as f64 / FAR_BYTES_PER_CYCLE;
    let transformed = (dense.channels.div_ceil(isa.lanes()) + vectors) as f64;
    let transforms =
        tiles as f64 * positions * transformed * (2.0 + 0.4 * winograd.points() as f64);
    // Waiting overlaps with the products only in part.
    products.max(waiting) + 0.3 * products.min(waiting) + transforms
}

/// Two multiply-adds a cycle, each with a latency of four, and a little for every load and tile.
fn product_cycles(tile: Tile, pixels: usize, vectors: usize, steps: usize) -> f64 {
    let (down, across) = (
        pixels.div_ceil(tile.rows) as f64,
        vectors.div_ceil(tile.vectors) as f64,
    );
    let (rows, vectors) = (pixels as f64 / down, vectors as f64 / across);
    let spilled = (rows + vectors - 11.0).max(0.0);
    let step = (rows * vectors / 2.0).max(4.0) + 0.1 * (1.5 * rows + 2.0 * vectors + 2.0 * spilled);
    down * across * (steps as f64 * step + 10.0 + tile.depth as f64 * rows * vectors / 2.0)
}

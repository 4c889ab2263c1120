//! The values of each dense knob that can pay for a workload.

use super::op::Dense;
use super::schedule::{Order, Prefetch};
use super::tile::{MOST_BLOCK_TERMS, MOST_BLOCKS, MOST_VECTORS, Tile};
use super::winograd::{OUTPUTS, Winograd};
use crate::Isa;
use crate::rules::rule::covering;

/// The smallest second cache that is still common. A space must not depend on the machine that reads it.
const SMALL_L2: usize = 256 << 10;

pub(super) struct Choices {
    pub(super) algorithms: Vec<Option<Winograd>>,
    pub(super) tiles: Vec<Tile>,
    pub(super) orders: &'static [Order],
    pub(super) blocks: Vec<usize>,
    pub(super) blocks_k: Vec<usize>,
    pub(super) prefetches: Vec<Prefetch>,
}

impl Choices {
    /// For a range, `dense` is the smallest shape, and nothing is left out for being that small.
    pub(super) fn new(dense: &Dense, isa: Isa, is_range: bool) -> Self {
        let bytes = |elements: usize| {
            if is_range {
                usize::MAX
            } else {
                elements.saturating_mul(4)
            }
        };
        let input = bytes(dense.input_pixels() * dense.channels);
        let weights = bytes(dense.terms() * dense.filters);
        let output = bytes(dense.pixels() * dense.filters);
        let algorithms = algorithms(dense, is_range);
        // Winograd's transforms make a block, and the weights, several times as large.
        let growth = if algorithms.len() > 1 { 4 } else { 1 };
        let percent = input
            .max(weights)
            .saturating_mul(growth)
            .div_ceil(SMALL_L2 / 100);
        let prefetches = [
            (Prefetch::None, usize::MAX),
            (
                Prefetch::Weights,
                if dense.constant {
                    weights.saturating_mul(growth)
                } else {
                    0
                },
            ),
            (Prefetch::Input, input),
            (Prefetch::Output, output),
        ];
        let blocks_k = match is_range {
            true => &[128, 256, MOST_BLOCK_TERMS],
            false => covering(&[128, 256, MOST_BLOCK_TERMS], dense.terms()),
        };
        Self {
            algorithms,
            tiles: tiles(dense, isa, is_range),
            orders: if dense.constant {
                Order::ALL
            } else {
                &[Order::Nm]
            },
            blocks: covering(&[1, 4, 16, 40, 100], percent).to_vec(),
            blocks_k: (blocks_k.iter().copied())
                .filter(|block| block * MOST_BLOCKS >= dense.terms())
                .collect(),
            prefetches: (prefetches.into_iter())
                .filter(|&(_, bytes)| bytes > SMALL_L2)
                .map(|(prefetch, _)| prefetch)
                .collect(),
        }
    }
}

/// The direct algorithm, and each of Winograd's that saves a fifth of the products. One with so few
/// tiles that it would only wait for its larger weights is left out.
fn algorithms(dense: &Dense, is_range: bool) -> Vec<Option<Winograd>> {
    const FEWEST_TILES: usize = 4;
    let all = OUTPUTS.filter_map(|outputs| Winograd::new(dense, outputs));
    let paying = all.filter(|winograd| {
        let tiles: usize = winograd.tiles(dense).iter().product();
        let saves = 5 * tiles * winograd.positions() <= 4 * dense.pixels() * dense.taps();
        let is_heavy = winograd.positions() * dense.channels * dense.filters > 4 << 20;
        is_range || saves && tiles >= FEWEST_TILES * if is_heavy { 2 } else { 1 }
    });
    [None].into_iter().chain(paying.map(Some)).collect()
}

fn tiles(dense: &Dense, isa: Isa, is_range: bool) -> Vec<Tile> {
    let (filters, pixels) = (dense.group_filters(), dense.pixels());
    let lanes_used = |depth| filters.next_multiple_of(isa.lanes() / depth);
    let mut tiles = Vec::new();
    for depth in [1, 2, 4] {
        // Terms side by side cost a fold at the end, so they must fill a tenth more of the lanes.
        let fills_more = || 10 * lanes_used(depth) <= 9 * lanes_used(depth / 2);
        if depth > 1
            && !(dense.constant && dense.group_channels().is_multiple_of(depth) && fills_more())
        {
            continue;
        }
        let compiled = (1..=MOST_VECTORS).map(|vectors| Tile::tallest(isa, vectors, depth));
        let fitting: Vec<Tile> = compiled
            .filter(|tile| tile.rows > 0 && tile.vectors <= tile.vectors_for(filters, isa))
            .collect();
        let widest = fitting.last().map_or(0, |tile| tile.vectors);
        for tile in fitting {
            // A tile of one vector loads as often as it multiplies. The widest are for a few rows, and those need width.
            let suits = match tile.rows {
                _ if tile.vectors == widest && widest <= 2 => true,
                _ if tile.vectors == 1 => false,
                ..=2 => pixels <= 4 && tile.vectors == widest,
                rows => is_range || pixels > rows / 3 || tile.vectors == widest,
            };
            if suits {
                tiles.push(tile);
                // The tallest have more rows than there are registers for their addresses.
                if tile.rows > 8 && (pixels > 8 || is_range) {
                    tiles.push(Tile { rows: 8, ..tile });
                }
            }
        }
    }
    tiles
}

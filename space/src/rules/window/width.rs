//! The widths of vector that a window workload is offered, and the tiles of each.

use super::route::{Route, footprint, knows, planes};
use super::tile::{Arithmetic, TILES, Tile, Unroll};
use crate::Isa;
use crate::op::Window;

/// The instruction set that runs vectors of this many bits on a target of `widest`.
pub fn isa_of(bits: usize, widest: Isa) -> Isa {
    match (bits, widest) {
        (512, _) => Isa::Avx512,
        (256, _) => Isa::Avx2,
        (_, Isa::Neon) => Isa::Neon,
        _ => Isa::Baseline,
    }
}

/// The tile that a schedule names, as its place in [`TILES`].
pub fn tile_index(window: &Window, isa: Isa, unroll: &str, extents: [usize; 3]) -> Option<usize> {
    let named = |tile: &&Tile| tile.unroll.name() == unroll && [tile.h, tile.w, tile.c] == extents;
    let tile = *Width::new(window, isa).tiles.iter().find(named)?;
    TILES.iter().position(|listed| *listed == tile)
}

/// One width of vector, and the tiles that it offers.
pub(super) struct Width {
    pub(super) bits: usize,
    pub(super) route: Route,
    pub(super) tiles: Vec<Tile>,
}

impl Width {
    fn new(window: &Window, isa: Isa) -> Self {
        let (route, axes) = (Route::new(window, isa), window.three_axes());
        let known = || {
            TILES
                .iter()
                .filter(|tile| tile.serves(route.arithmetic, isa) && knows(tile, &axes))
        };
        // Beside unrolled convolutions, the general tiles are only for outputs too small for those.
        let unrolled =
            route.arithmetic != Arithmetic::Pool && known().any(|tile| tile.unroll != Unroll::None);
        let fits = |tile: &&Tile| {
            let [height, width] = footprint(tile, &axes);
            height <= axes[1].output
                && width <= axes[2].output
                && (tile.c == 1 || !route.stages_input && tile.c * route.lanes <= planes(window).1)
                && !(unrolled && tile.unroll == Unroll::None && tile.w > 1)
        };
        Self {
            bits: 32 * isa.lanes(),
            route,
            tiles: known().filter(fits).copied().collect(),
        }
    }

    /// The widest vectors that the channels fill and, on AVX-512, the half as wide ones beside them.
    pub(super) fn offered(window: &Window, widest: Isa) -> Vec<Self> {
        let bits = [512, 256, 128]
            .into_iter()
            .filter(|&bits| bits <= 32 * widest.lanes());
        let mut widths: Vec<Self> = bits
            .map(|bits| Self::new(window, isa_of(bits, widest)))
            .collect();
        let detours = |width: &Self| (width.route.stages_output, width.route.partial);
        let fewest = widths.iter().map(detours).min();
        widths.retain(|width| Some(detours(width)) == fewest);
        // The baseline has only general tiles. It pays where the wider vectors would be mostly empty.
        let (only, few) = (
            widths[0].bits == 128,
            planes(window).1 < Isa::Baseline.lanes(),
        );
        widths.retain(|width| {
            if few {
                width.bits < 512
            } else {
                width.bits > 128 || only
            }
        });
        widths
    }

    /// The condition that names this width's tiles.
    pub(super) fn condition(&self) -> String {
        let mut text = format!("vector != {}", self.bits);
        for family in self
            .tiles
            .chunk_by(|a, b| (a.unroll, a.h, a.c) == (b.unroll, b.h, b.c))
        {
            let Tile { unroll, h, c, .. } = family[0];
            let widths: Vec<String> = family.iter().map(|tile| tile.w.to_string()).collect();
            text += &format!(
                " or unroll == '{}' and tile_h == {h} and tile_w in [{}] and tile_c == {c}",
                unroll.name(),
                widths.join(", ")
            );
        }
        text
    }

    /// The tile to use without tuning.
    pub(super) fn likely_best(&self, window: &Window) -> Tile {
        let costs = self
            .tiles
            .iter()
            .map(|tile| (self.cost(window, tile), *tile));
        costs
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("a tile of one output fits anything")
            .1
    }

    /// A guess at the instructions that a tile spends on each vector of results.
    fn cost(&self, window: &Window, tile: &Tile) -> f64 {
        /// Beyond this, tensors stream from the last cache, which serves narrow tiles best.
        const STREAMED: usize = 1 << 20;
        /// Pixels that are a multiple of this apart crowd into few sets of the first cache.
        const CROWDED: usize = 1024;
        /// What a turn of a loop costs beside its arithmetic.
        const TURN: usize = 12;
        let [_, rows, columns] = window.three_axes();
        let (taps, results) = (window.taps(), tile.h * tile.w * tile.c);
        let (loads, turns) = match tile.unroll {
            Unroll::Window => (tile.inputs(tile.h) * tile.inputs(tile.w), 1),
            Unroll::Row => (
                taps / tile.kernel * tile.inputs(tile.w) * tile.c,
                1 + taps / tile.kernel,
            ),
            Unroll::None => (taps * results, 1 + taps),
        };
        let weights = if self.route.arithmetic == Arithmetic::Pool {
            0
        } else {
            taps * tile.c
        };
        let mut cost = taps as f64 + (2 * loads + weights + TURN * turns) as f64 / results as f64;
        // A last tile that overlaps its neighbour computes some results twice.
        let vectors = planes(window).1.div_ceil(self.route.lanes);
        for (outputs, size) in [
            (rows.output, tile.h),
            (columns.output, tile.w),
            (vectors, tile.c),
        ] {
            cost *= outputs.next_multiple_of(size) as f64 / outputs as f64;
        }
        // Only small windows of floats wait for memory rather than for arithmetic.
        if self.route.arithmetic == Arithmetic::Conv && !self.route.stages_input && taps <= 9 {
            let streamed =
                window.input().bytes() + window.output().bytes() > STREAMED && tile.w > 2;
            let crowded =
                (window.channels * window.dtype.bytes()).is_multiple_of(CROWDED) && tile.h > 2;
            cost *= if streamed || crowded { 1.5 } else { 1.0 };
        }
        cost
    }
}

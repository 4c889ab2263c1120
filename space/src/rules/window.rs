//! The schedules of pooling and depthwise convolution.

use std::collections::BTreeSet;

use super::route::{Route, footprint, knows, pitch, planes};
use super::tile::{Arithmetic, TILES, Tile, Unroll};
use crate::op::{Axis, Window};
use crate::{Isa, Knob, Schedule, Space, Target, Value};

/// The value of a block knob that leaves its axis whole.
const ALL: &str = "all";
/// The names of the `split` knob for the batch, depth, rows, columns and channels.
pub const SPLITS: [&str; 5] = ["n", "d", "h", "w", "c"];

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
    let tiles = Width::new(window, isa).tiles;
    let tile = tiles
        .iter()
        .find(|tile| tile.unroll.name() == unroll && [tile.h, tile.w, tile.c] == extents)?;
    TILES.iter().position(|listed| listed == tile)
}

/// One width of vector, and the tiles that it offers.
struct Width {
    bits: usize,
    route: Route,
    tiles: Vec<Tile>,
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
        let redundant =
            route.arithmetic != Arithmetic::Pool && known().any(|tile| tile.unroll != Unroll::None);
        let fits = |tile: &&Tile| {
            let [height, width] = footprint(tile, &axes);
            height <= axes[1].output
                && width <= axes[2].output
                && (tile.c == 1 || !route.stages_input && tile.c * route.lanes <= planes(window).1)
                && !(redundant && tile.unroll == Unroll::None && tile.w > 1)
        };
        let tiles = known().filter(fits).copied().collect();
        Self {
            bits: 32 * isa.lanes(),
            route,
            tiles,
        }
    }

    /// The widest vectors that the channels fill and, on AVX-512, the half as wide ones beside them.
    fn offered(window: &Window, widest: Isa) -> Vec<Self> {
        let isas = [512, 256, 128]
            .into_iter()
            .filter(|&bits| bits <= 32 * widest.lanes());
        let mut widths: Vec<Self> = isas
            .map(|bits| Self::new(window, isa_of(bits, widest)))
            .collect();
        let cost = |width: &Self| (width.route.stages_output, width.route.partial);
        let least = widths.iter().map(cost).min();
        widths.retain(|width| Some(cost(width)) == least);
        let vectorised = widths[0].bits > 128;
        widths.retain(|width| width.bits > 128 || !vectorised);
        widths
    }
}

pub(super) fn space(window: &Window, target: &Target) -> Space {
    let widths = Width::offered(window, target.isa());
    let [_, rows, columns] = window.three_axes();
    let (route, channels) = (widths[0].route, planes(window).1);
    let tiles = || widths.iter().flat_map(|width| &width.tiles);
    let sorted = |name: &str, of: fn(&Tile) -> usize| {
        Knob::new(name, tiles().map(of).collect::<BTreeSet<_>>())
    };
    let unrolls: BTreeSet<Unroll> = tiles().map(|tile| tile.unroll).collect();
    let staged = route.stages_input;
    let separable = route.arithmetic == Arithmetic::Pool
        && rows.kernel.min(columns.kernel) > 2
        && overlaps(&columns);
    let lanes = format!("vector // {}", widths[0].bits / route.lanes);

    let mut space = Space::builder()
        .knob(Knob::new(
            "vector",
            widths.iter().rev().map(|width| width.bits),
        ))
        .knob(Knob::new("unroll", unrolls.into_iter().map(Unroll::name)))
        .knob(sorted("tile_h", |tile| tile.h))
        .knob(sorted("tile_w", |tile| tile.w))
        .knob(sorted("tile_c", |tile| tile.c));
    for width in &widths {
        space = space.condition(compiled(width));
    }
    let blocks = if staged {
        [
            covering(&[2, 8, 32], rows.output),
            covering(&[32, 128, 512], columns.output),
            covering(&[16, 64], channels),
        ]
    } else {
        [
            dividing(&[8], rows.output),
            dividing(&[8, 32], columns.output),
            dividing(&[16, 64, 256], channels),
        ]
    };
    let default = default(window, &widths[0], &blocks);
    let widest = tiles().map(|tile| [tile.h, tile.w, tile.c * route.lanes]);
    let widest = widest.fold([0; 3], |a, b| [0, 1, 2].map(|i| a[i].max(b[i])));
    let footprints = ["tile_h", "tile_w", &format!("tile_c * {lanes}")];
    for (i, name) in ["block_h", "block_w", "block_c"].into_iter().enumerate() {
        // A block holds at least one tile. Only the largest size may have to grow for that.
        let (_, smaller) = blocks[i].split_last().expect("there is a size");
        for size in smaller.iter().filter_map(Value::as_int) {
            if (size as usize) < widest[i] {
                space = space.condition(format!("{name} != {size} or {} <= {size}", footprints[i]));
            }
        }
        space = space.knob(Knob::new(name, blocks[i].clone()));
    }
    space = space.knob(Knob::new("order", ["hwc", "chw"]));
    if staged {
        space = space.condition(format!("order == 'chw' or block_c < {channels}"));
    } else {
        // With fewer blocks than these, the loops would be those of a simpler schedule.
        space = space
            .condition(format!(
                "block_h == '{ALL}' or order == 'hwc' and block_c != '{ALL}'"
            ))
            .condition(format!(
                "order == 'hwc' or block_c != '{ALL}' and block_w != '{ALL}'"
            ));
    }
    if separable {
        space = space
            .knob(Knob::new("passes", [1usize, 2]))
            .condition(format!("passes == 1 or unroll == 'none' and block_c != '{ALL}' or unroll == 'none' and {channels} < 128"));
    }
    if target.threads() > 1 {
        let extents = [
            planes(window).0,
            window.three_axes()[0].output,
            rows.output / pitch(&rows),
            columns.output / pitch(&columns),
            channels,
        ];
        let tile = ["1", "1", "tile_h", "tile_w", &format!("tile_c * {lanes}")];
        // Columns interleave in memory, so they are split only where there are no rows to split.
        let splits: Vec<usize> = (0..5)
            .filter(|&i| extents[i] > 1 && (SPLITS[i] != "w" || rows.output < 4))
            .collect();
        let enough = splits.iter().map(|&i| {
            format!(
                " or split == '{}' and threads * {} <= {}",
                SPLITS[i], tile[i], extents[i]
            )
        });
        space = space
            .knob(Knob::new("threads", super::thread_counts(target)))
            .knob(Knob::new(
                "split",
                ["none"]
                    .into_iter()
                    .chain(splits.iter().map(|&i| SPLITS[i])),
            ))
            .condition("(threads == 1) == (split == 'none')")
            .condition(format!("threads == 1{}", enough.collect::<String>()));
    }
    space
        .default_schedule(default)
        .build()
        .expect("a window has a valid schedule")
}

fn overlaps(axis: &Axis) -> bool {
    axis.stride > 0 && axis.kernel > axis.stride
}

/// The condition that names a width's tiles.
fn compiled(width: &Width) -> String {
    let tiles = width.tiles.iter().map(|tile| {
        format!(
            " or unroll == '{}' and tile_h == {} and tile_w == {} and tile_c == {}",
            tile.unroll.name(),
            tile.h,
            tile.w,
            tile.c
        )
    });
    format!("vector != {}{}", width.bits, tiles.collect::<String>())
}

/// The sizes that cut `extent` into two or more blocks, and the whole.
fn dividing(sizes: &[usize], extent: usize) -> Vec<Value> {
    let sizes = sizes.iter().filter(|&&size| 2 * size <= extent);
    sizes.map(|&size| size.into()).chain([ALL.into()]).collect()
}

/// The sizes up to the first that covers `extent`. Scratch memory holds a block, so none is unbounded.
fn covering(sizes: &[usize], extent: usize) -> Vec<Value> {
    let last = sizes
        .iter()
        .position(|&size| size >= extent)
        .unwrap_or(sizes.len() - 1);
    sizes[..=last].iter().map(|&size| size.into()).collect()
}

/// A guess at the instructions that a tile spends on each vector of results.
fn cost(window: &Window, width: &Width, tile: &Tile) -> f64 {
    /// Beyond this, tensors stream from the last cache, which serves narrow tiles best.
    const STREAMED: usize = 1 << 20;
    /// Pixels that are a multiple of this apart crowd into few sets of the first cache.
    const CROWDED: usize = 1024;
    let [_, rows, columns] = window.three_axes();
    let (taps, results) = (window.taps(), tile.h * tile.w * tile.c);
    let (loads, rounds) = match tile.unroll {
        Unroll::Window => (tile.inputs(tile.h) * tile.inputs(tile.w), 1),
        Unroll::Row => (
            taps / tile.kernel * tile.inputs(tile.w) * tile.c,
            1 + taps / tile.kernel,
        ),
        Unroll::None => (taps * results, 1 + taps),
    };
    let weights = if window.weights().is_some() {
        taps * tile.c
    } else {
        0
    };
    let mut cost = taps as f64 + (2 * loads + weights + 12 * rounds) as f64 / results as f64;
    // A last tile that overlaps its neighbour computes some results twice.
    for (outputs, size) in [
        (rows.output, tile.h),
        (columns.output, tile.w),
        (planes(window).1.div_ceil(width.route.lanes), tile.c),
    ] {
        cost *= outputs.next_multiple_of(size) as f64 / outputs as f64;
    }
    if !width.route.stages_input && tile.unroll == Unroll::Window && taps <= 9 {
        let streamed = window.input().bytes() + window.output().bytes() > STREAMED && tile.w > 2;
        let crowded =
            (window.channels * window.dtype.bytes()).is_multiple_of(CROWDED) && tile.h > 2;
        cost *= if streamed || crowded { 1.5 } else { 1.0 };
    }
    cost
}

fn default(window: &Window, width: &Width, blocks: &[Vec<Value>; 3]) -> Schedule {
    let tile = width
        .tiles
        .iter()
        .min_by(|a, b| cost(window, width, a).total_cmp(&cost(window, width, b)));
    let tile = tile.expect("a tile of one output fits anything");
    let [h, w, c] = blocks.each_ref().map(|values| {
        &values[if width.route.stages_input {
            1.min(values.len() - 1)
        } else {
            values.len() - 1
        }]
    });
    let order = if width.route.stages_input {
        "chw"
    } else {
        "hwc"
    };
    let text = format!(
        "vector={} unroll={} tile_h={} tile_w={} tile_c={} block_h={h} block_w={w} block_c={c} order={order}",
        width.bits,
        tile.unroll.name(),
        tile.h,
        tile.w,
        tile.c
    );
    text.parse().expect("the default is well formed")
}

//! The knobs of a window's space, and the default of each.

use std::collections::BTreeSet;

use super::data_path::planes;
use super::flat::{Flat, Lanes};
use super::op::{Axis, Window};
use super::schedule::{ALL, Order};
use super::tile::{Arithmetic, LONG, Tile, Unroll};
use super::width::Width;
use super::{dot, guess};
use crate::{Dtype, Isa, Knob, Layout, Space, SpaceBuilder, Value};

/// The bytes of a plane of which a block can hold many.
const SMALL_PLANE: usize = 1024;
/// The channels of a block that is copied because its pixels are crowded.
const COPIED_CHANNELS: usize = 64;

/// A space and its default, knob by knob.
pub(super) struct Draft<'a> {
    pub(super) window: &'a Window,
    /// The first has lanes along the channels.
    pub(super) widths: &'a [Width],
    /// The default's.
    width: &'a Width,
    pub(super) tile: Tile,
    /// What `unroll=dot` fixes, where the space has it.
    dot: Vec<(&'static str, Option<Value>)>,
    space: SpaceBuilder,
    default: Vec<(&'static str, Value)>,
}

impl<'a> Draft<'a> {
    pub(super) fn new(window: &'a Window, widths: &'a [Width], widest: Isa) -> Self {
        let width = guess::width(window, widths);
        Self {
            window,
            widths,
            width,
            tile: guess::tile(window, width),
            dot: dot::fixed_knobs(window, widths, widest),
            space: Space::builder(),
            default: Vec::new(),
        }
    }

    pub(super) fn build(self) -> Space {
        let space = self
            .space
            .default_schedule(self.default.into_iter().collect());
        space.build().expect("a window has a valid schedule")
    }

    pub(super) fn knob<T: Into<Value>>(
        &mut self,
        name: &'static str,
        values: impl IntoIterator<Item = T>,
        default: T,
    ) {
        let mut values: Vec<Value> = values.into_iter().map(Into::into).collect();
        let fixed = self.dot.iter().find(|(knob, _)| *knob == name);
        let default = fixed
            .and_then(|(_, value)| value.clone())
            .unwrap_or_else(|| default.into());
        if name != "unroll" && fixed.is_some() {
            self.condition(format!("unroll != 'dot' or {}", has_value(name, &default)));
        }
        if !values.contains(&default) {
            values.insert(0, default.clone());
        }
        self.space = std::mem::take(&mut self.space).knob(Knob::new(name, values));
        self.default.push((name, default));
    }

    pub(super) fn condition(&mut self, text: impl Into<String>) {
        self.space = std::mem::take(&mut self.space).condition(text);
    }

    fn offered<T: Ord>(&self, of: impl Fn(&Tile) -> T) -> BTreeSet<T> {
        self.widths
            .iter()
            .flat_map(|width| &width.tiles)
            .map(of)
            .collect()
    }

    /// The channels that a vector counts for in a block. The smallest staged block stands for one
    /// vector, even if that is wider.
    fn block_lanes(&self) -> usize {
        let path = self.widths[0].path;
        if path.stages_input {
            path.lanes.min(16)
        } else {
            path.lanes
        }
    }

    /// The rows, columns and channels of a tile, as conditions write them.
    pub(super) fn tile_extents(&self) -> [String; 3] {
        let lane_bits = self.widths[0].bits / self.block_lanes();
        [
            "tile_h".into(),
            "tile_w".into(),
            format!("tile_c * vector // {lane_bits}"),
        ]
    }

    pub(super) fn tiles(&mut self) {
        let (widths, tile) = (self.widths, self.tile);
        let names_lanes = Flat::suits(self.window);
        if names_lanes {
            let lanes: BTreeSet<_> = widths.iter().map(Width::lanes).collect();
            self.knob(
                "lanes",
                lanes.into_iter().map(Lanes::name),
                self.width.lanes().name(),
            );
        }
        let bits: BTreeSet<_> = widths.iter().map(|width| width.bits).collect();
        self.knob("vector", bits, self.width.bits);
        self.knob(
            "unroll",
            self.offered(|tile| tile.unroll)
                .into_iter()
                .map(Unroll::name),
            tile.unroll.name(),
        );
        self.knob("tile_h", self.offered(|tile| tile.h), tile.h);
        self.knob("tile_w", self.offered(|tile| tile.w), tile.w);
        self.knob("tile_c", self.offered(|tile| tile.c), tile.c);
        for width in widths {
            let dot = if self.dot.is_empty() {
                ""
            } else {
                "unroll == 'dot' or "
            };
            self.condition(format!("{dot}{}", width.condition(names_lanes)));
        }
        if let [others @ .., last] = widths
            && last.flat.is_some()
        {
            self.for_channels("vector", last.bits);
            if others.iter().all(|other| other.bits != last.bits) {
                self.condition(format!("lanes == 'columns' or vector != {}", last.bits));
            }
        }
    }

    /// Leaves lanes along the columns just one value of a knob that they have no use for.
    fn for_channels(&mut self, name: &str, otherwise: impl Into<Value>) {
        if self.widths.iter().any(|width| width.flat.is_some()) {
            let text = has_value(name, &otherwise.into());
            self.condition(format!("lanes == 'channels' or {text}"));
        }
    }

    /// Whether the default reads a copy of each block, as its pixels are crowded.
    fn copies(&self) -> bool {
        guess::copies(self.window, self.width)
    }

    /// Whether the default folds a large window in two passes of its tile.
    fn has_long_passes(&self) -> bool {
        self.width.path.arithmetic == Arithmetic::Pool
            && self.tile.kernel == LONG
            && self.window.three_axes()[1].kernel > 2
    }

    pub(super) fn blocks(&mut self) {
        let [_, rows, columns] = self.window.three_axes();
        let (path, channels) = (self.widths[0].path, planes(self.window).1);
        let tiles = [
            self.offered(|tile| tile.h),
            self.offered(|tile| tile.w),
            self.offered(|tile| tile.c * self.block_lanes()),
        ];
        // One vector at a time pays only where its weights fill much of the first cache.
        let heavy = !matches!(path.arithmetic, Arithmetic::Pool | Arithmetic::ByteSum)
            && self.window.taps() > 49;
        let (sizes, usual) = if path.stages_input {
            // Where a vector is half a line, a block of one is transposed into whole lines.
            let has_slim = self.window.layout == Layout::Nchw
                && path.lanes == 8
                && self.window.dtype == Dtype::F32
                && channels > 8;
            // The default's block spans about as many input rows whatever the windows are.
            let tall = rows.input / rows.output
                > if self.window.layout == Layout::Nchw {
                    4
                } else {
                    2
                };
            let sizes = [
                covering(&[2, 8, 32], rows.output),
                covering(&[32, 128, 512], columns.output),
                covering(&[8, 16, 64][usize::from(!has_slim)..], channels),
            ];
            // Longer strips of a plane spread the cost of starting a transposition.
            let planar = self.window.layout == Layout::Nchw;
            // A small plane is a short strip, and more of them share the cost of starting a block.
            let is_small = rows.input * columns.input * self.window.dtype.bytes() <= SMALL_PLANE;
            (
                sizes,
                [
                    usize::from(!tall) << u8::from(planar),
                    1,
                    if planar && (is_small || path.arithmetic == Arithmetic::Quantised) {
                        2
                    } else {
                        0
                    },
                ],
            )
        } else {
            (
                [
                    dividing(&[8], rows.output),
                    dividing(&[8], columns.output),
                    dividing(&[16, 64, 256][usize::from(!heavy)..], channels),
                ],
                // What the first of two passes leaves must stay in the first cache.
                [
                    usize::MAX,
                    usize::MAX,
                    if self.has_long_passes() {
                        0
                    } else {
                        usize::MAX
                    },
                ],
            )
        };
        for (i, name) in ["block_h", "block_w", "block_c"].into_iter().enumerate() {
            // A block holds at least one tile. Only the largest size may have to grow for that.
            let last = sizes[i].len() - 1;
            let holds =
                |size: &Value, tile: usize| size.as_int().is_none_or(|size| tile <= size as usize);
            for size in sizes[i][..last]
                .iter()
                .filter(|size| !tiles[i].iter().all(|&tile| holds(size, tile)))
            {
                self.condition(format!(
                    "{name} != {size} or {} <= {size}",
                    self.tile_extents()[i]
                ));
            }
            let own = [self.tile.h, self.tile.w, self.tile.c * self.block_lanes()][i];
            let least = if i == 2 && self.copies() {
                usize::from(heavy)
            } else {
                usual[i]
            };
            let default = (least..last)
                .find(|&at| self.width.flat.is_none() && holds(&sizes[i][at], own))
                .unwrap_or(last);
            self.for_channels(name, sizes[i][last].clone());
            self.knob(name, sizes[i].clone(), sizes[i][default].clone());
        }
        // Channels outermost pay only for blocks in scratch memory.
        let is_crowded = path.is_crowded(self.window);
        let orders = &Order::ALL.map(Order::name)[usize::from(!path.stages_input && !is_crowded)..];
        self.knob(
            "order",
            orders.iter().copied(),
            orders[usize::from(is_crowded && !self.copies())],
        );
        if is_crowded {
            self.condition(format!("order == 'hwc' or block_c == {COPIED_CHANNELS} and block_h == '{ALL}' and block_w == '{ALL}'"));
        }
        if path.stages_input {
            self.for_channels("order", orders[0]);
        }
        // What these leave out would run the same loops as a simpler schedule.
        if path.stages_input {
            let outputs = self
                .window
                .axes
                .iter()
                .map(|axis| axis.output)
                .product::<usize>();
            self.condition(format!(
                "order == 'chw' or block_c < {channels} and block_h * block_w < {outputs}"
            ));
        } else {
            self.condition(format!("block_h == '{ALL}' or block_c != '{ALL}'"));
        }
    }

    /// Overlapping pooling windows can be folded down the rows first, and then along the columns.
    pub(super) fn passes(&mut self) {
        let [depth, rows, columns] = self.window.three_axes();
        let overlaps = |axis: Axis| axis.stride > 0 && axis.kernel > axis.stride.max(2);
        if self.widths[0].path.arithmetic == Arithmetic::Pool
            && self.widths[0]
                .tiles
                .iter()
                .any(|tile| tile.unroll == Unroll::None)
            && overlaps(columns)
            && (overlaps(rows) || overlaps(depth))
        {
            let down = depth.kernel.saturating_mul(rows.kernel);
            let apart = down
                .saturating_mul(columns.input.div_ceil(columns.output))
                .saturating_add(columns.kernel);
            let pays = self.width.flat.is_none()
                && self.tile.unroll == Unroll::None
                && apart <= self.window.taps() / 2;
            self.knob(
                "passes",
                [1usize, 2],
                if pays || self.has_long_passes() { 2 } else { 1 },
            );
            self.condition(match self.offered(|tile| tile.kernel).contains(&LONG) {
                true => "passes == 1 or unroll in ['none', 'row']",
                false => "passes == 1 or unroll == 'none'",
            });
            self.for_channels("passes", 1usize);
        }
    }

    /// Tiles that write to the tensor itself can ask for the lines of the next vector of channels.
    pub(super) fn prefetch(&mut self) {
        let direct = !self.widths[0].path.stages_input;
        let pays = direct && self.width.flat.is_none() && guess::prefetches(self.window);
        self.knob(
            "prefetch",
            [false, true].into_iter().take(1 + usize::from(direct)),
            pays,
        );
        if direct {
            self.for_channels("prefetch", false);
        }
    }
}

/// The condition that a knob has this value.
fn has_value(name: &str, value: &Value) -> String {
    match value.to_string() {
        _ if *value == false.into() => format!("not {name}"),
        number if value.as_int().is_some() => format!("{name} == {number}"),
        word => format!("{name} == '{word}'"),
    }
}

/// The sizes that cut `extent` into two or more blocks, and the whole.
fn dividing(sizes: &[usize], extent: usize) -> Vec<Value> {
    let sizes = sizes.iter().filter(|&&size| 2 * size <= extent);
    sizes.map(|&size| size.into()).chain([ALL.into()]).collect()
}

/// The sizes up to the first that covers `extent`. Scratch memory holds a block, so none is unbounded.
fn covering(sizes: &[usize], extent: usize) -> Vec<Value> {
    crate::rules::rule::covering(sizes, extent)
        .iter()
        .map(|&size| size.into())
        .collect()
}

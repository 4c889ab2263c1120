//! A window's schedule as a typed value.

use super::flat::{Flat, Lanes};
use super::op::Window;
use super::tile::Unroll;
use super::width::{isa_of, tile_index};
use crate::rules::reader::Reader;
use crate::{Isa, Schedule};

/// The value of a block knob that leaves its axis whole.
pub(super) const ALL: &str = "all";

/// The axis that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Split {
    /// None, as there is one thread.
    None,
    /// The batch.
    Images,
    /// The outermost of three spatial axes.
    Depth,
    /// The rows.
    Rows,
    /// The columns.
    Columns,
    /// The channels.
    Channels,
}

impl Split {
    /// All but `None`, outermost first.
    pub const AXES: [Self; 5] = [
        Self::Images,
        Self::Depth,
        Self::Rows,
        Self::Columns,
        Self::Channels,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Images => "n",
            Self::Depth => "d",
            Self::Rows => "h",
            Self::Columns => "w",
            Self::Channels => "c",
        }
    }
}

/// Where the blocks of channels stand among the loops over blocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Outside those of the pixels.
    ChannelsOutermost,
    /// Inside them.
    ChannelsInnermost,
}

impl Order {
    pub(super) const ALL: [Self; 2] = [Self::ChannelsOutermost, Self::ChannelsInnermost];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::ChannelsOutermost => "chw",
            Self::ChannelsInnermost => "hwc",
        }
    }
}

/// The knobs of pooling and depthwise convolution.
#[derive(Clone, Copy, Debug)]
pub struct WindowSchedule {
    /// The instruction set of its vectors.
    pub isa: Isa,
    /// Where the lanes run along the columns, and not the channels.
    pub flat: Option<Flat>,
    /// The register tile's place in [`TILES`](super::tile::TILES).
    pub tile: usize,
    /// The output rows of a cache block; `None` for all.
    pub block_h: Option<usize>,
    /// Its columns.
    pub block_w: Option<usize>,
    /// Its channels.
    pub block_c: Option<usize>,
    /// The order of the loops over blocks.
    pub order: Order,
    /// Whether a pooling folds down the rows first, and then along the columns.
    pub two_passes: bool,
    /// Whether each store prefetches for the next.
    pub prefetch: bool,
    /// How many threads share the work.
    pub threads: usize,
    /// Along which axis they do.
    pub split: Split,
}

impl WindowSchedule {
    /// That of a schedule which was validated for `window`, on a target with this instruction set.
    pub fn of(window: &Window, schedule: &Schedule, widest: Isa) -> Self {
        Reader::all(schedule, |knobs| {
            let isa = isa_of(knobs.size("vector"), widest);
            let is_flat = Flat::suits(window)
                && knobs.choice("lanes", &Lanes::ALL, Lanes::name) == Lanes::Columns;
            let unroll = knobs.choice("unroll", &Unroll::ALL, Unroll::name);
            let extents = ["tile_h", "tile_w", "tile_c"].map(|knob| knobs.size(knob));
            let splits = [&[Split::None][..], &Split::AXES].concat();
            let (threads, split) = match knobs.has("threads") {
                true => (
                    knobs.size("threads"),
                    knobs.choice("split", &splits, Split::name),
                ),
                false => (1, Split::None),
            };
            Self {
                isa,
                flat: is_flat
                    .then(|| Flat::new(window, isa).expect("the space offered these lanes")),
                tile: tile_index(window, isa, unroll, extents)
                    .expect("the space lists only its tiles"),
                block_h: knobs.size_or("block_h", ALL),
                block_w: knobs.size_or("block_w", ALL),
                block_c: knobs.size_or("block_c", ALL),
                order: knobs.choice("order", &Order::ALL, Order::name),
                two_passes: knobs.has("passes") && knobs.size("passes") == 2,
                prefetch: knobs.flag("prefetch"),
                threads,
                split,
            }
        })
    }

    /// The same blocks and threads with lanes along the channels, on the tile that fits any window.
    #[must_use]
    pub fn along_channels(self, window: &Window) -> Self {
        let tile = tile_index(window, self.isa, Unroll::None, [1; 3]);
        Self {
            flat: None,
            tile: tile.expect("a tile of one output fits anything"),
            ..self
        }
    }
}

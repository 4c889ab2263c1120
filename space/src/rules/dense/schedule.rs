//! A dense schedule as a typed value.

use super::op::Dense;
use super::tile::Tile;
use super::winograd::{OUTPUTS, Winograd};
use crate::rules::reader::Reader;
use crate::{Schedule, Value};

/// The knobs of a dense schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DenseSchedule {
    /// The algorithm, unless it is the direct one.
    pub winograd: Option<Winograd>,
    /// The largest register tile.
    pub tile: Tile,
    /// The order of the loops over tiles.
    pub order: Order,
    /// The percentage of the second cache for the block that is read again and again: one of pixels
    /// under [`Order::Nm`], and one of filters under [`Order::Mn`].
    pub block: usize,
    /// The most terms that are summed before the tile is stored.
    pub block_k: usize,
    /// Whose next block is asked for while this one is computed.
    pub prefetch: Prefetch,
    /// Whether weights that change from call to call are copied into panels.
    pub pack: bool,
    /// The parts that run side by side.
    pub threads: usize,
    /// What the parts divide.
    pub split: Split,
}

macro_rules! words {
    ($(#[$doc:meta])* $type:ident { $($(#[$meaning:meta])* $variant:ident = $word:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum $type {
            $($(#[$meaning])* $variant,)*
        }

        impl $type {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)*
                }
            }
        }
    };
}

words! {
    /// The loops over tiles, the outer one first.
    Order {
        /// A panel of weights stays while the pixels go by.
        Nm = "nm",
        /// A tile's pixels stay while the weights go by.
        Mn = "mn",
    }
}

words! {
    /// A tensor to fetch ahead.
    Prefetch {
        /// The hardware's own prefetching has to do.
        None = "none",
        /// The weights.
        Weights = "weights",
        /// The input.
        Input = "input",
        /// The output.
        Output = "output",
    }
}

words! {
    /// What threads divide.
    Split {
        /// The pixels.
        M = "m",
        /// The filters.
        N = "n",
    }
}

/// The value of the `algorithm` knob.
pub(super) fn algorithm(winograd: Option<Winograd>) -> String {
    winograd.map_or("direct".into(), |winograd| {
        format!("winograd{}", winograd.outputs)
    })
}

impl DenseSchedule {
    /// Reads a schedule from the space of `dense`.
    pub fn of(dense: &Dense, schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| {
            let winograd = knobs.read("algorithm", |value| {
                let mut all = OUTPUTS
                    .map(|outputs| Winograd::new(dense, outputs))
                    .chain([None]);
                all.find(|&winograd| value.as_str() == Some(&algorithm(winograd)))
            });
            let [rows, vectors] = knobs.read("tile", |value| value.factors()?.try_into().ok());
            let (threads, split) = match knobs.has("threads") {
                true => (
                    knobs.size("threads"),
                    knobs.choice("split", Split::ALL, Split::name),
                ),
                false => (1, Split::M),
            };
            Self {
                winograd,
                tile: Tile {
                    rows,
                    vectors,
                    depth: knobs.size("tile_k"),
                },
                order: knobs.choice("order", Order::ALL, Order::name),
                block: knobs.size("block"),
                block_k: knobs.size("block_k"),
                prefetch: knobs.choice("prefetch", Prefetch::ALL, Prefetch::name),
                pack: !dense.constant && knobs.flag("pack"),
                threads,
                split,
            }
        })
    }

    /// Every knob that a dense space may have.
    pub(super) fn knobs(self) -> [(&'static str, Value); 10] {
        [
            ("algorithm", algorithm(self.winograd).as_str().into()),
            ("tile", self.tile.name().as_str().into()),
            ("tile_k", self.tile.depth.into()),
            ("order", self.order.name().into()),
            ("block", self.block.into()),
            ("block_k", self.block_k.into()),
            ("prefetch", self.prefetch.name().into()),
            ("pack", self.pack.into()),
            ("threads", self.threads.into()),
            ("split", self.split.name().into()),
        ]
    }
}

//! An 8-bit schedule as a typed value.

use crate::rules::dense::Split;
use crate::rules::reader::Reader;
use crate::{Schedule, Value};

/// How the sums are computed. All give the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// As the definition says.
    Direct,
    /// Winograd's F(2 × 2, 3 × 3) in integers.
    Winograd2,
    /// Winograd's F(4 × 4, 3 × 3) in integers.
    Winograd4,
    /// With a channel in each lane, and some of its rows side by side in the lane.
    Depthwise,
}

impl Algorithm {
    const ALL: [Self; 4] = [
        Self::Direct,
        Self::Winograd2,
        Self::Winograd4,
        Self::Depthwise,
    ];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Winograd2 => "winograd2",
            Self::Winograd4 => "winograd4",
            Self::Depthwise => "depthwise",
        }
    }

    /// The outputs along each side of a Winograd tile.
    pub fn outputs(self) -> Option<usize> {
        match self {
            Self::Winograd2 => Some(2),
            Self::Winograd4 => Some(4),
            Self::Direct | Self::Depthwise => None,
        }
    }
}

/// The knobs of an 8-bit schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QuantisedSchedule {
    /// The algorithm.
    pub algorithm: Algorithm,
    /// The rows and the vectors of the largest register tile.
    pub tile: [usize; 2],
    /// The most pixels, or Winograd tiles, that are staged together.
    pub block_m: usize,
    /// The most filters whose sums are kept until the epilogue.
    pub block_n: usize,
    /// Whether weights for 16-bit products stay bytes until a panel of them is needed.
    pub widen: bool,
    /// The parts that run side by side.
    pub threads: usize,
    /// What the parts divide.
    pub split: Split,
}

impl QuantisedSchedule {
    /// That of the depthwise algorithm, which has no use for the other knobs.
    pub fn depthwise(block_n: usize, threads: usize, split: Split) -> Self {
        Self {
            algorithm: Algorithm::Depthwise,
            tile: [1, 1],
            block_m: 1,
            block_n,
            widen: false,
            threads,
            split,
        }
    }

    /// Reads a schedule from the space of an 8-bit layer.
    pub fn of(schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| {
            let algorithm = knobs.choice("algorithm", &Algorithm::ALL, Algorithm::name);
            let split = match knobs.has("split") {
                true => knobs.choice("split", Split::ALL, Split::name),
                false => Split::M,
            };
            let shared = Self::depthwise(knobs.size("block_n"), knobs.threads(), split);
            match algorithm {
                Algorithm::Depthwise => shared,
                _ => Self {
                    algorithm,
                    tile: knobs.read("tile", |value| value.factors()?.try_into().ok()),
                    block_m: knobs.size("block_m"),
                    widen: knobs.has("widen") && knobs.flag("widen"),
                    ..shared
                },
            }
        })
    }

    /// Every knob that an 8-bit space may have.
    pub(super) fn knobs(self) -> [(&'static str, Value); 7] {
        [
            ("algorithm", self.algorithm.name().into()),
            ("tile", tile_name(self.tile)),
            ("block_m", self.block_m.into()),
            ("block_n", self.block_n.into()),
            ("widen", self.widen.into()),
            ("threads", self.threads.into()),
            ("split", self.split.name().into()),
        ]
    }
}

/// The value of the `tile` knob.
pub(super) fn tile_name([rows, vectors]: [usize; 2]) -> Value {
    format!("{rows}x{vectors}").as_str().into()
}

//! A reduction's schedule as a typed value.

use super::reduction::Reduction;
use crate::Schedule;
use crate::rules::reader::Reader;

/// The knobs of a reduction, of its gradient or of global pooling.
#[derive(Clone, Copy, Debug)]
pub enum ReduceSchedule {
    /// A gradient is broadcast.
    Backward {
        /// How it is written.
        store: Store,
        /// How many threads share the output.
        threads: usize,
    },
    /// Elements are reduced.
    Forward(Forward),
}

/// The knobs of a sum, a mean or a maximum.
#[derive(Clone, Copy, Debug)]
pub struct Forward {
    /// The most rows that are read side by side.
    pub streams: usize,
    /// Where the contiguous axis is kept: the most vectors of columns in registers.
    pub tile: Option<usize>,
    /// The most rows or columns in a block.
    pub block: usize,
    /// Whether loads prefetch.
    pub prefetch: bool,
    /// How many threads share the work.
    pub threads: usize,
    /// Which axes they share.
    pub split: Split,
}

/// How a gradient is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    /// Through the caches.
    Cached,
    /// Past them.
    Streaming,
}

impl Store {
    pub(super) const ALL: [Self; 2] = [Self::Cached, Self::Streaming];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cached => "cached",
            Self::Streaming => "streaming",
        }
    }
}

/// The axes that threads share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Split {
    /// None, as there is one thread.
    None,
    /// Each thread has some of the sums.
    Kept,
    /// Each has a part of every sum.
    Reduced,
}

impl Split {
    pub(super) const ALL: [Self; 3] = [Self::None, Self::Kept, Self::Reduced];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Kept => "kept",
            Self::Reduced => "reduced",
        }
    }
}

impl ReduceSchedule {
    /// That of a schedule which was validated for `reduction`.
    pub fn of(reduction: &Reduction, schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| {
            let is_threaded = knobs.has("threads");
            let threads = if is_threaded {
                knobs.size("threads")
            } else {
                1
            };
            if reduction.backward {
                let store = knobs.choice("store", &Store::ALL, Store::name);
                return Self::Backward { store, threads };
            }
            Self::Forward(Forward {
                streams: knobs.size("streams"),
                tile: (!reduction.innermost().reduced).then(|| knobs.size("tile")),
                block: knobs.size("block"),
                prefetch: knobs.flag("prefetch"),
                threads,
                split: match is_threaded {
                    true => knobs.choice("split", &Split::ALL, Split::name),
                    false => Split::None,
                },
            })
        })
    }
}

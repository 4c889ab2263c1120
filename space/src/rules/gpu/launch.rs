//! How one pass of a reduction is spread over a GPU's threads, and the choice without tuning.

use super::limits::power_below;
use super::sums::{MOST_THREADS, SECTOR, Sums};
use crate::rules::reader::Reader;
use crate::{Gpu, Schedule};

// No graphics API tells how large a card is. These suit the largest, and cost a small one little.
/// About the number of its multiprocessors.
const CORES: usize = 128;
/// The threads that it holds at once.
const RESIDENT: usize = 1 << 18;
/// A workgroup that any card runs several of on each multiprocessor.
const USUAL: usize = 256;
/// What one workgroup reads in the time that a second pass would cost.
const ONE_PASS_BYTES: usize = 256 << 10;
/// A larger tensor comes from memory, which wants longer runs than a cache does.
const CACHE_BYTES: usize = 32 << 20;
/// Beyond this size, joining split sums costs less than a card that is unevenly filled.
const LONG_BYTES: usize = 128 << 20;
/// The loads that each thread should have in flight.
const LOADS: usize = 4;

/// What joins the sums of the workgroups that share one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Finish {
    /// A second pass.
    Pass,
    /// The workgroups themselves, of which the last to arrive stores the result.
    Last,
}

impl Finish {
    pub(super) const ALL: [Self; 2] = [Self::Pass, Self::Last];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Last => "last",
        }
    }
}

/// How the threads of a workgroup join their sums.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum LaneFold {
    Shared,
    Subgroup,
}

impl LaneFold {
    pub(super) const ALL: [Self; 2] = [Self::Shared, Self::Subgroup];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Shared => "shared",
            Self::Subgroup => "subgroup",
        }
    }
}

/// The knobs of a reduction.
#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// The threads of a workgroup.
    pub workgroup: usize,
    /// How many of them share a sum.
    pub lanes: usize,
    /// The elements of one load.
    pub width: usize,
    /// The loads that a thread starts before it waits for one.
    pub unroll: usize,
    /// The workgroups that share a sum.
    pub split: usize,
    /// What joins their sums.
    pub finish: Finish,
    /// The threads that fold within a subgroup before shared memory is used; one for none.
    pub subgroup: usize,
}

impl Launch {
    /// That of a validated schedule.
    pub fn of(schedule: &Schedule, gpu: &Gpu) -> Self {
        Reader::all(schedule, |knobs| {
            let shuffles = knobs.has("fold")
                && knobs.choice("fold", &LaneFold::ALL, LaneFold::name) == LaneFold::Subgroup;
            Self {
                workgroup: knobs.size("workgroup"),
                lanes: knobs.size("lanes"),
                width: knobs.size("width"),
                unroll: knobs.size("unroll"),
                split: knobs.size("split"),
                finish: match knobs.has("finish") {
                    true => knobs.choice("finish", &Finish::ALL, Finish::name),
                    false => Finish::Pass,
                },
                subgroup: if shuffles {
                    power_below(gpu.subgroup as usize)
                } else {
                    1
                },
            }
        })
    }

    pub(super) fn schedule(self, gpu: &Gpu) -> Schedule {
        let mut schedule = Schedule::default()
            .with("workgroup", self.workgroup)
            .with("lanes", self.lanes)
            .with("width", self.width)
            .with("unroll", self.unroll)
            .with("split", self.split);
        if gpu.fences {
            schedule = schedule.with("finish", self.finish.name());
        }
        if gpu.subgroup > 1 {
            let fold = match self.subgroup {
                1 => LaneFold::Shared,
                _ => LaneFold::Subgroup,
            };
            schedule = schedule.with("fold", fold.name());
        }
        schedule
    }

    /// The default, which is also what a second pass runs: one pass where that fills a card or the
    /// tensor is small, and else as many threads as the card holds.
    pub fn untuned(sums: &Sums, gpu: &Gpu) -> Self {
        let (row, bytes) = (sums.row(), sums.dtype.bytes());
        let width = width(sums);
        // The loads of one sum, the sums that threads take side by side, and the floats of a thread.
        let (loads, slots, held) = if row.reduced {
            (sums.count().div_ceil(width), sums.kept(), 1)
        } else {
            (sums.count(), sums.kept().div_ceil(width), width)
        };
        let shared = gpu.shared_bytes as usize / (4 * held);
        let most = power_below(MOST_THREADS.min(gpu.workgroup as usize).min(shared));
        let (usual, deepest) = (USUAL.min(most), power_below(loads / LOADS));

        let (narrowest, widest) = side_by_side(sums, width, usual);
        let mut across = power_below(slots / CORES).clamp(narrowest, widest);
        let groups = slots.div_ceil(across);
        // Strided loads use a part of each cache line, so a workgroup reads more slowly.
        let group_bytes = loads * across * width * bytes * across.min(2);
        let (lanes, split) = if groups >= 4 * CORES {
            (deepest.min(usual / across), 1)
        } else if 4 * groups >= 3 * CORES && sums.bytes() <= LONG_BYTES
            || group_bytes <= ONE_PASS_BYTES
        {
            (deepest.min(most / across), 1)
        } else {
            across = (4 * narrowest).min(widest);
            let lanes = deepest.min(usual / across);
            (
                lanes,
                power_below((RESIDENT / (slots * lanes)).min(deepest / lanes)),
            )
        };
        let spread = power_below(slots * lanes * split / CORES).clamp(64.min(most), usual);
        let workgroup = spread.max(across * lanes);
        let gap = if sums.is_strided() {
            workgroup / lanes
        } else {
            1
        };
        let subgroup = power_below(gpu.subgroup as usize);
        Self {
            workgroup,
            lanes,
            width,
            unroll: match loads.div_ceil(lanes * split) {
                few @ ..=8 => few.next_power_of_two(),
                _ if width * bytes < 16 || slots * lanes * split < RESIDENT / 2 => 2 * LOADS,
                _ => LOADS,
            },
            split,
            finish: Finish::Pass,
            subgroup: if lanes > 1 && gap < subgroup {
                subgroup
            } else {
                1
            },
        }
    }
}

/// The widest load that pays. Kept rows that start within a load cost a thread in each workgroup,
/// and need a lane for each start.
fn width(sums: &Sums) -> usize {
    let may_shift = sums.is_evenly_spaced()
        && sums.row().extent >= 16 * sums.widest()
        && sums.count() >= LOADS * sums.widest();
    if sums.row().reduced || may_shift {
        sums.widest()
    } else {
        sums.widest_aligned()
    }
}

/// The fewest and the most threads of a workgroup that should take different sums.
fn side_by_side(sums: &Sums, width: usize, workgroup: usize) -> (usize, usize) {
    if !sums.is_strided() {
        return (1, 1);
    }
    let row = sums.row();
    let in_row = if row.reduced {
        sums.kept()
    } else {
        row.extent.div_ceil(width)
    };
    let widest = in_row
        .next_power_of_two()
        .min(32)
        .min(workgroup / width.max(4))
        .max(1);
    let run = if sums.bytes() > CACHE_BYTES {
        4 * SECTOR
    } else {
        SECTOR
    };
    let mut narrowest = run / (width * sums.dtype.bytes());
    if !row.reduced && !row.extent.is_multiple_of(width) {
        narrowest *= 2;
    }
    (narrowest.min(widest), widest)
}

//! The geometry of a reduction on a GPU, and its space.

use super::{Launch, power_below, workgroups};
use crate::op::{Op, Reduction, Run};
use crate::{Dtype, Gpu, Knob, Schedule, Space, SpaceBuilder};

/// The bytes of the widest load.
const LOAD: usize = 16;
/// The fewest bytes that a card fetches at a time.
pub(super) const SECTOR: usize = 32;
pub(super) const MOST_THREADS: usize = 1024;
const MOST_SPLIT: usize = 4096;

/// A dense tensor, some of whose axes are reduced.
#[derive(Clone, Debug)]
pub struct Sums {
    /// Outermost first. There is at least one.
    pub loops: Vec<Run>,
    /// The type of the elements.
    pub dtype: Dtype,
}

impl Sums {
    /// Those of a reduction or of global pooling.
    pub fn of(op: &Op) -> Self {
        let reduction = Reduction::of(op);
        let mut loops = reduction.loops();
        if loops.is_empty() {
            loops.push(Run {
                extent: 1,
                reduced: false,
            });
        }
        Self {
            loops,
            dtype: reduction.input,
        }
    }

    /// The contiguous axis.
    pub fn row(&self) -> Run {
        self.loops[self.loops.len() - 1]
    }

    /// The number of sums.
    pub fn kept(&self) -> usize {
        self.extents(false).product()
    }

    /// The elements of each sum.
    pub fn count(&self) -> usize {
        self.extents(true).product()
    }

    pub(super) fn bytes(&self) -> usize {
        self.kept() * self.count() * self.dtype.bytes()
    }

    fn extents(&self, reduced: bool) -> impl Iterator<Item = usize> {
        let alike = self.loops.iter().filter(move |run| run.reduced == reduced);
        alike.map(|run| run.extent)
    }

    /// Whether neighbouring threads take different sums. That makes their loads neighbours where the
    /// contiguous axis is kept, or is a short piece of each sum.
    pub fn is_strided(&self) -> bool {
        let row = self.row();
        !row.reduced || row.extent < self.count() && row.extent * self.dtype.bytes() < SECTOR
    }

    /// Whether the elements of a sum are evenly spaced. A thread can then take only rows that start
    /// equally far into a load, and so load whole vectors from rows of any length.
    pub fn is_evenly_spaced(&self) -> bool {
        self.extents(true).filter(|&extent| extent > 1).count() <= 1
    }

    /// The most elements in one load.
    pub(super) fn widest(&self) -> usize {
        power_below(self.row().extent.min(LOAD / self.dtype.bytes()))
    }

    /// The same where every row must start on a load.
    pub(super) fn widest_aligned(&self) -> usize {
        self.widest().min(1 << self.row().extent.trailing_zeros())
    }

    fn widths(&self) -> Vec<usize> {
        let aligned = self.widest_aligned();
        let any_row = self.row().reduced || self.is_evenly_spaced();
        let widest = if any_row { self.widest() } else { aligned };
        let mut widths = vec![aligned, widest.div_ceil(2), widest];
        widths.sort_unstable();
        widths.dedup();
        widths
    }

    /// The knobs and conditions, and the schedule to run untuned.
    pub(super) fn space(&self, gpu: &Gpu) -> (SpaceBuilder, Schedule) {
        let (row, count, bytes) = (self.row(), self.count(), self.dtype.bytes());
        let workgroup = workgroups(gpu, MOST_THREADS);
        let least = workgroup.values()[0].clone();
        let up_to =
            |name, most: usize| Knob::powers_of_two(name, 1..=most.min(count.next_power_of_two()));
        // The terms of one sum that a load of every thread takes, and the threads of a pass.
        let (terms, threads) = if row.reduced {
            ("lanes * split * width", "sums * lanes * split")
        } else {
            ("lanes * split", "sums * lanes * split / width")
        };
        let mut space = Space::builder()
            .knob(workgroup)
            .knob(up_to("lanes", MOST_THREADS.min(gpu.workgroup as usize)))
            .knob(Knob::new("width", self.widths()))
            .knob(up_to("unroll", 16))
            .knob(up_to("split", MOST_SPLIT))
            .constant("sums", self.kept())
            .constant("count", count)
            .condition("lanes <= workgroup")
            .condition(format!("unroll * width <= {}", 8 * LOAD / bytes))
            // No thread is idle, and the threads are neither too few to fill a card nor far too many.
            .condition(format!("{terms} * unroll < 2 * count"))
            .condition(format!("workgroup == {least} or workgroup < 2 * {threads}"))
            .condition(format!("count <= 128 * {terms} or {threads} >= 4096"))
            .condition(format!("split == 1 or {threads} <= 2 ** 20"));
        space = if self.is_strided() {
            space.condition("split == 1 or lanes >= 4")
        } else {
            space
                .condition("split == 1 or lanes == workgroup")
                .condition("lanes >= 8 or count <= 8 * lanes * width")
        };
        if !row.reduced {
            let sector = power_below(row.extent).min(SECTOR / bytes);
            space = space
                .condition(format!("workgroup * width >= {sector} * lanes"))
                .condition(format!("workgroup * width * 4 <= {}", gpu.shared_bytes));
            if self.widest_aligned() < self.widest() {
                space = space.condition(format!(
                    "{} % width == 0 or width <= lanes <= workgroup / 4",
                    row.extent
                ));
            }
        }
        if gpu.fences {
            space = space
                .knob(Knob::new("finish", ["pass", "last"]))
                .condition("finish == 'pass' or 1 < split <= 16 * lanes");
        }
        if gpu.subgroup > 1 {
            let within = match self.is_strided() {
                true => format!(" and workgroup < {} * lanes", gpu.subgroup),
                false => String::new(),
            };
            space = space
                .knob(Knob::new("fold", ["shared", "subgroup"]))
                .condition(format!("fold == 'shared' or lanes > 1{within}"));
        }
        (space, Launch::untuned(self, gpu).schedule(gpu))
    }
}

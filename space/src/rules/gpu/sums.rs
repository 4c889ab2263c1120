//! The geometry of a reduction on a GPU.

use super::limits::power_below;
use crate::Dtype;
use crate::op::{Reduction, Run};

/// The bytes of the widest load.
pub(super) const LOAD: usize = 16;
/// The fewest bytes that a card fetches at a time.
pub(super) const SECTOR: usize = 32;
pub(super) const MOST_THREADS: usize = 1024;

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
    pub fn of(reduction: &Reduction) -> Self {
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
}

//! One movement of a tile over a block, from tables that have been checked against the memory they reach.

use std::ops::Range;

use super::accumulator::Constants;
use super::addressing::Region;
use super::driver::{Block, Stage};
use super::pack::Packed;
use super::span::{Span, Vector};
use super::sweep::{Job, Sweep};

/// Where a pass finds its inputs and outputs.
pub(super) struct Tables {
    /// For each of a tile's three loops, outermost first: the axis that it follows, and its spans by block.
    pub(super) spans: [(usize, Vec<Vec<Span>>); 3],
    pub(super) vectors: Vec<Vector>,
    pub(super) vector_blocks: Vec<Range<usize>>,
    pub(super) vector_bytes: usize,
    pub(super) regions: [Region; 2],
    /// The taps of the two inner loops.
    pub(super) kernel: [usize; 2],
    /// The vectors of a tile.
    pub(super) tile_vectors: usize,
}

impl Tables {
    /// Whether the vectors of each block follow each other in both tensors. The last may overlap its neighbour.
    pub(super) fn has_runs(&self) -> bool {
        let bytes = self.vector_bytes as isize;
        self.vector_blocks.iter().all(|block| {
            let mut pairs = self.vectors[block.clone()].windows(2).rev().enumerate();
            pairs.all(|(from_end, pair)| {
                let step = pair[1].input - pair[0].input;
                step == pair[1].output - pair[0].output && (step == bytes || from_end == 0)
            })
        })
    }
}

pub(super) struct Pass {
    sweep: Sweep,
    tables: Tables,
    weights: Packed,
    constants: Constants,
}

impl Pass {
    /// The tiles check no bounds, so their tables are checked here.
    pub(super) fn new(sweep: Sweep, tables: Tables, weights: Packed, constants: Constants) -> Self {
        for (side, region) in tables.regions.iter().enumerate() {
            let along = tables.spans.iter().map(|(_, blocks)| {
                let reaches = blocks.iter().flatten().map(|span| span.reach()[side]);
                reaches.max().unwrap_or(0)
            });
            let across = tables
                .vectors
                .iter()
                .map(|vector| [vector.input, vector.output][side]);
            let reach = along.sum::<isize>() + across.max().unwrap_or(0);
            // An empty region has only padding to read.
            assert!(
                region.bytes == 0 || reach as usize + tables.vector_bytes <= region.bytes,
                "a tile would leave its tensor"
            );
        }
        Self {
            sweep,
            tables,
            weights,
            constants,
        }
    }
}

impl Stage for Pass {
    unsafe fn run(&self, input: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        let (tables, scratch) = (&self.tables, scratch.as_mut_ptr());
        let staged = |side: usize| {
            tables.regions[side]
                .scratch_at
                .map(|at| scratch.wrapping_add(at))
        };
        let (from, to) = (staged(0), staged(1));
        let spans = |level: usize| &tables.spans[level].1[block.spatial[tables.spans[level].0]][..];
        let job = Job {
            input: from.map_or(input.as_ptr(), <*mut u8>::cast_const),
            output: to.unwrap_or(output),
            spans: [spans(0), spans(1), spans(2)],
            channels: &tables.vectors,
            vectors: tables.vector_blocks[block.channels].clone(),
            weights: self.weights.bytes().as_ptr(),
            weights_step: self.weights.step,
            kernel: tables.kernel,
            tile_vectors: tables.tile_vectors,
            constants: &self.constants,
        };
        // SAFETY: the tables were laid out and the weights packed for this sweep. `new` checked that the tables
        // stay within regions of the sizes that the caller gives, and the block's outputs are this thread's.
        unsafe { (self.sweep)(&job) }
    }

    fn constants(&self) -> Option<&[u8]> {
        Some(self.weights.bytes())
    }
}

//! One movement of a tile over a block, from tables that have been checked against the memory they reach.

use std::ops::Range;

use super::driver::{Block, Stage};
use super::fold::Constants;
use super::pack::Packed;
use super::span::Span;
use super::sweep::{Job, Sweep};
use crate::buffer::LINE;

/// Where one vector of channels lies within a pixel, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Vector {
    pub(super) input: isize,
    pub(super) output: isize,
    /// How far past each output to prefetch; 0 for not at all.
    pub(super) ahead: isize,
}

impl Vector {
    /// The distance to the last line that a vector one line further on touches.
    pub(super) fn next_line(vector_bytes: usize) -> isize {
        (LINE + vector_bytes - 1) as isize
    }
}

/// The memory that a pass reads, or writes.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// The start within scratch memory; `None` for one image of the tensor.
    pub(super) scratch_at: Option<usize>,
    pub(super) bytes: usize,
}

/// Where a pass finds its inputs and outputs.
pub(super) struct Tables {
    /// For each of a tile's three loops, outermost first: the axis that it follows, and its spans by block.
    pub(super) spans: [(usize, Vec<Vec<Span>>); 3],
    pub(super) vectors: Vec<Vector>,
    pub(super) vector_blocks: Vec<Range<usize>>,
    pub(super) vector_bytes: usize,
    pub(super) rooms: [Room; 2],
    /// The taps of the two inner loops.
    pub(super) kernel: [usize; 2],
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
        for (side, room) in tables.rooms.iter().enumerate() {
            let along = tables.spans.iter().map(|(_, blocks)| {
                let reaches = blocks.iter().flatten().map(|span| span.reach()[side]);
                reaches.max().unwrap_or(0)
            });
            let across = tables
                .vectors
                .iter()
                .map(|vector| [vector.input, vector.output][side]);
            let reach = along.sum::<isize>() + across.max().unwrap_or(0);
            // An empty room has only padding to read.
            assert!(
                room.bytes == 0 || reach as usize + tables.vector_bytes <= room.bytes,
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
        let [from, to] = tables
            .rooms
            .map(|room| room.scratch_at.map(|at| scratch.wrapping_add(at)));
        let spans = |level: usize| &tables.spans[level].1[block[tables.spans[level].0]][..];
        let job = Job {
            input: from.map_or(input.as_ptr(), <*mut u8>::cast_const),
            output: to.unwrap_or(output),
            spans: [spans(0), spans(1), spans(2)],
            channels: &tables.vectors,
            vectors: tables.vector_blocks[block[3]].clone(),
            weights: self.weights.bytes().as_ptr(),
            weights_step: self.weights.step,
            kernel: tables.kernel,
            constants: &self.constants,
        };
        // SAFETY: the pass was laid out for this sweep and CPU, and within rooms of these sizes.
        unsafe { (self.sweep)(&job) }
    }

    fn constants(&self) -> Option<&[u8]> {
        Some(self.weights.bytes())
    }
}

//! A 3×3 convolution of planes of floats, which are read where they lie. Offsets and steps count elements.
//!
//! One vector of outputs slides down a band of rows, with the weights in registers. Masks clear the
//! lanes that are on padding, where the tensor has other rows' elements.

use std::ops::Range;

use kerntune_space::internal::op::{Axis, Window};
use kerntune_space::internal::rules::window::data_path::planes;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;
use kerntune_space::internal::rules::window::tile::TILES;

use super::Blocks;
use super::direct_tile::{Band, Microkernel, Planes, Strip, compiled};
use crate::PlanError;
use crate::buffer::LINE;
use crate::gemm::partition::at_most;
use crate::simd::{MAX_LANES, Simd};
use crate::window::accumulator::Constants;
use crate::window::addressing::Region;
use crate::window::code::Code;
use crate::window::driver::{Block, Driver, Stage};
use crate::window::epilogue::{EPILOGUE_SUMS, EpilogueStage, Extents};
use crate::window::pack::Packed;
use crate::window::partition::Partitions;

/// The most rows of outputs in a band. The next vector then finds their lines in the first cache.
const TALLEST_BAND: usize = 16;

pub(super) fn driver<S: Simd>(
    window: &Window,
    schedule: &WindowSchedule,
    code: &Code,
    weights: Packed,
) -> Result<Driver, PlanError> {
    let (tile, [_, rows, columns]) = (TILES[schedule.tile].turned(), window.three_axes());
    let (images, channels) = planes(window);
    let height = code.epilogue.map(|_| EPILOGUE_SUMS / columns.output);
    let extents = [
        (images, 1, None),
        (1, 1, None),
        (rows.output, tile.h, height),
        (columns.output, columns.output, None),
        (channels, 1, height.map(|height| height / rows.output)),
    ];
    let partitions = Partitions::new(schedule, extents, |_| true);
    let bands: Vec<Vec<Band>> = partitions
        .rows
        .blocks
        .iter()
        .map(|block| bands(&rows, columns.input, block))
        .collect();
    let planes = Planes {
        strips: strips(&columns, S::LANES),
        input_row: columns.input,
        output_row: columns.output,
        input_plane: rows.input * columns.input,
        output_plane: rows.output * columns.output,
        multiplier: window.multiplier(),
        clamp: Constants::new(window, true).clamp,
        weights,
    };
    let [input, output] = super::images(window);
    let epilogue = code.epilogue.map(|pass| {
        let blocks = Blocks::new(window, &partitions, 1);
        let spatial = [
            Extents::in_place(0, &partitions.depth.blocks),
            Extents::in_place(blocks.row_step, &blocks.rows),
            Extents::in_place(1, &blocks.columns),
        ];
        let region = Region {
            scratch_at: None,
            bytes: output.bytes,
        };
        let planes = Extents::in_place(blocks.plane_step, &blocks.planes);
        Box::new(EpilogueStage::new(pass, region, spatial, planes)) as Box<dyn Stage>
    });
    let copy_len = (TALLEST_BAND * rows.stride + 2) * (columns.stride * S::LANES + 2);
    let stage = Direct {
        microkernel: compiled::<S>(rows.stride).expect("the space lists only compiled tiles"),
        planes,
        bands,
        channels: partitions.channels.blocks.clone(),
    };
    Driver {
        partitions,
        channels_outermost: true,
        stages: [Box::new(stage) as Box<dyn Stage>]
            .into_iter()
            .chain(epilogue)
            .collect(),
        input,
        output,
        scratch_per_part: (4 * copy_len).next_multiple_of(LINE),
    }
    .checked()
}

fn bands(rows: &Axis, row_step: usize, block: &Range<usize>) -> Vec<Band> {
    let band = |outputs: Range<usize>| {
        let kernel = (outputs.len() - 1) * rows.stride + rows.kernel;
        let inputs = Axis { kernel, ..*rows }.taps(outputs.start);
        Band {
            outputs,
            input: inputs.start * row_step as isize,
            inside: inputs.inside,
        }
    };
    at_most(block.clone(), TALLEST_BAND).map(band).collect()
}

/// The vectors of a row. The last overlaps its neighbour, so as to be whole.
fn strips(columns: &Axis, lanes: usize) -> Vec<Strip> {
    let strip = |next: usize| {
        let (output, mut masks) = (
            next.min(columns.output.saturating_sub(lanes)),
            [[0; MAX_LANES]; 2],
        );
        for (lane, at) in (output..columns.output).take(lanes).enumerate() {
            let inside = columns.taps(at).inside;
            masks[0][lane] = -i32::from(inside.contains(&0));
            masks[1][lane] = -i32::from(inside.contains(&2));
        }
        Strip {
            masks,
            output,
            input: columns.taps(output).start,
        }
    };
    (0..columns.output).step_by(lanes).map(strip).collect()
}

struct Direct {
    microkernel: Microkernel,
    planes: Planes,
    /// By block, as are the channels.
    bands: Vec<Vec<Band>>,
    channels: Vec<Range<usize>>,
}

impl Stage for Direct {
    unsafe fn run(&self, input: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        let (bands, channels) = (
            &self.bands[block.spatial[1]],
            self.channels[block.channels].clone(),
        );
        let (input, scratch) = (
            bytemuck::cast_slice(input),
            bytemuck::cast_slice_mut(scratch),
        );
        // SAFETY: the microkernel was chosen for this CPU, and the tables were made for its tile. The block's
        // outputs are in the caller's image, and this thread's.
        unsafe { (self.microkernel)(&self.planes, bands, channels, input, output.cast(), scratch) }
    }

    fn constants(&self) -> Option<&[u8]> {
        Some(self.planes.weights.bytes())
    }
}

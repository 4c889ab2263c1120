//! Lays the [`Driver`] out with lanes along the channels: its blocks, its scratch memory and the tables of its passes.

use std::convert::identity;
use std::ops::Range;

use kerntune_space::internal::op::{Axis, Window};
use kerntune_space::internal::rules::window::data_path::{DataPath, footprint, planes};
use kerntune_space::internal::rules::window::schedule::{Order, WindowSchedule};
use kerntune_space::internal::rules::window::tile::{TILES, Tile, Unroll};

use super::addressing::Addressing;
use super::code::Code;
use super::driver::{Driver, Stage};
use super::epilogue::{EpilogueStage, Extents};
use super::pack::Packed;
use super::partition::{Partitions, covered};
use super::planner::{Blocks, Planner};
use super::strips::Strips;
use crate::PlanError;
use crate::buffer::LINE;
use crate::epilogue::EpiloguePass;

/// The sums of a block that an epilogue follows, so that it finds them in the first cache.
const EPILOGUE_SUMS: usize = 4096;
/// The depth of a block that goes through scratch memory.
const SCRATCH_DEPTH: usize = 4;

pub(super) fn driver(
    window: &Window,
    schedule: &WindowSchedule,
    code: &Code,
    weights: Packed,
    [input_stride, output_stride]: [usize; 2],
) -> Result<Driver, PlanError> {
    let (path, tile) = (DataPath::new(window, schedule.isa), schedule.tile);
    let (axes, vectors) = (window.three_axes(), path.vectors(window));
    let partitions = partitions(window, schedule, &path, &vectors, code.epilogue.is_some());
    let outputs: Blocks = partitions.spatial_blocks();
    let inputs: Blocks = [0, 1, 2].map(|axis| {
        outputs[axis]
            .iter()
            .map(|block| covered(&axes[axis], block))
            .collect()
    });

    let channels = planes(window).1;
    let input = Addressing::input(window, channels / window.multiplier(), input_stride);
    let output = Addressing::plain(
        window.layout,
        axes.map(|axis| axis.output),
        channels,
        output_stride,
        window.dtype.bytes(),
    );
    let vector_bytes = path.lanes * path.dtype.bytes();
    let mut scratch_per_part = 0usize;
    let mut reserve = |blocks: &Blocks| {
        let addressing = Addressing::scratch(
            scratch_per_part,
            blocks.each_ref().map(Vec::as_slice),
            &partitions.channels.blocks,
            vector_bytes,
        );
        scratch_per_part = scratch_per_part
            .saturating_add(addressing.bytes)
            .min(isize::MAX as usize)
            .next_multiple_of(LINE);
        addressing
    };
    let staged_input = path.stages_input.then(|| reserve(&inputs));
    let staged_output = path.stages_output.then(|| reserve(&outputs));
    let between: Blocks = [outputs[0].clone(), outputs[1].clone(), inputs[2].clone()];
    let middle = schedule.two_passes.then(|| reserve(&between));
    if scratch_per_part >= isize::MAX as usize {
        return Err(PlanError::Memory(scratch_per_part));
    }

    let planner = Planner {
        window,
        code,
        vectors: &vectors,
        vector_blocks: &partitions.channels.blocks,
        vector_bytes,
        prefetch: schedule.prefetch,
    };
    let (from, to) = (
        staged_input.as_ref().unwrap_or(&input),
        staged_output.as_ref().unwrap_or(&output),
    );
    let passes = match &middle {
        None => vec![planner.pass(tile, axes, &outputs, [from, to], Some(weights))],
        Some(middle) => {
            let narrowest = between[2].iter().map(Range::len).min().unwrap_or(1);
            let downward =
                |tile: &Tile| tile.unroll == Unroll::None && tile.c == 1 && tile.w <= narrowest;
            let first = TILES
                .iter()
                .position(downward)
                .expect("a tile of one output fits anything");
            let kept = |axis: usize| Axis::identity(axes[axis].output);
            vec![
                planner.pass(
                    first,
                    [axes[0], axes[1], Axis::identity(axes[2].input)],
                    &between,
                    [from, middle],
                    None,
                ),
                planner.pass(
                    tile,
                    [kept(0), kept(1), axes[2]],
                    &outputs,
                    [middle, to],
                    Some(weights),
                ),
            ]
        }
    };
    let epilogue = code
        .epilogue
        .map(|pass| epilogue_stage(pass, to, &partitions, &vectors));
    let (element_bytes, vector_blocks) = (window.dtype.bytes(), &partitions.channels.blocks);
    let gather = staged_input.map(|scratch| Strips {
        copy: code.gather,
        tensor: input.clone(),
        scratch,
        ranges: inputs,
        vectors: vectors.clone(),
        vector_blocks: vector_blocks.clone(),
        element_bytes,
        multiplier: window.multiplier(),
    });
    let scatter = staged_output.map(|scratch| Strips {
        copy: code.scatter,
        tensor: output.clone(),
        scratch,
        ranges: outputs,
        vectors: vectors.clone(),
        vector_blocks: vector_blocks.clone(),
        element_bytes,
        multiplier: 1,
    });
    let mut stages: Vec<Box<dyn Stage>> = Vec::new();
    stages.extend(gather.map(|stage| Box::new(stage) as _));
    stages.extend(passes.into_iter().map(|pass| Box::new(pass) as _));
    stages.extend(epilogue.map(|stage| Box::new(stage) as _));
    stages.extend(scatter.map(|stage| Box::new(stage) as _));
    Driver {
        channels_outermost: schedule.order == Order::ChannelsOutermost,
        input: input.images(),
        output: output.images(),
        partitions,
        stages,
        scratch_per_part,
    }
    .checked()
}

fn partitions(
    window: &Window,
    schedule: &WindowSchedule,
    path: &DataPath,
    vectors: &[Range<usize>],
    has_epilogue: bool,
) -> Partitions {
    let (tile, axes @ [depth, rows, columns]) = (&TILES[schedule.tile], window.three_axes());
    let [height, width] = footprint(tile, &axes);
    let (mut block_d, mut block_h, mut block_w) = (None, schedule.block_h, schedule.block_w);
    if path.stages_input || schedule.two_passes {
        (block_d, block_h) = (Some(SCRATCH_DEPTH), block_h.or(Some(1)));
    } else if has_epilogue {
        let pixels = EPILOGUE_SUMS / schedule.block_c.unwrap_or(window.out_channels());
        block_d = Some(1);
        block_h = block_h.or(Some(pixels / block_w.unwrap_or(columns.output)));
        block_w = block_w.or((rows.output == 1).then_some(pixels));
    }
    let block_c = schedule.block_c.map(|channels| channels / path.lanes);
    let axes = [
        (planes(window).0, 1, None),
        (depth.output, 1, block_d),
        (rows.output, height, block_h),
        (columns.output, width, block_w),
        (vectors.len(), tile.c, block_c),
    ];
    // Two threads must not both write the channels that overlapping vectors share.
    Partitions::new(schedule, axes, |at| {
        vectors[at - 1].end <= vectors[at].start
    })
}

/// The stage that finishes the sums which the last pass has stored in `to`.
fn epilogue_stage(
    pass: EpiloguePass,
    to: &Addressing,
    partitions: &Partitions,
    vectors: &[Range<usize>],
) -> EpilogueStage {
    let (blocks, vector_blocks) = (partitions.spatial_blocks(), &partitions.channels.blocks);
    let steps = to.axes.each_ref().map(|stride| stride.step() / 4);
    let (spatial, channels) = if to.scratch_at.is_some() {
        // A row of vectors is one run of floats.
        let columns = Extents::staged(1, &blocks[2], |len| len * steps[2]);
        let [depth, rows] =
            [0, 1].map(|axis| Extents::staged(steps[axis], &blocks[axis], identity));
        let planes = Extents::staged(to.channels.step() / 4, vector_blocks, identity);
        ([depth, rows, columns], planes)
    } else {
        let channels =
            |block: &Range<usize>| vectors[block.start].start..vectors[block.end - 1].end;
        let channels: Vec<_> = vector_blocks.iter().map(channels).collect();
        let spatial = [0, 1, 2].map(|axis| Extents::in_place(steps[axis], &blocks[axis]));
        (spatial, Extents::in_place(1, &channels))
    };
    EpilogueStage::new(pass, to.region(), spatial, channels)
}

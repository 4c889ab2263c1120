//! Lays the [`Driver`] out with lanes along the channels: its blocks, its scratch memory and the tables of its passes.

use std::convert::identity;
use std::ops::Range;

use kerntune_space::Layout;
use kerntune_space::internal::op::{Axis, Window};
use kerntune_space::internal::rules::window::data_path::{
    DataPath, footprint, planes, serves_both_passes,
};
use kerntune_space::internal::rules::window::schedule::{Order, WindowSchedule};
use kerntune_space::internal::rules::window::tile::{TILES, Tile, Unroll};

use super::addressing::Addressing;
use super::code::Code;
use super::driver::{Driver, Stage};
use super::epilogue::{EPILOGUE_SUMS, EpilogueStage, Extents};
use super::moves::Moves;
use super::pack::Packed;
use super::partition::{Blocks, Partitions, covered};
use super::planner::Planner;
use super::strips::Strips;
use crate::PlanError;
use crate::buffer::LINE;
use crate::epilogue::EpiloguePass;
use crate::transpose::PIECE;

/// The depth of a block that goes through scratch memory.
const SCRATCH_DEPTH: usize = 4;
/// The outputs of a block that is copied because its pixels are crowded.
const COPIED_BLOCK: [usize; 3] = [SCRATCH_DEPTH, 8, 14];

pub(super) fn driver(
    window: &Window,
    schedule: &WindowSchedule,
    code: &Code,
    weights: Packed,
    [input_stride, output_stride]: [usize; 2],
) -> Result<Driver, PlanError> {
    let (mut path, tile) = (DataPath::new(window, schedule.isa), schedule.tile);
    path.stages_input |= schedule.order == Order::ChannelsOutermost;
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
    let (only_moves, channel_blocks) = (
        path.only_moves(window),
        channel_blocks(&partitions, &vectors),
    );
    let mut reserve = |blocks: &Blocks| {
        let (at, axes) = (scratch_per_part, blocks.each_ref().map(Vec::as_slice));
        let addressing = match only_moves {
            true => Addressing::pixels(at, axes, &channel_blocks, path.dtype.bytes()),
            false => Addressing::scratch(at, axes, &partitions.channels.blocks, vector_bytes),
        };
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
            let first = match serves_both_passes(&TILES[tile], &axes) {
                true => tile,
                false => TILES
                    .iter()
                    .position(downward)
                    .expect("a tile of one output fits anything"),
            };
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
        .map(|pass| epilogue_stage(pass, to, &partitions, &channel_blocks));
    let (element_bytes, vector_blocks) = (window.dtype.bytes(), &partitions.channels.blocks);
    let moves = |sides: [&Addressing; 2], ranges: Blocks| -> Box<dyn Stage> {
        let planar = window.layout == Layout::Nchw;
        Box::new(Moves::new(
            code.mover,
            sides,
            planar,
            ranges,
            channel_blocks.clone(),
        ))
    };
    let gather = staged_input.map(|scratch| match only_moves {
        true => moves([&input, &scratch], inputs),
        false => Box::new(Strips {
            copy: code.gather,
            tensor: input.clone(),
            scratch,
            ranges: inputs,
            vectors: vectors.clone(),
            vector_blocks: vector_blocks.clone(),
            element_bytes,
            multiplier: window.multiplier(),
        }),
    });
    let scatter = staged_output.map(|scratch| match only_moves {
        true => moves([&scratch, &output], outputs),
        false => Box::new(Strips {
            copy: code.scatter,
            tensor: output.clone(),
            scratch,
            ranges: outputs,
            vectors: vectors.clone(),
            vector_blocks: vector_blocks.clone(),
            element_bytes,
            multiplier: 1,
        }),
    });
    let mut stages: Vec<Box<dyn Stage>> = Vec::new();
    stages.extend(gather);
    stages.extend(passes.into_iter().map(|pass| Box::new(pass) as _));
    stages.extend(epilogue.map(|stage| Box::new(stage) as _));
    stages.extend(scatter);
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
    let [mut height, width] = footprint(tile, &axes);
    if schedule.two_passes && serves_both_passes(tile, &axes) {
        height = footprint(&tile.turned(), &axes)[0];
    }
    let (mut block_d, mut block_h, mut block_w) = (None, schedule.block_h, schedule.block_w);
    if path.stages_input && !path.stages_output && path.only_moves(window) {
        [block_d, block_h, block_w] = COPIED_BLOCK.map(Some);
    } else if path.stages_input || schedule.two_passes {
        (block_d, block_h) = (Some(SCRATCH_DEPTH), block_h.or(Some(1)));
    } else if has_epilogue {
        let pixels = EPILOGUE_SUMS / schedule.block_c.unwrap_or(window.out_channels());
        block_d = Some(1);
        block_h = block_h.or(Some(pixels / block_w.unwrap_or(columns.output)));
        block_w = block_w.or((rows.output == 1).then_some(pixels));
    }
    let block_c = schedule.block_c.map(|channels| channels / path.lanes);
    // A transposition is slow with less than a piece of channels.
    let least_c = match window.layout {
        Layout::Nchw => (PIECE / (path.lanes * path.dtype.bytes())).clamp(1, vectors.len()),
        _ => 1,
    };
    let axes = [
        (planes(window).0, 1, None),
        (depth.output, 1, block_d),
        (rows.output, height, block_h),
        (columns.output, width, block_w),
        (vectors.len(), tile.c.max(least_c), block_c),
    ];
    // Two threads must not both write the channels that overlapping vectors share.
    Partitions::new(schedule, axes, |at| {
        vectors[at - 1].end <= vectors[at].start
    })
}

/// The output channels of each block.
fn channel_blocks(partitions: &Partitions, vectors: &[Range<usize>]) -> Vec<Range<usize>> {
    let channels = |block: &Range<usize>| {
        let vectors = vectors[block.clone()].iter().cloned();
        vectors
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
            .unwrap_or_default()
    };
    partitions.channels.blocks.iter().map(channels).collect()
}

/// The stage that finishes the sums which the last pass has stored in `to`.
fn epilogue_stage(
    pass: EpiloguePass,
    to: &Addressing,
    partitions: &Partitions,
    channels: &[Range<usize>],
) -> EpilogueStage {
    let (blocks, vector_blocks) = (partitions.spatial_blocks(), &partitions.channels.blocks);
    let steps = to.axes.each_ref().map(|stride| stride.step() / 4);
    let (spatial, channels) = if to.by_vector {
        // A row of vectors is one run of floats.
        let columns = Extents::staged(1, &blocks[2], |len| len * steps[2]);
        let [depth, rows] =
            [0, 1].map(|axis| Extents::staged(steps[axis], &blocks[axis], identity));
        let planes = Extents::staged(to.channels.step() / 4, vector_blocks, identity);
        ([depth, rows, columns], planes)
    } else if to.scratch_at.is_some() {
        let spatial = [0, 1, 2].map(|axis| Extents::staged(steps[axis], &blocks[axis], identity));
        (spatial, Extents::staged(1, channels, identity))
    } else {
        let spatial = [0, 1, 2].map(|axis| Extents::in_place(steps[axis], &blocks[axis]));
        (spatial, Extents::in_place(1, channels))
    };
    EpilogueStage::new(pass, to.region(), spatial, channels)
}

//! Turns a schedule into a [`Driver`]: its blocks, its scratch memory and the tables of its passes.

use std::ops::Range;

use kerntune_space::op::{Axis, Fold, Window};
use kerntune_space::rules::window::route::{Route, footprint, planes};
use kerntune_space::rules::window::tile::{TILES, Tile, Unroll};
use kerntune_space::rules::window::{SPLITS, tile_index};
use kerntune_space::{Isa, Schedule};

use super::Code;
use super::cut::Cut;
use super::driver::{Driver, Pass, Stage};
use super::fold::Constants;
use super::pack::Packed;
use super::span::Walk;
use super::view::View;
use crate::plan::{LINE, number, word};
use crate::{PlanError, Weights};

/// The depth of a block that goes through scratch memory.
const SCRATCH_DEPTH: usize = 4;

/// Positions by axis and block.
type Blocks = [Vec<Range<usize>>; 3];

pub(super) fn driver(
    window: &Window,
    schedule: &Schedule,
    isa: Isa,
    code: &Code,
    weights: Weights<'_>,
) -> Result<Driver, PlanError> {
    let route = Route::new(window, isa);
    let extents = ["tile_h", "tile_w", "tile_c"].map(|knob| number(schedule, knob).unwrap_or(1));
    let tile = tile_index(window, isa, word(schedule, "unroll"), extents)
        .expect("the space lists only its tiles");
    let (axes, vectors) = (window.three_axes(), route.vectors(window));
    let two_passes = number(schedule, "passes") == Some(2);
    let cuts = cuts(window, schedule, &TILES[tile], &route, &vectors);
    let outputs: Blocks = [1, 2, 3].map(|cut| cuts[cut].blocks.clone());
    let inputs: Blocks = [0, 1, 2].map(|axis| {
        outputs[axis]
            .iter()
            .map(|block| covered(&axes[axis], block))
            .collect()
    });

    let channels = planes(window).1;
    let input = View::input(window, channels / window.multiplier());
    let output = View::plain(
        window.layout,
        axes.map(|axis| axis.output),
        channels,
        window.dtype.bytes(),
    );
    let vector_bytes = route.lanes * route.dtype.bytes();
    let mut scratch_per_part = 0usize;
    let mut reserve = |blocks: &Blocks| {
        let view = View::scratch(
            scratch_per_part,
            blocks.each_ref().map(Vec::as_slice),
            &cuts[4].blocks,
            vector_bytes,
        );
        scratch_per_part = scratch_per_part
            .saturating_add(view.bytes)
            .min(isize::MAX as usize)
            .next_multiple_of(LINE);
        view
    };
    let staged_input = route.stages_input.then(|| reserve(&inputs));
    let staged_output = route.stages_output.then(|| reserve(&outputs));
    let between: Blocks = [outputs[0].clone(), outputs[1].clone(), inputs[2].clone()];
    let middle = two_passes.then(|| reserve(&between));
    if scratch_per_part
        > isize::MAX as usize / cuts.iter().map(|cut| cut.parts.len()).product::<usize>()
    {
        return Err(PlanError::Memory(scratch_per_part));
    }

    let planner = Planner {
        window,
        code,
        vectors: &vectors,
        vector_blocks: &cuts[4].blocks,
        vector_bytes,
    };
    let (from, to) = (
        staged_input.as_ref().unwrap_or(&input),
        staged_output.as_ref().unwrap_or(&output),
    );
    let passes = match &middle {
        None => vec![planner.pass(tile, axes, &outputs, [from, to], true)],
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
                    false,
                ),
                planner.pass(
                    tile,
                    [kept(0), kept(1), axes[2]],
                    &outputs,
                    [middle, to],
                    true,
                ),
            ]
        }
    };
    let element_bytes = window.dtype.bytes();
    Ok(Driver {
        channels_outermost: word(schedule, "order") == "chw",
        image_bytes: [input.bytes, output.bytes],
        gather: staged_input.map(|scratch| Stage {
            copy: code.gather,
            tensor: input,
            scratch,
            ranges: inputs,
            element_bytes,
            multiplier: window.multiplier(),
        }),
        scatter: staged_output.map(|scratch| Stage {
            copy: code.scatter,
            tensor: output,
            scratch,
            ranges: outputs,
            element_bytes,
            multiplier: 1,
        }),
        weights: Packed::new(window, weights, &vectors, route.lanes)?,
        kernel: [axes[1].kernel, axes[2].kernel],
        cuts,
        vectors,
        passes,
        scratch_per_part,
    })
}

fn cuts(
    window: &Window,
    schedule: &Schedule,
    tile: &Tile,
    route: &Route,
    vectors: &[Range<usize>],
) -> [Cut; 5] {
    let [depth, rows, columns] = window.three_axes();
    let [height, width] = footprint(tile, &[depth, rows, columns]);
    let in_scratch = route.stages_input || number(schedule, "passes") == Some(2);
    let axes = [
        (planes(window).0, 1, None),
        (depth.output, 1, in_scratch.then_some(SCRATCH_DEPTH)),
        (
            rows.output,
            height,
            number(schedule, "block_h").or(in_scratch.then_some(1)),
        ),
        (columns.output, width, number(schedule, "block_w")),
        (
            vectors.len(),
            tile.c,
            number(schedule, "block_c").map(|channels| channels / route.lanes),
        ),
    ];
    std::array::from_fn(|i| {
        let (extent, tile, block) = axes[i];
        let parts = number(schedule, "threads")
            .filter(|_| word(schedule, "split") == SPLITS[i])
            .unwrap_or(1);
        // Two threads must not both write the channels that overlapping vectors share.
        Cut::new(extent, tile, block, parts, |at| {
            SPLITS[i] != "c" || vectors[at - 1].end <= vectors[at].start
        })
    })
}

/// The inputs from the first to the last that the windows of `outputs` span.
fn covered(axis: &Axis, outputs: &Range<usize>) -> Range<usize> {
    let last = axis.taps(outputs.end - 1);
    let taps = if axis.stride == 0 {
        last.inside.end
    } else {
        axis.kernel
    };
    let within = |at: isize| at.clamp(0, axis.input as isize) as usize;
    within(axis.taps(outputs.start).start)
        ..within(last.start + ((taps - 1) * axis.dilation + 1) as isize)
}

struct Planner<'a> {
    window: &'a Window,
    code: &'a Code,
    vectors: &'a [Range<usize>],
    vector_blocks: &'a [Range<usize>],
    vector_bytes: usize,
}

impl Planner<'_> {
    /// Only the `last` pass divides an average.
    fn pass(
        &self,
        index: usize,
        axes: [Axis; 3],
        outputs: &Blocks,
        [from, to]: [&View; 2],
        last: bool,
    ) -> Pass {
        let (tile, window) = (&TILES[index], self.window);
        let spans = [0, 1, 2].map(|i| {
            let whole = window.three_axes()[i];
            let count = |at: usize| match window.fold {
                Fold::Avg {
                    count_include_pad: true,
                } => whole.taps(at).padded,
                _ => whole.taps(at).inside.len(),
            };
            let unrolled = [
                false,
                tile.unroll == Unroll::Window,
                tile.unroll != Unroll::None,
            ][i];
            let walk = Walk {
                axis: axes[i],
                outputs: [1, tile.h, tile.w][i],
                unrolled: unrolled.then_some(tile),
                from: &from.axes[i],
                to: &to.axes[i],
                count: (last && matches!(window.fold, Fold::Avg { .. })).then_some(&count),
            };
            outputs[i]
                .iter()
                .enumerate()
                .map(|(block, outputs)| walk.spans(block, outputs.clone()))
                .collect::<Vec<_>>()
        });
        let blocks = self.vector_blocks.iter().enumerate();
        let channels: Vec<[isize; 2]> = blocks
            .flat_map(|(block, vectors)| {
                vectors.clone().map(move |i| {
                    [from, to].map(|view| view.vector(block, i, self.vectors[i].start) as isize)
                })
            })
            .collect();

        // The tiles check no bounds, so their tables are checked here. An empty view has only padding to read.
        for (side, view) in [from, to].into_iter().enumerate() {
            let along = spans.iter().map(|blocks| {
                blocks
                    .iter()
                    .flatten()
                    .map(|span| span.reach()[side])
                    .max()
                    .unwrap_or(0)
            });
            let reach = along.sum::<isize>()
                + channels
                    .iter()
                    .map(|offsets| offsets[side])
                    .max()
                    .unwrap_or(0);
            assert!(
                view.bytes == 0 || reach as usize + self.vector_bytes <= view.bytes,
                "a tile would leave its tensor"
            );
        }

        let constants = match window.fold {
            Fold::Depthwise(conv) => Constants {
                clamp: conv.clamp,
                in_zero: conv.in_zero,
                out_zero: conv.out_zero,
                whole: false,
            },
            _ => Constants {
                whole: last && !window.dtype.is_float(),
                ..Constants::default()
            },
        };
        let sweep = (self.code.sweep)(index).expect("the space lists only compiled tiles");
        Pass {
            sweep,
            spans,
            channels,
            from: from.scratch_at,
            to: to.scratch_at,
            constants,
        }
    }
}

//! Lays the [`Driver`] out with lanes along the channels: its blocks, its scratch memory and the tables of its passes.

use std::ops::Range;

use kerntune_space::internal::WeightViews;
use kerntune_space::op::{Axis, Fold, Window};
use kerntune_space::rules::window::route::{Route, footprint, planes};
use kerntune_space::rules::window::tile::{TILES, Tile, Unroll};

use kerntune_space::{Isa, Schedule};

use super::Code;
use super::cut::{self, Cut, covered};
use super::driver::{Driver, Stage};
use super::fold::Constants;
use super::pack::Packed;
use super::pass::{Pass, Tables, Vector};
use super::span::Walk;
use super::strips::Strips;
use super::view::View;
use crate::PlanError;
use crate::buffer::LINE;
use crate::kernel::{number, word};

/// The depth of a block that goes through scratch memory.
const SCRATCH_DEPTH: usize = 4;

/// Positions by axis and block.
type Blocks = [Vec<Range<usize>>; 3];

pub(super) fn driver(
    window: &Window,
    schedule: &Schedule,
    (isa, tile): (Isa, usize),
    code: &Code,
    weights: WeightViews<'_>,
) -> Result<Driver, PlanError> {
    let route = Route::new(window, isa);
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
    if scratch_per_part >= isize::MAX as usize {
        return Err(PlanError::Memory(scratch_per_part));
    }

    let planner = Planner {
        window,
        code,
        vectors: &vectors,
        vector_blocks: &cuts[4].blocks,
        vector_bytes,
        prefetch: schedule.get("prefetch") == Some(&true.into()),
    };
    let (from, to) = (
        staged_input.as_ref().unwrap_or(&input),
        staged_output.as_ref().unwrap_or(&output),
    );
    let channel = |vector: usize, lane: usize| vectors[vector].clone().nth(lane);
    let weights = Packed::new(
        window,
        weights,
        [vectors.len(), route.lanes],
        &channel,
        false,
    )?;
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
    let (element_bytes, vector_blocks) = (window.dtype.bytes(), &cuts[4].blocks);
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
    stages.extend(scatter.map(|stage| Box::new(stage) as _));
    Driver {
        channels_outermost: word(schedule, "order") == "chw",
        image_bytes: [input.bytes, output.bytes],
        cuts,
        stages,
        scratch_per_part,
    }
    .checked()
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
    // Two threads must not both write the channels that overlapping vectors share.
    cut::cuts(schedule, axes, |at| {
        vectors[at - 1].end <= vectors[at].start
    })
}

struct Planner<'a> {
    window: &'a Window,
    code: &'a Code,
    vectors: &'a [Range<usize>],
    vector_blocks: &'a [Range<usize>],
    vector_bytes: usize,
    prefetch: bool,
}

impl Planner<'_> {
    /// Only the last pass has `weights`, which for a pooling are empty. It alone divides an average.
    fn pass(
        &self,
        index: usize,
        axes: [Axis; 3],
        outputs: &Blocks,
        [from, to]: [&View; 2],
        weights: Option<Packed>,
    ) -> Pass {
        let last = weights.is_some();
        let (tile, window) = (&TILES[index], self.window);
        let spans = [0, 1, 2].map(|i| {
            let whole = window.three_axes()[i];
            let count = |at: usize| window.divisor(&whole, at).unwrap_or(1);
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
            (i, walk.blocks(&outputs[i]))
        });
        let blocks = self.vector_blocks.iter().enumerate();
        let vectors = blocks.flat_map(|(block, vectors)| {
            let offset =
                move |view: &View, i: usize| view.vector(block, i, self.vectors[i].start) as isize;
            vectors.clone().map(move |i| {
                let ahead = match (self.prefetch && last, i + tile.c < vectors.end) {
                    (false, _) => 0,
                    (true, true) => Vector::next_line(self.vector_bytes),
                    // After its last vector, a tile moves on to its neighbour's first.
                    (true, false) => {
                        (tile.w * to.axes[2].step() + self.vector_bytes - 1) as isize
                            + offset(to, vectors.start)
                            - offset(to, i)
                    }
                };
                Vector {
                    input: offset(from, i),
                    output: offset(to, i),
                    ahead,
                }
            })
        });
        let tables = Tables {
            spans,
            vectors: vectors.collect(),
            vector_blocks: self.vector_blocks.to_vec(),
            vector_bytes: self.vector_bytes,
            rooms: [from.room(), to.room()],
            kernel: [axes[1].kernel, axes[2].kernel],
        };
        Pass::new(
            self.code.sweep(index),
            tables,
            weights.unwrap_or_default(),
            Constants::new(window, last),
        )
    }
}

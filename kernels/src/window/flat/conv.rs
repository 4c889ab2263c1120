//! Convolution with lanes along the columns.
//!
//! Unless it can read its planes [in place](super::direct), a block's rows go into scratch memory with
//! their padding, so that each tap is one unaligned load. The usual tiles then compute a window at every
//! lane, and a permutation keeps those that the stride leaves.

use half::{bf16, f16};
use kerntune_space::Dtype;
use kerntune_space::internal::op::Window;
use kerntune_space::internal::rules::window::flat::Flat;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;
use kerntune_space::internal::rules::window::tile::TILES;

use super::copies::stages;
use super::direct;
use super::frame::Frame;
use crate::PlanError;
use crate::features::NARROW;
use crate::simd::Simd;
use crate::window::accumulator::Constants;
use crate::window::code::Code;
use crate::window::driver::{Driver, Stage};
use crate::window::pack::Packed;
use crate::window::pass::Pass;

pub(in crate::window) fn driver<S: Simd>(
    simd: S,
    window: &Window,
    schedule: &WindowSchedule,
    flat: Flat,
    code: &Code,
    weights: Packed,
) -> Result<Driver, PlanError> {
    let tile = TILES[schedule.tile].turned();
    if Flat::reads_in_place(window, &tile) {
        return direct::driver::<S>(window, schedule, code, weights);
    }
    let frame = Frame::new(window, schedule, flat, S::LANES, &tile);
    let outward = frame.outward();
    let tables = frame.tables(&tile, outward.as_ref());
    let scratch_per_part =
        frame.bytes(frame.padded) + outward.as_ref().map_or(0, |way| frame.bytes(way.padded));
    let epilogue = code
        .epilogue
        .map(|pass| frame.epilogue(pass, tables.regions[1], outward.as_ref()));
    let pass = Pass::new(
        code.sweep(schedule.tile),
        tables,
        weights,
        Constants::new(window, true),
    );
    let stages = match window.dtype {
        Dtype::F16 if NARROW => stages::<S, f16, f32>,
        Dtype::Bf16 if NARROW => stages::<S, bf16, f32>,
        // Bytes are only moved, so their sign makes no difference.
        Dtype::I8 | Dtype::U8 if NARROW => stages::<S, u8, u8>,
        _ => stages::<S, f32, f32>,
    };
    let (inward, outward) = stages(simd, frame.inward(), outward);
    let [input, output] = super::images(window);
    Driver {
        partitions: frame.partitions,
        channels_outermost: true,
        stages: [inward, Box::new(pass)]
            .into_iter()
            .chain(epilogue.map(|stage| Box::new(stage) as Box<dyn Stage>))
            .chain(outward)
            .collect(),
        input,
        output,
        scratch_per_part,
    }
    .checked()
}

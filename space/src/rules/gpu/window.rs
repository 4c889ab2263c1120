//! The space of pooling and depthwise convolution on a GPU.

use super::limits::workgroups;
use crate::op::{Axis, Window};
use crate::rules::reader::Reader;
use crate::rules::rule::covering;
use crate::{Gpu, Knob, Schedule, Space, SpaceBuilder};

/// The most taps of all the outputs in a thread's tile. More are slow to compile, and spill registers.
const MOST_UNROLLED: usize = 200;
/// A default takes a larger tile only while this many threads are left.
const BUSY: usize = 1 << 15;

/// The knobs of pooling and depthwise convolution.
#[derive(Clone, Copy, Debug)]
pub struct Tiling {
    /// The threads of a workgroup.
    pub workgroup: usize,
    /// The channels of a thread.
    pub width: usize,
    /// The channels that neighbouring threads cover before they turn to the next pixel.
    pub block_c: usize,
    /// The rows of a thread's outputs.
    pub tile_h: usize,
    /// Their columns.
    pub tile_w: usize,
}

impl Tiling {
    /// That of a validated schedule.
    pub fn of(schedule: &Schedule) -> Self {
        Reader::all(schedule, |knobs| Self {
            workgroup: knobs.size("workgroup"),
            width: knobs.size("width"),
            block_c: knobs.size("block_c"),
            tile_h: knobs.size("tile_h"),
            tile_w: knobs.size("tile_w"),
        })
    }
}

/// Whether a shader spells out every tap. Other windows are a loop, with one output to a thread.
pub fn is_unrolled(window: &Window) -> bool {
    window.taps() <= 81 && window.axes.iter().all(|axis| axis.stride > 0)
}

/// The knobs and conditions, and the schedule to run untuned.
pub(super) fn space(window: &Window, gpu: &Gpu) -> (SpaceBuilder, Schedule) {
    let channels = window.out_channels();
    let width: usize = 1 << channels.trailing_zeros().min(2);
    let blocks = covering(&[32, 64, 128, 256], channels);
    let tiles = |axis: &Axis| match is_unrolled(window) {
        true => covering(&[1, 2, 4], axis.output),
        false => &[1],
    };
    let (rows, columns) = (&window.axes[0], &window.axes[1]);
    let most_outputs = (MOST_UNROLLED / window.taps()).max(1);
    let space = Space::builder()
        .knob(workgroups(gpu, 256))
        .knob(Knob::powers_of_two("width", 1..=width))
        .knob(Knob::new("block_c", blocks.iter().copied()))
        .knob(Knob::new("tile_h", tiles(rows).iter().copied()))
        .knob(Knob::new("tile_w", tiles(columns).iter().copied()))
        .condition(format!("tile_h * tile_w <= {most_outputs}"));

    // A tile saves loads only along an axis where the windows overlap.
    let mut room = (window.output().len() / width / BUSY).min(most_outputs);
    let [tile_w, tile_h] = [columns, rows].map(|axis| {
        let pays = room >= 2 && tiles(axis).len() > 1 && axis.stride < axis.kernel;
        let tile: usize = if pays { 2 } else { 1 };
        room /= tile;
        tile
    });
    let default = Schedule::default()
        .with("workgroup", 128usize)
        .with("width", width)
        .with("block_c", blocks[blocks.len() - 1])
        .with("tile_h", tile_h)
        .with("tile_w", tile_w);
    (space, default)
}

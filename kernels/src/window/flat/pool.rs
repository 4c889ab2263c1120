//! Pooling with lanes along the columns: the tables from which [`pick`](super::pick) finds each window.

use std::collections::HashMap;
use std::ops::Range;

use half::{bf16, f16};
use kerntune_space::Dtype;
use kerntune_space::internal::op::{Axis, Fold, Window};
use kerntune_space::internal::rules::window::data_path::planes;
use kerntune_space::internal::rules::window::flat::Flat;
use kerntune_space::internal::rules::window::schedule::WindowSchedule;

use super::pick::{Group, Lanes, Picker, Row};
use super::{Blocks, byte_max, positions};
use crate::Element;
use crate::features::NARROW;
use crate::simd::{MAX_LANES, Simd};
use crate::window::driver::{Driver, Stage};
use crate::window::partition::Partitions;

pub(in crate::window) fn driver<S: Simd>(
    simd: S,
    window: &Window,
    schedule: &WindowSchedule,
    flat: Flat,
) -> Driver {
    let ([_, rows, columns], (images, channels)) = (window.three_axes(), planes(window));
    // One pass reads each row as it comes, so only threads cut the axes.
    let extents = [
        images,
        1,
        rows.output,
        columns.output,
        channels / flat.pixel,
    ];
    let partitions = Partitions::new(schedule, extents.map(|extent| (extent, 1, None)), |_| true);
    let blocks = Blocks::new(window, &partitions, flat.pixel);
    let stage = match (window.dtype, Flat::keeps_bytes(window)) {
        (Dtype::I8, true) if NARROW => byte_max::stage::<S, i8>(simd, [rows, columns], blocks),
        (Dtype::U8, true) if NARROW => byte_max::stage::<S, u8>(simd, [rows, columns], blocks),
        _ => picking(simd, window, flat, &partitions, blocks),
    };
    let [input, output] = super::images(window);
    Driver {
        partitions,
        channels_outermost: true,
        stages: vec![stage],
        input,
        output,
        scratch_per_part: 0,
    }
}

fn picking<S: Simd>(
    simd: S,
    window: &Window,
    flat: Flat,
    partitions: &Partitions,
    blocks: Blocks,
) -> Box<dyn Stage> {
    let [_, rows, columns] = window.three_axes();
    let row_step = columns.input * flat.pixel;
    let row = |at: usize| {
        let inside = positions(&rows, at);
        Row {
            offset: inside.clone().next().unwrap_or(0) * row_step,
            taps: inside.len(),
            divisor: divisor(window, &rows, at),
        }
    };
    let mut tables = Tables {
        window,
        flat,
        lanes: S::LANES,
        places: HashMap::new(),
        all: Vec::new(),
    };
    let groups = partitions
        .columns
        .blocks
        .iter()
        .map(|block| tables.groups(block))
        .collect();
    let picker = Picker {
        rows: (0..rows.output).map(row).collect(),
        groups,
        tables: tables.all,
        taps: columns.kernel,
        tap_step: rows.dilation.saturating_mul(row_step),
        plane_step: rows.input * row_step,
        blocks,
    };
    let stage = match window.dtype {
        Dtype::F16 if NARROW => typed::<S, f16>,
        Dtype::Bf16 if NARROW => typed::<S, bf16>,
        Dtype::I8 if NARROW => typed::<S, i8>,
        Dtype::U8 if NARROW => typed::<S, u8>,
        _ => typed::<S, f32>,
    };
    stage(simd, window.fold, picker)
}

fn typed<S: Simd, E: Element>(simd: S, fold: Fold, picker: Picker) -> Box<dyn Stage> {
    match fold {
        Fold::Max => picker.stage::<S, E, true>(simd),
        Fold::Avg { .. } => picker.stage::<S, E, false>(simd),
        Fold::Depthwise(_) => unreachable!("a convolution is no pooling"),
    }
}

/// What an average of bytes is divided by, or one of floats multiplied by.
fn divisor(window: &Window, axis: &Axis, at: usize) -> f32 {
    let count = window.divisor(axis, at).unwrap_or(1) as f32;
    if window.dtype.is_float() {
        count.recip()
    } else {
        count
    }
}

struct Tables<'a> {
    window: &'a Window,
    flat: Flat,
    lanes: usize,
    /// Most groups of a row share their table.
    places: HashMap<Vec<Lanes>, usize>,
    all: Vec<Lanes>,
}

impl Tables<'_> {
    fn groups(&mut self, block: &Range<usize>) -> Vec<Group> {
        let firsts = block.clone().step_by(self.flat.pixels);
        firsts
            .map(|first| self.group(block.start, first..block.end.min(first + self.flat.pixels)))
            .collect()
    }

    fn group(&mut self, block: usize, outputs: Range<usize>) -> Group {
        let ([_, _, axis], pixel) = (self.window.three_axes(), self.flat.pixel);
        let start = outputs
            .clone()
            .flat_map(|at| positions(&axis, at).next())
            .min()
            .unwrap_or(0);
        let mut table = vec![Lanes([0; MAX_LANES]); 2 * axis.kernel + 1];
        let mut padded = false;
        for (index, at) in outputs.clone().enumerate() {
            let inside: Vec<usize> = positions(&axis, at).collect();
            padded |= inside.len() < axis.kernel;
            for channel in 0..pixel {
                let lane = index * pixel + channel;
                table[2 * axis.kernel].0[lane] = divisor(self.window, &axis, at).to_bits() as i32;
                for tap in 0..axis.kernel {
                    // A short window repeats an input, which a sum masks.
                    let from = (inside[tap.min(inside.len() - 1)] - start) * pixel + channel;
                    assert!(
                        from < 2 * self.lanes,
                        "a window would leave its two vectors"
                    );
                    table[tap].0[lane] = from as i32;
                    table[axis.kernel + tap].0[lane] = -i32::from(tap < inside.len());
                }
            }
        }
        let table = *self.places.entry(table).or_insert_with_key(|table| {
            self.all.extend(table);
            self.all.len() - table.len()
        });
        Group {
            input: start * pixel,
            output: (outputs.start - block) * pixel,
            table,
            padded,
        }
    }
}

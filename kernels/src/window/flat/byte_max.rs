//! The maxima of planes of bytes, in windows of up to `K` × `K` at a stride of 1 or 2. Each tap is one load at
//! its own offset, so nothing is widened. At stride 2 every window is computed, and the even ones are stored.
//!
//! A vector goes down a plane, and the last one of a row goes first. So what it spills is written again later.

use std::array;
use std::ops::Range;

use kerntune_space::internal::op::Axis;

use super::{Blocks, positions};
use crate::Element;
use crate::simd::{MAX_LANES, Simd, unroll};
use crate::window::accumulator::Accumulator;
use crate::window::accumulator::max::MaxBytes;
use crate::window::driver::{Block, Stage};

/// The bytes of the widest vector.
type Bytes = [u8; 4 * MAX_LANES];

/// The outputs of a row that one vector of inputs gives.
struct Group {
    /// Within a row of the input.
    input: isize,
    outputs: Range<usize>,
    /// Its place in the list of masks.
    masks: usize,
}

struct ByteMax<S, T, const K: usize, const STRIDE: usize> {
    simd: S,
    maximum: MaxBytes<S, T>,
    /// For each row of outputs, where its window's rows start in a plane. A short window repeats its last.
    rows: Vec<[usize; K]>,
    /// By block of columns.
    groups: Vec<Vec<Group>>,
    /// For each tap, the lanes that are no padding.
    masks: Vec<[Bytes; K]>,
    dilation: usize,
    plane_step: usize,
    blocks: Blocks,
}

pub(super) fn stage<S: Simd, T: Element>(
    simd: S,
    axes: [Axis; 2],
    blocks: Blocks,
) -> Box<dyn Stage> {
    match (axes[0].kernel.max(axes[1].kernel), axes[1].stride) {
        (..=2, 2) => Box::new(ByteMax::<S, T, 2, 2>::new(simd, axes, blocks)),
        (..=3, 1) => Box::new(ByteMax::<S, T, 3, 1>::new(simd, axes, blocks)),
        (..=3, 2) => Box::new(ByteMax::<S, T, 3, 2>::new(simd, axes, blocks)),
        _ => unreachable!("such windows keep no bytes"),
    }
}

impl<S: Simd, T: Element, const K: usize, const STRIDE: usize> ByteMax<S, T, K, STRIDE> {
    const INPUTS: usize = 4 * S::LANES;
    const OUTPUTS: usize = Self::INPUTS / STRIDE;

    fn new(simd: S, [rows, columns]: [Axis; 2], blocks: Blocks) -> Self {
        let row = |at: usize| {
            let (mut inside, mut last) = (positions(&rows, at), 0);
            array::from_fn(|_| {
                last = inside.next().unwrap_or(last);
                last * columns.input
            })
        };
        let mut masks: Vec<[Bytes; K]> = Vec::new();
        let mut group = |outputs: Range<usize>| {
            let mut own = [[0; 4 * MAX_LANES]; K];
            for (number, at) in outputs.clone().enumerate() {
                for mask in &mut own[columns.taps(at).inside] {
                    mask[number * STRIDE] = u8::MAX;
                }
            }
            if masks.last() != Some(&own) {
                masks.push(own);
            }
            Group {
                input: columns.taps(outputs.start).start,
                outputs,
                masks: masks.len() - 1,
            }
        };
        let groups = blocks.columns.iter().map(|block| {
            let firsts = block.clone().step_by(Self::OUTPUTS).rev();
            firsts
                .map(|first| group(first..block.end.min(first + Self::OUTPUTS)))
                .collect()
        });
        Self {
            simd,
            maximum: MaxBytes::of(simd),
            rows: (0..rows.output).map(row).collect(),
            groups: groups.collect(),
            masks,
            // A window of one column may have any.
            dilation: if columns.kernel > 1 {
                columns.dilation
            } else {
                0
            },
            plane_step: rows.input * columns.input,
            blocks,
        }
    }

    /// Stores one vector of maxima. `load` takes a row and a column of the window.
    ///
    /// # Safety
    /// `to` must have room for `OUTPUTS`.
    #[inline(always)]
    unsafe fn fold(&self, masks: [S::B; K], to: *mut u8, load: impl Fn(usize, usize) -> S::B) {
        let (simd, maximum) = (self.simd, self.maximum);
        let mut most = maximum.least();
        unroll!(K, |column| {
            let mut own = load(0, column);
            unroll!(K - 1, |row| own =
                maximum.step(own, load(row + 1, column), own));
            own = simd.select_bytes(masks[column], own, maximum.least());
            most = if column == 0 {
                own
            } else {
                maximum.step(most, own, own)
            };
        });
        // SAFETY: the caller vouches for the room.
        unsafe {
            match STRIDE {
                1 => simd.store_bytes(to, MaxBytes::<S, T>::flip(most)),
                _ => simd.store_even_bytes(to, MaxBytes::<S, T>::flip(most)),
            }
        }
    }

    #[inline(always)]
    fn masks(&self, group: &Group) -> [S::B; K] {
        let (masks, mut vectors) = (&self.masks[group.masks], [self.maximum.least(); K]);
        // SAFETY: a mask holds the widest vector.
        unroll!(K, |tap| vectors[tap] =
            unsafe { self.simd.load_bytes(masks[tap].as_ptr()) });
        vectors
    }

    /// The outputs of a group whose loads may reach outside the input, or that has no room to spill.
    #[cold]
    #[inline(never)]
    fn near_an_end(&self, input: &[u8], start: isize, rows: &[usize; K], group: &Group) -> Bytes {
        let mut outputs = [0; 4 * MAX_LANES];
        self.simd.enter(
            #[inline(always)]
            || {
                let masks = self.masks(group);
                // SAFETY: `bytes` and `outputs` hold the widest vector, and so does `from` where it is loaded.
                unsafe {
                    self.fold(
                        masks,
                        outputs.as_mut_ptr(),
                        #[inline(always)]
                        |row, column| {
                            let at = start + (rows[row] + column * self.dilation) as isize;
                            let from = input.get(at.max(0) as usize..).unwrap_or_default();
                            if at >= 0 && from.len() >= Self::INPUTS {
                                return self.maximum.load(from.as_ptr());
                            }
                            let mut bytes: Bytes = [0; 4 * MAX_LANES];
                            let to = &mut bytes[(-at).clamp(0, Self::INPUTS as isize) as usize..];
                            let len = from.len().min(to.len());
                            to[..len].copy_from_slice(&from[..len]);
                            self.maximum.load(bytes.as_ptr())
                        },
                    )
                }
            },
        );
        outputs
    }
}

impl<S: Simd, T: Element, const K: usize, const STRIDE: usize> Stage for ByteMax<S, T, K, STRIDE> {
    unsafe fn run(&self, input: &[u8], output: *mut u8, _: &mut [u8], block: Block) {
        let ([_, h, w], blocks) = (block.spatial, &self.blocks);
        let (planes, rows, columns) = (
            &blocks.planes[block.channels],
            &blocks.rows[h],
            &blocks.columns[w],
        );
        let (row_step, dilation) = (blocks.row_step, self.dilation);
        let (windows, reach) = (&self.rows[rows.clone()], (K - 1) * dilation + Self::INPUTS);
        self.simd.enter(
            #[inline(always)]
            move || {
                for plane in planes.clone() {
                    // Where the block's outputs stop following each other.
                    let end = match rows.len() * row_step == blocks.plane_step {
                        true => planes.end * blocks.plane_step,
                        false => plane * blocks.plane_step + rows.end * row_step,
                    };
                    for group in &self.groups[w] {
                        let spills =
                            columns.len() == row_step || group.outputs.len() == Self::OUTPUTS;
                        let (end, masks) = (if spills { end } else { 0 }, self.masks(group));
                        let start = (plane * self.plane_step) as isize + group.input;
                        let mut at =
                            plane * blocks.plane_step + rows.start * row_step + group.outputs.start;
                        for window in windows {
                            let is_inside = start + window[0] as isize >= 0
                                && start + (window[K - 1] + reach) as isize <= input.len() as isize;
                            // SAFETY: the block is this thread's. Whole vectors are used only within it and `input`.
                            unsafe {
                                if is_inside && at + Self::OUTPUTS <= end {
                                    let from = input.as_ptr().wrapping_offset(start);
                                    self.fold(
                                        masks,
                                        output.add(at),
                                        #[inline(always)]
                                        |row, column| {
                                            self.maximum.load(
                                                from.wrapping_add(window[row] + column * dilation),
                                            )
                                        },
                                    );
                                } else {
                                    let outputs = self.near_an_end(input, start, window, group);
                                    (output.add(at)).copy_from_nonoverlapping(
                                        outputs.as_ptr(),
                                        group.outputs.len(),
                                    );
                                }
                            }
                            at += row_step;
                        }
                    }
                }
            },
        );
    }
}

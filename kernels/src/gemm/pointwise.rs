//! A 1×1 convolution of planes, as the product of its weights with them. Nothing is transposed.
//!
//! The microkernels' roles are swapped: a tile's rows are filters, and its vectors run along the pixels.
//! So the planes are what is packed in columns, a block at a time. The bias is one more term, on a plane of ones.

use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use kerntune_space::internal::WeightViews;
use kerntune_space::internal::rules::dense::{Dense, DenseSchedule};

use super::layer::{Finish, Strides, Tensors};
use super::microkernel::{Microkernels, Next, Segment, Sweep};
use super::pack::spread;
use super::partition;
use crate::buffer::{Buffer, LINE};
use crate::kernel::{Call, Kernel};
use crate::simd::{Simd, prefetch, unroll};
use crate::threads::{SharedOutput, each_part};
use crate::weights::Packing;
use crate::{PlanError, SharedWeights, caches};

/// Transposing an element takes about as long as so many multiply-adds of single elements.
const TRANSPOSITION: f64 = 6.0;
/// Below this share of the time, transpositions are not worth avoiding.
const NEGLIGIBLE: f64 = 0.03;
/// The CPU can't foresee the short runs that a block takes of each plane, so they are asked for this many planes ahead.
const AHEAD: usize = 8;
/// It takes over a longer run after so many lines.
const PREFETCHED_LINES: usize = 8;

pub(super) struct Pointwise {
    schedule: DenseSchedule,
    microkernels: Microkernels,
    finish: Finish,
    planes: Planes,
    pack: unsafe fn(&Planes, &[f32], Range<usize>, &mut [f32]),
    lanes: usize,
    /// The numbers from zero up.
    filters: Vec<u32>,
    /// A row for each filter.
    weights: Arc<Buffer>,
    term_blocks: Vec<Segment>,
    /// Each thread's filters, and its blocks.
    parts: Vec<(Range<usize>, Vec<Block>)>,
    block_vectors: usize,
}

/// An image, and some of its pixels.
type Block = (usize, Range<usize>);

struct Planes {
    channels: usize,
    /// The pixels of a plane.
    input: usize,
    output: usize,
    /// The input pixel of each output, unless they are the same.
    sources: Option<Vec<u32>>,
    /// The elements from one packed column to the next.
    column_len: usize,
}

impl Pointwise {
    /// Whether the lanes that a plane leaves empty cost less than transposing the tensors.
    pub(super) fn suits(dense: &Dense, schedule: &DenseSchedule, lanes: usize) -> bool {
        let mut axes = dense.axes.iter();
        let is_plain = axes.all(|axis| (axis.kernel, axis.before, axis.after) == (1, 0, 0));
        let (channels, pixels) = (dense.channels as f64, dense.pixels() / dense.batch());
        let work = pixels.next_multiple_of(lanes) as f64 / pixels as f64 * (1.0 + 1.0 / channels);
        let saved = TRANSPOSITION * (1.0 / channels + 1.0 / dense.filters as f64);
        let pays = saved > NEGLIGIBLE && work < 1.0 + saved;
        is_plain && dense.groups == 1 && schedule.tile.depth == 1 && pays
    }

    pub(super) fn new<S: Simd>(
        simd: S,
        dense: &Dense,
        schedule: DenseSchedule,
        weights: &SharedWeights<'_>,
    ) -> Result<Self, PlanError> {
        let (terms, pixels) = (dense.channels + 1, dense.pixels() / dense.batch());
        let input = dense.input_pixels() / dense.batch();
        let planes = Planes {
            channels: dense.channels,
            input,
            output: pixels,
            sources: (input != pixels).then(|| sources(dense)),
            column_len: spread(terms * S::LANES),
        };
        let (vectors, width) = (pixels.div_ceil(S::LANES), schedule.tile.vectors);
        let fitting = caches::l2_bytes() / 4 * schedule.block / 100 / planes.column_len;
        let block_vectors = fitting.min(vectors.next_multiple_of(width)).max(width);
        let blocks = |own: Range<usize>| {
            let images = own.start / vectors..own.end.div_ceil(vectors);
            let blocks = images.flat_map(|image| {
                let first = image * vectors;
                let own = own.start.saturating_sub(first)..vectors.min(own.end - first);
                partition::in_units(own, block_vectors, width)
                    .map(move |own| (image, own.start * S::LANES..pixels.min(own.end * S::LANES)))
            });
            blocks.collect()
        };
        let extents = [dense.batch() * vectors, dense.filters];
        let shares = partition::shares(schedule.split, schedule.threads, extents).into_iter();
        let segment = |terms: Range<usize>| Segment {
            input: terms.start,
            first_step: terms.start,
            steps: terms.len(),
        };
        let strides = Strides::new(dense, &[input, pixels, pixels]);
        let packing = Packing("pointwise", vec![dense.channels, dense.filters]);
        let bytes = 4 * dense.filters * spread(terms);
        Ok(Self {
            schedule,
            microkernels: Microkernels::new(simd, 1),
            finish: Finish::new(simd, dense.epilogue, strides),
            planes,
            pack: pack_planes::<S>,
            lanes: S::LANES,
            filters: (0..dense.filters as u32).collect(),
            weights: weights.packed(packing, bytes, |given, to| pack_filters(dense, given, to))?,
            term_blocks: (partition::at_most(0..terms, schedule.block_k + 1).map(segment))
                .collect(),
            parts: shares
                .map(|[own, filters]| (filters, blocks(own)))
                .collect(),
            block_vectors,
        })
    }

    /// Computes these filters at these pixels of one image, whose planes `columns` holds.
    ///
    /// # Safety
    /// The tensors must be one image's, and these outputs this thread's alone.
    unsafe fn multiply(
        &self,
        tensors: Tensors,
        filters: Range<usize>,
        pixels: Range<usize>,
        columns: &[f32],
    ) {
        let (tile, lanes, column_len) = (self.schedule.tile, self.lanes, self.planes.column_len);
        // The last tile stands apart, as it may end within a vector.
        let last = (pixels.len().div_ceil(lanes) - 1) / tile.vectors * tile.vectors;
        let lines = [
            (0, tile.vectors * lanes, last / tile.vectors),
            (last, pixels.len() - last * lanes, 1),
        ];
        let mut sweep = Sweep {
            input: self.weights.bytes().as_ptr().cast(),
            input_stride: spread(self.planes.channels + 1),
            column_stride: column_len,
            step_stride: lanes,
            output_stride: self.planes.output,
            residual_stride: self.planes.output,
            next: Next {
                weights: tile.vectors * column_len,
                output: tile.vectors * lanes,
                ..Next::default()
            },
            ..Sweep::new()
        };
        for rows in partition::at_most(filters, tile.rows).map(|rows| &self.filters[rows]) {
            (sweep.input_rows, sweep.output_rows) = (rows.as_ptr(), rows.as_ptr());
            for (number, terms) in self.term_blocks.iter().enumerate() {
                (sweep.segments, sweep.accumulate) = (std::slice::from_ref(terms), number > 0);
                for (column, width, tiles) in lines {
                    let pixel = pixels.start + column * lanes;
                    (sweep.tiles, sweep.filters) = (tiles, width);
                    sweep.weights = columns[column * column_len..].as_ptr();
                    sweep.output = tensors.output.wrapping_add(pixel);
                    (sweep.residual, sweep.clamp) = match number + 1 == self.term_blocks.len() {
                        true => (
                            self.finish.fused_residual(tensors, pixel),
                            self.finish.fused_clamp(),
                        ),
                        false => (ptr::null(), None),
                    };
                    let vectors = width.div_ceil(lanes);
                    // SAFETY: each filter's row and each column has every term, and the tiles end with `pixels`.
                    unsafe { self.microkernels.run(rows.len(), vectors, &mut sweep) };
                }
            }
            if !self.finish.is_fused() {
                // SAFETY: these are the sums that were just stored.
                unsafe { self.finish.pass(tensors, rows, pixels.clone()) };
            }
        }
    }
}

impl Kernel for Pointwise {
    fn scratch_bytes(&self) -> usize {
        self.parts.len() * 4 * self.block_vectors * self.planes.column_len
    }

    fn constants(&self) -> &[u8] {
        self.weights.bytes()
    }

    unsafe fn run(&self, call: Call<'_>) {
        let (inputs, output, planes) = (call.inputs, SharedOutput::new(call.output), &self.planes);
        let input: &[f32] = bytemuck::cast_slice(inputs[0].bytes());
        let work = |part: usize, scratch: &mut [u8]| {
            let ((filters, blocks), all) = (&self.parts[part], Tensors::new(inputs, output));
            let columns = bytemuck::cast_slice_mut(scratch);
            for (image, pixels) in blocks {
                let start = image * self.filters.len() * planes.output;
                let tensors = Tensors {
                    residual: all.residual.wrapping_add(start),
                    output: all.output.wrapping_add(start),
                    ..all
                };
                let input = &input[image * planes.channels * planes.input..];
                // SAFETY: `new` had proof of the CPU. The caller vouches for the tensors, and no parts share an output.
                unsafe {
                    (self.pack)(planes, input, pixels.clone(), columns);
                    self.multiply(tensors, filters.clone(), pixels.clone(), columns);
                }
            }
        };
        each_part(call.threads, self.parts.len(), call.scratch, &work);
    }
}

fn sources(dense: &Dense) -> Vec<u32> {
    // The rule has checked that pixel numbers fit.
    dense.axes.iter().fold(vec![0], |outer, axis| {
        let inner = |&outer: &u32| {
            (0..axis.output).map(move |at| (outer as usize * axis.input + at * axis.stride) as u32)
        };
        outer.iter().flat_map(inner).collect()
    })
}

fn pack_filters(dense: &Dense, given: WeightViews<'_>, packed: &mut [u8]) {
    let [taps, bias] = [given.taps, given.bias].map(|view| {
        view.map_or(&[][..], |view| {
            bytemuck::cast_slice::<u8, f32>(view.bytes())
        })
    });
    let (channel_step, filter_step) = match given.channels_first {
        true => (1, dense.channels),
        false => (dense.filters, 1),
    };
    let rows = bytemuck::cast_slice_mut::<u8, f32>(packed).chunks_mut(spread(dense.channels + 1));
    for (filter, row) in rows.enumerate() {
        for (channel, weight) in row[..dense.channels].iter_mut().enumerate() {
            *weight = taps[filter * filter_step + channel * channel_step];
        }
        row[dense.channels] = bias.get(filter).copied().unwrap_or(0.0);
    }
}

/// Packs what these outputs read of an image, in a column for each vector of them.
///
/// # Safety
/// The CPU must have `S`.
unsafe fn pack_planes<S: Simd>(
    planes: &Planes,
    image: &[f32],
    pixels: Range<usize>,
    columns: &mut [f32],
) {
    // SAFETY: the caller vouches for the CPU.
    let simd = unsafe { S::assume() };
    simd.enter(
        #[inline(always)]
        move || {
            let (whole, rest) = (pixels.len() / S::LANES, pixels.len() % S::LANES);
            for vector in 0..whole + usize::from(rest > 0) {
                // This clears the lanes past the last pixel too, where a stray subnormal would slow each step.
                let own = if vector < whole { planes.channels } else { 0 };
                let column = &mut columns[vector * planes.column_len..];
                column[own * S::LANES..(planes.channels + 1) * S::LANES].fill(1.0);
            }
            for channel in 0..planes.channels {
                let plane = &image[channel * planes.input..][..planes.input];
                let mut at = channel * S::LANES;
                if let Some(sources) = &planes.sources {
                    let vectors = sources[pixels.clone()].chunks_exact(S::LANES);
                    let last = vectors.remainder();
                    for sources in vectors {
                        let to = &mut columns[at..][..S::LANES];
                        // SAFETY: each source is a pixel of a plane.
                        unroll!(S::LANES, |i| to[i] =
                            unsafe { *plane.get_unchecked(sources[i] as usize) });
                        at += planes.column_len;
                    }
                    for (lane, &source) in last.iter().enumerate() {
                        columns[at + lane] = plane[source as usize];
                    }
                    continue;
                }
                let ahead = plane
                    .as_ptr()
                    .wrapping_add(AHEAD * planes.input + pixels.start);
                for at in (0..4 * pixels.len() + LINE - 1)
                    .step_by(LINE)
                    .take(PREFETCHED_LINES)
                {
                    prefetch(ahead.wrapping_byte_add(at));
                }
                let (vectors, last) = plane[pixels.clone()].split_at(whole * S::LANES);
                for from in vectors.chunks_exact(S::LANES) {
                    simd.write(&mut columns[at..][..S::LANES], simd.read(from));
                    at += planes.column_len;
                }
                if rest > 0 {
                    // SAFETY: it reads no more than the slice holds.
                    let x = unsafe { simd.load_first(last.as_ptr(), rest) };
                    simd.write(&mut columns[at..][..S::LANES], x);
                }
            }
        },
    );
}

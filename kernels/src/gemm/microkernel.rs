//! The one family of microkernels, which serves convolution, Winograd's products and matrix product.
//!
//! # The contract
//!
//! A microkernel keeps a tile of `ROWS` pixels by `VECTORS` vectors of filters in accumulators. They
//! start from the bias. In each step, `DEPTH` terms of each pixel are broadcast, and multiplied by one
//! vector of weights from each of `VECTORS` columns. A vector holds those terms for `LANES / DEPTH`
//! filters, side by side, and their sums are folded at the end.
//!
//! Pixels are reached through a table of row numbers, and terms through [`Segment`]s. So a window is
//! read where it lies, with no copy, and taps on padding are not read at all.
//!
//! A call is safe when, for each of [`Sweep::tiles`], with the pointers moved on by [`Sweep::next`]:
//! - the CPU has the instruction set, and both tables have `ROWS` numbers;
//! - every segment of every input row, and every step of each column of weights, can be read;
//! - the bias has `VECTORS` whole vectors;
//! - `filters` needs all `VECTORS` vectors, and each row of the output and of any residual has that
//!   many elements. No other thread uses those of the output.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls; `unroll!` would take minutes to build for so many tiles"
)]

use std::ptr;

use kerntune_space::internal::rules::dense::{MOST_ROWS, MOST_VECTORS, Tile};

use crate::simd::{MAX_LANES, Simd, keep_order, opaque, prefetch_to_l2};

/// The bias of a tile that continues a sum.
pub(crate) static ZEROS: [f32; MOST_VECTORS * MAX_LANES] = [0.0; _];

/// Terms that are consecutive both in the input and in the weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Segment {
    /// The elements from a row's start to the first term.
    pub(crate) input: usize,
    /// The number of the first step in the weights.
    pub(crate) first_step: usize,
    pub(crate) steps: usize,
}

/// The arguments of some tiles in a line. Strides are in elements.
#[derive(Clone, Copy)]
pub(crate) struct Sweep<'a> {
    pub(crate) tiles: usize,
    pub(crate) next: Next,
    pub(crate) segments: &'a [Segment],
    pub(crate) input: *const f32,
    pub(crate) input_rows: *const u32,
    pub(crate) input_stride: usize,
    pub(crate) weights: *const f32,
    pub(crate) column_stride: usize,
    pub(crate) step_stride: usize,
    pub(crate) bias: *const f32,
    pub(crate) output: *mut f32,
    pub(crate) output_rows: *const u32,
    pub(crate) output_stride: usize,
    pub(crate) filters: usize,
    /// Whether the output holds the sums of earlier terms.
    pub(crate) accumulate: bool,
    /// Added to the sums, unless it is null. It has the output's row numbers.
    pub(crate) residual: *const f32,
    pub(crate) residual_stride: usize,
    pub(crate) clamp: Option<(f32, f32)>,
    pub(crate) ahead: Ahead,
}

/// How far each pointer moves from one tile to the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Next {
    /// In both tables.
    pub(crate) rows: usize,
    pub(crate) input: usize,
    pub(crate) weights: usize,
    pub(crate) bias: usize,
    /// And the residual.
    pub(crate) output: usize,
}

/// Memory that is prefetched bit by bit among the multiply-adds, so that waiting for it overlaps with them.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    at: *const u8,
    stride: usize,
}

impl Ahead {
    /// Asks for a line that is at hand, over and over.
    pub(crate) fn none() -> Self {
        Self {
            at: ZEROS.as_ptr().cast(),
            stride: 0,
        }
    }

    /// Spreads `len` elements over so many steps, or as much of them as it can.
    pub(crate) fn new(at: *const f32, len: usize, steps: usize, lanes: usize) -> Self {
        let prefetches = (steps / steps_per_prefetch(lanes)).max(1);
        Self {
            at: at.cast(),
            stride: (4 * len).div_ceil(prefetches).min(crate::buffer::LINE),
        }
    }
}

/// Narrow vectors take fewer cycles a step, and have fewer loads to spare.
const fn steps_per_prefetch(lanes: usize) -> usize {
    if lanes < 16 { 2 } else { 1 }
}

impl Sweep<'_> {
    /// One tile with no terms and no epilogue, whose pointers are yet to be set.
    pub(crate) fn new() -> Self {
        Self {
            tiles: 1,
            next: Next::default(),
            segments: &[],
            input: ptr::null(),
            input_rows: ptr::null(),
            input_stride: 0,
            weights: ptr::null(),
            column_stride: 0,
            step_stride: 0,
            bias: ZEROS.as_ptr(),
            output: ptr::null_mut(),
            output_rows: ptr::null(),
            output_stride: 0,
            filters: 0,
            accumulate: false,
            residual: ptr::null(),
            residual_stride: 0,
            clamp: None,
            ahead: Ahead::none(),
        }
    }
}

type Microkernel = unsafe fn(&mut Sweep<'_>);

/// The microkernels of one instruction set and depth, by their vectors and rows.
#[derive(Clone, Copy)]
pub(crate) struct Microkernels(&'static [[Option<Microkernel>; MOST_ROWS]; MOST_VECTORS]);

impl Microkernels {
    pub(crate) fn new<S: Simd>(_: S, depth: usize) -> Self {
        // What a `const` block passes over is not compiled.
        macro_rules! table {
            ($depth:literal) => { &const { table!($depth; 1 2 3 4 5 6 7 8) } };
            ($depth:literal; $($vectors:literal)*) => { [$(table!($depth, $vectors; 1 2 3 4 5 6 7 8 9 10 11 12)),*] };
            ($depth:literal, $vectors:literal; $($rows:literal)*) => {
                [$(match $rows <= Tile::tallest(S::ISA, $vectors, $depth).rows {
                    true => Some(sweep::<S, $rows, $vectors, $depth> as Microkernel),
                    false => None,
                }),*]
            };
        }
        Self(match depth {
            1 => table!(1),
            2 => table!(2),
            _ => table!(4),
        })
    }

    /// Computes the tiles, and moves `sweep.ahead` on.
    ///
    /// # Safety
    /// The sweep must meet the module's contract. `new` had proof of the instruction set.
    #[inline]
    pub(crate) unsafe fn run(self, rows: usize, vectors: usize, sweep: &mut Sweep<'_>) {
        let microkernel =
            self.0[vectors - 1][rows - 1].expect("no tile is larger than the schedule's");
        // SAFETY: the caller vouches for the sweep.
        unsafe { microkernel(sweep) }
    }
}

unsafe fn sweep<S: Simd, const ROWS: usize, const VECTORS: usize, const DEPTH: usize>(
    sweep: &mut Sweep<'_>,
) {
    // SAFETY: the contract covers the CPU, and each tile.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                for tile in 0..sweep.tiles {
                    let (sums, ahead) = multiply::<S, ROWS, VECTORS, DEPTH>(simd, sweep, tile);
                    sweep.ahead.at = ahead;
                    store::<S, ROWS, VECTORS, DEPTH>(simd, sweep, tile, sums);
                }
            },
        );
    }
}

/// The sums of one tile, and how far the prefetching got.
#[inline(always)]
unsafe fn multiply<S: Simd, const ROWS: usize, const VECTORS: usize, const DEPTH: usize>(
    simd: S,
    sweep: &Sweep<'_>,
    tile: usize,
) -> ([[S::F; VECTORS]; ROWS], *const u8) {
    const UNROLLED: usize = 4;
    let Sweep {
        next,
        step_stride,
        mut ahead,
        ..
    } = *sweep;
    let (mut rows, mut columns) = ([ptr::null::<f32>(); ROWS], [ptr::null::<f32>(); VECTORS]);
    // A small tile would wait for each multiply-add, so its steps take turns on several sets of sums.
    let mut sets = [[[simd.splat(0.0); VECTORS]; ROWS]; UNROLLED];
    // SAFETY: these are the table entries, the bias, the segments and the steps that the contract names.
    unsafe {
        for row in 0..ROWS {
            let number = *sweep.input_rows.add(tile * next.rows + row) as usize;
            rows[row] = sweep
                .input
                .wrapping_add(tile * next.input + number * sweep.input_stride);
        }
        for column in 0..VECTORS {
            columns[column] = sweep
                .weights
                .add(tile * next.weights + column * sweep.column_stride);
            let bias = simd.load_f32(sweep.bias.add(tile * next.bias + column * S::LANES));
            for row in 0..ROWS {
                sets[0][row][column] = bias;
            }
        }
        // Two indices serve all rows and columns. Seeing through them, the compiler would step each pointer.
        macro_rules! steps {
            ($input:ident, $weights:ident, $($at:literal)*) => {$(
                if const { usize::is_multiple_of($at, steps_per_prefetch(S::LANES)) } {
                    prefetch_to_l2(ahead.at);
                    ahead.at = ahead.at.with_addr(opaque(ahead.at.addr().wrapping_add(ahead.stride)));
                }
                step::<S, ROWS, VECTORS, DEPTH>(simd, (&rows, $input + const { $at * DEPTH }), (&columns, $weights), &mut sets[const { $at % set_count(ROWS * VECTORS) }]);
                $weights = opaque($weights + step_stride);
            )*};
        }
        for segment in sweep.segments {
            let (mut input, mut weights) = (
                opaque(segment.input),
                opaque(segment.first_step * step_stride),
            );
            let whole = input + segment.steps / UNROLLED * UNROLLED * DEPTH;
            while input != whole {
                steps!(input, weights, 0 1 2 3);
                input = opaque(input + UNROLLED * DEPTH);
            }
            for _ in 0..segment.steps % UNROLLED {
                steps!(input, weights, 0);
                // The turns go on from segment to segment, so the bits don't depend on where a row stride cuts them.
                let used = sets[0];
                for set in 1..const { set_count(ROWS * VECTORS) } {
                    sets[set - 1] = sets[set];
                }
                sets[const { set_count(ROWS * VECTORS) - 1 }] = used;
                input = opaque(input + DEPTH);
            }
        }
    }
    let mut sums = sets[0];
    for set in 1..const { set_count(ROWS * VECTORS) } {
        for row in 0..ROWS {
            for column in 0..VECTORS {
                sums[row][column] = simd.add(sums[row][column], sets[set][row][column]);
            }
        }
    }
    (sums, ahead.at)
}

/// The sets of sums that keep two multipliers with a latency of four busy, as far as 16 registers allow.
const fn set_count(accumulators: usize) -> usize {
    match accumulators {
        ..=2 => 4,
        3..=5 => 2,
        _ => 1,
    }
}

/// One step, at an offset into each row and one into each column. Unoptimised builds keep it a call, and are quicker for it.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn step<S: Simd, const ROWS: usize, const VECTORS: usize, const DEPTH: usize>(
    simd: S,
    (rows, input): (&[*const f32; ROWS], usize),
    (columns, offset): (&[*const f32; VECTORS], usize),
    sums: &mut [[S::F; VECTORS]; ROWS],
) {
    let is_full = const { (ROWS + 1) * VECTORS + 1 == S::REGISTERS };
    // SAFETY: the step is one of a segment's, so each column has a vector there, and each row its terms.
    unsafe {
        let mut weights = [simd.splat(0.0); VECTORS];
        for column in 0..VECTORS {
            weights[column] = simd.load_f32(columns[column].add(offset));
        }
        for row in 0..ROWS {
            let from = rows[row].add(input);
            let x = if const { DEPTH == 1 } {
                simd.splat(*from)
            } else if const { DEPTH == 2 } {
                simd.repeat_pair(from)
            } else {
                simd.repeat_quad(from)
            };
            for column in 0..VECTORS {
                let sum = simd.mul_add(x, weights[column], sums[row][column]);
                sums[row][column] = if is_full { simd.pin(sum) } else { sum };
            }
            // With no register to spare, a load that moved up would push a sum out.
            if is_full {
                keep_order();
            }
        }
    }
}

#[inline(always)]
fn fold<S: Simd>(simd: S, a: S::F, b: S::F) -> S::F {
    simd.fold_pairs(
        a,
        b,
        #[inline(always)]
        |a, b| simd.add(a, b),
    )
}

/// Folds the sums of one tile, adds what there is to add, clamps them and stores them.
#[inline(always)]
unsafe fn store<S: Simd, const ROWS: usize, const VECTORS: usize, const DEPTH: usize>(
    simd: S,
    sweep: &Sweep<'_>,
    tile: usize,
    mut sums: [[S::F; VECTORS]; ROWS],
) {
    if const { DEPTH > 1 } {
        const { assert!(DEPTH < 4 || VECTORS == 1 || Tile::tallest(S::ISA, VECTORS, DEPTH).rows == 0) };
        for row in 0..ROWS {
            for column in 0..VECTORS.div_ceil(2) {
                let pairs = fold(
                    simd,
                    sums[row][2 * column],
                    sums[row][(2 * column + 1).min(VECTORS - 1)],
                );
                sums[row][column] = if DEPTH == 4 {
                    fold(simd, pairs, pairs)
                } else {
                    pairs
                };
            }
        }
    }
    let last = VECTORS.div_ceil(DEPTH) - 1;
    let last_lanes = sweep.filters - last * S::LANES;
    let is_whole = |column| column < last || last_lanes == S::LANES;
    let (numbers, offset) = (
        sweep.output_rows.wrapping_add(tile * sweep.next.rows),
        tile * sweep.next.output,
    );
    let earlier = if sweep.accumulate {
        sweep.output.cast_const()
    } else {
        ptr::null()
    };
    // SAFETY: these are the table entries, and the first `filters` elements of the rows that they name.
    unsafe {
        if sweep.accumulate || !sweep.residual.is_null() {
            for (addend, stride) in [
                (earlier, sweep.output_stride),
                (sweep.residual, sweep.residual_stride),
            ] {
                if addend.is_null() {
                    continue;
                }
                for row in 0..ROWS {
                    let from = addend.add(offset + *numbers.add(row) as usize * stride);
                    for column in 0..VECTORS.div_ceil(DEPTH) {
                        let from = from.add(column * S::LANES);
                        let x = if is_whole(column) {
                            simd.load_f32(from)
                        } else {
                            simd.load_first(from, last_lanes)
                        };
                        sums[row][column] = simd.add(sums[row][column], x);
                    }
                }
            }
        }
        if let Some((low, high)) = sweep.clamp {
            // Each bound takes a turn of the multipliers, so a ReLU has only its own.
            let low = simd.splat(low);
            for row in 0..ROWS {
                for column in 0..VECTORS.div_ceil(DEPTH) {
                    sums[row][column] = simd.at_least(sums[row][column], low);
                }
            }
            if high < f32::INFINITY {
                let high = simd.splat(high);
                for row in 0..ROWS {
                    for column in 0..VECTORS.div_ceil(DEPTH) {
                        sums[row][column] = simd.at_most(sums[row][column], high);
                    }
                }
            }
        }
        let (output, stride) = (sweep.output.add(offset), sweep.output_stride);
        for row in 0..ROWS {
            let to = output.add(*numbers.add(row) as usize * stride);
            for column in 0..VECTORS.div_ceil(DEPTH) {
                match is_whole(column) {
                    true => simd.store_f32(to.add(column * S::LANES), sums[row][column]),
                    false => {
                        simd.store_first(to.add(column * S::LANES), sums[row][column], last_lanes)
                    }
                }
            }
        }
    }
}

//! The microkernels of 8-bit convolution, Winograd's products and matrix product.
//!
//! # The contract
//!
//! A microkernel keeps a tile of `ROWS` pixels by `VECTORS` vectors of filters in 32-bit accumulators. They
//! start from the bias. In each step, four bytes of each pixel are broadcast, and meet one vector from each of
//! `VECTORS` columns of weights in a [`Dot`]. The sums are stored whole, and the epilogue is a pass of its own.
//!
//! A call is safe when the CPU has the instruction, and for each of [`Sweep::tiles`]:
//! - the table has `ROWS` more offsets, and all steps of each run can be read from each of them;
//! - each column of weights has a vector for every step of every run, and the bias `VECTORS` vectors;
//! - the sums have `ROWS` more rows of `VECTORS` vectors.

#![expect(
    clippy::needless_range_loop,
    reason = "loops of a constant count, which the compiler unrolls"
)]

use std::ptr;

use kerntune_space::internal::rules::quantised::{MOST_ROWS, MOST_VECTORS, tallest};

use crate::buffer::LINE;
use crate::gemm::partition;
use crate::simd::integers::{Dot, Integers, Lanes};
use crate::simd::{Simd, keep_order, opaque, prefetch_to_l2};

/// The bytes of each pixel that a step takes.
pub(super) const STEP: usize = 4;

/// The arguments of some tiles, one below the other. Offsets and strides are in bytes, but that of the sums.
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    pub(super) input: *const u8,
    /// Where each pixel starts.
    pub(super) rows: &'a [usize],
    /// Where each run of consecutive terms starts, from there.
    pub(super) runs: &'a [usize],
    /// The steps of each run.
    pub(super) steps: usize,
    pub(super) weights: *const u8,
    pub(super) column_stride: usize,
    pub(super) bias: *const i32,
    pub(super) sums: *mut i32,
    pub(super) sums_stride: usize,
    /// Memory that is needed next, and how many lines of it to prefetch before each run.
    pub(super) ahead: (*const u8, usize),
}

type Microkernel = unsafe fn(&mut Sweep<'_>);

/// The microkernels of one instruction, by their vectors and rows. Those that widen have one row.
#[derive(Clone, Copy)]
pub(super) struct Microkernels([[Option<Microkernel>; MOST_ROWS]; MOST_VECTORS]);

impl Microkernels {
    pub(super) const fn of<D: Dot>() -> Self {
        macro_rules! table {
            ($($vectors:literal)*) => { [$(table!($vectors; 1 2 3 4 5 6 7 8)),*] };
            ($vectors:literal; $($rows:literal)*) => {
                [$(match $rows <= tallest(<D::Simd>::ISA, $vectors) && ($rows == 1 || !D::WIDENS) {
                    true => Some(sweep::<D, $rows, $vectors> as Microkernel),
                    false => None,
                }),*]
            };
        }
        // What a `const` block passes over is not compiled.
        Self(const { table!(1 2 3 4 5 6) })
    }

    /// Computes the sums of all of `sweep.rows`, in tiles of at most `height`, and prefetches `next` meanwhile.
    ///
    /// # Safety
    /// The sweep must meet the module's contract for all of its rows.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        [height, vectors]: [usize; 2],
        mut sweep: Sweep<'_>,
        next: &[u8],
    ) {
        /// More at once would wait for each other.
        const MOST_LINES: usize = 24;
        let (rows, sums) = (sweep.rows, sweep.sums);
        if !next.is_empty() {
            let turns = rows.len().div_ceil(height) * sweep.runs.len();
            sweep.ahead = (
                next.as_ptr(),
                next.len().div_ceil(LINE * turns).min(MOST_LINES),
            );
        }
        for (first, height, tiles) in partition::tiles(0..rows.len(), height) {
            let microkernel =
                self.0[vectors - 1][height - 1].expect("no tile is larger than the schedule's");
            (sweep.rows, sweep.sums) = (
                &rows[first..][..height * tiles],
                sums.wrapping_add(first * sweep.sums_stride),
            );
            // SAFETY: the caller vouches for these rows.
            unsafe { microkernel(&mut sweep) };
        }
    }
}

unsafe fn sweep<D: Dot, const ROWS: usize, const VECTORS: usize>(sweep: &mut Sweep<'_>) {
    // SAFETY: the contract covers the CPU, and each tile.
    unsafe {
        let simd = <D::Simd>::assume();
        simd.enter(
            #[inline(always)]
            || {
                for offsets in sweep.rows.as_chunks::<ROWS>().0 {
                    tile::<D, ROWS, VECTORS>(simd, sweep, offsets);
                }
            },
        );
    }
}

/// Computes one tile, and moves the sums and the prefetching on.
#[inline(always)]
unsafe fn tile<D: Dot, const ROWS: usize, const VECTORS: usize>(
    simd: D::Simd,
    sweep: &mut Sweep<'_>,
    offsets: &[usize; ROWS],
) {
    let lanes = <D::Simd>::LANES;
    let vector = lanes * if D::WIDENS { STEP / 2 } else { STEP };
    let (mut rows, mut columns) = ([ptr::null::<u8>(); ROWS], [ptr::null::<u8>(); VECTORS]);
    let mut sums = [[simd.splat_int(0); VECTORS]; ROWS];
    // SAFETY: these are the bias, the steps and the sums that the contract names.
    unsafe {
        for column in 0..VECTORS {
            columns[column] = sweep.weights.add(column * sweep.column_stride);
            let bias = simd.load_i32(sweep.bias.add(column * lanes));
            for row in 0..ROWS {
                (rows[row], sums[row][column]) = (sweep.input.add(offsets[row]), bias);
            }
        }
        // Two indices serve all rows and columns. Seeing through them, the compiler would step each pointer.
        let mut weights = 0;
        for &run in sweep.runs {
            for _ in 0..sweep.ahead.1 {
                prefetch_to_l2(sweep.ahead.0);
                sweep.ahead.0 = sweep.ahead.0.with_addr(opaque(sweep.ahead.0.addr() + LINE));
            }
            let (mut input, end) = (run, run + STEP * sweep.steps);
            if sweep.steps % 2 == 1 {
                step::<D, ROWS, VECTORS>(simd, (&rows, input), (&columns, weights), &mut sums);
                (input, weights) = (opaque(input + STEP), opaque(weights + vector));
            }
            while input != end {
                step::<D, ROWS, VECTORS>(simd, (&rows, input), (&columns, weights), &mut sums);
                step::<D, ROWS, VECTORS>(
                    simd,
                    (&rows, input + STEP),
                    (&columns, weights + vector),
                    &mut sums,
                );
                (input, weights) = (opaque(input + 2 * STEP), opaque(weights + 2 * vector));
            }
        }
        let (mut to, stride) = (sweep.sums, sweep.sums_stride);
        for row in 0..ROWS {
            for column in 0..VECTORS {
                simd.store_int(to.add(column * lanes), sums[row][column]);
            }
            to = to.wrapping_add(stride);
        }
        sweep.sums = to;
    }
}

/// One step, at an offset into each row and one into each column. Unoptimised builds keep it a call, and are quicker for it.
#[cfg_attr(not(debug_assertions), inline(always))]
unsafe fn step<D: Dot, const ROWS: usize, const VECTORS: usize>(
    simd: D::Simd,
    (rows, input): (&[*const u8; ROWS], usize),
    (columns, offset): (&[*const u8; VECTORS], usize),
    sums: &mut [[Lanes<D>; VECTORS]; ROWS],
) {
    // Of wide tiles in few registers, only the first column's weights get one. The others are operands in memory, which
    // are cheaper than loads.
    let kept = const {
        if (VECTORS >= 4 || ROWS * VECTORS == 12) && <D::Simd>::REGISTERS == 16 {
            (ROWS > 2) as usize
        } else {
            VECTORS
        }
    };
    // SAFETY: the step is one of a run's, so each column has a vector there, and each row four bytes.
    unsafe {
        let mut weights = [simd.splat_int(0); VECTORS];
        for row in 0..ROWS {
            let terms = simd.splat_int(rows[row].add(input).cast::<i32>().read_unaligned());
            for column in 0..VECTORS {
                if row == 0 || column >= kept {
                    let from = columns[column].add(offset);
                    weights[column] = match D::WIDENS {
                        true => simd.load_shorts(from, true),
                        false => simd.load_i32(from.cast()),
                    };
                }
                sums[row][column] = D::dot(simd, terms, weights[column], sums[row][column]);
            }
            // With no register to spare, a load that moved up would push a sum out.
            if const { <D::Simd>::REGISTERS == 16 || ROWS * VECTORS > 20 } {
                keep_order();
            }
        }
    }
}

//! Copies bytes between layouts.

use std::{ptr, slice};

use super::runs::Vouched;
use crate::elementwise::nest::{Block, OUTPUT};
use crate::simd::Simd;
use crate::transpose::{Matrix, PIECE, transpose};

/// The rows that are woven at once.
const WOVEN: usize = 16;

pub(super) fn copy<S: Simd>(simd: S, block: Vouched) {
    let block = block.block();
    let (rows, columns) = (block.rows, block.columns);
    let is_transposed = rows.strides[0] == 1 && columns.strides[0] > 1;
    let is_woven = is_transposed && rows.strides[OUTPUT] == columns.len && rows.len >= WOVEN;
    // SAFETY: each of these copies just the block, and gets one of the kind that it asks for.
    simd.enter(
        #[inline(always)]
        || unsafe {
            match columns.len {
                2 if is_woven => interleave::<2>(block),
                3 if is_woven => weave::<3>(block),
                4 if is_woven => weave::<4>(block),
                5.. if is_transposed && rows.len >= PIECE => transpose::<S, 1>(&Matrix {
                    from: block.starts[0],
                    from_step: columns.strides[0],
                    to: block.starts[OUTPUT].cast_mut(),
                    to_step: rows.strides[OUTPUT],
                    rows: columns.len,
                    columns: rows.len,
                }),
                _ => by_rows(block),
            }
        },
    );
}

/// # Safety
/// The block must be safe to compute.
#[inline(always)]
unsafe fn by_rows(
    &Block {
        starts,
        rows,
        columns,
    }: &Block<u8>,
) {
    for row in 0..rows.len {
        let [from, .., to] = rows.moved(starts, row);
        let to = to.cast_mut();
        // SAFETY: these are the row's elements.
        unsafe {
            match columns.strides[0] {
                _ if columns.len == 1 => *to = *from,
                0 => to.write_bytes(*from, columns.len),
                1 => ptr::copy_nonoverlapping(from, to, columns.len),
                stride => (0..columns.len).for_each(|at| *to.add(at) = *from.add(at * stride)),
            }
        }
    }
}

/// Weaves `N` runs into one in short pieces, as for a channel shuffle.
///
/// # Safety
/// Also, each of the `N` columns must be contiguous in the operand, and the [`WOVEN`] or more rows in the output.
#[inline(always)]
unsafe fn interleave<const N: usize>(
    &Block {
        starts,
        rows,
        columns,
    }: &Block<u8>,
) {
    for row in (0..rows.len).step_by(WOVEN) {
        let starts = rows.moved(starts, row.min(rows.len - WOVEN));
        // SAFETY: these rows are within the block.
        unsafe {
            let runs: [[u8; WOVEN]; N] =
                std::array::from_fn(|column| *columns.moved(starts, column)[0].cast());
            let woven = &mut *starts[OUTPUT].cast_mut().cast::<[[u8; N]; WOVEN]>();
            for (at, row) in woven.iter_mut().enumerate() {
                *row = std::array::from_fn(|column| runs[column][at]);
            }
        }
    }
}

/// The same for the colours of an image. The compiler finds the shuffles for three or four runs only in one long loop.
///
/// # Safety
/// As for [`interleave`].
#[inline(always)]
unsafe fn weave<const N: usize>(block: &Block<u8>) {
    let (starts, len) = (block.starts, block.rows.len);
    // SAFETY: these are the block's columns and its output.
    let (runs, woven) = unsafe {
        let run = |column| slice::from_raw_parts(block.columns.moved(starts, column)[0], len);
        let woven = starts[OUTPUT].cast_mut().cast::<[u8; N]>();
        (
            std::array::from_fn::<_, N, _>(run),
            slice::from_raw_parts_mut(woven, len),
        )
    };
    for at in 0..len {
        for column in 0..N {
            woven[at][column] = runs[column][at];
        }
    }
}

//! Copies bytes between layouts.

use std::ptr;

use super::runs::Vouched;
use crate::elementwise::nest::{Block, OUTPUT};
use crate::simd::Simd;

/// The side of a square that is transposed in words.
const SQUARE: usize = 8;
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
                3 if is_woven => interleave::<3>(block),
                4 if is_woven => interleave::<4>(block),
                SQUARE.. if is_transposed && rows.len >= SQUARE => transpose(block),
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

/// Weaves `N` runs into one, as for the colours of an image or a channel shuffle.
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

/// # Safety
/// Also, the columns must be contiguous in the operand, and the block must hold a square.
#[inline(always)]
unsafe fn transpose(
    &Block {
        starts,
        rows,
        columns,
    }: &Block<u8>,
) {
    /// The lines of so many columns stay in the first cache until all of their elements are used.
    const STRIP: usize = 64;
    for strip in (0..columns.len).step_by(STRIP) {
        for row in (0..rows.len).step_by(SQUARE) {
            let starts = rows.moved(starts, row.min(rows.len - SQUARE));
            for column in (strip..columns.len.min(strip + STRIP)).step_by(SQUARE) {
                let starts = columns.moved(starts, column.min(columns.len - SQUARE));
                // SAFETY: the last squares overlap their neighbours, so each is within the block.
                unsafe {
                    let word = |at| u64::from_le_bytes(*columns.moved(starts, at)[0].cast());
                    for (at, word) in transposed(std::array::from_fn(word))
                        .into_iter()
                        .enumerate()
                    {
                        *rows.moved(starts, at)[OUTPUT].cast_mut().cast() = word.to_le_bytes();
                    }
                }
            }
        }
    }
}

/// Swaps the quarters off the diagonal, then those of each quarter, and so on.
#[inline(always)]
fn transposed(mut words: [u64; SQUARE]) -> [u64; SQUARE] {
    for (side, low) in [
        (4, 0xffff_ffff),
        (2, 0xffff_0000_ffff),
        (1, 0xff_00ff_00ff_00ff),
    ] {
        for at in 0..SQUARE {
            if at & side == 0 {
                let change = (words[at] >> (8 * side) ^ words[at + side]) & low;
                words[at] ^= change << (8 * side);
                words[at + side] ^= change;
            }
        }
    }
    words
}

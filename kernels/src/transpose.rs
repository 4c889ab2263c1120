//! Transposes matrices of bytes or floats, which takes a tensor's channels from first to last, or back.
//!
//! A step reads 16 bytes from each of as many rows as a vector has elements. The loads put them in
//! place across the vector, so that only the cheap shuffles within 16 bytes are left.

use std::mem::MaybeUninit;
use std::ptr;

use crate::buffer::LINE;
use crate::simd::{MAX_LANES, Simd, opaque, prefetch, unroll};

/// The bytes that a step reads from each row.
pub(crate) const PIECE: usize = 16;
/// So many bytes of each row at a time leave the copy's lines in the first cache until they are full.
const BLOCK: usize = 256;
/// The bytes of a common first cache.
const FIRST_CACHE: usize = 32 << 10;
/// The most bytes that are prefetched: the rows of the next vector, where they follow each other.
const MOST_AHEAD: usize = 16 << 10;

/// A matrix of elements, and the place of its copy. Steps are the bytes from one row to the next.
#[derive(Clone, Copy)]
pub(crate) struct Matrix {
    pub(crate) from: *const u8,
    pub(crate) from_step: usize,
    pub(crate) to: *mut u8,
    pub(crate) to_step: usize,
    /// Those of `from`, as are the columns.
    pub(crate) rows: usize,
    pub(crate) columns: usize,
}

/// # Safety
/// The CPU must have the instruction set. The matrix must be readable, and its copy writable, apart
/// from it and this thread's alone. Nothing between their rows is touched.
pub(crate) type MatrixCopy = unsafe fn(&Matrix);

/// A [`MatrixCopy`] whose rows are the columns of the matrix, for elements of `SIZE` bytes: 1 or 4.
pub(crate) unsafe fn transpose<S: Simd, const SIZE: usize>(matrix: &Matrix) {
    // SAFETY: the caller keeps the contract, and each form gets the extents that it needs.
    unsafe {
        let simd = S::assume();
        if matrix.columns < PIECE / SIZE {
            one_by_one::<SIZE>(*matrix);
        } else if matrix.rows < 4 * S::LANES / SIZE {
            few_rows::<S, SIZE>(simd, *matrix);
        } else if SIZE == 1
            && matrix
                .from_step
                .is_multiple_of(2 * FIRST_CACHE / (4 * S::LANES))
        {
            crowded_rows::<S, SIZE>(simd, *matrix);
        } else {
            many_rows::<S, SIZE>(simd, *matrix);
        }
    }
}

/// As [`many_rows`], where the rows of a step would evict each other's lines before those are used up.
/// So a block of each is copied first, which reads its lines whole.
unsafe fn crowded_rows<S: Simd, const SIZE: usize>(simd: S, matrix: Matrix) {
    const STEP: usize = BLOCK + LINE;
    let (height, width) = (4 * S::LANES / SIZE, matrix.columns.min(BLOCK / SIZE));
    let mut copy = MaybeUninit::<[[u8; STEP]; 4 * MAX_LANES]>::uninit();
    let copy = copy.as_mut_ptr().cast::<u8>();
    for next_column in (0..matrix.columns).step_by(width) {
        // The last block is short, but has at least a piece.
        let column = next_column.min(matrix.columns - PIECE / SIZE);
        let columns = width.min(matrix.columns - column);
        for row in (0..matrix.rows)
            .step_by(height)
            .map(|row| row.min(matrix.rows - height))
        {
            // SAFETY: these rows and columns are within the matrix. The copy holds them, and no more of it is read.
            unsafe {
                for i in 0..height {
                    let from = matrix
                        .from
                        .add((row + i) * matrix.from_step + column * SIZE);
                    ptr::copy_nonoverlapping(from, copy.add(i * STEP), columns * SIZE);
                }
                let block = Matrix {
                    from: copy,
                    from_step: STEP,
                    to: matrix.to.add(column * matrix.to_step + row * SIZE),
                    to_step: matrix.to_step,
                    rows: height,
                    columns,
                };
                many_rows::<S, SIZE>(simd, block);
            }
        }
    }
}

/// Needs a piece of columns, and a vector of rows. The last step along either overlaps its neighbour.
unsafe fn many_rows<S: Simd, const SIZE: usize>(simd: S, matrix: Matrix) {
    let (height, width) = (4 * S::LANES / SIZE, PIECE / SIZE);
    let (from_step, to_step) = (matrix.from_step, matrix.to_step);
    simd.enter(
        #[inline(always)]
        move || {
            // The CPU's own prefetcher can't follow short rows that are read side by side.
            let prefetches = from_step == matrix.columns * SIZE
                && (4 * LINE..=MOST_AHEAD / height).contains(&from_step);
            let mut left = 0;
            while left < matrix.columns {
                let right = matrix.columns.min(left + BLOCK / SIZE);
                let mut next_row = 0;
                while next_row < matrix.rows {
                    let (row, mut next) = (next_row.min(matrix.rows - height), left);
                    while next < right {
                        let column = next.min(matrix.columns - width);
                        let mut from = matrix.from.wrapping_add(row * from_step + column * SIZE);
                        let mut to = matrix.to.wrapping_add(column * to_step + row * SIZE);
                        if prefetches {
                            let ahead = matrix
                                .from
                                .wrapping_add((row + height) * from_step + column * SIZE * height);
                            unroll!(4 * S::LANES / SIZE * PIECE / LINE, |line| prefetch(
                                ahead.wrapping_add(line * LINE)
                            ));
                        }
                        // SAFETY: these rows and columns are within the matrix.
                        unsafe {
                            let columns = step::<S, SIZE>(
                                #[inline(always)]
                                |_| {
                                    let x = simd
                                        .load_pieces(|piece| from.add(piece * width * from_step));
                                    from =
                                        from.with_addr(opaque(from.addr().wrapping_add(from_step)));
                                    x
                                },
                                simd,
                            );
                            unroll!(PIECE / SIZE, |i| {
                                simd.store_bytes(to, columns[i]);
                                to = to.with_addr(opaque(to.addr().wrapping_add(to_step)));
                            });
                        }
                        next += width;
                    }
                    next_row += height;
                }
                left = right;
            }
        },
    );
}

/// Needs a piece of columns. The last row stands in for those that a vector lacks.
unsafe fn few_rows<S: Simd, const SIZE: usize>(simd: S, matrix: Matrix) {
    let (width, row_bytes) = (PIECE / SIZE, matrix.rows * SIZE);
    let mut offsets = [0; 4 * MAX_LANES];
    for (row, offset) in offsets[..4 * S::LANES / SIZE].iter_mut().enumerate() {
        *offset = row.min(matrix.rows - 1) * matrix.from_step;
    }
    let touch = matrix.to_step == row_bytes;
    simd.enter(
        #[inline(always)]
        move || {
            let mut buffer = [0u8; PIECE * 4 * MAX_LANES];
            for next in (0..matrix.columns).step_by(width) {
                let column = next.min(matrix.columns - width);
                let to = matrix.to.wrapping_add(column * matrix.to_step);
                // Where the copy's rows touch, a vector may spill into those that are written after it.
                let spills =
                    touch && (matrix.columns - column - width + 1) * row_bytes >= 4 * S::LANES;
                let packed = if spills { to } else { buffer.as_mut_ptr() };
                // SAFETY: the offsets are those of rows, and the columns are within the matrix. Each vector
                // ends within the copy or within the buffer, as a row is shorter than a vector.
                unsafe {
                    let from = matrix.from.add(column * SIZE);
                    let columns = step::<S, SIZE>(
                        #[inline(always)]
                        |i| simd.load_pieces(|piece| from.add(offsets[piece * width + i])),
                        simd,
                    );
                    unroll!(PIECE / SIZE, |i| simd
                        .store_bytes(packed.add(i * row_bytes), columns[i]));
                    if !touch {
                        for i in 0..width {
                            ptr::copy_nonoverlapping(
                                packed.add(i * row_bytes),
                                to.add(i * matrix.to_step),
                                row_bytes,
                            );
                        }
                    } else if !spills {
                        ptr::copy_nonoverlapping(packed, to, width * row_bytes);
                    }
                }
            }
        },
    );
}

unsafe fn one_by_one<const SIZE: usize>(matrix: Matrix) {
    for column in 0..matrix.columns {
        for row in 0..matrix.rows {
            // SAFETY: the element is within the matrix.
            unsafe {
                let from = matrix.from.add(row * matrix.from_step + column * SIZE);
                ptr::copy_nonoverlapping(
                    from,
                    matrix.to.add(column * matrix.to_step + row * SIZE),
                    SIZE,
                );
            }
        }
    }
}

/// Loads as many vectors as a piece has elements, in order, and transposes each square of pieces.
#[inline(always)]
fn step<S: Simd, const SIZE: usize>(mut load: impl FnMut(usize) -> S::B, simd: S) -> [S::B; PIECE] {
    let mut vectors = [simd.splat_byte(0); PIECE];
    unroll!(PIECE / SIZE, |i| vectors[i] = load(i));
    // Each perfect shuffle rotates the bits of an element's row and column by one.
    unroll!((PIECE / SIZE).ilog2(), |_round| {
        let old = vectors;
        unroll!(PIECE / SIZE / 2, |i| [vectors[2 * i], vectors[2 * i + 1]] =
            simd.zip(old[i], old[i + PIECE / SIZE / 2], SIZE));
    });
    vectors
}

#[cfg(test)]
mod tests {
    use kerntune_space::Isa;

    use super::*;
    use crate::simd::{Portable, WithSimd, dispatch};

    struct EveryShape;

    impl WithSimd for EveryShape {
        type Output = ();

        fn call<S: Simd>(self, _: S) {
            let extents = [1, 3, 4, 7, 8, 15, 16, 17, 33, 64, 70];
            for (size, copy) in [(1, transpose::<S, 1> as MatrixCopy), (4, transpose::<S, 4>)] {
                let shapes = extents
                    .iter()
                    .flat_map(|&rows| extents.map(|columns| (rows, columns)));
                for ((rows, columns), gap) in shapes
                    .chain([(65, 259)])
                    .flat_map(|shape| [(shape, 0), (shape, size)])
                    .chain(
                        [((65, 259), 4096 - 259), ((64, 17), 4096 - 17)]
                            .into_iter()
                            .filter(|_| size == 1),
                    )
                {
                    let (from_step, to_step) = (columns * size + gap, rows * size + gap);
                    let from: Vec<u8> = (0..rows * from_step).map(|i| (i % 251) as u8).collect();
                    let mut found = vec![255; columns * to_step + 64];
                    let mut right = found.clone();
                    for (row, byte) in
                        (0..rows).flat_map(|row| (0..columns * size).map(move |byte| (row, byte)))
                    {
                        right[byte / size * to_step + row * size + byte % size] =
                            from[row * from_step + byte];
                    }
                    let matrix = Matrix {
                        from: from.as_ptr(),
                        from_step,
                        to: found.as_mut_ptr(),
                        to_step,
                        rows,
                        columns,
                    };
                    // SAFETY: the vectors hold the matrix and its copy, and `S` came as proof of the CPU.
                    unsafe { copy(&matrix) };
                    assert!(
                        found == right,
                        "{rows}x{columns} of {size} bytes on {}",
                        S::ISA
                    );
                }
            }
        }
    }

    #[test]
    fn a_transposition_writes_its_rows_and_nothing_else() {
        for isa in Isa::available() {
            dispatch(isa, EveryShape).unwrap();
        }
        EveryShape.call(Portable::<16>);
    }
}

//! The two innermost loops of an elementwise step.

use std::slice;

use super::nest::{Block, OUTPUT};
use crate::simd::{MAX_LANES, Simd, unroll};

/// What becomes of the operands a, b and c.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Combine {
    /// a.
    Copy,
    /// a + b.
    Add,
    /// a − b.
    Sub,
    /// a · b.
    Mul,
    /// a / b.
    Div,
    /// a · b + c.
    MulAdd,
    /// a where that is positive, and a · b elsewhere.
    Prelu,
}

impl Combine {
    pub(super) fn operands(self) -> usize {
        match self {
            Self::Copy => 1,
            Self::Add | Self::Sub | Self::Mul | Self::Div | Self::Prelu => 2,
            Self::MulAdd => 3,
        }
    }
}

/// # Safety
/// Each operand must hold the block, and so must the output, where no other thread may use it.
pub(super) type BlockLoop = unsafe fn(&Block);

pub(super) fn of<S: Simd>(_: S, combine: Combine) -> BlockLoop {
    macro_rules! each {
        (|$simd:ident, [$($operand:ident),*]| $result:expr) => {
            // SAFETY: `of` had proof of the CPU, and the caller vouches for the block.
            |block| unsafe {
                let $simd = S::assume();
                $simd.enter(
                    #[inline(always)]
                    || each_vector($simd, block, #[inline(always)] |[$($operand),*]| $result),
                )
            }
        };
    }
    match combine {
        Combine::Copy => copy::<S>,
        Combine::Add => each!(|simd, [a, b]| simd.add(a, b)),
        Combine::Sub => each!(|simd, [a, b]| simd.sub(a, b)),
        Combine::Mul => each!(|simd, [a, b]| simd.mul(a, b)),
        Combine::Div => each!(|simd, [a, b]| simd.div(a, b)),
        Combine::MulAdd => each!(|simd, [a, b, c]| simd.mul_add(a, b, c)),
        Combine::Prelu => each!(|simd, [a, b]| {
            let (zero, most) = (simd.splat(0.0), simd.splat(f32::INFINITY));
            let negative = simd.clamp(a, simd.sub(zero, most), zero);
            simd.mul_add(negative, b, simd.clamp(a, zero, most))
        }),
    }
}

#[inline(always)]
unsafe fn each_vector<S: Simd, const N: usize>(
    simd: S,
    &Block {
        starts,
        rows,
        columns,
    }: &Block,
    combine: impl Fn([S::F; N]) -> S::F,
) {
    let is_plain = columns.strides[..N].iter().all(|&stride| stride <= 1);
    let whole = if is_plain {
        columns.len / S::LANES * S::LANES
    } else {
        0
    };
    let mut operands = [simd.splat(0.0); N];
    for row in 0..rows.len {
        let starts = rows.moved(starts, row);
        let output = starts[OUTPUT].cast_mut();
        // SAFETY: these vectors, and then the lanes that are left, are within the row.
        unsafe {
            for at in (0..whole).step_by(S::LANES) {
                unroll!(N, |i| operands[i] = match columns.strides[i] {
                    0 => simd.splat(*starts[i]),
                    _ => simd.load_f32(starts[i].add(at)),
                });
                simd.store_f32(output.add(at), combine(operands));
            }
            for at in (whole..columns.len).step_by(S::LANES) {
                let lanes = S::LANES.min(columns.len - at);
                unroll!(N, |i| operands[i] = gather(
                    simd,
                    starts[i].add(at * columns.strides[i]),
                    columns.strides[i],
                    lanes
                ));
                simd.store_first(output.add(at), combine(operands), lanes);
            }
        }
    }
}

/// # Safety
/// So many elements at this stride must be there to read.
#[inline(always)]
unsafe fn gather<S: Simd>(simd: S, from: *const f32, stride: usize, lanes: usize) -> S::F {
    // SAFETY: the caller vouches for the elements.
    unsafe {
        match stride {
            0 => simd.splat(*from),
            1 => simd.load_first(from, lanes),
            _ => {
                let mut elements = [0f32; MAX_LANES];
                for (lane, element) in elements[..lanes].iter_mut().enumerate() {
                    *element = *from.add(lane * stride);
                }
                simd.read(&elements)
            }
        }
    }
}

unsafe fn copy<S: Simd>(block: &Block) {
    let Block {
        starts,
        rows,
        columns,
    } = *block;
    // SAFETY: `of` had proof of the CPU, and each of these copies just the block.
    unsafe {
        let simd = S::assume();
        simd.enter(
            #[inline(always)]
            || {
                let is_transposed = rows.strides[0] == 1 && columns.strides[0] > 1;
                let is_woven = is_transposed && rows.strides[OUTPUT] == columns.len;
                match columns.len {
                    1 => {
                        for row in 0..rows.len {
                            let starts = rows.moved(starts, row);
                            *starts[OUTPUT].cast_mut() = *starts[0];
                        }
                    }
                    2 if is_woven => interleave::<2>(block),
                    3 if is_woven => interleave::<3>(block),
                    4 if is_woven => interleave::<4>(block),
                    _ if is_transposed => transpose(simd, block),
                    _ => each_vector(
                        simd,
                        block,
                        #[inline(always)]
                        |[a]| a,
                    ),
                }
            },
        );
    }
}

/// Weaves `N` contiguous runs into one, as for the colours of an image or a channel shuffle.
#[inline(always)]
unsafe fn interleave<const N: usize>(
    &Block {
        starts,
        rows,
        columns,
    }: &Block,
) {
    /// Its arguments tell the compiler that the output overlaps nothing, so it vectorises the loop.
    #[inline(always)]
    fn weave<const N: usize>(from: [&[f32]; N], to: &mut [[f32; N]]) {
        let from = from.map(|run| &run[..to.len()]);
        for (row, to) in to.iter_mut().enumerate() {
            *to = std::array::from_fn(|column| from[column][row]);
        }
    }
    // SAFETY: each column is contiguous in the operand, and the whole block is in the output.
    unsafe {
        let run = |column| slice::from_raw_parts(columns.moved(starts, column)[0], rows.len);
        let to = slice::from_raw_parts_mut(starts[OUTPUT].cast_mut().cast(), rows.len);
        weave::<N>(std::array::from_fn(run), to);
    }
}

/// Copies a block whose columns are contiguous in the operand, a square of vectors at a time.
#[inline(always)]
unsafe fn transpose<S: Simd>(
    simd: S,
    &Block {
        starts,
        rows,
        columns,
    }: &Block,
) {
    /// The lines of so many columns stay in the first cache until all of their elements are used.
    const STRIP: usize = 64;
    let mut square = [simd.splat(0.0); MAX_LANES];
    // The last square overlaps its neighbour, so that only a tensor narrower than a vector has part of one.
    let (height, width) = (S::LANES.min(rows.len), S::LANES.min(columns.len));
    for strip in (0..columns.len).step_by(STRIP) {
        for row in (0..rows.len).step_by(S::LANES) {
            let starts = rows.moved(starts, row.min(rows.len - height));
            for column in (strip..columns.len.min(strip + STRIP)).step_by(S::LANES) {
                let [from, .., to] = columns.moved(starts, column.min(columns.len - width));
                let from = |column: usize| from.wrapping_add(column * columns.strides[0]);
                let to = |row: usize| to.wrapping_add(row * rows.strides[OUTPUT]).cast_mut();
                // SAFETY: the square is cut to the block.
                unsafe {
                    if height == S::LANES && width == S::LANES {
                        unroll!(S::LANES, |i| square[i] = simd.load_f32(from(i)));
                        simd.transpose(&mut square);
                        unroll!(S::LANES, |i| simd.store_f32(to(i), square[i]));
                    } else {
                        for (i, vector) in square[..width].iter_mut().enumerate() {
                            *vector = simd.load_first(from(i), height);
                        }
                        simd.transpose(&mut square);
                        for (i, &vector) in square[..height].iter().enumerate() {
                            simd.store_first(to(i), vector, width);
                        }
                    }
                }
            }
        }
    }
}

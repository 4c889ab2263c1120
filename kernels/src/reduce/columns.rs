//! Folds along a strided axis: each column becomes one value, and no lanes are crossed.

use std::hint::black_box;

use super::fold::Fold;
use super::folder::{Folder, Steps, get, put};
use crate::Element;
use crate::simd::{Simd, unroll};

/// Matrices of `rows.count` by `width` elements, one for each of `groups`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Columns {
    pub(super) start: usize,
    pub(super) groups: Steps,
    pub(super) rows: Steps,
    pub(super) width: usize,
    /// The sweeps across the columns. Sweep `p` folds rows `p`, `p + passes` and so on in registers,
    /// so each of its rows is a stream that the next sweep continues.
    pub(super) passes: usize,
    /// The most vectors of columns in registers.
    pub(super) tile: usize,
    /// Whether the results start afresh, or go on from what they hold.
    pub(super) fresh: bool,
}

pub(super) trait ColumnKernel: Send + Sync {
    /// Folds each column into `results`, group after group. They need a vector of slack.
    fn fold(&self, input: &[u8], columns: Columns, results: &mut [f32]);
}

impl<S: Simd, E: Element, F: Fold> ColumnKernel for Folder<S, E, F> {
    fn fold(&self, input: &[u8], columns: Columns, results: &mut [f32]) {
        let (
            input,
            Columns {
                groups,
                rows,
                width,
                passes,
                tile,
                ..
            },
        ) = (bytemuck::cast_slice(input), columns);
        let (least, longer) = (rows.count / passes, rows.count % passes);
        let vectors = width.div_ceil(S::LANES);
        // Where one tile covers a matrix, the loop over the groups is the tile's own.
        let together = if passes == 1 && vectors <= 4 {
            groups.count
        } else {
            1
        };
        for group in (0..groups.count).step_by(together) {
            for pass in 0..passes {
                let steps = Steps {
                    count: least + usize::from(pass < longer),
                    stride: passes * rows.stride,
                };
                let (start, fresh) = (
                    columns.start + group * groups.stride + pass * rows.stride,
                    columns.fresh && pass == 0,
                );
                let mut done = 0;
                while done < width {
                    let left = width - done;
                    let size = if left > (tile - 1) * S::LANES {
                        tile
                    } else {
                        left.div_ceil(S::LANES).min(4)
                    };
                    let covered = left.min(size * S::LANES);
                    let tiles = match together {
                        1 => Steps {
                            count: (left >> (tile * S::LANES).ilog2()).max(1),
                            stride: covered,
                        },
                        _ => groups,
                    };
                    let fold_tiles = match size {
                        1 => fold_tiles::<S, E, F, 1>,
                        2 => fold_tiles::<S, E, F, 2>,
                        3 => fold_tiles::<S, E, F, 3>,
                        4 => fold_tiles::<S, E, F, 4>,
                        _ => fold_tiles::<S, E, F, 8>,
                    };
                    fold_tiles(
                        *self,
                        input,
                        Run {
                            start: start + done,
                            tiles,
                            steps,
                            covered,
                            fresh,
                        },
                        &mut results[group * width + done..],
                    );
                    done += tiles.count * covered;
                }
            }
        }
    }
}

/// Tiles whose results follow one another.
#[derive(Clone, Copy)]
struct Run {
    start: usize,
    tiles: Steps,
    steps: Steps,
    /// The columns of each tile, which reach into its last vector.
    covered: usize,
    fresh: bool,
}

#[inline(never)]
fn fold_tiles<S: Simd, E: Element, F: Fold, const T: usize>(
    folder: Folder<S, E, F>,
    input: &[E],
    run: Run,
    results: &mut [f32],
) {
    let (simd, steps, covered) = (folder.simd, run.steps, run.covered);
    let reach = (steps.count - 1) * steps.stride + T * S::LANES;
    simd.enter(
        #[inline(always)]
        move || {
            let last_lanes = folder.lanes_below(covered - (T - 1) * S::LANES);
            for index in 0..run.tiles.count {
                let (start, mut tile) =
                    (run.start + index * run.tiles.stride, [folder.identity(); T]);
                if start + reach <= input.len() {
                    let from = black_box(input.as_ptr().wrapping_add(start));
                    // SAFETY: the last row's vectors end within the input.
                    unsafe {
                        if const { !E::DTYPE.is_float() && T == 4 } {
                            tile.copy_from_slice(
                                folder.sweep_bytes::<1>(from, 0, steps).as_flattened(),
                            );
                        } else if const { !E::DTYPE.is_float() && T == 8 } {
                            tile.copy_from_slice(
                                folder
                                    .sweep_bytes::<2>(from, 4 * S::LANES, steps)
                                    .as_flattened(),
                            );
                        } else {
                            folder.sweep(&mut tile, from, S::LANES, steps);
                        }
                    }
                } else {
                    unroll!(T, |i| tile[i] =
                        fold_at_end(folder, input, start + i * S::LANES, steps));
                }
                // The lanes past `covered` land on the next tile's results, which a fresh sweep has yet to write.
                let results = &mut results[index * covered..][..T * S::LANES];
                if !run.fresh {
                    tile[T - 1] = folder.keep(last_lanes, tile[T - 1]);
                    unroll!(T, |i| tile[i] =
                        folder.combine(get(simd, results, i * S::LANES), tile[i]));
                }
                unroll!(T, |i| put(simd, results, i * S::LANES, tile[i]));
            }
        },
    );
}

/// One vector of columns, whose last rows may reach past the end of the input.
#[cold]
#[inline(never)]
fn fold_at_end<S: Simd, E: Element, F: Fold>(
    folder: Folder<S, E, F>,
    input: &[E],
    start: usize,
    steps: Steps,
) -> S::F {
    folder.simd.enter(
        #[inline(always)]
        move || {
            let mut x = folder.identity();
            for step in 0..steps.count {
                x = folder.combine(x, folder.read(input, start + step * steps.stride));
            }
            x
        },
    )
}

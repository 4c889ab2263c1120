//! Pools rows in one pass: two vectors of columns are folded down the window's rows, and then each of its
//! columns is picked from them by a permutation. Offsets and steps count elements.

use std::marker::PhantomData;

use kerntune_space::Dtype;

use super::{Blocks, Patch};
use crate::Element;
use crate::simd::{MAX_LANES, Simd};
use crate::window::driver::{Block, Stage};

/// A value for each lane.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[repr(align(64))]
pub(super) struct Lanes(pub(super) [i32; MAX_LANES]);

/// The input rows of one row of outputs.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) offset: usize,
    /// At least one.
    pub(super) taps: usize,
    pub(super) divisor: f32,
}

/// One vector of a row's outputs.
#[derive(Clone, Copy)]
pub(super) struct Group {
    /// Within a row of the input, and of the block.
    pub(super) input: usize,
    pub(super) output: usize,
    /// Where its table starts: the sources of each tap, then the mask of each, then the divisors.
    pub(super) table: usize,
    /// Whether any mask leaves a tap out.
    pub(super) padded: bool,
}

pub(super) struct Picker {
    pub(super) rows: Vec<Row>,
    /// By block of columns.
    pub(super) groups: Vec<Vec<Group>>,
    pub(super) tables: Vec<Lanes>,
    /// The window's columns, and the step between its rows.
    pub(super) taps: usize,
    pub(super) tap_step: usize,
    pub(super) plane_step: usize,
    pub(super) blocks: Blocks,
}

impl Picker {
    pub(super) fn stage<S: Simd, E: Element, const MAX: bool>(self, simd: S) -> Box<dyn Stage> {
        let mut groups = self.groups.iter().flatten();
        assert!(groups.all(|group| group.table + 2 * self.taps < self.tables.len()));
        let reach = |groups: &Vec<Group>| {
            groups
                .iter()
                .map(|group| group.input + 2 * S::LANES)
                .max()
                .unwrap_or(0)
        };
        Box::new(Typed::<S, E, MAX> {
            simd,
            reaches: self.groups.iter().map(reach).collect(),
            picker: self,
            element: PhantomData,
        })
    }
}

struct Typed<S, E, const MAX: bool> {
    simd: S,
    picker: Picker,
    /// How far into a row each block of columns reads.
    reaches: Vec<usize>,
    element: PhantomData<E>,
}

impl<S: Simd, E: Element, const MAX: bool> Stage for Typed<S, E, MAX> {
    unsafe fn run(&self, input: &[u8], output: *mut u8, _: &mut [u8], block: Block) {
        let (
            simd,
            picker,
            Block {
                spatial: [_, h, w],
                channels: c,
            },
        ) = (self.simd, &self.picker, block);
        let (rows, groups) = (
            &picker.rows[picker.blocks.rows[h].clone()],
            &picker.groups[w][..],
        );
        let (input, reach) = (bytemuck::cast_slice::<u8, E>(input), self.reaches[w]);
        let pooler = RowPooler::<S, MAX> {
            simd,
            groups,
            tables: picker.tables.as_ptr(),
            tap_step: picker.tap_step,
        };
        simd.enter(
            #[inline(always)]
            move || {
                for plane in picker.blocks.planes[c].clone() {
                    let input = &input[plane * picker.plane_step..];
                    let mut patch = picker.blocks.patch::<E>(output, plane, block);
                    for &Row {
                        offset,
                        taps,
                        divisor,
                    } in rows
                    {
                        // SAFETY: the block is this thread's. The plain loads run only where the furthest is within `input`.
                        unsafe {
                            if offset + (taps - 1) * pooler.tap_step + reach > input.len() {
                                pooler.near_the_end(
                                    &input[offset..],
                                    [taps, picker.taps],
                                    divisor,
                                    &patch,
                                );
                            } else {
                                let from = input.as_ptr().add(offset);
                                macro_rules! fold {
                                    ($taps:expr) => {
                                        pooler.fold(
                                            $taps,
                                            divisor,
                                            &patch,
                                            #[inline(always)]
                                            |at| simd.load(from.add(at)),
                                        )
                                    };
                                }
                                // Constants leave no loops over the usual windows.
                                match [taps, picker.taps] {
                                    [2, 2] if const { matches!(E::DTYPE, Dtype::F32) } => {
                                        fold!([2, 2])
                                    }
                                    [3, 3] => fold!([3, 3]),
                                    taps => fold!(taps),
                                }
                            }
                        }
                        patch.next_row();
                    }
                }
            },
        );
    }
}

/// What all rows of a block share.
#[derive(Clone, Copy)]
struct RowPooler<'a, S, const MAX: bool> {
    simd: S,
    groups: &'a [Group],
    tables: *const Lanes,
    tap_step: usize,
}

impl<S: Simd, const MAX: bool> RowPooler<'_, S, MAX> {
    /// # Safety
    /// The patch must be valid and this thread's alone.
    #[inline(always)]
    unsafe fn fold<E: Element>(
        self,
        [rows, columns]: [usize; 2],
        divisor: f32,
        patch: &Patch<E>,
        load: impl Fn(usize) -> S::F,
    ) {
        let simd = self.simd;
        for group in self.groups {
            let mut at = group.input;
            let (mut low, mut high) = (load(at), load(at + S::LANES));
            for _ in 1..rows {
                at += self.tap_step;
                (low, high) = (
                    self.step(low, load(at)),
                    self.step(high, load(at + S::LANES)),
                );
            }
            // SAFETY: `stage` checked each group's table, and a group starts within a row of the caller's patch.
            unsafe {
                let table = self.tables.add(group.table);
                let mut result = simd.pick(low, high, simd.load_i32(table.cast()));
                for tap in 1..columns {
                    let mut x = simd.pick(low, high, simd.load_i32(table.add(tap).cast()));
                    if !MAX && group.padded {
                        x = simd.select(
                            simd.load_i32(table.add(columns + tap).cast()),
                            x,
                            simd.splat(0.0),
                        );
                    }
                    result = self.step(result, x);
                }
                if !MAX {
                    let by = simd.mul(
                        simd.splat(divisor),
                        simd.load_f32(table.add(2 * columns).cast()),
                    );
                    // Bytes are rounded next, so a tie must stay a tie.
                    result = if const { E::DTYPE.is_float() } {
                        simd.mul(result, by)
                    } else {
                        simd.div(result, by)
                    };
                }
                patch.put(simd, group.output, result);
            }
        }
    }

    /// A [`fold`](Self::fold) whose vectors may reach past the end of the input.
    #[cold]
    #[inline(never)]
    unsafe fn near_the_end<E: Element>(
        self,
        from: &[E],
        taps: [usize; 2],
        divisor: f32,
        patch: &Patch<E>,
    ) {
        // SAFETY: the patch is the caller's, and these loads are checked.
        self.simd.enter(
            #[inline(always)]
            || unsafe {
                self.fold(
                    taps,
                    divisor,
                    patch,
                    #[inline(always)]
                    |at| self.simd.read(from.get(at..).unwrap_or_default()),
                )
            },
        );
    }

    #[inline(always)]
    fn step(self, so_far: S::F, x: S::F) -> S::F {
        if MAX {
            self.simd.max(x, so_far)
        } else {
            self.simd.add(so_far, x)
        }
    }
}

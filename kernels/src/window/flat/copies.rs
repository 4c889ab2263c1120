//! Copies a convolution's rows between the tensors and scratch memory. Offsets and steps count elements.

use std::marker::PhantomData;
use std::ops::Range;

use super::Blocks;
use crate::Element;
use crate::simd::{MAX_LANES, Simd};
use crate::window::driver::{Block, Stage};
use crate::window::pointer::opaque_index;

/// Rows of planes in scratch memory. Each extent is whole vectors.
#[derive(Clone, Copy)]
pub(super) struct PaddedPlanes {
    /// Before the first row of each plane.
    pub(super) front: usize,
    pub(super) row: usize,
    pub(super) plane: usize,
}

/// The way in, which surrounds each row with its padding.
pub(super) struct Inward {
    /// By block, as are the next two: where each plane starts.
    pub(super) planes: Vec<Vec<usize>>,
    pub(super) rows: Vec<Range<usize>>,
    pub(super) columns: Vec<Range<usize>>,
    pub(super) row_step: usize,
    pub(super) padded: PaddedPlanes,
    pub(super) padding: f32,
}

/// The way out, which drops the lanes that hold no output.
pub(super) struct Outward {
    /// The byte at which the planes start.
    pub(super) at: usize,
    pub(super) padded: PaddedPlanes,
    /// The lanes that hold outputs, where they are not the first ones, and how many there are.
    pub(super) lanes: Option<[i32; MAX_LANES]>,
    pub(super) kept: usize,
    pub(super) blocks: Blocks,
}

/// Makes the stages of one pair of types.
pub(super) fn stages<S: Simd, Stored: Element, Staged: Element>(
    simd: S,
    inward: Inward,
    outward: Option<Outward>,
) -> (Box<dyn Stage>, Option<Box<dyn Stage>>) {
    (
        Box::new(Typed::<_, S, Stored, Staged>(inward, simd, PhantomData)),
        outward.map(|outward| {
            Box::new(Typed::<_, S, Stored, Staged>(outward, simd, PhantomData)) as _
        }),
    )
}

struct Typed<Way, S, Stored, Staged>(Way, S, PhantomData<(Stored, Staged)>);

impl<S: Simd, Stored: Element, Staged: Element> Stage for Typed<Inward, S, Stored, Staged> {
    unsafe fn run(
        &self,
        input: &[u8],
        _: *mut u8,
        scratch: &mut [u8],
        Block {
            spatial: [_, h, w],
            channels: c,
        }: Block,
    ) {
        let Self(way, simd, _) = self;
        let (simd, planes, rows, padded, row_step) = (
            *simd,
            &way.planes[c],
            way.rows[h].len(),
            way.padded,
            way.row_step,
        );
        let (first, len) = (
            way.rows[h].start * row_step + way.columns[w].start,
            way.columns[w].len(),
        );
        let (whole, reach) = (len - len % S::LANES, len.next_multiple_of(S::LANES));
        assert!(reach <= padded.row && padded.front + rows * padded.row <= padded.plane);
        let input = bytemuck::cast_slice::<u8, Stored>(input);
        let scratch = bytemuck::cast_slice_mut::<u8, Staged>(scratch)
            [..planes.len() * padded.plane]
            .as_mut_ptr();
        simd.enter(
            #[inline(always)]
            move || {
                let (padding, inside) = (simd.splat(way.padding), simd.lanes_below(len - whole));
                for (index, plane) in planes.iter().enumerate() {
                    // SAFETY: the assertion covers each plane, and a slice of its own each row's whole vectors.
                    unsafe {
                        let mut to = scratch.add(index * padded.plane);
                        each_vector::<S>(
                            0..padded.front,
                            #[inline(always)]
                            |at| simd.store(to.add(at), padding),
                        );
                        to = to.add(padded.front);
                        for row in 0..rows {
                            let (from, rest) =
                                input[plane + first + row * row_step..].split_at(whole);
                            each_vector::<S>(
                                0..whole,
                                #[inline(always)]
                                |at| simd.store(to.add(at), simd.load(from.as_ptr().add(at))),
                            );
                            if whole < reach {
                                simd.store(
                                    to.add(whole),
                                    simd.select(inside, simd.read(rest), padding),
                                );
                            }
                            each_vector::<S>(
                                reach..padded.row,
                                #[inline(always)]
                                |at| simd.store(to.add(at), padding),
                            );
                            to = to.add(padded.row);
                        }
                    }
                }
            },
        );
    }
}

impl<S: Simd, Stored: Element, Staged: Element> Stage for Typed<Outward, S, Stored, Staged> {
    unsafe fn run(&self, _: &[u8], output: *mut u8, scratch: &mut [u8], block: Block) {
        let (
            Self(way, simd, _),
            Block {
                spatial: [_, h, w],
                channels: c,
            },
        ) = (self, block);
        let (simd, blocks, padded, kept) = (*simd, &way.blocks, way.padded, way.kept);
        let (rows, len) = (blocks.rows[h].len(), blocks.columns[w].len());
        let scratch = bytemuck::cast_slice::<u8, Staged>(&scratch[way.at..]);
        let vectors = len.div_ceil(kept);
        simd.enter(
            #[inline(always)]
            move || {
                let (permutes, lanes) = (
                    way.lanes.is_some(),
                    simd.indices(&way.lanes.unwrap_or_default()),
                );
                for (index, plane) in blocks.planes[c].clone().enumerate() {
                    let mut patch = blocks.patch::<Stored>(output, plane, block);
                    for row in 0..rows {
                        let from = &scratch[index * padded.plane + row * padded.row..]
                            [..vectors * S::LANES];
                        for (vector, from) in from.chunks_exact(S::LANES).enumerate() {
                            let x = simd.read(from);
                            // SAFETY: the block is this thread's, and this vector starts within its row.
                            unsafe {
                                patch.put(
                                    simd,
                                    vector * kept,
                                    if permutes { simd.permute(x, lanes) } else { x },
                                )
                            };
                        }
                        patch.next_row();
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn each_vector<S: Simd>(mut range: Range<usize>, mut visit: impl FnMut(usize)) {
    while range.start < range.end {
        visit(range.start);
        range.start = opaque_index(range.start + S::LANES);
    }
}

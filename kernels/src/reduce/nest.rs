//! The loops of a reduction, and how threads share them.

use std::ops::Range;

use kerntune_space::internal::op::Run;

/// One loop over the input.
#[derive(Clone, Copy, Debug)]
pub(super) struct Loop {
    pub(super) extent: usize,
    pub(super) reduced: bool,
    /// The step in the whole tensor.
    pub(super) stride: usize,
    /// The step in the reduced tensor.
    pub(super) kept_stride: usize,
}

impl Loop {
    /// Stands in for a loop that a shape lacks.
    pub(super) const ONCE: Self = Self {
        extent: 1,
        reduced: false,
        stride: 0,
        kept_stride: 0,
    };
}

/// A box within the input: loops that are kept and reduced in turn, outermost first.
#[derive(Clone, Debug)]
pub(super) struct Nest {
    pub(super) loops: Vec<Loop>,
    pub(super) start: usize,
    pub(super) kept_start: usize,
}

impl Nest {
    pub(super) fn new(runs: &[Run]) -> Self {
        let (mut stride, mut kept) = (1, 1);
        let inside_out = runs.iter().rev().map(|&Run { extent, reduced }| {
            let this = Loop {
                extent,
                reduced,
                stride,
                kept_stride: if reduced { 0 } else { kept },
            };
            stride *= extent;
            kept *= if reduced { 1 } else { extent };
            this
        });
        let mut loops: Vec<Loop> = inside_out.collect();
        loops.reverse();
        Self {
            loops,
            start: 0,
            kept_start: 0,
        }
    }

    /// Cuts a kept or a reduced loop into at most `parts` boxes: the outermost that comes out even enough.
    pub(super) fn split(self, reduced: bool, parts: usize, lanes: usize) -> Vec<Self> {
        // A cut in the contiguous loop falls between vectors.
        let grain = |each: &Loop| if each.stride == 1 { lanes } else { 1 };
        let grains = |each: &Loop| each.extent.div_ceil(grain(each));
        let waste_in_eighths =
            |each: &Loop| 8 * (grains(each).next_multiple_of(parts) - grains(each)) / grains(each);
        let candidates = self
            .loops
            .iter()
            .enumerate()
            .filter(|(_, each)| each.reduced == reduced);
        let Some((index, cut)) = candidates.min_by_key(|(_, each)| waste_in_eighths(each)) else {
            return vec![self];
        };
        let parts = parts.min(grains(cut));
        let part = |part| {
            let Range { start, end } = share(grains(cut), parts, part);
            let (start, end) = (start * grain(cut), cut.extent.min(end * grain(cut)));
            let mut loops = self.loops.clone();
            loops[index].extent = end - start;
            Self {
                loops,
                start: self.start + start * cut.stride,
                kept_start: self.kept_start + start * cut.kept_stride,
            }
        };
        (0..parts).map(part).collect()
    }

    /// Takes the innermost loop off, if it is of this kind.
    pub(super) fn pop(&mut self, reduced: bool) -> Option<Loop> {
        self.loops.pop_if(|inner| inner.reduced == reduced)
    }

    /// The loops of one kind.
    pub(super) fn only(&self, reduced: bool) -> IndexIterator {
        IndexIterator::new(
            self.loops
                .iter()
                .copied()
                .filter(|each| each.reduced == reduced)
                .collect(),
        )
    }
}

/// Loops that are counted through as one.
#[derive(Clone, Debug)]
pub(super) struct IndexIterator {
    loops: Vec<Loop>,
    pub(super) len: usize,
}

impl IndexIterator {
    pub(super) fn new(loops: Vec<Loop>) -> Self {
        Self {
            len: loops.iter().map(|each| each.extent).product(),
            loops,
        }
    }

    /// The offsets of position `index` in the whole tensor and in the reduced one.
    pub(super) fn offsets(&self, mut index: usize) -> (usize, usize) {
        let (mut whole, mut kept) = (0, 0);
        for each in self.loops.iter().rev() {
            let at;
            (index, at) = if index < each.extent {
                (0, index)
            } else {
                (index / each.extent, index % each.extent)
            };
            whole += at * each.stride;
            kept += at * each.kept_stride;
        }
        (whole, kept)
    }
}

/// One of `parts` nearly equal parts of `0..len`.
pub(super) fn share(len: usize, parts: usize, part: usize) -> Range<usize> {
    let start = |part: usize| part * (len / parts) + part.min(len % parts);
    start(part)..start(part + 1)
}

/// `0..len` in ranges of `size`, as starts and lengths.
pub(super) fn chunks(len: usize, size: usize) -> impl Iterator<Item = (usize, usize)> {
    let starts = std::iter::successors(Some(0), move |start| Some(start + size));
    starts
        .take_while(move |&start| start < len)
        .map(move |start| (start, size.min(len - start)))
}

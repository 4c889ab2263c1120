//! Lends a step its output, and all the rest of a run's memory to read.

use std::ops::Range;
use std::sync::Arc;

use kerntune_kernels::internal::Tensor;

use super::view::View;

/// A view's bytes, from its first element to its last.
#[derive(Clone)]
pub(super) struct Region {
    pub(super) place: Place,
    pub(super) span: Range<usize>,
}

#[derive(Clone)]
pub(super) enum Place {
    Input(usize),
    Output(usize),
    Constant(Arc<Tensor>),
    Arena,
}

impl Region {
    /// `starts` has each buffer's place, and where it starts there.
    pub(super) fn of(view: &View, starts: &[(Place, usize)]) -> Self {
        let ((place, start), span) = (&starts[view.buffer], view.span());
        Self {
            place: place.clone(),
            span: start + span.start..start + span.end,
        }
    }
}

/// What is left of some memory once a range of it is lent.
#[derive(Clone, Copy)]
pub(super) struct Rest<'a> {
    before: &'a [u8],
    after: &'a [u8],
    after_start: usize,
}

impl<'a> Rest<'a> {
    pub(super) fn around(all: &'a mut [u8], lent: Range<usize>) -> (Self, &'a mut [u8]) {
        let (before, after) = all.split_at_mut(lent.end);
        let (before, own) = before.split_at_mut(lent.start);
        (
            Self {
                before,
                after,
                after_start: lent.end,
            },
            own,
        )
    }

    pub(super) fn get(self, span: Range<usize>) -> &'a [u8] {
        match span.start.checked_sub(self.after_start) {
            Some(start) => &self.after[start..][..span.len()],
            None => &self.before[span],
        }
    }
}

/// The tensors of a run.
pub(super) struct Memory<'a, 'b> {
    pub(super) inputs: &'a [&'a [u8]],
    pub(super) outputs: &'a mut [&'b mut [u8]],
    pub(super) arena: &'a mut [u8],
}

/// Those that a step may read.
pub(super) struct Readable<'a> {
    inputs: &'a [&'a [u8]],
    outputs: &'a [&'a mut [u8]],
    arena: Rest<'a>,
}

impl Memory<'_, '_> {
    pub(super) fn write(&mut self, output: &Region, step: impl FnOnce(&Readable, &mut [u8])) {
        let (inputs, span) = (self.inputs, output.span.clone());
        if let Place::Output(at) = output.place {
            let own = std::mem::take(&mut self.outputs[at]);
            let (arena, _) = Rest::around(self.arena, 0..0);
            step(
                &Readable {
                    inputs,
                    outputs: self.outputs,
                    arena,
                },
                &mut own[span],
            );
            self.outputs[at] = own;
        } else {
            let (arena, own) = Rest::around(self.arena, span);
            step(
                &Readable {
                    inputs,
                    outputs: self.outputs,
                    arena,
                },
                own,
            );
        }
    }
}

impl Readable<'_> {
    pub(super) fn get<'a>(&'a self, region: &'a Region) -> &'a [u8] {
        let span = region.span.clone();
        match &region.place {
            Place::Input(at) => &self.inputs[*at][span],
            Place::Output(at) => &self.outputs[*at][span],
            Place::Constant(values) => &values.view().bytes()[span],
            Place::Arena => self.arena.get(span),
        }
    }
}

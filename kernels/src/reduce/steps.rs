//! Evenly spaced positions and rows in a tensor, counted in elements.

/// A number of evenly spaced positions.
#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    pub(super) count: usize,
    pub(super) stride: usize,
}

impl Steps {
    pub(super) const ONE: Self = Self {
        count: 1,
        stride: 0,
    };
}

/// Rows of `len` elements, the first at `start`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rows {
    pub(super) start: usize,
    pub(super) steps: Steps,
    pub(super) len: usize,
}

impl Rows {
    pub(super) fn new(start: usize, count: usize, stride: usize, len: usize) -> Self {
        let steps = Steps { count, stride };
        Self { start, steps, len }
    }

    pub(super) fn one(start: usize, len: usize) -> Self {
        Self::new(start, 1, len, len)
    }

    pub(super) fn part(mut self, first: usize, count: usize) -> Self {
        self.start += first * self.steps.stride;
        self.steps.count = count;
        self
    }
}

//! What a kernel comes to: dispatches of shaders on stretches of buffers. No device is needed for it.

/// The dispatches of one call, in order, and the constants that they read.
#[derive(Default)]
pub(crate) struct Steps {
    pub(crate) steps: Vec<Step>,
    pub(crate) constants: Vec<f32>,
}

/// One dispatch.
pub(crate) struct Step {
    /// WGSL, with every extent a constant, so that the driver unrolls loops and avoids divisions.
    pub(crate) source: String,
    pub(crate) grid: Grid,
    /// Bound as `scalars` and as `vectors`.
    pub(crate) input: Span,
    pub(crate) constants: Constants,
    /// Bound in order after the input and the constants.
    pub(crate) written: Vec<Span>,
}

/// How a step binds the plan's constants. A device may allow a shader only four storage buffers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Constants {
    /// An array of any length, in a storage buffer.
    Array,
    /// Four floats, in a uniform buffer.
    Uniform,
}

/// Workgroups in rows, as one dimension may hold too few.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub(crate) groups: usize,
    pub(crate) columns: usize,
}

impl Grid {
    pub(crate) fn new(groups: usize, limits: &wgpu::Limits) -> Self {
        let most = limits.max_compute_workgroups_per_dimension as usize;
        let columns = even_piece(groups, most);
        Self { groups, columns }
    }

    pub(crate) fn rows(self) -> usize {
        self.groups.div_ceil(self.columns)
    }
}

/// A tensor that a step reads or writes. All but the first two belong to the plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Input,
    Output,
    /// The sums so far, where several bindings add to them.
    Totals,
    /// What a pass of this depth leaves to the next.
    Partials(usize),
    /// Where a partial sum waits for its neighbour. It is zero between calls.
    Waiting,
}

/// The range of a binding.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) place: Place,
    /// Which of the tensor's buffers.
    pub(crate) part: usize,
    pub(crate) offset: u64,
    pub(crate) size: u64,
    /// The elements before the first that is meant, since a binding can't start just anywhere.
    pub(crate) skip: usize,
}

/// The first of the fewest equal pieces of `extent` that are no longer than `most`.
pub(crate) fn even_piece(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}

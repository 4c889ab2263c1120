//! What the user settles about a model.

use std::collections::BTreeMap;

use kerntune_space::Layout;

/// A model's symbolic extents, and the layout to tune it for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(crate) dims: BTreeMap<String, u32>,
    pub(crate) layout: Layout,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            dims: BTreeMap::new(),
            layout: Layout::Nhwc,
        }
    }
}

impl Options {
    /// Fixes a symbolic extent. One with no name goes by its tensor and axis, as in `input.0`.
    pub fn dim(mut self, name: impl Into<String>, extent: u32) -> Self {
        self.dims.insert(name.into(), extent);
        self
    }

    /// Where the channels of feature maps stand. By default they are last.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }
}

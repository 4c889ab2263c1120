//! What the user settles about a model.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use kerntune_space::Layout;

/// A model's symbolic extents, and the layout to tune it for.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Options {
    /// The least and the greatest of each.
    pub(crate) dims: BTreeMap<String, (u32, u32)>,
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
    pub fn dim(self, name: impl Into<String>, extent: u32) -> Self {
        self.dim_range(name, extent..=extent)
    }

    /// Lets a symbolic extent vary. The layers' workloads then have ranges.
    pub fn dim_range(mut self, name: impl Into<String>, extents: RangeInclusive<u32>) -> Self {
        let (least, greatest) = extents.into_inner();
        self.dims.insert(name.into(), (least, greatest.max(least)));
        self
    }

    /// The same with every extent fixed, the least first. Padding and fusion may depend on whether
    /// an extent is even, or 1, so the ends come with their neighbours.
    pub(crate) fn shapes(&self) -> Vec<Self> {
        let picks: [fn(u32, u32) -> u32; 5] = [
            |least, _| least,
            |least, _| least.saturating_add(1),
            u32::midpoint,
            |_, greatest| greatest.saturating_sub(1),
            |_, greatest| greatest,
        ];
        let mut shapes = Vec::from(picks.map(|pick| {
            let mut shape = self.clone();
            for (least, greatest) in shape.dims.values_mut() {
                *least = pick(*least, *greatest).clamp(*least, *greatest);
                *greatest = *least;
            }
            shape
        }));
        shapes.dedup();
        shapes
    }

    /// Where the channels of feature maps stand. By default they are last.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.layout = layout;
        self
    }
}

//! What a kernel does to its sums, in the one order in which it can do it.

use kerntune_space::WorkloadBuilder;

/// What a pattern computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// Adds a constant to each channel.
    Bias,
    /// Multiplies each channel by a constant, which can be folded into constant weights.
    Scale,
    Clamp(f32, f32),
    /// Leaves the elements and their channels as they are.
    View,
}

#[derive(Clone, Copy)]
pub(crate) struct Epilogue {
    has_constant_weights: bool,
    clamp: Option<(f32, f32)>,
}

impl Epilogue {
    pub(crate) fn new(has_constant_weights: bool) -> Self {
        Self {
            has_constant_weights,
            clamp: None,
        }
    }

    /// The epilogue with these effects after its own, if the kernel can apply them there.
    pub(crate) fn then(self, effects: &[Effect]) -> Option<Self> {
        effects
            .iter()
            .try_fold(self, |epilogue, &effect| epilogue.with(effect))
    }

    fn with(mut self, effect: Effect) -> Option<Self> {
        match effect {
            Effect::View => {}
            _ if self.clamp.is_some() => return None,
            Effect::Bias => {}
            Effect::Scale if self.has_constant_weights => {}
            Effect::Scale => return None,
            Effect::Clamp(low, high) => self.clamp = Some((low, high)),
        }
        Some(self)
    }

    pub(crate) fn apply(self, builder: WorkloadBuilder) -> WorkloadBuilder {
        match self.clamp {
            Some((low, high)) => builder.clamp(low, high),
            None => builder,
        }
    }
}

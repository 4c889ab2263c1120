//! What a kernel does to its sums, in the one order in which it can do it.

use kerntune_space::{Activation, Residual, WorkloadBuilder};

/// What a pattern computes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Effect {
    /// Adds a constant to each channel.
    Bias,
    /// Multiplies each channel by a constant, which can be folded into constant weights.
    Scale,
    /// Adds a tensor of the output's shape.
    Residual,
    Activation(Activation),
    Clamp(f32, f32),
    /// Leaves the elements and their channels as they are.
    View,
}

/// The kinds of kernel that have an epilogue.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kernel {
    Depthwise,
    Dense,
    /// It has neither weights nor a bias.
    Elementwise,
    /// It has only those.
    Norm,
}

/// Its order is the bias, the activation with a residual before or after it, and the clamp.
#[derive(Clone, Copy)]
pub(crate) struct Epilogue {
    kernel: Kernel,
    has_constant_weights: bool,
    residual: Option<Residual>,
    activation: Option<Activation>,
    clamp: Option<(f32, f32)>,
}

impl Epilogue {
    pub(crate) fn new(kernel: Kernel, has_constant_weights: bool) -> Self {
        Self {
            kernel,
            has_constant_weights,
            residual: None,
            activation: None,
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
        let is_linear = self.activation.is_none();
        match effect {
            Effect::View | Effect::Bias if self.kernel == Kernel::Elementwise => return None,
            Effect::View => {}
            Effect::Bias | Effect::Scale if self.kernel == Kernel::Norm => {}
            _ if self.kernel == Kernel::Norm => return None,
            _ if self.clamp.is_some() => return None,
            Effect::Bias if is_linear => {}
            Effect::Scale if is_linear && self.residual.is_none() && self.has_constant_weights => {}
            Effect::Residual if self.kernel == Kernel::Dense && self.residual.is_none() => {
                self.residual = Some(if is_linear {
                    Residual::Before
                } else {
                    Residual::After
                });
            }
            // Stored depthwise records have a Relu as their clamp.
            Effect::Activation(Activation::Relu)
                if self.kernel == Kernel::Depthwise || !is_linear =>
            {
                self.clamp = Some((0.0, f32::INFINITY));
            }
            Effect::Activation(activation) if is_linear => self.activation = Some(activation),
            Effect::Clamp(low, high) => self.clamp = Some((low, high)),
            _ => return None,
        }
        Some(self)
    }

    #[cfg(feature = "run")]
    pub(crate) fn for_kernel(self) -> kerntune_space::internal::op::Epilogue {
        kerntune_space::internal::op::Epilogue {
            residual: self.residual.unwrap_or_default(),
            activation: self.activation.unwrap_or_default(),
            clamp: self.clamp,
        }
    }

    pub(crate) fn apply(self, mut builder: WorkloadBuilder) -> WorkloadBuilder {
        if let Some(residual) = self.residual {
            builder = builder.residual(residual);
        }
        if let Some(activation) = self.activation {
            builder = builder.activation(activation);
        }
        if let Some((low, high)) = self.clamp {
            builder = builder.clamp(low, high);
        }
        builder
    }
}

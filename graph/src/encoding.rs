//! What the integers of a quantised tensor stand for, and which tensors of a node are such.

use crate::element::ElementType;

/// Stands before the name of the float operator that a quantised node computes.
pub(crate) const QUANTISED: &str = "quantised.";

/// A stored number stands for its distance from the zero point, times the scale.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Encoding {
    pub(crate) element: ElementType,
    /// Each list has one for all elements, or for a constant one for each channel.
    pub(crate) scales: Vec<f32>,
    pub(crate) zeros: Vec<i32>,
}

/// The one form of a quantised node: a float operator, on what its inputs stand for, whose result is encoded.
#[derive(Clone, Debug, Default)]
pub struct Quantised {
    /// By position. An input with none is what the float operator takes.
    pub(crate) inputs: Vec<Option<Encoding>>,
    /// With none, the output is `f32`.
    pub(crate) output: Option<Encoding>,
    /// The least and the greatest stored output, where an activation narrows them.
    pub(crate) clamp: Option<(i32, i32)>,
    /// Whether each run quantises its first input, as `DynamicQuantizeLinear` does.
    pub(crate) is_dynamic: bool,
}

impl Encoding {
    pub(crate) fn scale(&self) -> f32 {
        self.scales[0]
    }

    pub(crate) fn zero(&self) -> i32 {
        self.zeros[0]
    }

    /// That of its bytes.
    #[cfg(feature = "run")]
    pub(crate) fn dtype(&self) -> kerntune_space::Dtype {
        self.element.held().expect("a stretch holds bytes")
    }

    /// Its scales, times a factor.
    pub(crate) fn scaled(mut self, factor: f32) -> Self {
        self.scales.iter_mut().for_each(|scale| *scale *= factor);
        self
    }

    /// The least and the greatest of its bytes.
    pub(crate) fn range(&self) -> (i32, i32) {
        match self.element {
            ElementType::I8 => (-128, 127),
            _ => (0, 255),
        }
    }

    /// Whether the zero points are in the middle of the range, as a dot product of signed weights needs.
    pub(crate) fn is_symmetric(&self) -> bool {
        self.zeros.iter().all(|&zero| zero == self.range().0 + 128)
    }

    /// As `QuantizeLinear` does.
    pub(crate) fn encode(&self, real: f32) -> i32 {
        let ((low, high), steps) = (self.range(), (real / self.scale()).round_ties_even() as i32);
        steps.saturating_add(self.zero()).clamp(low, high)
    }

    /// What a list of one number for each channel, or one for all, stands for.
    pub(crate) fn decode_each(&self, stored: &[f64]) -> Vec<f64> {
        let (scales, zeros) = (self.scales.iter().cycle(), self.zeros.iter().cycle());
        let each = stored.iter().cycle().zip(scales.zip(zeros));
        each.map(|(stored, (&scale, &zero))| (stored - f64::from(zero)) * f64::from(scale))
            .take(stored.len().max(self.scales.len()))
            .collect()
    }
}

impl Quantised {
    pub(crate) fn input(&self, at: usize) -> Option<&Encoding> {
        self.inputs.get(at)?.as_ref()
    }

    pub(crate) fn element(&self) -> ElementType {
        (self.output.as_ref()).map_or(ElementType::F32, |output| output.element)
    }

    /// What a unit of a convolution's or a product's sums stands for, in each channel or in all.
    /// A dynamic one's input has no scale yet.
    pub(crate) fn sum_scales(&self) -> Vec<f32> {
        let input = self.input(0).map_or(1.0, Encoding::scale);
        let weights = self.input(1).map_or(&[1.0][..], |weights| &weights.scales);
        weights.iter().map(|weights| input * weights).collect()
    }

    /// A stored bias in the units of the sums, rounded. It has one for each channel, or one for all.
    pub(crate) fn whole_bias(&self, stored: &[f64]) -> Vec<f64> {
        let real = (self.input(2)).map_or_else(|| stored.to_vec(), |bias| bias.decode_each(stored));
        let units = self.sum_scales();
        let whole = |(&real, &unit): (&f64, &f32)| match real {
            0.0 => 0.0,
            _ => (real / f64::from(unit)).round_ties_even(),
        };
        let each = real.iter().cycle().zip(units.iter().cycle());
        each.take(real.len().max(units.len())).map(whole).collect()
    }
}

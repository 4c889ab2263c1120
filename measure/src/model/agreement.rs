//! How far the provider's outputs are from plain ONNX Runtime's.

use kerntune_onnxruntime::internal::Array;

/// The difference between the two results for one output.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Agreement {
    /// The output's name.
    pub output: String,
    /// The largest difference. It is infinite where the shapes differ, or only one side is NaN.
    difference: f64,
    /// The largest finite magnitude in the plain result.
    scale: f64,
}

impl Agreement {
    pub(super) fn new(output: &str, plain: &Array, ours: &Array) -> Self {
        let distance = |(plain, ours): (f64, f64)| match (plain - ours).abs() {
            _ if plain == ours || (plain.is_nan() && ours.is_nan()) => 0.0,
            distance if distance.is_nan() => f64::INFINITY,
            distance => distance,
        };
        let distances = plain.values().zip(ours.values()).map(distance);
        let magnitudes = plain
            .values()
            .map(f64::abs)
            .filter(|value| value.is_finite());
        Self {
            output: output.to_owned(),
            difference: match plain.shape == ours.shape {
                true => distances.fold(0.0, f64::max),
                false => f64::INFINITY,
            },
            scale: magnitudes.fold(0.0, f64::max),
        }
    }

    /// The largest difference over the output's largest value.
    pub fn error(&self) -> f64 {
        if self.difference == 0.0 {
            0.0
        } else {
            self.difference / self.scale
        }
    }

    /// Whether it is within these errors, added as in `numpy.allclose`.
    pub fn is_within(&self, relative: f64, absolute: f64) -> bool {
        self.difference <= relative * self.scale + absolute
    }
}

#[cfg(test)]
mod tests {
    use kerntune_graph::internal::ElementType;

    use super::*;

    #[test]
    fn only_the_same_nan_or_infinity_agrees() {
        let (nan, inf) = (f64::NAN, f64::INFINITY);
        let cases: [(&[f64], &[f64], f64); 8] = [
            (&[1.0, -4.0], &[1.5, -4.0], 0.125),
            (&[nan, inf, 2.0], &[nan, inf, 3.0], 0.5),
            (&[nan, 2.0], &[1.0, 2.0], inf),
            (&[1.0, 2.0], &[nan, 2.0], inf),
            (&[inf], &[-inf], inf),
            (&[0.0], &[0.0], 0.0),
            (&[], &[], 0.0),
            (&[1.0], &[1.0, 1.0], inf),
        ];
        for (plain, ours, error) in cases {
            let [plain, ours] = [plain, ours].map(|values| {
                Array::new(ElementType::F32, vec![values.len()], values.iter().copied())
            });
            let agreement = Agreement::new("y", &plain, &ours);
            assert_eq!(agreement.error(), error, "{plain:?} {ours:?}");
            assert_eq!(agreement.is_within(0.2, 0.0), error <= 0.2);
        }
    }
}

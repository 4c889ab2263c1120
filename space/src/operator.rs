//! What every built-in operator says of itself.

use crate::{Space, Target, TensorSpec};

/// An operator with all of its extents fixed.
pub trait Operator {
    /// The first input, as a plain logical tensor.
    fn input(&self) -> TensorSpec;

    /// The other tensors that change from call to call, by name, in the order that a plan takes them.
    fn extra_inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        Vec::new()
    }

    /// The output.
    fn output(&self) -> TensorSpec;

    /// The tensors that a plan keeps.
    fn constants(&self) -> ConstantSpecs {
        ConstantSpecs::default()
    }

    /// The arithmetic of one call by the definition, in which a multiply-add counts twice.
    fn operations(&self) -> f64;

    /// The schedules on a CPU. Where this is the smallest shape of a range, they serve the others too.
    fn space(&self, target: &Target, is_range: bool) -> Space;

    /// The elements that the first input takes up in memory, the slack of edge blocks included.
    fn stored_input_len(&self) -> usize {
        self.input().len()
    }

    /// All the inputs, by name.
    fn inputs(&self) -> Vec<(&'static str, TensorSpec)> {
        [vec![("input", self.input())], self.extra_inputs()].concat()
    }

    /// The work of one call.
    fn cost(&self) -> Cost {
        let inputs = self.inputs().into_iter().map(|(_, spec)| spec);
        let tensors = inputs.chain(self.constants().weights);
        Cost {
            operations: self.operations(),
            bytes: (tensors.chain([self.output()]))
                .map(|tensor| tensor.bytes() as f64)
                .sum(),
        }
    }
}

/// The constants that an operator takes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ConstantSpecs {
    /// With the output channels last.
    pub weights: Option<TensorSpec>,
    /// A caller may leave it out.
    pub bias: Option<TensorSpec>,
    /// Of a quantised output.
    pub scales: Option<TensorSpec>,
    /// Of quantised weights. A caller may leave them out.
    pub zero_points: Option<TensorSpec>,
}

impl ConstantSpecs {
    /// The weights, the bias and the scales.
    pub fn all(self) -> [Option<TensorSpec>; 3] {
        [self.weights, self.bias, self.scales]
    }

    /// Those three and the zero points, by name.
    pub fn named(self) -> [(&'static str, Option<TensorSpec>); 4] {
        [
            ("weights", self.weights),
            ("bias", self.bias),
            ("scales", self.scales),
            ("zero_points", self.zero_points),
        ]
    }
}

/// The work of one call.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Cost {
    /// Its arithmetic by the definition, in which a multiply-add counts twice.
    pub operations: f64,
    /// The size of its inputs, weights and output.
    pub bytes: f64,
}

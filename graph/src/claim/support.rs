//! Which nodes the executor can run.

use kerntune_space::internal::rules::attention::MOST_HEAD_LEN;
use kerntune_space::internal::rules::dense::MOST_TERMS;
use kerntune_space::internal::rules::window::MAX_DILATION;

use super::tables::tables;
use crate::element::ElementType;
use crate::facts::Facts;
use crate::fuse::clip_bounds;
use crate::shapes::{self, ATTENTION, Call, Int};

/// The most axes of a tensor that is pooled or reduced.
const MAX_RANK: usize = 5;

/// Those of the operators that we run, up to operator set 25. A later one may change what a node means.
const ATTRIBUTES: &str = "allowzero alpha antialias approximate auto_pad axes axis beta ceil_mode \
    coordinate_transformation_mode count_include_pad cubic_coeff_a dilations end ends epsilon exclude_outside \
    extrapolation_value group is_causal keep_aspect_ratio_policy keepdims kernel_shape kv_num_heads left_window_size \
    max min mode momentum nearest_mode noop_with_empty_axes num_outputs pads perm q_num_heads qk_matmul_output_mode \
    ratio right_window_size round_mode saturate scale seed softcap softmax_precision spatial split start starts \
    stash_type storage_order strides to training_mode transA transB value zero";

const MOVES: &str = "Concat Expand Flatten Gather Identity MaxPool Pad Reshape Resize Slice Split Squeeze Transpose Unsqueeze";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// It computes tensors.
    Tensors,
    /// It has no kernel, but can be part of the table of a quantised tensor.
    Table,
    /// It computes a shape, which is done when a plan is made.
    Shape,
}

pub(super) fn roles(facts: &Facts) -> Vec<Option<Role>> {
    let is_table = tables(facts, |_, _| true);
    let role = |at: usize| {
        let call = facts.call(at);
        let (first, others) = call.node.outputs.split_first()?;
        let has_one_output = others.iter().all(String::is_empty);
        let is_known = |name: &String| ATTRIBUTES.split(' ').any(|known| known == name);
        if facts.is_constant(first)
            || !call.node.attributes.keys().all(is_known)
            || !(has_one_output || call.node.op == "Split")
        {
            return None;
        }
        let element = facts.element(first)?;
        let check = Check {
            facts,
            call,
            element,
        };
        match element {
            ElementType::I64 => check.is_followed()?.then_some(Role::Shape),
            ElementType::F32 if check.runs() != Some(true) => is_table[at].then_some(Role::Table),
            ElementType::F32 => Some(Role::Tensors),
            _ if call.node.quantised.is_some() || element.is_byte() && check.moves_bytes() => {
                check.runs()?.then_some(Role::Tensors)
            }
            _ => None,
        }
    };
    (0..facts.graph.nodes.len()).map(role).collect()
}

struct Check<'a> {
    facts: &'a Facts<'a>,
    call: Call<'a>,
    /// That of its output.
    element: ElementType,
}

impl Check<'_> {
    fn name(&self, at: usize) -> &str {
        self.call.node.inputs.get(at).map_or("", String::as_str)
    }

    /// Whether an input has the output's type, or stands for floats.
    fn is_alike(&self, at: usize) -> bool {
        let element = self.facts.element(self.name(at));
        match self.call.node.quantised.as_deref() {
            Some(quantised) => quantised.input(at).is_some() || element == Some(ElementType::F32),
            None => element == Some(self.element),
        }
    }

    /// Whether it only picks elements, and so can take bytes.
    fn moves_bytes(&self) -> bool {
        MOVES.split(' ').any(|op| op == self.call.node.op) && self.call.text("mode") != "linear"
    }

    fn rank(&self, at: usize) -> Option<usize> {
        Some(self.facts.extents(self.name(at))?.len())
    }

    /// The shape of an input that is a constant of that kind, and not empty.
    fn constant(&self, at: usize) -> Option<&[Int]> {
        let tensor = self.call.input(at).ok()?;
        (self.facts.is_constant(self.name(at)) && self.is_alike(at) && tensor.count() > 0)
            .then(|| tensor.shape())
    }

    /// Whether a plan will know each input from `first` on: a small constant, or a shape that we compute.
    fn has_settings_from(&self, first: usize) -> bool {
        (first..self.call.node.inputs.len()).all(|at| match self.name(at) {
            "" => true,
            name if self.facts.is_constant(name) => self
                .call
                .input(at)
                .is_ok_and(|input| input.values().is_some()),
            name => self.facts.element(name) == Some(ElementType::I64),
        })
    }

    fn is_followed(&self) -> Option<bool> {
        let node = self.call.node;
        let is_list = match self.facts.extents(&node.outputs[0]) {
            Some(extents) => extents.len() <= 1,
            // A runtime doesn't tell a scalar from an unknown rank. Of lists, only these two make more than a list.
            None => {
                !matches!(node.op.as_str(), "Reshape" | "Unsqueeze")
                    && (0..node.inputs.len()).all(|at| self.rank(at).is_none_or(|rank| rank <= 1))
            }
        };
        Some(match node.op.as_str() {
            "Shape" => (self.facts.element(self.name(0)))
                .is_some_and(|own| own == ElementType::F32 || own.is_byte()),
            "Add" | "Cast" | "Concat" | "Div" | "Gather" | "Identity" | "Mul" | "Reshape"
            | "Slice" | "Squeeze" | "Sub" | "Unsqueeze" => is_list && self.has_settings_from(0),
            _ => false,
        })
    }

    fn runs(&self) -> Option<bool> {
        let (call, inputs) = (self.call, self.call.node.inputs.len());
        let is_one_of = |name, words: &[&str]| words.contains(&call.text(name));
        let fits = match call.kind() {
            "Conv" => {
                let weights = self.constant(1)?;
                (3..=MAX_RANK).contains(&weights.len())
                    && weights[1..].iter().product::<Int>() <= MOST_TERMS as Int
                    && (!call.has_input(2) || self.constant(2)? == &weights[..1])
            }
            "Gemm" | "MatMul" => {
                let weights = self.constant(1)?;
                let is_row = self
                    .constant(2)
                    .is_some_and(|bias| bias.iter().rev().skip(1).all(|&n| n == 1));
                weights.len() == 2
                    && (call.kind() == "MatMul" || self.rank(0).is_none_or(|rank| rank == 2))
                    && weights[usize::from(call.flag("transB"))] <= MOST_TERMS as Int
                    && (!call.has_input(2) || is_row || call.float("beta", 1.0) == 1.0)
            }
            // ONNX Runtime may accept a window that is longer than the input, and we don't.
            "MaxPool" | "AveragePool" => {
                self.has_no_empty_window()?
                    && (call.input(0).is_err() || shapes::outputs(call).is_ok())
            }
            "GlobalAveragePool" | "GlobalMaxPool" => (3..=MAX_RANK).contains(&self.rank(0)?),
            "ReduceMean" | "ReduceSum" => {
                (1..=MAX_RANK).contains(&self.rank(0)?)
                    && self.has_settings_from(1)
                    && !call.flag("noop_with_empty_axes")
            }
            "BatchNormalization" => {
                let channels = self.constant(1).filter(|shape| shape.len() == 1)?;
                !call.flag("training_mode")
                    && self.rank(0)? >= 2
                    && (2..=4).all(|at| self.constant(at) == Some(channels))
            }
            "Add" | "Div" | "Mul" | "PRelu" | "Sub" | "Sum" => inputs == 2 && self.is_alike(1),
            "LayerNormalization" | "RMSNormalization" | "SimplifiedLayerNormalization" => {
                call.float("epsilon", 0.0).is_finite()
                    && call.float("epsilon", 0.0) >= 0.0
                    && (1..inputs)
                        .all(|at| !call.has_input(at) || self.is_one_row(at) == Some(true))
            }
            ATTENTION | "Attention" => self.is_attention(),
            "Gather" => {
                self.facts.is_constant(self.name(1))
                    && call.input(1).ok()?.scalar().ok()?.is_some()
                    && self.rank(1)? <= 1
            }
            "Cast" | "Neg" | "Softmax" => true,
            "DequantizeLinear" | "QuantizeLinear" => call.node.quantised.is_some(),
            "Expand" => self.has_settings_from(1),
            "Gelu" | "HardSigmoid" | "HardSwish" | "LeakyRelu" | "Relu" | "Sigmoid" => true,
            "Clip" => self.has_settings_from(1) && clip_bounds(call).ok()?.is_some(),
            "Concat" => (1..inputs).all(|at| self.is_alike(at)),
            "Dropout" => !call.has_input(2),
            "Flatten" | "Identity" | "Reshape" | "Slice" | "Split" | "Squeeze" | "Transpose"
            | "Unsqueeze" => self.has_settings_from(1),
            "Pad" => {
                self.has_settings_from(1)
                    && is_one_of("mode", &["", "constant", "edge", "reflect", "wrap"])
            }
            "Resize" => {
                let mappings = [
                    "",
                    "align_corners",
                    "asymmetric",
                    "half_pixel",
                    "pytorch_half_pixel",
                    "tf_half_pixel_for_nn",
                ];
                self.facts.graph.opset >= 11
                    && self.has_settings_from(2)
                    && (!call.has_input(1) || self.facts.is_constant(self.name(1)))
                    && !call.flag("antialias")
                    && is_one_of("mode", &["", "linear", "nearest"])
                    && is_one_of("keep_aspect_ratio_policy", &["", "stretch"])
                    && is_one_of("coordinate_transformation_mode", &mappings)
            }
            _ => false,
        };
        let tensors = call.node.inputs.iter().chain(&call.node.outputs);
        let mut shapes = tensors.filter_map(|name| self.facts.extents(name));
        let is_flat = shapes.all(|extents| extents.len() <= shapes::MAX_AXES);
        let dilations = call.attribute("dilations").unwrap_or_default();
        let fits = fits && dilations.iter().all(|&step| step <= MAX_DILATION as Int);
        Some(fits && is_flat && self.is_alike(0) && !self.may_crop() && !self.scales_infinitely())
    }

    /// Where `SAME` needs no padding and leaves elements over, ONNX Runtime skips some at the start, and ONNX doesn't.
    fn may_crop(&self) -> bool {
        let list = |name| self.call.attribute(name).unwrap_or_default();
        let kernel = self
            .constant(1)
            .and_then(|shape| shape.get(2..))
            .map_or_else(|| list("kernel_shape"), <[Int]>::to_vec);
        self.call.text("auto_pad").starts_with("SAME")
            && (list("strides").iter().zip(kernel)).any(|(stride, taps)| stride - taps > 1)
    }

    /// Folded into a layer's weights, such a factor would make its sums NaN.
    fn scales_infinitely(&self) -> bool {
        let factor: fn(f32) -> f32 = match self.call.node.op.as_str() {
            "Mul" => |value| value,
            "Div" => f32::recip,
            _ => return false,
        };
        let constants = (0..2).filter_map(|at| self.facts.graph.constant(self.name(at)));
        // Only a list of one value a channel is ever folded.
        (constants.filter(|constant| {
            constant
                .shape()
                .iter()
                .filter(|&&extent| extent > 1)
                .count()
                <= 1
        }))
        .filter_map(|constant| constant.values_f32().ok())
        .any(|values| values.iter().any(|&value| factor(value).is_infinite()))
    }

    /// Whether a norm's scale or bias is a constant with an element for each of a row's.
    fn is_one_row(&self, at: usize) -> Option<bool> {
        let (shape, axis) = (self.constant(at)?, self.call.int("axis", -1));
        if self.facts.is_last_axis(axis, self.name(0)) {
            return Some(shape.iter().rev().skip(1).all(|&extent| extent == 1));
        }
        let extents = self.facts.extents(self.name(0))?;
        let row = &extents[shapes::axis_of(axis, extents.len()).ok()?..];
        Some(row.iter().copied().eq(shape.iter().copied().map(Some)))
    }

    fn is_attention(&self) -> bool {
        let (call, last) = (self.call, |at| {
            self.facts.extents(self.name(at))?.last().copied()?
        });
        let head_len = last(0).map(|width| {
            width
                / if self.rank(0) == Some(3) {
                    call.int("q_num_heads", 1).max(1)
                } else {
                    1
                }
        });
        // The pattern's keys are transposed.
        let from_end = usize::from(call.node.op != ATTENTION);
        let keys = self
            .facts
            .extents(self.name(1))
            .and_then(|extents| extents.into_iter().rev().nth(from_end)?);
        // ONNX's node pads a mask that is shorter than the keys.
        let is_short =
            call.node.op != ATTENTION && last(3).zip(keys).is_some_and(|(mask, keys)| mask < keys);
        (1..call.node.inputs.len()).all(|at| !call.has_input(at) || self.is_alike(at))
            && shapes::is_plain_attention(call)
            && call.float("scale", 1.0).is_finite()
            && head_len.is_none_or(|len| (1..=MOST_HEAD_LEN as Int).contains(&len))
            && keys.is_none_or(|keys| keys <= MOST_TERMS as Int)
            && !is_short
    }

    /// Padding as long as the window, or a dilated window that steps over the input, leaves one with nothing to pool.
    fn has_no_empty_window(&self) -> Option<bool> {
        let kernel = self.call.attribute("kernel_shape")?;
        let list = |name| self.call.attribute(name).unwrap_or_default();
        let (pads, is_dilated) = (
            list("pads"),
            list("dilations").iter().any(|&step| step != 1),
        );
        let is_padded =
            pads.iter().any(|&pad| pad != 0) || self.call.text("auto_pad").starts_with("SAME");
        Some(
            (1..=3).contains(&kernel.len())
                && (pads.iter().zip(kernel.iter().cycle())).all(|(pad, taps)| pad < taps)
                && !(is_dilated && is_padded),
        )
    }
}

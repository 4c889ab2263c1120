//! Typed constructors, for programs that hold shapes and not lines.

use super::line::{SplitLine, join};
use super::{Workload, WorkloadError};
use crate::{Activation, Dtype, Layout, Residual};

/// A workload in the making. [`build`](Self::build) checks it just as its line would be.
#[derive(Clone, Debug)]
#[must_use]
pub struct WorkloadBuilder {
    rule: &'static str,
    pairs: Vec<(String, String)>,
}

/// Slices give one number for all spatial axes, or one for each.
impl Workload {
    /// Dense convolution.
    pub fn conv(shape: &[usize], filters: usize, kernel: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:conv", shape)
            .list("filters", &[filters])
            .list("kernel", kernel)
    }

    /// The product of `shape`, whose last axis is K, and a matrix of K by `n`.
    pub fn matmul(shape: &[usize], n: usize) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:matmul", shape).list("n", &[n])
    }

    /// Softmax along the last axis.
    pub fn softmax(shape: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:softmax", shape)
    }

    /// Layer norm along the last axis.
    pub fn layer_norm(shape: &[usize], epsilon: f32) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:layer_norm", shape).list("epsilon", &[epsilon])
    }

    /// RMS norm along the last axis.
    pub fn rms_norm(shape: &[usize], epsilon: f32) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:rms_norm", shape).list("epsilon", &[epsilon])
    }

    /// Attention. `shape` has the batch, the queries, the keys, and the width of a query with all its heads.
    pub fn attention(shape: [usize; 4], heads: usize) -> WorkloadBuilder {
        WorkloadBuilder::new("nn:attention", &shape).list("heads", &[heads])
    }

    /// Depthwise convolution.
    pub fn depthwise_conv(shape: &[usize], kernel: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("depthwise_conv", shape).list("kernel", kernel)
    }

    /// Max pooling.
    pub fn pool_max(shape: &[usize], kernel: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("pool_max", shape).list("kernel", kernel)
    }

    /// Average pooling.
    pub fn pool_avg(shape: &[usize], kernel: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("pool_avg", shape).list("kernel", kernel)
    }

    /// Max pooling to the spatial extents `out`.
    pub fn adaptive_pool_max(shape: &[usize], out: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("adaptive_pool_max", shape).list("out", out)
    }

    /// Average pooling to the spatial extents `out`.
    pub fn adaptive_pool_avg(shape: &[usize], out: &[usize]) -> WorkloadBuilder {
        WorkloadBuilder::new("adaptive_pool_avg", shape).list("out", out)
    }

    /// The sum over `axes`. Negative ones count from the end.
    pub fn reduce_sum(shape: &[usize], axes: &[isize]) -> WorkloadBuilder {
        WorkloadBuilder::new("reduce_sum", shape).list("axes", axes)
    }

    /// The mean over `axes`.
    pub fn reduce_mean(shape: &[usize], axes: &[isize]) -> WorkloadBuilder {
        WorkloadBuilder::new("reduce_mean", shape).list("axes", axes)
    }

    /// The gradient of [`reduce_sum`](Self::reduce_sum), whose input has `shape`.
    pub fn reduce_sum_backward(shape: &[usize], axes: &[isize]) -> WorkloadBuilder {
        WorkloadBuilder::new("reduce_sum_backward", shape).list("axes", axes)
    }

    /// The gradient of [`reduce_mean`](Self::reduce_mean), whose input has `shape`.
    pub fn reduce_mean_backward(shape: &[usize], axes: &[isize]) -> WorkloadBuilder {
        WorkloadBuilder::new("reduce_mean_backward", shape).list("axes", axes)
    }
}

impl WorkloadBuilder {
    fn new(rule: &'static str, shape: &[usize]) -> Self {
        Self {
            rule,
            pairs: Vec::new(),
        }
        .list("shape", shape)
    }

    fn list<T: ToString>(mut self, key: &str, values: &[T]) -> Self {
        self.pairs.retain(|(name, _)| name != key);
        // With a comma between them, extents could be one number with a thousands separator.
        let separator = if key == "shape" { "x" } else { "," };
        self.pairs.push((key.to_owned(), join(values, separator)));
        self
    }

    /// The type of the input.
    pub fn dtype(self, dtype: Dtype) -> Self {
        self.list("dtype", &[dtype])
    }

    /// The order of the axes in `shape` and in memory.
    pub fn layout(self, layout: Layout) -> Self {
        self.list("layout", &[layout])
    }

    /// The step between windows.
    pub fn stride(self, stride: &[usize]) -> Self {
        self.list("stride", stride)
    }

    /// The step between taps.
    pub fn dilation(self, dilation: &[usize]) -> Self {
        self.list("dilation", dilation)
    }

    /// The padding. It may also be ONNX's list of every start and then every end.
    pub fn pad(self, pad: &[usize]) -> Self {
        self.list("pad", pad)
    }

    /// Whether pooling rounds the output's extents up.
    pub fn ceil(self, ceil: bool) -> Self {
        self.list("ceil", &[ceil])
    }

    /// Whether padding counts in an average's divisor.
    pub fn count_include_pad(self, count: bool) -> Self {
        self.list("count_include_pad", &[count])
    }

    /// The input of a pooling is stored in blocks of this size.
    pub fn block(self, rows: usize, columns: usize, channels: usize) -> Self {
        self.list("block", &[rows, columns, channels])
    }

    /// A convolution's output channels for each input channel.
    pub fn multiplier(self, multiplier: usize) -> Self {
        self.list("multiplier", &[multiplier])
    }

    /// How many shares a dense convolution's channels and filters are cut into.
    pub fn groups(self, groups: usize) -> Self {
        self.list("groups", &[groups])
    }

    /// Whether a dense convolution may use Winograd's algorithm, which rounds more.
    pub fn winograd(self, allowed: bool) -> Self {
        self.list("winograd", &[allowed])
    }

    /// Whether a product's second matrix stays the same from call to call. If not, it is an input.
    pub fn constant(self, constant: bool) -> Self {
        self.list("constant", &[constant])
    }

    /// The activation of a convolution or a product.
    pub fn activation(self, activation: Activation) -> Self {
        self.list("activation", &[activation])
    }

    /// Where a dense convolution or a product adds its last input.
    pub fn residual(self, residual: Residual) -> Self {
        self.list("residual", &[residual])
    }

    /// The least and the greatest output of a convolution or a product.
    pub fn clamp(self, low: f32, high: f32) -> Self {
        self.list("clamp", &[low, high])
    }

    /// The input and the output that stand for zero in a quantised convolution.
    pub fn zero_points(self, input: i32, output: i32) -> Self {
        self.list("in_zero", &[input]).list("out_zero", &[output])
    }

    /// A constant that a reduction adds to each element.
    pub fn add_constant(self, add: f32) -> Self {
        self.list("add", &[add])
    }

    /// Any other key, with its value as a line has it.
    pub fn key(self, key: &str, value: impl ToString) -> Self {
        self.list(key, &[value])
    }

    /// Checks the keys against each other.
    pub fn build(self) -> Result<Workload, WorkloadError> {
        Workload::any(SplitLine {
            rule: self.rule.to_owned(),
            pairs: self.pairs,
        })
    }
}

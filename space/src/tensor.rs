//! Element types, layouts and the shapes of tensors.

use std::fmt;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dtype {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// The upper half of an `f32`.
    Bf16,
    /// A signed byte.
    I8,
    /// An unsigned byte.
    U8,
    /// The bias of a quantised layer, or its plain sums. No input has this type.
    I32,
    /// A sum of bytes. No workload has this type.
    I64,
}

impl Dtype {
    /// The size of one element.
    #[inline]
    pub const fn bytes(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::F32 | Self::I32 => 4,
            Self::I64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::Bf16)
    }

    /// The name that a workload line uses.
    pub const fn name(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::F16 => "f16",
            Self::Bf16 => "bf16",
            Self::I8 => "i8",
            Self::U8 => "u8",
            Self::I32 => "i32",
            Self::I64 => "i64",
        }
    }
}

impl fmt::Display for Dtype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where the channels stand among the axes of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layout {
    /// Batch, spatial axes, channels.
    Nhwc,
    /// Batch, channels, spatial axes.
    Nchw,
}

impl Layout {
    /// The name that a workload line uses.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Nhwc => "nhwc",
            Self::Nchw => "nchw",
        }
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The logical shape and the element type of one of a workload's tensors.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorSpec {
    shape: Vec<usize>,
    dtype: Dtype,
}

#[expect(clippy::len_without_is_empty, reason = "no extent is zero")]
impl TensorSpec {
    pub(crate) fn new(shape: Vec<usize>, dtype: Dtype) -> Self {
        Self { shape, dtype }
    }

    /// The extents, outermost first. A scalar has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the elements.
    pub fn dtype(&self) -> Dtype {
        self.dtype
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// The elements along the last axis, which a row stride steps over.
    pub fn row_len(&self) -> usize {
        self.shape.last().copied().unwrap_or(1)
    }

    /// The size of all the elements.
    pub fn bytes(&self) -> usize {
        self.len() * self.dtype.bytes()
    }
}

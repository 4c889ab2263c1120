//! What is known of a tensor without running the model.

use half::{bf16, f16};

/// Wide enough that a sum of a few products of ONNX's 64-bit integers can't overflow.
pub(super) type Int = i128;

/// A result, or why there is none, in words for the list of skipped nodes.
pub(super) type Known<T> = Result<T, String>;

/// Values are followed only through tensors this small: shapes, axes and bounds.
pub(super) const MOST_VALUES: usize = 64;
const MOST_AXES: usize = 32;

/// A number of ONNX's `TensorProto.DataType`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ElementType(pub(super) i32);

impl ElementType {
    pub(super) const F32: Self = Self(1);
    pub(super) const U8: Self = Self(2);
    const I8: Self = Self(3);
    const I32: Self = Self(6);
    pub(super) const I64: Self = Self(7);
    pub(super) const BOOL: Self = Self(9);
    const F16: Self = Self(10);
    const F64: Self = Self(11);
    const BF16: Self = Self(16);

    /// Its name in a workload.
    pub(super) fn dtype(self) -> Known<&'static str> {
        match self {
            Self::F32 => Ok("f32"),
            Self::F16 => Ok("f16"),
            Self::BF16 => Ok("bf16"),
            Self::I8 => Ok("i8"),
            Self::U8 => Ok("u8"),
            Self::I32 | Self::I64 => Err("no rule takes 32-bit or 64-bit integers".into()),
            Self::F64 => Err("no rule takes f64".into()),
            Self(other) => Err(format!("no rule takes ONNX's element type {other}")),
        }
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F16 | Self::F64 | Self::BF16)
    }

    pub(super) fn bytes(self) -> Option<usize> {
        match self {
            Self::U8 | Self::I8 | Self::BOOL => Some(1),
            Self::F16 | Self::BF16 => Some(2),
            Self::F32 | Self::I32 => Some(4),
            Self::I64 | Self::F64 => Some(8),
            _ => None,
        }
    }

    /// The value of a listed number. ONNX lists a 16-bit float as the integer of its bits.
    pub(super) fn widen(self, number: f64) -> f64 {
        match self {
            Self::F16 => f16::from_bits(number as u16).into(),
            Self::BF16 => bf16::from_bits(number as u16).into(),
            _ => number,
        }
    }

    /// The values of little-endian bytes.
    pub(super) fn decode(self, raw: &[u8]) -> Option<Vec<f64>> {
        let value = |bytes: &[u8]| {
            let bits = bytes
                .iter()
                .rev()
                .fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            match self {
                Self::F32 => f32::from_bits(bits as u32).into(),
                Self::F64 => f64::from_bits(bits),
                Self::I8 => (bits as i8).into(),
                Self::I32 => (bits as i32).into(),
                _ => self.widen(bits as i64 as f64),
            }
        };
        Some(raw.chunks_exact(self.bytes()?).map(value).collect())
    }
}

#[derive(Clone, Debug)]
pub(super) struct Tensor {
    pub(super) element: ElementType,
    shape: Vec<Int>,
    values: Option<Vec<f64>>,
    /// Whether it is a feature map, whose channels a runtime may move to the last axis.
    pub(super) is_feature_map: bool,
}

impl Tensor {
    pub(super) fn new(element: ElementType, shape: Vec<Int>) -> Known<Self> {
        let nonzero: Vec<Int> = shape.iter().map(|&extent| extent.max(1)).collect();
        let size = nonzero.iter().try_fold(1_i64, |size, &extent| {
            size.checked_mul(extent.try_into().ok()?)
        });
        if shape.len() > MOST_AXES {
            Err(format!("a tensor has more than {MOST_AXES} axes"))
        } else if size.is_none() || shape.iter().any(|&extent| extent < 0) {
            Err(format!("the shape {shape:?} is impossible"))
        } else {
            Ok(Self {
                element,
                shape,
                values: None,
                is_feature_map: false,
            })
        }
    }

    /// A tensor of the same type with another shape, and no known values.
    pub(super) fn reshaped(&self, shape: Vec<Int>) -> Known<Self> {
        let is_feature_map = self.is_feature_map && shape.len() == self.rank();
        Ok(Self {
            is_feature_map,
            ..Self::new(self.element, shape)?
        })
    }

    pub(super) fn list(element: ElementType, values: Vec<f64>) -> Known<Self> {
        Ok(Self::new(element, vec![values.len() as Int])?.with_values(|_| Some(values)))
    }

    /// Asks for the values, by their count, if they are few enough to follow.
    pub(super) fn with_values(mut self, values: impl FnOnce(usize) -> Option<Vec<f64>>) -> Self {
        let count = usize::try_from(self.count())
            .ok()
            .filter(|&count| count <= MOST_VALUES);
        self.values = count.and_then(|count| values(count).filter(|values| values.len() == count));
        self
    }

    /// Works out each value from its index.
    pub(super) fn with_each(self, value: impl Fn(Vec<Int>) -> Option<f64>) -> Self {
        let shape = self.shape.clone();
        let index = |mut flat: Int| {
            let mut index = shape.clone();
            for at in index.iter_mut().rev() {
                (flat, *at) = (flat / *at, flat % *at);
            }
            index
        };
        self.with_values(|count| (0..count as Int).map(|flat| value(index(flat))).collect())
    }

    pub(super) fn shape(&self) -> &[Int] {
        &self.shape
    }

    pub(super) fn rank(&self) -> usize {
        self.shape.len()
    }

    pub(super) fn count(&self) -> Int {
        self.shape.iter().product()
    }

    pub(super) fn values(&self) -> Option<&[f64]> {
        self.values.as_deref()
    }

    /// The value at an index, which may be that of a larger tensor that this one is broadcast to.
    pub(super) fn at(&self, index: &[Int]) -> Option<f64> {
        let own = index.get(index.len().checked_sub(self.rank())?..)?;
        let flat =
            own.iter()
                .zip(&self.shape)
                .try_fold(0, |flat, (&at, &extent)| match extent {
                    1 => Some(flat),
                    _ => (0..extent).contains(&at).then(|| flat * extent + at),
                })?;
        self.values()?.get(usize::try_from(flat).ok()?).copied()
    }
}

/// An axis, counted from the end if it is negative.
pub(super) fn axis_of(axis: Int, rank: usize) -> Known<usize> {
    let from_start = if axis < 0 { axis + rank as Int } else { axis };
    usize::try_from(from_start)
        .ok()
        .filter(|&axis| axis < rank)
        .ok_or_else(|| format!("axis {axis} is outside a tensor of {rank} axes"))
}

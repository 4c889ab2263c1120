//! The types of a graph's elements, which are more than a workload can have.

use half::{bf16, f16};
use kerntune_space::Dtype;

/// An element type, by the number that ONNX and ONNX Runtime both give it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ElementType(pub i32);

impl ElementType {
    /// Single precision.
    pub const F32: Self = Self(1);
    /// A byte.
    pub const U8: Self = Self(2);
    /// A signed one.
    pub const I8: Self = Self(3);
    const U16: Self = Self(4);
    const I16: Self = Self(5);
    pub(crate) const I32: Self = Self(6);
    pub(crate) const I64: Self = Self(7);
    /// A truth value, in a byte.
    pub const BOOL: Self = Self(9);
    const F16: Self = Self(10);
    const F64: Self = Self(11);
    const U32: Self = Self(12);
    const U64: Self = Self(13);
    const BF16: Self = Self(16);

    /// Its counterpart in a workload, or why there is none.
    pub(crate) fn dtype(self) -> Result<Dtype, String> {
        match self {
            Self::F32 => Ok(Dtype::F32),
            Self::F16 => Ok(Dtype::F16),
            Self::BF16 => Ok(Dtype::Bf16),
            Self::I8 => Ok(Dtype::I8),
            Self::U8 => Ok(Dtype::U8),
            Self::I32 | Self::I64 => Err("no rule takes 32-bit or 64-bit integers".into()),
            Self::F64 => Err("no rule takes f64".into()),
            Self(other) => Err(format!("no rule takes ONNX's element type {other}")),
        }
    }

    /// The size of an element, for the types that can be decoded.
    pub fn bytes(self) -> Option<usize> {
        match self {
            Self::U8 | Self::I8 | Self::BOOL => Some(1),
            Self::F16 | Self::BF16 | Self::U16 | Self::I16 => Some(2),
            Self::F32 | Self::I32 | Self::U32 => Some(4),
            Self::I64 | Self::U64 | Self::F64 => Some(8),
            _ => None,
        }
    }

    /// Its name in NumPy, for the types that can be decoded.
    pub fn name(self) -> &'static str {
        const NAMES: [&str; 17] = [
            "", "float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "", "bool",
            "float16", "float64", "uint32", "uint64", "", "", "bfloat16",
        ];
        NAMES.get(self.0 as usize).unwrap_or(&"")
    }

    /// Whether it is a whole number in 8 bits.
    pub(crate) fn is_byte(self) -> bool {
        matches!(self, Self::U8 | Self::I8)
    }

    /// The type in which a stretch holds it, if one does.
    pub fn held(self) -> Option<Dtype> {
        match self {
            Self::I32 => Some(Dtype::I32),
            Self::F32 | Self::U8 | Self::I8 => self.dtype().ok(),
            _ => None,
        }
    }

    /// Whether it has fractions.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// The little-endian bytes of one element.
    pub fn encode(self, x: f64) -> impl Iterator<Item = u8> {
        let bits: u64 = match self {
            Self::F16 => f16::from_f64(x).to_bits().into(),
            Self::BF16 => bf16::from_f64(x).to_bits().into(),
            Self::F32 => (x as f32).to_bits().into(),
            Self::F64 => x.to_bits(),
            _ => x as i64 as u64,
        };
        (bits.to_le_bytes().into_iter()).take(self.bytes().unwrap_or(0))
    }

    /// The value of one element's little-endian bytes.
    pub fn decode(self, bytes: &[u8]) -> f64 {
        let bits = (bytes.iter().rev()).fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        match self {
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::BF16 => bf16::from_bits(bits as u16).into(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits as i64 as f64,
            _ => bits as f64,
        }
    }

    /// A result as this type would hold it, which matters where it then becomes an extent.
    pub(crate) fn round(self, x: f64) -> f64 {
        match self {
            Self::BOOL => (x != 0.0).into(),
            Self::F16 => f16::from_f64(x).into(),
            Self::BF16 => bf16::from_f64(x).into(),
            Self::F32 => (x as f32).into(),
            Self::F64 => x,
            _ => x.trunc(),
        }
    }
}

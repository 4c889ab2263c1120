//! The Rust types of tensor elements.

use half::{bf16, f16};

use crate::Dtype;

/// The conversions of an [`Element`].
pub trait Number: bytemuck::Pod + Send + Sync {
    /// Exact, but for the largest `i64`s.
    fn widen(self) -> f64;
    /// To nearest with ties to even for floats; whole numbers saturate.
    fn narrow(x: f64) -> Self;
}

/// A type that tensors are made of: `f32`, [`f16`](struct@f16), [`bf16`], `i8`, `u8`, `i32` or `i64`.
pub trait Element: Number {
    /// Its name in workloads.
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($variant:ident($type:ty): $widen:expr, $narrow:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: Dtype = Dtype::$variant;
        }

        impl Number for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                $widen(self)
            }

            #[inline(always)]
            fn narrow(x: f64) -> Self {
                $narrow(x)
            }
        }
    )*};
}

elements! {
    F32(f32): f64::from, |x| x as f32;
    F16(f16): f16::to_f64, f16::from_f64;
    Bf16(bf16): bf16::to_f64, bf16::from_f64;
    I8(i8): f64::from, |x| x as i8;
    U8(u8): f64::from, |x| x as u8;
    I32(i32): f64::from, |x| x as i32;
    I64(i64): |x| x as f64, |x| x as i64;
}

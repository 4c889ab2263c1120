//! The Rust types of tensor elements, and tensors whose type is known only at run time.

use half::{bf16, f16};
use kerntune_space::Dtype;

mod sealed {
    pub trait Sealed: bytemuck::Pod + Send + Sync {
        fn widen(self) -> f64;
        /// To nearest with ties to even for floats; whole numbers saturate.
        fn narrow(x: f64) -> Self;
    }
}
pub(crate) use sealed::Sealed as Number;

/// A type that tensors are made of: `f32`, [`f16`](struct@f16), [`bf16`], `i8`, `u8`, `i32` or `i64`.
pub trait Element: Number {
    /// Its name in workloads.
    const DTYPE: Dtype;
}

macro_rules! elements {
    ($($variant:ident($type:ty): $widen:expr, $narrow:expr;)*) => {
        $(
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

            impl From<Vec<$type>> for Tensor {
                fn from(elements: Vec<$type>) -> Self {
                    Self::$variant(elements)
                }
            }
        )*

        /// The elements of a tensor, in row-major order.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Tensor {
            $(#[doc = concat!("Elements of `", stringify!($type), "`.")] $variant(Vec<$type>),)*
        }

        impl Tensor {
            pub(crate) fn elements(&self) -> Elements<'_> {
                match self {
                    $(Self::$variant(elements) => Elements::new(elements),)*
                }
            }

            pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
                match self {
                    $(Self::$variant(elements) => bytemuck::cast_slice_mut(elements),)*
                }
            }
        }
    };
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

/// Evaluates `body` with `T` as the Rust type of a [`Dtype`].
macro_rules! with_type {
    ($dtype:expr, |$T:ident| $body:expr) => {
        $crate::element::with_type!(@ $dtype, $T, $body; F16 half::f16, Bf16 half::bf16, I8 i8, U8 u8, I32 i32, I64 i64, F32 f32)
    };
    (@ $dtype:expr, $T:ident, $body:expr; $($variant:ident $type:ty),*) => {
        match $dtype {
            $(kerntune_space::Dtype::$variant => { type $T = $type; $body })*
            other => unreachable!("{other} has no Rust type"),
        }
    };
}
pub(crate) use with_type;

/// A borrowed tensor, aligned for its type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Elements<'a> {
    pub(crate) dtype: Dtype,
    pub(crate) bytes: &'a [u8],
}

impl<'a> Elements<'a> {
    pub(crate) fn new<T: Element>(elements: &'a [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            bytes: bytemuck::cast_slice(elements),
        }
    }

    pub(crate) fn len(self) -> usize {
        self.bytes.len() / self.dtype.bytes()
    }

    pub(crate) fn to_f64(self) -> Vec<f64> {
        with_type!(self.dtype, |T| bytemuck::cast_slice::<u8, T>(self.bytes)
            .iter()
            .map(|x| x.widen())
            .collect())
    }
}

/// A vector of `len` copies, or `None` where memory runs out.
pub(crate) fn try_filled<T: Clone>(value: T, len: usize) -> Option<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(len).ok()?;
    elements.resize(len, value);
    Some(elements)
}

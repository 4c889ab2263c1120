//! Owned tensors whose type is known only at run time.

use half::{bf16, f16};
use kerntune_space::internal::Number;
use kerntune_space::{View, ViewMut};

macro_rules! tensor {
    ($($variant:ident($type:ty)),*) => {
        /// The elements of a tensor, in row-major order.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Tensor {
            $(#[doc = concat!("Elements of `", stringify!($type), "`.")] $variant(Vec<$type>),)*
        }

        $(impl From<Vec<$type>> for Tensor {
            fn from(elements: Vec<$type>) -> Self {
                Self::$variant(elements)
            }
        })*

        impl Tensor {
            /// The elements, as an input.
            pub fn view(&self) -> View<'_> {
                match self {
                    $(Self::$variant(elements) => View::new(elements),)*
                }
            }

            /// The elements, as an output.
            pub fn view_mut(&mut self) -> ViewMut<'_> {
                match self {
                    $(Self::$variant(elements) => ViewMut::new(elements),)*
                }
            }
        }
    };
}

tensor!(
    F32(f32),
    F16(f16),
    Bf16(bf16),
    I8(i8),
    U8(u8),
    I32(i32),
    I64(i64)
);

/// Evaluates `body` with `T` as the Rust type of a `Dtype`.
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

pub(crate) fn to_f64(view: View<'_>) -> Vec<f64> {
    with_type!(view.dtype(), |T| {
        let elements: &[T] = bytemuck::cast_slice(view.bytes());
        elements.iter().map(|x| x.widen()).collect()
    })
}

/// A vector of `len` copies, or `None` where memory runs out.
pub(crate) fn try_filled<T: Clone>(value: T, len: usize) -> Option<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(len).ok()?;
    elements.resize(len, value);
    Some(elements)
}

//! Borrowed tensors whose type is known only at run time.

use crate::{Dtype, Element};

/// The elements of an input.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    dtype: Dtype,
    bytes: &'a [u8],
}

/// The elements of an output.
#[derive(Debug)]
pub struct ViewMut<'a> {
    dtype: Dtype,
    bytes: &'a mut [u8],
}

impl<'a> View<'a> {
    /// A view of these elements.
    #[inline]
    pub fn new<T: Element>(elements: &'a [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            bytes: bytemuck::cast_slice(elements),
        }
    }

    /// A view of memory as `dtype`, unless it is misaligned for that or ends within an element.
    #[inline]
    pub fn from_bytes(dtype: Dtype, bytes: &'a [u8]) -> Option<Self> {
        let offsets = bytes.as_ptr().addr() | bytes.len();
        (offsets & (dtype.bytes() - 1) == 0).then_some(Self { dtype, bytes })
    }

    /// The type of the elements.
    #[inline]
    pub fn dtype(self) -> Dtype {
        self.dtype
    }

    /// Their memory.
    #[inline]
    pub fn bytes(self) -> &'a [u8] {
        self.bytes
    }
}

impl<'a> ViewMut<'a> {
    /// A view of these elements.
    #[inline]
    pub fn new<T: Element>(elements: &'a mut [T]) -> Self {
        Self {
            dtype: T::DTYPE,
            bytes: bytemuck::cast_slice_mut(elements),
        }
    }

    /// A view of memory as `dtype`, unless it is misaligned for that or ends within an element.
    #[inline]
    pub fn from_bytes(dtype: Dtype, bytes: &'a mut [u8]) -> Option<Self> {
        View::from_bytes(dtype, bytes)?;
        Some(Self { dtype, bytes })
    }

    /// The same elements, to read.
    #[inline]
    pub fn as_view(&self) -> View<'_> {
        View {
            dtype: self.dtype,
            bytes: self.bytes,
        }
    }

    /// Their memory.
    #[inline]
    pub fn into_bytes(self) -> &'a mut [u8] {
        self.bytes
    }
}

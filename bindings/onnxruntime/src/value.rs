//! Tensors on their way into and out of a session.

use std::marker::PhantomData;
use std::ptr;

use kerntune_graph::internal::ElementType;

use crate::api::{Handle, Owned, fetch};
use crate::error::{Error, Result};
use crate::sys::{OrtAllocator, OrtValue};
use crate::tensor::View;

/// A tensor that kerntune holds.
#[derive(Clone, Debug)]
pub struct Array {
    /// The type of its elements.
    pub element: ElementType,
    /// Its extents, outermost first.
    pub shape: Vec<usize>,
    /// Its elements, in row-major order.
    pub bytes: Vec<u8>,
}

impl Array {
    /// The values in row-major order, as this type holds them.
    pub fn new(element: ElementType, shape: Vec<usize>, values: impl Iterator<Item = f64>) -> Self {
        let bytes = values.flat_map(|value| element.encode(value)).collect();
        Self {
            element,
            shape,
            bytes,
        }
    }

    /// Its values in row-major order.
    pub fn values(&self) -> impl Iterator<Item = f64> {
        let elements = self.bytes.chunks(self.element.bytes().unwrap_or(1));
        elements.map(|bytes| self.element.decode(bytes))
    }
}

/// A value that the runtime holds.
pub struct Value<'a>(pub(crate) Owned<OrtValue>, pub(crate) PhantomData<&'a ()>);

impl<'a> Value<'a> {
    /// Copies a tensor into the runtime.
    pub(crate) fn new(allocator: Handle<'a, OrtAllocator>, array: &Array) -> Result<Self> {
        let api = allocator.api;
        let shape: Vec<_> = array.shape.iter().map(|&extent| extent as i64).collect();
        // SAFETY: the shape has the length that is passed, and the value is a new one.
        let value = unsafe {
            let value = fetch!(
                api,
                CreateTensorAsOrtValue(
                    allocator.as_ptr().cast_mut(),
                    shape.as_ptr(),
                    shape.len(),
                    array.element.0 as _
                )
            )?;
            api.own(value, api.table().ReleaseValue)
        };
        if View::of(value.handle())?.bytes.len() != array.bytes.len() {
            return Err(Error::invalid("a tensor's data does not fit its shape"));
        }
        if !array.bytes.is_empty() {
            // SAFETY: the value has room for just these bytes.
            unsafe {
                let start = fetch!(api, GetTensorMutableData(value.as_ptr()))?;
                ptr::copy_nonoverlapping(array.bytes.as_ptr(), start.cast(), array.bytes.len());
            }
        }
        Ok(Self(value, PhantomData))
    }

    /// A copy of it, if it is a tensor of numbers.
    pub fn to_array(&self) -> Result<Option<Array>> {
        let value = self.0.handle();
        let view = (value.get(|api| api.IsTensor)? != 0).then(|| View::of(value));
        let view = view
            .transpose()?
            .filter(|view| view.element.bytes().is_some());
        Ok(view.map(
            |View {
                 element,
                 shape,
                 bytes,
             }| Array {
                element,
                shape,
                bytes: bytes.to_vec(),
            },
        ))
    }
}

//! ONNX Runtime's tensors and their stated types.

use std::ffi::c_void;
use std::ptr;

use kerntune_graph::internal::{Declared, ElementType, Extent};

use crate::api::{Handle, array, text};
use crate::error::{Error, Result};
use crate::sys::{OrtTensorTypeAndShapeInfo, OrtTypeInfo, OrtValue};

/// A dense tensor in the host's memory.
pub(crate) struct View<'a> {
    pub(crate) element: ElementType,
    pub(crate) shape: Vec<usize>,
    /// Empty for a type that kerntune can't decode, such as strings.
    pub(crate) bytes: &'a [u8],
}

impl<'a> View<'a> {
    pub(crate) fn of(value: Handle<'a, OrtValue>) -> Result<Self> {
        let api = value.api;
        let info = value.get(|api| api.GetTensorTypeAndShape)?;
        // SAFETY: the description is a new one.
        let info = unsafe { api.own(info, api.table().ReleaseTensorTypeAndShapeInfo) };
        let element = element(info.handle())?;
        let shape: Vec<usize> = (extents(info.handle())?.into_iter())
            .map(|extent| extent.try_into().map_err(Error::failed))
            .collect::<Result<_>>()?;
        let length = element.bytes().unwrap_or(0) * shape.iter().product::<usize>();
        let start: *const c_void = if length == 0 {
            ptr::null()
        } else {
            value.get(|api| api.GetTensorData)?
        };
        // SAFETY: that is the size of the data, which lives as long as the value.
        let bytes = unsafe { array(start.cast(), length) };
        Ok(Self {
            element,
            shape,
            bytes,
        })
    }
}

fn element(info: Handle<OrtTensorTypeAndShapeInfo>) -> Result<ElementType> {
    Ok(ElementType(info.get(|api| api.GetTensorElementType)? as i32))
}

fn extents(info: Handle<OrtTensorTypeAndShapeInfo>) -> Result<Vec<i64>> {
    info.list(|api| (api.GetDimensionsCount, api.GetDimensions), 0)
}

/// What is stated of a value. One that is no tensor has no type. The C API gives an unknown rank
/// as that of a scalar.
pub(crate) fn declared(name: String, info: Option<Handle<OrtTypeInfo>>) -> Result<Declared> {
    let tensor = info.map(|info| info.part(|api| api.CastTypeInfoToTensorInfo));
    let Some(tensor) = tensor.transpose()?.flatten() else {
        return Ok(Declared {
            name,
            ..Declared::default()
        });
    };
    let symbols = tensor.list(
        |api| (api.GetDimensionsCount, api.GetSymbolicDimensions),
        ptr::null(),
    )?;
    let shape = extents(tensor)?
        .into_iter()
        .zip(symbols)
        .map(|(extent, symbol)| {
            // SAFETY: the names live as long as the description.
            match unsafe { text(symbol) } {
                _ if extent >= 0 => Extent::Fixed(extent),
                symbol if symbol.is_empty() => Extent::Unnamed,
                symbol => Extent::Symbol(symbol),
            }
        });
    Ok(Declared {
        name,
        element: element(tensor)?,
        shape: Some(shape.collect()),
    })
}

/// The floats that these bytes are, if they are aligned for that.
pub(crate) fn as_floats(bytes: &[u8]) -> Option<&[f32]> {
    // SAFETY: any four bytes are a float.
    let (before, floats, after) = unsafe { bytes.align_to() };
    (before.is_empty() && after.is_empty()).then_some(floats)
}

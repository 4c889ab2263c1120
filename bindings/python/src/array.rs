//! NumPy's arrays as the kernels' views.

use std::ops::Range;
use std::{ptr, slice};

use kerntune_space::{Dtype, TensorSpec, View, ViewMut};
use numpy::npyffi::{self, NPY_ARRAY_WRITEABLE, NpyTypes, PY_ARRAY_API};
use numpy::{PyArrayDescr, PyArrayDescrMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

/// The kernels were tuned on tensors that start on a cache line.
const LINE: usize = 64;
/// For an output this large, a second array object costs less than a misaligned start does.
const WORTH_ALIGNING: usize = 16 << 10;

/// NumPy's name for a type. It has no `bf16`, which therefore arrives as its bits.
pub(crate) fn numpy_name(dtype: Dtype) -> &'static str {
    match dtype {
        Dtype::F16 => "float16",
        Dtype::Bf16 => "uint16",
        Dtype::I8 => "int8",
        Dtype::U8 => "uint8",
        Dtype::I32 => "int32",
        Dtype::I64 => "int64",
        _ => "float32",
    }
}

/// The arrays that a kernel can take as they are: of one type and shape, aligned and in C's order.
pub(crate) struct Form {
    dtype: Dtype,
    descr: Py<PyArrayDescr>,
    shape: Vec<usize>,
}

/// An array of some [`Form`].
pub(crate) struct Array<'py> {
    array: Bound<'py, PyUntypedArray>,
    dtype: Dtype,
}

impl Form {
    pub(crate) fn of(py: Python<'_>, spec: &TensorSpec) -> PyResult<Self> {
        Self::new(py, spec.dtype(), spec.shape().to_vec())
    }

    pub(crate) fn new(py: Python<'_>, dtype: Dtype, shape: Vec<usize>) -> PyResult<Self> {
        let descr = PyArrayDescr::new(py, numpy_name(dtype))?.unbind();
        Ok(Self {
            dtype,
            descr,
            shape,
        })
    }

    pub(crate) fn accept<'py>(&self, object: &Bound<'py, PyAny>) -> Option<Array<'py>> {
        let array = object.cast::<PyUntypedArray>().ok()?;
        // A subclass, such as a masked array, may mean more than its memory says.
        // SAFETY: the object is alive, and the GIL is held.
        let is_plain = unsafe { npyffi::PyArray_CheckExact(object.py(), object.as_ptr()) } != 0;
        let fits = is_plain
            && array.shape() == self.shape
            && array.is_c_contiguous()
            && array.is_aligned()
            && array.dtype().is_equiv_to(self.descr.bind(object.py()));
        fits.then(|| Array {
            array: array.clone(),
            dtype: self.dtype,
        })
    }

    /// A new array, for a kernel to fill.
    pub(crate) fn empty<'py>(&self, py: Python<'py>) -> PyResult<Array<'py>> {
        let len = self.shape.iter().product::<usize>();
        if len * self.dtype.bytes() < WORTH_ALIGNING {
            return self.allocate(py, &self.shape, None);
        }
        let base = self.allocate(py, &[len + LINE], None)?;
        self.allocate(py, &self.shape, Some(base))
    }

    /// An array with memory of its own, or in that of `base`, which has a line to spare.
    fn allocate<'py>(
        &self,
        py: Python<'py>,
        shape: &[usize],
        base: Option<Array<'py>>,
    ) -> PyResult<Array<'py>> {
        let (data, flags) = match base.as_ref().map(Array::data) {
            Some(data) => (
                data.wrapping_add(data.align_offset(LINE)),
                NPY_ARRAY_WRITEABLE,
            ),
            None => (ptr::null_mut(), 0),
        };
        // SAFETY: NumPy only reads the extents, which fit its signed type, as those of any workload
        // do. It takes over the references to the type and to the base, which keeps `data` alive.
        unsafe {
            let array = PY_ARRAY_API.PyArray_NewFromDescr(
                py,
                npyffi::get_type_object(py, NpyTypes::PyArray_Type),
                self.descr.clone_ref(py).into_ptr().cast(),
                shape.len() as _,
                shape.as_ptr().cast_mut().cast(),
                ptr::null_mut(),
                data.cast(),
                flags,
                ptr::null_mut(),
            );
            let array: Bound<'py, PyUntypedArray> =
                Bound::from_owned_ptr_or_err(py, array)?.cast_into_unchecked();
            if let Some(base) = base
                && PY_ARRAY_API.PyArray_SetBaseObject(
                    py,
                    array.as_array_ptr(),
                    base.array.into_ptr(),
                ) != 0
            {
                return Err(PyErr::fetch(py));
            }
            Ok(Array {
                array,
                dtype: self.dtype,
            })
        }
    }
}

impl<'py> Array<'py> {
    fn fields(&self) -> &npyffi::PyArrayObject_fields {
        // SAFETY: the pointer is to a live array, which `self` holds.
        unsafe { &(*self.array.as_array_ptr()).fields }
    }

    fn data(&self) -> *mut u8 {
        self.fields().data.cast()
    }

    fn addresses(&self) -> Range<usize> {
        self.data().addr()..self.data().addr() + self.array.len() * self.dtype.bytes()
    }

    /// Its elements. As with NumPy's own functions, other threads must leave them alone meanwhile.
    pub(crate) fn view(&self) -> View<'_> {
        // SAFETY: the array is contiguous and not empty, so it owns or keeps alive these bytes.
        let bytes = unsafe { slice::from_raw_parts(self.data(), self.addresses().len()) };
        View::from_bytes(self.dtype, bytes).expect("a form's arrays are aligned")
    }

    /// Its elements, unless it is read-only or shares memory with one of `others`.
    pub(crate) fn view_mut(&mut self, others: &[Array<'_>]) -> Option<ViewMut<'_>> {
        let own = self.addresses();
        let overlaps = |other: Range<usize>| other.start < own.end && own.start < other.end;
        if self.fields().flags & NPY_ARRAY_WRITEABLE == 0
            || others.iter().map(Array::addresses).any(overlaps)
        {
            return None;
        }
        // SAFETY: as in `view`, and no other view of this call reaches these bytes.
        let bytes = unsafe { slice::from_raw_parts_mut(self.data(), own.len()) };
        ViewMut::from_bytes(self.dtype, bytes)
    }

    pub(crate) fn into_any(self) -> Bound<'py, PyAny> {
        self.array.into_any()
    }
}

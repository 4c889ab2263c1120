//! Checks what a C caller passes, and makes Rust's types of it.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::{ptr, slice};

use kerntune_space::{Dtype, View, ViewMut};

use crate::error::{Error, KerntuneStatus, Result, guard};

/// A dense, row-major tensor to read. Its elements have the type that the workload gives it.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct KerntuneTensor {
    data: *const c_void,
    bytes: usize,
}

/// Memory to write.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) struct KerntuneBuffer {
    data: *mut c_void,
    bytes: usize,
}

impl KerntuneTensor {
    pub(crate) fn is_given(self) -> bool {
        !self.data.is_null() || self.bytes > 0
    }

    fn addresses(self, name: &str) -> Result<Range<usize>> {
        let start = required((!self.data.is_null()).then_some(self.data.addr()), name)?;
        let end = start.checked_add(self.bytes);
        let end = end.filter(|_| isize::try_from(self.bytes).is_ok());
        let cause = format_args!("the {name} can't have {} bytes", self.bytes);
        Ok(start..end.ok_or_else(|| KerntuneStatus::Tensor.because(cause))?)
    }

    /// # Safety
    /// Unless `data` is null, its `bytes` can be read, and don't change, for `'a`.
    pub(crate) unsafe fn view<'a>(self, name: &str, dtype: Dtype) -> Result<View<'a>> {
        self.addresses(name)?;
        // SAFETY: it is not null or too long, and the caller vouches for the memory.
        let bytes = unsafe { slice::from_raw_parts(self.data.cast(), self.bytes) };
        View::from_bytes(dtype, bytes).ok_or_else(|| misaligned(name, dtype))
    }
}

impl KerntuneBuffer {
    pub(crate) fn as_tensor(self) -> KerntuneTensor {
        KerntuneTensor {
            data: self.data,
            bytes: self.bytes,
        }
    }

    /// # Safety
    /// Unless `data` is null, its `bytes` can be written, and nothing else uses them, for `'a`.
    pub(crate) unsafe fn slice<'a>(self, name: &str) -> Result<&'a mut [u8]> {
        if self.bytes == 0 {
            return Ok(&mut []);
        }
        self.as_tensor().addresses(name)?;
        // SAFETY: it is not null or too long, and the caller vouches for the memory.
        Ok(unsafe { slice::from_raw_parts_mut(self.data.cast(), self.bytes) })
    }

    /// # Safety
    /// As for [`Self::slice`].
    pub(crate) unsafe fn view<'a>(self, name: &str, dtype: Dtype) -> Result<ViewMut<'a>> {
        // SAFETY: the caller's promise is the same.
        let bytes = unsafe { self.slice(name) }?;
        ViewMut::from_bytes(dtype, bytes).ok_or_else(|| misaligned(name, dtype))
    }

    /// Refuses a tensor that writing here would change.
    pub(crate) fn apart(self, name: &str, other: KerntuneTensor, other_name: &str) -> Result<()> {
        if self.bytes == 0 || other.bytes == 0 {
            return Ok(());
        }
        let (one, other) = (
            self.as_tensor().addresses(name)?,
            other.addresses(other_name)?,
        );
        if one.start < other.end && other.start < one.end {
            let cause = format_args!("the {name} overlaps the {other_name}");
            return Err(KerntuneStatus::Tensor.because(cause));
        }
        Ok(())
    }
}

fn misaligned(name: &str, dtype: Dtype) -> Error {
    KerntuneStatus::Tensor.because(format_args!(
        "the {name} holds {dtype}, so its address and its bytes must be multiples of {}",
        dtype.bytes()
    ))
}

pub(crate) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| KerntuneStatus::Argument.because(format_args!("the {name} is null")))
}

/// # Safety
/// `text` is null, or ends with a zero byte and lasts for `'a`.
pub(crate) unsafe fn c_str<'a>(text: *const c_char) -> Option<&'a CStr> {
    // SAFETY: it is not null, and the caller vouches for the rest.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) })
}

pub(crate) fn utf8<'a>(text: Option<&'a CStr>, name: &str) -> Result<&'a str> {
    (required(text, name)?.to_str())
        .map_err(|_| KerntuneStatus::Argument.because(format_args!("the {name} is not UTF-8")))
}

/// Runs a call that makes an object, and leaves it in `place`, or null if the call fails.
pub(crate) fn create<T>(
    place: Option<&mut MaybeUninit<*mut T>>,
    make: impl FnOnce() -> Result<T>,
) -> KerntuneStatus {
    guard(|| {
        let place = required(place, "place for the result")?.write(ptr::null_mut());
        *place = Box::into_raw(Box::new(make()?));
        Ok(())
    })
}

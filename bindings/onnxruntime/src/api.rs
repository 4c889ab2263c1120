//! Calls across the C API, in both directions: statuses become errors, and errors and panics statuses.

use std::ffi::{CStr, CString, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use crate::error::{Error, Result};
use crate::sys::{OrtApi, OrtApiBase, OrtEpApi, OrtStatus};

/// The first with providers that read graphs. It is that of ONNX Runtime 1.23.
pub(crate) const VERSION: u32 = 23;

/// Null for success.
pub(crate) type Status = *mut OrtStatus;

/// Calls a function of ONNX Runtime that returns a status. It needs an `unsafe` block.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $api.check($crate::api::present($api.table().$function)($($argument),*))
    };
}

/// As [`call`], for a function that writes its result to one more argument.
macro_rules! fetch {
    ($api:expr, $function:ident($($argument:expr),*)) => {
        $api.result_of(|out| $crate::api::present($api.table().$function)($($argument,)* out))
    };
}

pub(crate) use {call, fetch};

pub(crate) fn present<F>(function: Option<F>) -> F {
    function.expect("ONNX Runtime's table of functions is full")
}

/// One ONNX Runtime's functions. A process may hold several, so there is no global one.
#[derive(Clone, Copy)]
pub(crate) struct Api(&'static OrtApi);

// SAFETY: the table is constant, and its functions may be called from any thread.
unsafe impl Send for Api {}
// SAFETY: as above.
unsafe impl Sync for Api {}

impl Api {
    /// # Safety
    /// `base` is ONNX Runtime's, which stays loaded.
    pub(crate) unsafe fn new(base: &OrtApiBase) -> Result<Self> {
        // SAFETY: it gives a static string.
        let found = unsafe { text(present(base.GetVersionString)()) };
        // SAFETY: as the caller promises.
        let api = unsafe { Self::of_version(base, VERSION) };
        // That release asks a provider on the CPU for kernels that copy to and from the host.
        api.filter(|_| found != "1.23.0").ok_or_else(|| {
            Error::failed(format_args!(
                "ONNX Runtime {found} is too old; the provider needs 1.23.1 or later"
            ))
        })
    }

    /// # Safety
    /// As for [`Api::new`]. Only the functions of `version` may be called.
    pub(crate) unsafe fn of_version(base: &OrtApiBase, version: u32) -> Option<Self> {
        // SAFETY: it gives null, or a static table.
        unsafe { present(base.GetApi)(version).as_ref() }.map(Self)
    }

    pub(crate) fn table(self) -> &'static OrtApi {
        self.0
    }

    pub(crate) fn for_providers(self) -> &'static OrtEpApi {
        // SAFETY: a build that loads providers has this static table.
        unsafe { &*present(self.0.GetEpApi)() }
    }

    /// # Safety
    /// `status` is null, or one that the caller owns.
    pub(crate) unsafe fn check(self, status: Status) -> Result<()> {
        if status.is_null() {
            return Ok(());
        }
        // SAFETY: the status is live until it is released here.
        unsafe {
            let error = Error {
                code: present(self.0.GetErrorCode)(status),
                message: text(present(self.0.GetErrorMessage)(status)),
            };
            present(self.0.ReleaseStatus)(status);
            Err(error)
        }
    }

    /// # Safety
    /// `function` returns what [`Api::check`] takes, and zero is a valid `T`.
    pub(crate) unsafe fn result_of<T>(self, function: impl FnOnce(*mut T) -> Status) -> Result<T> {
        let mut out = MaybeUninit::zeroed();
        // SAFETY: as the caller promises.
        unsafe {
            self.check(function(out.as_mut_ptr()))?;
            Ok(out.assume_init())
        }
    }

    /// Runs the body of a function that ONNX Runtime has called.
    pub(crate) fn guard(self, body: impl FnOnce() -> Result<()>) -> Status {
        let error = match catch_unwind(AssertUnwindSafe(body)) {
            Ok(Ok(())) => return ptr::null_mut(),
            Ok(Err(error)) => error,
            Err(panic) => {
                let cause = (panic.downcast_ref::<&str>().copied())
                    .or_else(|| panic.downcast_ref::<String>().map(String::as_str));
                Error::failed(format_args!("internal error: {}", cause.unwrap_or("panic")))
            }
        };
        let message = c_text(&format!("kerntune: {error}"));
        // SAFETY: it copies the message.
        unsafe { present(self.0.CreateStatus)(error.code, message.as_ptr()) }
    }

    /// # Safety
    /// `object` is this runtime's, and lives for `'a`.
    pub(crate) unsafe fn handle<'a, T>(self, object: *const T) -> Handle<'a, T> {
        Handle {
            api: self,
            object,
            lifetime: PhantomData,
        }
    }

    /// # Safety
    /// The caller owns `object`, and `release` is the function that ends it.
    pub(crate) unsafe fn own<T>(self, object: *mut T, release: Option<Release<T>>) -> Owned<T> {
        Owned {
            api: self,
            object,
            release: present(release),
        }
    }
}

type Release<T> = unsafe extern "C" fn(*mut T);
type Getter<T, R> = Option<unsafe extern "C" fn(*const T, *mut R) -> Status>;
type Filler<T, E> = Option<unsafe extern "C" fn(*const T, *mut E, usize) -> Status>;

/// A live object of ONNX Runtime's. Its methods take the function to call, picked from the table.
pub(crate) struct Handle<'a, T> {
    pub(crate) api: Api,
    object: *const T,
    lifetime: PhantomData<&'a T>,
}

impl<T> Clone for Handle<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<'_, T> {}

impl<'a, T> Handle<'a, T> {
    pub(crate) fn as_ptr(self) -> *const T {
        self.object
    }

    /// A number, flag or pointer.
    pub(crate) fn get<R: Copy>(self, getter: impl Fn(&OrtApi) -> Getter<T, R>) -> Result<R> {
        let getter = present(getter(self.api.0));
        // SAFETY: the object is live, and the table's getters write plain data.
        unsafe { self.api.result_of(|out| getter(self.object, out)) }
    }

    /// A string. One that is absent is empty.
    pub(crate) fn text(self, getter: fn(&OrtApi) -> Getter<T, *const c_char>) -> Result<String> {
        // SAFETY: the string lives as long as the object.
        self.get(getter).map(|string| unsafe { text(string) })
    }

    /// An object that this one holds, if it has one.
    pub(crate) fn part<P>(
        self,
        getter: fn(&OrtApi) -> Getter<T, *const P>,
    ) -> Result<Option<Handle<'a, P>>> {
        self.get(getter).map(|part| self.holding(part))
    }

    /// The entries of a list, by its function that counts and its function that fills.
    pub(crate) fn list<E: Copy>(
        self,
        functions: impl Fn(&OrtApi) -> (Getter<T, usize>, Filler<T, E>),
        blank: E,
    ) -> Result<Vec<E>> {
        let (count, fill) = functions(self.api.0);
        let mut entries = vec![blank; self.get(|_| count)?];
        if !entries.is_empty() {
            // SAFETY: the object is live, and the list has the length that is passed.
            unsafe {
                let status = present(fill)(self.object, entries.as_mut_ptr(), entries.len());
                self.api.check(status)?;
            }
        }
        Ok(entries)
    }

    /// A list of objects that this one holds. It has a gap for an optional one that is left out.
    pub(crate) fn parts<P>(
        self,
        functions: impl Fn(&OrtApi) -> (Getter<T, usize>, Filler<T, *const P>),
    ) -> Result<Vec<Option<Handle<'a, P>>>> {
        let parts = self.list(functions, ptr::null())?;
        Ok(parts.into_iter().map(|part| self.holding(part)).collect())
    }

    fn holding<P>(self, part: *const P) -> Option<Handle<'a, P>> {
        // SAFETY: a part lives as long as the object that holds it.
        (!part.is_null()).then(|| unsafe { self.api.handle(part) })
    }
}

/// An object that is released when this is dropped.
pub(crate) struct Owned<T> {
    api: Api,
    object: *mut T,
    release: Release<T>,
}

impl<T> Owned<T> {
    pub(crate) fn as_ptr(&self) -> *mut T {
        self.object
    }

    pub(crate) fn handle(&self) -> Handle<'_, T> {
        // SAFETY: the object lives until this is dropped.
        unsafe { self.api.handle(self.object) }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: this owns the object.
        unsafe { (self.release)(self.object) }
    }
}

/// One of our objects, behind the table of functions that ONNX Runtime calls on it.
#[repr(C)]
pub(crate) struct Exported<Table, State> {
    table: Table,
    /// To a later ONNX Runtime with a longer table, these are functions that we lack.
    later: [usize; 32],
    state: State,
}

impl<Table, State: Send + Sync> Exported<Table, State> {
    pub(crate) fn export(table: Table, state: State) -> *mut Table {
        let later = [0; 32];
        Box::into_raw(Box::new(Self {
            table,
            later,
            state,
        }))
        .cast()
    }

    /// # Safety
    /// `table` came from [`Exported::export`], and is not released during `'a`.
    pub(crate) unsafe fn state<'a>(table: *const Table) -> &'a State {
        // SAFETY: the table is the first field.
        unsafe { &(*table.cast::<Self>()).state }
    }

    /// # Safety
    /// `table` is null or came from [`Exported::export`], and is not used again.
    pub(crate) unsafe extern "C" fn release(table: *mut Table) {
        if !table.is_null() {
            // SAFETY: it is the box of `export`.
            let object = unsafe { Box::from_raw(table.cast::<Self>()) };
            // There is no way to report a panic from here.
            let _ = catch_unwind(AssertUnwindSafe(|| drop(object)));
        }
    }
}

/// # Safety
/// `string` is null or ends in a zero.
pub(crate) unsafe fn text(string: *const c_char) -> String {
    if string.is_null() {
        return String::new();
    }
    // SAFETY: as the caller promises.
    unsafe { CStr::from_ptr(string) }
        .to_string_lossy()
        .into_owned()
}

pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// An array from C, which may be null where it is empty.
///
/// # Safety
/// `start` has `length` elements, which stay as they are during `'a`.
pub(crate) unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    if length == 0 {
        return &[];
    }
    // SAFETY: as the caller promises.
    unsafe { std::slice::from_raw_parts(start, length) }
}

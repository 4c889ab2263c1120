//! Sessions of an ONNX Runtime that this program loads, with and without the provider.

use std::ffi::{CString, c_char};
use std::marker::PhantomData;
use std::path::Path;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use kerntune_graph::StepTime;
use kerntune_graph::internal::Declared;

use crate::api::{Api, Owned, Status, array, c_text, call, fetch, present, text};
use crate::error::{Error, Result};
use crate::fused::Observer;
use crate::sys::{
    ORT_LOGGING_LEVEL_FATAL, OrtAllocator, OrtEnv, OrtEpDevice, OrtEpFactory, OrtSession,
    OrtTypeInfo,
};
use crate::tensor::declared;
use crate::value::{Array, Value};
use crate::{factory, library};

/// ONNX Runtime, with one pool of threads for all its sessions.
///
/// With a pool each, the threads of an idle session would spin on the cores of the one that is timed.
pub struct Runtime {
    api: Api,
    // These are dropped in this order.
    device: Owned<OrtEpDevice>,
    _factory: Owned<OrtEpFactory>,
    environment: Owned<OrtEnv>,
    allocator: *mut OrtAllocator,
    observer: Arc<Observer>,
    threads: usize,
}

impl Runtime {
    /// Loads the library, and starts so many threads, the caller's among them.
    pub fn load(threads: usize) -> Result<Self> {
        let (api, observer) = (library::load()?, Arc::<Observer>::default());
        let factory = factory::in_process(api, Arc::clone(&observer));
        let table = api.table();
        // SAFETY: each object is owned once it is made, and the list of devices is the environment's.
        unsafe {
            let pool = api.own(
                fetch!(api, CreateThreadingOptions())?,
                table.ReleaseThreadingOptions,
            );
            call!(
                api,
                SetGlobalIntraOpNumThreads(
                    pool.as_ptr(),
                    threads.try_into().map_err(Error::invalid)?
                )
            )?;
            call!(api, SetGlobalInterOpNumThreads(pool.as_ptr(), 1))?;
            // Its errors come back as statuses.
            let level = ORT_LOGGING_LEVEL_FATAL;
            let environment = fetch!(
                api,
                CreateEnvWithGlobalThreadPools(level, c"kerntune".as_ptr(), pool.as_ptr())
            )?;
            let environment = api.own(environment, table.ReleaseEnv);
            call!(api, DisableTelemetryEvents(environment.as_ptr()))?;
            let mut known = ptr::null();
            let count = fetch!(api, GetEpDevices(environment.as_ptr(), &mut known))?;
            let hardware: Vec<_> = array(known, count)
                .iter()
                .map(|&device| present(table.EpDevice_Device)(device))
                .collect();
            let device = factory::device_on_cpu(factory.as_ptr(), &hardware)?
                .ok_or_else(|| Error::failed("ONNX Runtime lists no CPU"))?;
            Ok(Self {
                api,
                device: api.own(device, api.for_providers().ReleaseEpDevice),
                _factory: factory,
                environment,
                allocator: fetch!(api, GetAllocatorWithDefaultOptions())?,
                observer,
                threads,
            })
        }
    }

    /// A session of a model. With options for the provider it has the provider, and without them it is plain.
    /// If it `is_exact`, the runtime's 8-bit products are slower on AVX2, and don't saturate.
    pub fn session(
        &self,
        model: &Path,
        provider: Option<&[(&str, &str)]>,
        is_exact: bool,
    ) -> Result<Session<'_>> {
        let (api, environment, path) = (self.api, self.environment.as_ptr(), native(model));
        // SAFETY: each object is owned once it is made, and the lists have the lengths that are passed.
        let session = unsafe {
            let options = api.own(
                fetch!(api, CreateSessionOptions())?,
                api.table().ReleaseSessionOptions,
            );
            call!(api, DisablePerSessionThreads(options.as_ptr()))?;
            if is_exact {
                let key = c"session.x64quantprecision".as_ptr();
                call!(
                    api,
                    AddSessionConfigEntry(options.as_ptr(), key, c"1".as_ptr())
                )?;
            }
            if let Some(pairs) = provider {
                let keys = Names::new(pairs.iter().map(|pair| pair.0));
                let values = Names::new(pairs.iter().map(|pair| pair.1));
                let device = self.device.as_ptr().cast_const();
                call!(
                    api,
                    SessionOptionsAppendExecutionProvider_V2(
                        options.as_ptr(),
                        environment,
                        &device,
                        1,
                        keys.as_ptr(),
                        values.as_ptr(),
                        pairs.len()
                    )
                )?;
            }
            let session = fetch!(
                api,
                CreateSession(environment, path.as_ptr().cast(), options.as_ptr())
            )?;
            api.own(session, api.table().ReleaseSession)
        };
        let (table, handle) = (api.table(), session.handle());
        let inputs = self.ports(
            &session,
            handle.get(|api| api.SessionGetInputCount)?,
            table.SessionGetInputName,
            table.SessionGetInputTypeInfo,
        )?;
        let outputs = self.ports(
            &session,
            handle.get(|api| api.SessionGetOutputCount)?,
            table.SessionGetOutputName,
            table.SessionGetOutputTypeInfo,
        )?;
        Ok(Session {
            runtime: self,
            session,
            input_names: Names::new(inputs.iter().map(|input| input.name.as_str())),
            output_names: Names::new(outputs.iter().map(|output| output.name.as_str())),
            inputs,
            outputs,
            taken: self.observer.nodes.swap(0, Ordering::Relaxed),
        })
    }

    /// A session's inputs or outputs, by the functions for their names and their types.
    fn ports(
        &self,
        session: &Owned<OrtSession>,
        count: usize,
        name: Option<
            unsafe extern "C" fn(
                *const OrtSession,
                usize,
                *mut OrtAllocator,
                *mut *mut c_char,
            ) -> Status,
        >,
        info: Option<
            unsafe extern "C" fn(*const OrtSession, usize, *mut *mut OrtTypeInfo) -> Status,
        >,
    ) -> Result<Vec<Declared>> {
        let (api, session) = (self.api, session.as_ptr());
        // SAFETY: the place is below the count, and the name and the description are ours to free.
        let port = |at| unsafe {
            let allocated = api.result_of(|out| present(name)(session, at, self.allocator, out))?;
            let name = text(allocated);
            call!(api, AllocatorFree(self.allocator, allocated.cast()))?;
            let info = api.own(
                api.result_of(|out| present(info)(session, at, out))?,
                api.table().ReleaseTypeInfo,
            );
            declared(name, Some(info.handle()))
        };
        (0..count).map(port).collect()
    }

    /// Copies a tensor into the runtime.
    pub fn value(&self, array: &Array) -> Result<Value<'_>> {
        // SAFETY: the default allocator is static.
        Value::new(unsafe { self.api.handle(self.allocator) }, array)
    }

    /// The threads that it was loaded with.
    pub fn threads(&self) -> usize {
        self.threads
    }
}

/// A model that is ready to run.
pub struct Session<'a> {
    runtime: &'a Runtime,
    session: Owned<OrtSession>,
    input_names: Names,
    output_names: Names,
    /// The inputs that a run needs.
    pub inputs: Vec<Declared>,
    /// The outputs that it gives.
    pub outputs: Vec<Declared>,
    /// How many nodes the provider has taken, of the graph as the runtime has simplified it.
    pub taken: usize,
}

impl<'a> Session<'a> {
    /// Computes every output. The inputs are in the session's order.
    pub fn run(&self, inputs: &[Value]) -> Result<Vec<Value<'a>>> {
        assert_eq!(inputs.len(), self.inputs.len());
        let api = self.runtime.api;
        let inputs: Vec<_> = inputs
            .iter()
            .map(|input| input.0.as_ptr().cast_const())
            .collect();
        let mut outputs = vec![ptr::null_mut(); self.outputs.len()];
        // SAFETY: each list has the length that is passed, and the outputs are new values.
        unsafe {
            call!(
                api,
                Run(
                    self.session.as_ptr(),
                    ptr::null(),
                    self.input_names.as_ptr(),
                    inputs.as_ptr(),
                    inputs.len(),
                    self.output_names.as_ptr(),
                    outputs.len(),
                    outputs.as_mut_ptr()
                )
            )?;
            let own = |output| Value(api.own(output, api.table().ReleaseValue), PhantomData);
            Ok(outputs.into_iter().map(own).collect())
        }
    }

    /// The time of each of the provider's steps in one run.
    pub fn profile(&self, inputs: &[Value]) -> Result<Vec<StepTime>> {
        let observer = &self.runtime.observer;
        *observer.profile() = Some(Vec::new());
        let ran = self.run(inputs);
        let steps = observer.profile().take();
        ran.map(|_| steps.unwrap_or_default())
    }
}

/// A list of strings for C.
struct Names {
    pointers: Vec<*const c_char>,
    _strings: Vec<CString>,
}

impl Names {
    fn new<'a>(names: impl Iterator<Item = &'a str>) -> Self {
        let strings: Vec<_> = names.map(c_text).collect();
        Self {
            pointers: strings.iter().map(|string| string.as_ptr()).collect(),
            _strings: strings,
        }
    }

    fn as_ptr(&self) -> *const *const c_char {
        self.pointers.as_ptr()
    }
}

/// A path as the runtime takes it, which on Windows is in wide characters.
#[cfg(windows)]
fn native(path: &Path) -> Vec<u16> {
    std::os::windows::ffi::OsStrExt::encode_wide(path.as_os_str())
        .chain([0])
        .collect()
}

#[cfg(not(windows))]
fn native(path: &Path) -> Vec<u8> {
    [path.as_os_str().as_encoded_bytes(), &[0]].concat()
}

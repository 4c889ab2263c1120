//! The library's entry points, and the factory that makes a provider for each session.

use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::{mem, ptr};

use crate::api::{
    Api, Exported, Handle, Owned, Status, VERSION, array, c_text, call, fetch, present, text,
};
use crate::error::{Error, Result};
use crate::fused::Observer;
use crate::options::{Environment, Options};
use crate::provider::{C_NAME, Provider};
use crate::sys::{
    ORT_LOGGING_LEVEL_WARNING, OrtApiBase, OrtDataTransferImpl, OrtEp, OrtEpDevice, OrtEpFactory,
    OrtHardwareDevice, OrtHardwareDeviceType_CPU, OrtKeyValuePairs, OrtLogger, OrtSessionOptions,
};

struct Factory {
    api: Api,
    observer: Option<Arc<Observer>>,
}

type Object = Exported<OrtEpFactory, Factory>;

/// ONNX Runtime calls this when the library is registered.
#[unsafe(no_mangle)]
unsafe extern "C" fn CreateEpFactories(
    _name: *const c_char,
    base: &OrtApiBase,
    _logger: *const OrtLogger,
    factories: *mut *mut OrtEpFactory,
    room: usize,
    count: *mut usize,
) -> Status {
    // SAFETY: the runtime outlives its providers, and `guard` needs only the first version.
    let Some(oldest) = (unsafe { Api::of_version(base, 1) }) else {
        return ptr::null_mut();
    };
    oldest.guard(|| {
        // An older runtime passes other arguments after `base`, so this comes first.
        // SAFETY: the runtime outlives its providers.
        let api = unsafe { Api::new(base) }?;
        if room == 0 {
            return Err(Error::invalid("there is no room for a factory"));
        }
        // SAFETY: both are the runtime's places for the results.
        unsafe { (*factories, *count) = (export(api, None), 1) };
        Ok(())
    })
}

/// ONNX Runtime calls this when the library is unregistered.
#[unsafe(no_mangle)]
unsafe extern "C" fn ReleaseEpFactory(factory: *mut OrtEpFactory) -> Status {
    // SAFETY: it is one of `CreateEpFactories`.
    unsafe { Object::release(factory) };
    ptr::null_mut()
}

/// A factory for a runtime that this program has loaded itself.
#[cfg(feature = "session")]
pub(crate) fn in_process(api: Api, observer: Arc<Observer>) -> Owned<OrtEpFactory> {
    // SAFETY: the factory is new.
    unsafe { api.own(export(api, Some(observer)), Some(Object::release)) }
}

fn export(api: Api, observer: Option<Arc<Observer>>) -> *mut OrtEpFactory {
    let table = OrtEpFactory {
        ort_version_supported: VERSION,
        GetName: Some(name),
        GetVendor: Some(vendor),
        GetVendorId: Some(vendor_id),
        GetVersion: Some(version),
        GetSupportedDevices: Some(supported_devices),
        CreateEp: Some(create_provider),
        ReleaseEp: Some(release_provider),
        CreateDataTransfer: Some(no_data_transfer),
        IsStreamAware: Some(is_stream_aware),
        // SAFETY: the other fields are optional functions.
        ..unsafe { mem::zeroed() }
    };
    Object::export(table, Factory { api, observer })
}

extern "C" fn name(_: *const OrtEpFactory) -> *const c_char {
    C_NAME.as_ptr()
}

extern "C" fn vendor(_: *const OrtEpFactory) -> *const c_char {
    c"kerntune".as_ptr()
}

extern "C" fn vendor_id(_: *const OrtEpFactory) -> u32 {
    0
}

extern "C" fn version(_: *const OrtEpFactory) -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

extern "C" fn is_stream_aware(_: *const OrtEpFactory) -> bool {
    false
}

unsafe extern "C" fn no_data_transfer(
    _: *mut OrtEpFactory,
    out: *mut *mut OrtDataTransferImpl,
) -> Status {
    // SAFETY: it is the runtime's place for the result.
    unsafe { *out = ptr::null_mut() };
    ptr::null_mut()
}

/// The provider's device, on the first CPU of a list.
///
/// # Safety
/// The factory and the devices are live, and outlive the result, which the caller owns.
pub(crate) unsafe fn device_on_cpu(
    factory: *mut OrtEpFactory,
    devices: &[*const OrtHardwareDevice],
) -> Result<Option<*mut OrtEpDevice>> {
    // SAFETY: as the caller promises.
    unsafe {
        let api = Object::state(factory).api;
        let kind = present(api.table().HardwareDevice_Type);
        let create = present(api.for_providers().CreateEpDevice);
        let cpu = (devices.iter()).find(|&&device| kind(device) == OrtHardwareDeviceType_CPU);
        cpu.map(|&cpu| api.result_of(|out| create(factory, cpu, ptr::null(), ptr::null(), out)))
            .transpose()
    }
}

unsafe extern "C" fn supported_devices(
    factory: *mut OrtEpFactory,
    devices: *const *const OrtHardwareDevice,
    device_count: usize,
    supported: *mut *mut OrtEpDevice,
    room: usize,
    count: *mut usize,
) -> Status {
    // SAFETY: the runtime passes our factory, its devices, and its places for the results.
    unsafe {
        Object::state(factory).api.guard(|| {
            *count = 0;
            if room > 0
                && let Some(device) = device_on_cpu(factory, array(devices, device_count))?
            {
                (*supported, *count) = (device, 1);
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn create_provider(
    factory: *mut OrtEpFactory,
    _devices: *const *const OrtHardwareDevice,
    _metadata: *const *const OrtKeyValuePairs,
    _device_count: usize,
    session: *const OrtSessionOptions,
    logger: *const OrtLogger,
    provider: *mut *mut OrtEp,
) -> Status {
    // SAFETY: the runtime passes our factory, and objects that live through the call.
    let (Factory { api, observer }, session, logger) = unsafe {
        let factory = Object::state(factory);
        (
            factory,
            factory.api.handle(session),
            factory.api.handle(logger),
        )
    };
    api.guard(|| {
        let options = Options::new(&configuration(session)?, &Environment::of_process())?;
        for warning in &options.warnings {
            warn(logger, &c_text(&format!("kerntune: {warning}")))?;
        }
        // SAFETY: it is the runtime's place for the result.
        unsafe { *provider = Provider::export(*api, options, observer.clone()) };
        Ok(())
    })
}

unsafe extern "C" fn release_provider(_: *mut OrtEpFactory, provider: *mut OrtEp) {
    // SAFETY: it is one of `create_provider`.
    unsafe { Exported::<OrtEp, Provider>::release(provider) }
}

/// The keys and values of a session's configuration, which has every provider's options.
fn configuration(session: Handle<OrtSessionOptions>) -> Result<Vec<(String, String)>> {
    let api = session.api;
    let (mut keys, mut values, mut count) = (ptr::null(), ptr::null(), 0);
    // SAFETY: the lists have `count` strings, which live as long as the pairs.
    unsafe {
        let pairs = fetch!(api, GetSessionOptionsConfigEntries(session.as_ptr()))?;
        let pairs: Owned<_> = api.own(pairs, api.table().ReleaseKeyValuePairs);
        present(api.table().GetKeyValuePairs)(pairs.as_ptr(), &mut keys, &mut values, &mut count);
        let entries = array(keys, count).iter().zip(array(values, count));
        Ok(entries
            .map(|(&key, &value)| (text(key), text(value)))
            .collect())
    }
}

fn warn(logger: Handle<OrtLogger>, message: &CStr) -> Result<()> {
    // An empty string, whether the system's paths are narrow or wide.
    let file = ptr::from_ref::<u16>(&0).cast();
    let (level, function) = (ORT_LOGGING_LEVEL_WARNING, C_NAME.as_ptr());
    // SAFETY: the logger is live, and the strings end in zeros.
    unsafe {
        call!(
            logger.api,
            Logger_LogMessage(logger.as_ptr(), level, message.as_ptr(), file, 0, function)
        )
    }
}

//! Finding a device, describing it as a target, and hearing of its errors.

use kerntune_space::internal::GpuLimits;
use kerntune_space::{Gpu, Target};
use pollster::block_on;
use wgpu::{DeviceType, ErrorFilter, Features};

use crate::GpuError;

/// Opens the device that the command line's `--device gpu` uses. Keep the queue as long as the device.
///
/// That is a discrete card before an integrated one, and a software adapter last. The environment
/// variable `WGPU_ADAPTER_NAME` keeps only the adapters with that text in their name.
pub fn open() -> Result<(wgpu::Device, wgpu::Queue), GpuError> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty().with_env(),
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY));
    if adapters.is_empty() {
        return Err(GpuError::NoAdapter);
    }
    let wanted = std::env::var("WGPU_ADAPTER_NAME").unwrap_or_default();
    let name = |adapter: &wgpu::Adapter| adapter.get_info().name;
    let adapter = (adapters.iter())
        .filter(|adapter| {
            name(adapter)
                .to_lowercase()
                .contains(&wanted.to_lowercase())
        })
        .min_by_key(|adapter| match adapter.get_info().device_type {
            DeviceType::DiscreteGpu => 0,
            DeviceType::IntegratedGpu => 1,
            DeviceType::VirtualGpu | DeviceType::Other => 2,
            DeviceType::Cpu => 3,
        })
        .ok_or_else(|| GpuError::NoSuchAdapter {
            found: adapters.iter().map(name).collect(),
            wanted,
        })?;
    block_on(adapter.request_device(&device_descriptor(adapter))).map_err(GpuError::device)
}

/// The features and limits that the tuner asks of `adapter`.
///
/// A device that has these, and any others, has the [`target`] of the tuner's records. One with less
/// runs the kernels too, and a lookup gives it the nearest schedule that it can run.
pub fn device_descriptor(adapter: &wgpu::Adapter) -> wgpu::DeviceDescriptor<'static> {
    wgpu::DeviceDescriptor {
        required_features: adapter.features() & (Features::SUBGROUP | Features::TIMESTAMP_QUERY),
        required_limits: adapter.limits(),
        ..Default::default()
    }
}

/// The target to look up schedules for `device`: its adapter, its driver and its limits.
pub fn target(device: &wgpu::Device) -> Target {
    Target::of_gpu(describe(device))
}

pub(crate) fn describe(device: &wgpu::Device) -> Gpu {
    let (info, limits) = (device.adapter_info(), device.limits());
    let driver = format!("{} {} {}", info.backend, info.driver, info.driver_info);
    let has_subgroups = device.features().contains(Features::SUBGROUP);
    Gpu::new(
        info.name,
        driver.trim(),
        info.device_type == DeviceType::Cpu,
    )
    .with_limits(
        (limits.max_compute_invocations_per_workgroup).min(limits.max_compute_workgroup_size_x),
        limits.max_compute_workgroup_storage_size,
        if has_subgroups {
            info.subgroup_min_size
        } else {
            0
        },
        info.backend == wgpu::Backend::Vulkan,
    )
}

/// Does `work`, and returns what the device objects to, which would otherwise be a panic.
pub(crate) fn guarded<T>(device: &wgpu::Device, work: impl FnOnce() -> T) -> Result<T, GpuError> {
    // An object that got no memory is invalid from then on, so the innermost scope has the cause.
    let filters = [
        ErrorFilter::Validation,
        ErrorFilter::Internal,
        ErrorFilter::OutOfMemory,
    ];
    let scopes = filters.map(|filter| device.push_error_scope(filter));
    let made = work();
    let errors: Vec<_> = scopes
        .into_iter()
        .rev()
        .map(|scope| block_on(scope.pop()))
        .collect();
    match errors.into_iter().flatten().next() {
        Some(error) => Err(GpuError::device(error)),
        None => Ok(made),
    }
}

pub(crate) fn buffer(device: &wgpu::Device, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    device.create_buffer(&wgpu::BufferDescriptor {
        label: Some("kerntune"),
        size,
        usage,
        mapped_at_creation: false,
    })
}

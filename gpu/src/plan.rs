//! A workload and a schedule, compiled for a device.

use std::collections::HashMap;
use std::fmt;

use kerntune_space::internal::rules::gpu::Family;
use kerntune_space::internal::rules::gpu::{self, Tiling};
use kerntune_space::{Schedule, Workload};
use wgpu::BufferUsages;

use crate::device::{self, guarded};
use crate::error::supported;
use crate::parts::{Parts, binding_limit};
use crate::step::{Constants, Place, Step, Steps};
use crate::{GpuError, Weights, reduce, weights, wgsl, window};

/// One schedule of one workload, with its shaders compiled and its weights on the device.
///
/// It owns the memory between its passes. A queue runs calls in order, so they may share it.
pub struct Plan {
    workload: Workload,
    schedule: Schedule,
    pub(crate) device: wgpu::Device,
    pub(crate) sizes: [Vec<u64>; 2],
    pub(crate) steps: Vec<(Step, wgpu::ComputePipeline)>,
    pub(crate) constants: wgpu::Buffer,
    pub(crate) scratch: HashMap<(Place, usize), wgpu::Buffer>,
}

impl Plan {
    /// Checks that `schedule` is in the workload's space on `device`, and compiles it.
    pub fn new(
        device: &wgpu::Device,
        workload: &Workload,
        schedule: &Schedule,
        weights: Weights<'_>,
    ) -> Result<Self, GpuError> {
        let (op, family) = supported(workload)?;
        if workload.is_range() {
            return Err(GpuError::Range(workload.clone()));
        }
        let (gpu, limits) = (device::describe(device), device.limits());
        let space = gpu::space(op, &gpu).map_err(GpuError::Unsupported)?;
        let schedule = space.validate(schedule)?;
        let weights = weights::packed(weights, workload.weights())?;
        let tensors = Parts::of(workload, &limits)?;
        let Steps { steps, constants } = match family {
            Family::Window(window) => {
                window::steps(window, Tiling::of(&schedule), weights, tensors, &limits)?
            }
            Family::Reduce(reduction) => {
                reduce::steps(&reduction, &schedule, tensors, &gpu, &limits)
            }
        };
        let limit = binding_limit(&limits) as u64;
        if size_of_val(&constants[..]) as u64 > limit {
            return Err(GpuError::TooLarge {
                what: "the weights",
                limit,
            });
        }
        guarded(device, || Self {
            workload: workload.clone(),
            schedule,
            device: device.clone(),
            sizes: tensors.map(|parts| parts.sizes()),
            constants: upload(device, &constants),
            scratch: scratch(device, &steps),
            steps: compile(device, steps),
        })
    }

    /// The bytes of each buffer of the input, which lies in them in row-major order.
    ///
    /// There is one, unless the tensor is larger than the device's `max_buffer_size`.
    pub fn input_sizes(&self) -> &[u64] {
        &self.sizes[0]
    }

    /// The same for the output.
    pub fn output_sizes(&self) -> &[u64] {
        &self.sizes[1]
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Plan({}: {})", self.workload, self.schedule)
    }
}

fn upload(device: &wgpu::Device, constants: &[f32]) -> wgpu::Buffer {
    let bytes: &[u8] = bytemuck::cast_slice(constants);
    let usage = BufferUsages::STORAGE | BufferUsages::UNIFORM | BufferUsages::COPY_DST;
    let buffer = device::buffer(device, bytes.len().max(16) as u64, usage);
    device.queue().write_buffer(&buffer, 0, bytes);
    buffer
}

/// The plan's own buffers, each as large as its furthest binding.
fn scratch(device: &wgpu::Device, steps: &[Step]) -> HashMap<(Place, usize), wgpu::Buffer> {
    let mut sizes = HashMap::new();
    let written = steps.iter().flat_map(|step| &step.written);
    for span in written.filter(|span| span.place != Place::Output) {
        let size = sizes.entry((span.place, span.part)).or_insert(0);
        *size = (span.offset + span.size).max(*size);
    }
    let allocate = |(key, size)| (key, device::buffer(device, size, BufferUsages::STORAGE));
    sizes.into_iter().map(allocate).collect()
}

/// Gives each step its pipeline. The pieces of a large tensor mostly share theirs.
fn compile(device: &wgpu::Device, steps: Vec<Step>) -> Vec<(Step, wgpu::ComputePipeline)> {
    let mut known = HashMap::new();
    let compiled = steps.into_iter().map(|mut step| {
        let pipeline = known
            .entry(std::mem::take(&mut step.source))
            .or_insert_with_key(|source| pipeline(device, source, &step));
        (step, pipeline.clone())
    });
    compiled.collect()
}

fn pipeline(device: &wgpu::Device, source: &str, step: &Step) -> wgpu::ComputePipeline {
    let entry = |binding| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: if binding == wgsl::CONSTANTS_BINDING && step.constants == Constants::Uniform {
                wgpu::BufferBindingType::Uniform
            } else {
                wgpu::BufferBindingType::Storage {
                    read_only: binding < wgsl::READ_BINDINGS,
                }
            },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..wgsl::READ_BINDINGS + step.written.len())
        .map(entry)
        .collect();
    let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&bindings)],
        ..Default::default()
    });
    let shader = wgpu::ShaderModuleDescriptor {
        label: Some("kerntune"),
        source: wgpu::ShaderSource::Wgsl(source.into()),
    };
    // Bounds stay checked, which most cards do for nothing. A counter in each loop would keep the
    // driver from unrolling it.
    let checks = wgpu::ShaderRuntimeChecks {
        force_loop_bounding: false,
        ..wgpu::ShaderRuntimeChecks::checked()
    };
    // SAFETY: the shaders are this crate's, and each of their loops counts up to a constant.
    let module = unsafe { device.create_shader_module_trusted(shader, checks) };
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some("kerntune"),
        layout: Some(&layout),
        module: &module,
        entry_point: None,
        compilation_options: wgpu::PipelineCompilationOptions {
            // Each shared value is written before it is read.
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    })
}

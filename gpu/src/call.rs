//! A plan on the caller's buffers.

use wgpu::{BufferSlice, BufferUsages};

use crate::device::guarded;
use crate::step::{Place, Span};
use crate::{GpuError, Plan};

/// A [`Plan`] that is bound to an input and an output. It keeps both, and the plan's memory, alive.
#[derive(Clone, Debug)]
pub struct Call(Vec<Dispatch>);

#[derive(Clone, Debug)]
struct Dispatch {
    pipeline: wgpu::ComputePipeline,
    bindings: wgpu::BindGroup,
    grid: [u32; 2],
}

impl Plan {
    /// Binds the plan to the buffers of an input and an output: a slice for each of
    /// [`input_sizes`](Self::input_sizes) and [`output_sizes`](Self::output_sizes).
    ///
    /// A slice may be longer than its size. It needs the usage `STORAGE`, and must start at a
    /// multiple of the device's `min_storage_buffer_offset_alignment`. No buffer may hold both tensors.
    pub fn bind(
        &self,
        input: &[BufferSlice<'_>],
        output: &[BufferSlice<'_>],
    ) -> Result<Call, GpuError> {
        for (name, slices, sizes) in [
            ("input", input, self.input_sizes()),
            ("output", output, self.output_sizes()),
        ] {
            if let Some(cause) = self.objection(slices, sizes) {
                return Err(GpuError::Tensor { name, cause });
            }
        }
        if output
            .iter()
            .any(|to| input.iter().any(|from| from.buffer() == to.buffer()))
        {
            let cause = "shares a buffer with the input, which wgpu forbids".to_owned();
            return Err(GpuError::Tensor {
                name: "output",
                cause,
            });
        }
        let resource = |span: &Span| {
            let slice = match span.place {
                Place::Input => input[span.part],
                Place::Output => output[span.part],
                own => self.scratch[&(own, span.part)].slice(..),
            };
            wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                buffer: slice.buffer(),
                offset: slice.offset() + span.offset,
                size: wgpu::BufferSize::new(span.size),
            })
        };
        let dispatches = self.steps.iter().map(|(step, pipeline)| {
            let read = [
                resource(&step.input),
                resource(&step.input),
                self.constants.as_entire_binding(),
            ];
            let resources = read.into_iter().chain(step.written.iter().map(resource));
            let entry = |(binding, resource)| wgpu::BindGroupEntry { binding, resource };
            let bindings = self.device.create_bind_group(&wgpu::BindGroupDescriptor {
                label: Some("kerntune"),
                layout: &pipeline.get_bind_group_layout(0),
                entries: &(0..).zip(resources).map(entry).collect::<Vec<_>>(),
            });
            Dispatch {
                pipeline: pipeline.clone(),
                bindings,
                grid: [step.grid.columns as u32, step.grid.rows() as u32],
            }
        });
        guarded(&self.device, || Call(dispatches.collect()))
    }

    /// Why these slices can't hold a tensor of these sizes.
    fn objection(&self, slices: &[BufferSlice<'_>], sizes: &[u64]) -> Option<String> {
        if slices.len() != sizes.len() {
            return Some(format!(
                "must be {} buffer slices, not {}",
                sizes.len(),
                slices.len()
            ));
        }
        let alignment = self.device.limits().min_storage_buffer_offset_alignment;
        slices.iter().zip(sizes).find_map(|(slice, &size)| {
            if slice.size() < size {
                Some(format!(
                    "needs a slice of {size} bytes, not {}",
                    slice.size()
                ))
            } else if !slice.offset().is_multiple_of(alignment.into()) {
                Some(format!(
                    "must start at a multiple of {alignment} bytes, not at {}",
                    slice.offset()
                ))
            } else if !slice.buffer().usage().contains(BufferUsages::STORAGE) {
                Some("needs a buffer with the usage STORAGE".to_owned())
            } else {
                None
            }
        })
    }
}

impl Call {
    /// Adds the call to `encoder`, in a compute pass of its own.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) {
        self.dispatch(&mut encoder.begin_compute_pass(&Default::default()));
    }

    /// Adds the call to a pass, whose pipeline and first bind group it replaces.
    ///
    /// Many small calls are quicker in one pass. `wgpu` puts the barriers between them.
    pub fn dispatch(&self, pass: &mut wgpu::ComputePass<'_>) {
        for Dispatch {
            pipeline,
            bindings,
            grid,
        } in &self.0
        {
            pass.set_pipeline(pipeline);
            pass.set_bind_group(0, bindings, &[]);
            pass.dispatch_workgroups(grid[0], grid[1], 1);
        }
    }
}

//! Resident tensors on which to check and time plans.
//!
//! This is the seam between this crate and the command line, and no part of the stable API.

mod clock;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc;

use kerntune_space::Workload;
use kerntune_space::rules::gpu;
use wgpu::{Buffer, BufferUsages, CommandEncoder};

pub use clock::Clock;

use crate::device::{self, guarded};
use crate::parts::Parts;
use crate::{Call, GpuError, Plan};

/// The most bytes that travel between the host and the device at a time.
const TRANSFER: usize = 32 << 20;
/// Every float made of these bytes is a NaN.
const POISON: u8 = 0xff;
const LOST: &str = "the device was lost";

/// The input and the output of a workload, on a device.
pub struct Rig {
    device: wgpu::Device,
    input: Vec<Buffer>,
    output: Vec<Buffer>,
}

impl Rig {
    /// Allocates the tensors of `workload`, and copies `input` to the device.
    pub fn new(device: &wgpu::Device, workload: &Workload, input: &[u8]) -> Result<Self, GpuError> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let op = gpu::operator(workload).map_err(GpuError::Unsupported)?;
        let tensors = Parts::of(op, &device.limits())?;
        let allocate = |parts: Parts| {
            parts
                .sizes()
                .into_iter()
                .map(|size| device::buffer(device, size, usage))
                .collect()
        };
        let [from, to] = guarded(device, || tensors.map(allocate))?;
        let rig = Self {
            device: device.clone(),
            input: from,
            output: to,
        };
        rig.write(&rig.input, input)?;
        Ok(rig)
    }

    /// Whether the plan, which may be of a smaller shape, finds the start of the input in these buffers.
    pub fn serves(&self, plan: &Plan) -> bool {
        let starts_with = |buffers: &[Buffer], sizes: &[u64]| {
            let fits = |(part, (buffer, &size)): (usize, (&Buffer, &u64))| {
                size == buffer.size() || part == sizes.len() && size < buffer.size()
            };
            sizes.len() <= buffers.len() && (1..).zip(buffers.iter().zip(sizes)).all(fits)
        };
        starts_with(&self.input, plan.input_sizes())
            && starts_with(&self.output, plan.output_sizes())
    }

    /// Binds a plan that the rig [serves](Self::serves).
    pub fn bind(&self, plan: &Plan) -> Result<Call, GpuError> {
        let [input, output] = [
            (&self.input, plan.input_sizes()),
            (&self.output, plan.output_sizes()),
        ]
        .map(|(buffers, sizes)| {
            buffers
                .iter()
                .take(sizes.len())
                .map(|buffer| buffer.slice(..))
                .collect::<Vec<_>>()
        });
        plan.bind(&input, &output)
    }

    /// Runs a call that the rig has bound on a poisoned output, and copies that to `output`.
    pub fn run(&self, call: &Call, output: &mut [u8]) -> Result<(), GpuError> {
        output.fill(POISON);
        self.write(&self.output, output)?;
        submit(&self.device, |encoder| call.encode(encoder))?;
        let mut rest = output;
        for (buffer, offset, len) in transfers(&self.output, rest.len()) {
            let chunk;
            (chunk, rest) = rest.split_at_mut(len);
            read(&self.device, buffer, offset, chunk)?;
        }
        Ok(())
    }

    fn write(&self, buffers: &[Buffer], mut bytes: &[u8]) -> Result<(), GpuError> {
        for (buffer, offset, len) in transfers(buffers, bytes.len()) {
            let (words, odd) = bytes[..len].split_at(len / 4 * 4);
            // Waiting after each frees its staging memory.
            submit(&self.device, |_| {
                let queue = self.device.queue();
                queue.write_buffer(buffer, offset, words);
                if let [low, high] = *odd {
                    queue.write_buffer(
                        buffer,
                        offset + words.len() as u64,
                        &[low, high, POISON, POISON],
                    );
                }
            })?;
            bytes = &bytes[len..];
        }
        Ok(())
    }
}

/// The buffer, the offset and the length of each transfer of a tensor's first `len` bytes.
fn transfers(buffers: &[Buffer], mut len: usize) -> impl Iterator<Item = (&Buffer, u64, usize)> {
    buffers.iter().flat_map(move |buffer| {
        let here = len.min(buffer.size() as usize);
        len -= here;
        (0..here)
            .step_by(TRANSFER)
            .map(move |at| (buffer, at as u64, TRANSFER.min(here - at)))
    })
}

/// Submits what `record` encodes, and waits for it.
fn submit(device: &wgpu::Device, record: impl FnOnce(&mut CommandEncoder)) -> Result<(), GpuError> {
    guarded(device, || {
        let mut encoder = device.create_command_encoder(&Default::default());
        record(&mut encoder);
        device.queue().submit([encoder.finish()]);
    })?;
    wait(device)
}

fn wait(device: &wgpu::Device) -> Result<(), GpuError> {
    // `wgpu` panics where the driver reports a lost device here.
    let poll = AssertUnwindSafe(|| device.poll(wgpu::PollType::wait_indefinitely()));
    let polled = catch_unwind(poll).map_err(|_| GpuError::device(LOST))?;
    polled.map(drop).map_err(GpuError::device)
}

fn read(device: &wgpu::Device, from: &Buffer, offset: u64, to: &mut [u8]) -> Result<(), GpuError> {
    let size = to.len().next_multiple_of(4) as u64;
    let usage = BufferUsages::MAP_READ | BufferUsages::COPY_DST;
    let staging = guarded(device, || device::buffer(device, size, usage))?;
    let (sender, mapped) = mpsc::channel();
    submit(device, |encoder| {
        encoder.copy_buffer_to_buffer(from, offset, &staging, 0, size);
        encoder.map_buffer_on_submit(&staging, wgpu::MapMode::Read, .., move |result| {
            drop(sender.send(result))
        });
    })?;
    if !matches!(mapped.try_recv(), Ok(Ok(()))) {
        return Err(GpuError::device(LOST));
    }
    let view = staging.get_mapped_range(..).map_err(GpuError::device)?;
    to.copy_from_slice(&view[..to.len()]);
    Ok(())
}

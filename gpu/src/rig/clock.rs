//! Times calls by the device's own clock.

use kerntune_space::Workload;
use wgpu::{Buffer, BufferUsages, Features};

use super::{Rig, read, submit};
use crate::device::{self, guarded};
use crate::{Call, GpuError, Plan, Weights};

/// The microseconds of a batch: hundreds of the coarsest clock's ticks, and of the gap between passes.
const BATCH_US: f64 = 500.0;
const MOST_CALLS: f64 = 512.0;
/// The warm-up has this share of a batch's calls.
const WARM_UP: usize = 4;
/// In a call this long, what the candidate before left behind is lost.
const LONG_CALL_US: f64 = 2000.0;
/// Reading this much empties the caches: twice the largest card's, or as much for a CPU's.
const SWEPT_BYTES: usize = 256 << 20;
const SWEPT_BYTES_IN_SOFTWARE: usize = 64 << 20;

/// Takes samples on one device.
pub struct Clock {
    device: wgpu::Device,
    stamps: wgpu::QuerySet,
    ticks: Buffer,
    /// A sum of a large tensor, and that tensor, once a cold sample has needed them.
    sweep: Option<(Plan, Vec<Buffer>)>,
}

impl Clock {
    /// Fails where the device has no timestamps.
    pub fn new(device: &wgpu::Device) -> Result<Self, GpuError> {
        if !device.features().contains(Features::TIMESTAMP_QUERY) {
            return Err(GpuError::device(
                "its driver has no timestamps, so nothing can be timed",
            ));
        }
        guarded(device, || Self {
            device: device.clone(),
            stamps: device.create_query_set(&wgpu::QuerySetDescriptor {
                label: None,
                ty: wgpu::QueryType::Timestamp,
                count: 2,
            }),
            ticks: device::buffer(
                device,
                16,
                BufferUsages::QUERY_RESOLVE | BufferUsages::COPY_SRC,
            ),
            sweep: None,
        })
    }

    /// The microseconds of one call in a batch, whose length follows from the time that the call
    /// took before. Each call writes the output, so `wgpu` makes it wait for the last.
    pub fn warm(&self, call: &Call, before_us: Option<f64>) -> Result<f64, GpuError> {
        let before_us = match before_us {
            Some(us) => us,
            None => match self.time((call, 0), (call, 1))? {
                us if us > LONG_CALL_US => return Ok(us),
                // A first call is slow, and a batch that it sets is short.
                us => self.warm(call, Some(us))?,
            },
        };
        let calls = (BATCH_US / before_us).ceil().min(MOST_CALLS) as usize;
        let warm_up = if before_us > LONG_CALL_US {
            0
        } else {
            calls.div_ceil(WARM_UP)
        };
        self.time((call, warm_up), (call, calls))
    }

    /// The microseconds of one call that `rig` has bound, after other data has filled the caches.
    pub fn cold(&mut self, call: &Call, rig: &Rig) -> Result<f64, GpuError> {
        let sweep = self.sweep.take().map_or_else(|| self.new_sweep(), Ok)?;
        let (plan, swept) = self.sweep.insert(sweep);
        // It writes to the call's output, so that the call waits for it.
        let swept: Vec<_> = swept.iter().map(|buffer| buffer.slice(..)).collect();
        let sweep = plan.bind(&swept, &[rig.output[0].slice(..)])?;
        self.time((&sweep, 1), (call, 1))
    }

    fn new_sweep(&self) -> Result<(Plan, Vec<Buffer>), GpuError> {
        let device = &self.device;
        let is_software = device::describe(device).is_software();
        let bytes = if is_software {
            SWEPT_BYTES_IN_SOFTWARE
        } else {
            SWEPT_BYTES
        };
        let sum = Workload::reduce_sum(&[bytes / 4], &[0])
            .build()
            .expect("a plain sum");
        let plan = Plan::new(device, &sum, &Default::default(), Weights::none())?;
        // Some cards compress zeros, which would then fill no cache.
        let noise: Vec<_> = (0..bytes as u32 / 4)
            .map(|at| at.wrapping_mul(0x9e37_79b9) >> 2)
            .collect();
        Ok((
            plan,
            Rig::new(device, &sum, bytemuck::cast_slice(&noise))?.input,
        ))
    }

    /// Runs so many of each call in a pass, and gives the microseconds of one of the second kind.
    ///
    /// The clock is read at the end of each pass. At a pass's start, it would not wait for earlier work.
    fn time(&self, before: (&Call, usize), timed: (&Call, usize)) -> Result<f64, GpuError> {
        submit(&self.device, |encoder| {
            for (stamp, (call, count)) in (0..).zip([before, timed]) {
                let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor {
                    label: None,
                    timestamp_writes: Some(wgpu::ComputePassTimestampWrites {
                        query_set: &self.stamps,
                        beginning_of_pass_write_index: None,
                        end_of_pass_write_index: Some(stamp),
                    }),
                });
                (0..count).for_each(|_| call.dispatch(&mut pass));
            }
            encoder.resolve_query_set(&self.stamps, 0..2, &self.ticks, 0);
        })?;
        let mut ticks = [0u64; 2];
        read(
            &self.device,
            &self.ticks,
            0,
            bytemuck::cast_slice_mut(&mut ticks),
        )?;
        // A counter may have as few as 36 bits, and wrap around.
        let elapsed = ticks[1]
            .checked_sub(ticks[0])
            .unwrap_or(ticks[1].wrapping_sub(ticks[0]) % (1 << 36));
        let tick_us = f64::from(self.device.queue().get_timestamp_period()) / 1e3;
        Ok(elapsed.max(1) as f64 * tick_us / timed.1 as f64)
    }
}

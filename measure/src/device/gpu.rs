//! Built-in kernels on a GPU.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Mutex;

use kerntune_gpu::internal::{Clock, Fixture};
use kerntune_gpu::{Call, GpuError, Plan, Weights, wgpu};
use kerntune_kernels::f16;
use kerntune_kernels::internal::{Tensor, Trial};
use kerntune_space::{Cache, Schedule, Target, Workload};
use kerntune_tuner::{Cause, Failure};

use super::backend::{Device, Planned};
use crate::error::{MeasureError, failing};

/// The device of this process, which takes long to open, until it fails.
static OPENED: Mutex<Option<(wgpu::Device, wgpu::Queue)>> = Mutex::new(None);

fn opened() -> Result<(wgpu::Device, wgpu::Queue), GpuError> {
    let mut opened = OPENED.lock().expect("opening doesn't panic");
    let device = opened.take().map_or_else(kerntune_gpu::open, Ok)?;
    Ok(opened.insert(device).clone())
}

/// A device that has failed is a crash, after which another is opened. Other errors have `cause`.
fn gpu_failing(cause: Cause) -> impl Fn(GpuError) -> Failure {
    move |error| {
        let has_failed = matches!(error, GpuError::Device(_));
        if has_failed && let Ok(mut opened) = OPENED.lock() {
            *opened = None;
        }
        let is_crash = has_failed && cause != Cause::Setup;
        failing(if is_crash { Cause::Crash } else { cause })(error)
    }
}

/// Opens the GPU, and describes it.
pub fn gpu_target() -> Result<Target, MeasureError> {
    let (device, _queue) = opened().map_err(MeasureError::device)?;
    Ok(kerntune_gpu::target(&device))
}

/// What the plans of one trial share.
struct Gpu {
    device: wgpu::Device,
    /// The device holds its queue only weakly.
    _queue: wgpu::Queue,
    target: Target,
    fixture: Rc<Fixture>,
    /// Made for the first sample, as checks need no timestamps.
    clock: RefCell<Option<Clock>>,
}

pub(super) fn load(target: &Target, trial: &Trial) -> Result<Box<dyn Device>, Failure> {
    let (device, queue) = opened().map_err(gpu_failing(Cause::Setup))?;
    // A card that was lost may be gone for good, and the next adapter must not be timed in its name.
    let found = kerntune_gpu::target(&device);
    if found.gpu() != target.gpu() {
        return Err(Failure::new(
            Cause::Setup,
            format!("the device is now {found}"),
        ));
    }
    let fixture = Fixture::new(&device, trial.workload(), trial.input())
        .map_err(gpu_failing(Cause::Setup))?;
    Ok(Box::new(Rc::new(Gpu {
        device,
        _queue: queue,
        target: target.clone(),
        fixture: Rc::new(fixture),
        clock: RefCell::new(None),
    })))
}

impl Device for Rc<Gpu> {
    fn plan(&self, trial: &Trial, schedule: &Schedule) -> Result<Box<dyn Planned>, Failure> {
        let (workload, weights) = (trial.workload(), trial.weights());
        let bind = || {
            let plan = Plan::new(&self.device, workload, schedule, weights)?;
            let fixture = match self.fixture.serves(&plan) {
                true => Rc::clone(&self.fixture),
                false => Rc::new(Fixture::new(&self.device, workload, trial.input())?),
            };
            Ok(Bound {
                call: fixture.bind(&plan)?,
                fixture,
                gpu: Rc::clone(self),
                last_us: None,
            })
        };
        Ok(Box::new(bind().map_err(gpu_failing(Cause::Build))?))
    }

    /// A plan that is dropped must be compiled again, so they may hold much: their weights, and an
    /// `f32` for each output where the input is larger than a binding.
    fn most_plans(&self, workload: &Workload) -> usize {
        const KEPT_BYTES: usize = 1 << 30;
        let binding = self.device.limits().max_storage_buffer_binding_size;
        let is_split = workload
            .input()
            .is_some_and(|input| input.bytes() as u64 > binding);
        let held = workload
            .output()
            .filter(|_| is_split)
            .into_iter()
            .chain(workload.weights());
        KEPT_BYTES / held.map(|tensor| 4 * tensor.len()).sum::<usize>().max(1)
    }
}

struct Bound {
    gpu: Rc<Gpu>,
    fixture: Rc<Fixture>,
    call: Call,
    last_us: Option<f64>,
}

impl Bound {
    fn sample(&self) -> Result<f64, GpuError> {
        let mut kept = self.gpu.clock.borrow_mut();
        let clock = kept
            .take()
            .map_or_else(|| Clock::new(&self.gpu.device), Ok)?;
        let clock = kept.insert(clock);
        match self.gpu.target.cache() {
            Cache::Cold => clock.cold(&self.call, &self.fixture),
            _ => clock.warm(&self.call, self.last_us),
        }
    }
}

impl Planned for Bound {
    fn check(&self, trial: &mut Trial) -> Result<(), Failure> {
        self.fixture
            .run(&self.call, trial.output_mut())
            .map_err(gpu_failing(Cause::Crash))?;
        trial.judge().map_err(failing(Cause::WrongResult))
    }

    fn time(&mut self, _: &mut Trial) -> Result<f64, Failure> {
        let us = self.sample().map_err(gpu_failing(Cause::Crash))?;
        Ok(*self.last_us.insert(us))
    }
}

pub(super) fn evaluate(
    workload: &Workload,
    schedule: &Schedule,
    input: &Tensor,
    weights: Weights<'_>,
) -> Result<Tensor, GpuError> {
    let (device, _queue) = opened()?;
    let plan = Plan::new(&device, workload, schedule, weights)?;
    let run = |input: &[u8], output: &mut [u8]| {
        let fixture = Fixture::new(&device, workload, input)?;
        fixture.run(&fixture.bind(&plan)?, output)
    };
    let len = workload.output().map_or(0, |output| output.len());
    Ok(match input {
        Tensor::F32(input) => computed::<f32>(input, len, run)?.into(),
        Tensor::F16(input) => computed::<f16>(input, len, run)?.into(),
        _ => unreachable!("there is no plan for another type"),
    })
}

fn computed<T: bytemuck::Pod>(
    input: &[T],
    len: usize,
    run: impl FnOnce(&[u8], &mut [u8]) -> Result<(), GpuError>,
) -> Result<Vec<T>, GpuError> {
    let mut output = vec![T::zeroed(); len];
    run(
        bytemuck::cast_slice(input),
        bytemuck::cast_slice_mut(&mut output),
    )?;
    Ok(output)
}

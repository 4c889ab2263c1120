//! The tensors of one workload, and the checks and samples that are made on them.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use kerntune_kernels::internal::{Data, Trial};
use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Schedule, Space, Workload};
use kerntune_tuner::{Cause, Failure};
use lru::LruCache;

use super::protocol::{Contents, Opening};
use crate::device::{self, Device, Planned};
use crate::error::failing;
use crate::task::runnable_space;

/// How many shapes stand for a range.
const SHAPES: u64 = 6;
/// The most schedules whose plans are kept.
const KEPT_SCHEDULES: usize = 48;

pub(super) struct Fixture {
    trial: Trial,
    device: Box<dyn Device>,
    /// The workload, or the shapes that stand for its range, each with its own space.
    shapes: Vec<(Workload, Space)>,
    /// A plan for each shape, of the schedules that ran last.
    plans: LruCache<Schedule, Vec<Box<dyn Planned>>>,
}

impl Fixture {
    pub(super) fn new(opening: &Opening) -> Result<Self, Failure> {
        let Opening {
            workload, target, ..
        } = opening;
        if opening.rule_version != workload.rule_version() {
            let detail = format!("the worker has another version of `{}`", workload.rule());
            return Err(Failure::new(Cause::Setup, detail));
        }
        let space = runnable_space(workload, target)?;
        let shapes = if workload.is_range() {
            let shapes = shapes(workload).map_err(failing(Cause::Setup))?.into_iter();
            let spaced = |shape| device::space(&shape, target).map(|space| (shape, space));
            shapes.map(spaced).collect::<Result<_, _>>()?
        } else {
            vec![(workload.clone(), space)]
        };
        let Contents { is_random, seed } = opening.contents;
        let data = if is_random { Data::Random } else { Data::Whole };
        let trial = Trial::new(workload, data, seed).map_err(failing(Cause::Setup))?;
        let device = device::load(target, &trial)?;
        let kept = (device.most_plans(workload) / shapes.len()).min(KEPT_SCHEDULES);
        Ok(Self {
            plans: LruCache::new(NonZeroUsize::new(kept).unwrap_or(NonZeroUsize::MIN)),
            trial,
            device,
            shapes,
        })
    }

    /// Turns the trial to each shape, and hands it to `step` with the plan of `schedule`.
    fn on_each_shape(
        &mut self,
        schedule: &Schedule,
        mut step: impl FnMut(&mut Trial, &mut dyn Planned) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let plans = self.plans.get_or_insert_mut_ref(schedule, Vec::new);
        for (number, (shape, space)) in self.shapes.iter().enumerate() {
            self.trial.reshape(shape).map_err(failing(Cause::Setup))?;
            if plans.len() == number {
                // What a lookup would make of a range's schedule for this shape.
                plans.push(self.device.plan(&self.trial, &space.nearest(schedule))?);
            }
            step(&mut self.trial, plans[number].as_mut())?;
        }
        Ok(())
    }

    pub(super) fn check(&mut self, schedule: &Schedule) -> Result<(), Failure> {
        self.on_each_shape(schedule, |trial, plan| plan.check(trial))
    }

    /// Takes a sample, and more until `time` is over. Each is the geometric mean over the shapes.
    pub(super) fn sample_for(
        &mut self,
        schedule: &Schedule,
        time: Duration,
    ) -> Result<Vec<f64>, Failure> {
        let start = Instant::now();
        let mut samples = Vec::new();
        while samples.is_empty() || start.elapsed() < time {
            let mut product = 1.0;
            self.on_each_shape(schedule, |trial, plan| {
                product *= plan.time(trial)?;
                Ok(())
            })?;
            // To the picosecond, which keeps the log short.
            samples.push((product.powf(1.0 / self.shapes.len() as f64) * 1e6).round() / 1e6);
        }
        Ok(samples)
    }
}

/// The shapes that stand for a workload. Each range is cut into parts of equal ratio, each part
/// gives one shape its extent, and every other extent is odd.
fn shapes(workload: &Workload) -> Result<Vec<Workload>, kerntune_space::WorkloadError> {
    const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
    let mut shapes = Vec::new();
    for shape in 0..SHAPES {
        let mut axis = 0;
        let extents = workload.extents().into_iter().map(|range| {
            let (low, high) = range.into_inner();
            axis += u64::from(low < high);
            // The second range runs against the first, and each starts somewhere else.
            let part = (if axis % 2 == 0 { SHAPES - shape } else { shape } + 2 * axis) % SHAPES;
            let place = (part as f64 + ((shape + SHAPES * axis) as f64 * GOLDEN_RATIO).fract())
                / SHAPES as f64;
            let extent = (low as f64 * ((high + 1) as f64 / low as f64).powf(place)) as u64;
            (if (shape + axis) % 2 == 0 {
                extent | 1
            } else {
                extent & !1
            })
            .clamp(low, high)
        });
        let shape = workload.with_extents(&extents.collect::<Vec<_>>())?;
        if !shapes.contains(&shape) {
            shapes.push(shape);
        }
    }
    Ok(shapes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fixed_workload_stands_for_itself() {
        let workload: Workload = "reduce_sum shape=7x1000 axes=1".parse().unwrap();
        assert_eq!(shapes(&workload).unwrap(), [workload]);
    }

    #[test]
    fn the_shapes_of_a_range_span_it_and_are_both_odd_and_even() {
        let workload: Workload = "reduce_sum shape=10..640x3x1000..64000 axes=1"
            .parse()
            .unwrap();
        let shapes = shapes(&workload).unwrap();
        assert!(shapes.iter().all(|shape| workload.contains(shape)));
        for (axis, low) in [(0, 10), (2, 1000)] {
            let extents: Vec<u64> = shapes
                .iter()
                .map(|shape| *shape.extents()[axis].end())
                .collect();
            assert_eq!(extents.iter().filter(|&extent| extent % 2 == 1).count(), 3);
            let mut octaves: Vec<u32> = extents
                .iter()
                .map(|extent| (extent / low).ilog2())
                .collect();
            octaves.sort_unstable();
            assert_eq!(octaves, [0, 1, 2, 3, 4, 5], "{extents:?}");
        }
    }
}

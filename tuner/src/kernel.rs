//! A user's Rust closure as a measurer.

use std::hint::black_box;
use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use kerntune_db::{Db, Metrics};
use kerntune_space::{Schedule, SpaceBuilder, Workload};
use lru::LruCache;

use crate::batch::{Batch, time_batches};
use crate::error::TuneError;
use crate::measurer::{Cause, Failure, Measurer};
use crate::outcome::Outcome;
use crate::task::Task;
use crate::tuner::Tuner;

/// How many set-up schedules are kept for their next sample.
const KEPT: NonZeroUsize = NonZeroUsize::new(16).unwrap();
/// A batch grows until its calls take this long, which is a hundred readings of the clock.
const BATCH: Duration = Duration::from_micros(3);
/// Or until making its copies takes this long, by when they have outgrown the nearest caches.
const COPYING: Duration = Duration::from_micros(30);
const MOST_CALLS: u32 = 4096;

/// A kernel of your own, for [`Tuner::tune_kernel`]. The [crate's front page](crate) has an example.
///
/// `T` is the data that the kernel writes, `C` the timed call, and `R` what that returns.
pub struct Kernel<'a, T, C, R> {
    data: T,
    set_up: Box<dyn FnMut(&Schedule) -> C + 'a>,
    check: Check<'a, T, R>,
    metrics: Option<Measure<'a, T, R>>,
}

type Check<'a, T, R> = Box<dyn FnMut(&T, &R) -> bool + 'a>;
type Measure<'a, T, R> = Box<dyn FnMut(&T, &R, f64) -> Metrics + 'a>;

impl<'a, T: Clone, C: FnMut(&mut T) -> R, R> Kernel<'a, T, C, R> {
    /// `set_up` turns a schedule into the call to time, and is not timed itself.
    ///
    /// Every call gets a fresh copy of `data`, made outside the timing, so a kernel may work in
    /// place. What the kernel only reads is better captured by reference.
    pub fn new(data: T, set_up: impl FnMut(&Schedule) -> C + 'a) -> Self {
        Self {
            data,
            set_up: Box::new(set_up),
            check: Box::new(|_, _| true),
            metrics: None,
        }
    }

    /// Says whether the data after one call, and what the call returned, are right. A schedule
    /// that fails this never wins.
    #[must_use]
    pub fn with_check(mut self, check: impl FnMut(&T, &R) -> bool + 'a) -> Self {
        self.check = Box::new(check);
        self
    }

    /// Gives named figures for [objectives](Tuner::with_objectives) and
    /// [requirements](Tuner::with_requirement), from the data after one call, what the call
    /// returned, and the sample's time in microseconds. That call is not timed.
    #[must_use]
    pub fn with_metrics<N: Into<String>, M: IntoIterator<Item = (N, f64)>>(
        mut self,
        mut metrics: impl FnMut(&T, &R, f64) -> M + 'a,
    ) -> Self {
        self.metrics = Some(Box::new(move |data, returned, us| {
            let all = metrics(data, returned, us).into_iter();
            all.map(|(name, value)| (name.into(), value)).collect()
        }));
        self
    }
}

impl Tuner {
    /// Tunes a closure in this process, and stores the winner with the knobs and conditions.
    ///
    /// The workload, from [`Workload::custom`], names the rule, and the conditions may use its
    /// keys. A panic costs one trial, but nothing can stop a call that hangs. Calls are timed
    /// warm, whatever the target's cache.
    pub fn tune_kernel<T: Clone, C: FnMut(&mut T) -> R, R>(
        &self,
        workload: &Workload,
        space: SpaceBuilder,
        kernel: Kernel<'_, T, C, R>,
        db: Option<&mut Db>,
    ) -> Result<Outcome, TuneError> {
        if workload.is_builtin() {
            return Err(TuneError::BuiltInRule(workload.rule().into()));
        }
        let space = workload
            .params()
            .fold(space, |space, (key, value)| space.constant(key, value))
            .build()?;
        let task = Task::new(workload.clone(), space);
        let mut bench = Bench {
            kernel,
            ready: LruCache::new(KEPT),
            copies: Vec::new(),
            metrics: Metrics::new(),
            began: Instant::now(),
        };
        Ok(self
            .tune(vec![task], &mut bench, db, &mut |_| {})?
            .remove(0))
    }
}

struct Bench<'a, T, C, R> {
    kernel: Kernel<'a, T, C, R>,
    /// The calls that are set up.
    ready: LruCache<Schedule, C>,
    copies: Vec<T>,
    /// Those of the last sample.
    metrics: Metrics,
    began: Instant,
}

impl<T: Clone, C: FnMut(&mut T) -> R, R> Bench<'_, T, C, R> {
    /// Lends a schedule's call to `work`. One that panics is not kept.
    fn with_call<V>(
        &mut self,
        schedule: &Schedule,
        work: impl FnOnce(&mut Self, &mut C) -> V,
    ) -> Result<V, Failure> {
        let mut call = match self.ready.pop(schedule) {
            Some(call) => call,
            None => guarded(Cause::Build, || (self.kernel.set_up)(schedule))?,
        };
        let value = guarded(Cause::Crash, || work(self, &mut call))?;
        self.ready.put(schedule.clone(), call);
        Ok(value)
    }

    /// Times calls on fresh copies, less what reading the clock takes.
    fn batch(&mut self, call: &mut C, calls: u32) -> Batch {
        let began = Instant::now();
        self.copies.truncate(calls as usize);
        self.copies
            .iter_mut()
            .for_each(|copy| copy.clone_from(&self.kernel.data));
        self.copies
            .resize_with(calls as usize, || self.kernel.data.clone());
        let [copied, before, start] = [(); 3].map(|()| Instant::now());
        for copy in &mut self.copies {
            black_box(black_box(&mut *call)(black_box(copy)));
        }
        let timed = (start.elapsed()).saturating_sub((before - copied).min(start - before));
        let may_grow = calls < MOST_CALLS && timed < BATCH && copied - began < COPYING;
        Batch {
            timed,
            spent: began.elapsed(),
            most_calls: if may_grow { 2 * calls } else { calls },
        }
    }
}

impl<T: Clone, C: FnMut(&mut T) -> R, R> Measurer for Bench<'_, T, C, R> {
    fn now(&self) -> Duration {
        self.began.elapsed()
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn check(&mut self, schedule: &Schedule, _: Duration) -> Result<(), Failure> {
        let is_right = self.with_call(schedule, |bench, call| {
            let mut data = bench.kernel.data.clone();
            let returned = call(&mut data);
            guarded(Cause::WrongResult, || {
                (bench.kernel.check)(&data, &returned)
            })
        })??;
        if is_right {
            Ok(())
        } else {
            Err(Failure::new(
                Cause::WrongResult,
                format!("`{schedule}` failed the check"),
            ))
        }
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.with_call(schedule, |bench, call| {
            let us = time_batches(|calls| bench.batch(call, calls));
            if let Some(measure) = &mut bench.kernel.metrics {
                let mut data = bench.kernel.data.clone();
                let returned = call(&mut data);
                bench.metrics = measure(&data, &returned, us);
            }
            us
        })
    }

    fn metrics(&self) -> Metrics {
        self.metrics.clone()
    }
}

fn guarded<V>(cause: Cause, work: impl FnOnce() -> V) -> Result<V, Failure> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload
            .downcast_ref::<String>()
            .map(String::as_str)
            .or(payload.downcast_ref::<&str>().copied());
        Failure::new(
            cause,
            format!("it panicked: {:.1000}", text.unwrap_or("with no message")),
        )
    })
}

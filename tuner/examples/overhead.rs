//! What the search itself takes for a trial, and how truly a very short closure is timed.
//!
//!     cargo run --release -p kerntune-tuner --example overhead

use std::error::Error;
use std::hint::black_box;
use std::time::{Duration, Instant};

use kerntune_space::{Schedule, Space, Target, Workload};
use kerntune_tuner::{Failure, Kernel, Measurer, Task, Tuner};

/// Answers at once, says that it took `trial`, and notes when each new schedule came.
struct Instantly {
    trial: Duration,
    clock: Duration,
    arrivals: Vec<Instant>,
}

impl Measurer for Instantly {
    fn now(&self) -> Duration {
        self.clock
    }

    fn open(&mut self, _: &Workload, _: Duration) -> Result<(), Failure> {
        Ok(())
    }

    fn check(&mut self, _: &Schedule, _: Duration) -> Result<(), Failure> {
        self.arrivals.push(Instant::now());
        Ok(())
    }

    fn sample(&mut self, schedule: &Schedule, _: Duration) -> Result<f64, Failure> {
        self.clock += self.trial;
        let values = schedule.iter().filter_map(|(_, value)| value.as_float());
        Ok(values.fold(1.0, |time, value| {
            time + (value * time).sin().abs() + (value - 3.0).abs()
        }))
    }
}

/// `knobs` has how many knobs there are of each list of values.
fn thinking(knobs: &[(usize, &str)], trials: usize, trial: Duration) -> Result<(), Box<dyn Error>> {
    let mut space = Space::builder();
    let formulas = knobs
        .iter()
        .flat_map(|&(count, values)| vec![values; count]);
    for (knob, values) in formulas.enumerate() {
        space = space.knob(format!("k{knob}={values}").parse()?);
    }
    let space = space.build()?;
    let mut measurer = Instantly {
        trial,
        clock: Duration::ZERO,
        arrivals: Vec::new(),
    };
    let task = Task::new(Workload::custom("made_up")?, space);
    Tuner::new(Target::host())
        .with_seed(1)
        .with_trials(trials)
        .tune(vec![task], &mut measurer, None, &mut |_| {})?;
    let gaps: Vec<Duration> = measurer
        .arrivals
        .windows(2)
        .map(|pair| pair[1] - pair[0])
        .collect();
    let mean = |gaps: &[Duration]| gaps.iter().sum::<Duration>() / gaps.len() as u32;
    println!(
        "{knobs:?}, {trials} trials of {trial:?}: {:.2?} a proposal, {:.2?} in the last quarter, {:.2?} at most",
        mean(&gaps),
        mean(&gaps[trials * 3 / 4..]),
        gaps.iter().max().ok_or("no trial")?,
    );
    Ok(())
}

/// A chain of divisions, each waiting for the last, even that of the call before.
fn short_closure() -> Result<(), Box<dyn Error>> {
    const CALLS: u32 = 200_000;
    let call = || {
        let mut state = 1.0f64;
        move |_: &mut ()| state = (0..3).fold(state, |state, _| 1.0 + black_box(3.0) / state)
    };
    for _ in 0..5 {
        let kernel = Kernel::new((), |_| call());
        let outcome = Tuner::new(Target::host()).tune_kernel(
            &Workload::custom("short")?,
            Space::builder(),
            kernel,
            None,
        )?;
        let tuned = outcome
            .record()
            .and_then(|record| record.time_us())
            .ok_or("no time")?
            .value();
        let (mut plain, start) = (call(), Instant::now());
        (0..CALLS).for_each(|_| black_box(&mut plain)(&mut ()));
        let looped = start.elapsed().as_secs_f64() / f64::from(CALLS);
        println!(
            "short closure: {:.1} ns as tuned, {:.1} ns in a plain loop",
            tuned * 1e3,
            looped * 1e9
        );
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let (slow, quick) = (Duration::from_secs(2), Duration::from_millis(1));
    thinking(&[(5, "1..4")], 200, quick)?;
    thinking(&[(5, "1..10")], 200, slow)?;
    thinking(&[(5, "1..10")], 2000, slow)?;
    thinking(&[(12, "1..10")], 200, slow)?;
    for trial in [quick, slow] {
        thinking(&[(1, "permutations(ijklmnop)"), (1, "1..1024")], 200, trial)?;
        thinking(&[(176, "on,off,auto"), (145, "0..1000")], 500, trial)?;
        thinking(&[(1024, "1..100")], 200, trial)?;
    }
    short_closure()
}

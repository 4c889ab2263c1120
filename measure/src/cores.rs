//! Notices when the cores that a target counts on aren't there.
//!
//! Another process, a hypervisor or a limit on the job may hold one back. One thread then beats two,
//! and no number of samples shows that this is an accident.

use std::thread;
use std::time::{Duration, Instant};

use kerntune_tuner::Failure;

use crate::os;

/// How long the threads of a probe spin: many times what waking one takes.
const WINDOW: Duration = Duration::from_micros(1500);
const WINDOW_FOR_EACH_THREAD: Duration = Duration::from_micros(20);
/// Two readings of the clock that are further apart had something else run between them.
const GAP: Duration = Duration::from_micros(30);
/// The time between probes while the cores are there, and while they aren't.
const INTERVAL: Duration = Duration::from_millis(30);
const RETRY: Duration = Duration::from_millis(10);
/// A workload may wait for cores this long, and this part of its time besides.
const PATIENCE: Duration = Duration::from_millis(100);
const PATIENT_SHARE: f64 = 0.1;
/// Cores that come and go are gone during the samples too, however short each wait. So it counts as
/// well how often there was a wait, once there have been this many occasions.
const TELLING_OCCASIONS: u32 = 8;

/// Parts those threads of the current rayon pool that share a core.
///
/// In a virtual machine, Linux may wake a thread beside its waker while another core idles.
/// A short run could end before it is moved, with the time of one thread.
pub(crate) fn spread() {
    if rayon::current_num_threads() == 1 {
        return;
    }
    let cores = rayon::broadcast(|_| os::current_core());
    let cores: Vec<usize> = cores.into_iter().collect::<Option<_>>().unwrap_or_default();
    let shares = |thread: usize| cores[..thread].contains(&cores[thread]);
    if (0..cores.len()).any(shares) {
        rayon::broadcast(|thread| shares(thread.index()).then(|| os::move_off(&cores)));
    }
}

/// Whether all the threads of the current rayon pool can run at the same time, now.
pub(crate) fn are_all_there() -> bool {
    let threads = rayon::current_num_threads();
    if exceeds_allowed_cores(threads) {
        return false;
    }
    spread();
    let window = WINDOW + WINDOW_FOR_EACH_THREAD * threads as u32;
    let end = Instant::now() + window;
    let ran: Duration = rayon::broadcast(|_| spin_until(end)).into_iter().sum();
    let missing = threads as f64 - ran.div_duration_f64(window);
    missing < (0.1 * threads as f64).max(0.5)
}

/// The same for so many new threads, which stand in for those of a user's program.
pub(crate) fn are_there_for(threads: usize) -> bool {
    let pool = || rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    !exceeds_allowed_cores(threads)
        && pool().is_ok_and(|pool| {
            // Starting a thread takes longer than waking it.
            pool.broadcast(|_| ());
            pool.install(are_all_there)
        })
}

/// The machine, an affinity mask or a quota of CPU time may allow too few.
fn exceeds_allowed_cores(threads: usize) -> bool {
    thread::available_parallelism().is_ok_and(|cores| cores.get() < threads)
}

/// Gives the time for which this thread had a core.
fn spin_until(end: Instant) -> Duration {
    let (mut ran, mut last) = (Duration::ZERO, Instant::now());
    while last < end {
        let now = Instant::now();
        if now - last < GAP {
            ran += now - last;
        }
        last = now;
    }
    ran
}

/// Holds the samples of one workload back while cores are missing, within its patience.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CoreWatch {
    /// When the first probe was made, and the latest.
    probed: Option<(Instant, Instant)>,
    waited: Duration,
    /// How often the cores were looked for, and how often they had to be waited for.
    occasions: u32,
    waits: u32,
    is_starved: bool,
}

impl CoreWatch {
    /// Call it before each sample. `probe` is [`are_all_there`], in the pool that will run the sample.
    pub(crate) fn wait(
        &mut self,
        limit: Duration,
        mut probe: impl FnMut() -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        let now = Instant::now();
        if self.is_starved || self.probed.is_some_and(|(_, last)| now - last < INTERVAL) {
            return Ok(());
        }
        let first = self.probed.map_or(now, |(first, _)| first);
        let patience = PATIENCE + (now - first).mul_f64(PATIENT_SHARE);
        let patience = patience.min(self.waited.saturating_add(limit / 4));
        let before = self.waited;
        while !probe()? {
            self.waited += RETRY;
            if self.waited > patience {
                self.is_starved = true;
                break;
            }
            thread::sleep(RETRY);
        }
        self.occasions += 1;
        self.waits += u32::from(self.waited > before);
        self.is_starved |=
            self.occasions >= TELLING_OCCASIONS && 5 * self.waits > 2 * self.occasions;
        self.probed = Some((first, Instant::now()));
        Ok(())
    }

    /// Whether samples have been taken without the cores.
    pub(crate) fn is_starved(&self) -> bool {
        self.is_starved
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the watch gives up on cores that are missing for so many probes, and the probes made.
    fn after(missing: usize, limit: Duration) -> (bool, usize) {
        let (mut watch, mut probes) = (CoreWatch::default(), 0);
        let probe = || {
            probes += 1;
            Ok(probes > missing)
        };
        watch.wait(limit, probe).unwrap();
        (watch.is_starved(), probes)
    }

    #[test]
    fn a_short_absence_is_waited_out_and_a_long_one_is_reported() {
        assert_eq!(after(0, Duration::MAX), (false, 1));
        assert_eq!(after(3, Duration::MAX), (false, 4));
        assert_eq!(after(1000, Duration::MAX), (true, 11));
    }

    #[test]
    fn cores_that_come_and_go_are_reported() {
        let is_starved_if_missing_every = |period: u32| {
            let mut watch = CoreWatch::default();
            for occasion in 0..16 {
                watch.probed = None;
                let mut is_missing = occasion % period == 0;
                let probe = || Ok(!std::mem::take(&mut is_missing));
                watch.wait(Duration::MAX, probe).unwrap();
            }
            watch.is_starved()
        };
        assert_eq!([2, 8].map(is_starved_if_missing_every), [true, false]);
    }

    #[test]
    fn a_budget_that_is_nearly_spent_is_not_waited_away() {
        assert_eq!(after(3, Duration::from_millis(20)), (true, 1));
    }

    #[test]
    fn more_threads_than_cores_are_not_all_there() {
        let threads = thread::available_parallelism().unwrap().get() + 1;
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        assert!(!pool.unwrap().install(are_all_there) && !are_there_for(threads));
    }
}

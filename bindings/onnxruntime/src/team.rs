//! Threads that stay together for a whole run.
//!
//! A model forks at nearly every layer. Asking the runtime's pool each time costs microseconds,
//! where a thread that is already waiting needs only a cache line each way.

use std::any::Any;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};
use std::{hint, mem, thread};

use kerntune_kernels::Threads;

/// A wait spins so often before it offers its core, which the thread that it waits for may lack.
const SPINS: usize = 512;

const IDLE: u8 = 0;
const POSTED: u8 = 1;
const TAKEN: u8 = 2;
const DISMISSED: u8 = 3;

/// So many parts, and what to do for each.
type Job<'a> = (usize, &'a (dyn Fn(usize) + Sync));

/// Where the leader leaves work for one other member.
#[derive(Default)]
#[repr(align(128))]
struct Slot {
    state: AtomicU8,
    job: UnsafeCell<Option<Job<'static>>>,
}

// SAFETY: the leader writes the job only while the slot is idle, and a member reads it only while it has taken it.
unsafe impl Sync for Slot {}

struct Team {
    slots: Vec<Slot>,
    /// A panic must not unwind through the runtime's pool, so it waits here.
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Runs `body` with up to `size` threads at its call.
///
/// `gather` has each thread that it can get call its argument, and returns when they have. The
/// first to come runs `body` and does the work of those that don't, so one thread is enough.
pub(crate) fn with_team<T: Send>(
    size: usize,
    gather: impl FnOnce(&(dyn Fn() + Sync)),
    body: impl FnOnce(&dyn Threads) -> T + Send,
) -> T {
    let team = Team {
        slots: (1..size).map(|_| Slot::default()).collect(),
        panic: Mutex::new(None),
    };
    let (arrivals, errand) = (AtomicUsize::new(0), Mutex::new((Some(body), None)));
    let join = || match arrivals.fetch_add(1, Ordering::Relaxed) {
        0 => {
            let (body, result) = &mut *errand.lock().unwrap_or_else(PoisonError::into_inner);
            let lead = || body.take().map(|body| body(&Leader(&team, PhantomData)));
            *result = catch_unwind(AssertUnwindSafe(lead)).transpose();
            (team.slots.iter()).for_each(|slot| slot.state.store(DISMISSED, Ordering::Relaxed));
        }
        member => team.serve(member),
    };
    if size > 1 {
        gather(&join);
    }
    join();
    let (_, result) = errand.into_inner().unwrap_or_else(PoisonError::into_inner);
    (result.expect("the first to come has led")).unwrap_or_else(|panic| resume_unwind(panic))
}

impl Team {
    fn serve(&self, member: usize) {
        let Some(slot) = self.slots.get(member - 1) else {
            return;
        };
        while slot.wait(|state| state != IDLE) != DISMISSED {
            if slot.change(POSTED, TAKEN) {
                // SAFETY: the leader leaves a slot that is taken alone, and waits for it.
                let job = unsafe { *slot.job.get() };
                job.inspect(|&job| self.work(member, job));
                slot.state.store(IDLE, Ordering::Release);
            }
        }
    }

    /// A member has the same parts at each fork, so that it finds their data in its cache.
    fn work(&self, member: usize, (parts, work): Job) {
        let own = (member..parts).step_by(self.slots.len() + 1);
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| own.for_each(work))) {
            *self.panic.lock().unwrap_or_else(PoisonError::into_inner) = Some(panic);
        }
    }
}

impl Slot {
    fn change(&self, from: u8, to: u8) -> bool {
        (self
            .state
            .compare_exchange(from, to, Ordering::Acquire, Ordering::Relaxed))
        .is_ok()
    }

    fn wait(&self, is_over: impl Fn(u8) -> bool) -> u8 {
        loop {
            for _ in 0..SPINS {
                let state = self.state.load(Ordering::Acquire);
                if is_over(state) {
                    return state;
                }
                hint::spin_loop();
            }
            thread::yield_now();
        }
    }
}

/// It is not `Sync`, so there is one fork at a time.
struct Leader<'a>(&'a Team, PhantomData<*const ()>);

impl Threads for Leader<'_> {
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        let (team, job) = (self.0, (parts, work));
        let slots = &team.slots[..team.slots.len().min(parts.saturating_sub(1))];
        for slot in slots {
            // SAFETY: the slot is idle between forks, and is so again before this returns or unwinds.
            unsafe { *slot.job.get() = Some(mem::transmute::<Job<'_>, Job<'static>>(job)) };
            slot.state.store(POSTED, Ordering::Release);
        }
        team.work(0, job);
        for (member, slot) in (1..).zip(slots) {
            if slot.state.load(Ordering::Relaxed) == POSTED && slot.change(POSTED, IDLE) {
                team.work(member, job);
            }
        }
        for slot in slots {
            slot.wait(|state| state == IDLE);
        }
        let panic = (team.panic.lock().unwrap_or_else(PoisonError::into_inner)).take();
        if let Some(panic) = panic {
            resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spawning(count: usize) -> impl FnOnce(&(dyn Fn() + Sync)) {
        move |join| thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(join))))
    }

    #[test]
    fn each_part_runs_once_however_many_threads_come() {
        for (size, coming) in [(1, 1), (2, 2), (4, 0), (4, 1), (4, 3), (3, 6)] {
            let forks = with_team(size, spawning(coming), |threads| {
                let fork = |round: usize| {
                    let counts = Vec::from_iter((0..round % 7).map(|_| AtomicUsize::new(0)));
                    threads.run(counts.len(), &|part| {
                        counts[part].fetch_add(1, Ordering::Relaxed);
                    });
                    counts.into_iter().all(|count| count.into_inner() == 1)
                };
                (0..2000).filter(|&round| fork(round)).count()
            });
            assert_eq!(forks, 2000);
        }
    }

    #[test]
    fn a_panic_on_another_thread_reaches_the_caller() {
        let has_begun = AtomicUsize::new(0);
        let work = |part| {
            has_begun.fetch_add(1, Ordering::Relaxed);
            while has_begun.load(Ordering::Relaxed) < 2 {
                thread::yield_now();
            }
            assert!(part == 0, "the second part");
        };
        let panic = catch_unwind(|| with_team(2, spawning(2), |threads| threads.run(2, &work)));
        assert_eq!(panic.unwrap_err().downcast_ref(), Some(&"the second part"));
    }
}

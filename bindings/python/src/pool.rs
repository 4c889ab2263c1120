//! The threads that plans borrow.

use std::sync::{Arc, Mutex, PoisonError};

use kerntune_kernels::{Rayon, Threads};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// A process's number, and a number of threads. A forked process inherits no threads, so it gets its own.
type Key = (u32, usize);

static POOLS: Mutex<Vec<(Key, Arc<ThreadPool>)>> = Mutex::new(Vec::new());

/// The pool that all plans with this many threads share. It starts when a schedule first needs it.
pub(crate) struct Pool(usize);

impl Pool {
    pub(crate) fn new(threads: usize) -> Self {
        Self(threads)
    }

    fn started(&self) -> Option<Arc<ThreadPool>> {
        let key = (std::process::id(), self.0);
        let mut pools = POOLS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pool)) = pools.iter().find(|(own, _)| *own == key) {
            return Some(Arc::clone(pool));
        }
        let pool = Arc::new(ThreadPoolBuilder::new().num_threads(self.0).build().ok()?);
        pools.push((key, Arc::clone(&pool)));
        Some(pool)
    }
}

impl Threads for Pool {
    fn run(&self, parts: usize, work: &(dyn Fn(usize) + Sync)) {
        match (self.0 > 1 && parts > 1).then(|| self.started()).flatten() {
            Some(pool) => pool.install(|| Rayon.run(parts, work)),
            None => (0..parts).for_each(work),
        }
    }
}

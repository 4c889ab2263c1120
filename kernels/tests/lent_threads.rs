//! A plan on a pool of the caller's own gives the same bits as on one thread, and allocates nothing.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Barrier, Mutex};

use kerntune_kernels::{Plan, SharedWeights, Threads, View, ViewMut, Weights};
use kerntune_space::{Target, Workload};

static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

struct Counting;

// SAFETY: it hands every request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, at: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(at, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

type Work<'a> = &'a (dyn Fn(usize) + Sync);

/// The caller, and one thread that takes every part but the first.
struct Pair {
    job: Mutex<Option<(usize, Work<'static>)>>,
    barrier: Barrier,
    jobs: AtomicUsize,
}

impl Pair {
    fn serve(&self) {
        self.barrier.wait();
        loop {
            self.barrier.wait();
            let Some((parts, work)) = self.job.lock().unwrap().take() else {
                return;
            };
            (1..parts).for_each(work);
            self.barrier.wait();
        }
    }
}

impl Threads for Pair {
    fn run(&self, parts: usize, work: Work<'_>) {
        self.jobs.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the other thread is done with `work` before it reaches the second barrier.
        *self.job.lock().unwrap() = Some((parts, unsafe {
            std::mem::transmute::<Work<'_>, Work<'static>>(work)
        }));
        self.barrier.wait();
        work(0);
        self.barrier.wait();
    }
}

struct InTurn;

impl Threads for InTurn {
    fn run(&self, parts: usize, work: Work<'_>) {
        (0..parts).for_each(work);
    }
}

fn ramp(len: usize) -> Vec<f32> {
    (0..len).map(|at| (at * 7 % 23) as f32 - 11.0).collect()
}

#[test]
fn lent_threads_give_the_same_bits_and_allocate_nothing() {
    static PAIR: Pair = Pair {
        job: Mutex::new(None),
        barrier: Barrier::new(2),
        jobs: AtomicUsize::new(0),
    };
    std::thread::spawn(|| PAIR.serve());
    PAIR.barrier.wait();
    let target = Target::host().with_threads(2);
    for line in [
        // A smaller window workload has no schedule with two threads.
        "depthwise_conv shape=2x32x32x64 kernel=3 pad=1",
        "pool_max shape=2x32x32x128 kernel=3",
        "reduce_sum shape=8x40 axes=1",
        "reduce_mean_backward shape=8x40 axes=0",
        "nn:conv shape=1x3x4x4 layout=nchw filters=4 kernel=1 residual=after activation=silu",
        "nn:matmul shape=4x4 n=20 constant=false",
    ] {
        let workload: Workload = line.parse().unwrap();
        let space = workload.space(&target).unwrap();
        let schedule = space
            .iter()
            .find(|schedule| schedule.size("threads") == 2)
            .unwrap();
        let weights = workload.weights().map(|spec| ramp(spec.len()));
        let weights = SharedWeights::new(weights.as_deref().map_or(Weights::none(), Weights::new));
        // With gaps in the output, some of these go through a copy.
        let stride = workload.output().unwrap().row_len() + 3;
        let plan = Plan::builder(&workload, &schedule, &target, &weights)
            .row_stride("output", stride)
            .build()
            .unwrap();
        let inputs: Vec<_> = workload
            .inputs()
            .iter()
            .map(|(_, spec)| ramp(spec.len()))
            .collect();
        let inputs: Vec<_> = inputs.iter().map(|input| View::new(input)).collect();

        let plain = Plan::builder(&workload, &schedule, &target, &weights)
            .build()
            .unwrap();
        let (mut expected, mut scratch) = (
            vec![0f32; plain.output_len()],
            vec![0; plain.scratch_bytes()],
        );
        plain
            .run_with(&inputs, ViewMut::new(&mut expected), &mut scratch, &InTurn)
            .unwrap();
        let expected = expected
            .chunks(stride - 3)
            .collect::<Vec<_>>()
            .join(&[0.5; 3][..]);

        let (mut output, mut scratch) = (
            vec![0.5f32; plan.output_len()],
            vec![0; plan.scratch_bytes()],
        );
        let counts = || [&ALLOCATIONS, &PAIR.jobs].map(|count| count.load(Ordering::Relaxed));
        let mut run = || {
            plan.run_with(&inputs, ViewMut::new(&mut output), &mut scratch, &PAIR)
                .unwrap()
        };
        // Some systems allocate a lock at its first use.
        run();
        let (before, calls) = (counts(), if plan.input_len() > 1000 { 4 } else { 1000 });
        (0..calls).for_each(|_| run());
        let after = counts();
        assert_eq!(after[0], before[0], "{plan:?} allocated");
        assert!(after[1] >= before[1] + calls, "{plan:?} took no threads");
        assert_eq!(output, expected, "{plan:?}");
    }
}

//! An exact lookup allocates nothing. The allocator is global, so this test has a binary to itself.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kerntune_db::{Db, Match, Record, Target, Workload};

thread_local!(static ALLOCATIONS: Cell<usize> = const { Cell::new(0) });

struct Counting;

// SAFETY: every request goes on to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller meets the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the pointer came from `System.alloc` with this layout.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn even_the_first_exact_lookup_allocates_nothing() {
    let (mut db, target) = (Db::default(), Target::host().with_tag("cc", "gcc"));
    let workload: Workload = "depthwise_conv shape=1x8x8x16 kernel=3".parse().unwrap();
    let schedule = workload.space(&target).unwrap().default_schedule().clone();
    db.store(Record::new(workload.clone(), target.clone(), schedule))
        .unwrap();

    let before = ALLOCATIONS.get();
    assert!(before > 0);
    assert_eq!(db.lookup(&workload, &target).kind(), Match::Exact);
    assert_eq!(ALLOCATIONS.get(), before);
}

//! The schedules of reductions, their gradients and global pooling.
//!
//! The knobs depend only on the axes, and their values only grow with the extents. So a schedule of
//! one shape is valid for every larger one.

pub(super) mod keys;
pub(crate) mod op;
pub(crate) mod reduction;
pub mod schedule;

use super::rule::{covering, thread_counts};
use crate::op::{Operator, Reduce, Reduction, Statistic};
use crate::{Dtype, Isa, Knob, Schedule, Space, SpaceBuilder, Target, TensorSpec};
use schedule::{Split, Store};

/// The fewest elements of each sum that a thread takes. It bounds the scratch memory for totals.
const LEAST_SHARE: usize = 64;
/// Defaults expect a tensor of up to so many bytes to be in a core's own cache.
const NEAR: usize = 3 << 19;
/// Defaults expect a tensor of more bytes than this to be in no cache.
const FAR: usize = 16 << 20;
/// The fewest bytes for which a default starts another thread.
const THREAD_BYTES: usize = 512 << 10;

/// Whether a kernel for eight rows at a time is compiled, beside the one for four.
pub const fn has_eight_streams(dtype: Dtype, max: bool, isa: Isa) -> bool {
    dtype.is_float() && !max && isa.lanes() >= 8
}

impl Operator for Reduce {
    fn input(&self) -> TensorSpec {
        Reduce::input(self)
    }

    fn output(&self) -> TensorSpec {
        Reduce::output(self)
    }

    fn operations(&self) -> f64 {
        let adds = if self.backward { 0 } else { 1 };
        (self.shape.iter().product::<usize>() * adds) as f64
    }

    fn space(&self, target: &Target, _is_range: bool) -> Space {
        space(&Reduction::from(self), target)
    }
}

pub(super) fn space(reduction: &Reduction, target: &Target) -> Space {
    let bytes = reduction.kept() * reduction.count() * reduction.input.bytes();
    let inner = reduction.innermost();
    let (mut space, mut default) = if reduction.backward {
        backward(bytes, inner.extent * reduction.input.bytes(), target.isa())
    } else if inner.reduced {
        rows(reduction, bytes, target.isa())
    } else {
        columns(reduction, bytes, inner.extent)
    };
    if target.threads() > 1 {
        let most = [reduction.kept(), reduction.count() / LEAST_SHARE];
        let worthwhile = |&threads: &usize| {
            threads <= bytes / THREAD_BYTES
                && (reduction.backward || threads <= most[0].max(most[1]))
        };
        let threads = thread_counts(target).filter(worthwhile).last().unwrap_or(1);
        space = space.knob(Knob::new("threads", thread_counts(target)));
        default = default.with("threads", threads);
        if !reduction.backward {
            space = space
                .knob(Knob::new("split", Split::ALL.map(Split::name)))
                .condition("(threads == 1) == (split == 'none')")
                .condition(format!("split != 'kept' or threads <= {}", most[0]))
                .condition(format!("split != 'reduced' or threads <= {}", most[1]));
            default = default.with("split", split(reduction, threads, most).name());
        }
    }
    space
        .default_schedule(default)
        .build()
        .expect("one thread can run any reduction")
}

/// The split that gives each thread one stretch of memory, where the extents allow it.
fn split(reduction: &Reduction, threads: usize, [kept, reduced]: [usize; 2]) -> Split {
    let outermost = reduction
        .loops()
        .into_iter()
        .find(|run| run.extent >= 4 * threads);
    match threads {
        1 => Split::None,
        _ if threads > kept || threads <= reduced && outermost.is_some_and(|run| run.reduced) => {
            Split::Reduced
        }
        _ => Split::Kept,
    }
}

fn backward(bytes: usize, row_bytes: usize, isa: Isa) -> (SpaceBuilder, Schedule) {
    let can_stream = matches!(isa, Isa::Avx2 | Isa::Avx512);
    let stores = Store::ALL
        .map(Store::name)
        .into_iter()
        .take(1 + usize::from(can_stream));
    // Where a row ends within a cache line, that line is read after all.
    let streams = can_stream && bytes > FAR && (row_bytes.is_multiple_of(64) || row_bytes > 4096);
    let store = if streams {
        Store::Streaming
    } else {
        Store::Cached
    };
    let default = Schedule::default().with("store", store.name());
    (Space::builder().knob(Knob::new("store", stores)), default)
}

/// The contiguous axis is reduced.
fn rows(reduction: &Reduction, bytes: usize, isa: Isa) -> (SpaceBuilder, Schedule) {
    let eight = has_eight_streams(reduction.input, reduction.statistic == Statistic::Max, isa);
    let (streams, blocks) = (
        if eight { &[4, 8][..] } else { &[4] },
        covering(&[512, 4096], reduction.kept()),
    );
    let space = Space::builder()
        .knob(Knob::new("streams", streams.iter().copied()))
        .knob(Knob::new("block", blocks.iter().copied()))
        .knob(Knob::new("prefetch", [false, true]));
    (space, default(streams, blocks, bytes > NEAR))
}

/// The contiguous axis is kept, and is `width` long.
fn columns(reduction: &Reduction, bytes: usize, width: usize) -> (SpaceBuilder, Schedule) {
    let (streams, blocks) = (
        covering(&[8, 16, 32, 64, 1024], reduction.count()),
        covering(&[4096, 16384], width),
    );
    // Many streams pay only within a cache, and a narrow tile only on the way from memory.
    let space = Space::builder()
        .knob(Knob::new("streams", streams.iter().copied()))
        .knob(Knob::new("tile", [8usize, 4]))
        .knob(Knob::new("block", blocks.iter().copied()))
        .knob(Knob::new("prefetch", [false, true]))
        .condition("streams < 64 or not prefetch")
        .condition("streams < 32 or block == 4096")
        .condition("tile == 8 or prefetch and block == 4096");
    let up_to = |most: usize| &streams[..streams.partition_point(|&count| count <= most)];
    let default = match bytes {
        // One sweep down all the rows saves restarts, where it reads much of each.
        ..=NEAR if width <= 256 => default(streams, &blocks[..1], false),
        ..=NEAR => default(up_to(64), &blocks[..1], false),
        // Rows this far apart share few sets of the first cache, where prefetched lines evict each other.
        _ if bytes <= FAR && (width * reduction.input.bytes()).is_multiple_of(2048) => {
            default(up_to(32), &blocks[..1], false)
        }
        _ if bytes <= FAR => default(up_to(32), &blocks[..1], true).with("tile", 4usize),
        _ if blocks.len() == 1 => default(up_to(16), blocks, true).with("tile", 4usize),
        // The CPU's own prefetcher follows rows of many pages.
        _ => default(up_to(16), blocks, false),
    };
    (space, default)
}

/// The most streams and the largest block among these.
fn default(streams: &[usize], blocks: &[usize], prefetch: bool) -> Schedule {
    Schedule::default()
        .with("streams", streams[streams.len() - 1])
        .with("block", blocks[blocks.len() - 1])
        .with("prefetch", prefetch)
}

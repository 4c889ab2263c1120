//! The space of reductions and global pooling on a GPU.

use super::launch::{Finish, LaneFold, Launch};
use super::limits::{power_below, workgroups};
use super::sums::{LOAD, MOST_THREADS, SECTOR, Sums};
use crate::{Gpu, Knob, Schedule, Space, SpaceBuilder};

const MOST_SPLIT: usize = 4096;

/// The knobs and conditions, and the schedule to run untuned.
pub(super) fn space(sums: &Sums, gpu: &Gpu) -> (SpaceBuilder, Schedule) {
    let (row, count, bytes) = (sums.row(), sums.count(), sums.dtype.bytes());
    let workgroup = workgroups(gpu, MOST_THREADS);
    let least = workgroup.values()[0].clone();
    let up_to =
        |name, most: usize| Knob::powers_of_two(name, 1..=most.min(count.next_power_of_two()));
    // The terms of one sum that a load of every thread takes, and the threads of a pass.
    let (terms, threads) = if row.reduced {
        ("lanes * split * width", "sums * lanes * split")
    } else {
        ("lanes * split", "sums * lanes * split / width")
    };
    let mut space = Space::builder()
        .knob(workgroup)
        .knob(up_to("lanes", MOST_THREADS.min(gpu.workgroup as usize)))
        .knob(Knob::new("width", widths(sums)))
        .knob(up_to("unroll", 16))
        .knob(up_to("split", MOST_SPLIT))
        .constant("sums", sums.kept())
        .constant("count", count)
        .condition("lanes <= workgroup")
        .condition(format!("unroll * width <= {}", 8 * LOAD / bytes))
        // No thread is idle, and the threads are neither too few to fill a card nor far too many.
        .condition(format!("{terms} * unroll < 2 * count"))
        .condition(format!("workgroup == {least} or workgroup < 2 * {threads}"))
        .condition(format!("count <= 128 * {terms} or {threads} >= 4096"))
        .condition(format!("split == 1 or {threads} <= 2 ** 20"));
    space = if sums.is_strided() {
        space.condition("split == 1 or lanes >= 4")
    } else {
        space
            .condition("split == 1 or lanes == workgroup")
            .condition("lanes >= 8 or count <= 8 * lanes * width")
    };
    if !row.reduced {
        let sector = power_below(row.extent).min(SECTOR / bytes);
        space = space
            .condition(format!("workgroup * width >= {sector} * lanes"))
            .condition(format!("workgroup * width * 4 <= {}", gpu.shared_bytes));
        if sums.widest_aligned() < sums.widest() {
            space = space.condition(format!(
                "{} % width == 0 or width <= lanes <= workgroup / 4",
                row.extent
            ));
        }
    }
    if gpu.fences {
        space = space
            .knob(Knob::new("finish", Finish::ALL.map(Finish::name)))
            .condition("finish == 'pass' or 1 < split <= 16 * lanes");
    }
    if gpu.subgroup > 1 {
        let within = match sums.is_strided() {
            true => format!(" and workgroup < {} * lanes", gpu.subgroup),
            false => String::new(),
        };
        space = space
            .knob(Knob::new("fold", LaneFold::ALL.map(LaneFold::name)))
            .condition(format!("fold == 'shared' or lanes > 1{within}"));
    }
    (space, Launch::untuned(sums, gpu).schedule(gpu))
}

fn widths(sums: &Sums) -> Vec<usize> {
    let aligned = sums.widest_aligned();
    let any_row = sums.row().reduced || sums.is_evenly_spaced();
    let widest = if any_row { sums.widest() } else { aligned };
    let mut widths = vec![aligned, widest.div_ceil(2), widest];
    widths.sort_unstable();
    widths.dedup();
    widths
}

//! The knobs that share a window workload among threads.

use super::data_path::{fills_lines, pitch, planes};
use super::draft::Draft;
use super::schedule::Split;
use crate::rules::rule::thread_counts;
use crate::{Layout, Target};

/// The least work for each thread, in vectors loaded and quarters of taps folded. With less, whether
/// a split pays depends on which cores the threads happen to get. The default wants twice as much.
const WORK_PER_THREAD: usize = 1 << 12;

impl Draft<'_> {
    pub(super) fn threads(&mut self, target: &Target, is_range: bool) {
        if target.threads() == 1 {
            return;
        }
        let [depth, rows, columns] = self.window.three_axes();
        let (images, channels) = planes(self.window);
        // Columns interleave in memory, so they are split only where there are no rows to split.
        let columns = if rows.output == 1 {
            columns.output / pitch(&columns)
        } else {
            1
        };
        // Threads that split a pixel within a cache line would fight over that line.
        let whole_lines =
            fills_lines(self.window) && !is_range && !self.widths[0].path.reaches_back(self.window);
        let channels = if whole_lines || self.window.layout == Layout::Nchw {
            channels
        } else {
            1
        };
        let extents = [
            images,
            depth.output,
            rows.output / pitch(&rows),
            columns,
            channels,
        ];
        let splits: Vec<usize> = (0..extents.len()).filter(|&i| extents[i] > 1).collect();

        let own = [
            1,
            1,
            self.tile.h,
            self.tile.w,
            self.tile.c * self.widths[0].path.lanes,
        ];
        let folded = self
            .window
            .output()
            .len()
            .saturating_mul(self.window.taps());
        let shares =
            (self.window.input().len() + folded / 4) / self.widths[0].path.lanes / WORK_PER_THREAD;
        let counts: Vec<usize> = thread_counts(target)
            .filter(|&count| count <= shares.max(1))
            .collect();
        let worthwhile = counts
            .iter()
            .rev()
            .filter(|&&count| count > 1 && 2 * count <= shares);
        let mut options = worthwhile.flat_map(|&count| splits.iter().map(move |&i| (count, i)));
        let default = options.find(|&(count, i)| count * own[i] <= extents[i]);
        self.knob(
            "threads",
            counts.iter().copied(),
            default.map_or(1, |(count, _)| count),
        );
        self.knob(
            "split",
            [Split::None.name()]
                .into_iter()
                .chain(splits.iter().map(|&i| Split::AXES[i].name())),
            default.map_or(Split::None.name(), |(_, i)| Split::AXES[i].name()),
        );

        let [h, w, c] = self
            .tile_extents()
            .map(|extent| format!("threads * {extent}"));
        let needs = ["threads", "threads", &h, &w, &c];
        let enough = splits.iter().map(|&i| {
            format!(
                " or split == '{}' and {} <= {}",
                Split::AXES[i].name(),
                needs[i],
                extents[i]
            )
        });
        self.condition("(threads == 1) == (split == 'none')");
        self.condition(format!("threads == 1{}", enough.collect::<String>()));
    }
}

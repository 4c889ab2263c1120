//! Runs a chain a band of rows at a time.
//!
//! Each step but the last writes to a small window of its feature map. The rows that the next band
//! needs again move to the window's start, so nothing is computed twice within a thread.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::time::Instant;

use kerntune_kernels::{Rayon, Threads};
use kerntune_space::internal::op::Axis;
use kerntune_space::{Schedule, Target};

use super::arena::LINE;
use super::chain::{axes, row_bytes};
use super::error::RunError;
use super::kernel::Kernel;
use super::memory::{Place, Readable, Region, Rest};
use super::program::Step;
use super::view::View;
use crate::lower::with_keys;

pub(super) struct Bands {
    kernels: Vec<Kernel>,
    /// One for each thread.
    parts: Vec<Part>,
    /// The bytes of one thread's windows, and those of its kernels' scratch memory.
    windows: usize,
    scratch: usize,
}

struct Part {
    launches: Vec<Launch>,
    /// Within the chain's output.
    output: Range<usize>,
}

/// Some rows of one step.
struct Launch {
    step: usize,
    kernel: usize,
    /// The rows of its window to keep, and where the window starts.
    kept: (Range<usize>, usize),
    /// Where the step before has left its first input, and then the tensors from outside the chain.
    window: Option<Range<usize>>,
    inputs: Vec<Region>,
    /// In the windows, or for the last step within the chain's output.
    output: Range<usize>,
}

/// The input rows that some output rows need, and the padding before and after them.
fn needed(axis: &Axis, rows: &Range<usize>) -> (Range<usize>, [usize; 2]) {
    let (start, end) = (
        rows.start * axis.stride,
        (rows.end - 1) * axis.stride + axis.kernel,
    );
    let inside = start.saturating_sub(axis.before)..(end - axis.before).min(axis.input);
    let padding = [
        axis.before.saturating_sub(start),
        end - axis.before - inside.end,
    ];
    (inside, padding)
}

impl Bands {
    /// `schedules` has that of each step that is a layer.
    pub(super) fn new(
        steps: &[Step],
        schedules: &[Option<Schedule>],
        band: usize,
        starts: &[(Place, usize)],
        target: &Target,
    ) -> Result<Self, RunError> {
        let axes: Vec<[Axis; 2]> = steps.iter().filter_map(axes).collect();
        let (last, alone) = (steps.len() - 1, target.clone().with_threads(1));
        let whole = &steps[last].output;
        let origin = whole.span().start;
        let row_len = |step: usize| row_bytes(&steps[step]);
        let (mut window_starts, mut windows, mut height) = (vec![0; steps.len()], 0, band);
        for step in (0..last).rev() {
            height = ((height - 1) * axes[step + 1][0].stride + axes[step + 1][0].kernel)
                .min(steps[step].output.shape[1]);
            window_starts[step] = windows;
            windows += (height * row_len(step)).next_multiple_of(LINE);
        }

        let (mut kernels, mut known, mut parts) = (Vec::new(), HashMap::new(), Vec::new());
        let (height, all_rows) = (whole.shape[1], whole.shape[0] * whole.shape[1]);
        let count = target.threads().min(all_rows.div_ceil(2));
        for part in 0..count {
            let (mut row, end) = (all_rows * part / count, all_rows * (part + 1) / count);
            let (mut launches, mut held) = (Vec::<Launch>::new(), Vec::new());
            while row < end {
                let (image, first) = (row / height, row % height);
                if first == 0 || held.is_empty() {
                    held = vec![0..0; steps.len()];
                }
                let of_image = |view: &View, rows: &Range<usize>| {
                    view.sliced(0, image..image + 1).sliced(1, rows.clone())
                };
                let mut wanted = first..height.min(first + band.min(end - row));
                row += wanted.len();
                // From the last step back, as far as new rows are needed. A window then starts at the first wanted row.
                let band_start = launches.len();
                for step in (0..=last).rev() {
                    let new = wanted.start.max(held[step].end).min(wanted.end)..wanted.end;
                    let in_window = |rows: Range<usize>, first: usize| {
                        let [start, end] = [rows.start, rows.end]
                            .map(|row| window_starts[step] + (row - first) * row_len(step));
                        start..end
                    };
                    if new.is_empty() {
                        // The rows are there already, and stay where they are.
                        launches[band_start].window = Some(in_window(wanted, held[step].start));
                        break;
                    }
                    let (input, padding) = needed(&axes[step][0], &new);
                    let rows_of = |at: usize| if at == 0 { &input } else { &new };
                    let mut views: Vec<View> = steps[step]
                        .views()
                        .enumerate()
                        .map(|(at, view)| of_image(view, rows_of(at)))
                        .collect();
                    let kernel = *known
                        .entry((step, input.len(), new.len(), padding))
                        .or_insert(kernels.len());
                    if kernel == kernels.len() {
                        kernels.push(kernel_for(
                            &steps[step],
                            schedules[step].as_ref(),
                            &views,
                            (padding, axes[step][1]),
                            &alone,
                        )?);
                    }
                    let span = views.pop().expect("the output is last").span();
                    let mut launch = Launch {
                        step,
                        kernel,
                        kept: (0..0, 0),
                        window: None,
                        inputs: views[usize::from(step > 0)..]
                            .iter()
                            .map(|view| Region::of(view, starts))
                            .collect(),
                        output: span.start - origin..span.end - origin,
                    };
                    if step < last {
                        if new.start > wanted.start {
                            launch.kept = (
                                in_window(wanted.start..new.start, held[step].start),
                                window_starts[step],
                            );
                        }
                        launch.output = in_window(new, wanted.start);
                        launches[band_start].window = Some(in_window(wanted.clone(), wanted.start));
                        held[step] = wanted;
                    }
                    launches.insert(band_start, launch);
                    wanted = input;
                }
            }
            let outputs = || {
                launches
                    .iter()
                    .filter(|launch| launch.step == last)
                    .map(|launch| &launch.output)
            };
            let output = outputs().next().map_or(0, |first| first.start)
                ..outputs().next_back().map_or(0, |last| last.end);
            parts.push(Part { launches, output });
        }
        let scratch = kernels.iter().map(Kernel::scratch_bytes).max().unwrap_or(0);
        Ok(Self {
            kernels,
            parts,
            windows,
            scratch: scratch.next_multiple_of(LINE),
        })
    }

    pub(super) fn scratch_bytes(&self) -> usize {
        self.parts.len() * (self.windows + self.scratch)
    }

    /// `scratch` starts on a cache line. `micros`, unless it is empty, gets the first thread's time in each step.
    pub(super) fn run(
        &self,
        memory: &Readable,
        mut output: &mut [u8],
        scratch: &mut [u8],
        threads: &dyn Threads,
        mut micros: &mut [f64],
    ) {
        let (shares, mut done) = (scratch.chunks_mut(self.windows + self.scratch), 0);
        let lend = |(part, scratch): (&Part, _)| {
            let own = output
                .split_off_mut(..part.output.end - done)
                .expect("the parts are within the output");
            let own = &mut own[part.output.start - done..];
            done = part.output.end;
            Mutex::new((own, scratch, std::mem::take(&mut micros)))
        };
        let lent: Vec<_> = self.parts.iter().zip(shares).map(lend).collect();
        let work = |part: usize| {
            let (output, scratch, micros) =
                &mut *lent[part].lock().unwrap_or_else(PoisonError::into_inner);
            self.run_part(&self.parts[part], memory, output, scratch, micros);
        };
        match self.parts.len() {
            1 => work(0),
            parts => threads.run(parts, &work),
        }
    }

    fn run_part(
        &self,
        part: &Part,
        memory: &Readable,
        output: &mut [u8],
        scratch: &mut [u8],
        micros: &mut [f64],
    ) {
        let (windows, scratch) = scratch.split_at_mut(self.windows);
        let last = part.launches.last().map(|launch| launch.step);
        for launch in &part.launches {
            let began = (!micros.is_empty()).then(Instant::now);
            windows.copy_within(launch.kept.0.clone(), launch.kept.1);
            let (windows, own) = if Some(launch.step) == last {
                let own =
                    &mut output[launch.output.start - part.output.start..][..launch.output.len()];
                (Rest::around(windows, 0..0).0, own)
            } else {
                Rest::around(windows, launch.output.clone())
            };
            let window = launch.window.clone().map(|span| windows.get(span));
            let inputs = window
                .into_iter()
                .chain(launch.inputs.iter().map(|region| memory.get(region)));
            // A kernel of one thread asks for no other.
            self.kernels[launch.kernel].run(inputs, own, scratch, &Rayon);
            if let Some(began) = began {
                micros[launch.step] += began.elapsed().as_secs_f64() * 1e6;
            }
        }
    }
}

/// The kernel for some rows of a step, with the schedule nearest to that of the whole.
fn kernel_for(
    step: &Step,
    schedule: Option<&Schedule>,
    views: &[View],
    ([top, bottom], across): ([usize; 2], Axis),
    target: &Target,
) -> Result<Kernel, RunError> {
    let Some((workload, schedule)) = step.op.workload().zip(schedule) else {
        return Ok(Kernel::new(&step.op, views, None, target)?);
    };
    let shape: Vec<String> = views[0].shape.iter().map(usize::to_string).collect();
    let pad = format!("{top},{},{bottom},{}", across.before, across.after);
    let band = with_keys(workload, &[("shape", shape.join("x")), ("pad", pad)]);
    let band = band.map_err(|error| RunError::Node(error.to_string()))?;
    let schedule = band
        .space(target)
        .expect("a layer's rule is built in")
        .nearest(schedule);
    Ok(Kernel::new(
        &step.op,
        views,
        Some((&band, &schedule)),
        target,
    )?)
}

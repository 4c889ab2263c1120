//! Finds runs of steps that pass large feature maps on, and may run a few rows at a time so that
//! those stay in cache.

use std::ops::Range;

use kerntune_kernels::internal::l2_bytes;
use kerntune_space::internal::op::{Axis, Fold, Op as Operator};
use kerntune_space::internal::rules::dense::Dense;
use kerntune_space::internal::{CHAIN_RULE, WorkloadDetails};
use kerntune_space::{Dtype, Knob, Schedule, Space, Value, Workload};

use super::program::{Op, Program, Step};

/// A feature map of no more bytes than this stays in any second cache.
const SMALL_MAP: usize = 256 << 10;
/// Each band reads all the weights of its chain, so they must stay there too.
const MOST_WEIGHTS: usize = 192 << 10;
const MOST_STEPS: usize = 8;
/// With more channels, Winograd's algorithm may apply, and its tiles span more rows than a band has.
const FEW_CHANNELS: usize = 7;
/// The values of the knob `rows`, which counts those of the last step's output.
const BAND_ROWS: [usize; 7] = [1, 2, 3, 4, 7, 8, 16];

pub(super) struct Chain {
    pub(super) steps: Range<usize>,
    pub(super) workload: Workload,
    pub(super) space: Space,
}

/// The rows of a band under a chain's schedule. `None` runs each step whole.
pub(super) fn band_rows(schedule: &Schedule) -> Option<usize> {
    schedule.get("rows")?.as_int()?.try_into().ok()
}

/// How a step's rows and columns follow from its input's, if it can run on some of them.
pub(super) fn axes(step: &Step) -> Option<[Axis; 2]> {
    let &[_, rows, columns, _] = &step.output.shape[..] else {
        return None;
    };
    let is_direct = |dense: &Dense| dense.taps() == 1 || dense.group_channels() <= FEW_CHANNELS;
    let axes = match &step.op {
        Op::Elementwise(..) | Op::Bytewise(_) => return Some([rows, columns].map(Axis::identity)),
        Op::Resample(..) => return None,
        Op::Layer(workload, _) => match workload.op()? {
            Operator::Dense(dense) if is_direct(dense) => &dense.axes,
            // A dynamic layer's scale follows from all of its input.
            Operator::Quantised(layer) if is_direct(&layer.dense) && !layer.is_dynamic() => {
                &layer.dense.axes
            }
            Operator::Window(window)
                if !window.global && !matches!(window.fold, Fold::Avg { .. }) =>
            {
                &window.axes
            }
            _ => return None,
        },
    };
    let axes: [Axis; 2] = axes[..].try_into().ok()?;
    // Each band must have rows of the input.
    let is_plain = axes[0].dilation == 1 && axes[0].before.max(axes[0].after) < axes[0].kernel;
    is_plain.then_some(axes)
}

fn weight_bytes(step: &Step) -> usize {
    let weights = step.op.workload().and_then(Workload::weights);
    weights.map_or(0, |weights| weights.bytes())
}

/// Those of one row of a step's feature map.
pub(super) fn row_bytes(step: &Step) -> usize {
    step.output.shape[2] * step.output.shape[3] * step.output.dtype.bytes()
}

pub(super) fn chains(program: &Program) -> Vec<Chain> {
    let (steps, users) = (&program.steps, program.users());
    let is_linked = |at: usize| {
        let (step, next) = (&steps[at - 1], &steps[at]);
        step.output == next.inputs[0]
            && users[step.output.buffer].len() == 2
            && program.is_whole(&step.output)
            && step.output.is_dense()
            && step.output.bytes() / step.output.shape[0] > SMALL_MAP
    };
    let (mut chains, mut start) = (Vec::new(), 0);
    while start < steps.len() {
        let joins = |at: &usize| {
            let members = &steps[start..=*at];
            let is_unread = |step: &Step| {
                step.inputs
                    .iter()
                    .all(|input| input.buffer != steps[*at].output.buffer)
            };
            axes(&steps[*at]).is_some()
                && (*at == start || is_linked(*at))
                && members.iter().map(weight_bytes).sum::<usize>() <= MOST_WEIGHTS
                && members.iter().all(is_unread)
        };
        let len = (start..steps.len())
            .take(MOST_STEPS)
            .take_while(joins)
            .count();
        if len > 1 {
            chains.push(chain(steps, start..start + len));
        }
        start += len.max(1);
    }
    chains
}

fn chain(all: &[Step], members: Range<usize>) -> Chain {
    let steps = &all[members.clone()];
    let strides: Vec<[Axis; 2]> = steps.iter().filter_map(axes).collect();
    let word = |(step, [down, _]): (&Step, &[Axis; 2])| {
        let kind = step
            .op
            .workload()
            .map_or("each", |workload| workload.rule().trim_start_matches("nn:"));
        let kind = kind.split('_').next().unwrap_or(kind);
        let dtype = Some(step.output.dtype).filter(|&dtype| dtype != Dtype::F32);
        format!(
            "{kind}{}k{}s{}{}",
            step.output.shape[3],
            down.kernel,
            down.stride,
            dtype.map_or("", Dtype::name)
        )
    };
    let words: Vec<String> = steps.iter().zip(&strides).map(word).collect();
    let shape: Vec<String> = steps[0].inputs[0]
        .shape
        .iter()
        .map(usize::to_string)
        .collect();
    let line = format!(
        "{CHAIN_RULE} shape={} steps={}",
        shape.join("x"),
        words.join("-")
    );

    // The default is the tallest band whose feature maps and weights take half of the second cache.
    let bytes = |band: usize| {
        let (mut rows, mut bytes) = (band, 0);
        for (step, [down, _]) in steps.iter().zip(&strides).rev() {
            bytes += weight_bytes(step) + rows * row_bytes(step);
            rows = (rows - 1) * down.stride + down.kernel;
        }
        bytes
    };
    let height = steps[steps.len() - 1].output.shape[1];
    let bands = BAND_ROWS.into_iter().filter(|&rows| rows < height);
    let default = bands
        .clone()
        .rfind(|&rows| rows <= 2 || bytes(rows) <= l2_bytes() / 2);
    let values = bands.map(Value::from).chain([Value::from("all")]);
    let space = (Space::builder().knob(Knob::new("rows", values))).default_schedule(
        Schedule::default().with("rows", default.map_or("all".into(), Value::from)),
    );
    Chain {
        steps: members,
        workload: Workload::custom(&line).expect("the line has numbers and words"),
        space: space.build().expect("the default is one of the values"),
    }
}

//! Sums, means and global pooling: the tensor is cut into pieces that each fit a binding, and each
//! piece takes one pass, or more where its sums are split among workgroups.

mod fetch;
mod fold;
mod last_workgroup;
mod pass;
mod shader;
mod store;

use kerntune_space::internal::op::{Reduction, Run, Statistic};
use kerntune_space::internal::rules::gpu::{Finish, Launch, Sums};
use kerntune_space::{Dtype, Gpu, Schedule};

use crate::parts::Parts;
use crate::step::{Place, Span, Steps, even_piece};
use pass::{ADD, COUNT, Pass};
use store::Sink;

pub(crate) fn steps(
    reduction: &Reduction,
    schedule: &Schedule,
    [input, output]: [Parts; 2],
    gpu: &Gpu,
    limits: &wgpu::Limits,
) -> Steps {
    let sums = Sums::of(reduction);
    let mut constants = vec![0.0; 2];
    (constants[ADD], constants[COUNT]) = (reduction.add, sums.count() as f32);
    let mut driver = Driver {
        launch: Launch::of(schedule, gpu),
        totals: Parts::new(Place::Totals, sums.kept(), 4, limits),
        steps: Steps {
            steps: Vec::new(),
            constants,
        },
        reduction: reduction.clone(),
        input,
        output,
        gpu,
        limits,
    };
    driver.cut(Piece {
        sums,
        input: 0,
        output: 0,
        is_first: true,
        is_last: true,
    });
    driver.steps
}

/// A stretch of the input that is a dense tensor itself. So are its outputs.
#[derive(Clone)]
struct Piece {
    sums: Sums,
    /// Where it starts in each tensor.
    input: usize,
    output: usize,
    /// Whether it has the first terms of its sums, and the last.
    is_first: bool,
    is_last: bool,
}

struct Driver<'a> {
    reduction: Reduction,
    launch: Launch,
    input: Parts,
    output: Parts,
    totals: Parts,
    gpu: &'a Gpu,
    limits: &'a wgpu::Limits,
    steps: Steps,
}

impl Driver<'_> {
    /// Adds the steps of `whole`, cut along its outermost axis as often as the bindings demand.
    fn cut(&mut self, whole: Piece) {
        let Some(axis) = whole.sums.loops.iter().position(|run| run.extent > 1) else {
            return self.piece(&whole);
        };
        let Run { extent, reduced } = whole.sums.loops[axis];
        let kept = whole.sums.kept();
        let input_step = kept * whole.sums.count() / extent;
        let output_step = if reduced { 0 } else { kept / extent };
        let mut done = 0;
        while done < extent {
            let mut piece = whole.clone();
            piece.input += done * input_step;
            piece.output += done * output_step;
            let outputs = self
                .output
                .capacity(piece.output)
                .min(self.totals.capacity(piece.output));
            let by_output = match reduced {
                true if outputs >= kept => extent,
                true => 0,
                false => outputs / output_step,
            };
            let most = by_output.min(self.input.capacity(piece.input) / input_step);
            let taken = even_piece(extent - done, most.max(1));
            piece.sums.loops[axis].extent = taken;
            piece.is_first &= !reduced || done == 0;
            done += taken;
            piece.is_last &= !reduced || done == extent;
            if most == 0 {
                self.cut(piece)
            } else {
                self.piece(&piece)
            }
        }
    }

    fn piece(&mut self, piece: &Piece) {
        let (kept, statistic) = (piece.sums.kept(), self.reduction.statistic);
        let sink = Sink {
            output: piece.is_last.then(|| self.output.span(piece.output, kept)),
            totals: (!piece.is_first || !piece.is_last)
                .then(|| self.totals.span(piece.output, kept)),
            continues: !piece.is_first,
            dtype: self.reduction.output,
            divides: statistic == Statistic::Mean,
        };
        let input = self.input.span(piece.input, kept * piece.sums.count());
        self.passes(piece.sums.clone(), self.launch, input, sink, 0);
    }

    /// Adds a pass, and those that finish its sums.
    fn passes(&mut self, sums: Sums, launch: Launch, input: Span, sink: Sink, depth: usize) {
        let pass = Pass {
            is_max: self.reduction.statistic == Statistic::Max,
            adds: depth == 0 && self.reduction.add != 0.0,
            ..Pass::new(sums, launch, input, self.limits)
        };
        let (kept, split) = (pass.sums.kept(), pass.launch.split);
        if split == 1 {
            return self.steps.steps.push(pass.step(&sink, None, self.limits));
        }
        let scratch = |place, len| Parts::new(place, len, 4, self.limits).span(0, len);
        // Beside both an output and totals, there is no binding left for sums to wait in.
        if launch.finish == Finish::Last && sink.written().len() == 1 {
            let waiting = scratch(Place::Waiting, kept * split);
            let step = pass.step(&sink, Some(waiting), self.limits);
            return self.steps.steps.push(step);
        }
        let partials = scratch(Place::Partials(depth), kept * split);
        self.steps
            .steps
            .push(pass.step(&Sink::partials(partials), None, self.limits));
        let mut loops =
            [(kept, false), (split, true)].map(|(extent, reduced)| Run { extent, reduced });
        if pass.sums.is_strided() && kept > 1 {
            loops.reverse();
        }
        let rest = Sums {
            loops: loops.into(),
            dtype: Dtype::F32,
        };
        let launch = Launch::untuned(&rest, self.gpu);
        self.passes(rest, launch, partials, sink, depth + 1);
    }
}

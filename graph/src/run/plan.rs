//! A stretch at fixed shapes, ready to run.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Instant;

use kerntune_kernels::internal::ByteOp;
use kerntune_kernels::{Threads, View, ViewMut};
use kerntune_space::{Schedule, Workload};

use super::arena::{self, Arenas};
use super::bands::Bands;
use super::chain::{band_rows, chains};
use super::error::RunError;
use super::kernel::Kernel;
use super::memory::{Memory, Region};
use super::program::{Op, Port, Program, Step};
use super::schedules::Schedules;
use crate::graph::Graph;

/// A model at fixed shapes, with its kernels built. Several threads may run it at once.
pub struct ModelPlan {
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    stages: Vec<Stage>,
    /// With no time yet.
    steps: Vec<StepTime>,
    /// The arena has so many bytes of tensors, and then so many of scratch memory.
    tensors: usize,
    scratch: usize,
    arenas: Arc<Arenas>,
}

/// One step, or a chain of them in bands.
struct Stage {
    steps: Range<usize>,
    work: Work,
    output: Region,
}

enum Work {
    Whole(Kernel, Vec<Region>),
    Bands(Bands),
}

/// The time that one step of a model took.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StepTime {
    /// The names of the nodes that it computes. A change of layout has the node that needs it.
    pub nodes: Vec<String>,
    /// Its workload, or what it does where it has none.
    pub label: String,
    /// In microseconds.
    pub micros: f64,
    /// The workloads whose schedules bear on it: its own, and its chain's.
    pub(super) workloads: Vec<Workload>,
}

impl StepTime {
    fn of(step: &Step, graph: &Graph) -> Self {
        let shape: Vec<String> = step.output.shape.iter().map(usize::to_string).collect();
        let work = match &step.op {
            op if op.is_copy() => "copy",
            Op::Bytewise(ByteOp::Add(..)) => "add",
            Op::Bytewise(ByteOp::Mul(..)) => "multiply",
            Op::Bytewise(ByteOp::MulAdd(..)) => "normalise",
            Op::Bytewise(ByteOp::Quantise(..)) => "quantise",
            Op::Bytewise(ByteOp::Dequantise(..)) => "dequantise",
            Op::Bytewise(_) => "table",
            Op::Resample(..) => "resample",
            Op::Layer(..) | Op::Elementwise(..) => "elementwise",
        };
        let label = (step.op.workload()).map_or_else(
            || format!("{work} {}", shape.join("x")),
            Workload::to_string,
        );
        Self {
            nodes: step
                .nodes
                .iter()
                .map(|&at| graph.nodes[at].name.clone())
                .collect(),
            label,
            micros: 0.0,
            workloads: Vec::from_iter(step.op.workload().cloned()),
        }
    }
}

impl ModelPlan {
    pub(super) fn new(
        graph: &Graph,
        program: &Program,
        schedules: &mut Schedules,
        arenas: Arc<Arenas>,
    ) -> Result<Self, RunError> {
        let mut steps: Vec<StepTime> = program
            .steps
            .iter()
            .map(|step| StepTime::of(step, graph))
            .collect();
        let layers = program.steps.iter().map(|step| step.op.workload());
        let chosen: Vec<Option<Schedule>> = layers
            .map(|workload| Some(schedules.of_layer(workload?)))
            .collect();
        // The steps of each stage, and the rows of its bands.
        let mut groups: Vec<(Range<usize>, Option<usize>)> = Vec::new();
        let singly_until = |groups: &mut Vec<(Range<usize>, _)>, end: usize| {
            let start = groups.last().map_or(0, |(steps, _)| steps.end);
            groups.extend((start..end).map(|at| (at..at + 1, None)));
        };
        for chain in chains(program) {
            steps[chain.steps.clone()]
                .iter_mut()
                .for_each(|step| step.workloads.push(chain.workload.clone()));
            if let Some(rows) = band_rows(&schedules.of_chain(&chain.workload, &chain.space)) {
                singly_until(&mut groups, chain.steps.start);
                groups.push((chain.steps, Some(rows)));
            }
        }
        singly_until(&mut groups, steps.len());

        let ranges: Vec<_> = groups.iter().map(|(steps, _)| steps.clone()).collect();
        let (starts, tensors) = arena::place(program, &ranges)?;
        let (mut stages, mut scratch) = (Vec::new(), 0);
        for (steps, rows) in groups {
            let last = &program.steps[steps.end - 1];
            let work = if let Some(rows) = rows {
                let bands = Bands::new(
                    &program.steps[steps.clone()],
                    &chosen[steps.clone()],
                    rows,
                    &starts,
                    schedules.target,
                )?;
                scratch = scratch.max(bands.scratch_bytes());
                Work::Bands(bands)
            } else {
                let views: Vec<_> = last.views().cloned().collect();
                let tuned = last.op.workload().zip(chosen[steps.start].as_ref());
                let kernel = Kernel::new(&last.op, &views, tuned, schedules.target)?;
                scratch = scratch.max(kernel.scratch_bytes());
                Work::Whole(
                    kernel,
                    last.inputs
                        .iter()
                        .map(|view| Region::of(view, &starts))
                        .collect(),
                )
            };
            stages.push(Stage {
                steps,
                work,
                output: Region::of(&last.output, &starts),
            });
        }
        Ok(Self {
            inputs: program.inputs.clone(),
            outputs: program.outputs.clone(),
            stages,
            steps,
            tensors,
            scratch,
            arenas,
        })
    }

    /// The graph's inputs.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The graph's outputs.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// Computes the graph's outputs from its inputs. Each has its last axis innermost, and no gaps.
    pub fn run(
        &self,
        inputs: &[View],
        outputs: Vec<ViewMut>,
        threads: &dyn Threads,
    ) -> Result<(), RunError> {
        self.execute(inputs, outputs, threads, &mut [])
    }

    /// Runs it once, and gives the time of each step.
    pub fn profile(
        &self,
        inputs: &[View],
        outputs: Vec<ViewMut>,
        threads: &dyn Threads,
    ) -> Result<Vec<StepTime>, RunError> {
        let mut micros = vec![0.0; self.steps.len()];
        self.execute(inputs, outputs, threads, &mut micros)?;
        Ok(self
            .steps
            .iter()
            .zip(micros)
            .map(|(step, micros)| StepTime {
                micros,
                ..step.clone()
            })
            .collect())
    }

    /// `micros` is empty, or gets the time of each step.
    fn execute(
        &self,
        inputs: &[View],
        outputs: Vec<ViewMut>,
        threads: &dyn Threads,
        micros: &mut [f64],
    ) -> Result<(), RunError> {
        let given = inputs
            .iter()
            .copied()
            .chain(outputs.iter().map(ViewMut::as_view));
        let planned = self.inputs.iter().chain(&self.outputs);
        if inputs.len() != self.inputs.len()
            || !(given.map(|view| (view.dtype(), view.bytes().len())))
                .eq(planned.map(|port| (port.dtype, port.bytes())))
        {
            return Err(RunError::Tensors(
                "the tensors do not have the types and lengths that were planned for".into(),
            ));
        }
        let inputs = &Vec::from_iter(inputs.iter().map(|input| input.bytes()));
        let outputs = &mut Vec::from_iter(outputs.into_iter().map(ViewMut::into_bytes));
        let run = |arena: &mut [u8]| {
            let (arena, scratch) = arena.split_at_mut(self.tensors);
            let mut memory = Memory {
                inputs,
                outputs,
                arena,
            };
            for stage in &self.stages {
                let micros = micros.get_mut(stage.steps.clone()).unwrap_or_default();
                let began = (!micros.is_empty()).then(Instant::now);
                memory.write(&stage.output, |memory, output| match &stage.work {
                    Work::Whole(kernel, inputs) => kernel.run(
                        inputs.iter().map(|region| memory.get(region)),
                        output,
                        scratch,
                        threads,
                    ),
                    Work::Bands(bands) => bands.run(memory, output, scratch, threads, micros),
                });
                if let Some(began) = began {
                    share_out(began.elapsed().as_secs_f64() * 1e6, micros);
                }
            }
        };
        Ok(self.arenas.lend(self.tensors + self.scratch, run)?)
    }
}

/// Gives a stage's steps their shares of its time, which also holds the wait for other threads.
fn share_out(total: f64, micros: &mut [f64]) {
    micros.iter_mut().for_each(|share| *share += f64::EPSILON);
    let sum: f64 = micros.iter().sum();
    micros.iter_mut().for_each(|share| *share *= total / sum);
}

impl fmt::Debug for ModelPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.steps.iter().map(|step| &step.label))
            .finish()
    }
}

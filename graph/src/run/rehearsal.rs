//! Times a model's layers among their neighbours, under schedules that the caller chooses.

use std::collections::HashMap;
use std::sync::Arc;

use kerntune_db::Db;
use kerntune_kernels::Threads;
use kerntune_kernels::internal::Tensor;
use kerntune_space::{Dtype, Schedule, Space, Target, Workload};

use super::arena::Arenas;
use super::chain::chains;
use super::compile::{Packings, compile};
use super::error::RunError;
use super::in_place::drop_copies;
use super::model::fixed_shapes;
use super::plan::ModelPlan;
use super::program::{Port, Program};
use super::schedules::Schedules;
use crate::graph::Graph;

/// The stretches of one model, which run one after the other on made-up inputs.
pub struct Rehearsal<'a> {
    stretches: Vec<Stretch<'a>>,
    target: &'a Target,
    arenas: Arc<Arenas>,
}

struct Stretch<'a> {
    graph: &'a Graph,
    program: Program<'a>,
    inputs: Vec<Tensor>,
    outputs: Vec<Tensor>,
}

/// A layer or a chain, whose schedule is to be chosen.
pub struct Choice {
    /// A built-in one, or a chain's.
    pub workload: Workload,
    /// Its schedules.
    pub space: Space,
    /// The one that the model gets now.
    pub current: Schedule,
    /// How often it occurs.
    pub count: usize,
}

fn made_up(port: &Port) -> Tensor {
    let count = port.shape.iter().product();
    match port.dtype {
        Dtype::U8 => vec![1_u8; count].into(),
        Dtype::I8 => vec![1_i8; count].into(),
        Dtype::I32 => vec![1_i32; count].into(),
        _ => vec![0.5_f32; count].into(),
    }
}

impl<'a> Rehearsal<'a> {
    /// `graphs` are a [`Lowering`](crate::Lowering)'s stretches.
    pub fn new(graphs: &'a [Graph], target: &'a Target) -> Result<Self, RunError> {
        let stretch = |graph: &'a Graph| {
            let shapes = fixed_shapes(graph)
                .ok_or_else(|| RunError::Tensors("a shape is symbolic".into()))?;
            let mut program = compile(graph, &shapes, &Packings::default())?;
            drop_copies(&mut program);
            Ok(Stretch {
                graph,
                inputs: program.inputs.iter().map(made_up).collect(),
                outputs: program.outputs.iter().map(made_up).collect(),
                program,
            })
        };
        let stretches = graphs
            .iter()
            .map(stretch)
            .collect::<Result<_, RunError>>()?;
        Ok(Self {
            stretches,
            target,
            arenas: Arc::default(),
        })
    }

    /// Each distinct chain and layer.
    pub fn choices(&self, db: &Db) -> Vec<Choice> {
        let (mut schedules, mut choices) = (
            Schedules::new(db, self.target, true, HashMap::new()),
            Vec::new(),
        );
        for program in self.stretches.iter().map(|stretch| &stretch.program) {
            for chain in chains(program) {
                let current = schedules.of_chain(&chain.workload, &chain.space);
                choices.push(Choice {
                    workload: chain.workload,
                    space: chain.space,
                    current,
                    count: 1,
                });
            }
            for workload in program.steps.iter().filter_map(|step| step.op.workload()) {
                let space = workload
                    .space(self.target)
                    .expect("a layer's rule is built in");
                choices.push(Choice {
                    workload: workload.clone(),
                    space,
                    current: schedules.of_layer(workload),
                    count: 1,
                });
            }
        }
        let mut counts = HashMap::<_, usize>::new();
        for choice in &choices {
            *counts.entry(choice.workload.clone()).or_default() += 1;
        }
        let first = |choice: Choice| {
            Some(Choice {
                count: counts.remove(&choice.workload)?,
                ..choice
            })
        };
        choices.into_iter().filter_map(first).collect()
    }

    /// A plan for each stretch. `chosen` has a schedule for each of the [`choices`](Self::choices).
    pub fn plans(&self, chosen: HashMap<Workload, Schedule>) -> Result<Vec<ModelPlan>, RunError> {
        let db = Db::default();
        let mut schedules = Schedules::new(&db, self.target, true, chosen);
        let plan = |own: &Stretch| {
            ModelPlan::new(own.graph, &own.program, &mut schedules, self.arenas.clone())
        };
        self.stretches.iter().map(plan).collect()
    }

    /// Runs the model once. It gives the microseconds of each layer and chain, summed where one repeats.
    pub fn time(
        &mut self,
        plans: &[ModelPlan],
        threads: &dyn Threads,
    ) -> Result<HashMap<Workload, f64>, RunError> {
        let mut times = HashMap::new();
        for (stretch, plan) in self.stretches.iter_mut().zip(plans) {
            let inputs = Vec::from_iter(stretch.inputs.iter().map(Tensor::view));
            let outputs = stretch.outputs.iter_mut().map(Tensor::view_mut).collect();
            for step in plan.profile(&inputs, outputs, threads)? {
                step.workloads
                    .into_iter()
                    .for_each(|workload| *times.entry(workload).or_default() += step.micros);
            }
        }
        Ok(times)
    }
}

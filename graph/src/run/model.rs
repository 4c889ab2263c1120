//! A stretch of a graph, and its plans for the shapes that it has met.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZero;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use kerntune_db::Db;
use kerntune_space::Target;
use lru::LruCache;

use super::arena::Arenas;
use super::compile::{Packings, compile};
use super::error::RunError;
use super::in_place::drop_copies;
use super::plan::ModelPlan;
use super::schedules::{Schedules, write_misses};
use crate::graph::{Extent, Graph};

/// A plan holds tables and no tensors, and shares its weights.
const MOST_PLANS: NonZero<usize> = NonZero::new(32).unwrap();

/// Where a model's schedules come from.
#[derive(Clone, Debug)]
pub struct Settings {
    /// Without one, every layer runs its default schedule.
    pub database: Option<Arc<Db>>,
    /// The threads that a run will be lent.
    pub threads: usize,
    /// Whether a layer that was not tuned is an error.
    pub strict: bool,
    /// A file to which each layer that was not tuned is added, as a line for `kerntune tune`.
    pub misses: Option<PathBuf>,
    /// Whether a convolution may use Winograd's algorithm.
    pub winograd: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            database: None,
            threads: 1,
            strict: false,
            misses: None,
            winograd: true,
        }
    }
}

/// A graph whose nodes [`claim_all`](crate::claim_all) takes, on tuned kernels. It never tunes.
pub struct Model {
    /// Only where shapes may vary.
    graph: Option<Graph>,
    settings: Settings,
    packings: Packings,
    arenas: Arc<Arenas>,
    plans: Mutex<LruCache<Vec<Vec<usize>>, Arc<ModelPlan>>>,
}

/// The shapes of a graph's inputs, if none may vary.
pub(super) fn fixed_shapes(graph: &Graph) -> Option<Vec<Vec<usize>>> {
    let fixed = |extent: &Extent| match *extent {
        Extent::Fixed(fixed) => usize::try_from(fixed).ok(),
        Extent::Symbol(_) | Extent::Unnamed => None,
    };
    graph
        .inputs
        .iter()
        .map(|input| input.shape.as_ref()?.iter().map(fixed).collect())
        .collect()
}

impl Model {
    /// Plans at once if the shapes are fixed, and otherwise copies the constants. It keeps nothing of `graph`'s.
    pub fn new(graph: &Graph, settings: &Settings) -> Result<Self, RunError> {
        let mut model = Self {
            graph: None,
            settings: settings.clone(),
            packings: Packings::default(),
            arenas: Arc::default(),
            plans: Mutex::new(LruCache::new(MOST_PLANS)),
        };
        if let Some(shapes) = fixed_shapes(graph) {
            model.add_plan(graph, shapes)?;
        } else {
            let mut own = graph.clone();
            own.constants
                .values_mut()
                .try_for_each(|constant| constant.load())?;
            model.graph = Some(own);
        }
        Ok(model)
    }

    /// The plan for inputs of these shapes. The latest 32 are kept.
    pub fn plan(&self, shapes: &[&[usize]]) -> Result<Arc<ModelPlan>, RunError> {
        let shapes: Vec<Vec<usize>> = shapes.iter().map(|shape| shape.to_vec()).collect();
        let known = self
            .plans
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .get(&shapes)
            .cloned();
        match (known, &self.graph) {
            (Some(plan), _) => Ok(plan),
            (None, Some(graph)) if graph.inputs.len() == shapes.len() => {
                self.add_plan(graph, shapes)
            }
            _ => Err(RunError::Tensors(format!(
                "the model takes no inputs of the shapes {shapes:?}"
            ))),
        }
    }

    /// It holds no lock while it plans, so that runs at other shapes go on.
    fn add_plan(&self, graph: &Graph, shapes: Vec<Vec<usize>>) -> Result<Arc<ModelPlan>, RunError> {
        let Settings {
            database,
            threads,
            strict,
            misses,
            winograd,
        } = &self.settings;
        let mut program = compile(graph, &shapes, &self.packings)?;
        drop_copies(&mut program);
        let (empty, target) = (Db::default(), Target::host().with_threads(*threads));
        let mut schedules = Schedules::new(
            database.as_deref().unwrap_or(&empty),
            &target,
            *winograd,
            HashMap::new(),
        );
        let plan = Arc::new(ModelPlan::new(
            graph,
            &program,
            &mut schedules,
            self.arenas.clone(),
        )?);
        if let Some(path) = misses {
            write_misses(path, &schedules.misses)?;
        }
        if let Some((workload, reason)) = schedules.misses.into_iter().next().filter(|_| *strict) {
            return Err(RunError::Untuned { workload, reason });
        }
        self.plans
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .put(shapes, plan.clone());
        Ok(plan)
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model").finish_non_exhaustive()
    }
}

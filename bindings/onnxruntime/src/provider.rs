//! One session's provider: it claims groups of nodes, and compiles each into a model.

use std::collections::HashMap;
use std::ffi::{CStr, c_char};
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError};

use kerntune_graph::{Model, claim, claim_all, internal};

use crate::api::{Api, Exported, Handle, Status, VERSION, array, present};
use crate::error::{Error, Result};
use crate::fused::{Fused, Observer};
use crate::options::Options;
use crate::source::{Shapes, Source};
use crate::sys::{
    OrtEp, OrtEpGraphSupportInfo, OrtGraph, OrtNode, OrtNodeComputeInfo, OrtNodeFusionOptions,
};

pub(crate) const C_NAME: &CStr = c"KerntuneExecutionProvider";

pub(crate) struct Provider {
    api: Api,
    options: Options,
    observer: Option<Arc<Observer>>,
    /// From claiming to compiling, which sees only a group and not the model around it.
    shapes: Mutex<Shapes>,
}

type Object = Exported<OrtEp, Provider>;

impl Provider {
    pub(crate) fn export(
        api: Api,
        options: Options,
        observer: Option<Arc<Observer>>,
    ) -> *mut OrtEp {
        let table = OrtEp {
            ort_version_supported: VERSION,
            GetName: Some(name),
            GetCapability: Some(capability),
            Compile: Some(compile),
            ReleaseNodeComputeInfos: Some(release_compiled),
        };
        Object::export(
            table,
            Self {
                api,
                options,
                observer,
                shapes: Mutex::default(),
            },
        )
    }

    fn shapes(&self) -> MutexGuard<'_, Shapes> {
        self.shapes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The groups of nodes to fuse.
    fn claim(&self, graph: Handle<OrtGraph>) -> Result<Vec<Vec<*const OrtNode>>> {
        // `tune` doesn't look into the bodies of branches and loops either.
        if graph.part(|api| api.Graph_GetParentNode)?.is_some() {
            return Ok(Vec::new());
        }
        let mut source = Source::default();
        let (graph, origins) = source.whole(graph)?;
        let groups = if self.options.claims_all {
            claim_all(&graph)
        } else {
            claim(&graph)
        };
        if !groups.is_empty() {
            *self.shapes() = internal::inferred_shapes(&graph);
        }
        // No two nodes write the same tensor, while their names may repeat.
        let origins: HashMap<_, _> = origins.into_iter().collect();
        let nodes = internal::nodes(&graph);
        let origin = |at: usize| origins[&nodes[at].outputs].as_ptr();
        Ok(groups
            .into_iter()
            .map(|group| group.into_iter().map(origin).collect())
            .collect())
    }

    fn compile(&self, graph: Handle<OrtGraph>, node: Handle<OrtNode>) -> Result<Fused> {
        let mut source = Source::default();
        let (graph, inputs) = source.fused(graph, node, &self.shapes())?;
        let model = Model::new(&graph, &self.options.settings).map_err(Error::failed)?;
        if let Some(observer) = &self.observer {
            observer.count(internal::nodes(&graph).len());
        }
        drop(graph);
        Ok(Fused {
            api: self.api,
            model,
            inputs,
            dropped_bytes: source.end_loans()?,
            first_run: Once::new(),
            threads: self.options.settings.threads,
            observer: self.observer.clone(),
        })
    }
}

extern "C" fn name(_: *const OrtEp) -> *const c_char {
    C_NAME.as_ptr()
}

unsafe extern "C" fn capability(
    provider: *mut OrtEp,
    graph: *const OrtGraph,
    support: *mut OrtEpGraphSupportInfo,
) -> Status {
    // SAFETY: the runtime passes our provider.
    let provider = unsafe { Object::state(provider) };
    let api = provider.api;
    api.guard(|| {
        let fuse = present(api.for_providers().EpGraphSupportInfo_AddNodesToFuse);
        // A model packs its weights, so the runtime can free its own copies.
        let options = OrtNodeFusionOptions {
            ort_version_supported: VERSION,
            drop_constant_initializers: true,
        };
        // SAFETY: the graph lives through the call.
        for group in provider.claim(unsafe { api.handle(graph) })? {
            // SAFETY: the nodes are that graph's.
            unsafe { api.check(fuse(support, group.as_ptr(), group.len(), &options)) }?;
        }
        Ok(())
    })
}

unsafe extern "C" fn compile(
    provider: *mut OrtEp,
    graphs: *mut *const OrtGraph,
    nodes: *mut *const OrtNode,
    count: usize,
    compiled: *mut *mut OrtNodeComputeInfo,
    _context_nodes: *mut *mut OrtNode,
) -> Status {
    // SAFETY: the runtime passes our provider.
    let provider = unsafe { Object::state(provider) };
    let api = provider.api;
    api.guard(|| {
        for at in 0..count {
            // SAFETY: each list has `count` entries, which live through the call.
            let (graph, node) =
                unsafe { (api.handle(*graphs.add(at)), api.handle(*nodes.add(at))) };
            let fused = provider.compile(graph, node)?;
            // SAFETY: so has this one. The runtime releases what is in it, after a failure too.
            unsafe { *compiled.add(at) = fused.export() };
        }
        Ok(())
    })
}

unsafe extern "C" fn release_compiled(
    _: *mut OrtEp,
    compiled: *mut *mut OrtNodeComputeInfo,
    count: usize,
) {
    // SAFETY: the list has `count` results of `compile`.
    unsafe {
        for &fused in array(compiled, count) {
            Exported::<OrtNodeComputeInfo, Fused>::release(fused);
        }
    }
}

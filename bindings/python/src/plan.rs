//! A built-in kernel, called on arrays that need no conversion. `kerntune.Plan` converts the others.

use std::sync::{Mutex, PoisonError};

use kerntune_kernels::PlanError;
use kerntune_space::internal::op::Op;
use kerntune_space::internal::{WeightViews, WorkloadDetails};
use kerntune_space::{Dtype, Isa, Schedule, Target, View, ViewMut, Workload};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};

use crate::array::{Array, Form};
use crate::error::usage;
use crate::pool::Pool;

/// A tensor's name, type and logical shape.
type Tensor = (&'static str, &'static str, Vec<usize>);
type Block = [usize; 3];
/// A workload's inputs, its constants, its output, and the blocks that its input is stored in.
type Signature = (Vec<Tensor>, Vec<Tensor>, Tensor, Option<Block>);

fn op_of(workload: &Workload) -> PyResult<&Op> {
    let op = workload.op().filter(|_| !workload.is_range());
    op.ok_or_else(|| usage(PlanError::Range(workload.clone())))
}

fn block_of(op: &Op) -> Option<Block> {
    match op {
        Op::Window(window) => window.block,
        _ => None,
    }
}

#[pyfunction]
pub(crate) fn tensors(line: &str) -> PyResult<Signature> {
    let workload = line.parse().map_err(usage)?;
    let op = op_of(&workload)?;
    let tensor = |(name, spec): (_, kerntune_space::TensorSpec)| {
        (name, spec.dtype().name(), spec.shape().to_vec())
    };
    let constants = op.constants().named().into_iter();
    Ok((
        op.inputs().into_iter().map(tensor).collect(),
        (constants.filter_map(|(name, spec)| Some(tensor((name, spec?))))).collect(),
        tensor(("output", op.output())),
        block_of(op),
    ))
}

#[pyclass(frozen, subclass, module = "kerntune._native")]
pub(crate) struct Plan {
    plan: kerntune_kernels::Plan,
    inputs: Vec<Form>,
    output: Form,
    /// Whether users' arrays are ever in the kernel's form. Those of blocks and of `bf16` are not.
    is_direct: bool,
    threads: Pool,
    /// As many as have been needed at once.
    scratches: Mutex<Vec<Vec<u8>>>,
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python<'_>,
        line: &str,
        schedule: &str,
        threads: usize,
        isa: Option<&str>,
        constants: [Option<Bound<'_, PyAny>>; 4],
    ) -> PyResult<Self> {
        let workload = line.parse().map_err(usage)?;
        let (op, schedule) = (op_of(&workload)?, schedule.parse::<Schedule>());
        let schedule = schedule.map_err(usage)?;
        let isa =
            isa.and_then(|name| Isa::available().find(|isa| isa.name().eq_ignore_ascii_case(name)));
        let target = isa
            .into_iter()
            .fold(Target::host().with_threads(threads), Target::with_isa);

        let mut arrays = Vec::new();
        for ((_, spec), given) in op.constants().named().iter().zip(&constants) {
            let array = spec.as_ref().zip(given.as_ref());
            let array = array.map(|(spec, given)| required(&Form::of(py, spec)?, given));
            arrays.push(array.transpose()?);
        }
        let [taps, bias, scales, zero_points] =
            [0, 1, 2, 3].map(|at| arrays[at].as_ref().map(Array::view));
        let weights = WeightViews {
            taps,
            bias,
            scales,
            zero_points,
            channels_first: false,
        };
        let plan = py
            .detach(|| kerntune_kernels::Plan::new(&workload, &schedule, &target, weights.into()));

        let inputs = op.inputs().into_iter().map(|(_, spec)| Form::of(py, &spec));
        let mut inputs = inputs.collect::<PyResult<Vec<_>>>()?;
        let is_blocked = block_of(op).is_some();
        if is_blocked {
            inputs[0] = Form::new(py, op.input().dtype(), vec![op.stored_input_len()])?;
        }
        Ok(Self {
            plan: plan.map_err(usage)?,
            inputs,
            output: Form::of(py, &op.output())?,
            is_direct: !is_blocked && op.input().dtype() != Dtype::Bf16,
            threads: Pool::new(threads),
            scratches: Mutex::default(),
        })
    }

    #[pyo3(signature = (*inputs, out = None, **named))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        inputs: &Bound<'py, PyTuple>,
        out: Option<&Bound<'py, PyAny>>,
        named: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let plan = this.get();
        if plan.is_direct
            && named.is_none()
            && let Some(output) = plan.run(inputs, out)?
        {
            return Ok(output);
        }
        this.call_method1("_convert_and_run", (inputs, named, out))
    }

    /// Computes the output, unless an array is not in the kernel's form.
    #[pyo3(name = "_run", signature = (inputs, out = None))]
    fn run<'py>(
        &self,
        inputs: &Bound<'py, PyTuple>,
        out: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = inputs.py();
        let arrays = (self.inputs.iter().zip(inputs)).map(|(form, input)| form.accept(&input));
        let arrays: Option<Vec<_>> = arrays.collect();
        let Some(arrays) = arrays.filter(|_| inputs.len() == self.inputs.len()) else {
            return Ok(None);
        };
        let mut output = match out {
            Some(out) => self.output.accept(out),
            None => Some(self.output.empty(py)?),
        };
        let Some(view) = output.as_mut().and_then(|output| output.view_mut(&arrays)) else {
            return Ok(None);
        };
        let views: Vec<_> = arrays.iter().map(Array::view).collect();
        py.detach(|| self.compute(&views, view)).map_err(usage)?;
        Ok(output.map(Array::into_any))
    }
}

impl Plan {
    fn compute(&self, inputs: &[View<'_>], output: ViewMut<'_>) -> Result<(), PlanError> {
        let scratches = || {
            self.scratches
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let spare = scratches().pop();
        let mut scratch = spare.unwrap_or_else(|| vec![0; self.plan.scratch_bytes()]);
        let computed = self
            .plan
            .run_with(inputs, output, &mut scratch, &self.threads);
        scratches().push(scratch);
        computed
    }
}

fn required<'py>(form: &Form, object: &Bound<'py, PyAny>) -> PyResult<Array<'py>> {
    let array = form.accept(object);
    array.ok_or_else(|| usage("a constant is not in the form that the kernel takes"))
}

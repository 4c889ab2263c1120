//! `kerntune._native`, which the Python package stands on. `kerntune/_native.pyi` describes it.
//!
//! The one shared library is this module, the `kerntune` command, its worker and ONNX Runtime's provider.

#![cfg(feature = "extension")]

mod array;
mod command;
mod error;
mod measurer;
mod plan;
mod pool;
mod rule;

// It exports the entry points that ONNX Runtime looks for.
use kerntune_onnxruntime as _;
use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<command::Command>()?;
    module.add_class::<plan::Plan>()?;
    module.add_class::<rule::Rule>()?;
    module.add_function(wrap_pyfunction!(command::main, module)?)?;
    module.add_function(wrap_pyfunction!(command::set_own_command, module)?)?;
    module.add_function(wrap_pyfunction!(plan::tensors, module)?)?;
    module.add_function(wrap_pyfunction!(rule::host, module)?)?;
    module.add_function(wrap_pyfunction!(rule::is_builtin_rule, module)?)
}

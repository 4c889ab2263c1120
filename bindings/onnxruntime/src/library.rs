//! Finds and loads ONNX Runtime's shared library.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libloading::{Library, library_filename};

use crate::api::Api;
use crate::error::{Error, Result};
use crate::sys::OrtApiBase;

/// Prints the library in the package's folder. It imports nothing from there, or from the current folder.
const PYTHON_SEARCH: &str = "\
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, os, pathlib
folder = pathlib.Path(importlib.util.find_spec('onnxruntime').origin).parent / 'capi'
names = 'libonnxruntime.so*', 'libonnxruntime.*dylib', 'onnxruntime.dll'
sys.stdout.buffer.write(os.fsencode(next(path for name in names for path in folder.glob(name))))
";

/// That of `$ORT_DYLIB_PATH`, or else the active Python environment's, or the system's. It stays loaded.
pub(crate) fn load() -> Result<Api> {
    let variable = |name| {
        env::var_os(name)
            .filter(|value| !value.is_empty())
            .map(PathBuf::from)
    };
    if let Some(path) = variable("ORT_DYLIB_PATH") {
        return open(&path)
            .map_err(|error| Error::invalid(format_args!("ORT_DYLIB_PATH: {error}")));
    }
    let name = PathBuf::from(library_filename("onnxruntime"));
    let in_conda =
        || Some(variable("CONDA_PREFIX")?.join("lib").join(&name)).filter(|path| path.exists());
    if let Some(path) = in_python(variable("VIRTUAL_ENV")).or_else(in_conda) {
        return open(&path);
    }
    // Without the development package, a system has only the name with a version.
    let system = [name.clone(), name.with_added_extension("1")];
    // SAFETY: ONNX Runtime's initialisers ask nothing of their caller.
    let library = system
        .iter()
        .find_map(|name| unsafe { Library::new(name) }.ok());
    api_of(library.ok_or_else(|| {
        Error::invalid("found no ONNX Runtime; run `pip install onnxruntime`, or set ORT_DYLIB_PATH to its shared library")
    })?)
}

fn in_python(environment: Option<PathBuf>) -> Option<PathBuf> {
    let (folder, name) = if cfg!(windows) {
        ("Scripts", "python")
    } else {
        ("bin", "python3")
    };
    let python = environment.map_or(name.into(), |root| root.join(folder).join(name));
    let output = Command::new(python)
        .args(["-c", PYTHON_SEARCH])
        .stdin(Stdio::null())
        .output()
        .ok()?;
    let path = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| path.into())
}

fn open(path: &Path) -> Result<Api> {
    // SAFETY: ONNX Runtime's initialisers ask nothing of their caller.
    api_of(unsafe { Library::new(path) }.map_err(Error::invalid)?)
}

fn api_of(library: Library) -> Result<Api> {
    let library = Box::leak(Box::new(library));
    // SAFETY: that is the function's type, and it gives a static table of a library that stays loaded.
    unsafe {
        let base = library.get::<unsafe extern "C" fn() -> &'static OrtApiBase>(b"OrtGetApiBase");
        Api::new(base.map_err(Error::invalid)?())
    }
}

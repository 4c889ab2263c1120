//! A model's inputs from a file of `numpy.savez`, or its only input from one of `numpy.save`.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use kerntune_graph::internal::{Declared, Extent};
use kerntune_onnxruntime::internal::Array;
use zip::ZipArchive;

use super::{Result, fault};
use crate::npy::{Npy, NpyError};

/// An array for each input, in their order.
pub(super) fn read(path: &Path, inputs: &[Declared]) -> Result<Vec<Array>> {
    let file = File::open(path).map_err(|error| fault(path, error))?;
    let Ok(mut archive) = ZipArchive::new(BufReader::new(file)) else {
        return match (Npy::open(path), inputs) {
            (Ok(npy), [input]) => Ok(vec![array(npy, input).map_err(|error| fault(path, error))?]),
            (Ok(_), _) => Err(fault(
                path,
                format_args!(
                    "it holds one array, and the model has {} inputs; save them with numpy.savez",
                    inputs.len()
                ),
            )),
            (Err(NpyError::Io(error)), _) => Err(fault(path, error)),
            (Err(_), _) => Err(fault(
                path,
                "it is cut, or not a .npz file; write one with numpy.savez",
            )),
        };
    };
    let read = |(place, input): (usize, &Declared)| {
        // NumPy numbers the arrays that are saved with no name.
        let names = [format!("{}.npy", input.name), format!("arr_{place}.npy")];
        let Some(index) = names.iter().find_map(|name| archive.index_for_name(name)) else {
            let found: Vec<_> = archive
                .file_names()
                .flatten()
                .map(|name| format!("`{}`", name.trim_end_matches(".npy")))
                .collect();
            let found = if found.is_empty() {
                "none".into()
            } else {
                found.join(", ")
            };
            return Err(fault(
                path,
                format_args!(
                    "it has no array for the input `{}`; it has {found}",
                    input.name
                ),
            ));
        };
        let entry = archive.by_index(index).map_err(NpyError::new);
        (entry.and_then(Npy::new).and_then(|npy| array(npy, input)))
            .map_err(|error| fault(path, format_args!("`{}`: {error}", input.name)))
    };
    inputs.iter().enumerate().map(read).collect()
}

fn array(npy: Npy<impl Read>, input: &Declared) -> Result<Array, NpyError> {
    let (found, wanted) = (npy.type_name(), input.element.name());
    if found != wanted {
        return Err(NpyError::new(format_args!(
            "it holds {found}, and the model needs {wanted}"
        )));
    }
    let shape = npy.shape();
    let fits = |(&found, wanted): (&usize, &Extent)| !matches!(*wanted, Extent::Fixed(fixed) if fixed as usize != found);
    // An empty list may stand for an unknown rank.
    if let Some(wanted) = input.shape.as_ref().filter(|wanted| !wanted.is_empty())
        && (wanted.len() != shape.len() || !shape.iter().zip(wanted).all(fits))
    {
        let words = wanted.iter().map(|extent| match extent {
            Extent::Fixed(fixed) => fixed.to_string(),
            Extent::Symbol(name) => name.clone(),
            Extent::Unnamed => "any".to_owned(),
        });
        let wanted = words.collect::<Vec<_>>().join(", ");
        return Err(NpyError::new(format_args!(
            "its shape is {shape:?}, and the model needs [{wanted}]"
        )));
    }
    Ok(Array {
        element: input.element,
        shape,
        bytes: npy.bytes()?,
    })
}

//! Reads an ONNX file into the neutral graph.
//!
//! `rten-onnx` decodes the fields. Its ready-made messages would copy every weight into memory and
//! refuse the packed lists of proto3 writers, so the few messages that matter are laid out here.

mod messages;
mod source;
mod storage;

use std::io;
use std::path::Path;
use std::sync::Arc;

use rten_onnx::protobuf::{ErrorKind, Fields};

use crate::error::ModelError;
use crate::graph::Graph;
use source::Source;
use storage::ModelFile;

/// Reads a model's nodes and shapes. Its weights, embedded or external, stay on disk.
pub fn read_onnx(path: impl AsRef<Path>) -> Result<Graph, ModelError> {
    let path = path.as_ref();
    let unreadable = |cause| ModelError::Io {
        path: path.into(),
        cause,
    };
    let file = Arc::new(ModelFile::open(path).map_err(unreadable)?);
    let mut source = file.handle().and_then(Source::new).map_err(unreadable)?;
    let decoded = messages::model(Fields::new(&mut source, None), &file);
    if let Some(limit) = source.exceeded() {
        return Err(ModelError::TooLarge {
            path: path.into(),
            limit,
        });
    }
    let cause = match decoded {
        Ok(Some(graph)) => return Ok(graph),
        Ok(None) => "it lacks a graph or an operator set",
        Err(error) => match error.kind() {
            ErrorKind::IoError(cause) if cause.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(unreadable(io::Error::new(cause.kind(), cause.to_string())));
            }
            ErrorKind::IoError(_) | ErrorKind::Eof => "it is truncated, or another kind of file",
            _ => "it is damaged, or another kind of file",
        },
    };
    Err(ModelError::Damaged {
        path: path.into(),
        cause,
    })
}

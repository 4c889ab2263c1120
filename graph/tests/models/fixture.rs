//! Reads a model as a user would: from a file.

use kerntune_graph::{Graph, Lowering, ModelError, Options, lower, read_onnx};
use kerntune_space::Workload;

use crate::writer::Model;

pub(crate) fn read(file: impl AsRef<[u8]>) -> Result<Graph, ModelError> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.onnx");
    std::fs::write(&path, file).unwrap();
    read_onnx(path)
}

pub(crate) fn lowered(model: &Model, options: &Options) -> Lowering {
    lower(&read(model.file()).unwrap(), options)
}

/// Asserts a model's workloads, and gives the account of its nodes.
#[track_caller]
pub(crate) fn assert_finds(model: &Model, expected: &[&str]) -> String {
    let lowering = lowered(model, &Options::default());
    let found: Vec<_> = lowering
        .layers()
        .iter()
        .map(|layer| layer.workload().clone())
        .collect();
    let expected: Vec<Workload> = expected.iter().map(|line| line.parse().unwrap()).collect();
    assert_eq!(found, expected, "{}", lowering.coverage());
    lowering.coverage().to_string()
}

#[track_caller]
pub(crate) fn assert_says(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

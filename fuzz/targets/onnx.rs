//! Any model gives workloads or an error, and each stretch that the provider would take runs or is refused.
//!
//! Random bytes seldom make a graph, so an input describes one in text, as `seeds/onnx.txt` does.
//! After a zero byte come triples of a position and a byte, which damage the encoded file.

#![no_main]

use std::collections::HashMap;
use std::sync::LazyLock;

use kerntune_graph::internal::{Rehearsal, inferred_shapes};
use kerntune_graph::{Graph, Options, lower, read_onnx};
use kerntune_kernels::Rayon;
use kerntune_space::{Layout, Target};
use tempfile::NamedTempFile;

#[path = "../../graph/tests/models/writer.rs"]
mod writer;

use writer::Model;

/// Of a tensor that is filled or run.
const MOST_ELEMENTS: i128 = 1 << 14;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
static TARGET: LazyLock<Target> = LazyLock::new(Target::host);

fn count(shape: impl IntoIterator<Item = i128>) -> i128 {
    let extents = shape.into_iter().map(|extent| extent.max(1));
    extents.fold(1, i128::saturating_mul)
}

/// Adds a line of the writer's, or a constant with one value throughout: `u8 w 4,8 7`, `i8`, `i32` or `f32`.
fn with_line(model: Model, line: &str) -> Model {
    let [kind, name, shape, value] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return model.and(line);
    };
    let value: f32 = value.parse().unwrap_or_default();
    let (element, one) = match kind {
        "f32" => (1, value.to_le_bytes().to_vec()),
        "u8" => (2, vec![value as u8]),
        "i8" => (3, vec![value as i8 as u8]),
        "i32" => (6, (value as i32).to_le_bytes().to_vec()),
        _ => return model.and(line),
    };
    let shape: Vec<i64> = shape.split(',').flat_map(str::parse).collect();
    let count = count(shape.iter().map(|&extent| extent.into())).min(MOST_ELEMENTS);
    let data = writer::bytes(9, one.repeat(count as usize));
    model.constant(name, element, &shape, data)
}

fn is_small(stretch: &Graph) -> bool {
    let mut shapes = inferred_shapes(stretch).into_values();
    shapes.all(|shape| count(shape) <= MOST_ELEMENTS)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let damage = bytes.get(text.len() + 1..).unwrap_or_default();
    let text = String::from_utf8_lossy(text);
    let mut file = text.lines().fold(Model::default(), with_line).file();
    for &[low, high, byte] in damage.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[at] = byte;
    }
    std::fs::write(FILE.path(), file).unwrap();
    let Ok(graph) = read_onnx(FILE.path()) else {
        return;
    };
    let options = match bytes.len() % 8 {
        0 => Options::default().layout(Layout::Nchw),
        _ => Options::default().dim("n", 2),
    };
    let lowering = lower(&graph, &options);
    for workload in lowering.layers().iter().map(|layer| layer.workload()) {
        assert_eq!(workload.to_string().parse().as_ref(), Ok(workload));
    }
    let account = lowering.coverage().to_string();
    assert!(!account.contains(|c: char| c.is_control() && c != '\n'));

    if lowering.stretches().iter().all(is_small) {
        // No runtime has checked the model, so its shapes may disagree.
        if let Ok(mut rehearsal) = Rehearsal::new(lowering.stretches(), &TARGET)
            && let Ok(plans) = rehearsal.plans(HashMap::new())
        {
            rehearsal.time(&plans, &Rayon).unwrap();
        }
    }
});

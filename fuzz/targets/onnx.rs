//! Any model gives workloads or an error.
//!
//! Random bytes seldom make a graph, so an input describes one in text, as `seeds/onnx.txt` does.
//! After a zero byte come triples of a position and a byte, which damage the encoded file.

#![no_main]

use std::sync::LazyLock;

use kerntune_graph::{Options, lower, read_onnx};
use kerntune_space::Layout;
use tempfile::NamedTempFile;

#[path = "../../graph/tests/models/writer.rs"]
mod writer;

use writer::Model;

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let damage = bytes.get(text.len() + 1..).unwrap_or_default();
    let text = String::from_utf8_lossy(text);
    let mut file = Model::new(&text).file();
    for &[low, high, byte] in damage.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[at] = byte;
    }
    std::fs::write(FILE.path(), file).unwrap();
    let Ok(graph) = read_onnx(FILE.path()) else {
        return;
    };
    let options = match bytes.len() % 2 {
        0 => Options::default().dim("n", 2),
        _ => Options::default().layout(Layout::Nchw),
    };
    let lowering = lower(&graph, &options);
    for workload in lowering.layers().iter().map(|layer| layer.workload()) {
        assert_eq!(workload.to_string().parse().as_ref(), Ok(workload));
    }
    let account = lowering.coverage().to_string();
    assert!(!account.contains(|c: char| c.is_control() && c != '\n'));
});

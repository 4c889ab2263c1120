//! Any model gives workloads or an error.
//!
//! Random bytes seldom make a graph, so an input describes one in text, as `seeds/onnx.txt` does.
//! After a zero byte come triples of a position and a byte, which damage the encoded file.

#![no_main]

use std::sync::LazyLock;

use clap::Parser;
use kerntune_space::Workload;
use tempfile::NamedTempFile;

// The reader is private to the command line, whose crate would also compile every kernel.
#[allow(dead_code)]
#[path = "../../cli/src/error.rs"]
mod error;
#[path = "../../tests/tests/e2e/onnx/model.rs"]
mod model;
#[path = "../../cli/src/workloads/onnx/mod.rs"]
mod onnx;
#[allow(dead_code)]
#[path = "../../cli/src/output.rs"]
mod output;

use model::Model;

struct Entry(Workload);

impl From<Workload> for Entry {
    fn from(workload: Workload) -> Self {
        Self(workload)
    }
}

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    model: onnx::ModelFlags,
}

static FILE: LazyLock<NamedTempFile> = LazyLock::new(|| NamedTempFile::new().unwrap());
static FLAGS: LazyLock<[Flags; 2]> =
    LazyLock::new(|| [["", "--dim=n=2"], ["", "--layout=nchw"]].map(Flags::parse_from));

fn add(model: Model, line: &str) -> Model {
    let ints = |list: &str| -> Vec<i64> { list.split(',').flat_map(str::parse).collect() };
    match line.split(' ').collect::<Vec<_>>()[..] {
        ["input", name, shape] => model.input(name, shape),
        ["inner", name, shape] => model.inner(name, shape),
        ["weights", name, shape] => model.weights(name, &ints(shape)),
        ["list", name, values] => model.list(name, &ints(values)),
        ["byte", name, value] => model.signed_byte(name, value.parse().unwrap_or(0)),
        ["scalar", name, value] => model.scalar(name, value.parse().unwrap_or(0.0)),
        [_, _, _, ref rest @ ..] if rest.iter().all(|word| word.contains('=')) => model.node(line),
        _ => model,
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    let damage = bytes.get(text.len() + 1..).unwrap_or_default();
    let text = String::from_utf8_lossy(text);
    let mut file = text.lines().fold(Model::default(), add).file();
    for &[low, high, byte] in damage.as_chunks().0 {
        let at = usize::from(u16::from_le_bytes([low, high])) % file.len();
        file[at] = byte;
    }
    std::fs::write(FILE.path(), file).unwrap();
    for Entry(workload) in
        onnx::read(FILE.path(), &FLAGS[bytes.len() % 2].model).unwrap_or_default()
    {
        assert_eq!(workload.to_string().parse(), Ok(workload));
    }
});

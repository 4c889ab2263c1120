//! Holds every inferred type and shape against ONNX's own cases, and against what ONNX Runtime computes.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use super::{Int, RULES, infer};
use crate::onnx::read_onnx;
use crate::options::Options;

/// The reasons for which a shape may be left unknown, though each operator has a rule.
const LIMITS: &[&str] = &[
    "cropping and kept aspect ratios",
    // The form of operator set 8, which starts with an optional input.
    "Scan `y`: nothing produces its input 0",
    "Unique `Y`: the shape of its output",
    "BatchNormalization `y`: the shape of its output",
];

/// What is wrong with the shapes of one model, and how many are right.
fn compare(model: &Path) -> (Vec<String>, usize) {
    let graph = read_onnx(model).unwrap();
    let text = fs::read_to_string(model.with_extension("shapes")).unwrap();
    let expected: Vec<(i32, Vec<Int>, &str)> = (text.lines())
        .map(|line| {
            let [element, shape, name] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            (
                element.parse().unwrap(),
                shape.split(',').flat_map(str::parse).collect(),
                name,
            )
        })
        .collect();
    // The extents that depend on the data are given, as a user would give them. No others are asked for.
    let mut options = Options::default();
    for (_, shape, name) in &expected {
        for (axis, &extent) in shape.iter().enumerate() {
            options = options.dim(format!("{name}.{axis}"), extent as u32);
        }
    }
    let scope = infer(&graph, &options);
    let has_rules = (graph.nodes.iter())
        .all(|node| RULES.contains_key(&node.op) || matches!(&*node.op, "If" | "Scan"));
    let (mut faults, mut right) = (Vec::new(), 0);
    for (element, shape, name) in expected {
        match &scope.tensors[name] {
            Ok(tensor) if (tensor.element.0, tensor.shape()) == (element, &shape) => right += 1,
            Err(reason) if !has_rules || LIMITS.iter().any(|limit| reason.contains(limit)) => {}
            other => faults.push(format!(
                "{}: `{name}` is {element} {shape:?}, not {other:?}",
                model.display()
            )),
        }
    }
    (faults, right)
}

/// `$KERNTUNE_SHAPES` may name a folder that `shapes.py` has filled from other models.
#[test]
#[ignore = "needs onnx and ONNX Runtime, which .ci/setup/python.sh installs"]
fn shapes_are_those_of_onnx_and_its_runtime() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = env::var_os("KERNTUNE_SHAPES")
        .map(PathBuf::from)
        .unwrap_or_else(|| {
            let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
            let mut script = Command::new(root.join("target/python/bin/python"));
            script
                .arg(root.join("tests/models/shapes.py"))
                .arg(scratch.path());
            assert!(script.status().unwrap().success());
            scratch.path().into()
        });
    let files = folder.read_dir().unwrap().map(|file| file.unwrap().path());
    let models: Vec<_> = files
        .filter(|path| path.extension().is_some_and(|end| end == "onnx"))
        .collect();
    let (mut faults, mut right) = (Vec::new(), 0);
    for model in &models {
        let (own_faults, own_right) = compare(model);
        faults.extend(own_faults.into_iter().take(2));
        right += own_right;
    }
    println!("{right} tensors of {} models are right", models.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(right > models.len() / 2);
}

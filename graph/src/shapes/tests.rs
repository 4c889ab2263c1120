//! Holds the shape rules against ONNX and its runtime, and feeds them nonsense.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Int, RULES, infer};
use crate::element::ElementType;
use crate::graph::{Attribute, Declared, Extent, Graph, Node};
use crate::lower::lower;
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

const ATTRIBUTES: &str = "M N axes axis batch_dims bits blocksize ceil_mode channels_last dilations ends group \
    hidden_size inverse k keepdims kernel_shape kv_num_heads layout new_axis num_heads onesided output_padding \
    output_shape pads perm q_num_heads shape split starts strides to transA transB transBatchA";

/// One node of an operator, whose inputs and attributes are mostly small and now and then extreme.
fn nonsense(op: &str, random: &mut ChaCha8Rng) -> Graph {
    let numbers = |random: &mut ChaCha8Rng, max_count| -> Vec<i64> {
        let number = |random: &mut ChaCha8Rng| match random.random_range(0..12) {
            0 => *[i64::MIN, i64::MAX, 1 << 31, 1 << 62]
                .choose(random)
                .unwrap(),
            1 => random.random_range(-3..=0),
            _ => random.random_range(1..=3),
        };
        (0..random.random_range(0..=max_count))
            .map(|_| number(random))
            .collect()
    };
    let mut graph = Graph::default();
    let mut node = Node {
        op: op.into(),
        outputs: vec!["y".into()],
        ..Node::default()
    };
    for at in 0..*[0, 1, 2, 2, 3, 3, 4, 9].choose(random).unwrap() {
        let (name, numbers) = (format!("x{at}"), numbers(random, 4));
        node.inputs.push(name.clone());
        if at == 0 || random.random_bool(0.4) {
            let shape = Some(numbers.into_iter().map(Extent::Fixed).collect());
            graph.inputs.push(Declared {
                name,
                element: ElementType::F32,
                shape,
            });
        } else {
            let key = if numbers.len() == 1 {
                "value_int"
            } else {
                "value_ints"
            };
            let attributes = [(key.into(), Attribute::Ints(numbers))].into();
            graph.nodes.push(Node {
                op: "Constant".into(),
                outputs: vec![name],
                attributes,
                ..Node::default()
            });
        }
    }
    for name in ATTRIBUTES.split(' ') {
        if random.random_bool(0.2) {
            node.attributes
                .insert(name.into(), Attribute::Ints(numbers(random, 2)));
        }
    }
    graph.nodes.push(node);
    graph
}

#[test]
fn no_rule_panics_on_nonsense() {
    let (mut random, options) = (ChaCha8Rng::seed_from_u64(1), Options::default());
    let mut ops: Vec<_> = RULES.keys().collect();
    ops.sort();
    let mut layers = 0;
    for op in ops {
        for _ in 0..60 {
            for layer in lower(&nonsense(op, &mut random), &options).layers() {
                assert_eq!(
                    layer.workload().to_string().parse().as_ref(),
                    Ok(layer.workload())
                );
                layers += 1;
            }
        }
    }
    assert!(layers > 0);
}

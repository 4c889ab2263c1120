//! Does to a file's `QuantizeLinear` and `DequantizeLinear` nodes what ONNX Runtime does before it asks a
//! provider. It carries them across the nodes that only pick elements, and gives each reader its own.

use std::borrow::Cow;
use std::collections::HashMap;

use crate::graph::{Attribute, Graph, Node};
use crate::options::Options;
use crate::shapes::{self, Scope};

const CARRIERS: [&str; 6] = [
    "MaxPool",
    "Reshape",
    "Slice",
    "Squeeze",
    "Transpose",
    "Unsqueeze",
];
/// Only a node with no more bytes of names is copied, so that a small file can't fill the memory.
const MOST_NAME_BYTES: usize = 2048;

pub(crate) fn as_handed_over<'a>(graph: &'a Graph, options: &Options) -> Cow<'a, Graph> {
    if !graph.nodes.iter().any(|node| is(node, "DequantizeLinear")) {
        return Cow::Borrowed(graph);
    }
    let (scope, mut handed) = (shapes::infer(graph, options), graph.clone());
    handed.nodes = carried_forward(&handed, &scope);
    handed.nodes = carried_back(&handed, &scope);
    handed.nodes = unshared(&handed);
    Cow::Owned(handed)
}

/// Whether it is a plain node of this operator.
fn is(node: &Node, op: &str) -> bool {
    let names = (node.inputs.iter().chain(&node.outputs)).chain(node.attributes.keys());
    let is_number = |value: &Attribute| matches!(value, Attribute::Ints(ints) if ints.len() == 1);
    node.op == op
        && (2..=3).contains(&node.inputs.len())
        && node.outputs.len() == 1
        && names.chain([&node.name]).map(String::len).sum::<usize>() <= MOST_NAME_BYTES
        && node.attributes.len() <= 4
        && node.attributes.values().all(is_number)
}

/// Whether it is also one with a constant scale for the whole tensor.
fn is_carried(node: &Node, op: &str, scope: &Scope) -> bool {
    let is_scalar = |name: &String| {
        scope
            .get(name)
            .is_some_and(|own| own.is_constant && own.count() == 1)
    };
    is(node, op) && node.inputs[1..].iter().all(is_scalar)
}

fn is_carrier(node: &Node) -> bool {
    CARRIERS.contains(&node.op.as_str()) && !node.inputs.is_empty() && node.outputs.len() == 1
}

/// The two nodes that take one tensor to bytes and then to another, with the scale and the zero point of `like`.
fn pair(like: &Node, from: &str, to: &str) -> [Node; 2] {
    let bytes = format!("{to} in bytes");
    [
        ("QuantizeLinear", from, &*bytes),
        ("DequantizeLinear", &*bytes, to),
    ]
    .map(|(op, input, output)| Node {
        name: output.to_owned(),
        op: op.to_owned(),
        inputs: [&[input.to_owned()], &like.inputs[1..]].concat(),
        outputs: vec![output.to_owned()],
        ..Node::default()
    })
}

fn carried_forward(graph: &Graph, scope: &Scope) -> Vec<Node> {
    let (readers, mut nodes, mut sources) = (graph.readers(), Vec::new(), HashMap::new());
    for (at, node) in graph.nodes.iter().enumerate() {
        nodes.push(node.clone());
        if is_carried(node, "DequantizeLinear", scope) {
            sources.insert(&node.outputs[0], node);
        }
        let Some(&like) = is_carrier(node)
            .then(|| sources.get(&node.inputs[0]))
            .flatten()
        else {
            continue;
        };
        let is_quantiser = |reader: &Option<usize>| {
            reader.is_some_and(|at| graph.nodes[at].op == "QuantizeLinear")
        };
        let output = &node.outputs[0];
        if readers
            .get(output.as_str())
            .is_some_and(|readers| !readers.iter().any(is_quantiser))
        {
            let (moved, last) = (format!("output of node {at}"), nodes.len() - 1);
            nodes.extend(pair(like, &moved, output));
            nodes[last].outputs[0] = moved;
            sources.insert(output, like);
        }
    }
    nodes
}

fn carried_back(graph: &Graph, scope: &Scope) -> Vec<Node> {
    let (readers, mut nodes, mut ends) = (graph.readers(), Vec::new(), HashMap::new());
    let dequantised: HashMap<_, _> = dequantisers(graph).collect();
    for (at, node) in graph.nodes.iter().enumerate().rev() {
        nodes.push(node.clone());
        if is_carried(node, "QuantizeLinear", scope) {
            ends.insert(&node.inputs[0], node);
        }
        let is_only_read = |name: &String| {
            readers
                .get(name.as_str())
                .is_some_and(|readers| readers.len() == 1)
        };
        if is_carrier(node)
            && is_only_read(&node.outputs[0])
            && !dequantised.contains_key(&node.inputs[0])
            && let Some(&like) = ends.get(&node.outputs[0])
        {
            let (moved, last) = (format!("input of node {at}"), nodes.len() - 1);
            nodes.extend(pair(like, &node.inputs[0], &moved).into_iter().rev());
            nodes[last].inputs[0] = moved;
            ends.insert(&node.inputs[0], like);
        }
    }
    nodes.reverse();
    nodes
}

/// By their outputs.
fn dequantisers(graph: &Graph) -> impl Iterator<Item = (&String, &Node)> {
    let own = graph
        .nodes
        .iter()
        .filter(|node| is(node, "DequantizeLinear"));
    own.map(|node| (&node.outputs[0], node))
}

/// The first reader of a `DequantizeLinear` keeps it, unless that is the caller, and each other gets a copy.
fn unshared(graph: &Graph) -> Vec<Node> {
    let (readers, mut nodes) = (graph.readers(), Vec::new());
    let dequantised: HashMap<_, _> = dequantisers(graph).collect();
    for (at, node) in graph.nodes.iter().enumerate() {
        let mut own = node.clone();
        for (place, name) in node.inputs.iter().enumerate() {
            if let Some(&source) = dequantised.get(name)
                && readers[name.as_str()][0] != Some(at)
            {
                own.inputs[place] = format!("input {place} of node {at}");
                nodes.push(Node {
                    outputs: vec![own.inputs[place].clone()],
                    ..source.clone()
                });
            }
        }
        nodes.push(own);
    }
    nodes
}

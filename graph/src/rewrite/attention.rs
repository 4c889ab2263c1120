//! Attention: a softmax between two products, with scales and an added mask before it.

use super::replacement::Replacement;
use crate::facts::Facts;
use crate::graph::Attribute;
use crate::shapes::ATTENTION;

pub(super) fn around(facts: &Facts, softmax: usize) -> Option<Replacement> {
    let call = facts.call(softmax);
    let (scores, mut weights) = (call.node.inputs.first()?, call.node.outputs.first()?);
    if !facts.is_last_axis(
        call.int("axis", if facts.graph.opset < 13 { 1 } else { -1 }),
        scores,
    ) {
        return None;
    }
    let (mut nodes, mut zero) = (vec![softmax], "none");
    if let Some(parts) = without_nan(facts, weights) {
        nodes.extend(parts);
        (weights, zero) = (facts.graph.nodes[parts[1]].outputs.first()?, "nan");
    }
    let (second, product) = facts
        .sole_reader(weights)
        .filter(|(_, node)| node.op == "MatMul")?;
    let values = product.inputs.get(1).filter(|values| *values != weights)?;
    nodes.push(second);

    let (first, mask) = match facts.made_by(scores, "Add") {
        Some(sum) => {
            let [a, b] = &facts.graph.nodes[sum].inputs[..] else {
                return None;
            };
            nodes.push(sum);
            let either = [(a, b), (b, a)].into_iter();
            either
                .into_iter()
                .find_map(|(scores, mask)| Some((Scores::of(facts, scores)?, Some(mask))))?
        }
        None => (Scores::of(facts, scores)?, None),
    };
    let mut inputs = vec![
        first.queries.to_owned(),
        first.keys.to_owned(),
        values.clone(),
    ];
    // A product with constant weights is a layer of its own, and one with a vector has other rules.
    let are_matrices = inputs
        .iter()
        .all(|name| !facts.is_constant(name) && facts.rank(name).is_some_and(|rank| rank >= 2));
    inputs.extend(mask.cloned());
    nodes.extend(first.nodes);
    (are_matrices && (first.scale as f32).is_normal()).then(|| Replacement {
        nodes,
        op: ATTENTION,
        inputs,
        attributes: vec![
            ("scale", Attribute::Floats(vec![first.scale as f32])),
            ("zero", Attribute::Text(zero.into())),
        ],
    })
}

/// The `IsNaN` and the `Where` with which PyTorch gives zeros to a query that may see no key.
fn without_nan(facts: &Facts, weights: &str) -> Option<[usize; 2]> {
    let &[Some(test), Some(choice)] = facts.readers(weights) else {
        return None;
    };
    let [is_nan, choose] = [test, choice].map(|at| &facts.graph.nodes[at]);
    let [condition, zero, otherwise] = &choose.inputs[..] else {
        return None;
    };
    let fits = is_nan.op == "IsNaN"
        && choose.op == "Where"
        && is_nan.outputs.first() == Some(condition)
        && facts.scalar(zero, weights) == Some(0.0)
        && otherwise == weights;
    fits.then_some([test, choice])
}

/// The product of the queries and the transposed keys, with every constant factor around it.
struct Scores<'a> {
    nodes: Vec<usize>,
    queries: &'a str,
    keys: &'a str,
    scale: f64,
}

impl<'a> Scores<'a> {
    fn of(facts: &'a Facts, name: &'a str) -> Option<Self> {
        let (mut nodes, mut scale) = (Vec::new(), 1.0);
        let mut unscaled = |mut name: &'a str| {
            while let Some((node, input, factor)) = scaling(facts, name).filter(|_| nodes.len() < 8)
            {
                nodes.push(node);
                (name, scale) = (input, scale * factor);
            }
            name
        };
        let product = facts.made_by(unscaled(name), "MatMul")?;
        let [queries, keys] = &facts.graph.nodes[product].inputs[..] else {
            return None;
        };
        let (queries, keys) = (unscaled(queries), unscaled(keys));
        nodes.push(product);
        Some(Self {
            nodes,
            queries,
            keys,
            scale,
        })
    }
}

/// The node that makes this tensor for its one reader by a constant factor, its input, and the factor.
fn scaling<'a>(facts: &'a Facts, name: &str) -> Option<(usize, &'a str, f64)> {
    let at = facts
        .producer(name)
        .filter(|_| facts.sole_reader(name).is_some())?;
    let node = &facts.graph.nodes[at];
    let (input, scalar) = facts.with_scalar(&node.inputs)?;
    match node.op.as_str() {
        "Mul" => Some((at, input, scalar)),
        "Div" if *input == node.inputs[0] => Some((at, input, scalar.recip())),
        _ => None,
    }
}

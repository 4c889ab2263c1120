//! The fused operators of transformers, from ONNX and from ONNX Runtime's optimiser.

use super::call::Rule::{Many, One};
use super::call::{Call, Rules};
use super::tensor::{Int, Known, Tensor};
use crate::element::ElementType;

/// The node that stands for attention's pattern. Its inputs are the queries, the transposed keys, the
/// values and any mask, and they broadcast as in its parts.
pub(crate) const ATTENTION: &str = "kerntune.Attention";

pub(super) const RULES: Rules = &[
    (
        ATTENTION,
        One(|call| {
            call.input(0)?
                .reshaped(scores_shape(call)?)?
                .with_extent(-1, call.input(2)?.extent(-1)?)
                .map(|output| output.feature_map(false))
        }),
    ),
    ("Attention", Many(attention)),
    ("ms.Attention", One(projected)),
    (
        "ms.QAttention",
        One(|call| Ok(projected(call)?.retyped(call.input(2)?.element))),
    ),
    ("ms.MultiHeadAttention", One(multi_head)),
    ("ms.GroupQueryAttention", One(grouped)),
    (
        "ms.EmbedLayerNormalization",
        Many(|call| embedding(call, call.input(2)?.element)),
    ),
    (
        "ms.QEmbedLayerNormalization",
        Many(|call| embedding(call, ElementType::F32)),
    ),
    (
        "ms.BiasSplitGelu",
        One(|call| {
            call.input(0)?
                .with_extent(-1, call.input(0)?.extent(-1)? / 2)
        }),
    ),
];

/// The shape of an [`ATTENTION`]'s scores, broadcast to its values' leading axes too.
pub(crate) fn scores_shape(call: Call) -> Known<Vec<Int>> {
    let matrix = |at| {
        (call.input(at)?.shape().split_last_chunk::<2>())
            .ok_or_else(|| call.fault("an input is no matrix"))
    };
    let ((leading, &[queries, head_len]), (of_keys, &[key_len, keys]), (of_values, &[values, _])) =
        (matrix(0)?, matrix(1)?, matrix(2)?);
    let mut shape = call.broadcast(&call.broadcast(leading, of_keys)?, of_values)?;
    shape.extend([queries, keys]);
    if call.has_input(3) {
        shape = call.broadcast(&shape, call.input(3)?.shape())?;
    }
    match head_len == key_len && shape.last() == Some(&values) {
        true => Ok(shape),
        false => Err(call.fault("its queries, keys and values don't fit each other")),
    }
}

/// Whether an attention has no cache, cap, window or further output.
pub(crate) fn is_plain_attention(call: Call) -> bool {
    let mut others = call
        .node
        .inputs
        .iter()
        .skip(4)
        .chain(call.node.outputs.iter().skip(1));
    others.all(String::is_empty)
        && call.float("softcap", 0.0) == 0.0
        && ["left_window_size", "right_window_size"]
            .iter()
            .all(|name| call.int(name, -1) == -1)
}

fn heads(call: Call, name: &str) -> Known<Int> {
    match call.int(name, 0) {
        heads @ 1.. => Ok(heads),
        _ => Err(call.fault(&format!("it has no `{name}`"))),
    }
}

/// Its output, the keys and values with the past ones, and the scores.
fn attention(call: Call) -> Known<Vec<Tensor>> {
    let by_head = |at, name| {
        let input = call.input(at)?;
        match *input.shape() {
            [batch, length, width] => {
                let heads = heads(call, name)?;
                input.reshaped(vec![batch, heads, length, width / heads])
            }
            _ => input.reshaped(input.shape().to_vec()),
        }
    };
    let (query, keys, values) = (
        by_head(0, "q_num_heads")?,
        by_head(1, "kv_num_heads")?,
        by_head(2, "kv_num_heads")?,
    );
    let past = if call.has_input(4) {
        call.input(4)?.extent(2)?
    } else {
        0
    };
    let length = past + keys.extent(2)?;
    let heads = if call.input(0)?.rank() == 3 {
        query.extent(1)?
    } else {
        1
    };
    Ok(vec![
        call.input(0)?.with_extent(-1, heads * values.extent(-1)?)?,
        keys.with_extent(2, length)?,
        values.with_extent(2, length)?,
        query.with_extent(-1, length)?,
    ])
}

/// Attention with its three projections, whose weights lie side by side.
fn projected(call: Call) -> Known<Tensor> {
    let width = match call.attribute("qkv_hidden_sizes").as_deref() {
        Some(&[_, _, values]) => values,
        _ => call.input(1)?.extent(1)? / 3,
    };
    call.input(0)?.with_extent(-1, width)
}

fn multi_head(call: Call) -> Known<Tensor> {
    let query = call.input(0)?;
    let value = if call.has_input(2) {
        call.input(2)?
    } else {
        query
    };
    let width = match *value.shape() {
        [_, _, width] => width,
        [_, heads, _, size] | [_, _, heads, _, size] => heads * size,
        _ => return Err(call.fault("its values have no known layout")),
    };
    query.reshaped(vec![query.extent(0)?, query.extent(1)?, width])
}

/// Without keys of its own, the first input holds the heads of all three.
fn grouped(call: Call) -> Known<Tensor> {
    let (query, own) = (call.input(0)?, heads(call, "num_heads")?);
    let others = if call.has_input(1) {
        0
    } else {
        2 * heads(call, "kv_num_heads")?
    };
    query.with_extent(-1, query.extent(-1)? / (own + others) * own)
}

fn embedding(call: Call, element: ElementType) -> Known<Vec<Tensor>> {
    let (tokens, width) = (call.input(0)?, call.input(2)?.extent(1)?);
    let output = Tensor::new(element, [tokens.shape(), &[width]].concat())?;
    let lengths = Tensor::new(ElementType::I32, vec![tokens.extent(0)?])?;
    Ok(vec![output.clone(), lengths, output])
}

//! The layer of attention, from ONNX's node or from the pattern that exporters write.

use kerntune_space::{Dtype, Layout, Workload};

use super::draft::{Draft, sizes};
use crate::shapes::{ATTENTION, Call, Int, Known, is_plain_attention, scores_shape};

/// An attention's tensors as `[sequences…, heads, length, elements]`, with their broadcasts spelled out.
pub(crate) struct Heads {
    /// Of the queries, the keys, the values and the output.
    pub(crate) shapes: [Vec<usize>; 4],
    /// The mask's, as `[sequences…, heads, queries, keys]`. Along an axis where it doesn't vary it has 1.
    pub(crate) mask: Option<Vec<usize>>,
    /// Whether the node's tensors lack an axis of heads, so that one was put in.
    pub(crate) is_one_head: bool,
}

impl Heads {
    pub(crate) fn of(call: Call) -> Known<Self> {
        let (mut scores, kv_heads, [head_len, value_len]) = match call.node.op.as_str() {
            ATTENTION => {
                let (scores, [keys, values]) =
                    (scores_shape(call)?, [call.input(1)?, call.input(2)?]);
                let is_shared = [keys, values]
                    .iter()
                    .all(|tensor| tensor.extent(-3).unwrap_or(1) == 1);
                let heads = if scores.len() < 4 || is_shared {
                    1
                } else {
                    scores[scores.len() - 3]
                };
                (scores, heads, [keys.extent(-2)?, values.extent(-1)?])
            }
            _ => onnx(call)?,
        };
        let is_one_head = scores.len() < 4;
        let mut mask = call
            .has_input(3)
            .then(|| call.input(3))
            .transpose()?
            .map(|mask| {
                let ones = vec![1; scores.len().saturating_sub(mask.rank())];
                [&ones[..], mask.shape()].concat()
            });
        if let Some(mask) = &mask {
            let fits = mask.len() == scores.len()
                && mask
                    .iter()
                    .zip(&scores)
                    .all(|(own, all)| *own == 1 || own == all);
            fits.then_some(())
                .ok_or_else(|| call.fault("its mask doesn't fit its scores"))?;
        }
        if is_one_head {
            mask.iter_mut()
                .chain([&mut scores])
                .for_each(|shape| shape.insert(shape.len() - 2, 1));
        }
        let (sequences, &[heads, queries, keys]) =
            scores.split_last_chunk().expect("there are three axes");
        if let Some(mask) = &mut mask {
            // The sequences are one axis of the workload.
            if mask[..sequences.len()].iter().any(|&extent| extent > 1) {
                mask[..sequences.len()].copy_from_slice(sequences);
            }
            mask[sequences.len() + 2] = keys;
        }
        let shape = |last: [Int; 3]| sizes([sequences, &last].concat());
        Ok(Self {
            shapes: [
                shape([heads, queries, head_len])?,
                shape([kv_heads, keys, head_len])?,
                shape([kv_heads, keys, value_len])?,
                shape([heads, queries, value_len])?,
            ],
            mask: mask.map(sizes).transpose()?,
            is_one_head,
        })
    }
}

/// The shape of the scores of ONNX's `Attention`, the heads of its keys, and the elements of a key and of a value.
fn onnx(call: Call) -> Known<(Vec<Int>, Int, [Int; 2])> {
    let by_head = |at, name| match (call.input(at)?.shape(), call.int(name, 0)) {
        (&[batch, length, width], heads @ 1..) if width % heads == 0 => {
            Ok([batch, heads, length, width / heads])
        }
        (&[batch, heads, length, len], _) if call.input(0)?.rank() == 4 => {
            Ok([batch, heads, length, len])
        }
        _ => Err(call.fault(&format!("`{name}` doesn't fit its input"))),
    };
    let ([batch, heads, queries, head_len], keys, values) = (
        by_head(0, "q_num_heads")?,
        by_head(1, "kv_num_heads")?,
        by_head(2, "kv_num_heads")?,
    );
    if keys[..3] != values[..3] || [keys[0], keys[3]] != [batch, head_len] {
        return Err(call.fault("its queries, keys and values don't fit each other"));
    }
    Ok((
        vec![batch, heads, queries, keys[2]],
        keys[1],
        [head_len, values[3]],
    ))
}

pub(super) fn attention(call: Call, _: Layout) -> Known<Draft> {
    if !is_plain_attention(call) {
        return Err("it has a cache, a cap, a window or further outputs".into());
    }
    for at in (0..4).filter(|&at| call.has_input(at)) {
        if call.input(at)?.element.dtype()? != Dtype::F32 {
            return Err("its rule takes only f32".into());
        }
    }
    let Heads {
        shapes: [queries, _, values, _],
        mask,
        ..
    } = Heads::of(call)?;
    let split = |shape: &[usize]| {
        shape
            .split_last_chunk::<3>()
            .map(|(sequences, &last)| (sequences.iter().product::<usize>(), last))
    };
    let ((batch, [heads, queries, head_len]), (_, [kv_heads, keys, value_len])) = split(&queries)
        .zip(split(&values))
        .expect("there are three axes");
    let mut builder = Workload::attention([batch, queries, keys, heads * head_len], heads)
        .key("kv_heads", kv_heads)
        .key("value_size", value_len)
        .key("causal", call.flag("is_causal"))
        .key(
            "zero",
            if call.node.op == ATTENTION {
                call.text("zero")
            } else {
                "masked"
            },
        );
    if call.node.attributes.contains_key("scale") {
        builder = builder.key("scale", call.float("scale", 1.0) as f32);
    }
    if let Some((batch, [heads, queries, _])) = mask.as_deref().and_then(split) {
        let axes = [('b', batch), ('h', heads), ('q', queries), ('k', 2)].into_iter();
        builder = builder.key(
            "mask",
            String::from_iter(axes.filter(|&(_, extent)| extent > 1).map(|(axis, _)| axis)),
        );
    }
    Ok(builder.into())
}

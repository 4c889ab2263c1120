//! Finds the nodes that start layers, and fuses what follows each.

use kerntune_space::{Layout, Workload};

use super::draft::Draft;
use super::fused::Fused;
use super::{attention, dense, norm, projections, quantised, window};
use crate::encoding::QUANTISED;
use crate::fuse::{Flow, Tail, fuse};
use crate::graph::Node;
use crate::shapes::{ATTENTION, Call, Known};

/// The layer that a node starts, or why it starts none.
type Head = fn(Call, Layout) -> Known<Draft>;

/// The operators that can start a layer.
const HEADS: &[(&str, Head)] = &[
    ("Conv", window::convolution),
    ("com.microsoft.FusedConv", window::convolution),
    ("Gemm", dense::gemm),
    ("com.microsoft.FusedGemm", dense::gemm),
    ("MatMul", dense::matmul),
    ("com.microsoft.FusedMatMul", dense::matmul),
    ("ConvInteger", quantised::unknown),
    ("MatMulInteger", quantised::unknown),
    ("QLinearConv", quantised::unknown),
    ("QLinearMatMul", quantised::unknown),
    ("com.microsoft.QGemm", quantised::unknown),
    (ATTENTION, attention::attention),
    ("Attention", attention::attention),
    ("Softmax", norm::norm),
    ("LayerNormalization", norm::norm),
    ("RMSNormalization", norm::norm),
    ("SimplifiedLayerNormalization", norm::norm),
    ("MaxPool", window::max_pool),
    ("AveragePool", window::average_pool),
    ("GlobalMaxPool", |call, layout| {
        window::global_pool(Workload::adaptive_pool_max, call, layout)
    }),
    ("GlobalAveragePool", |call, layout| {
        window::global_pool(Workload::adaptive_pool_avg, call, layout)
    }),
    ("ReduceSum", |call, layout| {
        window::reduction(Workload::reduce_sum, call, layout)
    }),
    ("ReduceMean", |call, layout| {
        window::reduction(Workload::reduce_mean, call, layout)
    }),
];

pub(super) fn head(node: &Node) -> Option<Head> {
    let op = match node
        .op
        .strip_prefix(QUANTISED)
        .filter(|_| node.quantised.is_some())
    {
        Some("AveragePool") => return Some(quantised::average),
        Some("GlobalAveragePool") => return Some(quantised::global_average),
        op => op.unwrap_or(&node.op),
    };
    HEADS.iter().find(|head| head.0 == op).map(|head| head.1)
}

/// Each node that is not yet taken and could start a layer, in order, with its layer or why it has none.
///
/// Where two layers feed one sum, its first operand's takes it. A runtime may reorder nodes, but not operands.
pub(crate) fn layers(flow: &mut Flow, layout: Layout) -> Vec<(usize, Known<Fused>)> {
    let (mut layers, mut waiting) = (Vec::new(), Vec::from_iter(0..flow.is_taken.len()));
    for may_wait in [true, false] {
        for at in std::mem::take(&mut waiting) {
            let call = flow.call(at);
            let Some(head) = head(call.node).filter(|_| !flow.is_taken[at]) else {
                continue;
            };
            let draft = head(call, layout).and_then(|draft| quantised::encoded(draft, call));
            let layer = draft.and_then(|draft| finish(draft, at, flow));
            match &layer {
                Ok(layer) if may_wait && layer.is_second_addend(flow) => {
                    waiting.push(at);
                    continue;
                }
                Ok(layer) => layer.nodes().for_each(|node| flow.is_taken[node] = true),
                Err(_) => {}
            }
            layers.push((at, layer));
        }
    }
    layers.sort_by_key(|&(at, _)| at);
    projections::join(flow, &mut layers);
    layers
}

fn finish(draft: Draft, head: usize, flow: &Flow) -> Known<Fused> {
    // A node that the shape rules refuse may have been misread.
    flow.call(head).output()?;
    let (mut builder, mut matches) = (draft.builder, Vec::new());
    if let Some((mut epilogue, channel_axis)) = draft.epilogue {
        if let Some(tail) = Tail::of(flow, head, channel_axis) {
            matches = fuse(tail, &mut epilogue)?;
        }
        builder = epilogue.apply(builder);
    }
    Ok(Fused {
        head,
        matches,
        workload: builder.build().map_err(|error| error.to_string())?,
        count: draft.count,
        siblings: Vec::new(),
    })
}

//! Makes one product of the projections of one input, such as attention's queries, keys and values.

use std::collections::{BTreeMap, HashMap};

use super::dense::{Addend, addend};
use super::fused::Fused;
use super::ranges::with_keys;
use crate::fuse::Flow;
use crate::shapes::Known;

/// More would be those of all the layers of a decoder, whose outputs would then wait outside the cache.
const MOST: usize = 3;

/// The others become siblings of the one whose result is needed first, and leave the list.
pub(super) fn join(flow: &Flow, layers: &mut Vec<(usize, Known<Fused>)>) {
    // A reshape keeps the elements in order, so its rows are those of its source.
    let mut sources = HashMap::new();
    for node in (0..flow.is_taken.len()).map(|at| flow.call(at).node) {
        if let (
            "Flatten" | "Identity" | "Reshape" | "Squeeze" | "Unsqueeze",
            [input, ..],
            [output],
        ) = (node.op.as_str(), &node.inputs[..], &node.outputs[..])
        {
            sources.insert(output, sources.get(input).copied().unwrap_or(input));
        }
    }
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (place, layer) in layers
        .iter()
        .enumerate()
        .filter_map(|(place, (_, layer))| Some((place, layer.as_ref().ok()?)))
    {
        let (head, workload) = (flow.call(layer.head), &layer.workload);
        let is_plain = workload.rule() == "nn:matmul"
            && workload
                .params()
                .all(|(key, _)| matches!(key, "shape" | "n" | "dtype" | "dynamic"))
            && matches!(head.kind(), "Gemm" | "MatMul")
            && head.quantised_layer().is_none_or(|own| own.is_dynamic)
            && !head.flag("transA")
            && addend(head) != Ok(Addend::Apart);
        if let Some(&[terms, filters]) = workload
            .weights()
            .filter(|_| is_plain)
            .as_ref()
            .map(|weights| weights.shape())
        {
            let input = &head.node.inputs[0];
            groups
                .entry((
                    sources.get(input).copied().unwrap_or(input),
                    terms,
                    head.node.quantised.is_some(),
                ))
                .or_default()
                .push((layer.last(), place, filters));
        }
    }
    let mut taken: Vec<_> = std::mem::take(layers).into_iter().map(Some).collect();
    for mut group in groups
        .into_values()
        .filter(|group| (2..=MOST).contains(&group.len()))
    {
        group.sort_unstable();
        let filters: usize = group.iter().map(|&(.., filters)| filters).sum();
        let joint = taken[group[0].1].as_ref().and_then(|(_, first)| {
            with_keys(
                &first.as_ref().ok()?.workload,
                &[("n", filters.to_string())],
            )
            .ok()
        });
        let Some(joint) = joint else {
            continue;
        };
        let siblings = group[1..]
            .iter()
            .filter_map(|&(_, place, _)| taken[place].take()?.1.ok())
            .collect();
        if let Some((_, Ok(first))) = &mut taken[group[0].1] {
            (first.workload, first.siblings) = (joint, siblings);
        }
    }
    layers.extend(taken.into_iter().flatten());
}

//! Joins the layers of several shapes of one model into workloads with ranges.

use std::collections::HashMap;

use kerntune_space::internal::WorkloadDetails;
use kerntune_space::{Workload, WorkloadError};

use super::layer::Layer;

/// The layers of the same nodes become one where they differ only in shape.
pub(super) fn joined(layers: impl Iterator<Item = Layer>) -> Vec<Layer> {
    let mut groups: Vec<Vec<Layer>> = Vec::new();
    let mut places = HashMap::new();
    for layer in layers {
        // A key that changes no loop may follow the shape, as the axes of a mask do.
        let others = layer
            .workload
            .key()
            .split(' ')
            .filter(|pair| !pair.starts_with("shape="));
        let key = (
            layer.nodes.clone(),
            others.map(str::to_owned).collect::<Vec<_>>(),
        );
        let place = *places.entry(key).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(layer);
    }
    let join = |group: Vec<Layer>| match range(&group) {
        Some(workload) => vec![Layer {
            workload,
            ..group[0].clone()
        }],
        None => group,
    };
    groups.into_iter().flat_map(join).collect()
}

fn range(group: &[Layer]) -> Option<Workload> {
    let shape = |layer: &Layer| {
        layer
            .workload
            .extents()
            .iter()
            .map(|extent| *extent.start())
            .collect()
    };
    let shapes: Vec<Vec<u64>> = group.iter().map(shape).collect();
    let extent = |axis| {
        let extents = shapes
            .iter()
            .map(|shape: &Vec<u64>| shape.get(axis).copied());
        Some(format!("{}..{}", extents.clone().min()??, extents.max()??))
    };
    let rank = shapes.iter().map(Vec::len).max()?;
    let extents: Vec<String> = (0..rank).map(extent).collect::<Option<_>>()?;
    with_keys(&group.last()?.workload, &[("shape", extents.join("x"))]).ok()
}

/// The same workload, with these keys changed or added.
pub(crate) fn with_keys(
    workload: &Workload,
    keys: &[(&str, String)],
) -> Result<Workload, WorkloadError> {
    let kept =
        (workload.params()).filter(|(key, _)| keys.iter().all(|(changed, _)| changed != key));
    let pairs = kept.chain(keys.iter().map(|(key, value)| (*key, value.as_str())));
    let pairs: String = pairs
        .map(|(key, value)| format!(" {key}={value}"))
        .collect();
    format!("{}{pairs}", workload.rule()).parse()
}

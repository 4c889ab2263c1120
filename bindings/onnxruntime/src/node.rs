//! What ONNX Runtime says of a node: its operator, its tensors and its attributes.

use std::collections::BTreeMap;
use std::ptr;

use kerntune_graph::internal::{Attribute, Declared};

use crate::api::{Handle, call, text};
use crate::error::Result;
use crate::sys::{
    ORT_OP_ATTR_FLOAT, ORT_OP_ATTR_FLOATS, ORT_OP_ATTR_INT, ORT_OP_ATTR_INTS, ORT_OP_ATTR_STRING,
    OrtGraph, OrtNode, OrtOpAttr, OrtOpAttrType, OrtValueInfo,
};
use crate::tensor::declared;

type Values<'a> = Vec<Option<Handle<'a, OrtValueInfo>>>;

pub(crate) fn inputs(node: Handle<OrtNode>) -> Result<Values> {
    node.parts(|api| (api.Node_GetNumInputs, api.Node_GetInputs))
}

pub(crate) fn outputs(node: Handle<OrtNode>) -> Result<Values> {
    node.parts(|api| (api.Node_GetNumOutputs, api.Node_GetOutputs))
}

pub(crate) fn names(values: Values) -> Result<Vec<String>> {
    let name = |value: Handle<OrtValueInfo>| value.text(|api| api.GetValueInfoName);
    values
        .into_iter()
        .map(|value| value.map_or(Ok(String::new()), name))
        .collect()
}

pub(crate) fn stated(value: Handle<OrtValueInfo>) -> Result<Declared> {
    let name = value.text(|api| api.GetValueInfoName)?;
    // It fails for a value whose type was not inferred.
    let mut stated = declared(
        name,
        value.part(|api| api.GetValueInfoTypeInfo).ok().flatten(),
    )?;
    // A scalar can't be told from a tensor of unknown rank.
    stated.shape.take_if(|shape| shape.is_empty());
    Ok(stated)
}

fn is_onnx(domain: &str) -> bool {
    matches!(domain, "" | "ai.onnx")
}

/// A node that an earlier provider has taken goes by that provider's name, so that no rule knows it.
pub(crate) fn operator(node: Handle<OrtNode>) -> Result<String> {
    let op = node.text(|api| api.Node_GetOperatorType)?;
    let prefixes = [
        node.text(|api| api.Node_GetEpName)?,
        node.text(|api| api.Node_GetDomain)?,
    ];
    Ok(match prefixes.iter().find(|prefix| !is_onnx(prefix)) {
        Some(prefix) => format!("{prefix}.{op}"),
        None => op,
    })
}

pub(crate) fn opset(graph: Handle<OrtGraph>) -> Result<u32> {
    let count = graph.get(|api| api.Graph_GetNumOperatorSets)?;
    let (mut domains, mut versions) = (vec![ptr::null(); count], vec![0; count]);
    // SAFETY: both lists have `count` entries, and the names live as long as the graph.
    let place = unsafe {
        call!(
            graph.api,
            Graph_GetOperatorSets(
                graph.as_ptr(),
                domains.as_mut_ptr(),
                versions.as_mut_ptr(),
                count
            )
        )?;
        domains.iter().position(|&domain| is_onnx(&text(domain)))
    };
    Ok(place
        .and_then(|at| versions[at].try_into().ok())
        .unwrap_or(0))
}

pub(crate) fn attributes(node: Handle<OrtNode>) -> Result<BTreeMap<String, Attribute>> {
    let all = node.parts(|api| (api.Node_GetNumAttributes, api.Node_GetAttributes))?;
    let read = |attribute: Handle<OrtOpAttr>| {
        let value = match attribute.get(|api| api.OpAttr_GetType) {
            Ok(kind @ (ORT_OP_ATTR_INT | ORT_OP_ATTR_INTS)) => {
                Attribute::Ints(elements(attribute, kind)?)
            }
            Ok(kind @ (ORT_OP_ATTR_FLOAT | ORT_OP_ATTR_FLOATS)) => {
                Attribute::Floats(elements(attribute, kind)?)
            }
            Ok(kind @ ORT_OP_ATTR_STRING) => {
                Attribute::Text(String::from_utf8_lossy(&elements(attribute, kind)?).into_owned())
            }
            // No node that we run has another kind. The runtime has turned `Constant` nodes into constants.
            _ => Attribute::TooLong,
        };
        Ok((attribute.text(|api| api.OpAttr_GetName)?, value))
    };
    all.into_iter().flatten().map(read).collect()
}

/// `T` is the number or byte that `kind` is made of.
fn elements<T: Copy + Default>(
    attribute: Handle<OrtOpAttr>,
    kind: OrtOpAttrType,
) -> Result<Vec<T>> {
    let (mut elements, mut needed) = (vec![T::default(); 16], 0);
    loop {
        let (start, room) = (elements.as_mut_ptr().cast(), size_of_val(&elements[..]));
        // SAFETY: it writes at most `room` bytes, and then says how many it needs.
        let read = unsafe {
            call!(
                attribute.api,
                ReadOpAttr(attribute.as_ptr(), kind, start, room, &mut needed)
            )
        };
        elements.resize(needed / size_of::<T>(), T::default());
        if read.is_ok() || needed <= room {
            return read.map(|()| elements);
        }
    }
}

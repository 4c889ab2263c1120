//! The messages of `onnx.proto`, by their field numbers.

use std::sync::Arc;

use rten_onnx::onnx::{AttributeType, DataLocation};
use rten_onnx::protobuf::varint::{MAX_VARINT_LEN, encode_varint, read_varint};
use rten_onnx::protobuf::{ErrorKind, Field, FieldValue, Fields, ProtobufError, ReadValue};

use super::source::{Bytes, Lazy, Result};
use super::storage::{Embedded, External, ModelFile};
use crate::constant::{Constant, Storage};
use crate::element::ElementType;
use crate::graph::{Attribute, Declared, Extent, Graph, Node};

trait Reader: ReadValue<Types = Lazy> {}

impl<R: ReadValue<Types = Lazy>> Reader for R {}

/// Runs the arm for each field of a message by its number, and skips those that have none.
macro_rules! each_field {
    ($message:expr, |$field:ident| { $($number:pat => $arm:expr,)* }) => {{
        let mut fields = $message.read_message(None)?;
        while let Some(mut field) = fields.next()? {
            let $field = &mut field;
            match $field.number() {
                $($number => $arm,)*
                _ => $field.skip()?,
            }
        }
    }};
}

/// The model's graph, unless it lacks that or an operator set.
pub(super) fn model(
    mut fields: Fields<impl ReadValue<Types = Lazy>>,
    file: &Arc<ModelFile>,
) -> Result<Option<Graph>> {
    let (mut main, mut has_opset, mut opset) = (None, false, 0);
    while let Some(mut field) = fields.next()? {
        has_opset |= field.number() == 8;
        match field.number() {
            7 => main = Some(graph(&mut field, file)?),
            8 => {
                let (mut domain, mut version) = (String::new(), 0);
                each_field!(field, |part| {
                    1 => domain = part.read_string()?,
                    2 => version = part.get_int64()?,
                });
                if matches!(domain.as_str(), "" | "ai.onnx") {
                    opset = u32::try_from(version).unwrap_or(0);
                }
            }
            _ => field.skip()?,
        }
    }
    main.iter_mut().for_each(|main| main.set_opset(opset));
    Ok(main.filter(|_| has_opset))
}

fn graph(message: &mut Field<impl Reader>, file: &Arc<ModelFile>) -> Result<Graph> {
    let mut graph = Graph::default();
    each_field!(message, |field| {
        1 => graph.nodes.push(node(field, file)?),
        5 => {
            let constant = tensor(field, file)?;
            graph.constants.insert(constant.name.clone(), constant);
        },
        11 => graph.inputs.push(value_info(field)?),
        12 => graph.outputs.push(value_info(field)?),
        13 => graph.inner.push(value_info(field)?),
    });
    graph.sort();
    Ok(graph)
}

fn node(message: &mut Field<impl Reader>, file: &Arc<ModelFile>) -> Result<Node> {
    let (mut node, mut domain) = (Node::default(), String::new());
    each_field!(message, |field| {
        1 => node.inputs.push(field.read_string()?),
        2 => node.outputs.push(field.read_string()?),
        3 => node.name = field.read_string()?,
        4 => node.op = field.read_string()?,
        5 => node.attributes.extend([attribute(field, file)?]),
        7 => domain = field.read_string()?,
    });
    if !matches!(domain.as_str(), "" | "ai.onnx") {
        node.op = format!("{domain}.{}", node.op);
    }
    if node.name.is_empty() {
        node.name = node.outputs.first().cloned().unwrap_or_default();
    }
    Ok(node)
}

fn attribute(
    message: &mut Field<impl Reader>,
    file: &Arc<ModelFile>,
) -> Result<(String, Attribute)> {
    let (mut name, mut kind) = (String::new(), AttributeType::UNDEFINED);
    let (mut floats, mut ints, mut text, mut graphs) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut constant = None;
    each_field!(message, |field| {
        1 => name = field.read_string()?,
        2 | 7 => extend(&mut floats, field)?,
        3 | 8 => extend(&mut ints, field)?,
        4 => text = vec![field.read_bytes()?],
        5 => constant = Some(tensor(field, file)?),
        6 | 11 => graphs.push(graph(field, file)?),
        20 => kind = AttributeType(field.get_enum()?),
    });
    if kind == AttributeType::UNDEFINED {
        // The oldest models leave the type to be told from the value.
        kind = match (floats.is_empty(), text.is_empty()) {
            (false, _) => AttributeType::FLOATS,
            (_, false) => AttributeType::STRING,
            _ => AttributeType::INTS,
        };
    }
    let value = match (
        constant,
        kind,
        joined(&floats),
        joined(&ints),
        joined(&text),
    ) {
        _ if !graphs.is_empty() => Attribute::Graphs(graphs),
        (Some(constant), ..) => Attribute::Tensor(constant),
        (_, _, Some(floats), Some(ints), Some(text)) => {
            let mut floats = floats
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes));
            // A proto3 writer leaves out a number that is zero.
            match kind {
                AttributeType::FLOAT => Attribute::Floats(vec![floats.next_back().unwrap_or(0.0)]),
                AttributeType::INT => Attribute::Ints(vec![varints(&ints)?.pop().unwrap_or(0)]),
                AttributeType::FLOATS => Attribute::Floats(floats.collect()),
                AttributeType::STRING => {
                    Attribute::Text(String::from_utf8_lossy(&text).into_owned())
                }
                _ => Attribute::Ints(varints(&ints)?),
            }
        }
        _ => Attribute::TooLong,
    };
    Ok((name, value))
}

fn value_info(message: &mut Field<impl Reader>) -> Result<Declared> {
    let mut declared = Declared::default();
    each_field!(message, |field| {
        1 => declared.name = field.read_string()?,
        2 => each_field!(field, |kind| { 1 => tensor_type(kind, &mut declared)?, }),
    });
    Ok(declared)
}

fn tensor_type(message: &mut Field<impl Reader>, declared: &mut Declared) -> Result<()> {
    each_field!(message, |field| {
        1 => declared.element = ElementType(field.get_enum()?),
        2 => {
            let shape = declared.shape.insert(Vec::new());
            each_field!(field, |extent| { 1 => shape.push(dimension(extent)?), });
        },
    });
    Ok(())
}

fn dimension(message: &mut Field<impl Reader>) -> Result<Extent> {
    let (mut fixed, mut symbol) = (0, String::new());
    each_field!(message, |field| {
        1 => fixed = field.get_int64()?,
        2 => symbol = field.read_string()?,
    });
    // Some exporters write 0 or -1 for an extent that may vary.
    Ok(match fixed {
        1.. => Extent::Fixed(fixed),
        _ if symbol.is_empty() => Extent::Unnamed,
        _ => Extent::Symbol(symbol),
    })
}

fn tensor(message: &mut Field<impl Reader>, file: &Arc<ModelFile>) -> Result<Constant> {
    let (mut name, mut element, mut location) =
        (String::new(), ElementType::default(), DataLocation::DEFAULT);
    let (mut shape, mut plain, mut integers, mut entries) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    each_field!(message, |field| {
        1 => extend(&mut shape, field)?,
        2 => element = ElementType(field.get_enum()?),
        // Lists of floats and of doubles are laid out as raw data is.
        4 | 9 | 10 => extend(&mut plain, field)?,
        5 | 7 | 11 => extend(&mut integers, field)?,
        8 => name = field.read_string()?,
        13 => {
            let (mut key, mut value) = Default::default();
            each_field!(field, |part| { 1 => key = part.read_string()?, 2 => value = part.read_string()?, });
            entries.push((key, value));
        },
        14 => location = DataLocation(field.get_enum()?),
    });
    let shape =
        varints(&joined(&shape).ok_or(ProtobufError::new(ErrorKind::FieldLengthMismatch))?)?;
    let (model, is_varints) = (Arc::clone(file), !integers.is_empty());
    let storage: Arc<dyn Storage> = if location == DataLocation::EXTERNAL {
        Arc::new(External {
            model,
            name: name.clone(),
            entries,
        })
    } else {
        let parts = if is_varints { integers } else { plain };
        Arc::new(Embedded {
            model,
            name: name.clone(),
            parts,
            is_varints,
        })
    };
    Ok(Constant {
        name,
        element,
        shape,
        storage,
    })
}

/// Adds a field to a list in its packed form, whether it is one number or a packed part.
fn extend(list: &mut Vec<Bytes>, field: &mut Field<impl Reader>) -> Result<()> {
    let mut buffer = [0; MAX_VARINT_LEN];
    let number = match field.value() {
        FieldValue::Varint(value) => encode_varint(value, &mut buffer),
        FieldValue::I32(bits) => &bits.to_le_bytes(),
        FieldValue::I64(bits) => &bits.to_le_bytes()[..],
        _ => return field.read_bytes().map(|part| list.push(part)),
    };
    match list.last_mut() {
        Some(Bytes::Read(last)) => last.extend(number),
        _ => list.push(Bytes::Read(number.to_vec())),
    }
    Ok(())
}

/// A whole list, unless a part was too long to be read.
fn joined(list: &[Bytes]) -> Option<Vec<u8>> {
    let is_read = list.iter().all(|part| matches!(part, Bytes::Read(_)));
    is_read.then(|| list.iter().flat_map(Bytes::as_ref).copied().collect())
}

fn varints(mut packed: &[u8]) -> Result<Vec<i64>> {
    let mut values = Vec::new();
    while !packed.is_empty() {
        values.push(read_varint(&mut packed)? as i64);
    }
    Ok(values)
}

//! The parts of an ONNX file that decide shapes. Weights are sought past, never read.
//!
//! The field numbers are those of `onnx.proto`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Component, Path};

use rten_onnx::protobuf::{
    ErrorKind, Field, FieldValue, Fields, OwnedValues, ProtobufError, ReadValue, ValueReader,
};

use super::tensor::{ElementType, Int, MOST_VALUES, Tensor};
use crate::error::{Error, Result};

/// The longest name or list that is read. Anything longer is data.
const MOST_BYTES: u64 = 64 << 10;

type Decoded<T = ()> = Result<T, ProtobufError>;

trait Source: ReadValue<Types = OwnedValues> {}
impl<R: ReadValue<Types = OwnedValues>> Source for R {}

#[derive(Default)]
pub(super) struct Graph {
    pub(super) nodes: Vec<Node>,
    pub(super) constants: Vec<Constant>,
    pub(super) inputs: Vec<Declared>,
    pub(super) outputs: Vec<Declared>,
    /// The inner shapes that the exporter wrote down, if any.
    pub(super) inner: Vec<Declared>,
}

#[derive(Default)]
pub(super) struct Node {
    pub(super) name: String,
    /// The operator, after its domain where that is not ONNX's own.
    pub(super) op: String,
    pub(super) inputs: Vec<String>,
    pub(super) outputs: Vec<String>,
    pub(super) attributes: HashMap<String, Attribute>,
}

/// A single number is a list of one.
#[derive(Default)]
pub(super) struct Attribute {
    pub(super) ints: Vec<Int>,
    pub(super) floats: Vec<f64>,
    pub(super) text: String,
    pub(super) tensor: Option<Constant>,
}

#[derive(Default)]
pub(super) struct Declared {
    pub(super) name: String,
    pub(super) element: ElementType,
    pub(super) shape: Option<Vec<Extent>>,
}

pub(super) enum Extent {
    Fixed(Int),
    Symbol(String),
    Unnamed,
}

#[derive(Default)]
pub(super) struct Constant {
    pub(super) name: String,
    element: ElementType,
    shape: Vec<Int>,
    numbers: Vec<f64>,
    raw: Vec<u8>,
    external: HashMap<String, String>,
}

pub(super) fn read(path: &Path) -> Result<Graph> {
    let not_onnx = |cause: &str| Error::new(format_args!("not a whole ONNX model: {cause}"));
    let size = path.metadata()?.len();
    // The decoder takes the end of the file for the end of a message, so a first pass checks the lengths.
    let mut reader = ValueReader::from_file(File::open(path)?);
    let (mut has_graph, mut has_opset) = (false, false);
    let outline = visit(Fields::new(&mut reader, None), |field| {
        has_graph |= field.number() == 7;
        has_opset |= field.number() == 8;
        field.skip()
    });
    if has_graph && (reader.position() > size || !has_opset || outline.is_err()) {
        return Err(not_onnx("the file is truncated or damaged"));
    } else if !has_graph {
        return Err(not_onnx("the file holds no graph"));
    }

    let mut graph = Graph::default();
    let mut reader = ValueReader::from_file(File::open(path)?);
    let decoded = visit(Fields::new(&mut reader, None), |field| {
        match field.number() {
            7 => graph.decode(field),
            _ => field.skip(),
        }
    });
    decoded.map_err(|error| not_onnx(&format!("the graph is damaged ({})", error.kind())))?;
    Ok(graph)
}

fn visit<R: Source>(
    mut fields: Fields<R>,
    mut each: impl FnMut(&mut Field<R>) -> Decoded,
) -> Decoded {
    loop {
        let Some(mut field) = fields.next()? else {
            return Ok(());
        };
        each(&mut field)?;
    }
}

/// Runs the arm for each field of a message by its number, and skips those that have none.
macro_rules! each_field {
    ($message:expr, |$field:ident| { $($number:pat $(if $guard:expr)? => $arm:expr,)* }) => {
        visit($message.read_message(None)?, |$field| {
            match $field.number() {
                $($number $(if $guard)? => $arm,)*
                _ => $field.skip()?,
            }
            Ok(())
        })
    };
}

fn is_small(field: &Field<impl Source>) -> bool {
    !matches!(field.value(), FieldValue::Len(length) if length > MOST_BYTES)
}

fn text(field: &mut Field<impl Source>) -> Decoded<String> {
    if !is_small(field) {
        return Err(ProtobufError::new(ErrorKind::FieldLengthMismatch));
    }
    Ok(String::from_utf8_lossy(&field.read_bytes()?).replace(char::is_control, " "))
}

fn ints(field: &mut Field<impl Source>) -> Decoded<Vec<Int>> {
    field
        .read_repeated_int64()?
        .map(|int| int.map(Int::from))
        .collect()
}

fn floats(field: &mut Field<impl Source>) -> Decoded<Vec<f64>> {
    field
        .read_repeated_float()?
        .map(|float| float.map(f64::from))
        .collect()
}

impl Graph {
    fn decode(&mut self, message: &mut Field<impl Source>) -> Decoded {
        each_field!(message, |field| {
            1 => self.nodes.push(Node::decode(field)?),
            5 => self.constants.push(Constant::decode(field)?),
            11 => self.inputs.push(Declared::decode(field)?),
            12 => self.outputs.push(Declared::decode(field)?),
            13 => self.inner.push(Declared::decode(field)?),
        })
    }
}

impl Node {
    fn decode(message: &mut Field<impl Source>) -> Decoded<Self> {
        let (mut node, mut domain) = (Self::default(), String::new());
        each_field!(message, |field| {
            1 => node.inputs.push(text(field)?),
            2 => node.outputs.push(text(field)?),
            3 => node.name = text(field)?,
            4 => node.op = text(field)?,
            5 => node.attributes.extend([Attribute::decode(field)?]),
            7 => domain = text(field)?,
        })?;
        if !matches!(domain.as_str(), "" | "ai.onnx") {
            node.op = format!("{domain}.{}", node.op);
        }
        if node.name.is_empty() {
            node.name = node.outputs.first().cloned().unwrap_or_default();
        }
        Ok(node)
    }
}

impl Attribute {
    fn decode(message: &mut Field<impl Source>) -> Decoded<(String, Self)> {
        let (mut name, mut attribute) = (String::new(), Self::default());
        each_field!(message, |field| {
            1 => name = text(field)?,
            2 | 7 if is_small(field) => attribute.floats.extend(floats(field)?),
            3 | 8 if is_small(field) => attribute.ints.extend(ints(field)?),
            4 if is_small(field) => attribute.text = text(field)?,
            5 => attribute.tensor = Some(Constant::decode(field)?),
        })?;
        Ok((name, attribute))
    }
}

impl Declared {
    fn decode(message: &mut Field<impl Source>) -> Decoded<Self> {
        let mut declared = Self::default();
        each_field!(message, |field| {
            1 => declared.name = text(field)?,
            2 => each_field!(field, |kind| { 1 => declared.decode_tensor_type(kind)?, })?,
        })?;
        Ok(declared)
    }

    fn decode_tensor_type(&mut self, message: &mut Field<impl Source>) -> Decoded {
        each_field!(message, |field| {
            1 => self.element = ElementType(field.get_int32()?),
            2 => {
                let shape = self.shape.insert(Vec::new());
                each_field!(field, |extent| { 1 => shape.push(Extent::decode(extent)?), })?
            },
        })
    }
}

impl Extent {
    fn decode(message: &mut Field<impl Source>) -> Decoded<Self> {
        let mut extent = Self::Unnamed;
        each_field!(message, |field| {
            1 if field.get_int64()? > 0 => extent = Self::Fixed(field.get_int64()?.into()),
            2 if field.value() != FieldValue::Len(0) => extent = Self::Symbol(text(field)?),
        })?;
        Ok(extent)
    }
}

impl Constant {
    fn decode(message: &mut Field<impl Source>) -> Decoded<Self> {
        let mut constant = Self::default();
        let is_few = |field: &Field<_>| !matches!(field.value(), FieldValue::Len(bytes) if bytes > 10 * MOST_VALUES as u64);
        each_field!(message, |field| {
            1 => constant.shape.extend(ints(field)?),
            2 => constant.element = ElementType(field.get_int32()?),
            4 if is_few(field) => constant.numbers.extend(floats(field)?),
            5 | 7 if is_few(field) => constant.numbers.extend(ints(field)?.iter().map(|&int| int as f64)),
            8 => constant.name = text(field)?,
            9 if is_few(field) => constant.raw = field.read_bytes()?,
            13 => {
                let (mut key, mut value) = Default::default();
                each_field!(field, |part| { 1 => key = text(part)?, 2 => value = text(part)?, })?;
                constant.external.insert(key, value);
            },
        })?;
        Ok(constant)
    }

    /// Its shape, and its values if they are few. An external file is looked for in `folder`.
    pub(super) fn tensor(&self, folder: &Path) -> Result<Tensor, String> {
        let tensor = Tensor::new(self.element, self.shape.clone())?;
        Ok(tensor.with_values(|count| match self.element.bytes() {
            _ if count == 0 => Some(Vec::new()),
            _ if !self.numbers.is_empty() => Some(
                self.numbers
                    .iter()
                    .map(|&n| self.element.widen(n))
                    .collect(),
            ),
            Some(bytes) if self.raw.is_empty() => self
                .element
                .decode(&self.read_external(folder, count * bytes)?),
            _ => self.element.decode(&self.raw),
        }))
    }

    fn read_external(&self, folder: &Path, length: usize) -> Option<Vec<u8>> {
        let location = Path::new(self.external.get("location")?);
        let path = folder.join(location);
        // The format allows only files at or below the model's own folder.
        let is_below = location
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let mut file = (is_below && path.is_file()).then(|| File::open(path).ok())??;
        let offset = self
            .external
            .get("offset")
            .map_or(Some(0), |offset| offset.parse().ok())?;
        let mut bytes = vec![0; length];
        file.seek(SeekFrom::Start(offset))
            .and_then(|_| file.read_exact(&mut bytes))
            .ok()?;
        Some(bytes)
    }
}

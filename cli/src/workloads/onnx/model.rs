//! The parts of an ONNX file that decide shapes. Weights are sought past, never read.
//!
//! The field numbers are those of `onnx.proto`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::path::{Component, Path};

use super::tensor::{ElementType, Int, MOST_VALUES, Tensor};
use super::wire::{Field, MOST_BYTES, Wire};
use crate::error::{Error, Result};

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

/// Runs the arm for each field of a message by its number, and skips those that have none.
macro_rules! each_field {
    ($message:expr, |$field:ident| { $($number:pat $(if $guard:expr)? => $arm:expr,)* }) => {
        $message.each(|$field| {
            match $field.number {
                $($number $(if $guard)? => $arm,)*
                _ => {}
            }
            Ok(())
        })
    };
}

pub(super) fn read(path: &Path) -> Result<Graph> {
    let (mut graph, mut has_opset) = (None::<Graph>, false);
    let decoded = each_field!(Wire::new(File::open(path)?).message()?, |field| {
        7 => graph.get_or_insert_default().decode(field)?,
        8 => has_opset = true,
    });
    let cause = match (decoded, graph) {
        (Ok(()), Some(graph)) if has_opset => return Ok(graph),
        (Ok(()), _) => "it lacks a graph or an operator set",
        (Err(error), _) if error.kind() == ErrorKind::UnexpectedEof => {
            "it is truncated, or another kind of file"
        }
        (Err(error), _) if error.kind() == ErrorKind::InvalidData => {
            "it is damaged, or another kind of file"
        }
        (Err(error), _) => return Err(error.into()),
    };
    Err(Error::new(format_args!("not a whole ONNX model: {cause}")))
}

impl Graph {
    fn decode(&mut self, message: &mut Field) -> io::Result<()> {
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
    fn decode(message: &mut Field) -> io::Result<Self> {
        let (mut node, mut domain) = (Self::default(), String::new());
        each_field!(message, |field| {
            1 => node.inputs.push(field.text()?),
            2 => node.outputs.push(field.text()?),
            3 => node.name = field.text()?,
            4 => node.op = field.text()?,
            5 => node.attributes.extend([Attribute::decode(field)?]),
            7 => domain = field.text()?,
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
    fn decode(message: &mut Field) -> io::Result<(String, Self)> {
        let (mut name, mut attribute) = (String::new(), Self::default());
        each_field!(message, |field| {
            1 => name = field.text()?,
            2 | 7 if field.length() <= MOST_BYTES => attribute.floats.extend(field.floats()?),
            3 | 8 if field.length() <= MOST_BYTES => attribute.ints.extend(field.ints()?.into_iter().map(Int::from)),
            4 if field.length() <= MOST_BYTES => attribute.text = field.text()?,
            5 => attribute.tensor = Some(Constant::decode(field)?),
        })?;
        Ok((name, attribute))
    }
}

impl Declared {
    fn decode(message: &mut Field) -> io::Result<Self> {
        let mut declared = Self::default();
        each_field!(message, |field| {
            1 => declared.name = field.text()?,
            2 => each_field!(field, |kind| { 1 => declared.decode_tensor_type(kind)?, })?,
        })?;
        Ok(declared)
    }

    fn decode_tensor_type(&mut self, message: &mut Field) -> io::Result<()> {
        each_field!(message, |field| {
            1 => self.element = ElementType(field.int()? as i32),
            2 => {
                let shape = self.shape.insert(Vec::new());
                each_field!(field, |extent| { 1 => shape.push(Extent::decode(extent)?), })?
            },
        })
    }
}

impl Extent {
    fn decode(message: &mut Field) -> io::Result<Self> {
        let mut extent = Self::Unnamed;
        each_field!(message, |field| {
            1 if field.int()? > 0 => extent = Self::Fixed(field.int()?.into()),
            2 if field.length() > 0 => extent = Self::Symbol(field.text()?),
        })?;
        Ok(extent)
    }
}

impl Constant {
    fn decode(message: &mut Field) -> io::Result<Self> {
        let mut constant = Self::default();
        let is_few = |field: &Field| field.length() <= 10 * MOST_VALUES as u64;
        each_field!(message, |field| {
            1 => constant.shape.extend(field.ints()?.into_iter().map(Int::from)),
            2 => constant.element = ElementType(field.int()? as i32),
            4 if is_few(field) => constant.numbers.extend(field.floats()?),
            5 | 7 if is_few(field) => constant.numbers.extend(field.ints()?.iter().map(|&int| int as f64)),
            8 => constant.name = field.text()?,
            9 if is_few(field) => constant.raw = field.bytes()?,
            13 => {
                let (mut key, mut value) = Default::default();
                each_field!(field, |part| { 1 => key = part.text()?, 2 => value = part.text()?, })?;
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

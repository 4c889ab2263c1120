//! Writes small ONNX models from a line of text for each part.
//!
//! | line | is |
//! |---|---|
//! | `input x batch,3,8,8`, `inner a 1,4`, `output y` | a declared `f32` tensor |
//! | `weights w 8,3,3,3` | an `f32` constant in a file that doesn't exist |
//! | `list axes 2,3`, `scalar six 6`, `byte zero -3` | an `i64`, `f32` or `i8` constant |
//! | `Conv x,w y group=8 alpha=0.5 auto_pad=VALID` | a node: its operator, inputs, outputs and attributes |
//!
//! Like a proto3 writer, it packs lists and leaves out an attribute's value where that is zero.

#![allow(dead_code, reason = "each program that shares this file uses a part")]

pub(crate) fn varint(value: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (value as u64, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

pub(crate) fn int(field: i64, value: i64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

pub(crate) fn bytes(field: i64, value: impl AsRef<[u8]>) -> Vec<u8> {
    let value = value.as_ref();
    [&varint(field << 3 | 2), &varint(value.len() as i64), value].concat()
}

pub(crate) fn packed(field: i64, values: &[i64]) -> Vec<u8> {
    bytes(
        field,
        values.iter().copied().flat_map(varint).collect::<Vec<_>>(),
    )
}

/// The fields of a tensor whose data is in another file.
pub(crate) fn external(entries: &[(&str, &str)]) -> Vec<u8> {
    let entry = |(key, value): &(&str, &str)| bytes(13, [bytes(1, key), bytes(2, value)].concat());
    entries.iter().flat_map(entry).chain(int(14, 1)).collect()
}

fn attribute(name: &str, value: &str) -> Vec<u8> {
    let ints: Result<Vec<i64>, _> = value.split(',').map(str::parse).collect();
    let floats: Result<Vec<f32>, _> = value.split(',').map(str::parse).collect();
    let (kind, value) = match (ints.as_deref(), floats.as_deref()) {
        (Ok([0]), _) => (2, Vec::new()),
        (Ok(&[one]), _) => (2, int(3, one)),
        (Ok(several), _) => (7, packed(8, several)),
        (_, Ok([0.0])) => (1, Vec::new()),
        (_, Ok([one])) => (1, [&varint(2 << 3 | 5)[..], &one.to_le_bytes()].concat()),
        (_, Ok(several)) => (
            6,
            bytes(
                7,
                several
                    .iter()
                    .flat_map(|one| one.to_le_bytes())
                    .collect::<Vec<_>>(),
            ),
        ),
        _ => (3, bytes(4, value)),
    };
    bytes(5, [bytes(1, name), value, int(20, kind)].concat())
}

/// The fields of a graph.
#[derive(Clone, Default)]
pub(crate) struct Model(Vec<u8>);

impl Model {
    pub(crate) fn new(lines: &str) -> Self {
        Self::default().and(lines)
    }

    /// Adds more lines, which `;` may also part. One of no known form is left out.
    pub(crate) fn and(self, lines: &str) -> Self {
        lines.split([';', '\n']).fold(self, Self::line)
    }

    fn line(self, line: &str) -> Self {
        let ints = |list: &str| -> Vec<i64> { list.split(',').flat_map(str::parse).collect() };
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["input", name, shape] => self.declare(11, name, shape),
            ["inner", name, shape] => self.declare(13, name, shape),
            ["output", name] => self.with(12, &[bytes(1, name)]),
            ["weights", name, shape] => self.constant(
                name,
                1,
                &ints(shape),
                external(&[("location", "absent.bin")]),
            ),
            ["list", name, list] => {
                self.constant(name, 7, &[ints(list).len() as i64], packed(7, &ints(list)))
            }
            ["byte", name, value] => self.constant(
                name,
                3,
                &[],
                bytes(9, value.parse().unwrap_or(0_i8).to_le_bytes()),
            ),
            ["scalar", name, value] => self.constant(
                name,
                1,
                &[],
                bytes(9, value.parse().unwrap_or(0_f32).to_le_bytes()),
            ),
            [_, _, _, ..] => self.node(line, &[]),
            _ => self,
        }
    }

    fn with(mut self, field: i64, parts: &[Vec<u8>]) -> Self {
        self.0.extend(bytes(field, parts.concat()));
        self
    }

    fn declare(self, field: i64, name: &str, shape: &str) -> Self {
        let extent = |text: &str| {
            bytes(
                1,
                text.parse()
                    .map_or_else(|_| bytes(2, text), |fixed| int(1, fixed)),
            )
        };
        let shape: Vec<_> = shape.split(',').flat_map(extent).collect();
        let tensor = [int(1, 1), bytes(2, shape)].concat();
        self.with(field, &[bytes(1, name), bytes(2, bytes(1, tensor))])
    }

    /// A constant of ONNX's type number `element`, with the fields that hold its data.
    pub(crate) fn constant(self, name: &str, element: i64, shape: &[i64], data: Vec<u8>) -> Self {
        self.with(
            5,
            &[packed(1, shape), int(2, element), bytes(8, name), data],
        )
    }

    /// A node's line, and its subgraphs. `ms.` before the operator is the domain `com.microsoft`.
    pub(crate) fn node(self, line: &str, graphs: &[(&str, Model)]) -> Self {
        let words: Vec<_> = line.split_whitespace().collect();
        let mut parts = match words[0].strip_prefix("ms.") {
            Some(op) => vec![bytes(4, op), bytes(7, "com.microsoft")],
            None => vec![bytes(4, words[0])],
        };
        parts.extend(words[1].split(',').map(|input| bytes(1, input)));
        parts.extend(words[2].split(',').map(|output| bytes(2, output)));
        let pairs = words[3..].iter().filter_map(|word| word.split_once('='));
        parts.extend(pairs.map(|(name, value)| attribute(name, value)));
        for (name, graph) in graphs {
            parts.push(bytes(
                5,
                [bytes(1, name), bytes(6, &graph.0), int(20, 5)].concat(),
            ));
        }
        self.with(1, &parts)
    }

    pub(crate) fn fields(self) -> Vec<u8> {
        self.0
    }

    pub(crate) fn file(&self) -> Vec<u8> {
        [int(1, 9), bytes(7, &self.0), bytes(8, int(2, 18))].concat()
    }
}

//! Writes small ONNX models.

fn varint(value: i64) -> Vec<u8> {
    let (mut rest, mut bytes) = (value as u64, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8);
    bytes
}

fn int(field: i64, value: i64) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn ints(field: i64, values: &[i64]) -> Vec<u8> {
    values.iter().flat_map(|&value| int(field, value)).collect()
}

fn bytes(field: i64, value: impl AsRef<[u8]>) -> Vec<u8> {
    [
        &varint(field << 3 | 2),
        &varint(value.as_ref().len() as i64),
        value.as_ref(),
    ]
    .concat()
}

/// The fields of a graph.
#[derive(Default)]
pub(super) struct Model(Vec<u8>);

impl Model {
    fn with(mut self, field: i64, parts: &[Vec<u8>]) -> Self {
        self.0.extend(bytes(field, parts.concat()));
        self
    }

    /// An `f32` input whose shape is written as `batch,3,8,8`.
    pub(super) fn input(self, name: &str, shape: &str) -> Self {
        self.declare(11, name, shape)
    }

    pub(super) fn inner(self, name: &str, shape: &str) -> Self {
        self.declare(13, name, shape)
    }

    fn declare(self, field: i64, name: &str, shape: &str) -> Self {
        let extent = |text: &str| {
            bytes(
                1,
                text.parse()
                    .map_or_else(|_| bytes(2, text), |fixed| int(1, fixed)),
            )
        };
        let tensor = [
            int(1, 1),
            bytes(2, shape.split(',').flat_map(extent).collect::<Vec<_>>()),
        ]
        .concat();
        self.with(field, &[bytes(1, name), bytes(2, bytes(1, tensor))])
    }

    /// An `f32` tensor in a file that doesn't exist.
    pub(super) fn weights(self, name: &str, shape: &[i64]) -> Self {
        let location = [bytes(1, "location"), bytes(2, "absent.bin")].concat();
        self.with(
            5,
            &[
                ints(1, shape),
                int(2, 1),
                bytes(8, name),
                bytes(13, location),
                int(14, 1),
            ],
        )
    }

    pub(super) fn list(self, name: &str, values: &[i64]) -> Self {
        self.with(
            5,
            &[
                int(1, values.len() as i64),
                int(2, 7),
                ints(7, values),
                bytes(8, name),
            ],
        )
    }

    pub(super) fn scalar(self, name: &str, value: f32) -> Self {
        self.with(
            5,
            &[int(2, 1), bytes(8, name), bytes(9, value.to_le_bytes())],
        )
    }

    pub(super) fn signed_byte(self, name: &str, value: i8) -> Self {
        self.with(
            5,
            &[int(2, 3), bytes(8, name), bytes(9, value.to_le_bytes())],
        )
    }

    /// A node written as `Conv x,w y group=8 auto_pad=VALID`: the operator, inputs, outputs and attributes.
    pub(super) fn node(self, text: &str) -> Self {
        let words: Vec<_> = text.split(' ').collect();
        let mut parts = vec![bytes(4, words[0])];
        parts.extend(words[1].split(',').map(|input| bytes(1, input)));
        parts.extend(words[2].split(',').map(|output| bytes(2, output)));
        for (name, value) in words[3..].iter().map(|word| word.split_once('=').unwrap()) {
            let value = match value
                .split(',')
                .map(str::parse)
                .collect::<Result<Vec<i64>, _>>()
                .as_deref()
            {
                Ok(&[one]) => int(3, one),
                Ok(several) => ints(8, several),
                Err(_) => bytes(4, value),
            };
            parts.push(bytes(5, [bytes(1, name), value].concat()));
        }
        self.with(1, &parts)
    }

    pub(super) fn file(&self) -> Vec<u8> {
        [int(1, 9), bytes(7, &self.0), bytes(8, int(2, 18))].concat()
    }
}

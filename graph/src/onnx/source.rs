//! Feeds a file to the decoder: seeks past long values, and holds it to the limits.

use std::fs::File;
use std::io::{self, BufReader};
use std::ops::Range;

use rten_onnx::protobuf::{ErrorKind, FieldTypes, ProtobufError, ReadPos, ReadValue, ValueReader};

/// Bytes up to this length are read at once. Longer ones are weights, and only their place is kept.
const MAX_INLINE_BYTES: usize = 4 << 10;
const MAX_NAME_BYTES: usize = 64 << 10;
/// A node has about ten.
const MAX_FIELDS: usize = 5_000_000;
/// As in Protocol Buffers' own decoders. A subgraph takes three levels.
const MAX_DEPTH: usize = 100;

pub(super) type Result<T, E = ProtobufError> = std::result::Result<T, E>;

/// The value of a field of bytes.
pub(super) enum Bytes {
    Read(Vec<u8>),
    InFile(Range<u64>),
}

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Read(bytes) => bytes,
            Self::InFile(_) => &[],
        }
    }
}

/// The types in which [`Source`] gives its values.
pub(super) struct Lazy;

impl FieldTypes for Lazy {
    type String = String;
    type Bytes = Bytes;
}

/// What the next varint is. Packed lists are read as bytes, so no other kind passes by.
#[derive(Clone, Copy)]
enum Varint {
    Tag,
    Value,
    Length,
}

pub(super) struct Source {
    file: ValueReader<ReadPos<BufReader<File>>>,
    length: u64,
    next: Varint,
    /// Where each message that is open ends, outermost first.
    ends: Vec<u64>,
    fields: usize,
    exceeded: Option<String>,
}

impl Source {
    pub(super) fn new(file: File) -> io::Result<Self> {
        Ok(Self {
            length: file.metadata()?.len(),
            file: ValueReader::from_file(file),
            next: Varint::Tag,
            ends: Vec::new(),
            fields: 0,
            exceeded: None,
        })
    }

    /// The limit at which decoding stopped, if it did.
    pub(super) fn exceeded(self) -> Option<String> {
        self.exceeded
    }

    fn limit(&mut self, count: usize, max: usize, unit: &str) -> Result<()> {
        if count > max {
            self.exceeded = Some(format!("{max} {unit}"));
            return Err(ProtobufError::new(ErrorKind::LengthMismatch));
        }
        Ok(())
    }

    fn start_field(&mut self, tag: u64, start: u64) -> Result<Varint> {
        while self.ends.pop_if(|end| *end <= start).is_some() {}
        self.fields += 1;
        self.limit(self.fields, MAX_FIELDS, "fields")?;
        match (tag >> 3, tag & 7) {
            (1.., 0) => Ok(Varint::Value),
            (1.., 2) => Ok(Varint::Length),
            (1.., 1 | 5) => Ok(Varint::Tag),
            _ => Err(ProtobufError::new(ErrorKind::InvalidWireType)),
        }
    }

    /// The decoder trusts a length, and takes an early end of the file for the end of a message.
    fn enter(&mut self, length: u64) -> Result<()> {
        let end = self.position().saturating_add(length);
        if end > *self.ends.last().unwrap_or(&self.length) {
            return Err(ProtobufError::new(ErrorKind::Eof));
        }
        self.ends.push(end);
        self.limit(self.ends.len(), MAX_DEPTH, "levels of nested messages")
    }
}

impl ReadValue for Source {
    type Types = Lazy;

    fn read_i32(&mut self) -> Result<i32> {
        self.file.read_i32()
    }

    fn read_i64(&mut self) -> Result<i64> {
        self.file.read_i64()
    }

    fn read_varint(&mut self) -> Result<u64> {
        let start = self.position();
        let value = self.file.read_varint()?;
        self.next = match self.next {
            Varint::Tag => self.start_field(value, start)?,
            Varint::Value => Varint::Tag,
            Varint::Length => self.enter(value).map(|()| Varint::Tag)?,
        };
        Ok(value)
    }

    fn read_bytes(&mut self, length: usize) -> Result<Bytes> {
        if length <= MAX_INLINE_BYTES {
            return self.file.read_bytes(length).map(Bytes::Read);
        }
        let start = self.position();
        self.skip(length)?;
        Ok(Bytes::InFile(start..self.position()))
    }

    fn read_string(&mut self, length: usize) -> Result<String> {
        self.limit(length, MAX_NAME_BYTES, "bytes in a name")?;
        Ok(String::from_utf8_lossy(&self.file.read_bytes(length)?).into_owned())
    }

    fn skip(&mut self, length: usize) -> Result<()> {
        self.file.skip(length)
    }

    fn position(&self) -> u64 {
        self.file.position()
    }
}

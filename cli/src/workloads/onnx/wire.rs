//! Walks the fields of a Protocol Buffers file, and seeks past whatever is not asked for.
//!
//! The usual decoders want the whole file in memory, which for a model is mostly weights.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read};

/// The longest name or list that is read.
pub(super) const MOST_BYTES: u64 = 64 << 10;

pub(super) struct Wire {
    file: BufReader<File>,
    position: u64,
}

/// A field whose value has not been read yet. A whole file is a field too.
pub(super) struct Field<'a> {
    wire: &'a mut Wire,
    pub(super) number: u64,
    /// The value, if it is a single integer. Any other is the bytes up to `end`.
    varint: Option<u64>,
    end: u64,
}

fn damaged() -> io::Error {
    ErrorKind::InvalidData.into()
}

impl Wire {
    pub(super) fn new(file: File) -> Self {
        Self {
            file: BufReader::new(file),
            position: 0,
        }
    }

    pub(super) fn message(&mut self) -> io::Result<Field<'_>> {
        let end = self.file.get_ref().metadata()?.len();
        Ok(Field {
            wire: self,
            number: 0,
            varint: None,
            end,
        })
    }

    fn varint(&mut self) -> io::Result<u64> {
        let (mut value, mut byte) = (0, [0]);
        for shift in (0..64).step_by(7) {
            self.file.read_exact(&mut byte)?;
            self.position += 1;
            value |= u64::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(value);
            }
        }
        Err(damaged())
    }
}

impl Field<'_> {
    /// How many bytes of the value are left to read.
    pub(super) fn length(&self) -> u64 {
        self.end.saturating_sub(self.wire.position)
    }

    /// Reads the value as a message. A field that runs past its end is `UnexpectedEof`.
    pub(super) fn each(
        &mut self,
        mut visit: impl FnMut(&mut Field) -> io::Result<()>,
    ) -> io::Result<()> {
        while self.length() > 0 {
            let tag = self.wire.varint()?;
            let (varint, length) = match (tag >> 3, tag & 7) {
                (1.., 0) => (Some(self.wire.varint()?), 0),
                (1.., 1) => (None, 8),
                (1.., 2) => (None, self.wire.varint()?),
                (1.., 5) => (None, 4),
                _ => return Err(damaged()),
            };
            let end = self.wire.position.saturating_add(length);
            if end > self.end {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            visit(&mut Field {
                wire: self.wire,
                number: tag >> 3,
                varint,
                end,
            })?;
            let unread = end.checked_sub(self.wire.position).ok_or_else(damaged)?;
            self.wire.file.seek_relative(unread as i64)?;
            self.wire.position = end;
        }
        Ok(())
    }

    pub(super) fn int(&self) -> io::Result<i64> {
        self.varint.map(|value| value as i64).ok_or_else(damaged)
    }

    /// One integer, or a packed list of them.
    pub(super) fn ints(&mut self) -> io::Result<Vec<i64>> {
        let mut ints = Vec::from_iter(self.varint.map(|value| value as i64));
        while self.bounded_length()? > 0 {
            ints.push(self.wire.varint()? as i64);
        }
        Ok(ints)
    }

    /// One float, or a packed list of them.
    pub(super) fn floats(&mut self) -> io::Result<Vec<f64>> {
        Ok(self
            .bytes()?
            .as_chunks()
            .0
            .iter()
            .map(|&bytes| f32::from_le_bytes(bytes).into())
            .collect())
    }

    pub(super) fn bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.bounded_length()?];
        self.wire.file.read_exact(&mut bytes)?;
        self.wire.position += bytes.len() as u64;
        Ok(bytes)
    }

    /// Text that is safe to print.
    pub(super) fn text(&mut self) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&self.bytes()?).replace(char::is_control, " "))
    }

    fn bounded_length(&self) -> io::Result<usize> {
        if self.length() > MOST_BYTES {
            Err(damaged())
        } else {
            Ok(self.length() as usize)
        }
    }
}

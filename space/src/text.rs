//! Users' files as text.

use std::io::{self, Read};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// Why a file can't be read as text. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    /// Reading failed.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// The file is longer than the limit.
    #[error("such a file may hold at most {} MiB", .most_bytes >> 20)]
    TooLong {
        /// The limit.
        most_bytes: u64,
    },
    /// The bytes are neither UTF-8 nor what their byte-order mark says.
    #[error("line {line}: not {encoding} text; save the file as UTF-8")]
    Encoding {
        /// The first line with such bytes, from 1.
        line: usize,
        /// What was expected.
        encoding: &'static str,
    },
}

/// The text of a file, with `\n` between its lines and no byte-order marks.
///
/// The file is UTF-8 unless a mark says UTF-16. No other encoding is guessed.
pub fn read_text(file: impl Read, most_bytes: u64) -> Result<String, TextError> {
    let mut bytes = Vec::new();
    file.take(most_bytes.saturating_add(1))
        .read_to_end(&mut bytes)?;
    if bytes.len() as u64 > most_bytes {
        return Err(TextError::TooLong { most_bytes });
    }
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(&bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    // UTF-16 without a mark is often valid UTF-8, but full of NULs.
    let is_bad = |c: char| c == '\0' || malformed && c == char::REPLACEMENT_CHARACTER;
    if let Some(at) = text.find(is_bad) {
        return Err(TextError::Encoding {
            line: 1 + text[..at].matches('\n').count(),
            encoding: encoding.name(),
        });
    }
    // `cat` leaves the marks of the files that it joins.
    Ok(text.replace("\n\u{feff}", "\n"))
}

/// A line less its byte-order mark, for files in which a bad byte must spoil only its own line.
pub fn without_bom(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK.as_bytes())
        .unwrap_or(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(bytes: &[u8]) -> Result<String, String> {
        read_text(bytes, 1 << 20).map_err(|error| error.to_string())
    }

    fn utf16(text: &str, to_bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(to_bytes).collect()
    }

    #[test]
    fn marks_and_line_ends_make_no_difference() {
        let saved = "\u{feff}µs\r\nb\rc\n\u{feff}d";
        for bytes in [
            saved.as_bytes().to_vec(),
            utf16(saved, u16::to_le_bytes),
            utf16(saved, u16::to_be_bytes),
        ] {
            assert_eq!(read(&bytes).unwrap(), "µs\nb\nc\nd");
        }
        assert_eq!(without_bom("\u{feff}a".as_bytes()), b"a");
    }

    #[test]
    fn other_encodings_are_refused_with_their_line() {
        let message = |line| format!("line {line}: not UTF-8 text; save the file as UTF-8");
        assert_eq!(read(b"a\r\nb\r\n\xb5s\r\n"), Err(message(3)));
        assert_eq!(read(&utf16("a\nb", u16::to_le_bytes)), Err(message(1)));
        assert!(read(b"\xff\xfea\0b").unwrap_err().contains("not UTF-16LE"));
    }

    #[test]
    fn an_endless_file_is_refused_at_the_limit() {
        let error = read_text(io::repeat(b'a'), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "such a file may hold at most 1 MiB");
    }
}

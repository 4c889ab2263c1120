//! The line that names a file's format.

use serde::Deserialize;

/// The format of the first release. A file keeps it for as long as it can hold the records.
pub(crate) const OLDEST: u32 = 1;
/// The newest format that this release reads and writes.
pub(crate) const NEWEST: u32 = 2;
pub(crate) const START: &str = "KerntuneDatabase(";

#[derive(Deserialize)]
#[serde(rename = "KerntuneDatabase")]
struct Header {
    format: u32,
}

/// The header, with no line break.
pub(crate) fn line(format: u32) -> String {
    format!("{START}format:{format})")
}

pub(crate) fn parse(text: &str) -> ron::error::SpannedResult<u32> {
    ron::from_str(text).map(|header: Header| header.format)
}

/// Whether a file was cut before the end of its header, and so holds nothing yet.
pub(crate) fn is_cut(bytes: &[u8]) -> bool {
    (OLDEST..=NEWEST)
        .map(line)
        .any(|line| line.len() > bytes.len() && line.as_bytes().starts_with(bytes))
}

/// The place and new value of the one byte that makes a header name `format`, however it is spaced.
pub(crate) fn raise(header: &[u8], format: u32) -> Option<(usize, u8)> {
    let digit = u8::try_from(char::from_digit(format, 10)?).ok()?;
    let names_format = |at: &usize| {
        let mut raised = header.to_vec();
        raised[*at] = digit;
        let text = str::from_utf8(kerntune_space::internal::without_bom(&raised));
        text.is_ok_and(|text| parse(text) == Ok(format))
    };
    let mut digits = (0..header.len()).filter(|&at| header[at].is_ascii_digit());
    digits.find(names_format).map(|at| (at, digit))
}

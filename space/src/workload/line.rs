//! Splits a workload line into its rule and its keys.

use std::borrow::Cow;

use super::error::WorkloadError;

/// The longest line, in bytes.
const MAX_LINE: usize = 4096;
/// Only built-in rules start with this.
pub(super) const BUILT_IN_PREFIX: &str = "nn:";
/// What stands between extents.
const TIMES: [char; 3] = ['x', 'X', '×'];

/// A rule and its keys, both in lower case, with the values as written.
pub(super) struct SplitLine {
    pub(super) rule: String,
    pub(super) pairs: Vec<(String, String)>,
}

pub(super) fn split(text: &str) -> Result<SplitLine, WorkloadError> {
    if text.len() > MAX_LINE {
        return Err(WorkloadError::invalid(format!(
            "the workload is {} bytes long, and the limit is {MAX_LINE}",
            text.len()
        )));
    }
    let mut words = words(text).into_iter();
    let first = words.next().unwrap_or_default().to_ascii_lowercase();
    let rule = first.trim_start_matches("meta_schedule.");
    if !is_name(rule.strip_prefix(BUILT_IN_PREFIX).unwrap_or(rule)) {
        return Err(WorkloadError::invalid(format!(
            "a workload starts with the name of a rule, as in `pool_max shape=1x8x8x32 kernel=3`; found `{}`",
            first.escape_debug()
        )));
    }
    let mut pairs: Vec<(String, String)> = Vec::new();
    for word in words {
        let (key, value) = word
            .split_once('=')
            .filter(|(key, value)| {
                is_name(key) && !value.is_empty() && !value.contains(['=', '\0'])
            })
            .ok_or_else(|| {
                WorkloadError::invalid(format!(
                    "expected key=value, found `{}`",
                    word.escape_debug()
                ))
            })?;
        let key = key.to_ascii_lowercase();
        if pairs.iter().any(|(seen, _)| *seen == key) {
            return Err(WorkloadError::invalid(format!(
                "the key `{key}` is given twice"
            )));
        }
        pairs.push((key, value.to_owned()));
    }
    Ok(SplitLine {
        rule: rule.to_owned(),
        pairs,
    })
}

fn is_name(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// Splits at spaces, except those around `=` and inside a list or a range of numbers.
fn words(text: &str) -> Vec<String> {
    let mut words: Vec<String> = Vec::new();
    let mut pieces = text.split_whitespace().peekable();
    while let Some(piece) = pieces.next() {
        let is_key = piece.contains('=') || pieces.peek().is_some_and(|next| next.starts_with('='));
        let follows_pair = words.len() > 1;
        match words.last_mut() {
            Some(last) if follows_pair && continues(last, piece, is_key) => last.push_str(piece),
            _ => words.push(piece.to_owned()),
        }
    }
    words
}

fn continues(last: &str, piece: &str, is_key: bool) -> bool {
    const JOINTS: [char; 5] = [',', '.', 'x', 'X', '×'];
    piece.starts_with('=')
        || !is_key && (last.ends_with('=') || last.ends_with(JOINTS) || piece.starts_with(JOINTS))
}

/// Reads `1x533..640x8`.
pub(super) fn extents(text: &str) -> Option<Vec<(u64, u64)>> {
    items(text)
        .map(|item| {
            let (low, high) = item.split_once("..").unwrap_or((item, item));
            Some((low.parse().ok()?, high.parse().ok()?))
        })
        .collect()
}

/// The inverse of [`extents`].
pub(super) fn extents_text(extents: &[(u64, u64)]) -> String {
    let items = extents.iter().map(|&(low, high)| {
        if low == high {
            low.to_string()
        } else {
            format!("{low}..{high}")
        }
    });
    items.collect::<Vec<_>>().join("x")
}

/// A list of numbers or ranges without its thousands separators, so that any comma left parts items.
///
/// `32x1,024` and `1,024` can be read in one way only. `128,256` is a list if `may_be_list`.
pub(super) fn ungrouped(text: &str, may_be_list: bool) -> Result<Cow<'_, str>, &'static str> {
    if !text.contains(',') {
        return Ok(text.into());
    }
    let numbers = || text.split(TIMES).flat_map(|item| item.split(".."));
    let is_grouped = numbers().all(|number| !number.contains(',') || has_thousands(number, ','));
    let is_padded = |item: &str| item.len() > 1 && item.starts_with('0');
    let is_list = !text.contains(TIMES) && !text.split(',').any(is_padded);
    match (is_grouped, is_list) {
        (true, false) => Ok(text.replace(',', "").into()),
        (true, true) if !may_be_list => {
            Err("this may be one number or several; leave out the commas, or put x between extents")
        }
        (_, true) => Ok(text.into()),
        (false, false) => Err("put x between the numbers, and no comma within them"),
    }
}

/// Whether a whole number is written with this mark between groups of three digits.
pub fn has_thousands(number: &str, mark: char) -> bool {
    let is_digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
    number.split_once(mark).is_some_and(|(first, rest)| {
        (1..=3).contains(&first.len())
            && is_digits(first)
            && !first.starts_with('0')
            && (rest.split(mark)).all(|group| group.len() == 3 && is_digits(group))
    })
}

pub(super) fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(['x', 'X', '×', ','])
}

pub(crate) fn join<T: ToString>(items: &[T], separator: &str) -> String {
    items
        .iter()
        .map(T::to_string)
        .collect::<Vec<_>>()
        .join(separator)
}

//! A cell's text, as a workload line would have it.

use kerntune_space::internal::has_thousands;
use kerntune_tuner::internal::is_among;

/// Each value of a key, and what frameworks call it.
const SPELLINGS: [(&str, &str, &str); 11] = [
    ("dtype", "f32", "f32 fp32 float32 float single"),
    ("dtype", "f16", "f16 fp16 float16 half"),
    ("dtype", "bf16", "bf16 bfloat16"),
    ("dtype", "i8", "i8 s8 int8 qint8 qs8"),
    ("dtype", "u8", "u8 uint8 quint8 qu8"),
    ("layout", "nhwc", "nhwc channels_last"),
    ("layout", "nchw", "nchw channels_first contiguous_format"),
    ("ceil", "true", "1 yes"),
    ("ceil", "false", "0 no"),
    ("count_include_pad", "true", "1 yes"),
    ("count_include_pad", "false", "0 no"),
];
/// Marks that only ever group thousands.
const SPACES: [char; 5] = ['\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

/// The keys that have this among their values, each with its own spelling of it.
fn spellings(cell: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let lower = cell.to_lowercase();
    let is_spelt = move |&(.., names): &(_, _, &str)| {
        let module = ["torch.", "np.", "tf."]
            .iter()
            .find(|it| lower.starts_with(*it));
        is_among(&lower[module.map_or(0, |module| module.len())..], names)
    };
    let found = SPELLINGS.into_iter().filter(is_spelt);
    found.map(|(key, value, _)| (key, value))
}

/// `dtype` or `layout`, if the cell holds a value of one.
pub(super) fn key_by_value(cell: &str) -> Option<&'static str> {
    let mut keys = spellings(cell).map(|(key, _)| key);
    keys.find(|key| matches!(*key, "dtype" | "layout"))
}

/// The items of a Python list or tuple.
fn items(cell: &str) -> Option<Vec<&str>> {
    let inner = cell.strip_prefix("torch.Size").unwrap_or(cell);
    let inner = inner
        .strip_prefix(['[', '('])?
        .trim_matches(['[', ']', '(', ')']);
    Some(
        inner
            .split([',', ' '])
            .filter(|item| !item.is_empty())
            .collect(),
    )
}

/// Less the `.0` of a column of floats, and any spaces between thousands.
fn plain(cell: &str) -> String {
    let cell = match cell.split_once('.') {
        Some((whole, "0" | "00")) if whole.parse::<i64>().is_ok() => whole,
        _ => cell,
    };
    let mark = SPACES.into_iter().find(|&mark| has_thousands(cell, mark));
    cell.replace(|letter| Some(letter) == mark, "")
}

pub(super) fn builtin_value(key: &str, cell: &str, separator: u8) -> String {
    let value = plain(cell);
    if let Some((_, spelt)) = spellings(&value).find(|(own, _)| *own == key) {
        return spelt.into();
    }
    match (key, items(cell)) {
        ("shape", Some(items)) => items.join("x"),
        (_, Some(items)) => items.join(","),
        // Where commas don't separate cells, they may be decimal marks. Other keys are lists or whole numbers.
        ("add", None) if separator != b',' => value.replace(',', "."),
        _ => value,
    }
}

/// Nothing is known of a user's key, so only the column can say what a comma in a number means.
pub(super) fn users_value(
    cell: &str,
    separator: u8,
    column_is_whole: bool,
) -> Result<String, String> {
    if let Some(items) = items(cell) {
        return Ok(items.join(","));
    }
    let value = plain(cell);
    let is_digits = |text: &str| text.parse::<u64>().is_ok();
    let is_whole = |number: &str| is_digits(number) || has_thousands(number, ',');
    let is_doubtful = match separator {
        _ if value.contains('x') => false,
        b';' => {
            is_whole(&value) && !is_digits(&value)
                || has_thousands(&value, '.')
                || value
                    .split_once(',')
                    .is_some_and(|(a, b)| is_digits(a) && is_digits(b))
        }
        _ => has_thousands(&value, ',') && !value.contains(",0") && !column_is_whole,
    };
    if is_doubtful {
        return Err(format!(
            "`{cell}` can be read in two ways; write a number with a decimal point and no \
             thousands separator, or a list in brackets"
        ));
    }
    Ok(match value.split('x').all(is_whole) {
        true => value.replace(',', ""),
        false => value,
    })
}

/// Whether a cell shows that its column holds whole numbers, and not lists of them.
pub(super) fn is_surely_whole(cell: &str) -> bool {
    cell.parse::<u64>().is_ok() || has_thousands(cell, ',') && cell.contains(",0")
}

pub(super) fn whole_number(column: &str, cell: &str) -> Result<u32, String> {
    let text = plain(cell);
    // `1.024` can only be a thousand and more, but `1.000` may be one.
    let groups =
        |&mark: &char| has_thousands(&text, mark) && (mark == ' ' || !text.ends_with("000"));
    let mark = [',', '.', ' '].into_iter().find(groups);
    let digits = text.replace(|letter| Some(letter) == mark, "");
    let name = column.to_uppercase();
    (digits.parse()).map_err(|_| format!("{name} is `{cell}`, not a plain whole number"))
}

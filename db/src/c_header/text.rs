//! Users' text and numbers as C tokens.

use kerntune_space::Value;

/// A string literal. All but plain characters are octal escapes, so no text can end it or form a trigraph.
pub(super) fn quoted(text: &str) -> String {
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if !b"\"\\?".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

pub(super) fn identifier(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric(), "_")
}

/// A knob's value: a number where C would read the same one, and otherwise a string.
pub(super) fn literal(value: &Value) -> String {
    let text = value.to_string();
    match (
        value.as_bool(),
        value.as_str(),
        text.parse::<i64>(),
        text.parse::<f64>(),
    ) {
        (Some(flag), ..) => u8::from(flag).to_string(),
        (_, None, Ok(int), _) => int.to_string(),
        (_, None, _, Ok(float)) => format!("{float:?}"),
        _ => quoted(&text),
    }
}

/// An initializer. C has no empty arrays, so it ends with a spare zero.
pub(super) fn array(items: impl Iterator<Item = String>) -> String {
    format!("{{{}0}}", items.map(|item| item + ", ").collect::<String>())
}

/// A canonical line, split as `kerntune_read_` splits the one that it is asked for.
pub(super) struct Pattern<'a> {
    pub(super) text: String,
    /// The least and the greatest value of each number.
    pub(super) bounds: Vec<f64>,
    /// The keys that hold numbers, each with its place among them if it holds just one.
    pub(super) keys: Vec<(&'a str, Option<usize>)>,
}

impl<'a> Pattern<'a> {
    pub(super) fn new(line: &'a str) -> Self {
        let mut words = line.split(' ');
        let mut pattern = Self {
            text: words.next().unwrap_or_default().to_owned(),
            bounds: Vec::new(),
            keys: Vec::new(),
        };
        let mut pairs: Vec<_> = words.filter_map(|word| word.split_once('=')).collect();
        pairs.sort_unstable();
        for (key, value) in pairs {
            pattern.text.extend([" ", key, "="]);
            let Some(bounds) = bounds(value) else {
                pattern.text.push_str(value);
                continue;
            };
            pattern
                .keys
                .push((key, (bounds.len() == 1).then_some(pattern.bounds.len() / 2)));
            pattern.text.extend(bounds.iter().map(|_| '\u{1}'));
            pattern.bounds.extend(bounds.into_iter().flatten());
        }
        pattern
    }
}

fn bounds(value: &str) -> Option<Vec<[f64; 2]>> {
    let whole = |text: &str| {
        text.parse::<u64>()
            .ok()
            .filter(|whole| whole.to_string() == text)
            .map(|whole| whole as f64)
    };
    let extent = |text: &str| {
        let (least, greatest) = text.split_once("..").unwrap_or((text, text));
        Some([whole(least)?, whole(greatest)?])
    };
    let decimal = || {
        value
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_normal() && *number > 0.0)
    };
    value
        .split('x')
        .map(extent)
        .collect::<Option<_>>()
        .or_else(|| decimal().map(|number| vec![[number; 2]]))
}

//! The `name=value` fields of a line that a program printed.

/// A name, and what follows it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    /// The line before the name.
    pub(super) before: &'a str,
    /// The line after the sign.
    pub(super) after: &'a str,
    /// Whether the sign is `:` and not `=`. Prose has many of those.
    pub(super) has_colon: bool,
    /// Whether the name stands in quotes, as in JSON.
    pub(super) is_quoted: bool,
    /// Whether only `key=value` words come before it.
    pub(super) is_leading: bool,
}

/// Each `name=…`, `name = …`, `name: …` and `"name": …`, in order.
pub(super) fn fields(line: &str) -> impl Iterator<Item = Field<'_>> {
    let words = line.split_inclusive(char::is_whitespace);
    let pairs = words.take_while(|word| word.contains('=') || word.trim().is_empty());
    fields_after(line, pairs.map(str::len).sum())
}

/// The fields of a line whose `key=value` words are known to end at `pairs_end`.
pub(super) fn fields_after(line: &str, pairs_end: usize) -> impl Iterator<Item = Field<'_>> {
    line.match_indices(['=', ':'])
        .filter_map(move |(at, sign)| {
            let left = line[..at].trim_end();
            let unquoted = left.strip_suffix(['"', '\'']);
            let (before, name) = split_name(unquoted.unwrap_or(left));
            let after = &line[at + 1..];
            (!name.is_empty() && !after.starts_with(sign)).then(|| Field {
                name,
                before,
                after: after.trim_start(),
                has_colon: sign == ":",
                is_quoted: unquoted.is_some(),
                is_leading: before.len() <= pairs_end
                    && before.chars().next_back().is_none_or(char::is_whitespace),
            })
        })
}

/// Splits off the name that a text ends in. It may have a unit in brackets, as `time (ms)` does.
fn split_name(text: &str) -> (&str, &str) {
    let is_in_name = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let without_unit = text.strip_suffix([')', ']']).and_then(|rest| {
        let rest = rest.trim_end_matches(char::is_alphabetic);
        Some(rest.strip_suffix(['(', '['])?.trim_end())
    });
    let before = without_unit.unwrap_or(text).trim_end_matches(is_in_name);
    text.split_at(before.len())
}

impl<'a> Field<'a> {
    /// The value as one word, without the punctuation that ends it. `5,5` stays whole, and so is no number.
    pub(super) fn word(&self) -> &'a str {
        let text = self.after.trim_start_matches(['"', '\'']);
        let ends = |&(at, letter): &(usize, char)| {
            letter.is_whitespace()
                || ";|)]}\"'".contains(letter)
                || (letter == ','
                    && !text[at + 1..].starts_with(|next: char| next.is_ascii_digit()))
        };
        let end = text.char_indices().find(ends);
        &text[..end.map_or(text.len(), |(at, _)| at)]
    }

    /// The value as a number, if it starts like one, and the letters that stand right after it.
    pub(super) fn number(&self) -> Option<(f64, &'a str)> {
        let word = self.word();
        if let Ok(number) = word.parse() {
            return Some((number, ""));
        }
        let digits = word.trim_end_matches(char::is_alphabetic);
        Some((digits.parse().ok()?, &word[digits.len()..]))
    }

    /// The word after the value, which may be its unit.
    pub(super) fn next_word(&self) -> &'a str {
        let word = self.after.split_whitespace().nth(1).unwrap_or_default();
        word.trim_end_matches([',', ';', '.'])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_and_number_is_a_field() {
        let line = r#"n=4 gflops = 1e2, size: -3; {"hit rate (pc)": 0.5} a==b"#;
        let numbers: Vec<_> = fields(line)
            .filter_map(|field| Some((field.name, field.number()?.0, field.is_leading)))
            .collect();
        assert_eq!(
            numbers,
            [
                ("n", 4.0, true),
                ("gflops", 100.0, true),
                ("size", -3.0, false),
                ("rate (pc)", 0.5, false)
            ]
        );
    }
}

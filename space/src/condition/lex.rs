//! Splits an expression into tokens.

use super::error::{Fault, fault};
use super::scalar::Scalar;
use crate::schedule::unquote;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'a> {
    Number(Scalar),
    Text(String),
    Name(&'a str),
    /// An operator, a bracket or a keyword.
    Sign(&'static str),
    End,
}

const KEYWORDS: [&str; 7] = ["and", "or", "not", "in", "if", "else", "for"];
/// A sign comes before those that it starts with.
const SIGNS: [&str; 27] = [
    "**", "//", "<<", ">>", "<=", ">=", "==", "!=", "<", ">", "+", "-", "*", "/", "%", "&", "|",
    "^", "~", "(", ")", "[", "]", "{", "}", ",", ".",
];
/// What other languages write, and what to write here.
const FOREIGN: [(&str, &str); 2] = [("&&", "and"), ("||", "or")];

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

pub(crate) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit()) && text.chars().all(is_name_letter)
}

/// Each token with the byte at which it starts. The last is [`Token::End`].
pub(super) fn tokens(text: &str) -> Result<Vec<(usize, Token<'_>)>, Fault> {
    let mut all = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let digits = rest.strip_prefix('.').unwrap_or(rest);
        let (token, length) = if digits.starts_with(|first: char| first.is_ascii_digit()) {
            number(rest).or_else(|word| fault(at, format!("`{word}` is not a number")))?
        } else if is_name_letter(first) {
            let name = rest
                .split(|letter| !is_name_letter(letter))
                .next()
                .unwrap_or(rest);
            let keyword = KEYWORDS.into_iter().find(|keyword| *keyword == name);
            (keyword.map_or(Token::Name(name), Token::Sign), name.len())
        } else if first == '"' || first == '\'' {
            let Some((word, after)) = unquote(rest) else {
                return fault(at, "this quote is never closed");
            };
            (Token::Text(word), rest.len() - after.len())
        } else if let Some((sign, word)) = FOREIGN.iter().find(|(sign, _)| rest.starts_with(sign)) {
            return fault(at, format!("unexpected `{sign}`; write `{word}`"));
        } else if let Some(sign) = SIGNS.into_iter().find(|sign| rest.starts_with(sign)) {
            (Token::Sign(sign), sign.len())
        } else {
            let advice = match first {
                '=' => "; compare with `==`",
                '!' => "; write `not`",
                '?' => "; write `a if test else b`",
                _ => "",
            };
            return fault(at, format!("unexpected `{first}`{advice}"));
        };
        all.push((at, token));
        rest = rest[length..].trim_start();
    }
    all.push((text.len(), Token::End));
    Ok(all)
}

/// The number that the text starts with and its length, or else the word that is no number.
fn number(text: &str) -> Result<(Token<'static>, usize), &str> {
    let radix = match text.get(..2) {
        Some("0x" | "0X") => 16,
        Some("0o" | "0O") => 8,
        Some("0b" | "0B") => 2,
        _ => 10,
    };
    let ends = |&(at, letter): &(usize, char)| {
        let in_exponent = "+-".contains(letter) && text[..at].ends_with(['e', 'E']) && radix == 10;
        !(is_name_letter(letter) || letter == '.' || in_exponent)
    };
    let length = text
        .char_indices()
        .find(ends)
        .map_or(text.len(), |(at, _)| at);
    let digits = text[..length].replace('_', "");
    let int = i128::from_str_radix(&digits[if radix == 10 { 0 } else { 2 }..], radix);
    let scalar = int
        .map(Scalar::Int)
        .or_else(|_| digits.parse().map(Scalar::Float));
    scalar
        .map(|scalar| (Token::Number(scalar), length))
        .map_err(|_| &text[..length])
}

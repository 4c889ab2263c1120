//! Tables of workloads, as a spreadsheet saves them.

use std::collections::BTreeMap;

use kerntune_space::Workload;

use super::{Entry, Rules};
use crate::error::{At, Error, Result};
use crate::output;
use crate::text::{MOST_TITLE_ROWS, SEPARATORS, rows};

/// The columns of XNNPACK's depthwise benchmark, and a batch.
const XNNPACK: [&str; 10] = ["n", "h", "w", "kh", "kw", "ph", "pw", "s", "d", "g"];
/// What ONNX and PyTorch call some of the keys.
const ALIASES: [(&str, &str); 11] = [
    ("op", "rule"),
    ("operator", "rule"),
    ("input_shape", "shape"),
    ("kernel_size", "kernel"),
    ("kernel_shape", "kernel"),
    ("strides", "stride"),
    ("dilations", "dilation"),
    ("pads", "pad"),
    ("padding", "pad"),
    ("ceil_mode", "ceil"),
    ("axis", "axes"),
];

/// A table's text, and the headings found in it.
pub(super) struct Table<'a> {
    text: &'a str,
    separator: u8,
    heading_line: u64,
    headings: Vec<String>,
}

impl<'a> Table<'a> {
    /// Looks for the row of headings, under each separator in turn.
    pub(super) fn find(text: &'a str) -> Option<Self> {
        SEPARATORS.iter().find_map(|&separator| {
            rows(text, separator)
                .take(MOST_TITLE_ROWS)
                .find_map(|(heading_line, cells)| {
                    let headings: Vec<String> = cells.iter().map(|cell| heading(cell)).collect();
                    let has = |name: &str| headings.iter().any(|heading| heading == name);
                    // Words of a title can be taken for headings, unless they are XNNPACK's.
                    let by_name =
                        separator != b' ' && (has("shape") || has("workload") || has("rule"));
                    let alone = headings.len() == 1 && !has("workload");
                    ((by_name && !alone) || (has("kh") && has("kw"))).then_some(Self {
                        text,
                        separator,
                        heading_line,
                        headings,
                    })
                })
        })
    }

    /// The workload of each row. `rule` serves the rows that name none.
    pub(super) fn read(&self, name: &str, rule: Option<&str>, rules: Rules) -> Result<Vec<Entry>> {
        let used = self
            .used_columns(name, rules)
            .at(format_args!("{name}: line {}", self.heading_line))?;
        let mut entries = Vec::new();
        for (line, cells) in
            rows(self.text, self.separator).filter(|(line, _)| *line > self.heading_line)
        {
            let is_heading = cells
                .iter()
                .map(|cell| heading(cell))
                .eq(self.headings.iter().cloned());
            if !is_heading && !cells.first().is_some_and(|cell| is_comment(cell)) {
                entries.extend(
                    self.entry(&cells, &used, rule, rules)
                        .at(format_args!("{name}: line {line}"))?,
                );
            }
        }
        Ok(entries)
    }

    fn has(&self, name: &str) -> bool {
        self.headings.iter().any(|heading| heading == name)
    }

    /// Which columns count. The others hold names and notes, unless they look like a mistyped key.
    fn used_columns(&self, name: &str, rules: Rules) -> Result<Vec<bool>> {
        let mut known = vec!["count", "workload"];
        if !self.has("workload") {
            known.extend(Workload::builtin_keys().chain(["rule"]));
            known.extend(XNNPACK.iter().filter(|_| self.has("kh")));
        }
        let users_own = !self.has("workload")
            && match rules {
                Rules::BuiltIn => false,
                Rules::In(_) => !self.has("shape") && !self.has("kh"),
                Rules::Any => true,
            };
        let mut ignored = Vec::new();
        let mut used = Vec::new();
        for (at, heading) in self.headings.iter().enumerate() {
            let is_used = known.contains(&heading.as_str()) || (users_own && !heading.is_empty());
            if is_used && self.headings[..at].contains(heading) {
                return Err(Error::new(format_args!(
                    "two columns are named `{heading}`"
                )));
            }
            if !is_used && !heading.is_empty() && !self.has("workload") {
                if let Some(key) = known.iter().find(|key| is_slip(heading, key)) {
                    return Err(Error::new(format_args!(
                        "unknown column `{heading}`; did you mean `{key}`?"
                    )));
                }
                ignored.push(format!("`{}`", heading.escape_debug()));
            }
            used.push(is_used);
        }
        if !ignored.is_empty() {
            output::warn(format_args!(
                "{name}: ignored the columns that name no key: {}",
                ignored.join(", ")
            ));
        }
        Ok(used)
    }

    fn entry(
        &self,
        cells: &[String],
        used: &[bool],
        rule: Option<&str>,
        rules: Rules,
    ) -> Result<Option<Entry>> {
        if cells.len() > self.headings.len() {
            let (cells, headings) = (cells.len(), self.headings.len());
            return Err(Error::new(format_args!(
                "{cells} cells under {headings} headings; quote a value that holds the separator"
            )));
        }
        let mut values: BTreeMap<&str, String> = (self.headings.iter().zip(cells).zip(used))
            .filter(|((_, cell), used)| **used && !cell.is_empty())
            .map(|((heading, cell), _)| (heading.as_str(), plain(cell).to_owned()))
            .collect();
        if values.is_empty() {
            return Ok(None);
        }
        let count = whole_number(&mut values, "count", Some(1))?;
        let line = match values.remove("workload") {
            Some(line) => line,
            None => self.line(values, rule)?,
        };
        let workload = rules.parse(&line)?;
        Ok((count > 0).then_some(Entry { workload, count }))
    }

    fn line(&self, mut values: BTreeMap<&str, String>, rule: Option<&str>) -> Result<String> {
        let rule = values.remove("rule").or(rule
            .or(self.has("kh").then_some("depthwise_conv"))
            .map(String::from));
        let mut line = rule.ok_or_else(|| {
            Error::new("the row names no rule; fill in a `rule` column, or give --rule")
        })?;
        if self.has("kh") {
            line += &xnnpack_keys(&mut values)?;
        }
        let is_window = values.contains_key("kernel") || values.contains_key("out");
        for (key, value) in values {
            if key == "shape" && !is_window && has_thousands(&value, ',') {
                return Err(Error::new(format_args!(
                    "the shape `{value}` may be one number or several; put x between extents"
                )));
            }
            // Where commas don't separate cells, they may be decimal marks. Other keys are lists or whole numbers.
            let value = if key == "add" && self.separator != b',' {
                value.replace(',', ".")
            } else {
                value
            };
            line += &format!(" {key}={value}");
        }
        Ok(line)
    }
}

fn heading(cell: &str) -> String {
    let name = cell
        .trim_matches(['#', '"', ' '])
        .to_lowercase()
        .replace([' ', '-'], "_");
    ALIASES
        .iter()
        .find(|(alias, _)| *alias == name)
        .map_or(name, |(_, key)| (*key).to_owned())
}

/// A spreadsheet's errors, such as `#N/A`, start like a comment.
fn is_comment(cell: &str) -> bool {
    cell.strip_prefix('#')
        .is_some_and(|rest| !rest.starts_with(|c: char| c.is_uppercase() || c == '#'))
}

fn is_slip(heading: &str, key: &str) -> bool {
    let is_part = key != "out"
        && heading
            .strip_prefix(key)
            .is_some_and(|rest| rest.len() <= 2);
    key.len() >= 3 && (is_part || strsim::damerau_levenshtein(heading, key) <= key.len() / 4)
}

/// A value without the brackets of a Python list, or the `.0` of a column of floats.
fn plain(cell: &str) -> &str {
    let cell = cell.trim_matches(['[', ']', '(', ')', '"']);
    match cell.split_once('.') {
        Some((whole, zeros)) if whole.parse::<i64>().is_ok() && matches!(zeros, "0" | "00") => {
            whole
        }
        _ => cell,
    }
}

fn has_thousands(value: &str, mark: char) -> bool {
    let (first, rest) = value.split_once(mark).unwrap_or_default();
    (1..=3).contains(&first.len())
        && rest
            .split(mark)
            .all(|group| group.len() == 3 && group.parse::<u16>().is_ok())
}

fn whole_number(
    values: &mut BTreeMap<&str, String>,
    column: &str,
    default: Option<u32>,
) -> Result<u32> {
    let name = column.to_uppercase();
    match values.remove(column) {
        Some(text) => {
            // `1.024` can only be a thousand and more, but `1.000` may be one.
            let is_grouping = |&mark: &char| {
                has_thousands(&text, mark) && (mark.is_whitespace() || !text.ends_with("000"))
            };
            let mark = [',', '.', ' ', '\u{a0}', '\u{202f}']
                .into_iter()
                .find(is_grouping);
            let digits = text.replace(|c| Some(c) == mark, "");
            digits.parse().map_err(|_| {
                Error::new(format_args!("{name} is `{text}`, not a plain whole number"))
            })
        }
        None => default.ok_or_else(|| Error::new(format_args!("the row has no {name}"))),
    }
}

/// XNNPACK gives each axis's total padding, of which the end gets the odd element.
fn xnnpack_keys(values: &mut BTreeMap<&str, String>) -> Result<String> {
    let channels_first = values
        .get("layout")
        .is_some_and(|layout| layout.eq_ignore_ascii_case("nchw"));
    let mut take = |column, default| whole_number(values, column, default);
    let (n, h, w, g) = (
        take("n", Some(1))?,
        take("h", None)?,
        take("w", None)?,
        take("g", None)?,
    );
    let shape = if channels_first {
        format!("{n}x{g}x{h}x{w}")
    } else {
        format!("{n}x{h}x{w}x{g}")
    };
    let (kh, kw, ph, pw) = (
        take("kh", None)?,
        take("kw", None)?,
        take("ph", Some(0))?,
        take("pw", Some(0))?,
    );
    let pad = format!(
        "{},{},{},{}",
        ph / 2,
        pw / 2,
        ph.div_ceil(2),
        pw.div_ceil(2)
    );
    let (stride, dilation) = (take("s", Some(1))?, take("d", Some(1))?);
    Ok(format!(
        " shape={shape} kernel={kh}x{kw} pad={pad} stride={stride} dilation={dilation}"
    ))
}

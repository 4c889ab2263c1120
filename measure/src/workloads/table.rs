//! Tables of workloads, as a spreadsheet saves them.

use std::collections::BTreeSet;

use kerntune_space::internal::is_builtin_rule;
use kerntune_tuner::internal::{SheetRow, is_among, is_error, rows};

use super::columns::{Column, columns};
use super::entry::Entry;
use super::error::LineFault;
use super::line::{Values, with_values};
use super::rules::Rules;
use super::{cells, headings, xnnpack};

/// A line's number, and what is wrong there.
type Refusal = (u64, LineFault);

pub(super) struct Table {
    separator: u8,
    heading_line: u64,
    columns: Vec<Column>,
    rows: Vec<SheetRow>,
    /// For each column, whether it has a whole number, and whether every cell is one plain word.
    traits: Vec<(bool, bool)>,
    /// Whether every row starts with `#`.
    all_are_marked: bool,
}

impl Table {
    /// `is_table` says that the text can be nothing else, whatever its headings.
    pub(super) fn find(text: &str, is_table: bool) -> Option<Self> {
        let (separator, headings) = headings::find(text, is_table)?;
        let is_repeat = |row: &SheetRow| {
            let mut pairs = row.cells.iter().zip(&headings.cells);
            row.cells.len() == headings.cells.len() && pairs.all(|(a, b)| a.eq_ignore_ascii_case(b))
        };
        let is_total =
            |row: &SheetRow| row.is_total() && row.cells.concat().to_lowercase().contains("total");
        let rows: Vec<_> = rows(text, separator)
            .filter(|row| row.line > headings.line && !is_repeat(row) && !is_total(row))
            .collect();
        let traits = (0..headings.cells.len()).map(|column| {
            let all = || rows.iter().map(|row| row.cell(column));
            let is_word = |cell: &str| !cell.contains([' ', '\t', '\n', '#', '=']);
            (all().any(cells::is_surely_whole), all().all(is_word))
        });
        Some(Self {
            separator,
            heading_line: headings.line,
            columns: columns(&headings.cells),
            traits: traits.collect(),
            all_are_marked: rows.iter().all(|row| row.cell(0).starts_with('#')),
            rows,
        })
    }

    /// The workload of each row, and the columns that were ignored. `rule` serves rows that name none.
    pub(super) fn read(
        &self,
        rule: Option<&str>,
        rules: Rules,
    ) -> Result<(Vec<Entry>, Vec<&str>), Refusal> {
        let at_headings = |cause: String| (self.heading_line, cause.into());
        let mut seen = BTreeSet::new();
        if let Some(key) = self.keys().find(|key| !seen.insert(*key)) {
            return Err(at_headings(format!("two columns are named `{key}`")));
        }
        let (mut entries, mut ignored) = (Vec::new(), BTreeSet::new());
        for row in &self.rows {
            let mut unused = Vec::new();
            let entry = self.entry(row, rule, rules, &mut unused);
            if self
                .is_comment(row, matches!(entry, Ok(Some(_))))
                .map_err(|cause| (row.line, cause.into()))?
            {
                continue;
            }
            for column in unused.into_iter().filter(|&column| ignored.insert(column)) {
                // Beside whole lines stand results, and knobs such as `block_c`.
                if !self.has("workload") {
                    self.columns[column].check_harmless().map_err(at_headings)?;
                }
            }
            entries.extend(entry.map_err(|fault| (row.line, fault))?);
        }
        let is_our_output = self.columns.iter().any(|column| column.name == "schedule");
        let names = ignored
            .into_iter()
            .map(|column| self.columns[column].name.as_str());
        Ok((
            entries,
            names
                .filter(|name| !name.is_empty() && !is_our_output)
                .collect(),
        ))
    }

    fn keys(&self) -> impl Iterator<Item = &'static str> {
        self.columns.iter().filter_map(|column| column.key)
    }

    fn has(&self, key: &str) -> bool {
        self.keys().any(|own| own == key)
    }

    /// Whether its columns can only be the keys of a user's rule.
    fn is_users(&self) -> bool {
        !self.keys().any(|key| is_among(key, "shape workload kh"))
    }

    /// Under a key, `#` takes a row out. Under names, `#1` is a name, and `#stem` may be either.
    fn is_comment(&self, row: &SheetRow, is_workload: bool) -> Result<bool, String> {
        let first = row.cell(0);
        let Some(rest) = first.strip_prefix('#').filter(|_| !is_error(first)) else {
            return Ok(false);
        };
        let is_key =
            self.columns[0].key.is_some() || !self.columns[0].is_label() && self.is_users();
        let is_numbered = rest
            .trim_start()
            .starts_with(|next: char| next.is_ascii_digit());
        match () {
            () if is_key || row.cells.len() == 1 => Ok(true),
            () if is_numbered && (is_workload || !rest.starts_with(' ')) => Ok(false),
            () if !is_workload => Ok(true),
            () if self.all_are_marked => Ok(false),
            () => Err(format!(
                "`{first}` may start a comment or name a row; remove the # or the row"
            )),
        }
    }

    fn entry(
        &self,
        row: &SheetRow,
        rule: Option<&str>,
        rules: Rules,
        unused: &mut Vec<usize>,
    ) -> Result<Option<Entry>, LineFault> {
        let (found, expected) = (row.cells.len(), self.columns.len());
        if found > expected {
            let advice = "quote a value that holds the separator";
            return Err(format!("{found} cells under {expected} headings; {advice}").into());
        }
        let cell = |key| {
            let column = self
                .columns
                .iter()
                .position(|column| column.key == Some(key));
            column
                .map(|column| row.cell(column))
                .filter(|cell| !cell.is_empty())
        };
        // A row with a name alone heads a section.
        let mut filled = self
            .columns
            .iter()
            .zip(&row.cells)
            .filter(|(_, cell)| !cell.is_empty());
        if filled.all(|(column, _)| column.is_label() || column.key.is_none() && !self.is_users()) {
            return Ok(None);
        }
        let default = rule.or(self.has("kh").then_some("depthwise_conv"));
        let start = match (cell("workload"), cell("rule"), default) {
            (Some(line), ..) if line.contains('=') => line,
            // A `workload` column may also hold just a rule, or a name.
            (_, Some(rule), _) => rule,
            (Some(rule), None, _) if is_builtin_rule(rule) => rule,
            (.., Some(rule)) | (Some(rule), ..) => rule,
            _ => {
                return Err(
                    "the row names no rule; fill in a `rule` column, or give --rule"
                        .to_owned()
                        .into(),
                );
            }
        };
        let name = start.split_whitespace().next().unwrap_or_default();
        if let Some(other) =
            cell("rule").filter(|other| *other != start && !other.eq_ignore_ascii_case(name))
        {
            return Err(format!(
                "the workload's rule is `{name}`, but the `rule` column says `{other}`"
            )
            .into());
        }
        let mut line = start.to_owned();
        let mut values = match is_builtin_rule(name) || start.contains('=') {
            true => self.builtin_values(row, name, unused)?,
            false => self.users_values(row, unused)?,
        };
        if self.has("kh") && is_builtin_rule(name) {
            line += &xnnpack::keys(&mut values)?;
        }
        let workload = with_values(&line, values, rules)?;
        let count = cell("count").map_or(Ok(1), |count| cells::whole_number("count", count))?;
        Ok((count > 0).then_some(Entry { workload, count }))
    }

    /// The cells that may hold a key's value, each with the number of its column.
    fn cells<'a>(
        &'a self,
        row: &'a SheetRow,
    ) -> impl Iterator<Item = (usize, &'a Column, &'a str)> {
        let all = self.columns.iter().zip(&row.cells).enumerate();
        all.map(|(place, (column, cell))| (place, column, cell.as_str()))
            .filter(|(_, column, cell)| {
                !cell.is_empty() && !matches!(column.key, Some("rule" | "workload" | "count"))
            })
    }

    fn builtin_values<'a>(
        &'a self,
        row: &'a SheetRow,
        rule: &str,
        unused: &mut Vec<usize>,
    ) -> Result<Values<'a>, String> {
        let mut values = Values::new();
        let is_product = self.is_users() && rule.eq_ignore_ascii_case("nn:matmul");
        for (place, column, cell) in self.cells(row) {
            let name = &column.name;
            let implied =
                cells::key_by_value(cell).filter(|key| !self.has(key) && !column.is_label());
            match (column.key, implied) {
                (None, _) if is_product && is_among(name, "m k") => {
                    values.insert(name, cells::whole_number(name, cell)?.to_string());
                }
                (Some("n"), _) if is_product => {
                    values.insert("n", cells::whole_number(name, cell)?.to_string());
                }
                (None, Some(key)) if !is_among(name, "type format") => {
                    return Err(format!(
                        "the column `{name}` holds `{cell}`; name it `{key}`, or remove it"
                    ));
                }
                (Some(key), _) | (None, Some(key)) => {
                    values.insert(key, cells::builtin_value(key, cell, self.separator));
                }
                (None, None)
                    if is_builtin_rule(cell)
                        && !cell.eq_ignore_ascii_case(rule)
                        && !self.has("rule") =>
                {
                    return Err(format!(
                        "the column `{name}` holds `{cell}`; name it `rule`, or remove it"
                    ));
                }
                (None, None) => unused.push(place),
            }
        }
        if let (Some(m), Some(k)) = (values.remove("m"), values.remove("k")) {
            values.insert("shape", format!("{m}x{k}"));
        }
        Ok(values)
    }

    /// Every column is a key of a user's rule, but for notes, and names that a line can't hold.
    fn users_values<'a>(
        &'a self,
        row: &'a SheetRow,
        unused: &mut Vec<usize>,
    ) -> Result<Values<'a>, String> {
        let mut values = Values::new();
        for (place, column, cell) in self.cells(row) {
            let (name, (is_whole, is_words)) = (column.name.as_str(), self.traits[place]);
            if column.is_note() || column.is_label() && !is_words {
                unused.push(place);
            } else if is_error(cell) || is_among(cell, "- n/a N/A NA NaN nan") {
                return Err(format!("`{name}` is `{cell}`"));
            } else if values
                .insert(name, cells::users_value(cell, self.separator, is_whole)?)
                .is_some()
            {
                return Err(format!("two columns are named `{name}`"));
            }
        }
        Ok(values)
    }
}

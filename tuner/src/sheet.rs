//! Tables as spreadsheets save them.

/// What may stand between cells. One that is rare within a cell comes before one that is common.
pub const SEPARATORS: &[u8] = b"\t;,| ";
/// How many rows of titles and notes may come before the headings.
const MOST_TITLE_ROWS: usize = 100;
/// The most cells in a row of headings.
const MOST_COLUMNS: usize = 4096;

/// A row that has something in it.
#[derive(Clone, Debug)]
pub struct SheetRow {
    /// Where it starts, from 1.
    pub line: u64,
    /// Trimmed, and less the empty ones at the end.
    pub cells: Vec<String>,
}

impl SheetRow {
    /// The cell of a column, which is empty past the row's end.
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    /// Whether it sums up the rows above it, by its first cell.
    pub fn is_total(&self) -> bool {
        let first = self.cells.iter().find(|cell| !cell.is_empty());
        let words = first.map(|cell| words(cell)).unwrap_or_default();
        let totals = ["total", "totals", "subtotal", "grand", "sum", "average"];
        !words.is_empty() && words.iter().all(|word| totals.contains(&&**word))
    }
}

/// The rows of a text from `read_text`.
pub fn rows(text: &str, separator: u8) -> impl Iterator<Item = SheetRow> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // The text is valid and in memory, so no record can fail.
    let all = reader.into_records().map_while(Result::ok);
    all.filter_map(move |record| {
        let start = record.position()?;
        let blank_lines = text[start.byte() as usize..]
            .bytes()
            .take_while(|&byte| byte == b'\n')
            .count();
        let mut cells: Vec<String> = record.iter().map(|cell| unquoted(cell).into()).collect();
        cells.retain(|cell| separator != b' ' || !cell.is_empty());
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let line = start.line() + blank_lines as u64;
        // A table that was copied from Markdown may have its fence around it.
        let is_fence = matches!(&cells[..], [cell] if cell.starts_with("```"));
        (!cells.is_empty() && !is_fence).then_some(SheetRow { line, cells })
    })
}

/// The rows among which the headings are.
pub fn first_rows(text: &str, separator: u8) -> impl Iterator<Item = SheetRow> {
    let first = rows(text, separator).take(MOST_TITLE_ROWS);
    first.filter(|row| row.cells.len() <= MOST_COLUMNS)
}

/// Quotes that follow a space are still in the cell.
fn unquoted(cell: &str) -> &str {
    let cell = cell.trim();
    let inner = cell
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    inner.map_or(cell, str::trim)
}

/// The words of a heading in lower case: `TotalDuration (ms)` has `total`, `duration` and `ms`.
pub fn words(heading: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in heading.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let words = spaced.split(|letter: char| !letter.is_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .map(str::to_lowercase)
        .collect()
}

/// What a spreadsheet leaves of a formula that failed, such as `#DIV/0!`, or of a narrow column.
pub fn is_error(cell: &str) -> bool {
    let is_code = cell.ends_with(['!', '?']) && !cell.contains(' ');
    let is_too_narrow = cell.len() > 2 && cell.bytes().all(|byte| byte == b'#');
    cell == "#N/A" || cell.starts_with('#') && (is_code || is_too_narrow)
}

/// Whether a word is one of a list that has spaces between its words.
pub fn is_among(word: &str, list: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

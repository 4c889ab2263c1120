//! The numbers of a column, whichever mark stands for the decimal point.

use kerntune_space::internal::has_thousands;

/// Marks that only ever group thousands.
const SPACES: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Notation {
    /// `1,234.5`
    Point,
    /// `1.234,5`
    Comma,
}

impl Notation {
    /// The cell as Rust writes numbers, if it is one.
    pub(super) fn plain(self, cell: &str) -> Option<String> {
        let (decimal, thousands) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        let unsigned = cell.trim_start_matches(['-', '−', '+']);
        let sign = if cell.starts_with(['-', '−']) {
            "-"
        } else {
            ""
        };
        let (whole, fraction) = unsigned.split_at(unsigned.find(decimal).unwrap_or(unsigned.len()));
        let mut marks = SPACES.into_iter().chain([thousands]);
        let mark = marks.find(|&mark| has_thousands(whole, mark));
        let whole = whole.replace(|letter| Some(letter) == mark, "");
        let plain = format!("{sign}{whole}{}", fraction.replacen(decimal, ".", 1));
        let is_number = !whole.contains(thousands) && plain.parse().is_ok_and(f64::is_finite);
        is_number.then_some(plain)
    }

    pub(super) fn number(self, cell: &str) -> Option<f64> {
        self.plain(cell)?.parse().ok()
    }

    /// The notation of a cell that is a number in just one.
    pub(super) fn only_one_of(cell: &str) -> Option<Self> {
        match (Self::Point.plain(cell), Self::Comma.plain(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    /// The notation of a column, or else the place of a cell that could be read in two ways.
    pub(super) fn of(cells: &[&str], separator: u8) -> Result<Self, usize> {
        if let Some(notation) = cells.iter().find_map(|cell| Self::only_one_of(cell)) {
            return Ok(notation);
        }
        let mut doubtful = None;
        let mut has_others = false;
        for (place, cell) in cells.iter().enumerate() {
            match (Self::Point.number(cell), Self::Comma.number(cell)) {
                (Some(one), Some(other)) if one != other => doubtful = doubtful.or(Some(place)),
                (one, _) => has_others |= one.is_some_and(|number| number != 0.0),
            }
        }
        match doubtful {
            Some(place) if separator == b';' || separator != b',' && cells[place].contains(',') => {
                // Where every number is in doubt, both readings give the same ratios.
                match (has_others, cells[place].contains(',')) {
                    (true, _) => Err(place),
                    (false, true) => Ok(Self::Comma),
                    (false, false) => Ok(Self::Point),
                }
            }
            _ => Ok(Self::Point),
        }
    }
}

pub(super) fn is_number(cell: &str) -> bool {
    Notation::Point.plain(cell).is_some() || Notation::Comma.plain(cell).is_some()
}

/// Whether it was meant as a number, as `3 ms` and `<0.1` are.
pub(super) fn starts_as_number(cell: &str) -> bool {
    cell.trim_start_matches(|letter: char| !letter.is_alphanumeric())
        .starts_with(|first: char| first.is_ascii_digit())
}

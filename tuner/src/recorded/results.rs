//! What the reader of each format gives.

use kerntune_space::{Schedule, Value};

use super::error::Fault;

/// Each schedule with its figure, in whatever unit the file has. A failure has none.
pub(super) struct Results {
    pub(super) rows: Vec<(Schedule, Option<f64>)>,
    /// Whether more is better, as of GFLOP/s.
    pub(super) is_rate: bool,
}

/// Makes schedules that share the names of their knobs.
pub(super) struct KnobNames(Schedule);

impl KnobNames {
    /// What can't be in a knob's name becomes `_`.
    pub(super) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<Self, Fault> {
        let mut blank = Schedule::default();
        for heading in headings {
            let mut name = heading.replace(|letter: char| !letter.is_alphanumeric(), "_");
            if name.starts_with(|first: char| first.is_ascii_digit()) {
                name.insert(0, '_');
            }
            if blank.get(&name).is_some() {
                return Err(Fault::SameName(name));
            }
            blank = blank.with(&name, 0);
        }
        Ok(Self(blank))
    }

    pub(super) fn schedule(&self, values: impl IntoIterator<Item = Value>) -> Schedule {
        let pairs = self.0.iter().zip(values);
        pairs.fold(self.0.clone(), |schedule, ((name, _), value)| {
            schedule.with(name, value)
        })
    }
}

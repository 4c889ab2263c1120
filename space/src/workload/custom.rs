//! The canonical form of a user's own keys.

use super::error::WorkloadError;
use super::keys::{Canonical, Role};
use super::line::{self, SplitLine};

/// Sorts the keys, and tells numbers from words.
pub(super) fn canonical(line: &SplitLine) -> Result<Canonical, WorkloadError> {
    let mut pairs = line.pairs.clone();
    pairs.sort();
    let mut canonical = Canonical::default();
    for (key, mut value) in pairs {
        let mut role = Role::Size;
        if let Some(extents) = extents(&value) {
            if let Some((low, high)) = extents.iter().find(|(low, high)| low > high) {
                return Err(WorkloadError::Value {
                    key,
                    value,
                    cause: format!("the range {low}..{high} is empty"),
                });
            }
            value = line::extents_text(&extents);
            let middles = extents
                .iter()
                .map(|&(low, high)| (low as f64 * high as f64).sqrt());
            // Zero has no logarithm; it counts as half of one.
            canonical
                .position
                .extend(middles.map(|middle| middle.max(0.5).ln()));
            canonical.extents.extend(extents);
        } else if let Some(number) = value
            .parse::<f64>()
            .ok()
            .filter(|number| number.is_normal() && *number > 0.0)
        {
            canonical.position.push(number.ln());
        } else {
            role = Role::Kind;
        }
        canonical.params.push((key, value, role));
    }
    Ok(canonical)
}

/// Whole numbers and ranges, where writing them back changes nothing that a program would notice.
pub(super) fn extents(value: &str) -> Option<Vec<(u64, u64)>> {
    line::extents(value).filter(|extents| line::extents_text(extents).eq_ignore_ascii_case(value))
}

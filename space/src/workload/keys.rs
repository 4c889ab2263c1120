//! Reads the values of a built-in rule's keys, and writes each back in its canonical form.

use super::error::WorkloadError;
use super::line::{self, join};
use crate::Dtype;
use crate::hint::hint;

/// The most elements in one tensor, far enough below `isize::MAX` that no offset overflows.
const MAX_ELEMENTS: usize = if usize::BITS < 64 {
    isize::MAX as usize / 8
} else {
    usize::MAX >> 12
};
/// The largest kernel, stride, padding or other count that is not an extent of `shape`.
const MAX_COUNT: usize = i32::MAX as usize;

/// How a key bears on the choice of a schedule.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    /// Schedules are never lent across different values.
    Kind,
    /// Numbers, whose ratios say how far apart two workloads are.
    Size,
    /// Changes no loop.
    Neutral,
}

/// What reading a workload's keys found out about it.
#[derive(Default)]
pub(super) struct Canonical {
    /// The keys that differ from their defaults, in the order of reading.
    pub(super) params: Vec<(String, String, Role)>,
    /// Weighted logarithms of the numeric keys, defaults included.
    pub(super) position: Vec<f64>,
    pub(super) extents: Vec<(u64, u64)>,
}

impl Canonical {
    pub(super) fn is_range(&self) -> bool {
        self.extents.iter().any(|(low, high)| low != high)
    }
}

/// Which end of its ranges a workload is read at.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum End {
    Low,
    High,
}

/// The keys of one line. The order in which a rule reads them is their canonical order.
pub(crate) struct Keys<'a> {
    line: &'a line::SplitLine,
    end: End,
    pub(super) canonical: Canonical,
}

impl<'a> Keys<'a> {
    pub(super) fn new(line: &'a line::SplitLine, end: End) -> Self {
        Self {
            line,
            end,
            canonical: Canonical::default(),
        }
    }

    pub(crate) fn text(&self, key: &str) -> Option<&'a str> {
        let pair = self.line.pairs.iter().find(|(name, _)| name == key);
        pair.map(|(_, value)| value.as_str())
    }

    pub(crate) fn refuse(&self, key: &str, cause: impl Into<String>) -> WorkloadError {
        let value = self.text(key).unwrap_or_default().to_owned();
        WorkloadError::Value {
            key: key.to_owned(),
            value,
            cause: cause.into(),
        }
    }

    fn required(&self, key: &str) -> Result<&'a str, WorkloadError> {
        self.text(key).ok_or_else(|| {
            WorkloadError::invalid(format!("`{}` needs the key `{key}`", self.line.rule))
        })
    }

    pub(crate) fn keep(&mut self, key: &str, value: String, role: Role) {
        self.canonical.params.push((key.to_owned(), value, role));
    }

    /// Makes a key that was kept a [`Role::Kind`], as its value leads to other knobs.
    pub(crate) fn set_apart(&mut self, key: &str) {
        let params = self.canonical.params.iter_mut();
        params
            .filter(|(name, ..)| name == key)
            .for_each(|(.., role)| *role = Role::Kind);
    }

    /// Puts the key that was kept last right after `earlier`, in the canonical line.
    pub(crate) fn move_after(&mut self, earlier: &str) {
        let params = &mut self.canonical.params;
        if let Some(at) = params.iter().position(|(name, ..)| name == earlier) {
            params[at + 1..].rotate_right(1);
        }
    }

    fn place(&mut self, numbers: impl IntoIterator<Item = f64>, weight: f64) {
        self.canonical
            .position
            .extend(numbers.into_iter().map(|number| number.ln() * weight));
    }

    /// One of `choices`, of which the first is the default.
    pub(crate) fn choice<T: Copy + ToString>(
        &mut self,
        key: &str,
        choices: &[T],
        role: Role,
    ) -> Result<T, WorkloadError> {
        let Some(text) = self.text(key).map(str::to_ascii_lowercase) else {
            return Ok(choices[0]);
        };
        let names: Vec<String> = choices.iter().map(T::to_string).collect();
        let index = names.iter().position(|name| *name == text).ok_or_else(|| {
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            self.refuse(
                key,
                if names.len() > 2 {
                    format!("expected one of {}", names.join(", "))
                } else {
                    hint(&text, &names)
                },
            )
        })?;
        if index > 0 {
            self.keep(key, text, role);
        }
        Ok(choices[index])
    }

    pub(crate) fn dtype(&mut self) -> Result<Dtype, WorkloadError> {
        self.choice(
            "dtype",
            &[Dtype::F32, Dtype::F16, Dtype::Bf16, Dtype::I8, Dtype::U8],
            Role::Kind,
        )
    }

    pub(crate) fn shape(&mut self) -> Result<Vec<usize>, WorkloadError> {
        // A window's input has several extents, so there `1,128,128,256` is no number.
        let is_window = self.text("kernel").or(self.text("out")).is_some();
        let text = &*line::ungrouped(self.required("shape")?, is_window)
            .map_err(|cause| self.refuse("shape", cause))?;
        let too_large = || {
            self.refuse(
                "shape",
                format!("too large: the limit is {MAX_ELEMENTS} elements"),
            )
        };
        let overflows =
            |item: &str| item.len() > 19 && item.bytes().all(|byte| byte.is_ascii_digit());
        let extents = line::extents(text).ok_or_else(|| {
            match text.split(['x', 'X', '.', ',']).any(overflows) {
                true => too_large(),
                false => self.refuse(
                    "shape",
                    "expected whole numbers or ranges, as in 1x56x56x32 or 533..640x1024",
                ),
            }
        })?;
        if extents.iter().any(|&(low, _)| low == 0) {
            return Err(self.refuse("shape", "an extent can't be zero"));
        }
        if let Some((low, high)) = extents.iter().find(|(low, high)| low > high) {
            return Err(self.refuse("shape", format!("the range {low}..{high} is empty")));
        }
        let ends = extents
            .iter()
            .map(|&(low, high)| if self.end == End::Low { low } else { high });
        let shape: Vec<usize> = ends
            .map(|extent| usize::try_from(extent).unwrap_or(usize::MAX))
            .collect();
        check_size("", &shape).map_err(|_| too_large())?;
        self.keep("shape", line::extents_text(&extents), Role::Size);
        self.place(
            extents
                .iter()
                .map(|&(low, high)| (low as f64 * high as f64).sqrt()),
            1.0,
        );
        self.canonical.extents = extents;
        Ok(shape)
    }

    /// Whether the shape, once it is read, has a range among its extents.
    pub(crate) fn is_range(&self) -> bool {
        self.canonical.is_range()
    }

    /// Whether this axis of the shape is a range.
    pub(crate) fn has_range_at(&self, axis: usize) -> bool {
        (self.canonical.extents.get(axis)).is_some_and(|(low, high)| low != high)
    }

    /// One finite number that changes no loop.
    pub(crate) fn neutral_number(&mut self, key: &str, default: f32) -> Result<f32, WorkloadError> {
        let number = match self.decimals(key)?.as_deref() {
            None => default,
            Some(&[number]) if number.is_finite() => number,
            Some(_) => return Err(self.refuse(key, "expected one finite number")),
        };
        if number != default {
            self.keep(key, number.to_string(), Role::Neutral);
        }
        Ok(number)
    }

    /// A list of whole numbers from `least` up.
    pub(crate) fn counts(
        &self,
        key: &str,
        least: usize,
    ) -> Result<Option<Vec<usize>>, WorkloadError> {
        let count = |item: &str| match item.parse::<i128>() {
            Ok(count) if count > MAX_COUNT as i128 => {
                Err(format!("too large: the limit is {MAX_COUNT}"))
            }
            Ok(count) if count >= least as i128 => Ok(count as usize),
            Ok(0) => Err("it can't be zero".to_owned()),
            Ok(_) => Err("it can't be negative".to_owned()),
            Err(_) => Err(format!("`{item}` is not a whole number")),
        };
        let counts = self.text(key).map(|text| {
            line::items(&line::ungrouped(text, true)?)
                .map(count)
                .collect()
        });
        counts
            .transpose()
            .map_err(|cause: String| self.refuse(key, cause))
    }

    /// One positive number for all `axes`, or one for each. Without a default the key is required.
    pub(crate) fn per_axis(
        &mut self,
        key: &str,
        axes: usize,
        default: Option<usize>,
        weight: f64,
    ) -> Result<Vec<usize>, WorkloadError> {
        if default.is_none() {
            self.required(key)?;
        }
        let mut counts = self
            .counts(key, 1)?
            .unwrap_or_else(|| default.into_iter().collect());
        if counts.len() == 1 {
            counts = vec![counts[0]; axes];
        } else if counts.len() != axes {
            let each = if axes > 1 {
                format!(", or one for each of the {axes} spatial axes")
            } else {
                String::new()
            };
            return Err(self.refuse(key, format!("expected one number{each}")));
        }
        let uniform = counts.iter().all(|&count| count == counts[0]);
        if !uniform || default != Some(counts[0]) {
            let shown = if uniform && default.is_some() {
                &counts[..1]
            } else {
                &counts
            };
            self.keep(key, join(shown, "x"), Role::Size);
        }
        self.place(counts.iter().map(|&count| count as f64), weight);
        Ok(counts)
    }

    /// The padding before each axis, then the padding after each.
    pub(crate) fn padding(&mut self, axes: usize) -> Result<Vec<usize>, WorkloadError> {
        const WEIGHT: f64 = 0.25;
        let given = self.counts("pad", 0)?.unwrap_or(vec![0]);
        if ![1, axes, 2 * axes].contains(&given.len()) {
            let cause = format!(
                "expected one number, one for each spatial axis, or {}: every start, then every end",
                2 * axes
            );
            return Err(self.refuse("pad", cause));
        }
        let pads = given.repeat(2 * axes / given.len());
        let text = if pads.iter().all(|&pad| pad == pads[0]) {
            pads[0].to_string()
        } else if pads[..axes] == pads[axes..] {
            join(&pads[..axes], "x")
        } else {
            join(&pads, ",")
        };
        if text != "0" {
            self.keep("pad", text, Role::Size);
        }
        self.place(pads.iter().map(|&pad| pad as f64 + 1.0), WEIGHT);
        Ok(pads)
    }

    /// A list of decimals, with no NaN and no negative zero.
    pub(crate) fn decimals(&self, key: &str) -> Result<Option<Vec<f32>>, WorkloadError> {
        let decimal = |item: &str| match item.parse::<f32>() {
            Ok(number) if !number.is_nan() => Ok(number + 0.0),
            _ => Err(self.refuse(key, format!("`{item}` is not a number"))),
        };
        self.text(key)
            .map(|text| text.split(',').map(decimal).collect())
            .transpose()
    }
}

/// Refuses a tensor whose offsets could overflow.
pub(crate) fn check_size(name: &str, shape: &[usize]) -> Result<(), WorkloadError> {
    match shape
        .iter()
        .try_fold(1usize, |len, &extent| len.checked_mul(extent))
    {
        Some(len) if len <= MAX_ELEMENTS => Ok(()),
        _ => Err(WorkloadError::invalid(format!(
            "the {name} of {} is too large: the limit is {MAX_ELEMENTS} elements",
            join(shape, "x")
        ))),
    }
}

//! All that a run gives to be checked: its `result=` lines, and a file.

use std::fs::{self, File};
use std::hash::Hasher;
use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use twox_hash::XxHash3_64;

use super::results::{Scale, Tolerance, is_all_nan};
use crate::npy::Npy;

/// The most numbers of an array, which take a GiB.
const MOST_NUMBERS: usize = 1 << 27;

#[derive(Clone, Default)]
pub(super) struct Output {
    pub(super) lines: String,
    pub(super) file: Option<Contents>,
}

#[derive(Clone)]
pub(super) enum Contents {
    Bytes { length: u64, digest: u64 },
    Array(Arc<Array>),
}

pub(super) struct Array {
    shape: Vec<usize>,
    numbers: Vec<f64>,
    has_integers: bool,
    scale: Scale,
}

impl Output {
    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty() && self.file.is_none()
    }

    fn numbers(&self) -> &[f64] {
        match &self.file {
            Some(Contents::Array(array)) => &array.numbers,
            _ => &[],
        }
    }

    /// The bytes that keeping it takes.
    pub(super) fn size(&self) -> usize {
        self.lines.len() + size_of_val(self.numbers())
    }

    /// Such outputs would agree with each other.
    pub(super) fn is_all_nan(&self) -> bool {
        let numbers = self.numbers();
        is_all_nan(&self.lines)
            || (!numbers.is_empty() && numbers.iter().all(|number| number.is_nan()))
    }

    /// How it differs from the expected one, if it does.
    pub(super) fn difference(&self, expected: &Self, tolerance: Tolerance) -> Option<String> {
        use Contents::{Array, Bytes};
        let of_files = || match (self.file.as_ref()?, &expected.file) {
            (Array(ours), Some(Array(theirs))) => ours.difference(theirs, tolerance),
            (Bytes { length, .. }, Some(Bytes { length: wanted, .. })) if length != wanted => {
                Some(format!("its file has {length} bytes, not {wanted}"))
            }
            (Bytes { digest, .. }, Some(Bytes { digest: wanted, .. })) if digest == wanted => None,
            _ => Some("its file holds other bytes".to_owned()),
        };
        tolerance
            .difference(&self.lines, &expected.lines)
            .or_else(of_files)
    }
}

impl Array {
    fn difference(&self, expected: &Self, tolerance: Tolerance) -> Option<String> {
        if self.shape != expected.shape {
            return Some(format!(
                "its array has the shape {:?}, not {:?}",
                self.shape, expected.shape
            ));
        }
        let allowed = |wanted| {
            tolerance.allowed(
                wanted,
                self.has_integers && expected.has_integers,
                expected.scale,
            )
        };
        let agree = |got: f64, wanted: f64| {
            got == wanted
                || (got.is_nan() && wanted.is_nan())
                || (wanted.is_finite() && (got - wanted).abs() <= allowed(wanted))
        };
        let pairs = self.numbers.iter().zip(&expected.numbers).enumerate();
        let mut differing = pairs.filter(|&(_, (&got, &wanted))| !agree(got, wanted));
        let (index, (got, wanted)) = differing.next()?;
        Some(format!(
            "its array has {got:?} in the place of {wanted:?} at index {index}, where an error of {:.2e} is allowed; {} of {} values differ",
            allowed(*wanted),
            1 + differing.count(),
            self.numbers.len()
        ))
    }
}

impl Contents {
    /// A `.npy` file of real numbers is an array, and any other file its bytes.
    fn read(path: &Path) -> Result<Self, Box<dyn std::error::Error>> {
        let mut file = BufReader::new(File::open(path)?);
        if file.fill_buf()?.starts_with(b"\x93NUMPY") {
            let npy = Npy::open(path)?;
            let shape = npy.shape();
            if shape
                .iter()
                .fold(1, |count: usize, extent| count.saturating_mul(*extent))
                > MOST_NUMBERS
            {
                return Err("it has more than the limit of 2**27 numbers".into());
            }
            if let Some((numbers, has_integers)) = npy.numbers()? {
                let scale = Scale::of_numbers(numbers.iter().copied());
                return Ok(Self::Array(Arc::new(Array {
                    shape,
                    numbers,
                    has_integers,
                    scale,
                })));
            }
        }
        let (mut hasher, mut length) = (XxHash3_64::new(), 0);
        while let bytes @ [_, ..] = file.fill_buf()? {
            let count = bytes.len();
            hasher.write(bytes);
            file.consume(count);
            length += count as u64;
        }
        Ok(Self::Bytes {
            length,
            digest: hasher.finish(),
        })
    }
}

/// The file that a run is about to write. One that is there already is dated 1970 meanwhile, so
/// that it can't pass for this run's, and yet is not lost if it was named by mistake.
pub(super) struct Awaited<'a> {
    path: &'a Path,
    date: Option<SystemTime>,
}

fn date(path: &Path) -> Option<SystemTime> {
    fs::metadata(path)
        .ok()
        .filter(fs::Metadata::is_file)?
        .modified()
        .ok()
}

fn set_date(path: &Path, date: SystemTime) -> io::Result<()> {
    File::options().write(true).open(path)?.set_modified(date)
}

impl<'a> Awaited<'a> {
    pub(super) fn new(path: &'a Path) -> io::Result<Self> {
        let date = date(path);
        date.map(|_| set_date(path, SystemTime::UNIX_EPOCH))
            .transpose()?;
        Ok(Self { path, date })
    }

    fn is_written(&self) -> bool {
        date(self.path).is_some_and(|date| date != SystemTime::UNIX_EPOCH)
    }

    pub(super) fn read(self) -> Result<Contents, String> {
        let path = self.path.display();
        match self.is_written() {
            true => {
                Contents::read(self.path).map_err(|cause| format!("its result {path}: {cause}"))
            }
            false => Err(format!("it did not write its result, {path}")),
        }
    }
}

impl Drop for Awaited<'_> {
    fn drop(&mut self) {
        if let Some(date) = self.date.filter(|_| !self.is_written()) {
            // It fails only where the run has removed the file.
            let _ = set_date(self.path, date);
        }
    }
}

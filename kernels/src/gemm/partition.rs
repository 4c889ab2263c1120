//! Cuts a range into nearly equal pieces, so that no tile, block or thread is left with a sliver.

use std::ops::Range;

use kerntune_space::internal::rules::dense::Split;

/// Exactly `count` pieces, the longer ones first.
pub(crate) fn into(
    range: Range<usize>,
    count: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    let (len, longer) = (range.len() / count.max(1), range.len() % count.max(1));
    let edge = move |piece: usize| range.start + piece * len + piece.min(longer);
    (0..count).map(move |piece| edge(piece)..edge(piece + 1))
}

/// As few pieces as there can be of at most `most`.
pub(crate) fn at_most(
    range: Range<usize>,
    most: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    let count = range.len().div_ceil(most);
    into(range, count)
}

/// As few pieces as there can be of at most `most`, or one `unit`, all but the last in whole units.
pub(crate) fn in_units(
    range: Range<usize>,
    most: usize,
    unit: usize,
) -> impl Iterator<Item = Range<usize>> + Clone {
    let units = at_most(0..range.len().div_ceil(unit), (most / unit).max(1));
    let edge = move |units: usize| range.end.min(range.start + units * unit);
    units.map(move |units| edge(units.start)..edge(units.end))
}

/// The tiles for `rows`, as up to two lines of equal ones: their first row, their height and their count.
pub(crate) fn tiles(
    rows: Range<usize>,
    most: usize,
) -> impl Iterator<Item = (usize, usize, usize)> + Clone {
    let count = rows.len().div_ceil(most);
    let (height, taller) = (rows.len() / count.max(1), rows.len() % count.max(1));
    let lines = [
        (rows.start, height + 1, taller),
        (rows.start + taller * (height + 1), height, count - taller),
    ];
    lines.into_iter().filter(|&(.., count)| count > 0)
}

/// The terms of each block of a sum. It is a whole number of unrolled steps at any depth.
pub(crate) fn block_terms(terms: usize, most: usize) -> usize {
    terms.div_ceil(terms.div_ceil(most)).next_multiple_of(16)
}

/// Each thread's rows and columns. No share is empty.
pub(crate) fn shares(
    split: Split,
    threads: usize,
    [rows, columns]: [usize; 2],
) -> Vec<[Range<usize>; 2]> {
    let cut = |len: usize| into(0..len, threads.min(len));
    match split {
        Split::M => cut(rows).map(|rows| [rows, 0..columns]).collect(),
        Split::N => cut(columns).map(|columns| [0..rows, columns]).collect(),
    }
}

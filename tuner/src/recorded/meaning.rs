//! What the name of a column or a measurement says of it.

use super::error::Fault;
use crate::sheet::{is_among, words};

const TIME: &str = "time runtime walltime exectime cputime gputime duration latency elapsed timing";
const UNITS: &str = "s sec secs seconds ms msec millis milliseconds us µs μs usec micros \
    microseconds ns nsec nanos nanoseconds cycles";
/// What may be said of the time without making it another quantity.
const TYPICAL: &str = "mean median avg average p50 total kernel run exec execution wall clock real \
    gpu cpu device measured taken in per call iter";
const LEAST: &str = "min minimum best fastest";
const SPREAD: &str = "std stddev stdev sd dev deviation var variance err stderr sem ci cv iqr mad \
    spread p90 p95 p99";
/// The time of something else than the kernel, or not its usual time.
const OTHER_TIME: &str = "max maximum worst low high compile compilation build verification \
    validation benchmark strategy framework search tuning overhead transfer copy setup warmup start \
    end stamp default baseline reference ref";
const RATES: &str = "flops flop mflops mflop gflops gflop tflops tflop gops tops gbps gibps fps \
    throughput bandwidth speedup fitness";
const COSTS: &str = "energy joules watts cost loss";
const REMARKS: &str = "timestamp date datetime times runtimes note notes comment comments \
    description message run rep repetition trial score accuracy efficiency occupancy";
const OUTCOMES: &str = "status state invalidity valid correct correctness success";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    /// The kernel's time. The lower the rank, the more plainly the name says so.
    Time(u8),
    /// More is better.
    Rate,
    /// Less is better, but it is no time.
    Cost,
    /// Whether the schedule worked.
    Outcome,
    /// No knob, and nothing to rank by: a spread, a date, a note.
    Remark,
    /// Most likely a knob.
    Unknown,
}

pub(super) fn meaning(name: &str) -> Meaning {
    let words = words(name);
    let any = |list| words.iter().any(|word| is_among(word, list));
    let only = |lists: &[&str]| {
        let is_listed = |word: &String| lists.iter().any(|list| is_among(word, list));
        words.iter().all(is_listed)
    };
    let joined = words.concat();
    // A knob may be called `time_tile` or `ns`, and a switch `use_timing`.
    let ends_as_time = words.last().is_some_and(|last| {
        is_among(last, TIME) || words.len() > 1 && last != "s" && is_among(last, UNITS)
    });
    let is_per_second = matches!(&words[..], [_, .., last] if is_among(last, "s sec second"))
        && (name.contains('/') || any("per"));
    match () {
        () if words.is_empty() || joined.starts_with("unnamed") => Meaning::Remark,
        () if is_among(&joined, OUTCOMES) => Meaning::Outcome,
        () if is_among(&joined, REMARKS) || only(&[SPREAD, UNITS]) && any(SPREAD) => {
            Meaning::Remark
        }
        () if any(SPREAD) && (any(TIME) || any(RATES) || ends_as_time) => Meaning::Remark,
        () if any(RATES) || is_per_second => Meaning::Rate,
        () if any(COSTS) && only(&[COSTS, TYPICAL, "j mj w nvml"]) => Meaning::Cost,
        () if any(OTHER_TIME) && (any(TIME) || ends_as_time) => Meaning::Remark,
        () if any("time") && only(&["time in", UNITS]) => Meaning::Time(0),
        () if (any(TIME) || ends_as_time) && only(&[TIME, UNITS, TYPICAL]) => Meaning::Time(1),
        () if (any(TIME) || ends_as_time) && only(&[TIME, UNITS, TYPICAL, LEAST]) => {
            Meaning::Time(3)
        }
        () if ends_as_time => Meaning::Time(4),
        () if is_among(
            &joined,
            "mean median avg average seconds ms us µs μs cycles",
        ) =>
        {
            Meaning::Time(2)
        }
        () if is_among(&joined, "min max") => Meaning::Remark,
        () => Meaning::Unknown,
    }
}

/// Whether the name speaks of time at all.
pub(super) fn mentions_time(name: &str) -> bool {
    words(name).iter().any(|word| is_among(word, TIME))
}

/// The place of the name to rank by: the plainest time, or else a rate, or else a cost.
pub(super) fn objective<'a>(
    names: impl IntoIterator<Item = (usize, &'a str)>,
) -> Result<Option<usize>, Fault> {
    let ranked = names.into_iter().filter_map(|(place, name)| {
        let rank = match meaning(name) {
            Meaning::Time(rank) => rank,
            Meaning::Rate => u8::MAX - 1,
            Meaning::Cost => u8::MAX,
            Meaning::Outcome | Meaning::Remark | Meaning::Unknown => return None,
        };
        Some((rank, place, name))
    });
    let mut ranked: Vec<_> = ranked.collect();
    ranked.sort();
    match ranked[..] {
        [(best, _, one), (next, _, other), ..] if best == next => {
            Err(Fault::TwoTimes(one.into(), other.into()))
        }
        _ => Ok(ranked.first().map(|(_, place, _)| *place)),
    }
}

/// The seconds in a unit of time.
pub(super) fn seconds(unit: &str) -> Option<f64> {
    // Kernel Tuner writes `miliseconds`.
    let units = [
        ("s sec second seconds", 1.0),
        ("ms millisecond milliseconds miliseconds", 1e-3),
        ("us µs μs microsecond microseconds", 1e-6),
        ("ns nanosecond nanoseconds", 1e-9),
    ];
    let unit = unit.to_lowercase();
    let found = units.into_iter().find(|(names, _)| is_among(&unit, names));
    found.map(|(_, seconds)| seconds)
}

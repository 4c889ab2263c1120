//! The answer to a lookup.

use std::ffi::{CString, c_char};
use std::ptr;

use kerntune_db::{Found, Match};

use crate::arguments::c_str;
use crate::error::c_text;

/// How closely a schedule fits the workload that was looked up.
#[repr(C)]
#[derive(Clone, Copy)]
pub(crate) enum KerntuneMatch {
    /// It was tuned for this workload and target.
    Exact = 0,
    /// It was tuned for a range that holds the shape.
    Range = 1,
    /// It follows the records of similar shapes, another CPU or fewer threads.
    Nearest = 2,
    /// It is the rule's default.
    Default = 3,
}

/// A schedule, and where it came from. It may outlive its database.
pub(crate) struct KerntuneSchedule {
    text: CString,
    knobs: Vec<(CString, CString)>,
    kind: KerntuneMatch,
    reason: Option<CString>,
}

impl From<&Found<'_>> for KerntuneSchedule {
    fn from(found: &Found<'_>) -> Self {
        let knobs = found.schedule().iter();
        Self {
            text: c_text(found.schedule()),
            knobs: knobs
                .map(|(knob, value)| (c_text(knob), c_text(value)))
                .collect(),
            kind: match found.kind() {
                Match::Exact => KerntuneMatch::Exact,
                Match::Range => KerntuneMatch::Range,
                Match::Nearest => KerntuneMatch::Nearest,
                _ => KerntuneMatch::Default,
            },
            reason: found.reason().map(c_text),
        }
    }
}

/// Its `knob=value` words, which `kerntune_plan_new` takes.
#[unsafe(no_mangle)]
extern "C" fn kerntune_schedule_text(schedule: Option<&KerntuneSchedule>) -> *const c_char {
    schedule.map_or(ptr::null(), |schedule| schedule.text.as_ptr())
}

/// One knob's value, or null if it has no such knob.
#[unsafe(no_mangle)]
unsafe extern "C" fn kerntune_schedule_get(
    schedule: Option<&KerntuneSchedule>,
    knob: *const c_char,
) -> *const c_char {
    // SAFETY: the header asks for a C string.
    let knob = unsafe { c_str(knob) };
    let mut knobs = schedule.iter().flat_map(|schedule| &schedule.knobs);
    (knobs.find(|(name, _)| Some(&**name) == knob)).map_or(ptr::null(), |(_, value)| value.as_ptr())
}

/// How closely it fits.
#[unsafe(no_mangle)]
extern "C" fn kerntune_schedule_match(schedule: Option<&KerntuneSchedule>) -> KerntuneMatch {
    schedule.map_or(KerntuneMatch::Default, |schedule| schedule.kind)
}

/// Why nothing tuned for the workload was used, or null for an exact or a range match.
#[unsafe(no_mangle)]
extern "C" fn kerntune_schedule_reason(schedule: Option<&KerntuneSchedule>) -> *const c_char {
    let reason = schedule.and_then(|schedule| schedule.reason.as_ref());
    reason.map_or(ptr::null(), |reason| reason.as_ptr())
}

#[unsafe(no_mangle)]
extern "C" fn kerntune_schedule_free(schedule: Option<Box<KerntuneSchedule>>) {
    drop(schedule);
}

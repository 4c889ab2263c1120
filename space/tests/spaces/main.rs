//! Knobs, conditions and spaces, through the public API.

mod agreement;
mod conditions;
mod knobs;
mod python;
mod sharing;

//! An autotuner for kernel schedules.

fn main() {}

//! Each line is a knob (`:NAME=VALUES`) or a condition. However a space is asked about its
//! schedules, the answers agree.

#![no_main]

use kerntune_space::{Knob, Schedule, Space};

/// The largest product of knobs that is tried one schedule at a time.
const MOST_POINTS: usize = 2000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let mut builder = Space::builder()
        .constant("n", 48)
        .constant("shape", "4x6")
        .knob(Knob::new("a", [-3, 0, 1, 8]))
        .knob(Knob::new("b", ["2", "0.5", "true"]));
    for line in text.lines() {
        builder = match line.strip_prefix(':').map(str::parse) {
            Some(Ok(knob)) => builder.knob(knob),
            Some(Err(_)) => return,
            None => builder.condition(line),
        };
    }
    let Ok(space) = builder.build() else {
        return;
    };
    space.validate(space.default_schedule()).unwrap();
    let mut sizes = space.knobs().iter().map(|knob| knob.values().len());
    let points = sizes.try_fold(1, usize::checked_mul);
    if points.is_none_or(|points| points > MOST_POINTS) {
        return;
    }

    let mut valid = vec![Schedule::default()];
    for knob in space.knobs() {
        let extend = |schedule: Schedule| {
            (knob.values().iter()).map(move |value| schedule.clone().with(knob.name(), value))
        };
        valid = valid.into_iter().flat_map(extend).collect();
    }
    valid.retain(|schedule| space.validate(schedule).is_ok());
    assert_eq!(space.iter().collect::<Vec<_>>(), valid);
    assert_eq!(space.count(), valid.len() as u128);
    let sample = space.sample(3, 0);
    assert_eq!(sample.len(), valid.len().min(3));
    assert!(sample.iter().all(|schedule| valid.contains(schedule)));
    kerntune_space::internal::conditions_in_c(
        &space,
        space.default_schedule(),
        &[("n", Some(0)), ("shape", None)],
    );

    let stored = ron::to_string(&space).unwrap();
    assert_eq!(ron::from_str::<Space>(&stored).unwrap(), space);
});

//! A schedule reads back as it was written, and a space can fit any schedule to itself.

#![no_main]

use std::sync::LazyLock;

use kerntune_space::{Knob, Schedule, Space};

static SPACE: LazyLock<Space> = LazyLock::new(|| {
    Space::builder()
        .knob(Knob::powers_of_two("tile", 1..=64))
        .knob(Knob::new("unroll", 0..=4))
        .knob(Knob::new("scale", ["0.5", "08", "-1e3", "two words"]))
        .knob(Knob::splits("split", 12, 2))
        .knob(Knob::permutations("order", "hwc"))
        .knob(Knob::boolean("stream"))
        .condition("tile % unroll == 0 and (stream or split[0] < tile)")
        .build()
        .unwrap()
});

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(schedule) = text.parse::<Schedule>() else {
        return;
    };
    assert_eq!(schedule.to_string().parse().as_ref(), Ok(&schedule));
    let json = serde_json::to_string(&schedule).unwrap();
    assert_eq!(serde_json::from_str::<Schedule>(&json).unwrap(), schedule);
    let ron = ron::to_string(&schedule).unwrap();
    assert_eq!(ron::from_str::<Schedule>(&ron).unwrap(), schedule);

    let nearest = SPACE.nearest(&schedule);
    assert_eq!(SPACE.validate(&nearest).as_ref(), Ok(&nearest));
    let points = kerntune_space::internal::Points(&SPACE);
    let centre = points.of(&nearest).unwrap();
    for (knob, position) in points.moves(&centre) {
        let mut moved = centre.clone();
        moved[knob] = position;
        SPACE.validate(&points.schedule(&moved)).unwrap();
    }
});

//! The spaces of many workloads, which share their long lists, and spaces of many knobs.

use std::collections::HashSet;

use kerntune_space::{Knob, Space};

fn space(knobs: &[&str], condition: &str, n: usize) -> Space {
    let builder = Space::builder().constant("n", n).condition(condition);
    let builder = knobs
        .iter()
        .fold(builder, |builder, knob| builder.knob(knob.parse().unwrap()));
    builder.build().unwrap()
}

#[test]
fn a_long_list_is_held_once_unless_it_follows_a_constant() {
    let knobs = ["order=permutations(ijklm)", "tile=1..1024", "unroll=1..N"];
    let (a, b) = (space(&knobs, "True", 100), space(&knobs, "True", 200));
    let shared = |(a, b): (&Knob, &Knob)| std::ptr::eq(a.values(), b.values());
    let shared: Vec<bool> = a.knobs().iter().zip(b.knobs()).map(shared).collect();
    assert_eq!(shared, [true, true, false]);
    assert_eq!([a.count(), b.count()], [100, 200].map(|n| 120 * 1024 * n));
    assert!(std::ptr::eq(
        Knob::new("x", 1..=1024).values(),
        a.knobs()[1].values()
    ));
}

#[test]
fn conditions_on_a_shared_list_follow_their_own_words_and_constants() {
    // The first letter is `i` in 24 of the 120 orders. All these spaces are alive together.
    let cases = [
        ("order[n] == 'i' and order[0] == 'i'", 0, 24),
        (
            "order[n] == 'i' and order[0] == 'i' or order[n] == 'j'",
            1,
            24,
        ),
        ("order[n] != 'k' and order[0] == 'i'", 0, 24),
        ("order[n] != 'k' and order[0] == 'i'", 1, 18),
        ("'j' != order[0] != 'i'", 0, 72),
        ("order != 'ijklm'", 0, 119),
        ("'mlkji' == order or order == 'other'", 0, 1),
    ];
    let spaces = cases.map(|(condition, n, _)| space(&["order=permutations(ijklm)"], condition, n));
    assert_eq!(
        spaces.each_ref().map(Space::count),
        cases.map(|(.., count)| count)
    );
    assert_eq!(spaces[6].default_schedule().to_string(), "order=mlkji");
}

#[test]
fn a_family_or_a_run_of_integers_is_written_in_short() {
    let space = Space::builder()
        .knob(Knob::permutations("order", "ijklmn"))
        .knob(Knob::new("tile", -3..=1024))
        .knob(Knob::new("odd", (1..200).step_by(2)))
        .build()
        .unwrap();
    let text = ron::to_string(&space).unwrap();
    assert!(text.len() < 600, "{text}");
    assert_eq!(ron::from_str::<Space>(&text).unwrap(), space);
}

#[test]
fn hundreds_of_knobs_under_many_conditions_are_sampled() {
    // One raw point in 10²⁴ is valid, which no drawing by trial and error would find.
    let knobs = (0..400).map(|knob| Knob::new(&format!("k{knob}"), 0..4));
    let conditions = (0..40).map(|pair| format!("k{} == k{}", 2 * pair, 2 * pair + 1));
    let builder = knobs.fold(Space::builder(), |builder, knob| builder.knob(knob));
    let space = conditions
        .fold(builder, |builder, text| builder.condition(text))
        .build()
        .unwrap();
    let sample = space.sample(50, 1);
    assert!(
        sample
            .iter()
            .all(|schedule| space.validate(schedule).is_ok())
    );
    assert_eq!(sample.iter().collect::<HashSet<_>>().len(), 50);
    for knob in ["k0", "k79", "k399"] {
        let values: HashSet<usize> = sample.iter().map(|schedule| schedule.size(knob)).collect();
        assert_eq!(values.len(), 4);
    }
}

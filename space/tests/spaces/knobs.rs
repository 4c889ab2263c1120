//! The values of knobs, and the text of schedules.

use kerntune_space::{Knob, Schedule, Space, SpaceError};

fn values(knob: &str) -> Result<String, SpaceError> {
    Ok(Space::builder()
        .knob(knob.parse()?)
        .constant("n", 12)
        .build()?
        .knobs()[0]
        .summary())
}

#[test]
fn each_way_to_write_values_gives_them_in_order() {
    for (knob, expected) in [
        (
            "a = 8, 1..3,2,-2..-1,auto,../b,08",
            "8, 1, 2, 3, -2, -1, auto, ../b, 08",
        ),
        ("a=10..n", "10, 11, 12"),
        ("a=pow2(3, n + 4)", "4, 8, 16"),
        ("a=divisors(n)", "1, 2, 3, 4, 6, 12"),
        ("a=splits(4, 3)", "1x1x4, 1x2x2, 1x4x1, 2x1x2, 2x2x1, 4x1x1"),
        ("a=permutations(ijk)", "ijk, ikj, jik, jki, kij, kji"),
        (
            "a=[1] + list(range(9, 0, -4)) + ['x,y', True, 1 / 4]",
            "1, 9, 5, x,y, true, 0.25",
        ),
        (
            "a=[i * j for i in range(1, 4) for j in (1, 10) if i != 2]",
            "1, 10, 3, 30",
        ),
        ("a=float(x),f(y)", "float(x), f(y)"),
    ] {
        assert_eq!(values(knob).unwrap(), expected);
    }
}

#[test]
fn a_bad_knob_names_its_cause() {
    for (knob, cause) in [
        ("tile", "NAME=VALUES"),
        ("2d=1", "no digit first"),
        ("a=1,,2", "missing"),
        ("a=1..m", "not a range"),
        ("a=[]", "no values"),
        ("a=[1 // 0]", "divides by zero"),
        ("a=range(1, 9, 0)", "step"),
        ("a=range(10 ** 12)", "limit"),
        ("a=divisors(0)", "extent"),
        ("a=permutations(abcdefghijkl)", "8 letters"),
    ] {
        let error = values(knob).unwrap_err().to_string();
        assert!(error.contains(cause), "{knob}: {error}");
    }
    let error = Space::builder()
        .knob(Knob::splits("a", 8, 0))
        .build()
        .unwrap_err();
    assert!(error.to_string().contains("factors"), "{error}");
}

#[test]
fn any_word_survives_the_text_of_a_schedule() {
    for word in [
        "",
        " ",
        "a b",
        "it's",
        "\"",
        "a\\nb c",
        "C:\\dir",
        "x=y",
        "line\nend",
        "é\u{a0}",
    ] {
        let schedule = Schedule::default().with("a", word).with("b", 1);
        assert_eq!(schedule.to_string().parse(), Ok(schedule));
    }
    for text in ["a", "a=", "a=1 b", "a='open", "a=1 a=2", "=1"] {
        assert!(text.parse::<Schedule>().is_err(), "{text}");
    }
}

#[test]
fn text_that_would_take_minutes_is_refused_at_its_limit() {
    let schedule: String = (0..200_000).map(|knob| format!("k{knob}=1 ")).collect();
    assert_eq!(
        schedule.parse::<Schedule>(),
        Err(kerntune_space::ScheduleError::TooManyKnobs)
    );

    let knob = "k=[d for i in range(9999) for d in divisors(2**40 - i)]";
    let error = Space::builder()
        .knob(knob.parse().unwrap())
        .build()
        .unwrap_err();
    assert!(error.to_string().contains("steps"), "{error}");
}

//! Conditions mean what they do in Python.

use std::process::Command;

use kerntune_space::{Knob, Space, SpaceError};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

fn build(condition: &str) -> Result<Space, SpaceError> {
    let builder = Space::builder()
        .knob(Knob::new("x", [-7]))
        .knob(Knob::new("order", ["ijk"]));
    builder
        .knob(Knob::new("tile", ["4x16"]))
        .constant("n", "2.5")
        .condition(condition)
        .build()
}

fn holds(condition: &str) -> bool {
    match build(condition) {
        Ok(_) => true,
        Err(SpaceError::Empty(_)) => false,
        Err(error) => panic!("{error}"),
    }
}

#[test]
fn corners_follow_python() {
    for condition in [
        "x // 2 == -4 and x % 2 == 1 and 7 // -2 == -4 and 7 % -2 == -1 and x % -2 == -1",
        "x / 2 == -3.5 and x % N == 0.5 and x // n == -3 and 1 // 0.1 == 9",
        "-2 ** 2 == -4 and 2 ** -1 == 0.5 and 2 ** 3 ** 2 == 512",
        "2 ** 64 % 10 == 6 and 10 ** 50 > 2 ** 100 and 1_000 == 1e3 and 0x1e+1 == 31",
        "1 < 2 < 3 != 4 and not 3 > 2 > 2 and not x in [1] and True + True == 2",
        "(0 or 5) == 5 and (2 and 3) == 3 and (x < 0 or 1 / 0)",
        "order == 'ijk' and order in {\"kji\", 'ijk'} and order[-1] == 'k' and order != 1",
        "tile[0] * tile[1] == 64 and (order == 'ijk' or order > 3)",
        "min([3, x]) == x and max(i * i for i in range(4)) == 9 and x not in ()",
    ] {
        assert!(holds(condition), "{condition}");
    }
    for undefined in ["1 / (x + 7)", "1 // 0", "1 % 0.0", "0 ** -1", "x ** 0.5"] {
        assert!(
            !holds(&format!("{undefined} or True")) && !holds(&format!("not {undefined}")),
            "{undefined}"
        );
    }
}

#[test]
fn an_error_points_at_its_column() {
    let (deep, signs, long) = ("(".repeat(4000), "-".repeat(4000), "1+".repeat(3000));
    for (condition, column, cause) in [
        ("x = 1", 3, "`==`"),
        ("x > 1 && x", 7, "`and`"),
        ("'é' == (x + ", 13, "found the end"),
        ("x 1", 3, "an operator"),
        ("1 + tlie", 5, "did you mean `tile`?"),
        ("order == ijk", 10, "in quotes"),
        ("2 * order", 5, "a word"),
        ("cosh(x)", 1, "unknown function"),
        ("sum(x, 1)", 1, "2 arguments"),
        ("order[x + tile[0]]", 1, "one knob only"),
        ("x in 3", 6, "a list"),
        ("tile[2]", 6, "no part"),
        ("min()", 1, "at least one"),
        ("12ab", 1, "not a number"),
        ("", 1, "a value"),
        (&deep, 34, "limit of 32"),
        (&signs, 34, "limit of 32"),
        (&long, 4097, "limit of 4096"),
    ] {
        let Err(SpaceError::Condition(error)) = build(condition) else {
            panic!("{condition}")
        };
        assert_eq!(error.column(), column, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
    assert!(holds(&("1+".repeat(2000) + "x == 1993")));
}

fn expression(depth: usize, rng: &mut Generator) -> String {
    const SIGNS: [&str; 14] = [
        "+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", ">=", "and", "or",
    ];
    if depth == 0 {
        return (*["x", "n", "0", "1", "2", "-3", "0.5", "True"]
            .choose(rng)
            .unwrap())
        .into();
    }
    let [a, b, c] = [(); 3].map(|()| expression(rng.random_range(0..depth), rng));
    let [first, second] = [(); 2].map(|()| SIGNS.choose(rng).unwrap());
    match rng.random_range(0..9) {
        0 => format!("(not {a})"),
        1 => format!("min({a}, max({b}, abs({c})))"),
        2 => format!("({a} if {b} else {c})"),
        3 => format!("({a} in [{b}, {c}])"),
        4 => format!("-({a}) ** 2"),
        5 => format!("({a} {first} {b})"),
        _ => format!("{a} {first} {b} {second} {c}"),
    }
}

#[test]
#[ignore = "needs python3"]
fn random_expressions_have_the_values_that_python_gives() {
    const SCRIPT: &str = "import sys
x, n = -7, 2.5
for text in sys.argv[1:]:
    try:
        print(repr(eval(text)))
    except ZeroDivisionError:
        print('undefined')";
    let rng = &mut Generator::seed_from_u64(1);
    let expressions: Vec<String> = (0..3000).map(|_| expression(3, rng)).collect();
    let output = Command::new("python3")
        .args(["-c", SCRIPT])
        .args(&expressions)
        .output()
        .unwrap();
    let values = String::from_utf8(output.stdout).unwrap();
    assert_eq!(values.lines().count(), expressions.len());
    for (text, value) in expressions.iter().zip(values.lines()) {
        match value {
            "undefined" => assert!(!holds(&format!("({text}) or True")), "{text}"),
            _ => assert!(holds(&format!("({text}) == {value}")), "{text} is {value}"),
        }
    }
}

//! Python's bit operators and functions give the same in a condition, in a list, and in exported C.

use std::process::Command;

use kerntune_space::internal::ARITHMETIC_IN_C;
use kerntune_space::{Knob, Space, SpaceError};
use rand::rngs::Xoshiro256PlusPlus as Generator;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

/// Each is true in Python, with `x, y, order, tiles = -7, 12, 'ikj', (4, 16)`.
const TRUE: [&str; 22] = [
    "y & y - 1 == 8 and y | 1 == 13 and y ^ 5 == 9 and ~y == -13",
    "x & 0xF == 9 and x >> 1 == -4 and x << 2 == -28 and x | 2 == -5 and x >> 200 == -1",
    "1 | 2 ^ 3 & y << 1 + 1 == 3 and -2 ** 2 & y == 12 and ~x ** 2 == -50 and 0b101 + 0o7 == y",
    "y > 1 & y < 2 and not (y > 1) & (y < 2)",
    "y.bit_length() == 4 and x.bit_count() == 3 and (y / 4).is_integer()",
    "int(x / 2) == -3 and math.floor(x / 2) == -4 and math.ceil(y / 5) == 3 and math.trunc(-0.5) == 0",
    "round(x / 2) == -4 and round(y / 24) == 0 and round(2.675, 2) == 2.67 and round(y + 13, -1) == 20",
    "math.sqrt(y * 3) == 6 and math.isqrt(y) == 3 and math.log2(y + 4) == 4 and math.log10(100) == 2",
    "math.log(y - 4, 2) == 3 and math.exp(y - y) == 1 and 3 < math.pi < y < math.inf",
    "math.gcd(y, -8) == 4 and math.lcm(y, x, 2) == 84 and math.gcd(0, 0) == 0 and pow(y, 2) == 144",
    "sum([x, y]) == 5 and math.prod((x, y)) == -84 and len([x, y]) == 2 and sum([]) == 0",
    "float(y) == 12 and bool(y) == 1 and abs(x) == 7",
    "divmod(x, y)[0] == -1 and divmod(x, y)[-1] == 5",
    "all(v != 0 for v in (x, y)) and any([0, y]) and not any(v > y for v in [x, y])",
    "any(1 // (v + 7) == 0 for v in (y, x)) and all([])",
    "sum(v for v in (x, y, 3) if v > 0) == 15 and 24 in [v * 2 for v in (x, y) if v > 0]",
    "len({x, y, 12.0}) == 2 and len(set([x, y])) == 2 and max({x, y}) == y",
    "y in [i for i in range(10000) if i % 12 == 0]",
    "order.index('k') < order.index('j') and order.startswith('ik') and not order.endswith('k')",
    "'kj' in order and 'ij' not in order and len(order) == 3 and order.count('i') == 1",
    "max(tiles) == 16 and math.prod(tiles) == 64 and 4 in tiles and 6 not in tiles",
    "all(tiles[i] <= y * 2 for i in range(2)) and [5, 6][tiles[0] // 4] == 6",
];
/// Each raises an exception there.
const RAISES: [&str; 8] = [
    "1 << x",
    "y >> x",
    "y / 4 & 1",
    "math.sqrt(x)",
    "math.log(y, 1)",
    "math.isqrt(x)",
    "math.log2(y - y)",
    "any([y, 1 // (x + 7)])",
];

fn holds(condition: &str) -> bool {
    let knobs = [
        ("x", "-7"),
        ("y", "12"),
        ("order", "ikj"),
        ("tiles", "4x16"),
    ];
    let builder = knobs
        .iter()
        .fold(Space::builder(), |builder, (name, value)| {
            builder.knob(Knob::new(name, [*value]))
        });
    match builder.condition(condition).build() {
        Ok(_) => true,
        Err(SpaceError::Empty(_)) => false,
        Err(error) => panic!("{condition}: {error}"),
    }
}

/// The values of a knob whose formula may use `x` and `y`.
fn values(formula: &str) -> Option<Vec<String>> {
    let builder = Space::builder().constant("x", -7).constant("y", 12);
    let knob: Knob = format!("v={formula}").parse().unwrap();
    let space = builder.knob(knob).build().ok()?;
    Some(
        space.knobs()[0]
            .values()
            .iter()
            .map(ToString::to_string)
            .collect(),
    )
}

/// Whether each condition holds in C, where `x` and `y` are keys. `None` where it isn't exported.
fn hold_in_c(conditions: &[String]) -> Vec<Option<bool>> {
    let mut source =
        format!("#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n{ARITHMETIC_IN_C}");
    let mut main = String::from("int main(void) {\n    const double key[] = {-7, 12};\n");
    for (number, condition) in conditions.iter().enumerate() {
        // The space must have a schedule for its own keys, so it is built where `z` holds.
        let builder = Space::builder()
            .constant("x", -7)
            .constant("y", 12)
            .constant("z", 1);
        let space = builder
            .knob(Knob::new("order", ["ikj"]))
            .knob(Knob::new("tiles", ["4x16"]))
            .condition(format!("z == 1 or ({condition})"))
            .build()
            .unwrap();
        let keys = [("x", Some(0)), ("y", Some(1)), ("z", Some(1))];
        match kerntune_space::internal::conditions_in_c(&space, space.default_schedule(), &keys) {
            Some(body) => {
                source += &format!("static int holds{number}(const double *key) {{\n{body}}}\n");
                main += &format!("    putchar('0' + holds{number}(key));\n");
            }
            None => main += "    putchar('?');\n",
        }
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("main.c"), format!("{source}{main}}}\n")).unwrap();
    let flags = "-std=c99 -Wall -Wextra -Werror -pedantic main.c -o main -lm".split(' ');
    let built = Command::new("cc").args(flags).current_dir(&folder).status();
    assert!(built.unwrap().success());
    let answers = Command::new(folder.path().join("main"))
        .output()
        .unwrap()
        .stdout;
    assert_eq!(answers.len(), conditions.len());
    let answer = |byte: &u8| (*byte != b'?').then_some(*byte == b'1');
    answers.iter().map(answer).collect()
}

#[test]
fn operators_and_functions_follow_python() {
    for condition in TRUE {
        assert!(
            holds(condition) && !holds(&format!("not ({condition})")),
            "{condition}"
        );
    }
    for raises in RAISES {
        assert!(!holds(&format!("({raises}) or True")), "{raises}");
        assert_eq!(values(&format!("[{raises}]")), None, "{raises}");
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs `cc`")]
fn exported_conditions_follow_python() {
    let raises = RAISES.map(|raises| format!("({raises}) or True"));
    let all: Vec<_> = TRUE.map(String::from).into_iter().chain(raises).collect();
    for (place, (condition, answer)) in all.iter().zip(hold_in_c(&all)).enumerate() {
        let expected = (!condition.contains("/ 4 &")).then_some(place < TRUE.len());
        assert_eq!(answer, expected, "{condition}");
    }
}

#[test]
fn a_power_of_two_has_one_bit() {
    for condition in [
        "a & (a - 1) == 0",
        "bin(a).count('1') == 1",
        "math.log2(a).is_integer()",
    ] {
        let space = Space::builder()
            .knob(Knob::new("a", 1..=100))
            .condition(condition);
        assert_eq!(space.build().unwrap().count(), 7, "{condition}");
    }
}

#[test]
fn a_list_of_values_has_them_too() {
    for (formula, expected) in [
        ("[1 << i for i in range(y.bit_length())]", "1 2 4 8"),
        ("{1, 2}", "1 2"),
        ("{0},{1}", "{0} {1}"),
        ("sorted({y, 3, int(math.sqrt(y))})", "3 12"),
        ("reversed(range(len([x, y])))", "1 0"),
        ("[sum(divmod(y, 5)), any([x]), float(1)]", "4 true 1.0"),
    ] {
        assert_eq!(values(formula).unwrap().join(" "), expected);
    }
}

fn expression(depth: usize, rng: &mut Generator) -> String {
    let pick = |words: &'static str, rng: &mut Generator| {
        *words.split(' ').collect::<Vec<_>>().choose(rng).unwrap()
    };
    if depth == 0 {
        return pick("x y x y 0 1 2 -3 5 2.5 True", rng).into();
    }
    let [a, b, c] = [(); 3].map(|()| expression(rng.random_range(0..depth), rng));
    let [first, second] = [(); 2].map(|()| pick("& | ^ >> & | ^ + - * // % / < == and or", rng));
    let unary = "abs int float bool round ~ - math.floor math.ceil math.trunc math.sqrt math.isqrt math.log2";
    match rng.random_range(0..10) {
        0 | 1 => format!("{}({a})", pick(unary, rng)),
        2 => format!("{}({a}, {b})", pick("math.gcd math.lcm min", rng)),
        3 => format!(
            "{}([{a}, {b}, {c}])",
            pick("sum math.prod any all len max", rng)
        ),
        4 => format!("({a}).{}()", pick("bit_length bit_count", rng)),
        5 => format!("({a} {first} {b} << {})", pick("0 3 x", rng)),
        6 => format!("round({a}, {})", pick("-1 0 1 2", rng)),
        _ => format!("{a} {first} {b} {second} {c}"),
    }
}

#[test]
#[ignore = "needs python3"]
fn python_itself_agrees() {
    const SCRIPT: &str = "import math, sys
x, y, order, tiles = -7, 12, 'ikj', (4, 16)
for text in sys.argv[1:]:
    try:
        print(repr(eval(text)))
    except (ArithmeticError, AttributeError, TypeError, ValueError):
        print('raises')";
    let python = |texts: &[&str]| -> Vec<String> {
        let mut python = Command::new("python3");
        let output = python
            .args(["-W", "ignore", "-c", SCRIPT])
            .args(texts)
            .output();
        let values = String::from_utf8(output.unwrap().stdout).unwrap();
        assert_eq!(values.lines().count(), texts.len());
        values.lines().map(String::from).collect()
    };
    assert_eq!(python(&TRUE), ["True"; TRUE.len()]);
    assert_eq!(python(&RAISES), ["raises"; RAISES.len()]);

    let rng = &mut Generator::seed_from_u64(1);
    let texts: Vec<String> = (0..1500).map(|_| expression(3, rng)).collect();
    let results = python(&texts.iter().map(String::as_str).collect::<Vec<_>>());
    let condition = |(text, result): (&String, &String)| match result.as_str() {
        "raises" => format!("({text}) or True"),
        _ => format!("({text}) == {result}"),
    };
    let conditions: Vec<String> = texts.iter().zip(&results).map(condition).collect();
    let in_c = hold_in_c(&conditions);
    assert!(in_c.iter().flatten().count() > conditions.len() / 2);
    for ((condition, result), in_c) in conditions.iter().zip(&results).zip(in_c) {
        let expected = result != "raises";
        assert_eq!(holds(condition), expected, "{condition}");
        assert_eq!(in_c.unwrap_or(expected), expected, "in C: {condition}");
        let listed = values(&format!("[bool({condition})]"));
        assert_eq!(
            listed,
            expected.then(|| vec!["true".into()]),
            "in a list: {condition}"
        );
    }
}

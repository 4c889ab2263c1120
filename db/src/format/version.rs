//! Which format a record needs.
//!
//! The first release prunes the lines that it can't read, but refuses a file of a later format
//! whole. So the tables here say what that release knew, and never change.

use kerntune_space::Workload;
use serde::Deserialize;

use super::header::OLDEST;
use crate::Record;

const RULES: [(&str, &str); 9] = [
    (
        "depthwise_conv",
        "layout kernel stride dilation pad multiplier clamp in_zero out_zero",
    ),
    ("pool_max", "layout block kernel stride dilation pad ceil"),
    (
        "pool_avg",
        "layout block kernel stride dilation pad ceil count_include_pad",
    ),
    ("adaptive_pool_max", "layout block out"),
    ("adaptive_pool_avg", "layout block out"),
    ("reduce_sum", "axes add"),
    ("reduce_mean", "axes add"),
    ("reduce_sum_backward", "axes"),
    ("reduce_mean_backward", "axes"),
];
/// The words that a bracket may follow in a condition or a knob's formula.
const BEFORE_BRACKET: &str =
    "min max abs range list pow2 divisors splits permutations and or not in if else for";
const LATER_OPERATORS: [&str; 6] = ["&", "|", "^", "~", "<<", ">>"];

/// The oldest format that holds the record.
pub(crate) fn needed_by(record: &Record) -> u32 {
    let mut definition = record.definition.iter();
    if is_format_1_workload(&record.workload)
        && definition.all(|definition| is_format_1_definition(&definition.text()))
    {
        OLDEST
    } else {
        2
    }
}

fn is_format_1_workload(workload: &Workload) -> bool {
    match RULES.iter().find(|(rule, _)| *rule == workload.rule()) {
        Some((_, keys)) => workload.params().all(|(key, _)| {
            let mut known = keys.split(' ').chain(["shape", "dtype"]);
            known.any(|known| known == key)
        }),
        None => !workload.is_builtin() && !workload.rule().contains(':'),
    }
}

/// The parts of a written definition that hold expressions.
#[derive(Deserialize)]
struct StoredDefinition {
    space: StoredSpace,
}

#[derive(Deserialize)]
struct StoredSpace {
    knobs: Vec<StoredKnob>,
    #[serde(default)]
    conditions: Vec<String>,
}

#[derive(Deserialize)]
struct StoredKnob {
    #[serde(default)]
    formula: String,
}

fn is_format_1_definition(text: &str) -> bool {
    // One that is damaged is no more readable under another header.
    let Ok(StoredDefinition { space }) = ron::from_str(text) else {
        return true;
    };
    let formulas = space.knobs.iter().map(|knob| &knob.formula);
    // A plain list has no bracket, and its words may hold any sign.
    let formulas = formulas.filter(|formula| formula.contains(['(', '[', '{']));
    let mut expressions = formulas.chain(&space.conditions);
    expressions.all(|expression| is_format_1_expression(expression))
}

fn is_format_1_expression(expression: &str) -> bool {
    let code = without_strings(expression);
    let mut called = code.match_indices('(').filter_map(|(at, _)| {
        let is_outside_name = |c: char| !c.is_alphanumeric() && !"_.".contains(c);
        code[..at].trim_end().rsplit(is_outside_name).next()
    });
    !LATER_OPERATORS.iter().any(|sign| code.contains(sign))
        && called.all(|name| name.is_empty() || BEFORE_BRACKET.split(' ').any(|word| word == name))
}

fn without_strings(expression: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let is_code = |&c: &char| {
        let was_code = quote.is_none();
        match quote {
            None => quote = ['"', '\''].contains(&c).then_some(c),
            Some(_) if is_escaped => is_escaped = false,
            Some(_) if c == '\\' => is_escaped = true,
            Some(end) => quote = Some(end).filter(|&end| end != c),
        }
        was_code
    };
    expression.chars().filter(is_code).collect()
}

#[cfg(test)]
mod tests {
    use super::is_format_1_expression;

    #[test]
    fn later_operators_and_functions_count_only_outside_strings() {
        for (expression, is_format_1) in [
            ("tile % unroll == 0 and (tile <= n or not (a > -b))", true),
            ("max (a, abs(b)) in range(4)", true),
            (r#"flag in ['a|b', "f(x)", 'it\'s &']"#, true),
            ("tile & (tile - 1) == 0", false),
            ("[1 << i for i in range(4)]", false),
            ("word == 'a' and ~a < 0", false),
            ("ceil(n / tile) < 9", false),
            ("math.pow2(1, 2)", false),
        ] {
            assert_eq!(
                is_format_1_expression(expression),
                is_format_1,
                "{expression}"
            );
        }
    }
}

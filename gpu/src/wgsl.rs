//! The pieces of WGSL that reductions and windows share.

use crate::step::{Constants, Grid};

/// The bindings that every shader starts with, and only reads: the input twice, and the constants.
pub(crate) const READ_BINDINGS: usize = 3;
pub(crate) const CONSTANTS_BINDING: usize = 2;
/// The most terms that are added one after another. Longer sums are a cascade of such runs, so
/// their error grows only with the logarithm of their length.
const RUN: usize = 16;

/// The type of `width` elements side by side.
pub(crate) fn vector(width: usize, element: &str) -> String {
    match width {
        1 => element.to_owned(),
        _ => format!("vec{width}<{element}>"),
    }
}

/// What follows a value of that type to take one of its elements.
pub(crate) fn component(width: usize, index: usize) -> &'static str {
    if width == 1 {
        ""
    } else {
        [".x", ".y", ".z", ".w"][index]
    }
}

/// `item` of each number below `count`, with `separator` between them.
pub(crate) fn each(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `terms` joined in pairs by a function, so that few of the calls wait for each other.
pub(crate) fn tree(function: &str, terms: &[String]) -> String {
    match terms.split_at(terms.len() / 2) {
        ([], [only]) => only.clone(),
        (left, right) => format!(
            "{function}({}, {})",
            tree(function, left),
            tree(function, right)
        ),
    }
}

/// The shared functions for values of `width` floats, and the bindings that are read. The input is an
/// array of `scalars` and of `vectors`.
pub(crate) fn preamble(
    width: usize,
    [scalars, vectors]: [&str; 2],
    constants: Constants,
) -> String {
    let [value, bits, mask] = ["f32", "u32", "bool"].map(|element| vector(width, element));
    let constants = match constants {
        Constants::Array => "var<storage, read> constants: array<Value>",
        Constants::Uniform => "var<uniform> constants: vec4<f32>",
    };
    let common = include_str!("common.wgsl");
    format!(
        "alias Value = {value};
        alias Bits = {bits};
        alias Mask = {mask};
        {common}
        @group(0) @binding(0) var<storage, read> scalars: array<{scalars}>;
        @group(0) @binding(1) var<storage, read> vectors: array<{vectors}>;
        @group(0) @binding({CONSTANTS_BINDING}) {constants};\n"
    )
}

/// The declaration of the written binding of this number.
pub(crate) fn written(number: usize, name: &str, element: &str) -> String {
    let binding = READ_BINDINGS + number;
    format!("@group(0) @binding({binding}) var<storage, read_write> {name}: array<{element}>;\n")
}

/// The function `combine`, which adds two values or takes the larger, and its `identity`.
pub(crate) fn combine(is_max: bool) -> String {
    let (identity, combined) = if is_max {
        ("lowest()", "larger(a, b)")
    } else {
        ("Value(0.0)", "a + b")
    };
    format!(
        "fn identity() -> Value {{ return {identity}; }}
        fn combine(a: Value, b: Value) -> Value {{ return {combined}; }}\n"
    )
}

/// The entry point. `body` finds its workgroup's number in `group`, and its own in `local`.
pub(crate) fn main(workgroup: usize, grid: Grid, more_inputs: &str, body: &str) -> String {
    let Grid { groups, columns } = grid;
    format!(
        "@compute @workgroup_size({workgroup})
        fn main(@builtin(workgroup_id) id: vec3<u32>, @builtin(local_invocation_index) local: u32, {more_inputs}) {{
            let group = id.y * {columns}u + id.x;
            if group >= {groups}u {{ return; }}
            {body}
        }}\n"
    )
}

/// One thread's loop over its terms, which it fetches by their numbers.
pub(crate) struct Gather<'a> {
    /// The function that gives a term.
    pub(crate) fetch: &'a str,
    /// An expression for the sum of no terms, and the function that joins two sums.
    pub(crate) nothing: &'a str,
    pub(crate) join: &'a str,
    /// The number of the first term, as an expression.
    pub(crate) first: &'a str,
    /// The loop has so many steps, each `stride` terms on.
    pub(crate) steps: usize,
    pub(crate) stride: usize,
    /// A step fetches so many terms before it joins any, each `gap` terms on.
    pub(crate) unroll: usize,
    pub(crate) gap: usize,
}

impl Gather<'_> {
    /// Statements that leave the result in `sum`, a variable that exists already.
    pub(crate) fn statements(&self) -> String {
        let Self {
            nothing,
            join,
            first,
            steps,
            stride,
            ..
        } = *self;
        let fetches = each(self.unroll, "\n", |k| {
            format!("let term{k} = {}(at + {}u);", self.fetch, k * self.gap)
        });
        let terms: Vec<_> = (0..self.unroll).map(|k| format!("term{k}")).collect();
        let mut body = format!("let at = {first} + step0 * {stride}u;\n{fetches}");
        let (mut result, mut level, mut run) = (tree(join, &terms), 0, 1);
        loop {
            let is_outermost = run * RUN >= steps;
            let (declare, sum, from, to) = if is_outermost {
                ("", "sum".to_owned(), "0u".to_owned(), format!("{steps}u"))
            } else {
                let from = format!("step{}", level + 1);
                let to = format!("min({from} + {}u, {steps}u)", run * RUN);
                ("var ", format!("sum{level}"), from, to)
            };
            body = format!(
                "{declare}{sum} = {nothing};
                for (var step{level} = {from}; step{level} < {to}; step{level} += {run}u) {{
                    {body}
                    {sum} = {join}({sum}, {result});
                }}"
            );
            if is_outermost {
                return body;
            }
            (result, level, run) = (sum, level + 1, run * RUN);
        }
    }
}

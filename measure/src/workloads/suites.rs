//! The built-in suites: each file of `workloads/`, and each network within one.

macro_rules! suite {
    ($stem:literal) => {
        suite!($stem as $stem)
    };
    ($stem:literal as $name:literal) => {
        (
            $name,
            include_str!(concat!("../../workloads/", $stem, ".txt")),
        )
    };
}

/// Any other name may be a user's rule, so a new one starts with `nn:`, and is not that of an `nn:` rule.
const FILES: &[(&str, &str)] = &[
    suite!("depthwise"),
    suite!("maxpool-blocked"),
    suite!("pooling"),
    suite!("reduce-2d"),
    suite!("reduce-2d-large"),
    suite!("reduce-dynamic"),
    suite!("reduce-fused"),
    suite!("conv" as "nn:conv-layers"),
    suite!("matmul" as "nn:matmul-layers"),
    suite!("networks" as "nn:networks"),
];

/// Each suite's name and text. A paragraph under a comment of one word is a suite of that name.
fn all() -> impl Iterator<Item = (&'static str, &'static str)> {
    let networks = FILES
        .iter()
        .flat_map(|(_, text)| text.split("\n\n"))
        .filter_map(|paragraph| {
            let (name, lines) = paragraph.strip_prefix("# ")?.split_once('\n')?;
            (!name.contains(' ')).then_some((name, lines))
        });
    networks.chain(FILES.iter().copied())
}

/// The text of a suite. Letter case, and `-` for `_`, make no difference.
pub(super) fn find(name: &str) -> Option<&'static str> {
    let plain = |name: &str| name.to_lowercase().replace('-', "_");
    all()
        .find(|(known, _)| plain(known) == plain(name))
        .map(|(_, text)| text)
}

/// The suite that a mistyped name most likely meant, or else all of them.
pub(super) fn hint(name: &str) -> String {
    let names = || all().map(|(known, _)| known);
    let likeness = |known: &str| {
        let like = |known| strsim::jaro_winkler(known, &name.to_lowercase());
        // A name with no prefix wins a tie.
        like(known).max(0.99 * like(known.trim_start_matches("nn:")))
    };
    match names().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) > 0.85 => format!("did you mean `{nearest}`?"),
        _ => format!("the suites are {}", Vec::from_iter(names()).join(", ")),
    }
}

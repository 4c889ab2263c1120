//! What to tell a user who has typed an unknown name.

/// Suggests the known name that is nearest to a mistyped one, or else lists them all.
pub(crate) fn hint(unknown: &str, known: &[&str]) -> String {
    let unknown = unknown.to_lowercase();
    let edits = |name: &str| strsim::osa_distance(&name.to_lowercase(), &unknown);
    // Any name of a letter or two is within two edits of any other.
    let is_near = |name: &str| edits(name) <= (name.len() / 3).max(2).min(name.len() / 2);
    match known.iter().min_by_key(|name| edits(name)) {
        Some(name) if is_near(name) || name.starts_with(&unknown) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("expected one of {}", known.join(", ")),
        None => "none is known here".into(),
    }
}

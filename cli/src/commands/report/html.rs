//! Small pieces of HTML.

use std::fmt::Display;

/// Any text, safe between tags and in a quoted attribute.
pub(super) fn text(value: impl Display) -> String {
    let escapes = [
        ('&', "&amp;"),
        ('<', "&lt;"),
        ('>', "&gt;"),
        ('"', "&quot;"),
        ('\'', "&#39;"),
    ];
    escapes
        .iter()
        .fold(value.to_string(), |text, (sign, escape)| {
            text.replace(*sign, escape)
        })
}

/// A share from 0 to 1 as a bar, with its label beside it.
pub(super) fn bar(share: f64, label: &str) -> String {
    let percent = 100.0 * share.clamp(0.0, 1.0);
    format!(
        r#"<span class="meter"><span class="track"><span class="fill" style="width:{percent:.0}%"></span></span><span class="number">{label}</span></span>"#
    )
}

/// A plot under its title, with a line that says how to read it.
pub(super) fn figure(title: &str, caption: &str, body: &str) -> String {
    format!("<figure><figcaption><b>{title}</b> {caption}</figcaption>{body}</figure>")
}

//! Small pieces of HTML.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::trial_table::SCRIPT_DIGEST;

/// A whole page, which can run no script and fetch nothing.
pub(crate) fn document(body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width,initial-scale=1";
                meta http-equiv="Content-Security-Policy" content={ "default-src 'none'; style-src 'unsafe-inline'; script-src '" (SCRIPT_DIGEST) "'" };
                title { "kerntune report" }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body { h1 { "kerntune report" } (body) }
        }
        "\n"
    }
}

/// A share from 0 to 1 as a bar, with its label beside it.
pub(crate) fn bar(share: f64, label: &str) -> Markup {
    let width = format!("width:{:.0}%", 100.0 * share.clamp(0.0, 1.0));
    html! {
        span.meter {
            span.track { span.fill style=(width) {} }
            span.number { (label) }
        }
    }
}

/// A share as a bar that is labelled in percent.
pub(crate) fn percent_bar(share: f64) -> Markup {
    bar(share, &format!("{:.0}%", 100.0 * share))
}

/// A plot under its title, with a line that says how to read it.
pub(crate) fn figure(title: &str, caption: &str, body: Markup) -> Markup {
    html! {
        figure {
            figcaption { b { (title) } " " (caption) }
            (body)
        }
    }
}

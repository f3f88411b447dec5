//! What the pages have in common.

use bayplan_pass::PodReason;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::output::plain;
use crate::report::summary::by_reason;
use crate::report::words::{count, some_of};

const MOST_REASONS: usize = 50;

/// A whole page, which adds `style` to the common one.
pub(in crate::report) fn document(title: &str, style: &'static str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(include_str!("base.css"))) (PreEscaped(style)) }
            }
            body { p.brand { (title) } (body) }
        }
    };
    // The page may be printed to a terminal.
    page.0.lines().flat_map(|line| [plain(line), "\n".into()]).collect()
}

/// A panel of sentences, or nothing if there are none.
pub(in crate::report) fn list(class: &str, title: &str, items: impl IntoIterator<Item: AsRef<str>>) -> Markup {
    let mut items = items.into_iter().take(MOST_REASONS).peekable();
    html! {
        @if items.peek().is_some() {
            section class=(class) {
                h2 { (title) }
                ul { @for item in items { li { (item.as_ref()) } } }
            }
        }
    }
}

pub(in crate::report) fn pod_reasons(class: &str, title: &str, notes: &[PodReason]) -> Markup {
    let reasons = by_reason(notes);
    html! {
        @if !notes.is_empty() {
            section class=(class) {
                h2 { (title) ": " (count(notes.len(), "pod")) }
                dl { @for (reason, pods) in reasons.iter().take(MOST_REASONS) { dt { (some_of(pods, 6)) } dd { (reason) } } }
                @if reasons.len() > MOST_REASONS {
                    p.muted { "-o json lists " (count(reasons.len() - MOST_REASONS, "more reason")) "." }
                }
            }
        }
    }
}

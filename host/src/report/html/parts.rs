//! What the pages have in common.

use bayplan_pass::PodReason;

use super::Markup;
use crate::report::summary::by_reason;
use crate::report::words::{count, some_of};

const HEAD: &str = concat!(
    r#"<!doctype html><html lang="en"><head><meta charset="utf-8">"#,
    r#"<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"#,
    r#"<meta name="viewport" content="width=device-width, initial-scale=1">"#,
);
const MOST_REASONS: usize = 50;

/// A whole page, which adds `style` to the common one.
pub(in crate::report) fn document(title: &str, style: &'static str, body: impl FnOnce(&mut Markup)) -> String {
    let mut page = Markup::default();
    page.raw(HEAD);
    page.leaf("title", "", title);
    page.nest("style", "", |page| [include_str!("base.css"), style].into_iter().for_each(|css| page.raw(css)));
    page.raw("</head><body>");
    page.leaf("p", "brand", title);
    body(&mut page);
    page.raw("</body></html>\n");
    page.into_string()
}

/// A panel of sentences, or nothing if there are none.
pub(in crate::report) fn list(
    page: &mut Markup,
    class: &'static str,
    title: &str,
    items: impl IntoIterator<Item: AsRef<str>>,
) {
    let mut items = items.into_iter().take(MOST_REASONS).peekable();
    if items.peek().is_some() {
        page.nest("section", class, |page| {
            page.leaf("h2", "", title);
            page.nest("ul", "", |page| items.for_each(|item| page.leaf("li", "", item.as_ref())));
        });
    }
}

pub(in crate::report) fn pod_reasons(page: &mut Markup, class: &'static str, title: &str, notes: &[PodReason]) {
    if notes.is_empty() {
        return;
    }
    let reasons = by_reason(notes);
    page.nest("section", class, |page| {
        page.leaf("h2", "", &format!("{title}: {}", count(notes.len(), "pod")));
        page.nest("dl", "", |page| {
            for (reason, pods) in reasons.iter().take(MOST_REASONS) {
                page.leaf("dt", "", &some_of(pods, 6));
                page.leaf("dd", "", reason);
            }
        });
        if reasons.len() > MOST_REASONS {
            page.leaf("p", "muted", &format!("-o json lists {}.", count(reasons.len() - MOST_REASONS, "more reason")));
        }
    });
}

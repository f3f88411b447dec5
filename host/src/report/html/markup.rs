//! HTML in which text can only ever be text.

use std::fmt::Write;

/// Tags and classes are `'static`, so nothing from the input can become one.
#[derive(Default)]
pub(in crate::report) struct Markup(String);

impl Markup {
    pub(in crate::report) fn raw(&mut self, html: &'static str) {
        self.0.push_str(html);
    }

    pub(in crate::report) fn text(&mut self, text: &str) {
        for letter in text.chars() {
            match letter {
                '\n' => self.0.push(letter),
                '&' | '<' | '>' | '"' | '\'' => _ = write!(self.0, "&#{};", u32::from(letter)),
                _ => self.0.push_str(&crate::output::plain(letter.encode_utf8(&mut [0; 4]))),
            }
        }
    }

    /// An element with attributes, of which empty ones are left out.
    pub(in crate::report) fn element(
        &mut self,
        tag: &'static str,
        attributes: &[(&'static str, &str)],
        content: impl FnOnce(&mut Self),
    ) {
        self.0.extend(["<", tag]);
        for (name, value) in attributes.iter().filter(|(_, value)| !value.is_empty()) {
            self.0.extend([" ", name, "=\""]);
            self.text(value);
            self.0.push('"');
        }
        self.0.push('>');
        content(self);
        self.0.extend(["</", tag, ">"]);
    }

    pub(in crate::report) fn nest(&mut self, tag: &'static str, class: &'static str, content: impl FnOnce(&mut Self)) {
        self.element(tag, &[("class", class)], content);
    }

    pub(in crate::report) fn leaf(&mut self, tag: &'static str, class: &'static str, text: &str) {
        self.nest(tag, class, |markup| markup.text(text));
    }

    pub(in crate::report) fn into_string(self) -> String {
        self.0
    }
}

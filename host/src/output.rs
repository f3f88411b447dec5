//! Writes results to stdout and everything else to stderr.
//!
//! Styles are dropped unless the stream is a terminal that wants them. Return a write's error with
//! `?`: if the reader has closed the pipe, the command then ends quietly.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use serde::Serialize;

/// The reader of stdout went away, as `head` does.
#[derive(Debug, thiserror::Error)]
#[error("the output was closed")]
struct Closed;

/// Prints `text` as it is, with no newline added.
pub(crate) fn print(text: impl Display) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    stdout.write_all(text.to_string().as_bytes()).and_then(|()| stdout.flush()).map_err(mark_closed)
}

/// Prints `value` as indented JSON and a newline.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    let mut stdout = BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut stdout, value).map_err(io::Error::from);
    written.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()).map_err(mark_closed)
}

fn mark_closed(error: io::Error) -> io::Error {
    if error.kind() == io::ErrorKind::BrokenPipe { io::Error::new(error.kind(), Closed) } else { error }
}

/// Whether `error` is a closed stdout, and not, say, a broken connection to a cluster.
pub(crate) fn is_closed(error: &anyhow::Error) -> bool {
    let mut causes = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()?.get_ref());
    causes.any(|cause| cause.is::<Closed>())
}

/// Prints a warning to stderr.
pub(crate) fn warn(message: impl Display) {
    tell("warning", AnsiColor::Yellow.on_default().bold(), message);
}

pub(crate) fn fail(error: &anyhow::Error) {
    tell("error", AnsiColor::Red.on_default().bold(), format_args!("{error:#}"));
}

/// Prints a remark to stderr.
pub(crate) fn note(message: impl Display) {
    tell("note", Style::new().dimmed(), message);
}

fn tell(label: &str, style: Style, message: impl Display) {
    // Later lines are indented, so that a name with a newline in it cannot pass for a message of ours.
    let message = message.to_string().split('\n').map(plain).collect::<Vec<_>>().join("\n  ");
    // With stderr closed there is nobody left to tell.
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {message}");
}

/// `text` with whatever a terminal would obey, or would use to reorder the line, written as an escape.
pub(crate) fn plain(text: &str) -> Cow<'_, str> {
    let acts =
        |letter: char| letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    let mut escaped = String::new();
    text.chars()
        .for_each(|letter| if acts(letter) { escaped.extend(letter.escape_default()) } else { escaped.push(letter) });
    escaped.into()
}

/// At most `bytes` of `text`.
pub(crate) fn clip(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    format!("{}...", &text[..text.floor_char_boundary(bytes.saturating_sub(3))])
}

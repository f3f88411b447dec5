//! What a policy says: bounded, and on one line.

use wasmtime::component::{ComponentType, Lift};

/// The most bytes kept of one message.
const MAX_LINE: usize = 2000;
/// What a line costs besides its text, so that empty ones are not free.
const LINE_COST: usize = 64;

#[derive(Clone, Copy, PartialEq, ComponentType, Lift)]
#[component(enum)]
#[repr(u8)]
#[expect(dead_code, reason = "wasmtime makes the values")]
pub(crate) enum Level {
    #[component(name = "debug")]
    Debug,
    #[component(name = "info")]
    Info,
    #[component(name = "warn")]
    Warn,
    #[component(name = "error")]
    Failure,
}

/// The log of one call.
pub(crate) struct Log {
    /// None once the cap has been reported.
    bytes_left: Option<usize>,
    /// Kept past the cap, since it may be a panic's.
    pub(crate) last_error: Option<String>,
}

impl Log {
    pub(crate) fn new(cap: usize) -> Self {
        Self { bytes_left: Some(cap), last_error: None }
    }

    pub(crate) fn write(&mut self, level: Level, message: &str) {
        if level == Level::Failure {
            self.last_error = Some(one_line(message));
        }
        let Some(left) = self.bytes_left else { return };
        let line = one_line(message);
        self.bytes_left = left.checked_sub(line.len() + LINE_COST);
        match level {
            _ if self.bytes_left.is_none() => {
                tracing::warn!("the policy logs too much; dropping the rest of this call's")
            }
            Level::Debug => tracing::debug!(target: "bayplan::policy", "policy: {line}"),
            Level::Info => tracing::info!(target: "bayplan::policy", "policy: {line}"),
            Level::Warn => tracing::warn!(target: "bayplan::policy", "policy: {line}"),
            Level::Failure => tracing::error!(target: "bayplan::policy", "policy: {line}"),
        }
    }
}

/// Cuts a policy's text short, and keeps it from forging log lines or steering a terminal.
pub(crate) fn one_line(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_LINE)];
    let line = kept.trim().replace(char::is_control, " ");
    if kept.len() < text.len() { line + "..." } else { line }
}

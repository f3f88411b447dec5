//! Writes to the host's log, or to standard error in native tests.

use std::fmt::Display;

#[cfg(target_arch = "wasm32")]
use crate::component::bindings::bayplan::policy::log::{Level, log};

/// Logs detail for the policy's author.
pub fn debug(message: impl Display) {
    log(Level::Debug, &message.to_string());
}

/// Logs ordinary progress.
pub fn info(message: impl Display) {
    log(Level::Info, &message.to_string());
}

/// Logs something that an operator should look at.
pub fn warn(message: impl Display) {
    log(Level::Warn, &message.to_string());
}

/// Logs a failure. The host reports the last one before a trap as its cause.
pub fn error(message: impl Display) {
    log(Level::Error, &message.to_string());
}

#[cfg(not(target_arch = "wasm32"))]
#[derive(Debug)]
enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

#[cfg(not(target_arch = "wasm32"))]
fn log(level: Level, message: &str) {
    eprintln!("{level:?}: {message}");
}

//! Writes a policy's log to `wasi:cli/stderr`, for stock hosts, which know nothing of `bayplan:policy/log`.

#![cfg(target_arch = "wasm32")]

use std::io::Write;

use self::bindings::exports::bayplan::policy::log::{Guest, Level};

#[allow(missing_docs, unreachable_pub, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        path: "../../wit",
        inline: "package bayplan:stderr-log; world stderr-log { export bayplan:policy/log@1.0.0; }",
        generate_all,
    });
}

struct Stderr;

impl Guest for Stderr {
    fn log(level: Level, message: String) {
        let level = match level {
            Level::Debug => return,
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        };
        let mut stderr = wasip2::cli::stderr::get_stderr();
        // A log that cannot be written must not fail the call.
        let _ = stderr.write_all(format!("{level}: {message}\n").as_bytes()).and_then(|()| Write::flush(&mut stderr));
    }
}

bindings::export!(Stderr with_types_in bindings);

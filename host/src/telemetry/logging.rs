//! Sends log records to stderr, filtered by `RUST_LOG`.

use std::io;

use tracing_subscriber::EnvFilter;

/// `bayplan` is a prefix, so it covers `bayplan_reconcile`. kube's watcher would warn at each poll of an optional
/// kind that we may not read; the watch layer logs the errors that matter.
const DEFAULT_FILTER: &str = "warn,bayplan=info,kube_runtime::watcher=error";

/// How a long-running command writes its log.
#[derive(Clone, Copy, Debug, Default, clap::ValueEnum)]
pub(crate) enum Format {
    /// One line a record, for people
    #[default]
    Text,
    /// One JSON object a record
    Json,
}

/// For `run`, which calls this itself once it knows its format.
pub(crate) fn start(format: Format) {
    let log = tracing_subscriber::fmt().with_env_filter(filter()).with_writer(io::stderr).log_internal_errors(false);
    // Fails only if an embedder has already set a subscriber, which is as good.
    let _ = match format {
        Format::Text => log.with_ansi(wants_colour()).try_init(),
        Format::Json => log.json().flatten_event(true).try_init(),
    };
}

/// For every other command, where times and modules are noise.
pub(crate) fn start_brief() {
    let log = tracing_subscriber::fmt().with_env_filter(filter()).with_writer(io::stderr).log_internal_errors(false);
    let _ = log.with_ansi(wants_colour()).without_time().with_target(false).try_init();
}

fn filter() -> EnvFilter {
    EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new(DEFAULT_FILTER))
}

fn wants_colour() -> bool {
    anstream::AutoStream::choice(&io::stderr()) != anstream::ColorChoice::Never
}

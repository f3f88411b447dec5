//! SIGTERM and SIGINT end the controller, SIGHUP reloads its policies, and SIGUSR2 prints its cache.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::policy::Loader;
use crate::telemetry::dump::Dumper;
use crate::telemetry::logging::Format;

#[cfg(unix)]
pub(super) fn listen(
    shutdown: CancellationToken,
    loader: Arc<Loader>,
    dumper: Dumper,
    log_format: Format,
) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (mut hang_up, mut user) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => shut_down(&shutdown),
                _ = interrupt.recv() => shut_down(&shutdown),
                _ = hang_up.recv() => loader.reload(),
                _ = user.recv() => drop(tokio::spawn(log_dump(dumper.clone(), log_format))),
            }
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn listen(shutdown: CancellationToken, _: Arc<Loader>, _: Dumper, _: Format) -> std::io::Result<()> {
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            shut_down(&shutdown);
        }
    });
    Ok(())
}

fn shut_down(shutdown: &CancellationToken) {
    tracing::info!("shutting down");
    shutdown.cancel();
}

#[cfg(unix)]
async fn log_dump(dumper: Dumper, log_format: Format) {
    match (dumper.dump().await, log_format) {
        (Ok(dump), Format::Text) => tracing::info!("cache dump\n{dump}"),
        (Ok(dump), Format::Json) => tracing::info!(dump = %serde_json::json!(dump), "cache dump"),
        (Err(error), _) => tracing::warn!(error = format!("{error:#}"), "cannot dump the cache"),
    }
}

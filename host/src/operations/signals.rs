//! SIGTERM and SIGINT end the controller, SIGHUP reloads its policies, and SIGUSR2 prints its cache.

use super::Operations;

#[cfg(unix)]
pub(super) fn listen(operations: Operations) -> std::io::Result<()> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let (mut hang_up, mut user) = (signal(SignalKind::hangup())?, signal(SignalKind::user_defined2())?);
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = terminate.recv() => shut_down(&operations),
                _ = interrupt.recv() => shut_down(&operations),
                _ = hang_up.recv() => operations.0.policies.reload(),
                _ = user.recv() => drop(tokio::spawn(log_dump(operations.clone()))),
            }
        }
    });
    Ok(())
}

#[cfg(not(unix))]
pub(super) fn listen(operations: Operations) -> std::io::Result<()> {
    tokio::spawn(async move {
        while tokio::signal::ctrl_c().await.is_ok() {
            shut_down(&operations);
        }
    });
    Ok(())
}

fn shut_down(operations: &Operations) {
    tracing::info!("shutting down");
    operations.0.shutdown.cancel();
}

#[cfg(unix)]
async fn log_dump(operations: Operations) {
    use crate::commands::logging::Format;

    match (operations.dump().await, operations.0.log_format) {
        (Ok(dump), Format::Text) => tracing::info!("cache dump\n{dump}"),
        (Ok(dump), Format::Json) => tracing::info!(dump = %serde_json::json!(dump), "cache dump"),
        (Err(error), _) => tracing::warn!(error = format!("{error:#}"), "cannot dump the cache"),
    }
}

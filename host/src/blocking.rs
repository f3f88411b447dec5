//! Crosses between code that blocks and code that is async.

use std::io;

/// Runs `work` to its end, from code that is not async.
pub(crate) fn block_on<F: Future>(work: F) -> io::Result<F::Output> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work))
}

/// Runs `work`, such as a call into the sandbox, off the async threads.
pub(crate) async fn unblock<T: Send + 'static>(
    work: impl FnOnce() -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

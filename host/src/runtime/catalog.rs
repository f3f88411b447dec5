//! Hands the live catalog to the controller, and tells `bayplan status` how fresh it is.

use std::time::Duration;

use anyhow::Result;
use bayplan_reconcile::Input;
use tokio::sync::mpsc;

use crate::aws::live::{REPORT_KEY, Readings, Report};
use crate::kube::state::StateMap;

/// How long a new leader waits for AWS before it plans with the built-in catalog.
const FIRST_WAIT: Duration = Duration::from_secs(30);

/// Sends the first catalog, if that comes soon, and returns what sends the later ones.
pub(super) async fn follow(
    mut readings: Readings,
    state: Option<StateMap>,
    inputs: mpsc::Sender<Input>,
) -> Result<impl Future<Output = Result<()>>> {
    let first = tokio::time::timeout(FIRST_WAIT, readings.wait_for(Option::is_some)).await;
    let mut sent = first.ok().and_then(|reading| reading.ok()?.as_ref()?.catalog.clone());
    if let Some(catalog) = sent.clone() {
        inputs.send(Input::Catalog(catalog)).await?;
    }
    Ok(async move {
        loop {
            let reading = readings.borrow_and_update().clone();
            if let Some(reading) = reading {
                if let Some(catalog) = reading.catalog.filter(|catalog| sent.as_ref() != Some(catalog)) {
                    inputs.send(Input::Catalog(sent.insert(catalog).clone())).await?;
                }
                report(state.as_ref(), Some(&reading.report)).await;
            }
            readings.changed().await?;
        }
    })
}

pub(super) async fn report(state: Option<&StateMap>, report: Option<&Report>) {
    let (Some(state), text) = (state, report.and_then(|report| serde_json::to_string(report).ok())) else { return };
    if let Err(error) = state.write([(REPORT_KEY.to_owned(), text)].into()).await {
        tracing::warn!(error = format!("{error:#}"), "cannot say how fresh the catalog is");
    }
}

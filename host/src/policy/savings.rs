//! In a dry run, publishes what each pool costs beside what it would cost repacked.

use std::time::Duration;

use super::Active;
use super::repack::{PoolCost, repack};
use crate::blocking::unblock;
use crate::telemetry::metrics::{Metrics, label};

/// Repacking costs several passes, and fleets change slowly.
const INTERVAL: Duration = Duration::from_secs(30);

pub(super) async fn publish(active: &Active, metrics: &Metrics) {
    let mut latest = active.latest_pass();
    let mut published = None;
    while latest.changed().await.is_ok() {
        let Some(pass) = latest.borrow_and_update().clone() else { continue };
        match unblock(move || Ok(repack(&pass.serving.policy, &pass.serving.context(pass.now()), pass.snapshot())?))
            .await
        {
            Ok(pools) if published.as_ref() == Some(&pools) => {}
            Ok(pools) => {
                let gauges = &metrics.repacked_cost;
                gauges.clear();
                for (pool, &PoolCost { nodes, cost, repacked_nodes, repacked_cost }) in &pools {
                    gauges.get_or_create(&[("pool", label(pool))]).set(repacked_cost);
                    tracing::info!(pool, nodes, cost, repacked_nodes, repacked_cost, "hourly cost, as is and repacked");
                }
                published = Some(pools);
            }
            Err(error) => tracing::warn!(error = format!("{error:#}"), "cannot work out the repacked cost"),
        }
        tokio::time::sleep(INTERVAL).await;
    }
}

//! Follows how large workloads are, once a rule reads that. Without one, nothing is listed or held.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_objects::{Kind, Object, Workloads};
use futures::{StreamExt, stream};
use kube::Client;
use tokio::sync::watch;

use crate::kube::Collection;
use crate::kube::watch::{Change, changes};

const KINDS: [Kind; 3] = [Kind::Deployment, Kind::StatefulSet, Kind::Job];
const LIST_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Default)]
pub(super) struct WorkloadWatch {
    is_wanted: watch::Sender<bool>,
    /// With the kinds that have been listed.
    known: watch::Sender<(Arc<Workloads>, BTreeSet<Kind>)>,
}

impl WorkloadWatch {
    pub(super) fn latest(&self) -> Arc<Workloads> {
        self.known.borrow().0.clone()
    }

    /// Starts the watches, and waits until they are current.
    pub(super) async fn start(&self) -> Result<()> {
        self.is_wanted.send_replace(true);
        let mut known = self.known.subscribe();
        let listed = tokio::time::timeout(LIST_TIME, known.wait_for(|(_, listed)| listed.len() == KINDS.len())).await;
        listed.map(drop).context("a rule reads owners, and Deployments, StatefulSets and Jobs cannot be listed")
    }

    /// Never returns.
    pub(super) async fn follow(&self, client: Client) {
        self.known.send_replace(Default::default());
        // Cannot fail, as `self` holds the sender.
        drop(self.is_wanted.subscribe().wait_for(|is_wanted| *is_wanted).await);
        let of_kind = |kind| changes(Collection::of_kind(client.clone(), kind), &[]).map(move |change| (kind, change));
        let mut changes = stream::select_all(KINDS.map(of_kind));
        while let Some((kind, change)) = changes.next().await {
            self.known.send_modify(|(workloads, listed)| {
                let (workloads, prefix) = (Arc::make_mut(workloads), format!("{kind}/"));
                match change {
                    Change::Applied(raw) => {
                        let progress = Object::from_json(kind, raw.json()).ok().and_then(|object| object.progress());
                        workloads.extend(progress.map(|progress| (prefix + &raw.key(), progress)));
                    }
                    Change::Deleted(raw) => drop(workloads.remove(&(prefix + &raw.key()))),
                    Change::Listed(keys) => {
                        workloads.retain(|id, _| id.strip_prefix(&prefix).is_none_or(|key| keys.contains(key)));
                        listed.insert(kind);
                    }
                    Change::Absent | Change::Lost(_) => {}
                }
            });
        }
    }
}

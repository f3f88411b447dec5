//! Follows the cluster's Policy objects.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::StreamExt;
use kube::{Api, Client};
use tokio::sync::watch;

use crate::kube::Collection;
use crate::kube::crds::policy::{Mode, Policy};
use crate::kube::watch::{Change, changes};

/// None until all have been read: the policy of the flags must not act in place of an unseen one.
pub(super) type Objects = Option<Arc<Vec<Policy>>>;

pub(super) async fn follow(client: Client, objects: watch::Sender<Objects>) {
    let mut changes = changes(Collection::new("Policy", Api::<Policy>::all(client)), &[404]);
    // By name: the last version that could be read, if one could.
    let (mut known, mut current) = (BTreeMap::<String, Option<Policy>>::new(), false);
    while let Some(change) = changes.next().await {
        match change {
            Change::Applied(object) => {
                let entry = known.entry(object.key()).or_default();
                match object.parse() {
                    Ok(policy) => *entry = Some(policy),
                    Err(cause) => {
                        tracing::warn!(kind = "Policy", name = object.key(), "skipping a malformed object: {cause}")
                    }
                }
            }
            Change::Deleted(object) => drop(known.remove(&object.key())),
            Change::Listed(names) => {
                known.retain(|name, _| names.contains(name));
                current = true;
            }
            Change::Absent => {
                tracing::warn!("cannot watch Policy objects: their CRD is not installed");
                (known, current) = (BTreeMap::new(), true);
            }
            Change::Lost(_) => current = false,
        }
        if current && let Some(all) = known.values().cloned().collect() {
            objects.send_replace(Some(Arc::new(all)));
        }
    }
}

pub(super) fn in_mode(objects: &watch::Receiver<Objects>, mode: Mode) -> Option<Vec<Policy>> {
    Some(objects.borrow().as_ref()?.iter().filter(|object| object.spec.mode == mode).cloned().collect())
}

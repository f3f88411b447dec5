//! The controller's copy of the federation, kept by watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_contract::words::effect::NO_EXECUTE;

use super::objects::{Federation, Kind, Member};
use crate::kube::watch::Change;

#[derive(Default)]
pub(super) struct Mirror {
    pub(super) federation: Arc<Federation>,
    listed: BTreeSet<Kind>,
    pub(super) first_seen: FirstSeen,
}

impl Mirror {
    pub(super) fn is_synced(&self) -> bool {
        self.listed.len() == Kind::ALL.len()
    }

    /// Returns whether the change calls for a new decision.
    pub(super) fn absorb(&mut self, kind: Kind, change: Change) -> bool {
        let federation = Arc::make_mut(&mut self.federation);
        match change {
            Change::Applied(object) => {
                let parsed = object.parse().map_err(anyhow::Error::from);
                parsed.and_then(|parsed| federation.insert(kind, &parsed)).unwrap_or_else(|error| {
                    tracing::warn!(kind = kind.name(), name = object.key(), %error, "skipped a malformed object");
                    federation.remove(kind, &object.key())
                })
            }
            Change::Deleted(object) => federation.remove(kind, &object.key()),
            Change::Listed(_) => self.listed.insert(kind),
            // The next list brings back all that is still there.
            Change::Lost(_) | Change::Absent => {
                federation.clear(kind);
                self.listed.remove(&kind);
                false
            }
        }
    }
}

/// When each NoExecute taint was first seen, by cluster and key.
#[derive(Default)]
pub(super) struct FirstSeen(BTreeMap<(String, String), Timestamp>);

impl FirstSeen {
    /// Gives a time to each such taint that lacks one, or its tolerations would never run out.
    pub(super) fn stamp(&mut self, federation: &mut Federation, now: Timestamp) {
        let earlier = std::mem::take(&mut self.0);
        for Member { cluster, .. } in federation.clusters.values_mut() {
            for taint in cluster.taints.iter_mut().filter(|taint| taint.effect == NO_EXECUTE) {
                let key = (cluster.name.clone(), taint.key.clone());
                let time = *taint.added_at.get_or_insert(earlier.get(&key).copied().unwrap_or(now));
                self.0.insert(key, time);
            }
        }
    }
}

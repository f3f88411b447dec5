//! The controller's copy of the federation, kept by watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::Timestamp;
use bayplan_contract::words::effect::NO_EXECUTE;
use kube::api::DynamicObject;
use kube::runtime::watcher::Event;
use serde_json::json;

use super::objects::{Federation, Kind};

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

    /// Returns whether the event calls for a new decision.
    pub(super) fn absorb(&mut self, kind: Kind, event: Event<DynamicObject>) -> bool {
        let federation = Arc::make_mut(&mut self.federation);
        let key = |object: &DynamicObject| {
            kind.key(object.metadata.namespace.as_deref(), object.metadata.name.as_deref().unwrap_or_default())
        };
        match event {
            Event::Init => {
                federation.clear(kind);
                self.listed.remove(&kind);
                false
            }
            Event::InitDone => self.listed.insert(kind),
            Event::InitApply(object) | Event::Apply(object) => {
                federation.insert(kind, &json!(object)).unwrap_or_else(|error| {
                    tracing::warn!(kind = kind.name(), name = key(&object), %error, "skipped a malformed object");
                    federation.remove(kind, &key(&object))
                })
            }
            Event::Delete(object) => federation.remove(kind, &key(&object)),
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
        for cluster in federation.clusters.values_mut() {
            for taint in cluster.taints.iter_mut().filter(|taint| taint.effect == NO_EXECUTE) {
                let key = (cluster.name.clone(), taint.key.clone());
                let time = *taint.added_at.get_or_insert(earlier.get(&key).copied().unwrap_or(now));
                self.0.insert(key, time);
            }
        }
    }
}

//! What one look at a federation calls for.

use bayplan_contract::{Taint, Timestamp};
use serde::{Serialize, Serializer};

use super::objects::{Kind, TaintSpec, to_second};

/// Serialized, it is the `karmada` key of `bayplan plan -o json`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failover {
    pub(super) taint_changes: Vec<TaintChange>,
    /// Evictions that are due.
    pub(super) evictions: Vec<Eviction>,
    /// Evictions that fall due later, soonest first.
    pub(super) upcoming_evictions: Vec<Eviction>,
    /// Why no NoExecute taint is added and nothing is evicted.
    pub(super) held_back: Option<String>,
    /// Clusters and bindings that are left as they are, against the policy's word or without asking it.
    pub(super) left_alone: Vec<LeftAlone>,
    #[serde(skip)]
    pub(super) wake_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct TaintChange {
    pub(super) cluster: String,
    #[serde(serialize_with = "as_in_a_spec")]
    pub(super) add: Vec<Taint>,
    #[serde(serialize_with = "as_in_a_spec")]
    pub(super) remove: Vec<Taint>,
    /// The cluster's taints after the change.
    #[serde(skip)]
    pub(super) result: Vec<Taint>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct Eviction {
    pub(super) kind: Kind,
    pub(super) binding: String,
    pub(super) cluster: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) at: Option<jiff::Timestamp>,
}

#[derive(Debug, Serialize)]
pub(super) struct LeftAlone {
    pub(super) kind: Kind,
    pub(super) name: String,
    pub(super) reason: String,
}

fn as_in_a_spec<S: Serializer>(taints: &[Taint], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(taints.iter().map(TaintSpec::from))
}

impl TaintChange {
    pub(super) fn sentence(&self) -> String {
        let added = self.add.iter().map(|taint| format!("add {taint}"));
        added.chain(self.remove.iter().map(|taint| format!("remove {taint}"))).collect::<Vec<_>>().join(", ")
    }
}

impl Eviction {
    pub(super) fn new(kind: Kind, binding: &str, cluster: &str, at: Option<Timestamp>) -> Self {
        Self { kind, binding: binding.to_owned(), cluster: cluster.to_owned(), at: at.map(to_second) }
    }
}

impl Failover {
    /// Each finding as a subject and a sentence, the most pressing first.
    pub(crate) fn entries(&self) -> Vec<(String, String)> {
        let named = |kind: Kind, name: &str| format!("{} {name}", kind.name());
        let held = self.held_back.iter().map(|reason| ("Failover is held back".to_owned(), reason.clone()));
        let taints = self.taint_changes.iter().map(|each| (named(Kind::Cluster, &each.cluster), each.sentence()));
        let evictions = self.evictions.iter().chain(&self.upcoming_evictions).map(|each| {
            let when = each.at.map_or("now".to_owned(), |time| format!("at {time}"));
            (named(each.kind, &each.binding), format!("evict from {} {when}", each.cluster))
        });
        let left =
            self.left_alone.iter().map(|each| (named(each.kind, &each.name), format!("left alone: {}", each.reason)));
        held.chain(taints).chain(evictions).chain(left).collect()
    }
}

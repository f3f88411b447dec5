//! Building a snapshot.
use crate::catalog::Prices;
use crate::{Cluster, History, Options, Pod, Warning};
use bayplan_contract::Snapshot;
use std::collections::BTreeSet;
use std::sync::Arc;
/// A snapshot, and what the host keeps to itself about it.
#[derive(Clone, Debug, Default)]
pub struct Built {
    /// What the policy gets. The caller fills in `evicted-at` and what to explain.
    pub snapshot: Snapshot,
    /// The pod of each id, in the order of their keys.
    pub pods: Vec<Arc<Pod>>,
    /// Where the prices come from.
    pub prices: Prices,
    /// What a user should know about the input.
    pub warnings: Vec<Warning>,
}
impl Built {
    /// The id of the pod with this key.
    pub fn pod_id(&self, key: &str) -> Option<u32> {
        self.pods.binary_search_by(|pod| pod.key().as_str().cmp(key)).ok().map(|id| id as u32)
    }
}
/// Builds the snapshot of one pass. `set_aside` has the keys of the waiting pods to leave out.
pub fn build(_cluster: &Cluster, _options: &Options, _history: &History, _set_aside: &BTreeSet<String>) -> Built {
    Built::default()
}

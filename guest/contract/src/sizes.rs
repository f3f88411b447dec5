//! The nodes that a pool has with no pod to ask for them. It travels in `extensions`.

use crate::words::phase;
use crate::{Pool, Snapshot, lookup, set_pair};

const LEAST_NODES: &str = "least-nodes";
const FIXED: &str = "fixed";
const MAX_SPARE_NODES: &str = "max-spare-nodes";

impl Pool {
    fn count(&self, key: &str) -> u32 {
        lookup(&self.extensions, key).and_then(|count| count.parse().ok()).unwrap_or(0)
    }

    /// How many nodes are bought for it whatever the demand. Its `min_nodes` is at least that.
    pub fn least_nodes(&self) -> u32 {
        self.count(LEAST_NODES)
    }

    /// Whether it is to have no more than [`Self::least_nodes`] either.
    pub fn is_fixed(&self) -> bool {
        lookup(&self.extensions, FIXED).is_some()
    }

    /// How many of its nodes may have no pod before a policy's own headroom buys no more.
    pub fn max_spare_nodes(&self) -> u32 {
        self.count(MAX_SPARE_NODES)
    }

    /// Whether a node may be bought for no pod while it has so many nodes, of which so many are spare.
    pub fn may_buy_empty(&self, nodes: i64, spare: i64) -> bool {
        nodes < self.least_nodes().into() || spare < self.max_spare_nodes().into()
    }

    #[doc(hidden)]
    pub fn set_sizes(&mut self, least_nodes: u32, is_fixed: bool, max_spare_nodes: u32) {
        self.min_nodes = least_nodes;
        is_fixed.then(|| set_pair(&mut self.extensions, FIXED, ""));
        for (key, count) in [(LEAST_NODES, least_nodes), (MAX_SPARE_NODES, max_spare_nodes)] {
            (count > 0).then(|| set_pair(&mut self.extensions, key, &count.to_string()));
        }
    }
}

impl Snapshot {
    /// By node: whether it stays, and neither has nor awaits a pod that could run elsewhere.
    pub fn spare_nodes(&self) -> Vec<bool> {
        let mut spare = Vec::from_iter(self.nodes.iter().map(|node| node.phase != phase::LEAVING));
        for pod in self.pods.iter().filter(|pod| self.groups.get(pod.group as usize).is_some_and(|it| !it.node_bound)) {
            for node in pod.node.into_iter().chain(pod.nominated) {
                spare.get_mut(node as usize).into_iter().for_each(|is_spare| *is_spare = false);
            }
        }
        spare
    }
}

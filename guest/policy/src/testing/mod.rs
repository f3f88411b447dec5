//! Builders for testing a policy natively, with `cargo test`.
//!
//! ```
//! use bayplan_policy::testing::{call, instance_type, pod, snapshot};
//! use bayplan_policy::{DefaultPolicy, Policy};
//!
//! let cluster = snapshot()
//!     .instance_type(instance_type("small", 2, 4).offering("a", "spot", 0.03))
//!     .pod(pod("web").cpu(500).replicas(3))
//!     .build();
//! let decisions = DefaultPolicy {}.plan(&call(), &cluster);
//! assert!(decisions.unplaced.is_empty());
//! ```
//!
//! What a builder returns is a plain record, so set any other field directly.

mod machines;
mod pods;

use bayplan_contract::internal::set_amount;
use bayplan_contract::{Decisions, Launch, Pod, Removal, Snapshot, Timestamp};

pub use machines::{InstanceTypeBuilder, NodeBuilder, PoolBuilder, instance_type, node, pool};
pub use pods::{PodBuilder, pod};

use crate::Call;

/// The time of [`call`]: Thursday 2026-01-01 00:00 UTC.
pub const NOW: Timestamp = 1_767_225_600_000;

/// A call as `bayplan plan` makes it, at [`NOW`] and with default settings.
pub fn call() -> Call {
    Call { now: NOW, offline: true, ..Call::default() }
}

/// Every launch in `decisions`.
pub fn launches(decisions: &Decisions) -> Vec<&Launch> {
    decisions.moves.iter().flat_map(|step| &step.launches).collect()
}

/// Every removal in `decisions`.
pub fn removals(decisions: &Decisions) -> Vec<&Removal> {
    decisions.moves.iter().flat_map(|step| &step.removals).collect()
}

/// Starts an empty snapshot. Unless it is given a pool, it gets `pool("default")`.
pub fn snapshot() -> SnapshotBuilder {
    SnapshotBuilder { snapshot: Snapshot::default(), pods: Vec::new() }
}

/// Builds a [`Snapshot`].
#[derive(Clone, Debug)]
#[must_use]
pub struct SnapshotBuilder {
    snapshot: Snapshot,
    pods: Vec<PodBuilder>,
}

impl SnapshotBuilder {
    /// Adds a pool.
    pub fn pool(mut self, pool: PoolBuilder) -> Self {
        self.snapshot.pools.push(pool.build());
        self
    }

    /// Adds an instance type to the catalog.
    pub fn instance_type(mut self, instance_type: InstanceTypeBuilder) -> Self {
        self.snapshot.instance_types.push(instance_type.build());
        self
    }

    /// Adds a node.
    pub fn node(mut self, node: NodeBuilder) -> Self {
        self.snapshot.nodes.push(node.build());
        self
    }

    /// Adds a pod and its replicas as one group. Pods get their ids in the order in which they are added.
    pub fn pod(mut self, pod: PodBuilder) -> Self {
        self.pods.push(pod);
        self
    }

    /// The snapshot.
    ///
    /// # Panics
    ///
    /// If a pod is on a node that was not added.
    pub fn build(self) -> Snapshot {
        let mut snapshot = self.snapshot;
        if snapshot.pools.is_empty() {
            snapshot.pools.push(pool("default").build());
        }
        for (builder, group) in self.pods.iter().zip(0..) {
            let node = builder.node().map(|name| {
                let index = snapshot.nodes.iter().position(|node| node.name == name);
                index.unwrap_or_else(|| panic!("a pod is on {name}, which is not in the snapshot")) as u32
            });
            snapshot.groups.push(builder.group());
            let pod = Pod { group, node, ready: node.is_some(), ..Pod::default() };
            snapshot.pods.extend(std::iter::repeat_n(pod, builder.replicas));
        }
        snapshot
    }
}

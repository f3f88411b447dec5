//! The values that the contract's open sets have today.

/// Values of `taint.effect`.
pub mod effect {
    /// New pods stay away.
    pub const NO_SCHEDULE: &str = "NoSchedule";
    /// New pods stay away if they can.
    pub const PREFER_NO_SCHEDULE: &str = "PreferNoSchedule";
    /// Running pods leave too.
    pub const NO_EXECUTE: &str = "NoExecute";
}

/// Values of `node.phase`.
pub mod phase {
    /// Not yet registered.
    pub const LAUNCHING: &str = "launching";
    /// Registered, but not yet open.
    pub const STARTING: &str = "starting";
    /// Open.
    pub const RUNNING: &str = "running";
    /// Being drained or deleted.
    pub const LEAVING: &str = "leaving";
}

/// Values of `removal.cause`.
pub mod cause {
    /// It has no pod that would have to move.
    pub const EMPTY: &str = "Empty";
    /// Its pods can run for less.
    pub const UNDERUTILIZED: &str = "Underutilized";
    /// It no longer matches its pool.
    pub const DRIFTED: &str = "Drifted";
    /// It is older than its pool allows.
    pub const EXPIRED: &str = "Expired";
    /// It has been down or faulty for too long.
    pub const UNHEALTHY: &str = "Unhealthy";
    /// Its slice goes, whole.
    pub const RELEASED: &str = "Released";
}

/// Values of `topology-rule.kind`.
pub mod topology {
    /// A topology spread constraint.
    pub const SPREAD: &str = "spread";
    /// Pod affinity.
    pub const AFFINITY: &str = "affinity";
    /// Pod anti-affinity.
    pub const ANTI_AFFINITY: &str = "anti-affinity";
}

/// Values of `node-rule.source`, or how they start.
pub mod source {
    /// `spec.nodeSelector`.
    pub const NODE_SELECTOR: &str = "node selector";
    /// `spec.affinity.nodeAffinity`.
    pub const NODE_AFFINITY: &str = "node affinity";
    /// A volume's node affinity, or a storage class's allowed topologies.
    pub const VOLUME: &str = "volume";
    /// A resource claim's demand for a node that has such devices, or that has the ones allocated to it.
    pub const RESOURCE_CLAIM: &str = "resource claim";
}

/// Values of `pool.consolidation`.
pub mod consolidation {
    /// Only empty nodes go.
    pub const WHEN_EMPTY: &str = "WhenEmpty";
    /// Nodes go whenever that is worth it.
    pub const WHEN_EMPTY_OR_UNDERUTILIZED: &str = "WhenEmptyOrUnderutilized";
    /// As `WhenEmptyOrUnderutilized`, which already weighs the saving against the pods disturbed.
    pub const BALANCED: &str = "Balanced";
}

/// Values of `offering.capacity-type`.
pub mod capacity {
    /// Bought at list price.
    pub const ON_DEMAND: &str = "on-demand";
    /// Can be taken back.
    pub const SPOT: &str = "spot";
    /// Set aside for us.
    pub const RESERVED: &str = "reserved";
}

/// Values of `job-role.role`.
pub mod role {
    /// Completion index 0.
    pub const LEADER: &str = "leader";
    /// Any other index.
    pub const FOLLOWER: &str = "follower";
    /// In a Job that has no indexes, and so no leader.
    pub const UNINDEXED: &str = "unindexed";
}

/// Values of `slice.owner`.
pub mod owner {
    /// The JobSet runs, or is about to.
    pub const ACTIVE: &str = "active";
    /// The JobSet is suspended.
    pub const SUSPENDED: &str = "suspended";
    /// The JobSet has completed or failed.
    pub const ENDED: &str = "ended";
    /// The JobSet has been deleted.
    pub const GONE: &str = "gone";
    /// The host cannot see JobSets.
    pub const UNKNOWN: &str = "unknown";
}

/// A value of `pod-group.protected` that has a meaning besides being a reason.
pub mod protection {
    /// Nothing will recreate the pod if it is evicted.
    pub const NO_CONTROLLER: &str = "has no controller";
}

/// The `drift` of a node that nothing is wrong with.
pub const ASKED_TO_REPLACE: &str = "an operator has asked for its replacement";

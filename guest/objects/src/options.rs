//! The choices that a caller makes for one snapshot.

use bayplan_contract::Timestamp;

use crate::catalog::DEFAULT_SPOT_DISCOUNT;

/// How to build a snapshot.
#[derive(Clone, Debug, PartialEq)]
pub struct Options {
    /// The time of the pass.
    pub now: Timestamp,
    /// Label and annotation keys that split groups: the policy's `needs.group-by`, which may ask for details too.
    pub group_by: Vec<String>,
    /// The share of the on-demand price that the built-in catalog takes off for spot, from 0 to 1.
    pub spot_discount: f64,
    /// The GiB of disk that built-in EC2 types have. None takes it from the nodes, or else the default.
    pub disk_gib: Option<u32>,
    /// Whether a node counts as ours when its `karpenter.sh/nodepool` names a NodePool of the cluster.
    pub adopt_karpenter_nodes: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            now: 0,
            group_by: Vec::new(),
            spot_discount: DEFAULT_SPOT_DISCOUNT,
            disk_gib: None,
            adopt_karpenter_nodes: false,
        }
    }
}

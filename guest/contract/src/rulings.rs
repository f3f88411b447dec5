//! What the host's rules have ruled for one pass, in the snapshot's terms. It reaches the planner as JSON, in the
//! context's extensions.

use serde::{Deserialize, Serialize};

use crate::{Node, Resources, Snapshot};

/// In `context.extensions`: a list of [`Ruling`], in the rules' order. In `decisions.extensions`: they were applied.
pub const KEY: &str = "rulings";
/// In place of a group: nodes that are bought for no pod.
pub const NO_POD: u32 = u32::MAX;

/// One rule's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ruling {
    /// The rule's name.
    pub rule: String,
    /// Where pods may not go.
    pub refusals: Vec<Refusal>,
    /// By group: how many pods of its workload the refusals do not apply to.
    pub exceptions: Vec<(u32, u32)>,
    /// Whether a node that runs a refused pod is replaced.
    pub enforce: bool,
    /// By [`OfferIds`], ascending.
    pub prices: Vec<(u32, f64)>,
    /// By group: why its waiting pods buy nothing.
    pub withheld: Vec<(u32, String)>,
    /// By node name: why it stays.
    pub kept: Vec<(String, String)>,
    /// By node name: why it goes.
    pub replaced: Vec<(String, String)>,
    /// By pool name: for how many pods to keep room, and what each requests.
    pub headroom: Vec<(String, u32, Resources)>,
    /// Sentences for the operator.
    pub notices: Vec<String>,
}

/// Keeps some groups off some offers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refusal {
    /// Indexes into the snapshot's groups, or [`NO_POD`].
    pub groups: Vec<u32>,
    /// By [`OfferIds`], ascending.
    pub offers: Vec<u32>,
    /// Why.
    pub reason: String,
}

/// Numbers each offering of each instance type in each pool, in the snapshot's order.
pub struct OfferIds {
    /// By instance type, and then their sum.
    starts: Vec<u32>,
}

impl OfferIds {
    /// For this snapshot.
    pub fn new(snapshot: &Snapshot) -> Self {
        let mut starts = vec![0];
        snapshot.instance_types.iter().for_each(|it| starts.push(starts[starts.len() - 1] + it.offerings.len() as u32));
        Self { starts }
    }

    /// From the three indexes.
    pub fn of(&self, pool: usize, instance_type: usize, offering: usize) -> u32 {
        pool as u32 * self.starts[self.starts.len() - 1] + self.starts[instance_type] + offering as u32
    }

    /// What a node of ours was bought as, if the catalog still has that.
    pub fn of_node(&self, snapshot: &Snapshot, node: &Node) -> Option<u32> {
        let (pool, choice) = (node.pool.as_ref()?, node.choice());
        let listed = snapshot.instance_types.iter().position(|it| it.name == choice.instance_type)?;
        let mut offerings = snapshot.instance_types[listed].offerings.iter();
        let offering = offerings.position(|it| it.zone == choice.zone && it.capacity_type == choice.capacity_type)?;
        Some(self.of(snapshot.pools.iter().position(|it| it.name == *pool)?, listed, offering))
    }
}

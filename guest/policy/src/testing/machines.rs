//! Builds instance types, pools and nodes.

use bayplan_contract::words::{capacity, consolidation, phase};
use bayplan_contract::{
    InstanceType, Node, NodeState, OfferedLabels, Offering, Pool, Requirement, Taint, keys, set_pair,
};

use super::set_amount;

/// Starts an amd64 Linux instance type with 110 pod slots, no overhead and no offering.
pub fn instance_type(name: &str, cores: i64, gibibytes: i64) -> InstanceTypeBuilder {
    InstanceTypeBuilder(InstanceType { name: name.into(), ..InstanceType::default() })
        .label(keys::INSTANCE_TYPE, name)
        .label(keys::ARCH, "amd64")
        .label(keys::OS, "linux")
        .resource(keys::CPU, cores * 1000)
        .resource(keys::MEMORY, gibibytes << 30)
        .resource(keys::PODS, 110)
}

/// Builds an [`InstanceType`].
#[derive(Clone, Debug)]
#[must_use]
pub struct InstanceTypeBuilder(InstanceType);

impl InstanceTypeBuilder {
    /// Sets a label of its nodes.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        set_pair(&mut self.0.labels, key, value);
        self
    }

    /// Sets how much it has of a resource, in the contract's units.
    pub fn resource(mut self, name: &str, amount: i64) -> Self {
        set_amount(&mut self.0.capacity, name, amount);
        set_amount(&mut self.0.allocatable, name, amount);
        self
    }

    /// Adds a way to buy it.
    pub fn offering(mut self, zone: &str, capacity_type: &str, price: f64) -> Self {
        let (zone, capacity_type) = (zone.into(), capacity_type.into());
        self.0.offerings.push(Offering { zone, capacity_type, price: Some(price), available: true });
        self
    }

    /// The instance type.
    pub fn build(self) -> InstanceType {
        self.0
    }
}

/// Starts a pool that may launch anything, and consolidate at once without a budget.
pub fn pool(name: &str) -> PoolBuilder {
    PoolBuilder(Pool {
        name: name.into(),
        labels: vec![(keys::POOL.into(), name.into())],
        consolidation: consolidation::WHEN_EMPTY_OR_UNDERUTILIZED.into(),
        consolidate_after: Some(0),
        ..Pool::default()
    })
}

/// Builds a [`Pool`].
#[derive(Clone, Debug)]
#[must_use]
pub struct PoolBuilder(Pool);

impl PoolBuilder {
    /// Sets a label of its nodes.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        set_pair(&mut self.0.labels, key, value);
        self
    }

    /// Allows only nodes whose label `key` has one of `values`.
    pub fn requires(mut self, key: &str, values: &[&str]) -> Self {
        let values = values.iter().map(|value| (*value).to_owned()).collect();
        self.0.requirements.push(Requirement { key: key.into(), operator: "In".into(), values });
        self
    }

    /// Adds a taint to its nodes.
    pub fn taint(mut self, key: &str, effect: &str) -> Self {
        self.0.taints.push(Taint { key: key.into(), effect: effect.into(), ..Taint::default() });
        self
    }

    /// Limits the sum of its nodes' capacities.
    pub fn limit(mut self, resource: &str, amount: i64) -> Self {
        set_amount(&mut self.0.limits, resource, amount);
        self
    }

    /// The pool.
    pub fn build(self) -> Pool {
        self.0
    }
}

/// Starts a running node of the pool `default`, bought by the first offering of its type.
pub fn node(name: &str, of: &InstanceTypeBuilder) -> NodeBuilder {
    let unpriced = Offering { capacity_type: capacity::ON_DEMAND.into(), ..Offering::default() };
    let (instance_type, pool) = (&of.0, &pool("default").build());
    let offering = instance_type.offerings.first().unwrap_or(&unpriced);
    let node = Node {
        name: name.into(),
        labels: OfferedLabels { pool, instance_type, offering, extra: &[] }.to_pairs(),
        capacity: instance_type.capacity.clone(),
        allocatable: instance_type.allocatable.clone(),
        phase: phase::RUNNING.into(),
        pool: Some(pool.name.clone()),
        price: offering.price,
        ..Node::default()
    };
    NodeBuilder(node).label(keys::HOSTNAME, name)
}

/// Builds either of a node's two records.
#[derive(Clone, Debug)]
#[must_use]
pub struct NodeBuilder(Node);

impl NodeBuilder {
    /// Sets a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        set_pair(&mut self.0.labels, key, value);
        self
    }

    /// Moves it to another pool.
    pub fn pool(mut self, name: &str) -> Self {
        self.0.pool = Some(name.into());
        self.label(keys::POOL, name)
    }

    /// Adds a taint.
    pub fn taint(mut self, key: &str, effect: &str) -> Self {
        self.0.taints.push(Taint { key: key.into(), effect: effect.into(), ..Taint::default() });
        self
    }

    /// The record that significance sees.
    pub fn state(&self) -> NodeState {
        let Node { name, labels, taints, allocatable, .. } = self.0.clone();
        NodeState { name, labels, taints, allocatable, ..NodeState::default() }
    }

    /// The record that the planner's hooks see.
    pub fn build(self) -> Node {
        self.0
    }
}

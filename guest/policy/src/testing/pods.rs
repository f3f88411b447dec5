//! Builds pods.

use bayplan_contract::words::source;
use bayplan_contract::{Condition, NodeRule, PodGroup, PodState, Requirement, Shape, Toleration, keys, set_pair};

use super::set_amount;

/// Starts a pending pod of a ReplicaSet in the namespace `default`, which requests only its slot.
pub fn pod(name: &str) -> PodBuilder {
    let state = PodState {
        namespace: "default".into(),
        name: name.into(),
        owner_kind: "ReplicaSet".into(),
        phase: "Pending".into(),
        requests: vec![(keys::PODS.into(), 1)],
        ..PodState::default()
    };
    PodBuilder { state, selector: Vec::new(), priority: 0, replicas: 1 }
}

/// Builds either of a pod's two records.
#[derive(Clone, Debug)]
#[must_use]
pub struct PodBuilder {
    state: PodState,
    selector: Vec<Requirement>,
    priority: i32,
    pub(super) replicas: usize,
}

impl PodBuilder {
    /// Sets its namespace.
    pub fn namespace(mut self, namespace: &str) -> Self {
        self.state.namespace = namespace.into();
        self
    }

    /// Sets a label.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        set_pair(&mut self.state.labels, key, value);
        self
    }

    /// Sets an annotation.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        set_pair(&mut self.state.annotations, key, value);
        self
    }

    /// Requests processor time.
    pub fn cpu(self, millicores: i64) -> Self {
        self.request(keys::CPU, millicores)
    }

    /// Requests memory.
    pub fn memory(self, mebibytes: i64) -> Self {
        self.request(keys::MEMORY, mebibytes << 20)
    }

    /// Requests any resource, in the contract's units.
    pub fn request(mut self, resource: &str, amount: i64) -> Self {
        set_amount(&mut self.state.requests, resource, amount);
        self
    }

    /// Adds to its node selector.
    pub fn selects(mut self, key: &str, value: &str) -> Self {
        self.state.selected_keys.push(key.into());
        self.selector.push(Requirement { key: key.into(), operator: "In".into(), values: vec![value.into()] });
        self
    }

    /// Tolerates every taint with this key, forever.
    pub fn tolerates(mut self, key: &str) -> Self {
        self.state.tolerations.push(Toleration { key: key.into(), operator: "Exists".into(), ..Toleration::default() });
        self
    }

    /// Sets its priority.
    pub fn priority(mut self, priority: i32) -> Self {
        self.priority = priority;
        self
    }

    /// Says that the scheduler has found no node for it.
    pub fn unschedulable(mut self) -> Self {
        self.state.conditions.push(Condition {
            kind: "PodScheduled".into(),
            status: "False".into(),
            reason: "Unschedulable".into(),
            ..Condition::default()
        });
        self
    }

    /// Makes it run on the node of this name.
    pub fn on(mut self, node: &str) -> Self {
        (self.state.node, self.state.phase) = (node.into(), "Running".into());
        self
    }

    /// Sets how many such pods a snapshot gets.
    pub fn replicas(mut self, replicas: usize) -> Self {
        self.replicas = replicas;
        self
    }

    /// The record that predicates and significance see.
    pub fn state(&self) -> PodState {
        self.state.clone()
    }

    /// The record that the planner's hooks see.
    pub fn group(&self) -> PodGroup {
        let PodState { namespace, labels, annotations, requests, tolerations, .. } = self.state();
        let selector = NodeRule { source: source::NODE_SELECTOR.into(), terms: vec![self.selector.clone()], weight: 0 };
        let node_rules = if self.selector.is_empty() { Vec::new() } else { vec![selector] };
        let shape = Shape { requests, node_rules, tolerations, priority: self.priority, ..Shape::default() };
        PodGroup { namespace, labels, annotations, shape, ..PodGroup::default() }
    }

    pub(super) fn node(&self) -> Option<&str> {
        Some(self.state.node.as_str()).filter(|node| !node.is_empty())
    }
}

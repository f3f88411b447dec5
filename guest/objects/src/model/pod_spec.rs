//! A pod's spec, and the requests that follow from it.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};
use std::mem::take;

use bayplan_contract::{HostPort, Resources, Toleration, keys};
use serde::Deserialize;

use super::affinity::{Affinity, NodeTerm, Spread};
use super::common::{Sorted, tolerations};
use super::gang::GroupReference;
use super::storage::ClaimSpec;
use crate::Quantity;

pub(crate) type Amounts = Sorted<Quantity>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    /// Moved out to the pod once parsed, so that pods on different nodes share a spec.
    pub(crate) node_name: String,
    pub(crate) containers: Vec<Container>,
    pub(crate) init_containers: Vec<Container>,
    pub(crate) resources: ResourceRequirements,
    pub(crate) overhead: Amounts,
    pub(crate) node_selector: Sorted<String>,
    pub(crate) affinity: Affinity,
    #[serde(rename = "topologySpreadConstraints")]
    pub(crate) spreads: Vec<Spread>,
    #[serde(deserialize_with = "tolerations")]
    pub(crate) tolerations: Vec<Toleration>,
    pub(crate) host_network: bool,
    pub(crate) priority: Option<i32>,
    pub(crate) priority_class_name: String,
    pub(crate) runtime_class_name: String,
    pub(crate) volumes: Vec<PodVolume>,
    pub(crate) resource_claims: Vec<PodClaim>,
    pub(crate) scheduling_gates: Vec<Named>,
    pub(crate) termination_grace_period_seconds: Unhashed<Option<i64>>,
    pub(crate) preemption_policy: Unhashed<String>,
    #[serde(alias = "workloadRef")]
    pub(crate) scheduling_group: Unhashed<Option<Box<GroupReference>>>,
    host_users: Unhashed<Option<bool>>,
}

/// A field that is no part of a pod's likeness. Launches store that digest, so what goes into it cannot change.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub(crate) struct Unhashed<T>(pub(crate) T);

impl<T> Hash for Unhashed<T> {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub(crate) name: String,
    pub(crate) resources: ResourceRequirements,
    ports: Vec<Port>,
    restart_policy: String,
    restart_policy_rules: Unhashed<Vec<RestartRule>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
struct RestartRule {
    action: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct ResourceRequirements {
    pub(crate) requests: Amounts,
    /// Folded into `requests` once parsed.
    limits: Amounts,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Port {
    container_port: u16,
    host_port: u16,
    #[serde(rename = "hostIP")]
    host_ip: String,
    protocol: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    pub(crate) name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodClaim {
    pub(crate) name: String,
    pub(crate) resource_claim_name: Unhashed<String>,
    pub(crate) resource_claim_template_name: Unhashed<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodVolume {
    pub(crate) name: String,
    pub(crate) persistent_volume_claim: Option<ClaimName>,
    pub(crate) ephemeral: Option<Ephemeral>,
    #[serde(
        rename = "awsElasticBlockStore",
        alias = "gcePersistentDisk",
        alias = "azureDisk",
        alias = "cinder",
        alias = "iscsi",
        alias = "rbd"
    )]
    pub(crate) inline_disk: Option<Present>,
}

/// A map whose content does not matter.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
pub(crate) struct Present {}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimName {
    pub(crate) claim_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Ephemeral {
    pub(crate) volume_claim_template: ClaimTemplate,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimTemplate {
    pub(crate) spec: ClaimSpec,
}

impl Container {
    pub(crate) fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

fn is_pod_level(resource: &str) -> bool {
    resource == keys::CPU || resource == keys::MEMORY || resource.starts_with("hugepages-")
}

fn add(total: &mut Amounts, more: &Amounts) {
    total.merge(more, |ours, theirs| ours.plus(*theirs));
}

pub(crate) fn raise(total: &mut Amounts, floor: &Amounts) {
    total.merge(floor, |ours, theirs| *ours.max(theirs));
}

impl PodSpec {
    /// Applies the defaults that need no other object, and drops what does not bear on scheduling.
    pub(crate) fn normalize(&mut self) {
        for container in self.containers.iter_mut().chain(&mut self.init_containers) {
            let limits = take(&mut container.resources.limits);
            container.resources.requests.fill(&limits);
            if self.host_network {
                let unset = container.ports.iter_mut().filter(|port| port.host_port == 0);
                unset.for_each(|port| port.host_port = port.container_port);
            }
            container.ports.retain(|port| port.host_port != 0);
            container.ports.shrink_to_fit();
        }
        // A pod-level limit stands for a request only where no container asks for that resource.
        let mut limits = take(&mut self.resources.limits);
        if !limits.is_empty() {
            let asked = self.container_requests();
            limits.0.retain(|(name, _)| name.starts_with("hugepages-") || asked.get(name).is_none());
            self.resources.requests.fill(&limits);
        }
        self.resources.requests.0.retain(|(name, _)| is_pod_level(name));
        self.volumes.retain(|volume| {
            volume.persistent_volume_claim.is_some() || volume.ephemeral.is_some() || volume.inline_disk.is_some()
        });
        self.volumes.shrink_to_fit();
        self.containers.shrink_to_fit();
        self.init_containers.shrink_to_fit();
    }

    /// The most that its containers need at once: a sidecar runs beside everything that starts after it.
    fn container_requests(&self) -> Amounts {
        let (mut running, mut peak) = (Amounts::default(), Amounts::default());
        for container in &self.init_containers {
            let mut meanwhile = running.clone();
            add(&mut meanwhile, &container.resources.requests);
            raise(&mut peak, &meanwhile);
            if container.is_sidecar() {
                running = meanwhile;
            }
        }
        self.containers.iter().for_each(|container| add(&mut running, &container.resources.requests));
        raise(&mut running, &peak);
        running
    }

    fn own_requests(&self) -> Amounts {
        let mut total = self.container_requests();
        total.merge(&self.resources.requests, |_, pod_level| *pod_level);
        total
    }

    /// Makes it request no less than `other` does.
    pub(crate) fn raise_to(&mut self, other: &Self) {
        self.resources.requests = self.own_requests();
        raise(&mut self.resources.requests, &other.own_requests());
        raise(&mut self.overhead, &other.overhead);
    }

    /// The features that its node must declare.
    pub(crate) fn needed_features(&self) -> impl Iterator<Item = &'static str> + use<> {
        let mut rules = self.containers.iter().chain(&self.init_containers).flat_map(|it| &it.restart_policy_rules.0);
        let features = [
            ("RestartAllContainersOnContainerExits", rules.any(|rule| rule.action == "RestartAllContainers")),
            ("UserNamespacesHostNetworkSupport", self.host_network && self.host_users.0 == Some(false)),
        ];
        features.into_iter().filter(|(_, is_needed)| *is_needed).map(|(feature, _)| feature)
    }

    /// The effective requests that are above zero. Sums are exact, and only the totals are rounded up.
    pub(crate) fn requests(&self) -> Resources {
        let mut total = self.own_requests();
        add(&mut total, &self.overhead);
        let amounts = total.0.into_iter().map(|(name, quantity)| (quantity.amount(&name), name));
        amounts.filter(|(amount, _)| *amount > 0).map(|(amount, name)| (name, amount)).collect()
    }

    pub(crate) fn host_ports(&self) -> Vec<HostPort> {
        let lasting = self.containers.iter().chain(self.init_containers.iter().filter(|each| each.is_sidecar()));
        let ports = lasting.flat_map(|container| &container.ports).map(|port| HostPort {
            ip: if port.host_ip == "0.0.0.0" { String::new() } else { port.host_ip.clone() },
            protocol: if port.protocol.is_empty() { "TCP".to_owned() } else { port.protocol.clone() },
            port: port.host_port,
        });
        ports.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The labels that a node must have, by the node selector or by every term of the node affinity.
    pub(crate) fn selected_keys(&self) -> Vec<String> {
        let terms = self.affinity.node.required.iter().flat_map(|required| &required.terms);
        let demanded = terms.map(NodeTerm::demanded_keys).reduce(|all, term| &all & &term).unwrap_or_default();
        let keys: BTreeSet<&String> = self.node_selector.iter().map(|(key, _)| key).chain(demanded).collect();
        keys.into_iter().cloned().collect()
    }

    /// Adds an `Exists` toleration, unless one already covers that key and effect.
    pub(crate) fn tolerate(&mut self, key: &str, effect: &str, seconds: Option<i64>) {
        let covers = |each: &Toleration| {
            (each.key.is_empty() || each.key == key) && (each.effect.is_empty() || each.effect == effect)
        };
        if !self.tolerations.iter().any(covers) {
            let (key, operator, effect) = (key.to_owned(), "Exists".to_owned(), effect.to_owned());
            self.tolerations.push(Toleration { key, operator, value: String::new(), effect, seconds });
        }
    }
}

impl NodeTerm {
    fn demanded_keys(&self) -> BTreeSet<&String> {
        let demands = self.match_expressions.iter().filter(|each| !matches!(&*each.operator, "NotIn" | "DoesNotExist"));
        demands.map(|each| &each.key).collect()
    }
}

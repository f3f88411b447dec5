//! The NodeClaims that we write, and what we read from ours and from Karpenter's own.

use std::collections::BTreeMap;

use bayplan_contract::internal::{ABSENT_NODE_POOL, KARPENTER_POOL};
use bayplan_contract::words::capacity;
use bayplan_contract::{Choice, Duration, Node, Timestamp, keys};
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta, TypeMeta};
use serde_json::json;

use super::node_pool::requirements;
use crate::providers::manifests::{
    condition, created_at, incoming_node, read_resources, read_taints, starting_taint, strings, taints_json, text,
};
use crate::providers::{MACHINE_LABEL, Machine, MachineState, PricedChoice, ProviderError, Request};

/// The labels that a claim asks for by requirement, and that Karpenter fills in with what it bought.
const PINNED: [&str; 3] = [keys::INSTANCE_TYPE, keys::ZONE, keys::CAPACITY_TYPE];
/// AWS attaches these interfaces only to the machine of a claim that requests them. No other resource goes on a claim,
/// since Karpenter finds no type for one that it does not know.
const EFA: &str = "vpc.amazonaws.com/efa";
/// How long Karpenter may retry a launch that fails. Its own patience is 5 minutes, in which it decides nothing else.
const PATIENCE: Duration = 60_000;
/// How AWS's provider says that the node class has no image for a type, which no retry mends.
const NO_IMAGE: &str = "no instance types satisfy requirements of amis";

#[derive(Debug, PartialEq)]
pub(super) enum Claim {
    /// With the error that Karpenter is retrying, if any.
    Ours(Machine, Option<String>),
    /// Somebody else's, whose Node has yet to register.
    Incoming(Node),
}

impl Claim {
    pub(super) fn read(claim: DynamicObject) -> Option<Self> {
        if is_ours(&claim) {
            return Some(Self::Ours(machine(&claim), launch_error(&claim).map(str::to_owned)));
        }
        let coming = claim.metadata.deletion_timestamp.is_none() && text(&claim.data, "/status/nodeName").is_empty();
        coming.then(|| Self::Incoming(expected_node(&claim)))
    }

    pub(super) fn ours(&self, now: Timestamp) -> Option<Machine> {
        let Self::Ours(machine, error) = self else { return None };
        let is_hopeless =
            |error: &&String| error.contains(NO_IMAGE) || machine.created_at.is_some_and(|at| now - at >= PATIENCE);
        let state = match error.as_ref().filter(is_hopeless) {
            Some(error) if machine.state == MachineState::Pending => {
                MachineState::NoCapacity(format!("Karpenter cannot launch it: {error}"))
            }
            _ => machine.state.clone(),
        };
        Some(Machine { state, ..machine.clone() })
    }

    pub(super) fn incoming(&self) -> Option<&Node> {
        if let Self::Incoming(node) = self { Some(node) } else { None }
    }
}

/// Stored claims may have the id as a label.
pub(super) fn is_ours(claim: &DynamicObject) -> bool {
    [claim.annotations(), claim.labels()].iter().any(|pairs| pairs.get(MACHINE_LABEL) == Some(&claim.name_any()))
}

fn launch_error(claim: &DynamicObject) -> Option<&str> {
    let launch = condition(&claim.data, "/status/conditions", "Launched");
    let has_failed = launch["status"] != "True" && !["", "AwaitingReconciliation"].contains(&text(launch, "/reason"));
    has_failed.then(|| text(launch, "/message"))
}

fn machine(claim: &DynamicObject) -> Machine {
    let launch = condition(&claim.data, "/status/conditions", "Launched");
    let launched = launch["status"] == "True" || !text(&claim.data, "/status/providerID").is_empty();
    let state = match (claim.metadata.deletion_timestamp.is_some(), launched) {
        (false, false) => MachineState::Pending,
        (false, true) => MachineState::Running,
        (true, true) => MachineState::Leaving,
        (true, false) => MachineState::NoCapacity(launch_error(claim).map_or_else(
            || "Karpenter deleted the NodeClaim before it launched; its Events say why".into(),
            |error| format!("Karpenter gave up on the NodeClaim: {error}"),
        )),
    };
    let choice = match PINNED.map(|key| claim.labels().get(key).cloned()) {
        [Some(instance_type), zone, Some(capacity_type)] => {
            Some(Choice { instance_type, zone: zone.unwrap_or_default(), capacity_type })
        }
        _ => None,
    };
    let node = Some(text(&claim.data, "/status/nodeName")).filter(|name| !name.is_empty());
    Machine {
        id: claim.name_any(),
        pool: claim.labels().get(keys::POOL).cloned().unwrap_or_default(),
        state,
        choice,
        hosts: 1,
        slice: None,
        nodes: node.into_iter().map(str::to_owned).collect(),
        created_at: created_at(&claim.metadata),
    }
}

/// Until its type is known, a claim is sure to hold only what it was made for.
fn expected_node(claim: &DynamicObject) -> Node {
    let data = &claim.data;
    let mut labels = claim.labels().clone();
    for requirement in requirements(data, "/spec/requirements") {
        if let ("In", [only]) = (requirement.operator.as_str(), requirement.values.as_slice()) {
            labels.entry(requirement.key).or_insert_with(|| only.clone());
        }
    }
    let sizes = ["/status/allocatable", "/spec/resources/requests"].map(|pointer| strings(data, pointer));
    let size = sizes.iter().find(|size| !size.is_empty()).and_then(|size| read_resources(size).ok());
    Node {
        taints: read_taints(data, "/spec/taints"),
        created_at: created_at(&claim.metadata),
        ..incoming_node(&claim.name_any(), labels, size.unwrap_or_default())
    }
}

pub(super) fn manifest(request: &Request, spot_tolerance: u16) -> Result<DynamicObject, ProviderError> {
    let pool = &request.pool;
    let class = request.node_class.as_ref().ok_or_else(|| {
        ProviderError::Rejected(format!("Pool {pool} has no spec.template.spec.nodeClassRef, which a NodeClaim needs"))
    })?;
    if request.hosts() != 1 {
        return Err(ProviderError::Rejected("a NodeClaim is one node, so Karpenter cannot launch a slice".into()));
    }
    let choice = &request.offer.choice;
    let values = [instance_types(request, spot_tolerance), vec![&choice.zone], vec![&choice.capacity_type]];
    let pins = PINNED.into_iter().zip(values).filter(|(_, values)| values.iter().all(|value| !value.is_empty()));
    let pins: Vec<_> = pins.map(|(key, values)| json!({"key": key, "operator": "In", "values": values})).collect();
    let starting = starting_taint();
    let mut spec = json!({
        "nodeClassRef": class,
        "requirements": pins,
        "taints": taints_json(&request.taints),
        "startupTaints": taints_json(request.taints_to_shed().chain([&starting])),
        // Left out, this would be 720h, and Karpenter would then end the node whatever runs on it.
        "expireAfter": "Never",
    });
    // The claim's pattern has no fractions.
    if let Some(period) =
        request.termination_grace_period.iter().find_map(|it| bayplan_objects::parse_duration(it).ok())
    {
        spec["terminationGracePeriod"] = json!(format!("{}s", period.unsigned_abs().div_ceil(1000)));
    }
    if request.extended_resources.iter().any(|name| name == EFA) {
        spec["resources"] = json!({"requests": {EFA: "1"}});
    }
    let mut labels = BTreeMap::from_iter(request.own_labels().into_iter().filter(|(key, _)| !PINNED.contains(&&**key)));
    // Karpenter keeps its own controller off nodes that name a NodePool, and on Azure it deletes one that names none
    // whenever it is not Ready.
    labels.entry(KARPENTER_POOL.into()).or_insert_with(|| ABSENT_NODE_POOL.into());
    // Not as a label: AWS's provider makes a launch template, and a call, for each set of labels.
    let id = labels.remove_entry(MACHINE_LABEL);
    let metadata = ObjectMeta {
        name: Some(request.id.clone()),
        labels: Some(labels),
        annotations: Some(request.annotations.iter().cloned().chain(id).collect()),
        ..ObjectMeta::default()
    };
    let types = Some(TypeMeta { api_version: "karpenter.sh/v1".into(), kind: "NodeClaim".into() });
    Ok(DynamicObject { types, metadata, data: json!({"spec": spec}) })
}

/// The chosen type and, for spot, those that cost little more. Requirements combine freely, so an
/// alternative in another zone would also allow offerings that nobody checked.
fn instance_types(request: &Request, tolerance: u16) -> Vec<&String> {
    let chosen = &request.offer.choice;
    let ceiling = request.offer.price.map(|price| price * (1.0 + f64::from(tolerance) / 100.0));
    let close = |offer: &&PricedChoice| {
        (&offer.choice.zone, &offer.choice.capacity_type) == (&chosen.zone, &chosen.capacity_type)
            && offer.choice.instance_type != chosen.instance_type
            && offer.price.zip(ceiling).is_some_and(|(price, ceiling)| price <= ceiling)
    };
    let others = request.alternatives.iter().filter(|_| chosen.capacity_type == capacity::SPOT).filter(close);
    std::iter::once(&request.offer).chain(others).map(|offer| &offer.choice.instance_type).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn offer(name: &str, zone: &str, capacity_type: &str, price: Option<f64>) -> PricedChoice {
        PricedChoice {
            choice: Choice { instance_type: name.into(), zone: zone.into(), capacity_type: capacity_type.into() },
            price,
        }
    }

    #[test]
    fn only_spot_claims_list_alternatives_and_only_close_ones_in_their_zone() {
        let alternatives = vec![
            offer("close", "a", "spot", Some(0.11)),
            offer("dear", "a", "spot", Some(0.13)),
            offer("unpriced", "a", "spot", None),
            offer("elsewhere", "b", "spot", Some(0.1)),
            offer("steady", "a", "on-demand", Some(0.1)),
        ];
        let mut request = Request { offer: offer("best", "a", "spot", Some(0.1)), alternatives, ..Request::default() };
        assert_eq!(instance_types(&request, 20), ["best", "close"]);
        assert_eq!(instance_types(&request, 0), ["best"]);
        request.offer.choice.capacity_type = "on-demand".into();
        assert_eq!(instance_types(&request, 20), ["best"]);
    }

    #[test]
    fn a_launch_that_karpenter_keeps_failing_is_given_up_with_its_error() {
        let state = |reason: &str, message: &str, now: Timestamp| {
            let metadata =
                json!({"name": "a", "labels": {MACHINE_LABEL: "a"}, "creationTimestamp": "1970-01-01T00:00:00Z"});
            let conditions = json!([{"type": "Launched", "status": "Unknown", "reason": reason, "message": message}]);
            let claim = serde_json::from_value(json!({"metadata": metadata, "status": {"conditions": conditions}}));
            Claim::read(claim.unwrap()).unwrap().ours(now).unwrap().state
        };
        assert_eq!(state("AwaitingReconciliation", "", 240_000), MachineState::Pending);
        assert_eq!(state("RequestLimitExceeded", "throttled", 59_000), MachineState::Pending);
        let refused = MachineState::NoCapacity("Karpenter cannot launch it: not authorized".into());
        assert_eq!(state("Unauthorized", "not authorized", 60_000), refused);
    }

    #[test]
    fn a_pool_without_a_node_class_is_told_so() {
        let error = manifest(&Request { pool: "main".into(), ..Request::default() }, 0).unwrap_err();
        assert!(
            matches!(error, ProviderError::Rejected(cause) if cause.contains("Pool main has no spec.template.spec.nodeClassRef"))
        );
    }
}

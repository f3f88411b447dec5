//! The node pools that we ask GKE for, and what we read from its answers.

use std::collections::BTreeMap;
use std::str::FromStr;

use bayplan_contract::internal::SLICE_LABELS;
use bayplan_contract::words::{capacity, effect};
use bayplan_contract::{Choice, Taint, amount, keys, lookup};
use bayplan_reconcile::provider::set_by_cloud;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Args;
use crate::providers::error::tells_of_no_capacity;
use crate::providers::manifests::comma_list;
use crate::providers::{MACHINE_LABEL, Machine, MachineState, ProviderError, Request};

const SPOT: &str = "cloud.google.com/gke-spot";
const RESERVATION: &str = "cloud.google.com/reservation-name";
const RESERVATION_PROJECT: &str = "cloud.google.com/reservation-project";
/// The labels of Google's that are settings, and so ours to set.
const SETTABLE: [&str; 2] = ["cloud.google.com/gke-tpu-ici-resiliency", "cloud.google.com/gke-location-hint"];
/// Starts the pod annotations that GKE's TPU provisioner reads too.
const POD_SETTING: &str = "tpu-provisioner.cloud.google.com/";
/// A TPU host runs one pod and its DaemonSets, and a large slice would otherwise use up the pod range.
const MAX_PODS: i64 = 15;
/// What gcloud gives a node. The API gives none by itself, and a host could then pull no private image.
const DEFAULT_SCOPES: [&str; 6] = [
    "devstorage.read_only",
    "logging.write",
    "monitoring",
    "service.management.readonly",
    "servicecontrol",
    "trace.append",
];

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodePool {
    pub(super) name: String,
    config: Config,
    initial_node_count: u32,
    locations: Vec<String>,
    status: String,
    status_message: String,
    conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    machine_type: String,
    labels: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    code: String,
    canonical_code: String,
    message: String,
}

/// A further network of a node, as GKE takes it.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Network {
    network: String,
    subnetwork: String,
}

impl FromStr for Network {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once(':').map(|(network, subnetwork)| (network.trim(), subnetwork.trim())) {
            Some(("", _) | (_, "")) | None => Err(format!("{text:?} is not NETWORK:SUBNET")),
            Some((network, subnetwork)) => Ok(Self { network: network.into(), subnetwork: subnetwork.into() }),
        }
    }
}

/// The state of a pool that did not come up, from what GKE says of it.
pub(super) fn failure(message: &str, conditions: &[Condition]) -> MachineState {
    let sold_out = |each: &Condition| {
        each.canonical_code == "RESOURCE_EXHAUSTED"
            || tells_of_no_capacity(&each.code)
            || tells_of_no_capacity(&each.message)
    };
    let mut messages = std::iter::once(message).chain(conditions.iter().map(|each| each.message.as_str()));
    let cause = messages.find(|message| !message.is_empty()).unwrap_or("GKE gave no reason").to_owned();
    if tells_of_no_capacity(message) || conditions.iter().any(sold_out) {
        MachineState::NoCapacity(cause)
    } else {
        MachineState::Failed(cause)
    }
}

impl NodePool {
    /// None if the pool is not ours.
    pub(super) fn machine(&self) -> Option<Machine> {
        let label = |key: &str| self.config.labels.get(key).cloned();
        Some(Machine {
            id: label(MACHINE_LABEL).filter(|id| pool_name(id) == self.name)?,
            pool: label(keys::POOL)?,
            state: match self.status.as_str() {
                "RUNNING" | "RUNNING_WITH_ERROR" | "RECONCILING" => MachineState::Running,
                "STOPPING" => MachineState::Leaving,
                "ERROR" => failure(&self.status_message, &self.conditions),
                _ => MachineState::Pending,
            },
            choice: Some(Choice {
                instance_type: self.config.machine_type.clone(),
                zone: self.locations.first().cloned().unwrap_or_default(),
                capacity_type: label(keys::CAPACITY_TYPE).unwrap_or_else(|| capacity::ON_DEMAND.into()),
            }),
            hosts: self.initial_node_count,
            slice: SLICE_LABELS.into_iter().map(label).collect::<Option<Vec<_>>>().map(|parts| parts.join("/")),
            nodes: Vec::new(),
            created_at: None,
        })
    }
}

/// A node pool's name starts with a letter and has at most 40 characters.
fn pool_name(id: &str) -> String {
    let start: String = id.chars().take(28).map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    format!("bp-{}-{}", start.trim_end_matches('-'), hex::encode(&Sha256::digest(id)[..4]))
}

/// The body of the request, and the pool as GKE would list it.
pub(super) fn manifest(request: &Request, args: &Args) -> Result<(Value, NodePool), ProviderError> {
    let choice = &request.offer.choice;
    if amount(&request.capacity, keys::TPU) <= 0 {
        let (pool, kind) = (&request.pool, &choice.instance_type);
        return Err(ProviderError::Rejected(format!(
            "the GKE provider makes only TPU slices, and Pool {pool} offers {kind}"
        )));
    }
    if choice.zone.is_empty() {
        return Err(ProviderError::Rejected(format!(
            "a slice needs a zone, and the offering of {} has none",
            choice.instance_type
        )));
    }
    let spot = choice.capacity_type == capacity::SPOT || lookup(&request.labels, SPOT) == Some("true");
    let image_cache = |image| json!([{"diskImage": image, "mode": "CONTAINER_IMAGE_CACHE"}]);
    let account = pod_setting(request, "node-service-account").or(args.node_service_account.as_deref());
    // A named account is bounded by its roles. The project's own may be an Editor, so scopes must bound it.
    let scopes =
        if account.is_some_and(|it| !is_default_account(it)) { &["cloud-platform"][..] } else { &DEFAULT_SCOPES };
    let mut body = json!({
        "name": pool_name(&request.id),
        "initialNodeCount": request.hosts(),
        "locations": [choice.zone],
        "config": {
            "machineType": choice.instance_type,
            "labels": labels(request, if spot { capacity::SPOT } else { &choice.capacity_type }),
            // Not our starting taint: GKE would put it on every host that it repairs.
            "taints": request.taints.iter().chain(request.taints_to_shed()).map(taint).collect::<Vec<_>>(),
            "spot": spot,
            "reservationAffinity": reservation(request),
            "serviceAccount": account,
            "oauthScopes": Vec::from_iter(scopes.iter().map(|scope| format!("https://www.googleapis.com/auth/{scope}"))),
            "tags": args.node_tags,
            "diskType": args.disk_type,
            "bootDiskKmsKey": args.disk_key,
            "enableConfidentialStorage": args.confidential_storage,
            "secondaryBootDisks": args.image_cache.as_ref().map(image_cache),
            "shieldedInstanceConfig": {"enableIntegrityMonitoring": true, "enableSecureBoot": !args.no_secure_boot},
        },
        "placementPolicy": placement(request, args),
        "networkConfig": networks(request, args)?,
        "management": {"autoRepair": true, "autoUpgrade": false},
        "upgradeSettings": {"maxSurge": 1},
        "maxPodsConstraint": {"maxPodsPerNode": MAX_PODS.to_string()},
    });
    drop_nulls(&mut body);
    let pool = NodePool::deserialize(&body)
        .map_err(|error| ProviderError::Rejected(format!("cannot describe the node pool: {error}")))?;
    Ok((body, pool))
}

fn is_default_account(account: &str) -> bool {
    account == "default" || account.ends_with("@developer.gserviceaccount.com")
}

fn drop_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(drop_nulls);
    }
}

fn pod_setting<'a>(request: &'a Request, name: &str) -> Option<&'a str> {
    lookup(&request.slice.as_ref()?.leader_annotations, &format!("{POD_SETTING}{name}"))
        .filter(|value| !value.is_empty())
}

fn labels(request: &Request, capacity_type: &str) -> BTreeMap<String, String> {
    let wanted = comma_list(pod_setting(request, "copy-labels").unwrap_or_default());
    let copied =
        wanted.filter_map(|key| Some((key.into(), lookup(&request.slice.as_ref()?.leader_labels, key)?.into())));
    let mut labels: BTreeMap<String, String> =
        copied.chain(request.own_labels()).chain(request.type_labels.clone()).collect();
    let googles = |key: &str| key.starts_with("cloud.google.com/") || key.starts_with("google.com/");
    labels.retain(|key, _| SETTABLE.contains(&key.as_str()) || !(googles(key) || set_by_cloud(key)));
    labels.insert(keys::CAPACITY_TYPE.into(), capacity_type.into());
    let parts = request.slice.iter().flat_map(|slice| slice.name.splitn(3, '/'));
    labels.extend(SLICE_LABELS.into_iter().zip(parts).map(|(key, part)| (key.into(), part.into())));
    labels
}

fn taint(taint: &Taint) -> Value {
    let effect = match taint.effect.as_str() {
        effect::PREFER_NO_SCHEDULE => "PREFER_NO_SCHEDULE",
        effect::NO_EXECUTE => "NO_EXECUTE",
        _ => "NO_SCHEDULE",
    };
    json!({"key": taint.key, "value": taint.value, "effect": effect})
}

fn reservation(request: &Request) -> Option<Value> {
    let name = lookup(&request.labels, RESERVATION)?;
    let project = lookup(&request.labels, RESERVATION_PROJECT);
    Some(json!({
        "consumeReservationType": "SPECIFIC_RESERVATION",
        "key": "compute.googleapis.com/reservation-name",
        "values": [project.map_or_else(|| name.into(), |project| format!("projects/{project}/reservations/{name}"))],
    }))
}

/// GKE refuses one for a single host.
fn placement(request: &Request, args: &Args) -> Option<Value> {
    let topology = lookup(&request.labels, keys::TPU_TOPOLOGY).filter(|_| request.hosts() > 1)?;
    Some(if request.offer.choice.instance_type.starts_with("tpu7x-") {
        json!({"policyName": format!("{}{topology}", args.workload_policy_prefix)})
    } else {
        json!({"type": "COMPACT", "tpuTopology": topology})
    })
}

fn networks(request: &Request, args: &Args) -> Result<Option<Value>, ProviderError> {
    let networks = match pod_setting(request, "additional-node-networks") {
        Some(listed) => comma_list(listed).map(str::parse).collect::<Result<_, _>>().map_err(|cause| {
            ProviderError::Rejected(format!("in the leader pod's {POD_SETTING}additional-node-networks, {cause}"))
        })?,
        None => args.node_networks.clone(),
    };
    Ok((!networks.is_empty()).then(|| json!({"additionalNodeNetworkConfigs": networks})))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_network_needs_both_its_names() {
        assert_eq!(json!("net: sub".parse::<Network>().unwrap()), json!({"network": "net", "subnetwork": "sub"}));
        for text in ["net", "net:", ":sub"] {
            assert_eq!(text.parse::<Network>().unwrap_err(), format!("{text:?} is not NETWORK:SUBNET"));
        }
    }
}

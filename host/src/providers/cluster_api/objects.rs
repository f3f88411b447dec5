//! MachineDeployments and Machines, read alike from `v1beta1` and `v1beta2`.

use std::collections::BTreeMap;

use bayplan_contract::words::capacity;
use bayplan_contract::{Choice, Taint, Timestamp, keys};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::catalog;
use super::ledger::{self, Ledger};
use super::templates::TemplateRef;
use crate::providers::error::tells_of_no_capacity;
use crate::providers::manifests::{condition, created_at, items, read_taints, strings, text};
use crate::providers::mirror::version_of;
use crate::providers::{MACHINE_LABEL, MachineState};

const MIN_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
const MAX_SIZE: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
const PAUSED: &str = "cluster.x-k8s.io/paused";
/// Makes a Machine the first to go when its set shrinks, whatever its value. Ours tells who set it.
pub(super) const DELETE_FIRST: &str = "cluster.x-k8s.io/delete-machine";
pub(super) const OUR_MARK: &str = "bayplan";
const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";
const TAINTS: &str = "/spec/template/spec/taints";
/// Differs between the MachineSets of a rollout.
const TEMPLATE_LABEL: &str = "machine-template-hash";
/// Starts the id of a Machine that no Launch asked for.
const ADOPTED: &str = "adopted-";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Bounds {
    pub(super) min: u32,
    pub(super) max: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Deployment {
    pub(super) name: String,
    pub(super) version: u64,
    pub(super) cluster: String,
    pub(super) replicas: u32,
    /// None if it has not opted in; an error if it has, but cannot be read.
    pub(super) bounds: Result<Option<Bounds>, String>,
    pub(super) paused: bool,
    pub(super) rolling_out: bool,
    /// Whether Cluster API has yet to act on the spec, which may start a rollout.
    pub(super) unobserved: bool,
    pub(super) ledger: Ledger,
    pub(super) annotations: BTreeMap<String, String>,
    pub(super) machine_labels: BTreeMap<String, String>,
    pub(super) taints: Vec<Taint>,
    /// Those that are set once, for something on the Node to remove.
    pub(super) startup_taints: Vec<Taint>,
    pub(super) failure_domain: String,
    pub(super) template: TemplateRef,
}

/// One of Cluster API's Machines.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Member {
    pub(super) name: String,
    uid: String,
    pub(super) deployment: String,
    pub(super) template_hash: Option<String>,
    /// The id that it is stamped with.
    pub(super) stamp: Option<String>,
    /// The value of its [`DELETE_FIRST`].
    pub(super) mark: Option<String>,
    pub(super) node: Option<String>,
    pub(super) state: MachineState,
    pub(super) created_at: Option<Timestamp>,
}

impl Deployment {
    pub(super) fn read(object: DynamicObject) -> Option<Self> {
        let (data, annotations) = (&object.data, object.annotations());
        let ledger = annotations
            .get(ledger::ANNOTATION)
            .map_or_else(|| Ok(Ledger::default()), |text| serde_json::from_str(text));
        let bounds = match &ledger {
            _ if object.metadata.deletion_timestamp.is_some() => Ok(None),
            Ok(_) => Bounds::read(annotations),
            Err(error) => Err(format!("its annotation {} is malformed: {error}", ledger::ANNOTATION)),
        };
        let number = |pointer| data.pointer(pointer).and_then(Value::as_i64);
        let is = |kind| {
            ["/status/conditions", "/status/v1beta2/conditions"]
                .iter()
                .any(|at| condition(data, at, kind)["status"] == "True")
        };
        let taints = |are_set_once: bool| {
            let listed = items(data, TAINTS).iter().zip(read_taints(data, TAINTS));
            listed
                .filter(|(it, _)| (it["propagation"] == "OnInitialization") == are_set_once)
                .map(|(_, it)| it)
                .collect()
        };
        let reference = |field| text(data, &format!("/spec/template/spec/infrastructureRef/{field}")).to_owned();
        let group = Some(reference("apiGroup")).filter(|group| !group.is_empty());
        let read_by_catalog = |key: &str| key.starts_with(catalog::CAPACITY) || key.starts_with("bayplan.dev/");
        Some(Self {
            name: object.name_any(),
            version: version_of(&object),
            cluster: text(data, "/spec/clusterName").into(),
            replicas: number("/spec/replicas").and_then(|count| count.try_into().ok()).unwrap_or(0),
            bounds,
            // Only the condition tells that its Cluster is paused.
            paused: annotations.contains_key(PAUSED) || data["spec"]["paused"] == true || is("Paused"),
            rolling_out: is("RollingOut"),
            unobserved: number("/status/observedGeneration")
                .is_some_and(|seen| Some(seen) < object.metadata.generation),
            ledger: ledger.unwrap_or_default(),
            annotations: annotations.clone().into_iter().filter(|(key, _)| read_by_catalog(key)).collect(),
            machine_labels: strings(data, "/spec/template/metadata/labels"),
            taints: taints(false),
            startup_taints: taints(true),
            failure_domain: text(data, "/spec/template/spec/failureDomain").into(),
            template: TemplateRef {
                group: group
                    .or_else(|| reference("apiVersion").split('/').next().map(str::to_owned))
                    .unwrap_or_default(),
                kind: reference("kind"),
                name: reference("name"),
            },
        })
    }

    /// Stands in for a MachineDeployment that its Machines have outlived.
    pub(super) fn gone(name: &str) -> Self {
        Self {
            name: name.into(),
            version: 0,
            cluster: String::new(),
            replicas: 0,
            bounds: Ok(None),
            paused: false,
            rolling_out: false,
            unobserved: false,
            ledger: Ledger::default(),
            annotations: BTreeMap::new(),
            machine_labels: BTreeMap::new(),
            taints: Vec::new(),
            startup_taints: Vec::new(),
            failure_domain: String::new(),
            template: TemplateRef::default(),
        }
    }

    pub(super) fn opted_in(&self) -> Option<Bounds> {
        self.bounds.as_ref().ok().copied().flatten()
    }

    /// Its one offering.
    pub(super) fn choice(&self) -> Choice {
        let labels = catalog::pairs(self, catalog::LABELS).unwrap_or_default();
        Choice {
            instance_type: self.name.clone(),
            zone: labels.get(keys::ZONE).unwrap_or(&self.failure_domain).clone(),
            capacity_type: labels.get(keys::CAPACITY_TYPE).map_or(capacity::ON_DEMAND, String::as_str).into(),
        }
    }
}

impl Bounds {
    fn read(annotations: &BTreeMap<String, String>) -> Result<Option<Self>, String> {
        let size = |key: &str| match annotations.get(key) {
            Some(text) => text.trim().parse().map_err(|_| format!("its annotation {key} is {text:?}, not a count")),
            None => Err(format!("it lacks the annotation {key}")),
        };
        if !annotations.contains_key(MIN_SIZE) && !annotations.contains_key(MAX_SIZE) {
            return Ok(None);
        }
        match (size(MIN_SIZE)?, size(MAX_SIZE)?) {
            (_, 0) => Ok(None),
            (min, max) if min > max => Err(format!("its minimum size, {min}, is above its maximum, {max}")),
            (min, max) => Ok(Some(Self { min, max })),
        }
    }
}

impl Member {
    pub(super) fn read(object: DynamicObject) -> Option<Self> {
        let data = &object.data;
        let node = Some(text(data, "/status/nodeRef/name")).filter(|name| !name.is_empty());
        let failure = ["/status", "/status/deprecated/v1beta1"].into_iter().find_map(|at| {
            let message = text(data, &format!("{at}/failureMessage"));
            (!message.is_empty()).then(|| (text(data, &format!("{at}/failureReason")), message))
        });
        // In v1beta2 nothing fails for good, and only this condition tells of a stock-out.
        let infrastructure = condition(data, "/status/conditions", "InfrastructureReady");
        let not_ready = (infrastructure["status"] == "False")
            .then(|| (text(infrastructure, "/reason"), text(infrastructure, "/message")));
        let sold_out = |(reason, message): &(&str, &str)| tells_of_no_capacity(reason) || tells_of_no_capacity(message);
        let state = if object.metadata.deletion_timestamp.is_some() {
            MachineState::Leaving
        } else if node.is_some() {
            MachineState::Running
        } else if let Some((reason, message)) = failure.into_iter().chain(not_ready).find(sold_out) {
            MachineState::NoCapacity(if message.is_empty() { reason } else { message }.into())
        } else if let Some((_, message)) = failure {
            MachineState::Failed(message.into())
        } else if text(data, "/spec/providerID").is_empty() {
            MachineState::Pending
        } else {
            MachineState::Running
        };
        Some(Self {
            name: object.name_any(),
            uid: object.uid()?,
            deployment: object.labels().get(DEPLOYMENT_LABEL)?.clone(),
            template_hash: object.labels().get(TEMPLATE_LABEL).cloned(),
            stamp: object.annotations().get(MACHINE_LABEL).cloned(),
            mark: object.annotations().get(DELETE_FIRST).cloned(),
            node: node.map(str::to_owned),
            state,
            created_at: created_at(&object.metadata),
        })
    }

    /// Its id if no Launch asked for it.
    pub(super) fn adopted_id(&self) -> String {
        format!("{ADOPTED}{}", self.uid)
    }
}

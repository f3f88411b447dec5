//! Registers simulated machines' Nodes, keeps them Ready, and takes them away.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use bayplan_contract::{Resources, Timestamp, keys};
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use super::{CONCURRENCY, RETRY, Record, Simulated, Stage, lease_name};
use crate::clock::now;
use crate::kube::Collection;
use crate::providers::ProviderError;
use crate::providers::error::{api_error, has_code};
use crate::providers::manifests::{quantities, rfc3339, starting_taint, string_map, taints_json};
use crate::providers::mirror::{Mirror, Objects, version_of};

/// Starts a simulated Node's provider ID, which outlasts the labels that an uninstall strips.
const SCHEME: &str = "simulated://";
/// A Node with this annotation loses its kubelet: no heartbeat, and no pod starts or ends.
const UNREACHABLE: &str = "bayplan.dev/simulated-unreachable";
/// When a Node that has yet to do so will report its devices and shed its pool's startup taints.
const SETTLES_AT: &str = "bayplan.dev/simulated-settles-at";
/// Well inside the 40 seconds or more after which a silent Node is marked unreachable.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// Gathers a burst of changes into one round.
const DEBOUNCE: Duration = Duration::from_millis(50);

/// What we keep of a simulated Node.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Host {
    machine: String,
    uid: String,
    ready: bool,
    pub(super) unreachable: bool,
    settles_at: Option<Timestamp>,
}

pub(super) struct Nodes<'a> {
    cloud: &'a Simulated,
    api: Api<Node>,
    pub(super) hosts: Mirror<Host>,
    /// Wakes the loop that runs pods.
    pub(super) pod_work: Arc<Notify>,
}

enum Chore {
    Boot(Arc<Record>),
    Destroy(Arc<Record>),
    Settle(Arc<Record>, String),
    Recover(String, Host),
}

impl Host {
    fn read(node: Node) -> Option<Self> {
        let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        Some(Self {
            machine: node.spec.as_ref()?.provider_id.as_ref()?.strip_prefix(SCHEME)?.split('/').next()?.to_owned(),
            uid: node.uid()?,
            ready: conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True"),
            unreachable: node.annotations().contains_key(UNREACHABLE),
            settles_at: node.annotations().get(SETTLES_AT).and_then(|time| time.parse().ok()),
        })
    }
}

impl<'a> Nodes<'a> {
    pub(super) fn watch(cloud: &'a Simulated) -> Self {
        let api = Api::all(cloud.client.clone());
        let hosts = Mirror::start(Collection::new("Nodes", api.clone()), Host::read, &cloud.work);
        Self { cloud, api, hosts, pod_work: Arc::default() }
    }

    /// Does whatever is due, for ever.
    pub(super) async fn tend(&self) {
        loop {
            let pause = self.tend_once().await.unwrap_or_else(|error| {
                tracing::warn!(%error, "the simulated cloud will try again");
                RETRY
            });
            self.pod_work.notify_one();
            sleep(DEBOUNCE).await;
            let _ = timeout(pause, self.cloud.work.notified()).await;
        }
    }

    /// Returns how long it is until more is due.
    async fn tend_once(&self) -> Result<Duration, ProviderError> {
        // Machines first: one that is seen to have booted then has its Nodes in the later reading.
        let machines = self.cloud.machines.read(Clone::clone).await?;
        let mut chores = self.hosts.read(|hosts| chores(&machines, hosts)).await?;
        let now = now();
        let next = chores.iter().filter_map(|(due, _)| u64::try_from(due.saturating_sub(now)).ok()).min();
        chores.retain(|(due, _)| *due <= now);
        let results = stream::iter(chores).map(|(_, chore)| self.perform(chore)).buffer_unordered(CONCURRENCY);
        results.collect::<Vec<_>>().await.into_iter().collect::<Result<(), _>>()?;
        Ok(next.map_or(HEARTBEAT, Duration::from_millis).min(HEARTBEAT))
    }

    async fn perform(&self, chore: Chore) -> Result<(), ProviderError> {
        match chore {
            Chore::Boot(record) => self.boot(&record).await,
            Chore::Destroy(record) => self.cloud.destroy(&record).await,
            Chore::Settle(record, name) => {
                self.settle(&record, &name).await.map_err(|error| api_error("report a Node's devices", &error))
            }
            Chore::Recover(name, host) => {
                self.renew(&name, &host).await;
                let patch = Patch::Strategic(json!({"status": {"conditions": healthy_conditions()}}));
                let written = self.api.patch_status(&name, &PatchParams::default(), &patch).await;
                self.hosts.catch_up(version_of(&written.map_err(|error| api_error("mark a Node Ready", &error))?)).await
            }
        }
    }

    async fn boot(&self, record: &Record) -> Result<(), ProviderError> {
        let Some(lease) = self.cloud.record_of(&record.request.id).await? else { return Ok(()) };
        if !matches!(Record::read(lease.clone()), Some((_, Stage::Booting))) {
            return Ok(());
        }
        for name in record.node_names() {
            if self.cloud.args.device_delay == 0 {
                self.cloud
                    .publish(record, &name)
                    .await
                    .map_err(|error| api_error("publish a Node's devices", &error))?;
            }
            let node = serde_json::from_value(manifest(record, &name, self.cloud.args.device_delay))
                .map_err(|error| ProviderError::Rejected(format!("cannot describe Node {name}: {error}")))?;
            let created = match self.api.create(&PostParams::default(), &node).await {
                Err(error) if has_code(&error, 409) => self.api.get(&name).await,
                created => created,
            };
            match created.map_err(|error| api_error(&format!("register Node {name}"), &error)) {
                Ok(node) => self.hosts.catch_up(version_of(&node)).await?,
                // Trying again would not help. Left without Nodes, the machine is then taken away.
                Err(ProviderError::Rejected(cause)) => tracing::warn!(cause, "a simulated machine cannot join"),
                Err(error) => return Err(error),
            }
        }
        self.cloud.set_stage(&lease, Stage::Booted).await
    }

    async fn settle(&self, record: &Record, name: &str) -> kube::Result<()> {
        let (request, params) = (&record.request, PatchParams::default());
        self.cloud.publish(record, name).await?;
        let status =
            json!({"capacity": quantities(&request.capacity), "allocatable": quantities(&request.allocatable)});
        let node = self.api.patch_status(name, &params, &Patch::Merge(json!({"status": status}))).await?;
        let mut taints = node.spec.and_then(|spec| spec.taints).unwrap_or_default();
        taints.retain(|taint| {
            let is_shed = request.taints_to_shed().any(|shed| shed.key == taint.key && shed.effect == taint.effect);
            taint.key == keys::STARTING || !is_shed
        });
        let metadata = json!({"resourceVersion": node.metadata.resource_version, "annotations": {SETTLES_AT: null}});
        let patch = Patch::Merge(json!({"metadata": metadata, "spec": {"taints": taints}}));
        self.api.patch(name, &params, &patch).await.map(drop)
    }

    /// Renews every Node's Lease, for ever.
    pub(super) async fn send_heartbeats(&self) {
        loop {
            let next = sleep(HEARTBEAT);
            let Ok(hosts) = self.hosts.read(Clone::clone).await else {
                sleep(RETRY).await;
                continue;
            };
            let live = hosts.into_iter().filter(|(_, host)| !host.unreachable);
            let renew = |(name, host): (String, Host)| async move { self.renew(&name, &host).await };
            stream::iter(live).for_each_concurrent(CONCURRENCY, renew).await;
            next.await;
        }
    }

    async fn renew(&self, name: &str, host: &Host) {
        let lease = json!({
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": name, "ownerReferences": [{"apiVersion": "v1", "kind": "Node", "name": name, "uid": host.uid}]},
            "spec": {"holderIdentity": name, "leaseDurationSeconds": 40, "renewTime": format!("{:.6}", jiff::Timestamp::now())},
        });
        let params = PatchParams::apply("bayplan-simulated").force();
        if let Err(error) = self.cloud.leases.patch(name, &params, &Patch::Apply(lease)).await {
            tracing::debug!(node = name, %error, "a simulated heartbeat was lost");
        }
    }
}

/// Everything that is left to do, and when each is due.
fn chores(machines: &Objects<(Arc<Record>, Stage)>, hosts: &Objects<Host>) -> Vec<(Timestamp, Chore)> {
    let with_nodes: BTreeSet<_> = hosts.values().map(|host| &host.machine).collect();
    let of_machines = machines.values().filter_map(|(record, stage)| match stage {
        Stage::Booting => Some((record.boots_at, Chore::Boot(record.clone()))),
        // Deleting its Nodes is how a user plays the cloud taking a machine back.
        Stage::Booted if record.joining == 0 || with_nodes.contains(&record.request.id) => None,
        Stage::Booted | Stage::Leaving => Some((0, Chore::Destroy(record.clone()))),
    });
    let of_hosts = hosts.iter().filter(|(_, host)| !host.unreachable).filter_map(|(name, host)| {
        if !host.ready {
            return Some((0, Chore::Recover(name.clone(), host.clone())));
        }
        let due = host.settles_at?;
        let (record, _) = machines.get(&format!("{}/{}", super::NAMESPACE, lease_name(&host.machine)))?;
        Some((due, Chore::Settle(record.clone(), name.clone())))
    });
    of_machines.chain(of_hosts).collect()
}

fn manifest(record: &Record, name: &str, device_delay: i64) -> Value {
    let (request, settled) = (&record.request, device_delay == 0);
    let (choice, own) = (&request.offer.choice, request.own_labels());
    let mut labels = string_map(&own);
    labels.insert(keys::INSTANCE_TYPE, &choice.instance_type);
    labels.extend(string_map(&request.type_labels));
    labels.extend([(keys::CAPACITY_TYPE, choice.capacity_type.as_str()), (keys::HOSTNAME, name)]);
    labels.extend(Some((keys::ZONE, choice.zone.as_str())).filter(|_| !choice.zone.is_empty()));

    let settles_at = now().saturating_add(device_delay).to_string();
    let mut annotations = string_map(&request.annotations);
    annotations.extend((!settled).then_some((SETTLES_AT, settles_at.as_str())));
    let starting = starting_taint();
    let taints = request.taints.iter().chain(request.taints_to_shed().filter(|_| !settled)).chain([&starting]);
    let reported = |all: &Resources| json!(quantities(all.iter().filter(|(name, _)| settled || !name.contains('/'))));
    json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels, "annotations": annotations},
        "spec": {"providerID": format!("{SCHEME}{}/{name}", request.id), "taints": taints_json(taints)},
        "status": {
            "capacity": reported(&request.capacity),
            "allocatable": reported(&request.allocatable),
            "conditions": healthy_conditions(),
        },
    })
}

fn healthy_conditions() -> [Value; 4] {
    let time = rfc3339(now());
    [("MemoryPressure", "False"), ("DiskPressure", "False"), ("PIDPressure", "False"), ("Ready", "True")].map(
        |(kind, status)| {
            json!({
                "type": kind, "status": status, "reason": "Simulated", "message": "",
                "lastHeartbeatTime": time, "lastTransitionTime": time,
            })
        },
    )
}

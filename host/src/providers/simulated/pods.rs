//! Starts, ends and deletes the pods of simulated Nodes, as a kubelet would.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bayplan_contract::Timestamp;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ApiResource, DeleteParams, Object, Patch, PatchParams, Preconditions};
use kube::runtime::watcher;
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::nodes::Nodes;
use super::{CONCURRENCY, Simulated, args};
use crate::providers::Error;
use crate::providers::manifests::{has_code, now, rfc3339};
use crate::providers::mirror::{Mirror, Source, version_of};

/// How long a pod that is not restarted runs: a duration, or `Never`.
const RUN_TIME: &str = "bayplan.dev/simulated-run-time";
/// A pod with this annotation runs but is not Ready.
const UNREADY: &str = "bayplan.dev/simulated-unready";
/// The most pods handled before looking again, which bounds both memory and how stale an action is.
const BATCH: usize = 256;
const IDLE: Duration = Duration::from_secs(60);
const RETRY: Duration = Duration::from_secs(1);

/// A Pod, of which the rest is never decoded.
type Wire = Object<WireSpec, WireStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireSpec {
    node_name: String,
    restart_policy: String,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    name: String,
    /// Set on a sidecar.
    restart_policy: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WireStatus {
    phase: String,
    start_time: Option<Time>,
    conditions: Vec<HashMap<String, Value>>,
}

/// A pod that a kubelet still has to act on, or that would have to go with its Node.
#[derive(Clone, Debug, PartialEq)]
struct Tenant {
    node: String,
    uid: String,
    version: u64,
    /// None for the many that just run.
    needs: Option<Box<Needs>>,
}

#[derive(Clone, Debug, PartialEq)]
struct Needs {
    action: Action,
    started_at: Option<Timestamp>,
    /// From the annotation.
    run_time: Option<i64>,
    ready: bool,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Run,
    Succeed,
    /// A Job's controller waits for a deleted pod to reach a final phase.
    Fail,
    Delete,
}

impl Tenant {
    fn read(pod: Wire) -> Option<Self> {
        let (uid, version) = (pod.uid()?, version_of(&pod));
        let run_time = pod.annotations().get(RUN_TIME).map(|text| args::milliseconds(text).unwrap_or(i64::MAX));
        let ready = !pod.annotations().contains_key(UNREADY);
        let (spec, status) = (pod.spec, pod.status.unwrap_or_default());
        let is_ready = status.conditions.iter().any(|condition| {
            condition.get("type").is_some_and(|kind| kind == "Ready")
                && condition.get("status").is_some_and(|status| status == "True")
        });
        let ended = ["Succeeded", "Failed"].contains(&status.phase.as_str());
        let restarts = spec.restart_policy == "Always";
        let action = match pod.metadata.deletion_grace_period_seconds {
            Some(_) if !ended && !restarts => Some(Action::Fail),
            Some(seconds) => (seconds > 0).then_some(Action::Delete),
            None if ended => None,
            None if status.phase != "Running" || is_ready != ready => Some(Action::Run),
            None => (!restarts).then_some(Action::Succeed),
        };
        let started_at = status.start_time.map(|time| time.0.as_millisecond());
        let WireSpec { node_name, containers, init_containers, .. } = spec;
        let needs =
            action.map(|action| Box::new(Needs { action, started_at, run_time, ready, containers, init_containers }));
        Some(Self { node: node_name, uid, version, needs })
    }
}

struct Kubelet<'a> {
    cloud: &'a Simulated,
    nodes: &'a Nodes<'a>,
    pods: Mirror<Tenant>,
    /// Simulated Nodes that exist, or whose pods have yet to follow them.
    known: BTreeSet<String>,
    /// By UID, the version of each pod that was acted on, until the watch shows a newer one.
    handled: HashMap<String, u64>,
}

/// Runs pods for ever.
pub(super) async fn run(cloud: &Simulated, nodes: &Nodes<'_>) {
    let api = Api::<Wire>::all_with(cloud.client.clone(), &ApiResource::erase::<Pod>(&()));
    let source = Source { config: watcher::Config::default().fields("spec.nodeName!="), ..Source::all("pods", api) };
    let pods = Mirror::start(source, Tenant::read, &nodes.pod_work);
    let mut kubelet = Kubelet { cloud, nodes, pods, known: BTreeSet::new(), handled: HashMap::new() };
    loop {
        let pause = kubelet.sync().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the simulated kubelet will try again");
            RETRY
        });
        sleep(Duration::from_millis(100)).await;
        let _ = timeout(pause, nodes.pod_work.notified()).await;
    }
}

impl Kubelet<'_> {
    /// Acts on one batch of pods, and returns how long it is until more is due.
    async fn sync(&mut self) -> Result<Duration, Error> {
        let hosts = self.nodes.hosts.read(Clone::clone).await?;
        let (now, job_time) = (now(), self.cloud.args.job_time);
        let (mut due, mut pause, mut handled) = (Vec::new(), IDLE, HashMap::new());
        let mut known: BTreeSet<_> = hosts.keys().cloned().collect();
        let vanished: BTreeSet<_> = self.known.difference(&known).cloned().collect();
        let scan = self.pods.read(|pods| {
            for (key, pod) in pods {
                let (action, wait) = if vanished.contains(&pod.node) {
                    known.insert(pod.node.clone());
                    (Action::Delete, 0)
                } else if let Some(needs) = &pod.needs
                    && hosts.get(&pod.node).is_some_and(|host| !host.unreachable)
                {
                    let ends_at = needs.started_at.unwrap_or(now).saturating_add(needs.run_time.unwrap_or(job_time));
                    (needs.action, if needs.action == Action::Succeed { ends_at.saturating_sub(now) } else { 0 })
                } else {
                    continue;
                };
                if self.handled.get(&pod.uid) == Some(&pod.version) {
                    handled.insert(pod.uid.clone(), pod.version);
                } else if wait <= 0 && due.len() < BATCH {
                    due.push((key.clone(), pod.clone(), action));
                } else {
                    pause = pause.min(Duration::from_millis(wait.try_into().unwrap_or(0)));
                }
            }
        });
        scan.await?;
        let cloud = self.cloud;
        let act = |(key, pod, action): (String, Tenant, Action)| async move {
            (perform(cloud, &key, &pod, action).await, pod)
        };
        let mut results = stream::iter(due).map(act).buffer_unordered(CONCURRENCY);
        while let Some((result, pod)) = results.next().await {
            match result {
                Err(error) if !has_code(&error, 404) && !has_code(&error, 409) => {
                    tracing::warn!(node = pod.node, %error, "the simulated kubelet cannot update a pod");
                    pause = pause.min(RETRY);
                }
                // A pod that is gone or has changed will be seen again as it is now.
                _ => drop(handled.insert(pod.uid, pod.version)),
            }
        }
        (self.known, self.handled) = (known, handled);
        Ok(pause)
    }
}

async fn perform(cloud: &Simulated, key: &str, pod: &Tenant, action: Action) -> kube::Result<()> {
    let (namespace, name) = key.split_once('/').unwrap_or_default();
    let api = Api::<Wire>::namespaced_with(cloud.client.clone(), namespace, &ApiResource::erase::<Pod>(&()));
    match &pod.needs {
        Some(needs) if action != Action::Delete => {
            let patch = json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": needs.status()});
            api.patch_status(name, &PatchParams::default(), &Patch::Strategic(patch)).await.map(drop)
        }
        _ => {
            let same_pod = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
            api.delete(name, &DeleteParams::default().grace_period(0).preconditions(same_pod)).await.map(drop)
        }
    }
}

impl Needs {
    fn status(&self) -> Value {
        let (time, started) = (rfc3339(now()), rfc3339(self.started_at.unwrap_or_else(now)));
        let exited = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": time}});
        let (phase, state) = match self.action {
            Action::Run => ("Running", json!({"running": {"startedAt": started}})),
            Action::Succeed => ("Succeeded", exited(0, "Completed")),
            Action::Fail | Action::Delete => ("Failed", exited(143, "Error")),
        };
        let running = self.action == Action::Run;
        let ready = running && self.ready;
        let container = |container: &Container, state: &Value| json!({"name": container.name, "image": "", "imageID": "", "restartCount": 0, "ready": ready, "started": running, "state": state});
        let init = |each: &Container| match each.restart_policy {
            Some(_) => container(each, &state),
            None => container(each, &exited(0, "Completed")),
        };
        let conditions = [("Initialized", true), ("ContainersReady", ready), ("Ready", ready)].map(|(kind, holds)| {
            json!({"type": kind, "status": if holds { "True" } else { "False" }, "lastTransitionTime": time})
        });
        json!({
            "phase": phase,
            "startTime": started,
            "conditions": conditions,
            "containerStatuses": self.containers.iter().map(|each| container(each, &state)).collect::<Vec<_>>(),
            "initContainerStatuses": self.init_containers.iter().map(init).collect::<Vec<_>>(),
        })
    }
}

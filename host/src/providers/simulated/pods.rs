//! Starts, ends and deletes the pods of simulated Nodes, as a kubelet would.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use bayplan_contract::Timestamp;
use bayplan_objects::parse_duration;
use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{ApiResource, DeleteParams, Object, Patch, PatchParams, Preconditions};
use kube::{Api, ResourceExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::nodes::{Host, Nodes};
use super::{CONCURRENCY, RETRY, Simulated};
use crate::clock::now;
use crate::kube::Collection;
use crate::providers::ProviderError;
use crate::providers::error::has_code;
use crate::providers::manifests::rfc3339;
use crate::providers::mirror::{Mirror, Objects, version_of};

/// How long a pod that is not restarted runs: a duration, or `Never`.
const RUN_TIME: &str = "bayplan.dev/simulated-run-time";
/// A pod with this annotation runs but is not Ready.
const UNREADY: &str = "bayplan.dev/simulated-unready";
/// The most pods handled before looking again, which bounds both memory and how stale an action is.
const BATCH: usize = 256;
/// The exit code of a process that SIGTERM ended.
const TERMINATED: u8 = 143;
const IDLE: Duration = Duration::from_secs(60);
/// Gathers a burst of changes into one round.
const DEBOUNCE: Duration = Duration::from_millis(100);

/// A Pod, of which the rest is never decoded.
type SlimPod = Object<SlimSpec, SlimStatus>;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SlimSpec {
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
struct SlimStatus {
    phase: String,
    start_time: Option<Time>,
    conditions: Vec<HashMap<String, Value>>,
}

/// A pod that a kubelet still has to act on, or that would have to go with its Node.
#[derive(Clone, Debug, PartialEq)]
struct BoundPod {
    node: String,
    uid: String,
    version: u64,
    /// None for the many that just run.
    work: Option<Box<Work>>,
}

/// What a kubelet has yet to do for a pod, and what that takes.
#[derive(Clone, Debug, PartialEq)]
struct Work {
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

impl BoundPod {
    fn read(pod: SlimPod) -> Option<Self> {
        let (uid, version) = (pod.uid()?, version_of(&pod));
        let run_time = annotated_run_time(&pod);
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
        let SlimSpec { node_name, containers, init_containers, .. } = spec;
        let work =
            action.map(|action| Box::new(Work { action, started_at, run_time, ready, containers, init_containers }));
        Some(Self { node: node_name, uid, version, work })
    }
}

fn annotated_run_time(pod: &SlimPod) -> Option<i64> {
    let text = pod.annotations().get(RUN_TIME)?;
    Some(parse_duration(text).unwrap_or_else(|cause| {
        if text != "Never" {
            tracing::warn!(pod = pod.name_any(), "taking {RUN_TIME} as Never: {cause}");
        }
        i64::MAX
    }))
}

/// What one look at the pods calls for.
struct Round {
    due: Vec<(String, BoundPod, Action)>,
    /// How long it is until more is due.
    pause: Duration,
    /// The next values of the [`Kubelet`]'s fields of these names.
    known_nodes: BTreeSet<String>,
    handled: HashMap<String, u64>,
}

struct Kubelet<'a> {
    cloud: &'a Simulated,
    nodes: &'a Nodes<'a>,
    pods: Mirror<BoundPod>,
    /// Simulated Nodes that exist, or whose pods have yet to follow them.
    known_nodes: BTreeSet<String>,
    /// By UID, the version of each pod that was acted on, until the watch shows a newer one.
    handled: HashMap<String, u64>,
}

/// Runs pods for ever.
pub(super) async fn run(cloud: &Simulated, nodes: &Nodes<'_>) {
    let api = Api::<SlimPod>::all_with(cloud.client.clone(), &ApiResource::erase::<Pod>(&()));
    let source = Collection::new("pods", api).fields("spec.nodeName!=");
    let pods = Mirror::start(source, BoundPod::read, &nodes.pod_work);
    let mut kubelet = Kubelet { cloud, nodes, pods, known_nodes: BTreeSet::new(), handled: HashMap::new() };
    loop {
        let pause = kubelet.sync().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the simulated kubelet will try again");
            RETRY
        });
        sleep(DEBOUNCE).await;
        let _ = timeout(pause, nodes.pod_work.notified()).await;
    }
}

impl Kubelet<'_> {
    /// Acts on one batch of pods, and returns how long it is until more is due.
    async fn sync(&mut self) -> Result<Duration, ProviderError> {
        let hosts = self.nodes.hosts.read(Clone::clone).await?;
        let Round { due, mut pause, known_nodes, mut handled } =
            self.pods.read(|pods| self.survey(pods, &hosts)).await?;
        let cloud = self.cloud;
        let act = |(key, pod, action): (String, BoundPod, Action)| async move {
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
        (self.known_nodes, self.handled) = (known_nodes, handled);
        Ok(pause)
    }

    fn survey(&self, pods: &Objects<BoundPod>, hosts: &Objects<Host>) -> Round {
        let known_nodes = hosts.keys().cloned().collect();
        let mut round = Round { due: Vec::new(), pause: IDLE, known_nodes, handled: HashMap::new() };
        let now = now();
        for (key, pod) in pods {
            let (action, wait) = match (hosts.get(&pod.node), &pod.work) {
                (None, _) if self.known_nodes.contains(&pod.node) => {
                    round.known_nodes.insert(pod.node.clone());
                    (Action::Delete, 0)
                }
                (Some(host), Some(work)) if !host.unreachable => {
                    (work.action, work.wait(now, self.cloud.args.run_time))
                }
                _ => continue,
            };
            if self.handled.get(&pod.uid) == Some(&pod.version) {
                round.handled.insert(pod.uid.clone(), pod.version);
            } else if wait == 0 && round.due.len() < BATCH {
                round.due.push((key.clone(), pod.clone(), action));
            } else {
                round.pause = round.pause.min(Duration::from_millis(wait));
            }
        }
        round
    }
}

async fn perform(cloud: &Simulated, key: &str, pod: &BoundPod, action: Action) -> kube::Result<()> {
    let (namespace, name) = key.split_once('/').unwrap_or_default();
    let api = Api::<SlimPod>::namespaced_with(cloud.client.clone(), namespace, &ApiResource::erase::<Pod>(&()));
    match &pod.work {
        Some(work) if action != Action::Delete => {
            let patch = json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": work.status()});
            api.patch_status(name, &PatchParams::default(), &Patch::Strategic(patch)).await.map(drop)
        }
        _ => {
            let same_pod = Preconditions { uid: Some(pod.uid.clone()), resource_version: None };
            api.delete(name, &DeleteParams::default().grace_period(0).preconditions(same_pod)).await.map(drop)
        }
    }
}

impl Work {
    /// How many milliseconds it is until the action is due.
    fn wait(&self, now: Timestamp, default_run_time: i64) -> u64 {
        if self.action != Action::Succeed {
            return 0;
        }
        let ends_at = self.started_at.unwrap_or(now).saturating_add(self.run_time.unwrap_or(default_run_time));
        ends_at.saturating_sub(now).try_into().unwrap_or(0)
    }

    fn status(&self) -> Value {
        let (time, started) = (rfc3339(now()), rfc3339(self.started_at.unwrap_or_else(now)));
        let exited = |code: u8, reason: &str| json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": time}});
        let (phase, state) = match self.action {
            Action::Run => ("Running", json!({"running": {"startedAt": started}})),
            Action::Succeed => ("Succeeded", exited(0, "Completed")),
            Action::Fail | Action::Delete => ("Failed", exited(TERMINATED, "Error")),
        };
        let running = self.action == Action::Run;
        let ready = running && self.ready;
        let container = |container: &Container, state: &Value| {
            json!({
                "name": container.name, "image": "", "imageID": "", "restartCount": 0,
                "ready": ready, "started": running, "state": state,
            })
        };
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

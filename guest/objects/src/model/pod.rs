//! Pods.

use std::hash::{Hash, Hasher};
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use bayplan_contract::words::{protection, role};
use bayplan_contract::{
    Condition, ContainerState, Duration, JobRole, PodState, Resources, Timestamp, Toleration, keys,
};
use serde::Deserialize;
use sha1::{Digest, Sha1};

use super::common::{Time, compact, conditions, true_condition};
use super::job_set::{COMPLETION_INDEX, JOB_KEY, JOB_NAME, JOB_SET_NAME, job_key};
use super::plain_views;
use super::pod_spec::{Amounts, PodClaim, PodSpec, ResourceRequirements, raise};
use crate::{Meta, parse_duration};

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// From a minute overdue to about the time that a node takes to come.
const SOON: Range<Duration> = -60_000..120_000;

/// A pod.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(from = "Written")]
pub struct Pod {
    /// Its metadata.
    pub meta: Meta,
    /// The node that it is bound to; empty if none.
    pub node: String,
    /// Its status.
    pub status: PodStatus,
    /// The node that a DaemonSet made it for, while it is not yet bound.
    pub daemon_node: Option<Box<str>>,
    pub(crate) spec: Arc<PodSpec>,
}

/// A pod's status.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PodStatus {
    /// Its phase; empty in a manifest.
    pub phase: String,
    /// Why it is in that phase.
    pub(crate) message: String,
    /// Its address.
    pub(crate) ip: String,
    /// When its kubelet took it on.
    pub started_at: Option<Timestamp>,
    /// The node that it is nominated to; empty if none.
    pub nominated_node: String,
    /// Its conditions without their times, so that pods can share them.
    pub(crate) conditions: Arc<Vec<Condition>>,
    /// When each of those last changed.
    since: Vec<Option<Timestamp>>,
    /// Its init containers and containers.
    pub(crate) containers: Arc<Vec<ContainerState>>,
    /// The claims that were made for it from templates.
    pub(crate) claims: Box<[PodClaim]>,
}

impl PodStatus {
    /// Its conditions.
    pub fn conditions(&self) -> Vec<Condition> {
        self.conditions.iter().zip(&self.since).map(|(each, &since)| Condition { since, ..each.clone() }).collect()
    }

    /// Replaces its conditions.
    pub fn set_conditions(&mut self, mut conditions: Vec<Condition>) {
        self.since = conditions.iter_mut().map(|condition| condition.since.take()).collect();
        self.conditions = Arc::new(conditions);
    }
}

plain_views!(Pod);

impl Pod {
    /// `NAMESPACE/NAME`.
    pub fn key(&self) -> String {
        self.meta.key()
    }

    /// Its effective requests, without its pod slot and volume attachments.
    pub fn requests(&self) -> Resources {
        self.spec.requests()
    }

    /// Whether it is Ready.
    pub fn is_ready(&self) -> bool {
        true_condition(&self.status.conditions, "Ready").is_some()
    }

    /// Whether it has succeeded or failed, and so holds no room.
    pub fn is_done(&self) -> bool {
        matches!(self.status.phase.as_str(), "Succeeded" | "Failed")
    }

    /// Whether controllers and disruption budgets count it among the replicas.
    pub(crate) fn is_active(&self) -> bool {
        !self.is_done() && self.meta.deleted_at.is_none()
    }

    /// Whether it needs no other node when its own goes: it is a DaemonSet's, static, or has a successor already.
    pub fn is_node_bound(&self) -> bool {
        self.is_daemon() || self.is_static() || self.handover().is_some()
    }

    /// Whether it mirrors a pod that a kubelet runs from a file.
    pub(crate) fn is_static(&self) -> bool {
        self.meta.owner_named("Node").is_some() || self.meta.annotation("kubernetes.io/config.mirror").is_some()
    }

    /// Whether it is terminating, and neither has long to go nor is stuck.
    pub(crate) fn ends_soon(&self, now: Timestamp) -> bool {
        self.meta.deleted_at.is_some_and(|grace_end| SOON.contains(&grace_end.saturating_sub(now)))
    }

    /// Whether the scheduler would evict pods of a lower priority for it.
    pub fn preempts(&self) -> bool {
        self.spec.preemption_policy.0 != "Never"
    }

    /// Whether it has a node selector or a required node affinity.
    pub fn selects_nodes(&self) -> bool {
        !self.spec.node_selector.is_empty() || self.spec.affinity.node.required.is_some()
    }

    /// Whether it has a resource claim.
    pub fn has_claims(&self) -> bool {
        !self.spec.resource_claims.is_empty()
    }

    /// Whether a DaemonSet owns it.
    pub fn is_daemon(&self) -> bool {
        self.meta.owner_named("DaemonSet").is_some()
    }

    /// Why the pod itself forbids eviction, as a phrase that follows "a pod that". A snapshot adds
    /// what depends on other objects: disruption budgets, volumes and the scope.
    pub fn protection(&self, now: Timestamp) -> Option<&'static str> {
        let safe_to_evict = self.meta.annotation(SAFE_TO_EVICT);
        // A duration counts from the pod's start. Any other value protects it for good.
        let has_run_out = |value: &str| {
            let period = parse_duration(value).ok().zip(self.status.started_at);
            period.is_some_and(|(period, start)| start.saturating_add(period) <= now)
        };
        let is_bare = self.meta.owner.is_none() && !self.is_node_bound() && safe_to_evict != Some("true");
        if self.meta.deleted_at.is_some_and(|grace_end| grace_end <= now) {
            None
        } else if is_bare && self.meta.deleted_at.is_none() {
            // First, because it also tells a policy that the pod will not come back.
            Some(protection::NO_CONTROLLER)
        } else if self.meta.do_not_disrupt().is_some_and(|value| !has_run_out(value)) {
            Some("is marked do-not-disrupt")
        } else {
            (safe_to_evict == Some("false") && !self.is_node_bound()).then_some("is marked not safe to evict")
        }
    }

    /// How many seconds it may take to shut down.
    pub fn grace_seconds(&self) -> u32 {
        self.spec.termination_grace_period_seconds.0.unwrap_or(30).try_into().unwrap_or(u32::MAX)
    }

    /// How many of its volumes may be attached to its node.
    pub fn volume_count(&self) -> usize {
        self.spec.volumes.len()
    }

    /// Whether a scheduling gate holds it back.
    pub fn is_gated(&self) -> bool {
        !self.spec.scheduling_gates.is_empty()
    }

    /// Its priority.
    pub fn priority(&self) -> i32 {
        self.spec.priority.unwrap_or(0)
    }

    /// Its tolerations.
    pub fn tolerations(&self) -> &[Toleration] {
        &self.spec.tolerations
    }

    /// Whether it has a spread constraint that the scheduler enforces.
    pub fn has_hard_spread(&self) -> bool {
        self.spec.spreads.iter().any(|spread| spread.is_hard())
    }

    /// A digest that a pod shares with the one that its controller makes in its place: of its
    /// namespace, its controller (or its labels, if it has none) and its spec.
    pub fn likeness(&self) -> String {
        let meta = &self.meta;
        let labels = meta.owner.is_none().then_some(&meta.labels);
        let name = meta.owner_named("StatefulSet").map(|_| &meta.name);
        let mut digest = StableHasher::default();
        (&meta.namespace, &meta.owner, labels, name, &self.spec).hash(&mut digest);
        format!("{:016x}", digest.finish())
    }

    /// Its place in a JobSet, which either labels or annotations may give.
    pub fn job_role(&self) -> Option<JobRole> {
        let meta = &self.meta;
        let job_set = meta.tag(JOB_SET_NAME)?;
        let job = || meta.owner_named("Job").or(meta.tag(JOB_NAME)).unwrap_or(job_set);
        let key = meta.tag(JOB_KEY).map_or_else(|| job_key(&meta.namespace, job()), str::to_owned);
        let role = match meta.tag(COMPLETION_INDEX) {
            Some("0") => role::LEADER,
            Some(_) => role::FOLLOWER,
            None => role::UNINDEXED,
        };
        Some(JobRole { slice: format!("{}/{job_set}/{key}", meta.namespace), role: role.to_owned() })
    }

    /// Whether its [`Self::state`] is the other's, but for names, UIDs and the times of conditions.
    pub fn is_in_the_state_of(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|Self { meta, node, status, spec, .. }| {
            let of_meta = (&meta.namespace, &meta.labels, &meta.annotations, &meta.owner, meta.deleted_at);
            let texts = [&status.phase, &status.message, &status.ip, &status.nominated_node, node];
            (spec, of_meta, texts, &status.conditions, &status.containers)
        });
        one == other
    }

    /// The pod as predicates and significance see it.
    pub fn state(&self) -> PodState {
        PodState {
            namespace: self.meta.namespace.clone(),
            name: self.meta.name.clone(),
            uid: self.meta.uid.clone(),
            labels: self.meta.labels.to_vec(),
            annotations: self.meta.annotations.to_vec(),
            owner_kind: self.meta.owner.as_ref().map(|owner| owner.kind.clone()).unwrap_or_default(),
            phase: self.status.phase.clone(),
            message: self.status.message.clone(),
            ip: self.status.ip.clone(),
            node: self.node.clone(),
            nominated_node: self.status.nominated_node.clone(),
            deleted_at: self.meta.deleted_at,
            conditions: self.status.conditions(),
            containers: self.status.containers.to_vec(),
            requests: self.requests(),
            selected_keys: self.spec.selected_keys(),
            tolerations: self.spec.tolerations.clone(),
            gates: self.spec.scheduling_gates.iter().map(|gate| gate.name.clone()).collect(),
            extensions: Vec::new(),
        }
    }
}

/// Gives the same hash in every process.
#[derive(Default)]
struct StableHasher(Sha1);

impl Hasher for StableHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    fn finish(&self) -> u64 {
        self.0.clone().finalize().iter().take(8).fold(0, |hash, byte| hash << 8 | u64::from(*byte))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Written {
    metadata: Meta,
    spec: PodSpec,
    status: WrittenStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenStatus {
    phase: String,
    message: String,
    #[serde(rename = "podIP")]
    pod_ip: String,
    nominated_node_name: String,
    start_time: Option<Time>,
    #[serde(deserialize_with = "conditions")]
    conditions: Vec<Condition>,
    init_container_statuses: Vec<ContainerStatus>,
    container_statuses: Vec<ContainerStatus>,
    resources: Option<ResourceRequirements>,
    allocated_resources: Amounts,
    resource_claim_statuses: Vec<PodClaim>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: String,
    ready: bool,
    restart_count: u32,
    state: States,
    resources: Option<ResourceRequirements>,
    allocated_resources: Amounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct States {
    waiting: Option<StateDetail>,
    running: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StateDetail {
    reason: String,
    message: String,
}

impl ContainerStatus {
    fn into_state(self, init: bool) -> ContainerState {
        let (state, StateDetail { reason, message }) = match self.state {
            States { waiting: Some(why), .. } => ("waiting", why),
            // The message of a container that has ended is its own output, which may hold anything.
            States { terminated: Some(why), .. } => ("terminated", StateDetail { message: String::new(), ..why }),
            States { running: Some(_), .. } => ("running", StateDetail::default()),
            _ => ("", StateDetail::default()),
        };
        let (name, ready, restarts) = (self.name, self.ready, self.restart_count);
        ContainerState { name, init, ready, restarts, state: state.to_owned(), reason, message }
    }
}

/// During an in-place resize a container, or a whole pod, holds the most of what it asks for, has and was granted.
/// What it asks for does not count once the kubelet has found that infeasible.
fn apply_resize(spec: &mut PodSpec, status: &WrittenStatus) {
    let infeasible =
        status.conditions.iter().any(|each| each.kind == "PodResizePending" && each.reason == "Infeasible");
    let hold = |requests: &mut Amounts, actual: &ResourceRequirements, granted: &Amounts| {
        if infeasible {
            requests.0.clear();
        }
        raise(requests, &actual.requests);
        raise(requests, granted);
    };
    if let Some(actual) = &status.resources {
        let asked = spec.resources.requests.clone();
        hold(&mut spec.resources.requests, actual, &status.allocated_resources);
        spec.resources.requests.0.retain(|(name, _)| asked.get(name).is_some());
    }
    let sidecars = spec.init_containers.iter_mut().filter(|container| container.is_sidecar());
    for container in spec.containers.iter_mut().chain(sidecars) {
        let mut statuses = status.container_statuses.iter().chain(&status.init_container_statuses);
        let Some(status) = statuses.find(|status| status.name == container.name) else { continue };
        let Some(actual) = &status.resources else { continue };
        hold(&mut container.resources.requests, actual, &status.allocated_resources);
    }
}

/// Takes out the affinity by which a DaemonSet ties each pod to its node, and returns that node.
fn take_daemon_node(spec: &mut PodSpec) -> Option<Box<str>> {
    let required = spec.affinity.node.required.as_mut()?;
    let mut fields = required.terms.iter().flat_map(|term| &term.match_fields);
    let node = fields.find(|field| field.key == keys::NODE_NAME && field.operator == "In")?.values.first()?;
    let node = node.as_str().into();
    required.terms.iter_mut().for_each(|term| term.match_fields.clear());
    if required.terms.iter().any(|term| term.match_expressions.is_empty()) {
        spec.affinity.node.required = None;
    }
    Some(node)
}

impl From<Written> for Pod {
    fn from(Written { metadata: meta, mut spec, status }: Written) -> Self {
        spec.normalize();
        apply_resize(&mut spec, &status);
        let node = take(&mut spec.node_name);
        let daemon_node = meta.owner_named("DaemonSet").and_then(|_| take_daemon_node(&mut spec));
        let inits = status.init_container_statuses.into_iter().map(|each| each.into_state(true));
        let containers = inits.chain(status.container_statuses.into_iter().map(|each| each.into_state(false)));
        let mut slim = PodStatus {
            phase: status.phase,
            message: status.message,
            ip: status.pod_ip,
            started_at: status.start_time.map(|time| time.0),
            nominated_node: status.nominated_node_name,
            containers: Arc::new(compact(containers)),
            claims: status.resource_claim_statuses.into(),
            ..PodStatus::default()
        };
        slim.set_conditions(status.conditions);
        Self { meta, daemon_node: daemon_node.filter(|_| node.is_empty()), node, status: slim, spec: Arc::new(spec) }
    }
}

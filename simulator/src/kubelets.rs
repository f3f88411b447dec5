//! Kubelets, and what Kubernetes does when one falls silent: taints, evictions by taint, and collecting pods.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::words::effect;
use bayplan_contract::{Duration, Taint, Timestamp};
use bayplan_objects::{Kind, Node, Pod, parse_duration};

use crate::agenda::{self, Agenda};
use crate::api::{Api, is_live, set_condition, set_pod_condition, whole_seconds};

pub(crate) const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNREACHABLE: &str = "node.kubernetes.io/unreachable";
const RUN_TIME: &str = "bayplan.dev/simulated-run-time";
/// How long a kubelet may be silent before its Node is marked unreachable.
const MONITOR_GRACE: Duration = 50_000;

pub(crate) enum Event {
    /// This Node's status is brought in line with whether its kubelet lives.
    Report(String),
    Start(Arc<Pod>),
    Finish(Arc<Pod>),
    Stop(Arc<Pod>),
    /// The pod's tolerations may have run out.
    Expel(Arc<Pod>),
}

#[derive(Default)]
pub(crate) struct Kubelets {
    /// From when and until when each dead one is so, by its Node's name.
    dead: BTreeMap<String, (Timestamp, Timestamp)>,
}

fn later(agenda: &mut Agenda, delay: Duration, event: Event) {
    agenda.after(delay, agenda::Event::Kubelet(event));
}

/// When the node's NoExecute taints evict the pod, if they do.
fn expelled_at(pod: &Pod, node: &Node, now: Timestamp) -> Option<Timestamp> {
    let deadline = |taint: &Taint| match pod.tolerations().iter().find(|each| each.tolerates(taint)) {
        None => Some(now),
        Some(toleration) => {
            Some(taint.added_at.unwrap_or(now).saturating_add(toleration.seconds?.saturating_mul(1000)))
        }
    };
    node.taints.iter().filter(|taint| taint.effect == effect::NO_EXECUTE).filter_map(deadline).min()
}

impl Kubelets {
    /// Since when the node's kubelet has been dead, if it is.
    pub(crate) fn dead_since(&self, node: &str, now: Timestamp) -> Option<Timestamp> {
        self.dead.get(node).filter(|(_, until)| now < *until).map(|(since, _)| *since)
    }

    pub(crate) fn kill(&mut self, node: &str, until: Timestamp, agenda: &mut Agenda) {
        let since = self.dead_since(node, agenda.now).unwrap_or(agenda.now);
        let until = self.dead.get(node).map_or(until, |(_, earlier)| until.max(*earlier));
        self.dead.insert(node.to_owned(), (since, until));
        for time in [since + MONITOR_GRACE, until] {
            agenda.at(time, agenda::Event::Kubelet(Event::Report(node.to_owned())));
        }
    }

    pub(crate) fn pod_changed(&self, before: Option<&Arc<Pod>>, pod: &Arc<Pod>, api: &Api, agenda: &mut Agenda) {
        let has_arrived = before.is_none_or(|before| before.node.is_empty());
        let is_deleted = pod.meta.deleted_at.is_some() != before.is_some_and(|it| it.meta.deleted_at.is_some());
        if !pod.node.is_empty() && (has_arrived || is_deleted) {
            tend(pod, api.node(&pod.node).map(Arc::as_ref), agenda);
        }
    }

    pub(crate) fn node_changed(&mut self, before: &Node, after: Option<&Arc<Node>>, api: &Api, agenda: &mut Agenda) {
        let expelling =
            |node: &Node| Vec::from_iter(node.taints.iter().filter(|it| it.effect == effect::NO_EXECUTE).cloned());
        for pod in api.pods_on(&before.meta.name) {
            match after {
                None => tend(pod, None, agenda),
                Some(node) if expelling(before) != expelling(node) => watch_taints(pod, node, agenda),
                Some(_) => break,
            }
        }
        if after.is_none() {
            self.dead.remove(&before.meta.name);
        }
    }

    /// Returns whether a pod has been lost with its node.
    pub(crate) fn handle(&mut self, event: Event, api: &mut Api, agenda: &mut Agenda) -> bool {
        let now = agenda.now;
        let pod = match &event {
            Event::Report(node) => {
                self.report(node, api, agenda);
                return false;
            }
            Event::Start(pod) | Event::Finish(pod) | Event::Stop(pod) | Event::Expel(pod) => pod,
        };
        let Some(pod) = api.same_pod(pod).cloned() else { return false };
        let (key, node) = (pod.key(), api.node(&pod.node).cloned());
        let is_tended = self.dead_since(&pod.node, now).is_none();
        match event {
            Event::Start(_) if is_tended && is_live(&pod) => api.edit_pod(&key, |pod| {
                (pod.status.phase, pod.status.started_at) = ("Running".to_owned(), pod.status.started_at.or(Some(now)));
                set_pod_condition(pod, "Ready", "True", "", now);
            }),
            Event::Finish(_) if is_tended && is_live(&pod) => api.edit_pod(&key, |pod| {
                pod.status.phase = "Succeeded".to_owned();
                set_pod_condition(pod, "Ready", "False", "PodCompleted", now);
            }),
            Event::Stop(_) if is_tended => {
                api.remove(Kind::Pod, &key);
                return is_live(&pod) && !pod.is_node_bound();
            }
            Event::Expel(_)
                if is_live(&pod) && node.and_then(|it| expelled_at(&pod, &it, now)).is_some_and(|at| at <= now) =>
            {
                api.delete_pod(&key, now);
                return !pod.is_node_bound();
            }
            _ => {}
        }
        false
    }

    fn report(&self, name: &str, api: &mut Api, agenda: &mut Agenda) {
        let (now, dead_since) = (agenda.now, self.dead_since(name, agenda.now));
        if dead_since.is_some_and(|since| now < since + MONITOR_GRACE) {
            return;
        }
        api.edit_node(name, |node| {
            let (status, reason) =
                if dead_since.is_some() { ("Unknown", "NodeStatusUnknown") } else { ("True", "KubeletReady") };
            set_condition(&mut node.conditions, "Ready", status, reason, now);
            node.taints.retain(|taint| taint.key != NOT_READY && (taint.key != UNREACHABLE || dead_since.is_some()));
            if dead_since.is_some() && node.taints.iter().all(|taint| taint.key != UNREACHABLE) {
                let (key, added_at) = (UNREACHABLE.to_owned(), Some(whole_seconds(now)));
                let taint =
                    |effect: &str| Taint { key: key.clone(), value: String::new(), effect: effect.into(), added_at };
                node.taints.extend([effect::NO_SCHEDULE, effect::NO_EXECUTE].map(taint));
            }
        });
        let node = api.node(name).cloned();
        for pod in api.pods_on(name).cloned().collect::<Vec<_>>() {
            match dead_since {
                Some(_) => api.edit_pod(&pod.key(), |pod| set_pod_condition(pod, "Ready", "False", "", now)),
                None => tend(&pod, node.as_deref(), agenda),
            }
        }
    }
}

/// Plans what becomes of a bound pod. One whose node has gone is collected.
fn tend(pod: &Arc<Pod>, node: Option<&Node>, agenda: &mut Agenda) {
    let timing = agenda.timing.clone();
    let Some(node) = node.filter(|_| pod.meta.deleted_at.is_none()) else {
        return later(agenda, timing.pod_stop + timing.latency, Event::Stop(Arc::clone(pod)));
    };
    if !pod.is_ready() {
        later(agenda, timing.pod_start + timing.latency, Event::Start(Arc::clone(pod)));
    }
    if pod.meta.owner.as_ref().is_some_and(|owner| owner.kind == "Job") {
        let own = pod.meta.annotation(RUN_TIME).and_then(|text| parse_duration(text).ok());
        if let Some(run_time) = own.or(timing.job_run) {
            later(agenda, timing.pod_start.saturating_add(run_time), Event::Finish(Arc::clone(pod)));
        }
    }
    watch_taints(pod, node, agenda);
}

fn watch_taints(pod: &Arc<Pod>, node: &Node, agenda: &mut Agenda) {
    if let Some(time) = expelled_at(pod, node, agenda.now) {
        agenda.at(time, agenda::Event::Kubelet(Event::Expel(Arc::clone(pod))));
    }
}

//! Pods whose successor starts first: takes each out of its ReplicaSet, and then evicts it or puts it back.
//!
//! The pod's own annotation is the whole record. A Deployment hands over one pod at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp};
use bayplan_objects::{HANDED_OVER, Handover, Pod, TEMPLATE_HASH};

use crate::calls::{Purpose, Subject};
use crate::cluster::{Census, workload_name};
use crate::launch::Launches;
use crate::turn::Turn;
use crate::{Call, PodPatch, Reason, Regarding};

/// If a ReplicaSet has let go of a pod and has had no other on its way for this long, it wants none.
const SUCCESSOR_WAIT: Duration = 60_000;
const RECHECK_GAP: Duration = 1000;

/// By UID: since when each pod has been released by its ReplicaSet, with no sibling on its way.
#[derive(Default)]
pub(super) struct Handovers(BTreeMap<String, Timestamp>);

fn workload(pod: &Pod, handover: Handover) -> String {
    workload_name(&pod.meta.namespace, "Deployment", handover.deployment)
}

pub(super) fn is_under_way(of: &str, cx: &Turn) -> bool {
    cx.cluster.cache.handed_over().any(|(pod, handover)| workload(pod, handover) == of)
}

pub(super) fn begin(pod: &Arc<Pod>, census: Census, cx: &mut Turn) {
    let Some((deployment, hash)) = pod.deployment() else { return };
    let record = Handover { deployment, hash, ready: census.ready }.annotation();
    if relabel(pod, None, Some(record), cx) {
        let note = format!("node {} is being removed; this pod serves until its successor is Ready", pod.node);
        cx.event(Regarding::Pod(Arc::clone(pod)), Reason::HandingOver, note);
    }
}

fn relabel(pod: &Arc<Pod>, hash: Option<String>, record: Option<String>, cx: &mut Turn) -> bool {
    let patch = PodPatch { pod: Arc::clone(pod), label: (TEMPLATE_HASH, hash), annotation: (HANDED_OVER, record) };
    cx.call(Subject::Pod(pod.key()), Purpose::Patch, Call::PatchPod(Box::new(patch)))
}

impl Handovers {
    pub(super) fn reconcile(&mut self, launches: &Launches, cx: &mut Turn) {
        let (cluster, earlier) = (cx.cluster, std::mem::take(&mut self.0));
        for (pod, handover) in cluster.cache.handed_over() {
            let Some(launch) = launches.of_node(&pod.node, cluster) else { continue };
            cx.out.round_by(cx.now + RECHECK_GAP);
            let census = cluster.cache.replicas.of(&workload(pod, handover));
            let is_whole = pod.meta.owner.is_none() && census.ready == census.size;
            let whole_since = is_whole.then(|| earlier.get(&pod.meta.uid).copied().unwrap_or(cx.now));
            self.0.extend(whole_since.map(|since| (pod.meta.uid.clone(), since)));
            let is_unwanted = whole_since.is_some_and(|since| cx.now >= since + SUCCESSOR_WAIT);
            let is_relieved = census.ready >= handover.ready || is_unwanted || !pod.is_ready();
            // With no pod left, its ReplicaSet may have gone, and nothing would own it again.
            if launch.is_staying() && (census.size > 0 || pod.meta.owner.is_some()) {
                relabel(pod, Some(handover.hash.to_owned()), None, cx);
            } else if is_relieved && cluster.cache.objects.protection(pod, cx.now).is_none() {
                let removal = launch.status.removal.as_ref().map(|it| it.id.clone()).unwrap_or_default();
                let purpose = Purpose::Evict { removal, pod: Arc::clone(pod) };
                cx.call(Subject::Pod(pod.key()), purpose, Call::Evict(Arc::clone(pod)));
            }
        }
    }
}

//! The controller of one Deployment, ReplicaSet, StatefulSet or Job, or of whatever else owns some pods.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::set_pair;
use bayplan_objects::{Blueprint, Pod, TEMPLATE_HASH};

use crate::agenda::Agenda;
use crate::api::{Api, is_live};

pub(super) const DEPLOYMENT: &str = "Deployment";
pub(super) const STATEFUL_SET: &str = "StatefulSet";
pub(super) const JOB: &str = "Job";
const REVISION: &str = "controller-revision-hash";

/// The one thing that a controller does next.
pub(super) enum Write {
    Create(Arc<Pod>),
    Delete(String),
}

pub(crate) struct Workload {
    pub(crate) kind: String,
    pub(super) name: String,
    pub(super) blueprint: Blueprint,
    /// The pod that it makes now: the blueprint's, stamped with its revision.
    pub(super) template: Pod,
    /// The keys of its pods.
    pub(super) pods: BTreeSet<String>,
    /// Pods that have gone and are to come back as they were, with their claims and indexes.
    pub(super) lost: BTreeMap<String, Arc<Pod>>,
    /// Those of its pods that a rollout has yet to replace.
    outdated: BTreeSet<String>,
    /// The pods that its ReplicaSets have let go of, as they were before.
    released: BTreeMap<String, Pod>,
}

fn suffix(length: usize, agenda: &mut Agenda) -> String {
    (0..length).filter_map(|_| agenda.rng.choice(b"bcdfghjklmnpqrstvwxz2456789")).map(|it| char::from(*it)).collect()
}

impl Workload {
    /// New pods are like the newest of `pods`, if there is any.
    pub(super) fn new(kind: &str, name: &str, blueprint: Blueprint, pods: &[&Arc<Pod>], agenda: &mut Agenda) -> Self {
        let (kind, name, template) = (kind.to_owned(), name.to_owned(), blueprint.pod.clone());
        let (pods_by_key, lost, outdated, released) = Default::default();
        let mut workload = Self { kind, name, blueprint, template, pods: pods_by_key, lost, outdated, released };
        match pods.iter().max_by_key(|pod| pod.meta.created_at) {
            Some(newest) if workload.kind != STATEFUL_SET => workload.template = Pod::clone(newest),
            _ => workload.roll(agenda),
        }
        workload
    }

    pub(crate) fn replicas(&self) -> u32 {
        self.blueprint.replicas.min(self.blueprint.completions.unwrap_or(u32::MAX))
    }

    pub(crate) fn ready(&self, api: &Api) -> u32 {
        self.pods.iter().filter_map(|key| api.pod(key)).filter(|pod| is_live(pod) && pod.is_ready()).count() as u32
    }

    /// Whether its pods stand in for each other, so that it matters how many are up.
    pub(crate) fn serves(&self) -> bool {
        matches!(self.kind.as_str(), DEPLOYMENT | STATEFUL_SET | "ReplicaSet")
    }

    /// Starts a new revision from the blueprint.
    pub(super) fn roll(&mut self, agenda: &mut Agenda) {
        let (hash, meta) = (suffix(10, agenda), &mut self.template.meta);
        *meta = self.blueprint.pod.meta.clone();
        match self.kind.as_str() {
            DEPLOYMENT => {
                set_pair(Arc::make_mut(&mut meta.labels), TEMPLATE_HASH, &hash);
                meta.owner.iter_mut().for_each(|owner| Arc::make_mut(owner).name = format!("{}-{hash}", self.name));
            }
            STATEFUL_SET => set_pair(Arc::make_mut(&mut meta.labels), REVISION, &hash),
            _ => {}
        }
        let meta = meta.clone();
        self.template = self.blueprint.pod.clone();
        self.template.meta = meta;
        if matches!(self.kind.as_str(), DEPLOYMENT | STATEFUL_SET) {
            (self.outdated, self.lost) = (self.pods.clone(), BTreeMap::new());
        }
    }

    /// A ReplicaSet disowns a pod that its selector no longer matches.
    pub(super) fn release(&mut self, pod: &Pod, api: &mut Api) {
        if self.pods.remove(&pod.key()) {
            self.outdated.remove(&pod.key());
            self.released.insert(pod.key(), pod.clone());
            api.edit_pod(&pod.key(), |pod| pod.meta.owner = None);
        }
    }

    /// And adopts it once it matches again.
    pub(super) fn take_back(&mut self, pod: &Pod, api: &mut Api) {
        let matches = pod.meta.label(TEMPLATE_HASH).is_some();
        if let Some(former) = matches.then(|| self.released.remove(&pod.key())).flatten() {
            self.outdated.extend((former.meta.owner != self.template.meta.owner).then(|| pod.key()));
            api.edit_pod(&pod.key(), |pod| pod.meta.owner = former.meta.owner);
        }
    }

    pub(super) fn pod_has_gone(&mut self, pod: &Arc<Pod>) {
        self.pods.remove(&pod.key());
        let is_current = !self.outdated.remove(&pod.key());
        if pod.is_done() {
            self.blueprint.succeeded += 1;
            self.blueprint.completions = self.blueprint.completions.map(|left| left.saturating_sub(1));
        } else if is_current && self.kind != DEPLOYMENT {
            self.lost.insert(pod.meta.name.clone(), Arc::clone(pod));
        }
    }

    pub(super) fn next_write(&mut self, api: &Api, agenda: &mut Agenda) -> Option<Write> {
        let pods: Vec<&Pod> = self.pods.iter().filter_map(|key| api.pod(key).map(Arc::as_ref)).collect();
        if let Some(done) = pods.iter().find(|pod| pod.is_done()) {
            return Some(Write::Delete(done.key()));
        }
        if self.kind == STATEFUL_SET {
            return self.next_in_order(&pods);
        }
        let is_outdated = |pod: &&Pod| !self.outdated.is_empty() && self.outdated.contains(&pod.key());
        // A Job waits for a pod to have gone before it makes another with its index.
        let counted = pods.iter().copied().filter(|pod| is_live(pod) || self.kind == JOB);
        let (old, new): (Vec<&Pod>, Vec<&Pod>) = counted.partition(is_outdated);
        let (wanted, rollout) = (self.replicas() as usize, self.blueprint.rollout());
        let has_room = match rollout {
            Some((surge, _)) => old.len() + new.len() < wanted + surge as usize,
            None => self.outdated.is_empty(),
        };
        if new.len() < wanted && has_room {
            let pod = self.lost.pop_first().map_or_else(|| self.template.clone(), |(_, lost)| Pod::clone(&lost));
            let stem = pod.meta.owner.as_ref().map_or(&self.name, |owner| &owner.name).clone();
            return Some(Write::Create(Arc::new(named(pod, format!("{stem}-{}", suffix(5, agenda))))));
        }
        let staying: Vec<&Pod> = new.iter().copied().filter(|pod| is_live(pod)).collect();
        if staying.len() > wanted {
            return least_missed(&staying, agenda).map(|pod| Write::Delete(pod.key()));
        }
        let may_shrink = rollout.is_none_or(|(_, unavailable)| {
            old.len() + new.iter().filter(|pod| pod.is_ready()).count() > wanted.saturating_sub(unavailable as usize)
        });
        least_missed(&old, agenda).filter(|_| may_shrink).map(|pod| Write::Delete(pod.key()))
    }

    /// A StatefulSet grows from its lowest ordinal, and shrinks and rolls from its highest.
    fn next_in_order(&mut self, pods: &[&Pod]) -> Option<Write> {
        let ordinal = |pod: &Pod| pod.meta.name.rsplit_once('-').and_then(|(_, digits)| digits.parse::<u32>().ok());
        let by_ordinal: BTreeMap<u32, &Pod> = pods.iter().filter_map(|pod| Some((ordinal(pod)?, *pod))).collect();
        let (first, is_ordered) = (self.blueprint.first_ordinal, self.blueprint.is_ordered);
        let (wanted, is_up) =
            (first..first.saturating_add(self.replicas()), |pod: &Pod| is_live(pod) && pod.is_ready());
        for index in wanted.clone() {
            match by_ordinal.get(&index) {
                Some(pod) if is_ordered && !is_up(pod) => return None,
                Some(_) => {}
                None => return Some(Write::Create(Arc::new(self.member(index)))),
            }
        }
        let mut surplus = by_ordinal.iter().rev().filter(|(index, _)| !wanted.contains(index)).map(|(_, pod)| *pod);
        if let Some(last) = surplus.find(|pod| is_ordered || is_live(pod)) {
            return is_live(last).then(|| Write::Delete(last.key()));
        }
        let outdated = by_ordinal.values().rev().find(|pod| self.outdated.contains(&pod.key()))?;
        pods.iter().all(|pod| is_up(pod)).then(|| Write::Delete(outdated.key()))
    }

    fn member(&mut self, ordinal: u32) -> Pod {
        let name = format!("{}-{ordinal}", self.name);
        let mut pod = self.lost.remove(&name).map_or_else(|| self.template.clone(), |lost| Pod::clone(&lost));
        let labels = Arc::make_mut(&mut pod.meta.labels);
        set_pair(labels, "statefulset.kubernetes.io/pod-name", &name);
        set_pair(labels, "apps.kubernetes.io/pod-index", &ordinal.to_string());
        named(pod, name)
    }
}

/// A new, waiting pod like this one.
pub(super) fn named(mut pod: Pod, name: String) -> Pod {
    (pod.meta.name, pod.node, pod.status) = (name, String::new(), Default::default());
    pod.status.phase = "Pending".to_owned();
    pod
}

/// The pod that a ReplicaSet gives up first: unbound, then not Ready, then beside most siblings, then young.
fn least_missed<'a>(pods: &[&'a Pod], agenda: &mut Agenda) -> Option<&'a Pod> {
    let mut siblings = BTreeMap::<&str, u32>::new();
    pods.iter().for_each(|pod| *siblings.entry(&pod.node).or_default() += 1);
    let mut rank = |pod: &Pod| {
        // Ages within a factor of two count as equal.
        let age = agenda.now.saturating_sub(pod.meta.created_at.unwrap_or(agenda.start)).max(1).ilog2();
        (!pod.node.is_empty(), pod.is_ready(), Reverse(siblings[pod.node.as_str()]), age, agenda.rng.u32(..))
    };
    pods.iter().copied().min_by_key(|pod| rank(pod))
}

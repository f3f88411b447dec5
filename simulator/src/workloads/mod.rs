//! kube-controller-manager's controllers of workloads.

mod budgets;
mod daemons;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::details::Progress;
use bayplan_objects::{Blueprint, Cluster, Kind, Object, Pod};

use crate::agenda::{Agenda, Event};
use crate::api::Api;
use crate::scheduler::Layout;
pub(crate) use budgets::covering;
pub(crate) use workload::Workload;
use workload::{DEPLOYMENT, JOB, Write};

const KINDS: [Kind; 4] = [Kind::Deployment, Kind::ReplicaSet, Kind::StatefulSet, Kind::Job];
/// The label that names the set of a pod, for each kind of set.
const SET_LABELS: [(Kind, &str); 2] =
    [(Kind::JobSet, "jobset.sigs.k8s.io/jobset-name"), (Kind::LeaderWorkerSet, "leaderworkerset.sigs.k8s.io/name")];

#[derive(Default)]
pub(crate) struct Workloads {
    /// By id: `KIND/NAMESPACE/NAME`.
    all: BTreeMap<String, Workload>,
    /// The id of the Deployment of each ReplicaSet that has one, by the ReplicaSet's id.
    parents: BTreeMap<String, String>,
    pub(crate) daemons: daemons::Daemons,
    unsynced: BTreeSet<String>,
    unsynced_budgets: BTreeSet<String>,
    is_sync_planned: bool,
}

fn owner_id(pod: &Pod) -> Option<String> {
    let owner = pod.meta.owner.as_ref().filter(|_| !pod.is_node_bound())?;
    Some(format!("{}/{}/{}", owner.kind, pod.meta.namespace, owner.name))
}

impl Workloads {
    pub(crate) fn ids(&self) -> impl Iterator<Item = &String> {
        self.all.keys()
    }

    pub(crate) fn progress(&self) -> bayplan_objects::Workloads {
        let of = |&Blueprint { replicas, completions, succeeded, .. }: &Blueprint| match completions {
            Some(left) => Progress { replicas, completions: left + succeeded, succeeded },
            None => Progress { replicas, ..Progress::default() },
        };
        self.all.iter().map(|(id, workload)| (id.clone(), of(&workload.blueprint))).collect()
    }

    /// The id of the pod's workload, whether or not that is still there. A pod without one is its own.
    pub(crate) fn id_of(&self, pod: &Pod) -> String {
        let former = || Some(format!("{DEPLOYMENT}/{}/{}", pod.meta.namespace, pod.handover()?.deployment));
        let id = owner_id(pod).or_else(former).unwrap_or_else(|| format!("Pod/{}", pod.key()));
        self.parents.get(&id).cloned().unwrap_or(id)
    }

    pub(crate) fn of(&self, pod: &Pod) -> Option<(&String, &Workload)> {
        self.all.get_key_value(&self.id_of(pod))
    }

    /// Takes charge of the workloads of a prepared cluster, and of those that only their pods tell of.
    pub(crate) fn adopt(&mut self, cluster: &Cluster, agenda: &mut Agenda) {
        for (key, deployment) in cluster.deployed_pods() {
            let Some(pod) = cluster.pods().get(&key) else { continue };
            self.parents
                .extend(owner_id(pod).map(|id| (id, format!("{DEPLOYMENT}/{}/{deployment}", pod.meta.namespace))));
        }
        let mut members = BTreeMap::<String, Vec<&Arc<Pod>>>::new();
        for pod in cluster.pods().values().filter(|pod| owner_id(pod).is_some() && crate::api::is_live(pod)) {
            members.entry(self.id_of(pod)).or_default().push(pod);
        }
        let objects =
            KINDS.iter().flat_map(|&kind| cluster.keys(kind).into_iter().filter_map(move |key| cluster.get(kind, key)));
        for object in objects.filter(|it| it.meta().owner.as_ref().is_none_or(|owner| owner.kind != DEPLOYMENT)) {
            let id = format!("{}/{}", object.kind(), object.key());
            let pods = members.remove(&id).unwrap_or_default();
            cluster.blueprint(&object).into_iter().for_each(|blueprint| self.add(&id, blueprint, &pods, agenda));
        }
        for (id, pods) in members {
            let Some(newest) = pods.iter().max_by_key(|pod| pod.meta.created_at) else { continue };
            let mut blueprint = Blueprint::like(Pod::clone(newest), pods.len() as u32);
            blueprint.completions = id.starts_with("Job/").then_some(blueprint.replicas);
            self.add(&id, blueprint, &pods, agenda);
        }
    }

    fn add(&mut self, id: &str, blueprint: Blueprint, pods: &[&Arc<Pod>], agenda: &mut Agenda) {
        let (kind, name) = (id.split('/').next().unwrap_or_default(), id.rsplit('/').next().unwrap_or_default());
        self.all.insert(id.to_owned(), Workload::new(kind, name, blueprint, pods, agenda));
        self.changed(id, agenda);
    }

    pub(crate) fn scale(&mut self, id: &str, replicas: u32, agenda: &mut Agenda) {
        self.all.get_mut(id).into_iter().for_each(|workload| workload.blueprint.replicas = replicas);
        self.changed(id, agenda);
    }

    pub(crate) fn restart(&mut self, id: &str, agenda: &mut Agenda) {
        self.all.get_mut(id).into_iter().for_each(|workload| workload.roll(agenda));
        self.changed(id, agenda);
    }

    /// Takes in a workload's manifest. Returns false if it is new, or is a Job, which starts afresh.
    pub(crate) fn update(&mut self, object: &Object, api: &mut Api, agenda: &mut Agenda) -> bool {
        let id = format!("{}/{}", object.kind(), object.key());
        let known = self.all.get_mut(&id).filter(|workload| workload.kind != JOB);
        let Some((workload, blueprint)) = known.zip(api.objects.blueprint(object)) else {
            self.delete(object.kind(), &object.key(), api, agenda);
            return false;
        };
        if std::mem::replace(&mut workload.blueprint, blueprint).pod != workload.blueprint.pod {
            workload.roll(agenda);
        }
        self.changed(&id, agenda);
        true
    }

    /// Deletes a workload with its pods.
    pub(crate) fn delete(&mut self, kind: Kind, key: &str, api: &mut Api, agenda: &mut Agenda) {
        let id = format!("{kind}/{key}");
        let label = SET_LABELS.iter().find(|(of, _)| *of == kind).map(|(_, label)| *label);
        let is_in_set = |pod: &Pod| {
            label
                .and_then(|label| pod.meta.label(label))
                .is_some_and(|name| format!("{}/{name}", pod.meta.namespace) == key)
        };
        let doomed = self.all.extract_if(.., |each, it| *each == id || is_in_set(&it.template));
        doomed.flat_map(|(_, workload)| workload.pods).for_each(|pod| api.delete_pod(&pod, agenda.now));
        if kind == Kind::DaemonSet {
            self.daemons.delete(key, api, agenda);
        }
    }

    fn changed(&mut self, id: &str, agenda: &mut Agenda) {
        if let Some(workload) = self.all.get(id).filter(|workload| workload.kind == DEPLOYMENT) {
            self.parents.extend(owner_id(&workload.template).map(|replica_set| (replica_set, id.to_owned())));
        }
        self.unsynced.insert(id.to_owned());
        self.plan_sync(agenda);
    }

    pub(crate) fn object_changed(
        &mut self,
        before: Option<&Object>,
        after: Option<&Object>,
        api: &mut Api,
        agenda: &mut Agenda,
    ) {
        match after.or(before) {
            Some(Object::Pod(pod)) => {
                self.unsynced_budgets.extend(covering(pod, api).map(|budget| budget.meta.key()));
                if after.is_none() && pod.is_daemon() {
                    self.daemons.check(pod.daemon_node.as_deref().unwrap_or(&pod.node));
                }
                if after.is_some() && pod.meta.owner.is_none() {
                    self.all.values_mut().for_each(|workload| workload.take_back(pod, api));
                }
                let id = self.id_of(pod);
                if let Some(workload) = self.all.get_mut(&id) {
                    match after {
                        Some(_) if pod.handover().is_some() => workload.release(pod, api),
                        Some(_) => drop(workload.pods.insert(pod.key())),
                        None if workload.pods.contains(&pod.key()) => workload.pod_has_gone(pod),
                        None => {}
                    }
                    self.unsynced.insert(id);
                }
            }
            Some(Object::Node(node)) => self.daemons.check(&node.meta.name),
            Some(Object::DaemonSet(_)) if after.is_some() => self.daemons.reread(api, agenda),
            Some(Object::PodDisruptionBudget(budget)) => drop(self.unsynced_budgets.insert(budget.meta.key())),
            _ => {}
        }
        self.plan_sync(agenda);
    }

    pub(crate) fn start_daemons(&mut self, api: &mut Api, agenda: &Agenda) {
        self.daemons.reread(api, agenda);
    }

    fn plan_sync(&mut self, agenda: &mut Agenda) {
        let is_synced = self.unsynced.is_empty() && self.unsynced_budgets.is_empty() && self.daemons.is_synced();
        if !is_synced && !std::mem::replace(&mut self.is_sync_planned, true) {
            agenda.after(2 * agenda.timing.latency.max(1), Event::SyncWorkloads);
        }
    }

    /// Lets each controller make one write. That write brings it back for the next.
    pub(crate) fn sync(&mut self, layout: &Layout, api: &mut Api, agenda: &mut Agenda) {
        self.is_sync_planned = false;
        for id in std::mem::take(&mut self.unsynced) {
            match self.all.get_mut(&id).and_then(|workload| workload.next_write(api, agenda)) {
                Some(Write::Create(pod)) if api.pod(&pod.key()).is_some() => {}
                Some(Write::Create(pod)) => api.create(Object::Pod(pod), agenda.now),
                Some(Write::Delete(key)) => api.delete_pod(&key, agenda.now),
                None => {}
            }
        }
        self.daemons.sync(layout, api, agenda);
        self.sync_budgets(api);
    }
}

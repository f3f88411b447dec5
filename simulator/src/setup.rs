//! Turns what a user has, manifests or a dump, into a running cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::{Choice, Snapshot, keys};
use bayplan_objects::{Built, Cluster, History, Kind, Object, Options, Pod, capacity_type_of};
use bayplan_reconcile::provider::{PricedChoice, Request, SliceRequest};
use bayplan_reconcile::{OPTIONAL_KINDS, Source};

use crate::agenda::Agenda;
use crate::api::{Api, set_condition, set_pod_condition};
use crate::cloud::Cloud;
use crate::kubelets::Kubelets;
use crate::{Action, Step};

/// The kinds that the model of their controller holds, in place of the API server.
pub(crate) fn is_workload(kind: Kind) -> bool {
    matches!(kind, Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::Job)
}

/// The converter's reading of a cluster.
pub(crate) fn read(cluster: &Cluster, options: &Options) -> Built {
    bayplan_objects::build(cluster, options, &History::default(), &BTreeSet::new())
}

/// The optional kinds of which a run has no object. Its cluster does not serve them.
pub(crate) fn absent(cluster: &Cluster, steps: &[Step]) -> Vec<Source> {
    let is_applied =
        |kind| steps.iter().any(|step| matches!(&step.action, Action::Apply(object) if object.kind() == kind));
    let is_used = |kind| cluster.count(kind) > 0 || is_applied(kind);
    let is_published = |kind| kind == Kind::ResourceSlice && is_used(Kind::DeviceClass);
    OPTIONAL_KINDS.into_iter().filter(|kind| !is_used(*kind) && !is_published(*kind)).map(Source::Objects).collect()
}

/// A NodePool is played as the Pool that would take its place.
pub(crate) fn as_served(object: Object) -> Object {
    if let Object::NodePool(pool) = object { Object::Pool(pool) } else { object }
}

/// Makes a machine of each node of a pool, and one of each slice. The controller then adopts them.
pub(crate) fn inherit_machines(snapshot: &Snapshot, cloud: &mut Cloud, agenda: &Agenda) {
    let mut machines = BTreeMap::<&String, Vec<_>>::new();
    for node in snapshot.nodes.iter().filter(|node| node.pool.is_some()) {
        machines.entry(node.slice.as_ref().unwrap_or(&node.name)).or_default().push(node);
    }
    for hosts in machines.into_values() {
        let (first, label) = (hosts[0], |key| hosts[0].label(key).unwrap_or_default().to_owned());
        let capacity_type = capacity_type_of(&first.labels).to_owned();
        let choice = Choice { instance_type: label(keys::INSTANCE_TYPE), zone: label(keys::ZONE), capacity_type };
        let request = Request {
            id: first.name.clone(),
            pool: first.pool.clone().unwrap_or_default(),
            offer: PricedChoice { choice, price: first.price },
            labels: first.labels.clone(),
            taints: first.taints.clone(),
            capacity: first.capacity.clone(),
            allocatable: first.allocatable.clone(),
            slice: first.slice.clone().map(|name| SliceRequest {
                name,
                hosts: hosts.len() as u32,
                ..Default::default()
            }),
            ..Request::default()
        };
        cloud.inherit(request, hosts.iter().map(|node| node.name.clone()).collect(), agenda.now);
    }
}

/// Stores the objects of a prepared cluster, pods last. A node that is not Ready has a dead kubelet.
pub(crate) fn populate(cluster: &Cluster, api: &mut Api, kubelets: &mut Kubelets, agenda: &mut Agenda) {
    let now = agenda.now;
    // In reverse, so that a Pool outranks a NodePool of its name.
    for &kind in Kind::ALL.iter().rev().filter(|&&kind| kind != Kind::Pod && !is_workload(kind)) {
        for mut object in cluster.keys(kind).into_iter().filter_map(|key| cluster.get(kind, key)) {
            if let Object::Node(node) = &mut object {
                if node.conditions.iter().all(|condition| condition.kind != "Ready") {
                    set_condition(&mut Arc::make_mut(node).conditions, "Ready", "True", "KubeletReady", now);
                } else if !node.is_ready() {
                    kubelets.kill(&node.meta.name, i64::MAX, agenda);
                }
            }
            api.put(as_served(object));
        }
    }
    add_pods(cluster, api, agenda);
}

/// Stores the pods of a prepared cluster. A bound manifest runs, and a pod of a node that is not there is left out.
pub(crate) fn add_pods(cluster: &Cluster, api: &mut Api, agenda: &Agenda) {
    for pod in cluster.pods().values().filter(|pod| !pod.is_done()) {
        let mut pod = Pod::clone(pod);
        if pod.node.is_empty() {
            (pod.status.phase, pod.meta.created_at) = ("Pending".to_owned(), pod.meta.created_at.or(Some(agenda.now)));
            pod.status.nominated_node.clear();
        } else if matches!(pod.status.phase.as_str(), "" | "Running") && pod.status.conditions().is_empty() {
            pod.status.phase = "Running".to_owned();
            set_pod_condition(&mut pod, "Ready", "True", "", agenda.now);
        }
        let has_place = if pod.node.is_empty() { pod.meta.deleted_at.is_none() } else { api.node(&pod.node).is_some() };
        if has_place && api.pod(&pod.key()).is_none() {
            api.put(Object::Pod(Arc::new(pod)));
        }
    }
}

/// What the input has that the simulator does not play.
pub(crate) fn left_out(snapshot: &Snapshot) -> Vec<String> {
    let waiting = snapshot.pods.iter().filter(|pod| pod.node.is_none());
    let unmodelled = waiting.filter_map(|pod| snapshot.groups[pod.group as usize].shape.unmodelled.first());
    let unmodelled: BTreeSet<_> = unmodelled.collect();
    unmodelled.into_iter().map(|what| format!("pods with {what} are never scheduled here")).collect()
}

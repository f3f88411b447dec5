//! Checks a timeline against its cluster, and carries out its steps.

use std::collections::BTreeSet;
use std::sync::Arc;

use bayplan_contract::{Snapshot, keys, set_pair};
use bayplan_objects::{Cluster, Kind, Object};

use crate::controller::{LEASE_MARGIN, LONGEST_DOOM};
use crate::setup::{self, is_workload};
use crate::world::World;
use crate::{Action, Offerings, ScenarioError, Step};

/// The largest supported Kubernetes cluster has this many pods.
const MOST_REPLICAS: u32 = 150_000;

/// What the steps so far have left for the next to name.
pub(crate) struct Names {
    /// `KIND/NAMESPACE/NAME`, or `KIND/NAME`.
    objects: BTreeSet<String>,
    instance_types: BTreeSet<String>,
    zones: BTreeSet<String>,
    capacity_types: BTreeSet<String>,
}

type Fault = (&'static str, String);

fn some_of<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.collect();
    match names.len() {
        0 => "there is none".to_owned(),
        1..=5 => format!("there is {}", names.join(", ")),
        all => format!("there is {}, and {} more", names[..5].join(", "), all - 5),
    }
}

impl Names {
    pub(crate) fn new<'a>(cluster: &Cluster, workloads: impl Iterator<Item = &'a String>, snapshot: &Snapshot) -> Self {
        let of_kind = |&kind: &Kind| cluster.keys(kind).into_iter().map(move |key| format!("{kind}/{key}"));
        let objects = Kind::ALL.iter().filter(|kind| !is_workload(**kind)).flat_map(of_kind).chain(workloads.cloned());
        let (instance_types, zones, capacity_types) = Default::default();
        let mut names = Self { objects: objects.collect(), instance_types, zones, capacity_types };
        snapshot.instance_types.iter().for_each(|listed| names.list(listed));
        names.zones.extend(snapshot.nodes.iter().filter_map(|node| node.label(keys::ZONE)).map(str::to_owned));
        names
    }

    fn list(&mut self, listed: &bayplan_contract::InstanceType) {
        self.instance_types.insert(listed.name.clone());
        self.zones.extend(listed.offerings.iter().map(|offering| offering.zone.clone()));
        self.capacity_types.extend(listed.offerings.iter().map(|offering| offering.capacity_type.clone()));
    }

    /// The steps in order of time, each workload under its full id.
    pub(crate) fn resolve(mut self, steps: &[Step]) -> Result<Vec<Step>, ScenarioError> {
        let mut steps: Vec<_> = steps.iter().cloned().enumerate().collect();
        steps.sort_by_key(|(_, step)| step.at);
        for (index, step) in &mut steps {
            self.check(&mut step.action).map_err(|(field, cause)| ScenarioError::Step {
                index: *index,
                field,
                cause,
            })?;
        }
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }

    fn check(&mut self, action: &mut Action) -> Result<(), Fault> {
        match action {
            Action::Scale(_, replicas) if *replicas > MOST_REPLICAS => {
                return Err(("replicas", format!("{replicas} is more than the limit of {MOST_REPLICAS}")));
            }
            Action::Scale(workload, _) => {
                *workload = self.workload(workload, &["Deployment", "ReplicaSet", "StatefulSet", "Job"])?
            }
            Action::Restart(workload) => *workload = self.workload(workload, &["Deployment", "StatefulSet"])?,
            Action::Apply(object) => {
                expanded(&Cluster::default(), object).map_err(|error| ("object", error.to_string()))?;
                if let Object::InstanceType(listed) = &*object {
                    self.list(&listed.record());
                }
                self.objects.insert(format!("{}/{}", object.kind(), object.key()));
            }
            Action::Delete(kind, key) if !self.objects.remove(&format!("{kind}/{key}")) => {
                let prefix = format!("{kind}/");
                let others = some_of(self.objects.iter().filter_map(|id| id.strip_prefix(&prefix)));
                return Err(("object", format!("no {kind} is named `{key}` at that time; {others}")));
            }
            Action::ZoneOutage(zone, _) => {
                self.offerings(&Offerings { zone: Some(zone.clone()), ..Offerings::default() })?
            }
            Action::StockOut(offerings, _) | Action::NeverJoin(offerings, _) => self.offerings(offerings)?,
            Action::Interrupt(offerings, _) | Action::FailNodes(offerings, _) => self.offerings(offerings)?,
            _ => {}
        }
        Ok(())
    }

    fn workload(&self, name: &str, kinds: &[&str]) -> Result<String, Fault> {
        let of_kinds =
            || self.objects.iter().filter_map(|id| id.split_once('/')).filter(|(kind, _)| kinds.contains(kind));
        let is_meant = |(kind, key): &(&str, &str)| *key == name || format!("{kind}/{key}").eq_ignore_ascii_case(name);
        let meant: Vec<_> = of_kinds().filter(is_meant).map(|(kind, key)| format!("{kind}/{key}")).collect();
        let cause = match &meant[..] {
            [one] => return Ok(one.clone()),
            [] => {
                // Those that share its last part are the likeliest to be meant.
                let (mut others, tail) = (Vec::from_iter(of_kinds().map(|(_, key)| key)), name.rsplit('/').next());
                others.sort_by_key(|key| key.rsplit('/').next() != tail);
                format!("no {} is named `{name}` at that time; {}", kinds.join(" or "), some_of(others.into_iter()))
            }
            several => format!("`{name}` is ambiguous; write {}", several.join(" or ")),
        };
        Err(("workload", cause))
    }

    fn offerings(&self, offerings: &Offerings) -> Result<(), Fault> {
        for (field, what, wanted, known) in [
            ("instanceType", "instance type", &offerings.instance_type, &self.instance_types),
            ("zone", "zone", &offerings.zone, &self.zones),
            ("capacityType", "capacity type", &offerings.capacity_type, &self.capacity_types),
        ] {
            if let Some(wanted) = wanted.as_ref().filter(|wanted| !known.contains(*wanted)) {
                return Err((
                    field,
                    format!("no {what} is named `{wanted}`; {}", some_of(known.iter().map(String::as_str))),
                ));
            }
        }
        Ok(())
    }
}

/// `object` and the pods that it stands for, as the admission of `cluster` would leave them.
fn expanded(cluster: &Cluster, object: &Object) -> Result<Cluster, bayplan_objects::PrepareError> {
    let mut alone = Cluster::default();
    for kind in
        [Kind::LimitRange, Kind::RuntimeClass, Kind::PriorityClass, Kind::PersistentVolumeClaim, Kind::StorageClass]
    {
        cluster
            .keys(kind)
            .into_iter()
            .filter_map(|key| cluster.get(kind, key))
            .for_each(|each| drop(alone.insert(each)));
    }
    alone.insert(object.clone());
    alone.assume_storage_classes();
    alone.prepare().map(|_| alone)
}

impl World {
    pub(crate) fn perform(&mut self, action: &Action) {
        let (now, agenda) = (self.agenda.now, &mut self.agenda);
        let until = |duration: &i64| now.saturating_add(*duration);
        agenda.note(format_args!("step: {action}"));
        agenda.faults += u32::from(action.is_fault());
        let calm = &mut self.auditor.calm;
        calm.step(action, now);
        match action {
            Action::Scale(id, replicas) => self.workloads.scale(id, *replicas, agenda),
            Action::Restart(id) => self.workloads.restart(id, agenda),
            Action::Apply(object) => self.apply(object),
            Action::Delete(Kind::Pod, key) => self.api.delete_pod(key, now),
            Action::Delete(kind, key) => {
                self.workloads.delete(*kind, key, &mut self.api, agenda);
                let name = if *kind == Kind::NodePool { Kind::Pool } else { *kind }.name();
                Kind::ALL.iter().filter(|each| each.name() == name).for_each(|each| self.api.remove(*each, key));
                self.recommit(*kind);
            }
            Action::StockOut(offerings, duration) => self.cloud.sell_out(offerings.clone(), until(duration)),
            Action::NeverJoin(offerings, duration) => self.cloud.stop_joining(offerings.clone(), until(duration)),
            Action::ZoneOutage(zone, duration) => {
                self.cloud
                    .stop_joining(Offerings { zone: Some(zone.clone()), ..Offerings::default() }, until(duration));
                let hosts = self.scheduler.layout.hosts.values().filter(|host| host.label(keys::ZONE) == Some(zone));
                hosts.for_each(|host| self.kubelets.kill(&host.name, until(duration), agenda));
            }
            Action::Interrupt(offerings, count) => {
                self.cloud.pick(offerings, *count, agenda).iter().for_each(|id| self.cloud.interrupt(id, agenda));
            }
            Action::FailNodes(offerings, count) => {
                for node in
                    self.cloud.pick(offerings, *count, agenda).iter().flat_map(|id| &self.cloud.machines[id].nodes)
                {
                    agenda.note(format_args!("the kubelet of {node} dies"));
                    self.kubelets.kill(node, i64::MAX, agenda);
                }
            }
            Action::CrashController(_) | Action::LoseLease => {
                let down_for =
                    if let Action::CrashController(duration) = action { *duration } else { 3 * LEASE_MARGIN };
                calm.block(until(&down_for).saturating_add(LONGEST_DOOM + LEASE_MARGIN));
                self.controller.doom(down_for, agenda);
            }
            Action::ApiOutage(duration) => {
                self.api.down_until = self.api.down_until.max(until(duration));
                self.controller.break_watches(&self.api, agenda);
            }
            Action::FlakyApi(duration) => self.api.flaky_until = self.api.flaky_until.max(until(duration)),
            Action::FlakyCloud(duration) => self.cloud.flaky_until = self.cloud.flaky_until.max(until(duration)),
            Action::RewriteLabel(key, value) => {
                set_pair(&mut self.rewritten_labels, key, value);
                self.api.objects.nodes().clone().iter().for_each(|(name, _)| self.rewrite_labels(name));
            }
        }
    }

    fn apply(&mut self, object: &Object) {
        let (kind, api, agenda) = (object.kind(), &mut self.api, &mut self.agenda);
        let makes_pods = is_workload(kind) || matches!(kind, Kind::Pod | Kind::JobSet | Kind::LeaderWorkerSet);
        if !is_workload(kind) && kind != Kind::Pod {
            api.put(setup::as_served(object.clone()));
        }
        if let Object::InstanceType(listed) = object {
            self.cloud.reprice(&listed.record());
            self.meter.reprice(&self.cloud, agenda.now);
        }
        if makes_pods
            && !self.workloads.update(object, api, agenda)
            && let Ok(alone) = expanded(&api.objects, object)
        {
            let classes = alone
                .keys(Kind::StorageClass)
                .into_iter()
                .filter(|key| api.objects.get(Kind::StorageClass, key).is_none());
            classes
                .filter_map(|key| alone.get(Kind::StorageClass, key))
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|it| api.put(it));
            self.workloads.adopt(&alone, agenda);
            setup::add_pods(&alone, api, agenda);
        }
        self.recommit(kind);
    }

    /// Bills by the present commitments, once an object of this kind has changed.
    fn recommit(&mut self, kind: Kind) {
        if kind == Kind::Commitment || kind == Kind::InstanceType && self.api.objects.count(Kind::Commitment) > 0 {
            self.meter.commit(&setup::read(&self.api.objects, &self.settings.options).snapshot, self.agenda.now);
        }
    }

    /// Plays the controller that keeps labels of its own on every Node.
    pub(crate) fn rewrite_labels(&mut self, node: &str) {
        for (key, value) in &self.rewritten_labels {
            self.api.edit_node(node, |node| set_pair(Arc::make_mut(&mut node.meta.labels), key, value));
        }
    }
}

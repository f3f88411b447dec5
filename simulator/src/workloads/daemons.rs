//! The DaemonSet controller.

use std::collections::BTreeSet;
use std::sync::Arc;

use bayplan_contract::Shape;
use bayplan_objects::{Object, Pod};

use super::workload::named;
use crate::agenda::Agenda;
use crate::api::{Api, is_live};
use crate::scheduler::{Host, Layout};

#[derive(Default)]
pub(crate) struct Daemons {
    /// The pod that each DaemonSet makes.
    templates: Vec<(Pod, Shape)>,
    /// The nodes that may lack a pod, or have one too many.
    unsynced: BTreeSet<String>,
}

impl Daemons {
    /// What the DaemonSets would take of this node.
    pub(crate) fn shapes_for<'a>(&'a self, host: &'a Host) -> impl Iterator<Item = &'a Shape> {
        self.templates.iter().map(|(_, shape)| shape).filter(|shape| host.suits(shape))
    }

    /// Reads the DaemonSets again. The pods of one that has changed or gone are deleted.
    pub(super) fn reread(&mut self, api: &mut Api, agenda: &Agenda) {
        let objects = &api.objects;
        let read = objects.daemon_pods().into_iter().map(|pod| (objects.demands(&pod).shape, pod));
        let former = std::mem::replace(&mut self.templates, read.map(|(shape, pod)| (pod, shape)).collect());
        self.unsynced.extend(objects.nodes().iter().map(|(name, _)| name.to_owned()));
        for (template, _) in former.iter().filter(|former| !self.templates.contains(former)) {
            delete_pods_of(template, api, agenda);
        }
    }

    pub(super) fn delete(&mut self, key: &str, api: &mut Api, agenda: &Agenda) {
        let is_named =
            |pod: &Pod| pod.meta.owner.as_ref().is_some_and(|it| format!("{}/{}", pod.meta.namespace, it.name) == key);
        self.templates.extract_if(.., |(pod, _)| is_named(pod)).for_each(|(pod, _)| delete_pods_of(&pod, api, agenda));
    }

    pub(super) fn check(&mut self, node: &str) {
        self.unsynced.insert(node.to_owned());
    }

    pub(super) fn is_synced(&self) -> bool {
        self.unsynced.is_empty()
    }

    pub(super) fn sync(&mut self, layout: &Layout, api: &mut Api, agenda: &Agenda) {
        for node in std::mem::take(&mut self.unsynced) {
            for (template, shape) in &self.templates {
                let owner = template.meta.owner.as_ref().map_or("", |owner| &owner.name);
                let mut pod = named(template.clone(), format!("{owner}-{node}"));
                let waiting = api.pod(&pod.key()).filter(|pod| pod.node.is_empty()).map(|pod| pod.key());
                let is_there = api.pods_on(&node).any(|other| are_siblings(other, template));
                match (layout.hosts.get(&node).is_some_and(|host| host.suits(shape)), waiting) {
                    (true, None) if !is_there => {
                        pod.daemon_node = Some(node.as_str().into());
                        api.create(Object::Pod(Arc::new(pod)), agenda.now);
                    }
                    (false, Some(waiting)) => api.delete_pod(&waiting, agenda.now),
                    _ => {}
                }
            }
        }
    }
}

fn are_siblings(one: &Pod, other: &Pod) -> bool {
    let identity = |pod: &Pod| pod.meta.owner.as_ref().map(|owner| (owner.kind.clone(), owner.name.clone()));
    one.is_node_bound() && one.meta.namespace == other.meta.namespace && identity(one) == identity(other)
}

fn delete_pods_of(template: &Pod, api: &mut Api, agenda: &Agenda) {
    let pods = api.objects.pods().in_namespace(&template.meta.namespace).filter(|pod| is_live(pod));
    for key in pods.filter(|pod| are_siblings(pod, template)).map(|pod| pod.key()).collect::<Vec<_>>() {
        api.delete_pod(&key, agenda.now);
    }
}

//! Doing to manifests what a cluster would, so that they can be planned without one.

mod blueprints;
mod jobs;
mod leaders;
mod owners;
mod workloads;

use std::sync::Arc;

use bayplan_contract::{Pairs, keys, set_pair};
use rustc_hash::FxHashMap;

use crate::catalog::default_pool;
use crate::devices::NVIDIA_DRIVER;
use crate::model::pod_spec::PodSpec;
use crate::model::workload::Template;
use crate::warning::Absences;
use crate::{Cluster, Floor, Kind, Meta, Object, Owner, Pod, Pool, PoolSpec, Warning};
pub use blueprints::Blueprint;

/// The most pods that workloads may expand to. The largest supported Kubernetes cluster has 150,000.
const MAX_EXPANDED_PODS: u64 = 1_000_000;

/// The workloads ask for more pods than the limit.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{kind} {key}: {field}: with it the workloads come to more than the limit of {MAX_EXPANDED_PODS} pods; lower it"
)]
pub struct PrepareError {
    /// The kind of the workload that passes the limit.
    pub kind: Kind,
    /// Its key.
    pub key: String,
    /// The field that gives its size.
    field: &'static str,
}

impl Cluster {
    /// Completes pod manifests as the API server would, expands workloads into the pods that they
    /// lack, and adds the default pool if there is no pool. After an error the cluster is unchanged.
    pub fn prepare(&mut self) -> Result<Vec<Warning>, PrepareError> {
        let mut input = self.clone();
        input.raise_to_floors();
        let mut expansion =
            Expansion { input: &input, output: input.clone(), room: MAX_EXPANDED_PODS, absences: Absences::default() };
        expansion.admit_manifests();
        let owned = owners::Owned::new(&input);
        // These go first, because their pods cannot take other names.
        expansion.leader_worker_sets()?;
        expansion.stateful_sets()?;
        expansion.jobs(&owned)?;
        expansion.job_sets(&owned)?;
        expansion.replicated(&owned)?;

        *self = expansion.output;
        self.is_offline = true;
        self.assume_nvidia_class();
        if self.pools.is_empty() && self.node_pools.is_empty() {
            let is_builtin = self.instance_types.is_empty();
            // Our nodes beside a built-in catalog come from a dump, so a real pool of that name exists.
            if is_builtin && self.nodes.values().any(|node| node.meta.label(keys::POOL) == Some("default")) {
                expansion.absences.note(Kind::Pool, "default");
            }
            let pool = if is_builtin { default_pool() } else { Pool::new("default", PoolSpec::default()) };
            self.insert(Object::Pool(Arc::new(pool)));
        }
        Ok(expansion.absences.warnings().collect())
    }
}

impl Cluster {
    /// Notes an autoscaler's minimum, for a workload that may come later.
    pub fn add_floor(&mut self, floor: Floor) {
        self.floors.push(floor);
    }

    fn raise_to_floors(&mut self) {
        for Floor { kind, key, replicas } in std::mem::take(&mut self.floors) {
            let Some(mut object) = self.get(kind, &key) else { continue };
            if let Object::Deployment(it) | Object::StatefulSet(it) | Object::ReplicaSet(it) = &mut object {
                // An autoscaler leaves alone a live workload that has been scaled to zero.
                let stated =
                    it.spec.replicas.filter(|stated| *stated >= replicas || *stated == 0 && !it.meta.uid.is_empty());
                Arc::make_mut(it).spec.replicas = Some(stated.unwrap_or(replicas.max(1)));
            }
            self.insert(object);
        }
    }

    /// Manifests name the class that NVIDIA's driver installs, and seldom bring it.
    fn assume_nvidia_class(&mut self) {
        let specs = self
            .claim_templates
            .values()
            .map(|it| &it.spec.spec)
            .chain(self.resource_claims.values().map(|it| &it.spec));
        let is_named = specs
            .flat_map(|spec| &spec.devices.requests)
            .flat_map(|it| it.options())
            .any(|it| it.device_class_name == NVIDIA_DRIVER);
        let expression =
            format!("device.driver == '{NVIDIA_DRIVER}' && device.attributes['{NVIDIA_DRIVER}'].type == 'gpu'");
        let class = serde_json::json!({"metadata": {"name": NVIDIA_DRIVER}, "spec": {"selectors": [{"cel": {"expression": expression}}]}});
        if is_named && self.device_classes.get(NVIDIA_DRIVER).is_none() {
            Object::from_value(Kind::DeviceClass, &class).into_iter().for_each(|class| drop(self.insert(class)));
        }
    }
}

struct Expansion<'a> {
    input: &'a Cluster,
    output: Cluster,
    /// How many more pods may be made.
    room: u64,
    absences: Absences,
}

impl Expansion<'_> {
    fn admit(&mut self, namespace: &str, spec: &PodSpec) -> PodSpec {
        let mut spec = spec.clone();
        self.input.admit(namespace, &mut spec);
        if spec.priority.is_none() {
            self.absences.note(Kind::PriorityClass, &spec.priority_class_name);
        }
        if !spec.runtime_class_name.is_empty() && self.input.runtime_classes.get(&spec.runtime_class_name).is_none() {
            self.absences.note(Kind::RuntimeClass, &spec.runtime_class_name);
        }
        spec
    }

    fn admit_manifests(&mut self) {
        let is_manifest = |pod: &Pod| pod.meta.uid.is_empty() && (pod.node.is_empty() || pod.status.phase.is_empty());
        let mut admitted = FxHashMap::default();
        for pod in self.input.pods.values().filter(|pod| is_manifest(pod)) {
            let namespace = pod.meta.namespace.as_str();
            let spec = admitted.entry((namespace, Arc::as_ptr(&pod.spec)));
            let spec = Arc::clone(spec.or_insert_with(|| Arc::new(self.admit(namespace, &pod.spec))));
            self.output.pods.insert(pod.key(), Arc::new(Pod { spec, ..Pod::clone(pod) }));
        }
    }

    /// Counts pods against the limit, before any of them is made.
    fn reserve(&mut self, pods: u64, kind: Kind, meta: &Meta, field: &'static str) -> Result<(), PrepareError> {
        self.room = self.room.checked_sub(pods).ok_or_else(|| PrepareError { kind, key: meta.key(), field })?;
        Ok(())
    }

    /// The nameless pod that a controller of this kind and name makes from a template.
    fn prototype(&mut self, template: &Template, namespace: &str, kind: Kind, name: &str) -> Pod {
        let mut spec = self.admit(namespace, &template.spec);
        let (api_version, kind, name) = (kind.api_version().to_owned(), kind.name().to_owned(), name.to_owned());
        let meta = Meta {
            namespace: namespace.to_owned(),
            labels: Arc::clone(&template.metadata.labels),
            annotations: Arc::clone(&template.metadata.annotations),
            owner: Some(Arc::new(Owner { api_version, kind, name, uid: String::new() })),
            ..Meta::default()
        };
        Pod { meta, node: std::mem::take(&mut spec.node_name), spec: Arc::new(spec), ..Pod::default() }
    }

    fn is_taken(&self, namespace: &str, name: &str) -> bool {
        self.output.pods.named(namespace, name).is_some()
    }

    fn add(&mut self, name: String, mut pod: Pod) {
        pod.meta.name = name;
        self.output.pods.insert(pod.key(), Arc::new(pod));
    }

    /// Adds `count` copies of a pod as `STEM-INDEX`, skipping the names that are taken.
    fn add_copies(&mut self, pod: &Pod, stem: &str, count: u32) {
        let (mut left, mut index) = (count, 0_u64);
        while left > 0 {
            let name = format!("{stem}-{index}");
            if !self.is_taken(&pod.meta.namespace, &name) {
                self.add(name, pod.clone());
                left -= 1;
            }
            index += 1;
        }
    }
}

fn set_all(pairs: &mut Arc<Pairs>, entries: &[(&str, &str)]) {
    let pairs = Arc::make_mut(pairs);
    pairs.reserve_exact(entries.len());
    entries.iter().for_each(|(key, value)| set_pair(pairs, key, value));
}

//! Which workload each pod of the input belongs to.

use rustc_hash::FxHashMap;

use crate::matcher::{Matcher, PodSelector};
use crate::model::job_set::{JOB_KEY, JOB_NAME};
use crate::{Cluster, Kind, Meta, Pod};

/// Pods by the kind, namespace and name of their workload. Owners are matched by name, not UID,
/// so that a manifest finds the pods of its live counterpart.
///
/// A pod of a JobSet that does not name its Job is filed under `JobSet` and its job key.
pub(super) struct Owned<'a>(FxHashMap<(Kind, &'a str, &'a str), Vec<&'a Pod>>);

impl<'a> Owned<'a> {
    pub(super) fn new(cluster: &'a Cluster) -> Self {
        let deployments: Vec<_> = cluster.deployments.values().collect();
        let selectors = Vec::from_iter(deployments.iter().map(|deployment| {
            PodSelector::within(
                &deployment.meta.namespace,
                deployment.spec.selector.clone().filter(|each| !each.is_empty()),
            )
        }));
        let matcher = Matcher::new(&selectors);
        let by_selector = |pod: &Pod| {
            let index = *matcher.matching(&pod.meta.namespace, &pod.meta.labels).first()?;
            Some(deployments[index as usize].meta.name.as_str())
        };
        // Another controller's kind is planned as a Deployment with the same selector.
        let is_foreign =
            |meta: &Meta| meta.owner.as_ref().is_some_and(|it| Kind::ALL.iter().all(|kind| kind.name() != it.kind));
        let deployment_of = |pod: &'a Pod, replica_set: &'a str| {
            let meta = &pod.meta;
            if let Some(replica_set) = cluster.replica_sets.named(&meta.namespace, replica_set) {
                let foreign = || is_foreign(&replica_set.meta).then(|| by_selector(pod)).flatten();
                return replica_set.meta.owner_named("Deployment").or_else(foreign);
            }
            // Without the ReplicaSet, its name or else the Deployment's selector has to tell.
            pod.deployment().map(|(name, _)| name).or_else(|| by_selector(pod))
        };

        let mut owned = FxHashMap::<_, Vec<&Pod>>::default();
        for pod in cluster.pods.values() {
            let meta = &pod.meta;
            let replica_set = meta.owner_named("ReplicaSet");
            let job = meta.owner_named("Job").or(meta.tag(JOB_NAME));
            let owners = [
                (Kind::ReplicaSet, replica_set),
                (
                    Kind::Deployment,
                    replica_set
                        .and_then(|name| deployment_of(pod, name))
                        .or(meta.owner_named("Deployment"))
                        .or_else(|| is_foreign(meta).then(|| by_selector(pod)).flatten()),
                ),
                (Kind::Job, job),
                (Kind::JobSet, meta.tag(JOB_KEY).filter(|_| job.is_none())),
            ];
            for (kind, name) in owners.into_iter().filter_map(|(kind, name)| Some((kind, name?))) {
                owned.entry((kind, meta.namespace.as_str(), name)).or_default().push(pod);
            }
        }
        Self(owned)
    }

    /// Every pod of a workload of this kind, with that workload's name, in no order.
    pub(super) fn of_kind(&self, kind: Kind) -> impl Iterator<Item = (&'a str, &'a Pod)> {
        let workloads = self.0.iter().filter(move |((each, ..), _)| *each == kind);
        workloads.flat_map(|((.., name), pods)| pods.iter().map(|pod| (*name, *pod)))
    }

    /// A workload's pods, in any state.
    pub(super) fn by<'s>(&'s self, kind: Kind, namespace: &'s str, name: &'s str) -> &'s [&'s Pod] {
        let owned: &FxHashMap<(Kind, &str, &str), Vec<&Pod>> = &self.0;
        owned.get(&(kind, namespace, name)).map_or(&[], Vec::as_slice)
    }
}

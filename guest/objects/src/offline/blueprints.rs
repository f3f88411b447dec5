//! What a simulator needs in order to play the controllers of workloads.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::json;

use super::Expansion;
use super::owners::Owned;
use crate::model::common::Share;
use crate::model::pod_spec::PodSpec;
use crate::warning::Absences;
use crate::{Cluster, Kind, Object, Pod};

/// What the controller of a Deployment, ReplicaSet, StatefulSet or Job goes by.
#[derive(Clone, Debug, PartialEq)]
pub struct Blueprint {
    /// The nameless pod that it makes, as admission leaves it.
    pub pod: Pod,
    /// How many pods it runs at once.
    pub replicas: u32,
    /// For a Job: how many more must succeed.
    pub completions: Option<u32>,
    /// For a Job: how many have.
    pub succeeded: u32,
    /// For a StatefulSet: the ordinal of its first pod.
    pub first_ordinal: u32,
    /// Whether a StatefulSet starts each pod only once the one before is Ready.
    pub is_ordered: bool,
    /// `maxSurge` and `maxUnavailable`. None if all old pods go before a new one comes.
    rolling: Option<(Share, Share)>,
}

impl Blueprint {
    /// That of a controller of which only this pod is known, with every default.
    pub fn like(pod: Pod, replicas: u32) -> Self {
        let rolling = Some((Share::Percent(25), Share::Percent(25)));
        Self { pod, replicas, completions: None, succeeded: 0, first_ordinal: 0, is_ordered: false, rolling }
    }

    /// How many pods a rollout may add to `replicas`, and how many of them may be unavailable.
    pub fn rollout(&self) -> Option<(u32, u32)> {
        let (surge, unavailable) = self.rolling?;
        let (surge, unavailable) = (surge.of(self.replicas), unavailable.of_rounded_down(self.replicas));
        Some((surge, unavailable.max((surge == 0).into())))
    }
}

impl Cluster {
    /// What the controller of `workload` would go by in this cluster. None if it is of another kind.
    pub fn blueprint(&self, workload: &Object) -> Option<Blueprint> {
        let (Object::Deployment(inner) | Object::ReplicaSet(inner) | Object::StatefulSet(inner) | Object::Job(inner)) =
            workload
        else {
            return None;
        };
        let (kind, meta, spec) = (workload.kind(), &inner.meta, &inner.spec);
        let mut expansion = Expansion { input: self, output: Self::default(), room: 0, absences: Absences::default() };
        let pod = match kind {
            Kind::StatefulSet => expansion.stateful_prototype(inner),
            Kind::Job => expansion.prototype(&spec.template, &meta.namespace, kind, &meta.name),
            _ => expansion.prototype(&spec.template, &meta.namespace, Kind::ReplicaSet, &meta.name),
        };
        let is_over = meta.deleted_at.is_some() || spec.suspend || inner.has_ended();
        let replicas = if kind == Kind::Job { spec.parallelism } else { spec.replicas }.unwrap_or(1);
        let mut blueprint = Blueprint::like(pod, if is_over { 0 } else { replicas });
        let completions = spec.completions.unwrap_or(replicas).saturating_sub(inner.status.succeeded);
        blueprint.completions = (kind == Kind::Job).then_some(completions);
        blueprint.succeeded = inner.status.succeeded;
        blueprint.first_ordinal = spec.ordinals.start;
        blueprint.is_ordered = kind == Kind::StatefulSet && spec.pod_management_policy != "Parallel";
        let share = |text: &Option<String>, default| text.clone().and_then(|it| it.try_into().ok()).unwrap_or(default);
        let (stated, rolls) = (&spec.strategy.rolling_update, spec.strategy.r#type != "Recreate");
        blueprint.rolling = (blueprint.rolling.filter(|_| rolls))
            .map(|(surge, lost)| (share(&stated.max_surge, surge), share(&stated.max_unavailable, lost)));
        Some(blueprint)
    }

    /// Each pod of a Deployment, with that Deployment's name, whether or not its objects are there.
    pub fn deployed_pods(&self) -> Vec<(String, String)> {
        Owned::new(self).of_kind(Kind::Deployment).map(|(name, pod)| (pod.key(), name.to_owned())).collect()
    }

    /// Adds each StorageClass that is asked for and missing, and a default one, as a cluster would have them.
    pub fn assume_storage_classes(&mut self) {
        let workloads = [&self.deployments, &self.replica_sets, &self.stateful_sets, &self.jobs, &self.daemon_sets];
        let specs = || workloads.iter().flat_map(|table| table.values()).map(|workload| &workload.spec);
        let pods =
            specs().map(|spec| &spec.template.spec).chain(self.pods.values().map(|pod| -> &PodSpec { &pod.spec }));
        let ephemeral = pods.flat_map(|spec| &spec.volumes).flat_map(|volume| &volume.ephemeral);
        let claims = specs().flat_map(|spec| &spec.volume_claim_templates).chain(self.claims.values().map(Arc::as_ref));
        let claims = claims.map(|claim| &claim.spec).chain(ephemeral.map(|each| &each.volume_claim_template.spec));
        let has_default = self.storage_classes.values().any(|class| class.is_default());
        let asked: BTreeSet<_> = claims.map(|claim| claim.storage_class_name.clone()).collect();
        for name in asked.into_iter().filter(|name| name.is_some() || !has_default) {
            let annotations = json!({"storageclass.kubernetes.io/is-default-class": name.is_none().to_string()});
            let name = name.unwrap_or_else(|| "assumed-default".to_owned());
            let class = json!({
                "metadata": {"name": name, "annotations": annotations},
                "provisioner": "assumed.bayplan.dev",
                "volumeBindingMode": "WaitForFirstConsumer",
            });
            if let (None, Ok(class)) = (self.storage_classes.get(&name), Object::from_value(Kind::StorageClass, &class))
            {
                self.insert(class);
            }
        }
    }
}

//! Expanding Deployments, ReplicaSets and StatefulSets.

use std::sync::Arc;

use sha1::{Digest, Sha1};

use super::owners::Owned;
use super::{Expansion, PrepareError, set_all};
use crate::model::pod_spec::{ClaimName, ClaimTemplate, Ephemeral, PodVolume};
use crate::model::workload::Workload;
use crate::{Kind, Pod, TEMPLATE_HASH, Table};

fn live(workloads: &Table<Workload>) -> impl Iterator<Item = &Arc<Workload>> {
    workloads.values().filter(|workload| workload.meta.deleted_at.is_none())
}

impl Expansion<'_> {
    pub(super) fn replicated(&mut self, owned: &Owned<'_>) -> Result<(), PrepareError> {
        let input = self.input;
        let stands_alone = |replica_set: &&Arc<Workload>| {
            let deployment = replica_set.meta.owner_named("Deployment");
            deployment.is_none_or(|name| input.deployments.named(&replica_set.meta.namespace, name).is_none())
        };
        let deployments = live(&input.deployments).map(|each| (Kind::Deployment, each));
        let replica_sets = live(&input.replica_sets).filter(stands_alone).map(|each| (Kind::ReplicaSet, each));
        for (kind, workload) in deployments.chain(replica_sets) {
            let (meta, spec) = (&workload.meta, &workload.spec);
            let pods = owned.by(kind, &meta.namespace, &meta.name).iter().filter(|pod| pod.is_active());
            let lacking = spec.replicas.unwrap_or(1).saturating_sub(pods.clone().count() as u32);
            if lacking == 0 {
                continue;
            }
            self.reserve(lacking.into(), kind, meta, "spec.replicas")?;
            // New pods join the revision of the newest pod, which matters to `matchLabelKeys`.
            let newest = pods.max_by_key(|pod| pod.meta.created_at).and_then(|pod| pod.meta.label(TEMPLATE_HASH));
            let hash = newest.map_or_else(|| hex::encode(&Sha1::digest(meta.key())[..5]), str::to_owned);
            let hash = (kind == Kind::Deployment).then_some(hash);
            let owner = hash.as_ref().map_or_else(|| meta.name.clone(), |hash| format!("{}-{hash}", meta.name));
            let mut pod = self.prototype(&spec.template, &meta.namespace, Kind::ReplicaSet, &owner);
            hash.inspect(|hash| set_all(&mut pod.meta.labels, &[(TEMPLATE_HASH, hash)]));
            self.add_copies(&pod, &meta.name, lacking);
        }
        Ok(())
    }

    pub(super) fn stateful_sets(&mut self) -> Result<(), PrepareError> {
        for stateful_set in live(&self.input.stateful_sets) {
            let (meta, spec) = (&stateful_set.meta, &stateful_set.spec);
            let (first, replicas) = (u64::from(spec.ordinals.start), u64::from(spec.replicas.unwrap_or(1)));
            self.reserve(replicas, Kind::StatefulSet, meta, "spec.replicas")?;
            let prototype = self.stateful_prototype(stateful_set);
            for ordinal in first..first + replicas {
                let name = format!("{}-{ordinal}", meta.name);
                if self.is_taken(&meta.namespace, &name) {
                    continue;
                }
                let mut pod = prototype.clone();
                let index = ordinal.to_string();
                let identity =
                    [("statefulset.kubernetes.io/pod-name", &*name), ("apps.kubernetes.io/pod-index", &index)];
                set_all(&mut pod.meta.labels, &identity);
                self.use_existing_claims(&mut pod, &name, stateful_set);
                self.add(name, pod);
            }
        }
        Ok(())
    }

    pub(super) fn stateful_prototype(&mut self, Workload { meta, spec, .. }: &Workload) -> Pod {
        let mut prototype = self.prototype(&spec.template, &meta.namespace, Kind::StatefulSet, &meta.name);
        // A claim that is yet to be made behaves like an ephemeral volume, and lets the pods share a spec.
        let volumes = &mut Arc::make_mut(&mut prototype.spec).volumes;
        for claim in &spec.volume_claim_templates {
            volumes.retain(|volume| volume.name != claim.meta.name);
            let ephemeral = Some(Ephemeral { volume_claim_template: ClaimTemplate { spec: claim.spec.clone() } });
            volumes.push(PodVolume { name: claim.meta.name.clone(), ephemeral, ..PodVolume::default() });
        }
        prototype
    }

    /// A StatefulSet's claims outlive its pods, and tie a new pod to their zone.
    fn use_existing_claims(&self, pod: &mut Pod, name: &str, stateful_set: &Workload) {
        for template in &stateful_set.spec.volume_claim_templates {
            let claim_name = format!("{}-{name}", template.meta.name);
            if self.input.claims.named(&pod.meta.namespace, &claim_name).is_some()
                && let Some(volume) =
                    Arc::make_mut(&mut pod.spec).volumes.iter_mut().find(|volume| volume.name == template.meta.name)
            {
                (volume.ephemeral, volume.persistent_volume_claim) = (None, Some(ClaimName { claim_name }));
            }
        }
    }
}

//! The stand-ins of CapacityBuffers.

use std::rc::Rc;
use std::sync::Arc;

use bayplan_contract::amount;

use super::{Role, Roles, likeness_of, within_limit};
use crate::model::room::Scalable;
use crate::quantity::to_resources;
use crate::snapshot::Sources;
use crate::{CapacityBuffer, Cluster, Meta, Pod, Warning};

pub(super) fn gather(sources: &Sources<'_>, roles: &mut Roles, warnings: &mut Vec<Warning>) {
    for buffer in sources.cluster.buffers.values().filter(|buffer| buffer.is_served()) {
        match sources.cluster.room_of_buffer(buffer) {
            Ok((pod, count)) if sources.history.scope.admits(&pod) => {
                let role = Role { stands_in_for: Some(buffer.title()), is_headroom: true, ..Role::default() };
                roles.stand_in(&pod, &format!("{}.buffer", buffer.meta.name), count, &Rc::new(role));
            }
            Ok(_) => {}
            Err(why) => warnings.push(Warning::NoRoom { owner: buffer.title(), why }),
        }
    }
}

impl Cluster {
    /// The pod that a buffer keeps room for and how many of it, or why that cannot be said.
    pub fn room_of_buffer(&self, buffer: &CapacityBuffer) -> Result<(Pod, u32), String> {
        let spec = &buffer.spec;
        let (mut pod, replicas) = match (&spec.pod_template_ref, &spec.scalable_ref) {
            (Some(template), None) => (self.pod_of_template(&template.name, &buffer.meta)?, 0),
            (None, Some(scalable)) => self.replica_of(scalable, &buffer.meta)?,
            _ => return Err("it needs either a podTemplateRef or a scalableRef".to_owned()),
        };
        // Room is no use where another pod's volume or devices happen to be, and yields to no priority.
        let shape = Arc::make_mut(&mut pod.spec);
        shape.volumes.retain(|volume| volume.ephemeral.is_some());
        shape.resource_claims.retain(|claim| claim.resource_claim_name.0.is_empty());
        shape.priority = shape.priority.max(Some(0));
        let share = spec.percentage.map(|percent| (replicas * u64::from(percent)).div_ceil(100));
        let (requests, limits) = (pod.requests(), to_resources(&spec.limits));
        let fitting = limits.iter().filter_map(|(name, limit)| limit.checked_div(amount(&requests, name))).min();
        let count = [share.max(spec.replicas.map(u64::from)), fitting.map(|it| it as u64)].into_iter().flatten().min();
        Ok((
            pod,
            within_limit(
                count.ok_or("it needs replicas, a percentage, or limits on something that its pods request")?,
            )?,
        ))
    }

    /// The newest pod of a workload, and how many it has. A controller does not watch workloads, but files may have
    /// one that has no pod.
    fn replica_of(&self, Scalable { kind, name }: &Scalable, buffer: &Meta) -> Result<(Pod, u64), String> {
        let belongs = |pod: &&Arc<Pod>| {
            let deployment = pod.deployment().filter(|_| kind == "Deployment").map(|(name, _)| name);
            pod.is_active() && deployment.or(pod.meta.owner_named(kind)) == Some(name)
        };
        let pods = Vec::from_iter(self.pods.in_namespace(&buffer.namespace).filter(belongs));
        let tables = [
            ("Deployment", &self.deployments),
            ("ReplicaSet", &self.replica_sets),
            ("StatefulSet", &self.stateful_sets),
            ("Job", &self.jobs),
        ];
        let workload =
            tables.iter().find(|(each, _)| each == kind).and_then(|(_, table)| table.named(&buffer.namespace, name));
        let pod = pods.iter().max_by_key(|pod| pod.meta.created_at).map(|pod| likeness_of(pod));
        let pod = pod.or_else(|| Some(self.pod_from(&workload?.spec.template, buffer)));
        Ok((pod.ok_or_else(|| format!("its {kind} {name} has no pod to take the shape of"))?, pods.len() as u64))
    }
}

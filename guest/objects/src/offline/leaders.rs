//! Expanding LeaderWorkerSets.

use super::{Expansion, PrepareError, set_all};
use crate::Kind;
use crate::model::gang::{GROUP_INDEX, GROUP_KEY, SET_NAME, SIZE, WORKER_INDEX};
use crate::model::job_set::job_key;

impl Expansion<'_> {
    pub(super) fn leader_worker_sets(&mut self) -> Result<(), PrepareError> {
        for set in self.input.leader_worker_sets.values().filter(|set| set.meta.deleted_at.is_none()) {
            let (meta, group, kind) = (&set.meta, &set.spec.group, Kind::LeaderWorkerSet);
            let (replicas, size) = (set.spec.replicas.unwrap_or(1), group.size.unwrap_or(1).max(1));
            self.reserve(u64::from(replicas) * u64::from(size), kind, meta, "spec.replicas")?;
            for index in 0..replicas {
                let leader = format!("{}-{index}", meta.name);
                let (index, key) = (index.to_string(), job_key(&meta.namespace, &leader));
                let of_leader = group.leader_template.as_ref().unwrap_or(&group.worker_template);
                let prototypes = [(of_leader, leader.clone()), (&group.worker_template, format!("{leader}-workers"))]
                    .map(|(template, owner)| self.prototype(template, &meta.namespace, kind, &owner));
                for worker in 0..size {
                    let name = if worker == 0 { leader.clone() } else { format!("{leader}-{worker}") };
                    if self.is_taken(&meta.namespace, &name) {
                        continue;
                    }
                    let (mut pod, worker) = (prototypes[usize::from(worker > 0)].clone(), worker.to_string());
                    let labels =
                        [(SET_NAME, &*meta.name), (GROUP_INDEX, &index), (GROUP_KEY, &key), (WORKER_INDEX, &worker)];
                    set_all(&mut pod.meta.labels, &labels);
                    set_all(&mut pod.meta.annotations, &[(SIZE, &size.to_string())]);
                    self.add(name, pod);
                }
            }
        }
        Ok(())
    }
}

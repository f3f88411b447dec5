//! Expanding Jobs and JobSets.

use bayplan_contract::words::owner;

use super::owners::Owned;
use super::{Expansion, PrepareError, set_all};
use crate::model::job_set::{
    COMPLETION_INDEX, EXCLUSIVE_TOPOLOGY, JOB_KEY, JOB_NAME, JOB_SET_NAME, REPLICATED_JOB, job_key,
};
use crate::model::workload::Workload;
use crate::{JobSet, Kind, Pod};

/// How many more pods a Job would start now.
fn lacking(job: &Workload, pods: &[&Pod]) -> u32 {
    let count = |test: fn(&Pod) -> bool| pods.iter().filter(|pod| test(pod)).count() as u32;
    let succeeded = job.status.succeeded.max(count(|pod| pod.status.phase == "Succeeded"));
    let parallelism = job.spec.parallelism.unwrap_or(1);
    let wanted = match job.spec.completions {
        _ if job.spec.suspend || job.has_ended() || job.meta.deleted_at.is_some() => 0,
        Some(completions) => parallelism.min(completions.saturating_sub(succeeded)),
        // Without a count, the first success ends the work.
        None if succeeded > 0 => 0,
        None => parallelism,
    };
    wanted.saturating_sub(count(Pod::is_active))
}

/// The lowest `count` completion indexes that are neither running nor done.
fn free_indexes(job: &Workload, pods: &[&Pod], count: u32) -> Vec<u64> {
    let number = |text: &str| text.trim().parse::<u32>().ok().map(u64::from);
    let holders = pods.iter().filter(|pod| pod.is_active() || pod.status.phase == "Succeeded");
    let spans = holders.filter_map(|pod| pod.meta.tag(COMPLETION_INDEX)).chain(job.status.completed_indexes.split(','));
    let spans = spans.map(|span| span.split_once('-').unwrap_or((span, span)));
    let mut taken: Vec<(u64, u64)> = spans.filter_map(|(first, last)| number(first).zip(number(last))).collect();
    taken.sort_unstable();
    let (mut free, mut next) = (Vec::new(), 0);
    for (first, last) in taken.into_iter().chain([(u64::MAX, 0)]) {
        free.extend((next..first).take(count as usize - free.len()));
        next = next.max(last + 1);
    }
    free
}

impl Expansion<'_> {
    pub(super) fn jobs(&mut self, owned: &Owned<'_>) -> Result<(), PrepareError> {
        for job in self.input.jobs.values() {
            let pods = owned.by(Kind::Job, &job.meta.namespace, &job.meta.name);
            self.reserve(lacking(job, pods).into(), Kind::Job, &job.meta, "spec.parallelism")?;
            self.add_job(job, pods);
        }
        Ok(())
    }

    fn add_job(&mut self, job: &Workload, pods: &[&Pod]) {
        let (name, count) = (&job.meta.name, lacking(job, pods));
        if count == 0 {
            return;
        }
        let mut prototype = self.prototype(&job.spec.template, &job.meta.namespace, Kind::Job, name);
        set_all(&mut prototype.meta.labels, &[(JOB_NAME, name), ("job-name", name)]);
        if job.spec.completion_mode.as_deref() != Some("Indexed") {
            return self.add_copies(&prototype, name, count);
        }
        for index in free_indexes(job, pods, count) {
            let (mut pod, index) = (prototype.clone(), index.to_string());
            set_all(&mut pod.meta.labels, &[(COMPLETION_INDEX, &index)]);
            set_all(&mut pod.meta.annotations, &[(COMPLETION_INDEX, &index)]);
            let name = format!("{name}-{index}");
            if self.is_taken(&pod.meta.namespace, &name) {
                self.add_copies(&pod, &name, 1)
            } else {
                self.add(name, pod)
            }
        }
    }

    pub(super) fn job_sets(&mut self, owned: &Owned<'_>) -> Result<(), PrepareError> {
        for job_set in self.input.job_sets.values().filter(|job_set| job_set.state().0 == owner::ACTIVE) {
            let (namespace, replicated) = (&job_set.meta.namespace, &job_set.spec.replicated_jobs);
            let counts = || replicated.iter().map(|each| u64::from(each.replicas.unwrap_or(1)));
            for (each, jobs) in replicated.iter().zip(counts()) {
                // A Job with no pods still costs work to look at.
                let pods = jobs * u64::from(lacking(&each.template, &[]).max(1));
                self.reserve(pods, Kind::JobSet, &job_set.meta, "spec.replicatedJobs")?;
            }
            let (total, mut global_index) = (counts().sum(), 0);
            for (each, replicas) in replicated.iter().zip(counts()) {
                for index in 0..replicas {
                    let place = Place { group: &each.name, index, replicas, global_index, total };
                    global_index += 1;
                    let job = place.job(job_set, &each.template);
                    if self.input.jobs.named(namespace, &job.meta.name).is_none() {
                        let key = job_key(namespace, &job.meta.name);
                        let pods =
                            [owned.by(Kind::Job, namespace, &job.meta.name), owned.by(Kind::JobSet, namespace, &key)];
                        self.add_job(&job, &pods.concat());
                    }
                }
            }
        }
        Ok(())
    }
}

/// Where one Job stands in its JobSet.
struct Place<'a> {
    group: &'a str,
    index: u64,
    replicas: u64,
    global_index: u64,
    total: u64,
}

impl Place<'_> {
    /// The Job that the JobSet controller would make.
    fn job(&self, job_set: &JobSet, template: &Workload) -> Workload {
        let mut job = template.clone();
        job.meta.name = format!("{}-{}-{}", job_set.meta.name, self.group, self.index);
        job.meta.namespace.clone_from(&job_set.meta.namespace);
        job.spec.completion_mode.get_or_insert_with(|| "Indexed".to_owned());
        let tags = [
            (JOB_SET_NAME, job_set.meta.name.as_str()),
            (JOB_KEY, &job_key(&job.meta.namespace, &job.meta.name)),
            (REPLICATED_JOB, self.group),
            ("jobset.sigs.k8s.io/replicatedjob-replicas", &self.replicas.to_string()),
            ("jobset.sigs.k8s.io/global-replicas", &self.total.to_string()),
            ("jobset.sigs.k8s.io/job-index", &self.index.to_string()),
            ("jobset.sigs.k8s.io/job-global-index", &self.global_index.to_string()),
            ("jobset.sigs.k8s.io/restart-attempt", "0"),
        ];
        let metadata = &mut job.spec.template.metadata;
        set_all(&mut metadata.labels, &tags);
        set_all(&mut metadata.annotations, &tags);
        if let Some(key) = template.meta.annotation(EXCLUSIVE_TOPOLOGY).or(job_set.meta.annotation(EXCLUSIVE_TOPOLOGY))
        {
            set_all(&mut metadata.annotations, &[(EXCLUSIVE_TOPOLOGY, key)]);
        }
        job
    }
}

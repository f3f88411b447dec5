//! Which pods make up a gang, and how many of them must run at once.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use bayplan_contract::{Duration, Timestamp, amount, keys, set_pair};

use super::{MOST_STAND_INS, Role, Roles, likeness_of};
use crate::model::gang::{self, GroupSpec, LeaderWorkerSet};
use crate::model::job_set::{COMPLETION_INDEX, EXCLUSIVE_TOPOLOGY, JOB_KEY, JOB_SET_NAME, REPLICATED_JOB};
use crate::snapshot::Sources;
use crate::warning::Absences;
use crate::{Cluster, JobSet, Kind, Pod};

const VOLCANO_GROUP: [&str; 2] = ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"];
const PLUGIN_GROUP: &str = "scheduling.x-k8s.io/pod-group";
/// How long after its leader has started room is kept for pods that have not been made. A model may load for that long.
const LONGEST_LEAD: Duration = 30 * 60_000;
/// A JobSet that has made no pod for this long has made all that it can.
const JOB_SET_PAUSE: Duration = 20_000;

/// What makes a gang.
#[derive(Clone, Copy)]
enum Origin<'a> {
    PodGroup(&'a GroupSpec),
    /// The scheduler holds such pods back.
    MissingPodGroup,
    /// One of its groups.
    LeaderWorkerSet(&'a LeaderWorkerSet),
    JobSet(&'a JobSet),
    /// A Job of a JobSet that has a domain to itself.
    ExclusiveJob(&'a JobSet, &'a str),
}

/// The name of a pod's gang, and what makes it.
fn origin<'a>(cluster: &'a Cluster, pod: &'a Pod, absences: &mut Absences) -> Option<(String, Origin<'a>)> {
    let (meta, namespace) = (&pod.meta, &pod.meta.namespace);
    if let Some(reference) = &pod.spec.scheduling_group.0 {
        let (name, spec) = if reference.pod_group_name.is_empty() {
            let workload = cluster.gang_workloads.named(namespace, &reference.name);
            let spec =
                workload.and_then(|it| it.spec.pod_groups.iter().find(|group| group.name == reference.pod_group));
            let parts = [&reference.name, &reference.pod_group, &reference.pod_group_replica_key].map(String::as_str);
            (format!("Workload {namespace}/{}", parts.join("/").trim_end_matches('/')), spec)
        } else {
            let (name, tables) = (&reference.pod_group_name, [&cluster.pod_groups, &cluster.alpha_pod_groups]);
            (
                format!("PodGroup {namespace}/{name}"),
                tables.iter().find_map(|it| Some(&it.named(namespace, name)?.spec)),
            )
        };
        return Some((name, spec.map_or(Origin::MissingPodGroup, Origin::PodGroup)));
    }
    let volcano =
        VOLCANO_GROUP.iter().find_map(|key| meta.annotation(key)).map(|name| (name, &cluster.volcano_pod_groups));
    if let Some((name, table)) = meta.label(PLUGIN_GROUP).map(|name| (name, &cluster.plugin_pod_groups)).or(volcano) {
        match table.named(namespace, name) {
            Some(group) if group.spec.size() > 1 => {
                return Some((format!("PodGroup {namespace}/{name}"), Origin::PodGroup(&group.spec)));
            }
            Some(_) => {}
            None => absences.note(Kind::PodGroup, &format!("{namespace}/{name}")),
        }
    }
    if let Some((name, index)) = meta.label(gang::SET_NAME).zip(meta.label(gang::GROUP_INDEX)) {
        let set = cluster.leader_worker_sets.named(namespace, name)?;
        return Some((format!("group {index} of LeaderWorkerSet {namespace}/{name}"), Origin::LeaderWorkerSet(set)));
    }
    let name = meta.tag(JOB_SET_NAME)?;
    // The pods of a TPU slice get their hosts whole already.
    let set = cluster.job_sets.named(namespace, name).filter(|_| amount(&pod.requests(), keys::TPU) == 0)?;
    Some(match meta.annotation(EXCLUSIVE_TOPOLOGY) {
        Some(key) => {
            let job = meta.owner_named("Job").or(meta.tag(JOB_KEY))?;
            (format!("Job {namespace}/{job}"), Origin::ExclusiveJob(set, key))
        }
        None => (format!("JobSet {namespace}/{name}"), Origin::JobSet(set)),
    })
}

pub(super) fn gather(sources: &Sources<'_>, pods: &[&Arc<Pod>], roles: &mut Roles, absences: &mut Absences) {
    let (cluster, mut gangs) = (sources.cluster, BTreeMap::new());
    // Replicas have neighbouring names.
    let is_alike = |one: &&Arc<Pod>, other: &&Arc<Pod>| {
        let [one, other] = [one, other].map(|it| {
            (
                Arc::as_ptr(&it.spec),
                Arc::as_ptr(&it.meta.labels),
                Arc::as_ptr(&it.meta.annotations),
                &it.meta.namespace,
                &it.meta.owner,
            )
        });
        one == other
    };
    for alike in pods.chunk_by(is_alike) {
        let Some((name, origin)) = origin(cluster, alike[0], absences) else { continue };
        let gang = gangs.entry(name).or_insert(Census { origin, members: Vec::new(), has_progressed: false });
        gang.members.extend(alike.iter().filter(|pod| pod.is_active() && !pod.is_node_bound()).map(|pod| &***pod));
    }
    let is_needed = !gangs.is_empty();
    for pod in cluster.pods.values().take_while(|_| is_needed).filter(|pod| pod.status.phase == "Succeeded") {
        let gang = origin(cluster, pod, &mut Absences::default()).and_then(|(name, _)| gangs.get_mut(&name));
        gang.into_iter().for_each(|gang| gang.has_progressed = true);
    }
    gangs.iter().for_each(|(name, gang)| gang.assign(name, sources, roles));
}

struct Census<'a> {
    origin: Origin<'a>,
    members: Vec<&'a Pod>,
    /// Whether some of its pods have succeeded, and will not be made again.
    has_progressed: bool,
}

impl Census<'_> {
    fn assign(&self, name: &str, sources: &Sources<'_>, roles: &mut Roles) {
        let (present, now) = (self.members.len() as u32, sources.options.now);
        let (mut role, mut awaited) = (Role::default(), None);
        let (size, domain) = match self.origin {
            Origin::MissingPodGroup => {
                role.unmodelled = Some(format!("scheduling group {name}, which is missing"));
                (0, None)
            }
            Origin::PodGroup(spec) => {
                (if self.has_progressed { spec.size().min(present) } else { spec.size() }, spec.domain())
            }
            Origin::LeaderWorkerSet(set) => {
                let leader = self.leader(gang::WORKER_INDEX, now);
                let stated = leader.and_then(|it| it.meta.annotation(gang::SIZE)?.parse().ok());
                let size = stated.or(set.spec.group.size).unwrap_or(1);
                awaited = leader.map(|leader| (leader, worker(sources.cluster, set, leader), size));
                (present, set.meta.annotation(gang::EXCLUSIVE_TOPOLOGY))
            }
            Origin::ExclusiveJob(set, key) => {
                let leader = self.leader(COMPLETION_INDEX, now);
                awaited =
                    leader.and_then(|it| Some((it, likeness_of(it), set.jobs_named(it.meta.tag(REPLICATED_JOB)?)?.1)));
                (present, Some(key))
            }
            Origin::JobSet(set) => (present.max(self.still_coming(set, now).unwrap_or(0)), None),
        };
        let awaited = awaited.filter(|(.., size)| (present + 1..=MOST_STAND_INS).contains(size));
        let size = awaited.as_ref().map_or(size, |(.., size)| *size);
        role.gang = (size > 1).then(|| (name.to_owned(), size));
        role.domain = domain.map(|key| (name.to_owned(), key.to_owned()));
        if role == Role::default() {
            return;
        }
        if let Some((leader, pod, _)) = &awaited {
            let role = Rc::new(Role { stands_in_for: Some(name.to_owned()), ..role.clone() });
            roles.stand_in(pod, &leader.meta.name, size - present, &role);
        }
        let role = Rc::new(role);
        self.members.iter().for_each(|pod| roles.assign(pod, &role));
    }

    /// The leader, while the others may be waiting for it before they are made.
    fn leader(&self, index: &str, now: Timestamp) -> Option<&Pod> {
        let leader = self.members.iter().find(|pod| pod.meta.tag(index) == Some("0") && !self.has_progressed)?;
        leader.status.started_at.is_none_or(|at| now.saturating_sub(at) < LONGEST_LEAD).then_some(leader)
    }

    /// How many pods a JobSet will have, while it is making them.
    fn still_coming(&self, set: &JobSet, now: Timestamp) -> Option<u32> {
        let newest = self.members.iter().filter_map(|pod| pod.meta.created_at).max()?;
        (now.saturating_sub(newest) < JOB_SET_PAUSE && !self.has_progressed).then_some(())?;
        let mut begun = Vec::from_iter(self.members.iter().filter_map(|pod| pod.meta.tag(REPLICATED_JOB)));
        begun.sort_unstable();
        begun.dedup();
        Some(
            begun
                .into_iter()
                .filter_map(|name| set.jobs_named(name))
                .map(|(jobs, pods)| jobs.saturating_mul(pods))
                .fold(0, u32::saturating_add),
        )
    }
}

/// A worker of the leader's group.
fn worker(cluster: &Cluster, set: &LeaderWorkerSet, leader: &Pod) -> Pod {
    let mut pod = cluster.pod_from(&set.spec.group.worker_template, &set.meta);
    for key in [gang::SET_NAME, gang::GROUP_INDEX, gang::GROUP_KEY] {
        leader.meta.label(key).into_iter().for_each(|value| set_pair(Arc::make_mut(&mut pod.meta.labels), key, value));
    }
    pod
}

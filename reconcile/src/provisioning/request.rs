//! Questions for the policy. A driver runs them off the loop, so their answers may come late.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use bayplan_contract::details::OWNERS;
use bayplan_contract::words::topology;
use bayplan_contract::{Context, PodGroup, Snapshot, Timestamp, keys};
use bayplan_objects::{Cluster, History, Lessons, Node, Options, Pod, Workloads};
use bayplan_pass::{Decider, Outcome, PlanInput, PodReason, Prepared, WrongLength};

use super::capped::decide_within;
use crate::breakers::{Caps, Tripped, Workload};
use crate::cluster::{is_movable, workload_of};
use crate::disruption::{is_replica, paced_by};
use crate::nomination::Target;
use crate::provider::ProviderView;
use crate::room::{Asker, askers};

/// A policy that has been put to work. The driver holds its code, and finds it by `id`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PolicyRef {
    /// New each time that a policy is put to work.
    pub id: u64,
    /// The digest of its component.
    pub digest: String,
    /// Its settings, as a JSON object.
    pub settings: String,
    /// Its `needs.group-by`.
    pub group_by: Vec<String>,
}

impl PolicyRef {
    /// Whether its passes need [`PlanRequest::with_workloads`].
    pub fn reads_owners(&self) -> bool {
        self.group_by.iter().any(|key| key == OWNERS)
    }

    /// What each call to it is told.
    pub fn context(&self, now: Timestamp) -> Context {
        Context { now, settings: self.settings.clone(), offline: false, extensions: Vec::new() }
    }
}

/// Each slice's owner state, and when we first saw it so.
pub(super) type SliceOwners = BTreeMap<String, (String, Timestamp)>;

/// All that a pass needs, as of its start.
#[derive(Clone, Debug)]
pub struct PlanRequest {
    /// The policy to ask.
    pub policy: Arc<PolicyRef>,
    pub(super) cluster: Cluster,
    pub(super) options: Options,
    pub(super) history: History,
    pub(super) targets: BTreeMap<String, Target>,
    pub(super) provider: Arc<ProviderView>,
    pub(super) caps: Caps,
    pub(super) tripped: Tripped,
    /// The workloads that can spare no replica.
    pub(super) short: BTreeSet<String>,
    pub(super) slice_owners: SliceOwners,
}

/// A pass that the policy has answered, and the guard has checked.
#[derive(Debug)]
pub struct Planned {
    /// The policy that answered.
    pub policy: Arc<PolicyRef>,
    /// What it was asked. The pass's time is in its context.
    pub input: PlanInput,
    /// What it answered, and what the guard made of that. Pauses and breakers come later.
    pub outcome: Outcome,
    /// When the oldest of the pods that want a node was created, whether or not the policy was told of it.
    pub waiting_since: Option<Timestamp>,
    /// The digest of owner and shape of each pod that an accepted move names, by its id.
    pub(super) likenesses: BTreeMap<u32, String>,
    /// What each launch in flight stands for, by its name in the snapshot.
    pub(super) targets: BTreeMap<String, Target>,
    /// Waiting pods that the controller kept from the policy.
    pub(super) withheld: Vec<PodReason>,
    /// The same of stand-ins: why, by what they stand in for.
    pub(super) withheld_room: BTreeMap<String, String>,
    pub(super) askers: Vec<Asker>,
    pub(super) warnings: BTreeSet<String>,
    pub(super) lessons: Lessons,
    pub(super) slice_owners: SliceOwners,
}

impl Planned {
    /// What a node of the snapshot stands for.
    pub(super) fn target(&self, node: &str) -> Target {
        self.targets.get(node).cloned().unwrap_or_else(|| Target::Node(node.to_owned()))
    }
}

impl PlanRequest {
    /// Tells of workloads, which the controller does not watch: only some rules read them.
    pub fn with_workloads(mut self, workloads: Arc<Workloads>) -> Self {
        self.history.workloads = workloads;
        self
    }

    /// Builds the snapshot, has `policy` plan on it, and guards the answer. Blocks.
    pub fn run<D: Decider>(mut self, policy: &D) -> Result<Planned, D::Error> {
        let context = self.policy.context(self.options.now);
        self.options.group_by.clone_from(&self.policy.group_by);
        self.protect_nodes();
        let Prepared { plan_input: mut input, warnings, lessons, .. } =
            bayplan_pass::prepare(policy, &self.cluster, context, &self.options, &self.history)?;
        let waiting = input.snapshot.pods.iter().zip(&input.pod_names).filter(|(pod, _)| pod.node.is_none());
        let waiting_since = waiting.filter_map(|(_, key)| self.cluster.pods().get(key)?.meta.created_at).min();
        let (withheld, withheld_room) = self.withhold(&mut input);
        self.protect_tied_replicas(&mut input);
        self.amend(&mut input);
        let outcome = decide_within(&self.caps, policy, &mut input)?;
        let named = outcome.accepted.iter().flat_map(|step| {
            step.launches.iter().flat_map(|it| &it.pods).chain(step.placements.iter().flat_map(|it| &it.pods))
        });
        let likeness = |&id: &u32| Some((id, self.cluster.pods().get(input.pod_name(id))?.likeness()));
        let likenesses = named.filter_map(likeness).collect();
        let warnings = warnings.iter().map(ToString::to_string).collect();
        let askers = askers(&self.cluster, self.options.now);
        let Self { policy, targets, slice_owners, .. } = self;
        Ok(Planned {
            policy,
            input,
            outcome,
            waiting_since,
            likenesses,
            targets,
            withheld,
            withheld_room,
            askers,
            warnings,
            lessons,
            slice_owners,
        })
    }

    /// Marks the healthy nodes whose drain a breaker or a workload's own state would hold up.
    fn protect_nodes(&mut self) {
        if self.tripped.is_empty() && self.short.is_empty() {
            return;
        }
        for pod in self.cluster.pods().values().filter(|pod| is_movable(pod)) {
            let is_healthy =
                || self.cluster.nodes().get(&pod.node).is_some_and(|it| it.failing_conditions().next().is_none());
            let node = self.history.nodes.get_mut(&pod.node).filter(|node| node.protected.is_none() && is_healthy());
            let Some((pool, node)) = node.and_then(|node| Some((node.pool.clone()?, node))) else { continue };
            let has_deadline =
                || self.cluster.pools().get(&pool).is_some_and(|it| it.termination_grace_period().is_some());
            let short = |workload: &String| {
                let waits = self.short.contains(workload)
                    && (pod.starts_first() || paced_by(pod, &self.cluster).is_some())
                    && !has_deadline();
                waits.then(|| format!("belongs to {workload}, which has too few Ready replicas to spare one"))
            };
            let of_workload = workload_of(pod).and_then(|it| self.tripped.resting(&it).or_else(|| short(&it)));
            let of_pod =
                self.tripped.stopped(&Workload::of(pod)).or(of_workload).map(|why| format!("runs a pod that {why}"));
            node.protected = of_pod.or_else(|| self.tripped.resting(&format!("pool/{pool}")));
        }
    }

    /// Replicas that must share a node can only move all at once, which no drain may do to a workload.
    fn protect_tied_replicas(&self, input: &mut PlanInput) {
        let is_tied = |group: &PodGroup| {
            let mut rules = group.shape.topology.iter().filter(|it| it.weight == 0 && it.kind == topology::AFFINITY);
            rules.any(|rule| rule.key == keys::HOSTNAME && group.selected_by.contains(&rule.selector))
        };
        let (Snapshot { pods, groups, nodes, pools, .. }, mut seen) = (&mut input.snapshot, BTreeSet::new());
        let tied = Vec::from_iter(groups.iter().map(is_tied));
        for (record, key) in pods.iter().zip(&input.pod_names).filter(|(pod, _)| tied[pod.group as usize] && pod.ready)
        {
            let pod = self.cluster.pods().get(key).filter(|pod| is_movable(pod) && is_replica(pod));
            let Some((index, workload)) = record.node.zip(pod.and_then(|pod| workload_of(pod))) else { continue };
            let node = &mut nodes[index as usize];
            let pool = pools.iter().find(|pool| node.pool.as_ref() == Some(&pool.name));
            let must_go = node.failing_conditions().next().is_some()
                || pool.is_some_and(|it| it.termination_grace_period().is_some());
            if !seen.insert((index, workload.clone())) && !must_go {
                node.protected.get_or_insert(format!("runs replicas of {workload} that cannot move one at a time"));
            }
        }
    }

    /// Sets aside the waiting pods that a breaker has stopped, or that another autoscaler will buy for.
    fn withhold(&self, input: &mut PlanInput) -> (Vec<PodReason>, BTreeMap<String, String>) {
        let (mut withheld, mut of_room, mut rivals) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        let pods = std::mem::take(&mut input.snapshot.pods).into_iter().zip(std::mem::take(&mut input.pod_names));
        for (pod, name) in pods {
            let group = input.snapshot.groups.get(pod.group as usize).filter(|_| pod.node.is_none());
            let owner = group.and_then(PodGroup::stands_in_for);
            let why = group.filter(|_| !self.history.nominations.contains_key(&name)).and_then(|group| {
                let rival = *rivals.entry(pod.group).or_insert_with(|| self.provider.left_to(&group.shape));
                // No other autoscaler sees a request's stand-ins.
                let rival = rival.filter(|_| owner.is_none() || group.is_headroom());
                let of_pod = || self.cluster.pods().get(&name).map(|pod| Workload::of(pod));
                let stopped = owner.map(Workload::titled).or_else(of_pod).and_then(|it| self.tripped.stopped(&it));
                stopped.or(rival.map(|rival| format!("is left to {rival}, which can serve it")))
            });
            match (why, owner) {
                (Some(reason), Some(owner)) => drop(of_room.insert(owner.to_owned(), format!("a pod of it {reason}"))),
                (Some(reason), None) => withheld.push(PodReason { pod: name, reason }),
                (None, _) => {
                    input.snapshot.pods.push(pod);
                    input.pod_names.push(name);
                }
            }
        }
        input.set_aside.extend(withheld.iter().cloned());
        (withheld, of_room)
    }

    fn amend(&mut self, input: &mut PlanInput) {
        for pool in &mut input.snapshot.pools {
            pool.min_nodes = pool.min_nodes.max(self.provider.min_nodes.get(&pool.name).copied().unwrap_or(0));
        }
        let earlier = std::mem::take(&mut self.slice_owners);
        for slice in &mut input.snapshot.slices {
            let known = earlier.get(&slice.name).filter(|(owner, _)| *owner == slice.owner);
            let since = known.map_or(self.options.now, |(_, since)| *since);
            slice.owner_since.get_or_insert(since);
            self.slice_owners.insert(slice.name.clone(), (slice.owner.clone(), since));
        }
    }
}

/// An object before and after an update, and when we heard of it.
pub(super) type Change<T> = (Arc<T>, Arc<T>, Timestamp);

/// Updates of which the policy is to say which deserve a pass.
#[derive(Clone, Debug)]
pub struct JudgeRequest {
    /// The policy to ask.
    pub policy: Arc<PolicyRef>,
    pub(super) now: Timestamp,
    pub(super) unfiltered: bool,
    pub(super) pods: Vec<Change<Pod>>,
    pub(super) nodes: Vec<Change<Node>>,
}

/// Each update, with the field that makes it significant if one does.
#[derive(Debug)]
pub struct Judged {
    pub(super) pods: Vec<(Change<Pod>, Option<String>)>,
    pub(super) nodes: Vec<(Change<Node>, Option<String>)>,
}

impl JudgeRequest {
    /// Asks `policy`. Blocks.
    pub fn run<D: Decider>(self, policy: &D) -> Result<Judged, D::Error> {
        let context = self.policy.context(self.now);
        let (mut pods, mut nodes) = (Vec::new(), Vec::new());
        if !self.pods.is_empty() {
            let states: Vec<_> = self.pods.iter().map(|(before, after, _)| (before.state(), after.state())).collect();
            let fields = policy.pod_changes(&context, &states, self.unfiltered)?;
            pods.extend(self.pods.into_iter().zip(WrongLength::check("pod-changes", states.len(), fields)?));
        }
        if !self.nodes.is_empty() {
            let states: Vec<_> = self.nodes.iter().map(|(before, after, _)| (before.state(), after.state())).collect();
            let fields = policy.node_changes(&context, &states)?;
            nodes.extend(self.nodes.into_iter().zip(WrongLength::check("node-changes", states.len(), fields)?));
        }
        Ok(Judged { pods, nodes })
    }
}

//! Sorting pods into groups that schedule alike and are disrupted alike.

use std::borrow::Cow;
use std::sync::Arc;

use bayplan_contract::details::OWNERS;
use bayplan_contract::{DaemonSet, JobRole, Pairs, PodGroup, Shape, Snapshot, Timestamp, lookup};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::claims::Uses;
use super::daemons::daemons;
use super::roles::{Role, Roles};
use super::shapes::Shapes;
use super::shared_claims::{SharedClaims, Use};
use super::volumes::VolumeUser;
use super::{Sources, budgets};
use crate::matcher::Matcher;
use crate::warning::Absences;
use crate::{Cluster, Lessons, Pod};
use bayplan_contract::words::source;

/// What the pods of one group have in common.
#[derive(PartialEq, Eq, Hash)]
struct GroupKey<'a> {
    namespace: &'a str,
    shape: usize,
    /// An index into the distinct [`Matches`].
    matches: usize,
    protected: Option<Cow<'static, str>>,
    node_bound: bool,
    starts_first: bool,
    ends_soon: bool,
    preempts: bool,
    shared_claims: Vec<Use>,
    /// An index into the distinct uses of resource claims.
    devices: Option<usize>,
    role: Option<&'a Role>,
    daemon_set: Option<u32>,
    job: Option<JobRole>,
    /// The kind and name of their workload, if that is asked for.
    owner: Option<(&'a str, &'a str)>,
    /// The label and the annotation for each key that the policy reads.
    watched: Vec<[Option<&'a str>; 2]>,
}

/// The selectors and the disruption budgets that match a pod.
type Matches = (Vec<u32>, Vec<u32>);

fn protection(pod: &Pod, shape: &Shape, budgets: usize, in_scope: bool, now: Timestamp) -> Option<Cow<'static, str>> {
    if let Some(own) = pod.protection(now) {
        Some(own.into())
    } else if pod.is_node_bound() || pod.meta.deleted_at.is_some() {
        None
    } else if let Some(unmodelled) = shape.unmodelled.first() {
        Some(format!("has {unmodelled}").into())
    } else if budgets > 1 {
        // The Eviction API refuses such a pod.
        Some("is under more than one disruption budget".into())
    } else {
        (!in_scope).then_some("is outside the autoscaler's scope".into())
    }
}

impl Cluster {
    /// Why a pod must not be evicted, as its group's `protected` would say if the pod is in scope.
    pub fn protection(&self, pod: &Pod, now: Timestamp) -> Option<String> {
        // The controller asks this often, and short of a pod that is too large, only these make a shape matter.
        let (mut shapes, plain) = (Shapes::new(self), Shape::default());
        let may_be_unmodelled = !pod.spec.volumes.is_empty();
        let shape = may_be_unmodelled.then(|| shapes.of_pod(pod)).map_or(&plain, |index| &shapes.distinct[index]);
        let budgets = self.budgets.in_namespace(&pod.meta.namespace).filter(|budget| budget.covers(pod)).count();
        let of_claim = |claim| {
            let (why, _) = self.claimed(pod, claim).and_then(|claimed| self.wish(claimed.spec)).err()?;
            Some(format!("has {} {}, {why}", source::RESOURCE_CLAIM, claim.name))
        };
        let mut claims = pod.spec.resource_claims.iter().filter(|_| pod.is_active() && !pod.is_node_bound());
        protection(pod, shape, budgets, true, now).map(Cow::into_owned).or_else(|| claims.find_map(of_claim))
    }
}

fn keep_common(common: &mut Pairs, other: &Pairs) {
    common.retain(|(key, value)| lookup(other, key) == Some(value));
}

impl<'a> Sources<'a> {
    /// Fills in the groups, DaemonSets, disruption budgets and selectors, and each pod's group.
    pub(super) fn group(
        &self,
        pods: &[&'a Arc<Pod>],
        (roles, lessons): (&Roles, &Lessons),
        snapshot: &mut Snapshot,
        absences: &mut Absences,
    ) {
        let daemons = daemons(self.cluster, absences);
        let mut shapes = Shapes::new(self.cluster);
        let daemon_shapes = Vec::from_iter(daemons.values().map(|daemon| {
            let user = VolumeUser { namespace: daemon.namespace, claims_named_after: None, is_waiting: false };
            shapes.of_spec(&daemon.spec, daemon.labels, user)
        }));
        let pod_shapes: Vec<usize> = pods.iter().map(|pod| shapes.of_pod(pod)).collect();
        absences.absorb(shapes.topology.absences);

        let (selectors, budget_selectors) =
            (Vec::from_iter(shapes.topology.selectors), budgets::selectors(self.cluster));
        let (selector_matcher, budget_matcher) = (Matcher::new(&selectors), Matcher::new(&budget_selectors));
        snapshot.selectors = selectors.iter().map(ToString::to_string).collect();
        let shared = SharedClaims::new(pods, &mut shapes.volumes, &mut snapshot.selectors);
        absences.absorb(shapes.volumes.absences);
        let (mut uses, mut domains) = (Uses::new(pods, &mut snapshot.selectors), FxHashMap::default());
        snapshot.disruption_budgets = budgets::records(self.cluster, &budget_matcher);
        snapshot.daemon_sets =
            Vec::from_iter(daemons.iter().zip(daemon_shapes).map(|((key, daemon), shape)| DaemonSet {
                name: key.clone(),
                shape,
                selected_by: selector_matcher.matching(daemon.namespace, daemon.labels),
            }));
        let daemon_indexes: FxHashMap<_, u32> = daemons.keys().map(|key| key.split_once('/')).zip(0..).collect();

        let mut distinct_matches = IndexSet::<Matches, FxBuildHasher>::default();
        let by_owner = self.wants(OWNERS);
        let mut known_matches = FxHashMap::default();
        let mut group_keys = IndexSet::<GroupKey<'_>, FxBuildHasher>::default();
        for ((pod, shape), record) in pods.iter().zip(pod_shapes).zip(&mut snapshot.pods) {
            let meta = &pod.meta;
            let namespace = meta.namespace.as_str();
            let matches = *known_matches.entry((namespace, Arc::as_ptr(&meta.labels))).or_insert_with(|| {
                let matching = |matcher: &Matcher<'_>| matcher.matching(namespace, &meta.labels);
                distinct_matches.insert_full((matching(&selector_matcher), matching(&budget_matcher))).0
            });
            let (selected_by, budgets) = &distinct_matches[matches];
            let daemon_set =
                meta.owner_named("DaemonSet").and_then(|name| daemon_indexes.get(&Some((namespace, name))));
            let (index, is_new) = group_keys.insert_full(GroupKey {
                namespace,
                shape,
                matches,
                protected: protection(
                    pod,
                    &shapes.distinct[shape],
                    budgets.len(),
                    self.history.scope.admits(pod),
                    self.options.now,
                ),
                node_bound: pod.is_node_bound(),
                starts_first: pod.starts_first(),
                ends_soon: pod.ends_soon(self.options.now),
                preempts: pod.preempts(),
                shared_claims: shared.used_by(pod),
                devices: uses.of(pod, self.cluster, absences),
                role: roles.of(pod),
                daemon_set: daemon_set.copied(),
                job: pod.job_role(),
                owner: by_owner.then(|| self.workload_of(pod)).flatten(),
                watched: self.options.group_by.iter().map(|key| [meta.label(key), meta.annotation(key)]).collect(),
            });
            record.group = index as u32;
            if is_new {
                let key = &group_keys[index];
                let mut group = PodGroup {
                    namespace: namespace.to_owned(),
                    labels: meta.labels.to_vec(),
                    annotations: meta.annotations.to_vec(),
                    shape: shapes.distinct[shape].clone(),
                    selected_by: selected_by.clone(),
                    // By the time that such a pod is evicted, it is one more than its budget counts on.
                    disruption_budgets: if key.starts_first { Vec::new() } else { budgets.clone() },
                    protected: key.protected.as_deref().map(str::to_owned),
                    node_bound: key.node_bound,
                    daemon_set: key.daemon_set,
                    job: key.job.clone(),
                    extensions: Vec::new(),
                };
                group.set_conduct(key.ends_soon, key.preempts);
                shared.describe(&key.shared_claims, &mut group);
                key.role.into_iter().for_each(|role| role.describe(&mut group, &mut snapshot.selectors, &mut domains));
                snapshot.groups.push(group);
            } else {
                keep_common(&mut snapshot.groups[index].labels, &meta.labels);
                keep_common(&mut snapshot.groups[index].annotations, &meta.annotations);
            }
        }
        let of_groups = Vec::from_iter(group_keys.iter().map(|key| key.devices));
        self.count_devices((&uses, &of_groups), pods, lessons, snapshot, absences);
    }
}

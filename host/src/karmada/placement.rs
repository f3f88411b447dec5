//! Whether a binding has another cluster to go to. If it has none, evicting it could only stop it.

use std::collections::BTreeSet;
use std::fmt;

use bayplan_contract::words::effect::{NO_EXECUTE, NO_SCHEDULE};
use bayplan_contract::{Requirement, Taint, Toleration};
use bayplan_objects::Selector;
use k8s_openapi::api::core::v1 as core;
use serde::{Deserialize, Deserializer};

use super::objects::{Binding, Member};

/// How many of the other clusters a reason accounts for.
const MOST_NAMED: usize = 4;

/// Where a binding may run.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Placement {
    cluster_affinity: Option<Affinity>,
    cluster_affinities: Vec<AffinityGroup>,
    #[serde(deserialize_with = "tolerations")]
    pub(super) cluster_tolerations: Vec<Toleration>,
    spread_constraints: Vec<Spread>,
    replica_scheduling: ReplicaScheduling,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    cluster_names: Vec<String>,
    exclude: Vec<String>,
    label_selector: Selector,
    field_selector: FieldSelector,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct AffinityGroup {
    affinity_name: String,
    #[serde(flatten)]
    affinity: Affinity,
    overflow_affinities: Vec<Affinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct FieldSelector {
    match_expressions: Vec<core::NodeSelectorRequirement>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spread {
    spread_by_field: String,
    min_groups: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ReplicaScheduling {
    replica_scheduling_type: String,
    replica_division_preference: String,
    weight_preference: WeightPreference,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WeightPreference {
    dynamic_weight: String,
}

fn tolerations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Toleration>, D::Error> {
    let convert = |toleration: core::Toleration| Toleration {
        key: toleration.key.unwrap_or_default(),
        operator: toleration.operator.unwrap_or_default(),
        value: toleration.value.unwrap_or_default(),
        effect: toleration.effect.unwrap_or_default(),
        seconds: toleration.toleration_seconds,
    };
    Ok(Option::<Vec<_>>::deserialize(deserializer)?.into_iter().flatten().map(convert).collect())
}

/// A member cluster, with its taints as they will be once this pass has changed them.
pub(super) struct Candidate<'a> {
    pub(super) member: &'a Member,
    pub(super) taints: Vec<Taint>,
}

/// Why a binding has nowhere to go.
#[derive(Debug)]
pub(super) enum Stranded<'a> {
    /// What is wrong with each other cluster that its placement allows.
    NoCluster(Vec<(&'a str, Obstacle<'a>)>),
    Spread(&'a str, usize),
}

#[derive(Debug)]
pub(super) enum Obstacle<'a> {
    Deleted,
    NotReady,
    StillEvicting,
    Taint(&'a Taint),
    NoApi,
    NoField(&'a str),
}

impl Placement {
    /// Whether Karmada's scheduler has a sound cluster for `binding` once it is off `leaving`.
    pub(super) fn check_way_out<'a>(
        &'a self,
        binding: &Binding,
        leaving: &str,
        candidates: &'a [Candidate<'a>],
    ) -> Result<(), Stranded<'a>> {
        let others = candidates.iter().filter(|candidate| candidate.member.cluster.name != leaving);
        let groups = self.open_groups(binding);
        let (mut sound, mut obstacles) = (Vec::new(), Vec::new());
        for other in others.filter(|other| groups.iter().any(|group| allows(group, other.member))) {
            match self.obstacle(binding, other) {
                Some(obstacle) => obstacles.push((other.member.cluster.name.as_str(), obstacle)),
                None => sound.push(other.member),
            }
        }
        let mut stranded = Stranded::NoCluster(obstacles);
        for group in groups {
            let members: Vec<&Member> = sound.iter().copied().filter(|member| allows(&group, member)).collect();
            if !members.is_empty() {
                let Some(spread) = self.unmet_spread(&members) else { return Ok(()) };
                stranded = Stranded::Spread(&spread.spread_by_field, spread.min_groups);
            }
        }
        Err(stranded)
    }

    /// The sets of clusters that the scheduler would try in turn. It never goes back to a group that it has left.
    fn open_groups(&self, binding: &Binding) -> Vec<Vec<&Affinity>> {
        let groups = &self.cluster_affinities;
        if self.cluster_affinity.is_some() || groups.is_empty() {
            return vec![self.cluster_affinity.iter().collect()];
        }
        let current = groups.iter().position(|group| group.affinity_name == binding.affinity_group).unwrap_or(0);
        let open = groups[current..].iter().map(|group| {
            let overflow = group.overflow_affinities.iter().filter(|_| binding.is_workload);
            [&group.affinity].into_iter().chain(overflow).collect()
        });
        open.collect()
    }

    fn obstacle<'a>(&'a self, binding: &Binding, Candidate { member, taints }: &'a Candidate) -> Option<Obstacle<'a>> {
        let name = &member.cluster.name;
        // The scheduler keeps a cluster that is in use already, whatever its NoSchedule taints and its APIs.
        let is_new = !binding.clusters.contains(name);
        let repels = |taint: &&Taint| {
            let mut tolerating = self.cluster_tolerations.iter().filter(|toleration| toleration.tolerates(taint));
            match taint.effect.as_str() {
                NO_SCHEDULE => is_new && tolerating.next().is_none(),
                // A place from which it would be evicted in turn is no place to go.
                NO_EXECUTE => !tolerating.any(|toleration| toleration.seconds.is_none()),
                _ => false,
            }
        };
        let mut spread_by = self.spread_constraints.iter().map(|spread| spread.spread_by_field.as_str());
        if member.is_deleted {
            Some(Obstacle::Deleted)
        } else if !member.is_ready() {
            Some(Obstacle::NotReady)
        } else if binding.evicted_from.contains(name) {
            Some(Obstacle::StillEvicting)
        } else if let Some(taint) = taints.iter().find(repels) {
            Some(Obstacle::Taint(taint))
        } else if is_new && binding.resource.as_ref().is_some_and(|resource| member.lacks(resource)) {
            Some(Obstacle::NoApi)
        } else {
            spread_by.find(|field| !field.is_empty() && member.field(field).is_empty()).map(Obstacle::NoField)
        }
    }

    /// The scheduler counts only clusters and regions, and not even those when replicas go by fixed weights.
    fn unmet_spread(&self, members: &[&Member]) -> Option<&Spread> {
        let scheduling = &self.replica_scheduling;
        let has_fixed_weights = scheduling.replica_scheduling_type == "Divided"
            && scheduling.replica_division_preference == "Weighted"
            && scheduling.weight_preference.dynamic_weight.is_empty();
        self.spread_constraints.iter().filter(|_| !has_fixed_weights).find(|spread| {
            let field = spread.spread_by_field.as_str();
            let groups = BTreeSet::from_iter(members.iter().flat_map(|member| member.field(field)));
            matches!(field, "cluster" | "region") && groups.len() < spread.min_groups
        })
    }
}

/// A group with no affinity allows every cluster.
fn allows(group: &[&Affinity], member: &Member) -> bool {
    group.is_empty() || group.iter().any(|affinity| affinity.allows(member))
}

impl Affinity {
    fn allows(&self, member: &Member) -> bool {
        let name = &member.cluster.name;
        (self.cluster_names.is_empty() || self.cluster_names.contains(name))
            && !self.exclude.contains(name)
            && self.label_selector.matches(&member.cluster.labels)
            && self.field_selector.match_expressions.iter().all(|test| passes(test, member.field(&test.key)))
    }
}

/// A cluster may have several zones. One is enough for `In`, and for `NotIn` none may be listed.
fn passes(test: &core::NodeSelectorRequirement, values: &[String]) -> bool {
    let core::NodeSelectorRequirement { key, operator, values: listed } = test.clone();
    let requirement = Requirement { key, operator, values: listed.unwrap_or_default() };
    let mut verdicts = values.iter().map(|value| requirement.admits(Some(value)));
    if requirement.admits(None) { verdicts.all(|passes| passes) } else { verdicts.any(|passes| passes) }
}

impl fmt::Display for Stranded<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it has no other cluster to go to: ")?;
        match self {
            Self::Spread(field, least) => write!(f, "too few are left for its spread over {least} {field}s"),
            Self::NoCluster(obstacles) if obstacles.is_empty() => f.write_str("its placement allows none"),
            Self::NoCluster(obstacles) => {
                let named = obstacles.iter().take(MOST_NAMED).map(|(name, obstacle)| format!("{name} {obstacle}"));
                let rest = (obstacles.len() > MOST_NAMED).then(|| format!("and {} more", obstacles.len() - MOST_NAMED));
                f.write_str(&Vec::from_iter(named.chain(rest)).join(", "))
            }
        }
    }
}

impl fmt::Display for Obstacle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Deleted => f.write_str("is being deleted"),
            Self::NotReady => f.write_str("is not Ready"),
            Self::StillEvicting => f.write_str("is still evicting it"),
            Self::Taint(taint) => write!(f, "has the taint {taint}"),
            Self::NoApi => f.write_str("does not serve its kind"),
            Self::NoField(field) => write!(f, "has no {field} to spread by"),
        }
    }
}

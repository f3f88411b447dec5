//! The pools of a snapshot.

use std::collections::{BTreeMap, BTreeSet};

use bayplan_contract::internal::{KARPENTER_POOL, set_amount};
use bayplan_contract::words::{capacity, cause, consolidation, phase};
use bayplan_contract::{
    ANY_TYPE, InstanceType, NodeBudget, OfferedLabels, Pairs, Pool, Requirement, Snapshot, Timestamp, keys, lookup,
    set_pair,
};
use jiff::tz::TimeZone;

use super::{Sources, capacity_type_of};
use crate::model::node_class::WINDOWS_BUILD;
use crate::model::pool::{BudgetSpec, RequirementSpec, duration_or_never};
use crate::selector::equals;
use crate::{TaintSpec, Warning, aliases};

/// Labels that every launch has, whatever its type.
const IMPLIED: [&str; 4] = [keys::ZONE, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE, keys::POOL];

/// A pool's registered nodes.
#[derive(Clone, Copy, Default)]
struct Census {
    total: u32,
    leaving: u32,
    down: u32,
}

/// Whether a label describes the machine, so that a launch cannot make it true by choosing a value.
fn describes_machine(key: &str) -> bool {
    let domain = key.split_once('/').map_or("", |(domain, _)| domain);
    domain.starts_with("karpenter.")
        || domain.starts_with("topology.")
        || matches!(domain, "kubernetes.io" | "cloud.google.com" | "eks.amazonaws.com" | "kubernetes.azure.com")
        || key == WINDOWS_BUILD
}

/// The labels that a pool tests and that nothing sets, each with whether the pool needs it present.
fn unset_labels<'a>(pool: &'a Pool, types: &[InstanceType]) -> BTreeMap<&'a str, bool> {
    let is_set = |key: &str| {
        IMPLIED.contains(&key)
            || lookup(&pool.labels, key).is_some()
            || pool.learnt_labels(ANY_TYPE).any(|(name, _)| name == key)
            || types.iter().any(|each| lookup(&each.labels, key).is_some())
    };
    let mut unset = BTreeMap::new();
    for requirement in pool.requirements.iter().filter(|requirement| !is_set(&requirement.key)) {
        *unset.entry(requirement.key.as_str()).or_default() |= !requirement.admits(None);
    }
    unset
}

/// Whether no offering of any type meets the requirements of a snapshot's pool, in stock or not.
pub fn matches_no_type(pool: &Pool, types: &[InstanceType]) -> bool {
    let is_chosen = |key: &str| key == keys::TPU_TOPOLOGY || pool.label_choices.iter().any(|it| it.0 == key);
    let meets = |offer: OfferedLabels<'_>| {
        pool.requirements.iter().all(|it| it.admits(offer.get(&it.key)) || is_chosen(&it.key))
    };
    !types.iter().any(|instance_type| {
        instance_type
            .offerings
            .iter()
            .any(|offering| meets(OfferedLabels { pool, instance_type, offering, extra: &[] }))
    })
}

impl BudgetSpec {
    /// A schedule that cannot be evaluated counts as in force, which is the cautious reading.
    fn is_in_force(&self, now: Timestamp) -> bool {
        let Ok(Some((cron, duration))) = self.window() else { return true };
        let civil = |time| Some(TimeZone::UTC.to_datetime(jiff::Timestamp::from_millisecond(time).ok()?));
        let (Some(earliest), Some(now)) = (civil(now.saturating_sub(duration).max(0)), civil(now)) else { return true };
        cron.find_next_occurrence(&earliest, false).is_ok_and(|start| start <= now)
    }
}

impl Sources<'_> {
    /// The pools, without what [`Self::finish_pools`] adds.
    pub(super) fn pools(&self, builtin_catalog: bool) -> Vec<Pool> {
        // Nobody has chosen to list spot in such a catalog, so a Pool has to ask for it, unless it has spot nodes
        // that would then count as drifted. A NodePool means what it means to Karpenter.
        let spot_nodes =
            self.cluster.nodes.values().filter(|node| capacity_type_of(&node.meta.labels) == capacity::SPOT);
        let with_spot: BTreeSet<&str> = spot_nodes.filter_map(|node| node.meta.label(keys::POOL)).collect();
        let records = self.pools.iter().map(|(name, pool)| {
            let mut record = self.pool(pool);
            let is_silent = record.requirements.iter().all(|each| each.key != keys::CAPACITY_TYPE);
            if builtin_catalog
                && is_silent
                && lookup(&record.labels, KARPENTER_POOL).is_none()
                && !with_spot.contains(name)
            {
                let spot = equals(keys::CAPACITY_TYPE, capacity::SPOT);
                record.requirements.push(Requirement { operator: "NotIn".to_owned(), ..spot });
            }
            record
        });
        records.collect()
    }

    fn pool(&self, pool: &crate::Pool) -> Pool {
        let (name, spec) = (&pool.meta.name, &pool.spec);
        let node = &spec.template.spec;
        let mut labels: Pairs = spec.template.metadata.labels.clone().into_iter().collect();
        aliases::complete(&mut labels);
        set_pair(&mut labels, keys::POOL, name);
        let mut requirements: Vec<_> = node.requirements.iter().map(RequirementSpec::requirement).collect();
        // A label that the machine decides can only be had by asking for such a machine.
        let decided = [keys::ZONE, keys::CAPACITY_TYPE, keys::INSTANCE_TYPE, keys::ARCH, keys::OS];
        requirements.extend(decided.into_iter().filter_map(|key| Some(equals(key, lookup(&labels, key)?))));
        let mut min_values = BTreeMap::new();
        for (each, least) in node.requirements.iter().filter_map(|each| Some((each, each.min_values?))) {
            let most = min_values.entry(aliases::canonical(&each.key).into_owned()).or_insert(least);
            *most = least.max(*most);
        }
        let duration = |text: &Option<String>, default| duration_or_never(text.as_deref().unwrap_or(default)).ok()?;
        let closed =
            [pool.meta.deleted_at.map(|_| "is being deleted"), self.history.closed_pools.get(name).map(String::as_str)];
        let policy = spec.disruption.consolidation_policy.as_deref();
        let mut record = Pool {
            name: name.clone(),
            weight: spec.weight.unwrap_or(0),
            labels,
            requirements,
            min_values: min_values.into_iter().collect(),
            taints: node.taints.iter().map(TaintSpec::record).collect(),
            limits: pool.limits(),
            consolidation: policy.unwrap_or(consolidation::WHEN_EMPTY_OR_UNDERUTILIZED).to_owned(),
            consolidate_after: duration(&spec.disruption.consolidate_after, "0s"),
            expire_after: duration(&node.expire_after, "Never"),
            closed: closed.into_iter().flatten().next().map(str::to_owned),
            ..Pool::default()
        };
        let (least, spare) =
            (spec.replicas.or(spec.min_nodes).filter(|_| pool.meta.deleted_at.is_none()), spec.max_spare_nodes);
        record.set_sizes(least.unwrap_or(0), spec.replicas.is_some(), spare.unwrap_or(0));
        pool.termination_grace_period().into_iter().for_each(|period| record.set_termination_grace_period(period));
        record
    }

    /// Adds to each pool what depends on the rest of the snapshot: its budgets and label choices.
    pub(super) fn finish_pools(&self, snapshot: &mut Snapshot, warnings: &mut Vec<Warning>) {
        let mut sizes: BTreeMap<&str, Census> = BTreeMap::new();
        for node in snapshot.nodes.iter().filter(|node| node.phase != phase::LAUNCHING) {
            if let Some(pool) = &node.pool {
                let (census, is_leaving) = (sizes.entry(pool).or_default(), node.phase == phase::LEAVING);
                census.total += 1;
                census.leaving += u32::from(is_leaving);
                census.down += u32::from(!is_leaving && node.is_down());
            }
        }
        for (record, pool) in snapshot.pools.iter_mut().zip(self.pools.values()) {
            let census = sizes.get(record.name.as_str()).copied().unwrap_or_default();
            record.budgets = self.node_budgets(pool, census);
            if let Some(replicas) = pool.spec.replicas {
                // A node that is leaving need not have gone before the next is bought.
                let stated = record.limits.iter().find(|(name, _)| name == keys::NODES).map_or(i64::MAX, |(_, it)| *it);
                set_amount(&mut record.limits, keys::NODES, stated.min((replicas + census.leaving).into()));
            }
            let mut choices = Vec::new();
            for (key, is_needed) in unset_labels(record, &snapshot.instance_types) {
                // A slice takes its topology from its leader.
                if key == keys::TPU_TOPOLOGY {
                    continue;
                }
                if describes_machine(key) {
                    let unknown = Warning::UnknownLabel { pool: record.name.clone(), key: key.to_owned(), is_needed };
                    warnings.extend((!snapshot.instance_types.is_empty()).then_some(unknown));
                } else if is_needed {
                    let rules = snapshot.groups.iter().flat_map(|group| &group.shape.node_rules);
                    choices.push((
                        key.to_owned(),
                        label_values(key, record, rules.flat_map(|rule| &rule.terms).flatten()),
                    ));
                }
            }
            record.label_choices = choices;
            let is_told = warnings
                .iter()
                .any(|it| matches!(it, Warning::UnknownLabel { pool, is_needed: true, .. } if *pool == record.name));
            if !is_told && !snapshot.instance_types.is_empty() && matches_no_type(record, &snapshot.instance_types) {
                warnings.push(Warning::NoMatchingType(record.name.clone()));
            }
        }
        let shadowed = self.cluster.node_pools.iter().filter(|(name, _)| self.cluster.pools.get(name).is_some());
        warnings.extend(shadowed.map(|(name, _)| Warning::ShadowedNodePool(name.to_owned())));
    }

    fn node_budgets(&self, pool: &crate::Pool, Census { total, leaving, down }: Census) -> Vec<NodeBudget> {
        if self.history.frozen_pools.contains(&pool.meta.name) {
            return vec![NodeBudget { causes: Vec::new(), allowed: 0 }];
        }
        let default = [BudgetSpec::default()];
        let budgets = pool.spec.disruption.budgets.as_deref().unwrap_or(&default).iter();
        let budgets = budgets.filter(|budget| budget.is_in_force(self.options.now)).map(|budget| NodeBudget {
            causes: budget.reasons.clone(),
            allowed: budget.share().map_or(0, |share| share.of(total)).saturating_sub(leaving),
        });
        let mut budgets: Vec<_> = budgets.collect();
        // A node that is down is one fewer that may be drained. It can itself still be given back or repaired.
        for budget in budgets.clone().into_iter().filter(|_| down > 0) {
            let draining = [cause::UNDERUTILIZED, cause::DRIFTED, cause::EXPIRED].map(str::to_owned).into_iter();
            let causes: Vec<_> =
                draining.filter(|each| budget.causes.is_empty() || budget.causes.contains(each)).collect();
            budgets.extend(
                (!causes.is_empty()).then(|| NodeBudget { causes, allowed: budget.allowed.saturating_sub(down) }),
            );
        }
        if self.history.resting_pools.contains(&pool.meta.name) {
            budgets.push(NodeBudget { causes: vec![cause::UNDERUTILIZED.to_owned()], allowed: 0 });
        }
        budgets
    }
}

/// The values that a launch may give a label of the pool's own. Where the pool lists none, as with
/// `Exists`, they are those that pods ask for.
fn label_values<'a>(key: &str, pool: &'a Pool, of_pods: impl Iterator<Item = &'a Requirement>) -> Vec<String> {
    let rules = || pool.requirements.iter().filter(|each| each.key == key);
    let mut values: Vec<String> = match rules().find(|each| each.operator == "In") {
        Some(listed) => listed.values.clone(),
        None => {
            let asked = of_pods.filter(|each| each.key == key && each.operator == "In").flat_map(|each| &each.values);
            let bounds = rules().flat_map(|each| &each.values).filter_map(|value| value.parse::<i64>().ok());
            let near = bounds.flat_map(|bound| [bound.saturating_sub(1), bound, bound.saturating_add(1)]);
            asked.cloned().chain(near.map(|value| value.to_string())).chain([pool.name.clone()]).collect()
        }
    };
    let mut seen = BTreeSet::new();
    values.retain(|value| rules().all(|each| each.admits(Some(value))) && seen.insert(value.clone()));
    values
}

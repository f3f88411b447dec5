//! Asks the policy about clusters and bindings, and checks what it answers.

use std::collections::BTreeMap;

use bayplan_contract::words::effect::NO_EXECUTE;
use bayplan_contract::{Context, Exposure, MemberCluster, Taint, TaintEdit, Timestamp, Toleration, Verdict};
use bayplan_pass::{Decider, Managed, WrongLength};

use super::failover::{Eviction, Failover, LeftAlone, TaintChange};
use super::objects::{Binding, Federation, Kind, Terms};
use super::placement::{Candidate, Placement};

impl Federation {
    /// What `bayplan run` would do now; none if there is no cluster and no binding.
    pub(crate) fn plan<D: Decider>(&self, policy: &D, context: &Context) -> Result<Option<Failover>, D::Error> {
        let is_empty = self.clusters.is_empty() && self.bindings.is_empty();
        if is_empty { Ok(None) } else { self.decide(policy, context, None).map(Some) }
    }

    /// `hold` is a reason from outside to start no failover.
    pub(super) fn decide<D: Decider>(
        &self,
        policy: &D,
        context: &Context,
        hold: Option<String>,
    ) -> Result<Failover, D::Error> {
        let mut failover = Failover { held_back: hold.or_else(|| self.widespread_failure()), ..Failover::default() };
        let managed = Managed::new(self.clusters.keys(), self.bindings.keys());
        let clusters: Vec<MemberCluster> = self.clusters.values().map(|member| member.cluster.clone()).collect();
        let answers = WrongLength::check("taint-clusters", clusters.len(), policy.taint_clusters(context, &clusters)?)?;

        let mut evicting = BTreeMap::new();
        for (cluster, answer) in clusters.iter().zip(answers) {
            failover.wake_by(answer.wake_at, context.now);
            if let Err(reason) = managed.check_taints(&cluster.name, &cluster.taints, &answer.taints) {
                failover.left_alone.push(LeftAlone { kind: Kind::Cluster, name: cluster.name.clone(), reason });
                continue;
            }
            let mut wanted = answer.taints;
            if failover.held_back.is_some() {
                wanted.retain(|taint| taint.effect != NO_EXECUTE || has(&cluster.taints, taint));
            }
            let change = TaintChange::between(cluster, &wanted, context.now);
            if change.result.iter().any(|taint| taint.effect == NO_EXECUTE) {
                evicting.insert(cluster.name.as_str(), change.result.clone());
            }
            failover.taint_changes.extend(change.unless_empty());
        }
        if failover.held_back.is_none() {
            self.judge_bindings(policy, context, &managed, &evicting, &mut failover)?;
        }
        Ok(failover)
    }

    /// When most clusters fail together, the likelier fault is Karmada's own network, and moving would only do harm.
    pub(super) fn widespread_failure(&self) -> Option<String> {
        let (all, ready) = (self.clusters.len(), self.clusters.values().filter(|member| member.is_ready()).count());
        let unhealthy = all - ready;
        (unhealthy > ready && unhealthy > 1).then(|| format!("{unhealthy} of {all} member clusters are not Ready"))
    }

    /// `evicting` has the taints of each cluster that has a NoExecute taint.
    fn judge_bindings<D: Decider>(
        &self,
        policy: &D,
        context: &Context,
        managed: &Managed,
        evicting: &BTreeMap<&str, Vec<Taint>>,
        failover: &mut Failover,
    ) -> Result<(), D::Error> {
        // Thousands of bindings share a few placements, so each is asked about once.
        let mut exposed = BTreeMap::<(&str, &[Toleration]), Vec<(&str, &Binding, &Placement)>>::new();
        for (key, binding) in &self.bindings {
            for cluster in binding.clusters.iter().filter(|cluster| evicting.contains_key(cluster.as_str())) {
                let allowed = managed.check_eviction(key, cluster);
                match allowed.and_then(|()| binding.terms.as_ref().map_err(String::clone)) {
                    Ok(Terms { tolerations, placement }) => {
                        exposed.entry((cluster, tolerations)).or_default().push((key, binding, placement));
                    }
                    Err(reason) => {
                        failover.left_alone.push(LeftAlone { kind: binding.kind, name: key.clone(), reason });
                        break;
                    }
                }
            }
        }
        let exposure = |(cluster, tolerations): &(&str, &[Toleration])| Exposure {
            taints: evicting[cluster].clone(),
            tolerations: tolerations.to_vec(),
        };
        let exposures: Vec<Exposure> = exposed.keys().map(exposure).collect();
        let verdicts = WrongLength::check("judge", exposures.len(), policy.judge(context, &exposures)?)?;

        let candidates = self.candidates(&failover.taint_changes);
        let mut stranded = BTreeMap::new();
        for (((cluster, _), bindings), verdict) in exposed.into_iter().zip(verdicts) {
            let deadline = match verdict {
                Verdict::Forever => continue,
                Verdict::Until(time) if time > context.now => Some(time),
                Verdict::Until(_) | Verdict::EvictNow => None,
            };
            failover.wake_by(deadline, context.now);
            let list = if deadline.is_some() { &mut failover.upcoming_evictions } else { &mut failover.evictions };
            for (key, binding, placement) in bindings {
                match placement.check_way_out(binding, cluster, &candidates) {
                    Ok(()) => list.push(Eviction::new(binding.kind, key, cluster, deadline)),
                    Err(why) => drop(
                        stranded
                            .insert(key, LeftAlone { kind: binding.kind, name: key.into(), reason: why.to_string() }),
                    ),
                }
            }
        }
        failover.left_alone.extend(stranded.into_values());
        for list in [&mut failover.evictions, &mut failover.upcoming_evictions] {
            list.sort_by(|a, b| (a.at, &a.binding, &a.cluster).cmp(&(b.at, &b.binding, &b.cluster)));
        }
        Ok(())
    }

    fn candidates(&self, changes: &[TaintChange]) -> Vec<Candidate<'_>> {
        let candidates = self.clusters.values().map(|member| {
            let change = changes.iter().find(|change| change.cluster == member.cluster.name);
            Candidate { member, taints: change.map_or(&member.cluster.taints, |change| &change.result).clone() }
        });
        candidates.collect()
    }
}

impl Failover {
    fn wake_by(&mut self, time: Option<Timestamp>, now: Timestamp) {
        self.wake_at = self.wake_at.into_iter().chain(time.filter(|&time| time > now)).min();
    }
}

impl TaintChange {
    /// A taint that stays keeps its time and a new one starts now, so a policy cannot backdate either.
    fn between(cluster: &MemberCluster, wanted: &[Taint], now: Timestamp) -> Self {
        let (mut result, remove): (Vec<_>, Vec<_>) =
            cluster.taints.iter().cloned().partition(|taint| has(wanted, taint));
        let new = wanted.iter().filter(|taint| !has(&cluster.taints, taint));
        let add: Vec<_> = new.map(|taint| Taint { added_at: Some(now), ..taint.clone() }).collect();
        result.extend(add.iter().cloned());
        Self { cluster: cluster.name.clone(), add, remove, result }
    }

    fn unless_empty(self) -> Option<Self> {
        (!self.add.is_empty() || !self.remove.is_empty()).then_some(self)
    }

    /// The same change, made to a cluster whose taints somebody else has edited since.
    /// None if nothing is left to do, or if the policy's answer is not one that it may give.
    pub(super) fn redo<D: Decider>(
        &self,
        policy: &D,
        context: &Context,
        cluster: &MemberCluster,
    ) -> Result<Option<Self>, D::Error> {
        let edit = TaintEdit { current: cluster.taints.clone(), add: self.add.clone(), remove: self.remove.clone() };
        let wanted = WrongLength::check("edit-taints", 1, policy.edit_taints(context, &[edit])?)?.concat();
        let allowed = Managed::new([&self.cluster], [""; 0]).check_taints(&cluster.name, &cluster.taints, &wanted);
        let redone = Self::between(cluster, &wanted, context.now);
        let adds_no_more = redone.add.iter().all(|taint| has(&self.add, taint));
        Ok(redone.unless_empty().filter(|_| allowed.is_ok() && adds_no_more))
    }
}

/// Whether `taints` has this one, whenever it was added.
fn has(taints: &[Taint], like: &Taint) -> bool {
    taints.iter().any(|taint| (&taint.key, &taint.value, &taint.effect) == (&like.key, &like.value, &like.effect))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::{Limits, Sandbox};

    fn taint(key: &str, added_at: Timestamp) -> Taint {
        Taint { key: key.into(), effect: NO_EXECUTE.into(), added_at: Some(added_at), ..Taint::default() }
    }

    fn cluster(taints: &[Taint]) -> MemberCluster {
        MemberCluster { name: "east".into(), taints: taints.to_vec(), ..MemberCluster::default() }
    }

    #[test]
    fn a_policy_cannot_backdate_a_taint() {
        let change = TaintChange::between(&cluster(&[taint("old", 50)]), &[taint("old", 1), taint("new", 1)], 100);
        assert_eq!(change.result, [taint("old", 50), taint("new", 100)]);
    }

    #[test]
    fn a_change_is_made_again_on_top_of_somebody_elses() {
        let policy = Sandbox::new(Limits::default()).unwrap().builtin().unwrap();
        let context = Context { now: 100, settings: "{}".into(), ..Context::default() };
        let (ours, theirs) = (taint("cluster.karmada.io/unreachable", 100), taint("example.com/drained", 70));
        let change = TaintChange::between(&cluster(&[]), std::slice::from_ref(&ours), 100);

        let redone = change.redo(&policy, &context, &cluster(std::slice::from_ref(&theirs))).unwrap().unwrap();
        assert_eq!(redone.result, [theirs, ours]);
        assert!(change.redo(&policy, &context, &cluster(&redone.result)).unwrap().is_none());
    }
}

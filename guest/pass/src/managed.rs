//! The guard for Karmada: taint changes and evictions.

use std::collections::BTreeSet;

use bayplan_contract::Taint;
use bayplan_contract::words::effect;

/// The taints that stand for a member cluster's health, which are all that a policy may change.
const HEALTH_TAINTS: [&str; 2] = ["cluster.karmada.io/not-ready", "cluster.karmada.io/unreachable"];

/// The member clusters and bindings that the host was told to manage.
#[derive(Clone, Debug, Default)]
pub struct Managed {
    clusters: BTreeSet<String>,
    bindings: BTreeSet<String>,
}

impl Managed {
    /// Takes their names.
    pub fn new(
        clusters: impl IntoIterator<Item = impl Into<String>>,
        bindings: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            clusters: clusters.into_iter().map(Into::into).collect(),
            bindings: bindings.into_iter().map(Into::into).collect(),
        }
    }

    /// Allows a cluster's taints to go from `before` to `after`, or says why not.
    pub fn check_taints(&self, cluster: &str, before: &[Taint], after: &[Taint]) -> Result<(), String> {
        self.check_cluster(cluster)?;
        let is_health = |taint: &&Taint| HEALTH_TAINTS.contains(&taint.key.as_str());
        let others = |taints: &[Taint]| -> BTreeSet<String> {
            taints.iter().filter(|taint| !is_health(taint)).map(Taint::to_string).collect()
        };
        if let Some(taint) = others(before).symmetric_difference(&others(after)).next() {
            return Err(format!("the taint {taint} on cluster {cluster} is not one that a policy may change"));
        }
        let mut seen = BTreeSet::new();
        for taint in after.iter().filter(is_health) {
            if ![effect::NO_SCHEDULE, effect::PREFER_NO_SCHEDULE, effect::NO_EXECUTE].contains(&taint.effect.as_str()) {
                return Err(format!("the taint {taint} on cluster {cluster} has an unknown effect"));
            }
            if !seen.insert((&taint.key, &taint.effect)) {
                return Err(format!("the taint {taint} on cluster {cluster} is listed twice"));
            }
        }
        Ok(())
    }

    /// Allows a binding to be evicted from a cluster, or says why not.
    pub fn check_eviction(&self, binding: &str, cluster: &str) -> Result<(), String> {
        self.check_cluster(cluster)?;
        if self.bindings.contains(binding) { Ok(()) } else { Err(format!("binding {binding} is not managed")) }
    }

    fn check_cluster(&self, cluster: &str) -> Result<(), String> {
        if self.clusters.contains(cluster) { Ok(()) } else { Err(format!("cluster {cluster} is not managed")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taint(key: &str, effect: &str) -> Taint {
        Taint { key: key.into(), effect: effect.into(), ..Taint::default() }
    }

    #[test]
    fn only_the_health_taints_of_a_managed_cluster_may_change() {
        let managed = Managed::new(["east"], ["shop/web"]);
        let (down, drained) = (taint(HEALTH_TAINTS[1], "NoExecute"), taint("example.com/drained", "NoSchedule"));
        let before = [drained.clone()];
        assert_eq!(managed.check_taints("east", &before, &[drained.clone(), down.clone()]), Ok(()));
        for (cluster, after, cause) in [
            ("west", vec![drained.clone(), down.clone()], "not managed"),
            ("east", vec![down.clone()], "example.com/drained"),
            ("east", vec![drained.clone(), taint("example.com/new", "NoExecute")], "example.com/new"),
            ("east", vec![drained.clone(), down.clone(), down], "twice"),
            ("east", vec![drained, taint(HEALTH_TAINTS[0], "Explode")], "unknown effect"),
        ] {
            let reason = managed.check_taints(cluster, &before, &after).unwrap_err();
            assert!(reason.contains(cause), "{reason}");
        }
    }

    #[test]
    fn an_eviction_needs_a_managed_binding_and_a_managed_cluster() {
        let managed = Managed::new(["east"], ["shop/web"]);
        assert_eq!(managed.check_eviction("shop/web", "east"), Ok(()));
        assert_eq!(managed.check_eviction("shop/db", "east").unwrap_err(), "binding shop/db is not managed");
        assert_eq!(managed.check_eviction("shop/web", "west").unwrap_err(), "cluster west is not managed");
    }
}

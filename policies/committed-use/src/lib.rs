//! Ranks on-demand offerings by what they cost after committed-use discounts.

use std::collections::BTreeMap;

use bayplan_policy::contract::words::capacity::ON_DEMAND;
use bayplan_policy::{Call, Offer, Policy};
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
struct CommittedUse {
    /// Discounts do not add up: the largest that applies is used.
    discounts: Vec<Discount>,
}

#[derive(Serialize, Deserialize)]
struct Discount {
    /// It applies to nodes that have all these labels, such as an instance family and a zone.
    labels: BTreeMap<String, String>,
    percent: f64,
}

impl Policy for CommittedUse {
    fn validate(&self) -> Result<(), String> {
        match self.discounts.iter().position(|discount| !(0.0..100.0).contains(&discount.percent)) {
            Some(index) => Err(format!("discounts[{index}].percent must be at least 0 and below 100")),
            None => Ok(()),
        }
    }

    fn price(&self, _: &Call, offer: &Offer<'_>) -> Option<f64> {
        let applies = |discount: &&Discount| {
            offer.offering.capacity_type == ON_DEMAND
                && discount.labels.iter().all(|(key, value)| offer.get(key) == Some(value))
        };
        let percent = self.discounts.iter().filter(applies).map(|discount| discount.percent).fold(0.0, f64::max);
        Some(offer.offering.price? * (1.0 - percent / 100.0))
    }
}

bayplan_policy::export!(CommittedUse);

#[cfg(test)]
mod tests {
    use bayplan_policy::testing::{InstanceTypeBuilder, call, instance_type, launches, node, pod, removals, snapshot};

    use super::*;

    fn policy(percent: f64) -> CommittedUse {
        CommittedUse { discounts: vec![Discount { labels: [("family".into(), "m".into())].into(), percent }] }
    }

    fn machine(family: &str, capacity_type: &str, price: f64) -> InstanceTypeBuilder {
        instance_type(family, 2, 4).label("family", family).offering("a", capacity_type, price)
    }

    fn bought(policy: &CommittedUse, capacity_type: &str) -> String {
        let cluster =
            snapshot().instance_type(machine("c", capacity_type, 0.08)).instance_type(machine("m", capacity_type, 0.1));
        launches(&policy.plan(&call(), &cluster.pod(pod("web")).build()))[0].choice.instance_type.clone()
    }

    #[test]
    fn a_discount_wins_only_when_it_makes_the_family_cheaper() {
        assert_eq!(bought(&policy(30.0), ON_DEMAND), "m");
        assert_eq!(bought(&policy(10.0), ON_DEMAND), "c");
    }

    #[test]
    fn spot_gets_no_discount() {
        assert_eq!(bought(&policy(30.0), "spot"), "c");
    }

    #[test]
    fn a_discounted_node_is_not_traded_for_a_lower_list_price() {
        let (committed, other) = (machine("m", ON_DEMAND, 0.1), machine("c", ON_DEMAND, 0.08));
        let cluster = snapshot().node(node("n1", &committed)).pod(pod("web").cpu(1500).on("n1"));
        let cluster = cluster.instance_type(committed).instance_type(other).build();
        assert_eq!(removals(&policy(0.0).plan(&call(), &cluster)).len(), 1);
        assert_eq!(removals(&policy(30.0).plan(&call(), &cluster)).len(), 0);
    }

    #[test]
    fn nothing_is_free() {
        assert!(policy(100.0).validate().unwrap_err().starts_with("discounts[0].percent"));
    }
}

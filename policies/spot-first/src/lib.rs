//! Buys spot capacity where there is any, and on-demand capacity for critical pods.

use bayplan_policy::contract::words::capacity::SPOT;
use bayplan_policy::contract::{PodGroup, lookup};
use bayplan_policy::{Call, Offer, Policy};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SpotFirst {
    /// A pod with this label set to `true` is critical.
    critical_label: String,
    /// So is a pod of this priority or above.
    critical_priority: i32,
    /// Spot is bought until it costs this many times the on-demand price.
    spot_preference: f64,
}

impl Default for SpotFirst {
    fn default() -> Self {
        Self { critical_label: "critical".into(), critical_priority: 1_000_000, spot_preference: 1.5 }
    }
}

impl Policy for SpotFirst {
    fn validate(&self) -> Result<(), String> {
        if self.spot_preference >= 1.0 { Ok(()) } else { Err("spotPreference must be at least 1".into()) }
    }

    fn group_by(&self) -> Vec<String> {
        vec![self.critical_label.clone()]
    }

    fn admit(&self, _: &Call, pods: &PodGroup, offer: &Offer<'_>) -> Result<(), String> {
        let critical =
            pods.shape.priority >= self.critical_priority || lookup(&pods.labels, &self.critical_label) == Some("true");
        if critical && offer.offering.capacity_type == SPOT {
            Err("critical pods stay off spot".into())
        } else {
            Ok(())
        }
    }

    fn price(&self, _: &Call, offer: &Offer<'_>) -> Option<f64> {
        let price = offer.offering.price?;
        Some(if offer.offering.capacity_type == SPOT { price / self.spot_preference } else { price })
    }
}

bayplan_policy::export!(SpotFirst);

#[cfg(test)]
mod tests {
    use bayplan_policy::testing::{PodBuilder, call, instance_type, launches, pod, snapshot};

    use super::*;

    fn bought_for(pod: PodBuilder, spot_price: f64) -> String {
        let machine = instance_type("c2", 2, 4).offering("a", "on-demand", 0.1).offering("a", SPOT, spot_price);
        let decisions = SpotFirst::default().plan(&call(), &snapshot().instance_type(machine).pod(pod).build());
        launches(&decisions)[0].choice.capacity_type.clone()
    }

    #[test]
    fn spot_comes_first_until_it_is_much_dearer() {
        assert_eq!(bought_for(pod("web"), 0.12), SPOT);
        assert_eq!(bought_for(pod("web"), 0.16), "on-demand");
    }

    #[test]
    fn a_label_or_a_priority_keeps_a_pod_off_spot() {
        assert_eq!(bought_for(pod("db").label("critical", "true"), 0.01), "on-demand");
        assert_eq!(bought_for(pod("dns").priority(2_000_000_000), 0.01), "on-demand");
    }
}

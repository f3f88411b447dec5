//! Buys spot until it costs half as much again as on-demand, but never for pods that are labelled critical.

use bayplan_rule::{Call, Needs, Offer, Pods, Rule, Verdict};

#[derive(Default, serde::Serialize, serde::Deserialize)]
struct SpotFirst {
    preference: Option<f64>,
}

impl Rule for SpotFirst {
    fn needs(&self) -> Needs {
        Needs::default().pod_label("critical")
    }

    fn admit(&self, _: &Call, pods: &Pods, offer: &Offer) -> Verdict {
        let is_at_risk = offer.capacity_type == "spot" && pods.label("critical") == Some("true");
        if is_at_risk { Err("critical pods stay off spot".into()) } else { Ok(()) }
    }

    fn price(&self, _: &Call, offer: &Offer, price: f64) -> f64 {
        if offer.capacity_type == "spot" { price / self.preference.unwrap_or(1.5) } else { price }
    }
}

bayplan_rule::export!(SpotFirst);

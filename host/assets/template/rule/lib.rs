//! A Bayplan rule. The host's planner applies it, together with any others.

use bayplan_rule::{Call, Offer, Pods, Rule, Verdict};
use serde::{Deserialize, Serialize};

/// The fields are the rule's settings.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Avoid {
    avoid_types: Vec<String>,
}

impl Rule for Avoid {
    fn admit(&self, _call: &Call, _pods: &Pods, offer: &Offer) -> Verdict {
        if self.avoid_types.contains(&offer.instance_type) {
            return Err("the type is in avoidTypes".into());
        }
        Ok(())
    }
}

bayplan_rule::export!(Avoid);

#[test]
fn an_avoided_type_is_not_bought() {
    let rule = Avoid {
        avoid_types: vec!["small".into()],
    };
    let admits = |instance_type: &str| {
        let offer = Offer {
            instance_type: instance_type.into(),
            ..Offer::default()
        };
        rule.admit(&Call::default(), &Pods::default(), &offer).is_ok()
    };
    assert!(admits("large") && !admits("small"));
}

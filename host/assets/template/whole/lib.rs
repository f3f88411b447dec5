//! A Bayplan policy. Whatever it does not override behaves as the built-in policy does.

use bayplan_policy::contract::PodGroup;
use bayplan_policy::{Call, Offer, Policy};
use serde::{Deserialize, Serialize};

/// The fields are the policy's settings, which `--settings FILE` fills in.
#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rules {
    avoid_types: Vec<String>,
}

impl Policy for Rules {
    fn admit(&self, _call: &Call, _pods: &PodGroup, offer: &Offer<'_>) -> Result<(), String> {
        if self.avoid_types.contains(&offer.instance_type.name) {
            return Err("the type is in avoidTypes".into());
        }
        Ok(())
    }
}

bayplan_policy::export!(Rules);

#[cfg(test)]
mod tests {
    use bayplan_policy::testing::{call, instance_type, launches, pod, snapshot};

    use super::*;

    #[test]
    fn an_avoided_type_is_not_bought() {
        let cluster = snapshot()
            .instance_type(instance_type("small", 2, 4).offering("a", "on-demand", 0.1))
            .instance_type(instance_type("large", 4, 8).offering("a", "on-demand", 0.2))
            .pod(pod("web").cpu(500))
            .build();
        let rules = Rules {
            avoid_types: vec!["small".into()],
        };
        let decisions = rules.plan(&call(), &cluster);
        assert_eq!(launches(&decisions)[0].choice.instance_type, "large");
    }
}

//! The plan as a document: what `bayplan plan -o json` prints.

use std::collections::BTreeMap;

use bayplan_contract::{Choice, Commitments, Launch, Move, Node, PodNote};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use crate::{Outcome, PlanInput, PodReason};

/// The accepted decisions of one pass, by name. The same input and outcome give the same bytes.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Nodes to buy, in the order of the accepted moves.
    pub launches: Vec<PlannedLaunch>,
    /// Pods for existing nodes, by node name.
    pub placements: Vec<PlannedPlacement>,
    /// Waiting pods that get no node, by name.
    pub unplaced: Vec<PodReason>,
    /// Pods that ask for no capacity, by name.
    pub ignored: Vec<PodReason>,
    /// Nodes to give back, in the order of the accepted moves.
    pub removals: Vec<PlannedRemoval>,
    /// The policy's moves that the guard refused.
    pub refused: Vec<RefusedMove>,
    /// What the policy says of the pods and nodes that it was asked to explain.
    pub explanations: Vec<Explanation>,
    /// The room for pods that do not exist, by what asks for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub room: Vec<Room>,
    /// The sum of the launches' known prices.
    pub hourly_cost: f64,
    /// The policy that decided.
    pub policy: PolicyIdentity,
}

/// What a buffer, a request or a gang that is not all there yet gets.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Room {
    /// Such as `CapacityBuffer default/spare`.
    pub owner: String,
    /// For how many pods it asks.
    pub pods: u32,
    /// For how many of those there is room on nodes of the input.
    pub on_existing_nodes: u32,
    /// For how many there is on the launches.
    pub on_launches: u32,
}

/// One node to buy.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedLaunch {
    /// `POOL-N`, which no node of the input is called.
    pub name: String,
    /// Its pool.
    pub pool: String,
    /// Its instance type.
    pub instance_type: String,
    /// Its zone.
    pub zone: String,
    /// Its capacity type.
    pub capacity_type: String,
    /// What it adds to the bill an hour, if known: its price, less what a commitment covers.
    pub price: Option<f64>,
    /// The slice that it is a host of, or the gang that it is bought for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub group: Option<String>,
    /// The labels that the launch picked.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The pods that it is for, sorted.
    pub pods: Vec<String>,
    /// What to buy instead on a stock-out, best first.
    pub alternatives: Vec<Alternative>,
    /// Why, in the policy's words.
    pub reason: String,
    /// The index of its move among the accepted ones. Removals with the same index wait for it.
    #[serde(rename = "move")]
    pub move_index: usize,
}

/// Another offering that holds a launch's pods.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Alternative {
    /// Its instance type.
    pub instance_type: String,
    /// Its zone.
    pub zone: String,
    /// Its capacity type.
    pub capacity_type: String,
    /// Its price an hour, if known.
    pub price: Option<f64>,
}

/// The pods that go to one existing node.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PlannedPlacement {
    /// The node.
    pub node: String,
    /// The pods, sorted.
    pub pods: Vec<String>,
}

/// One node to give back.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannedRemoval {
    /// The node.
    pub node: String,
    /// `Empty`, `Underutilized`, `Drifted`, `Expired`, `Unhealthy` or `Released`.
    pub cause: String,
    /// Why, in the policy's words.
    pub reason: String,
    /// What it takes off the bill an hour, if known: its price, less what is paid for either way.
    pub price: Option<f64>,
    /// The index of its move among the accepted ones, which it shares with the removals and launches that go with it.
    #[serde(rename = "move")]
    pub move_index: usize,
}

/// A move that the guard refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct RefusedMove {
    /// The rule that it broke: a [`crate::RefusalKind`].
    pub kind: String,
    /// The cause.
    pub reason: String,
}

/// What the policy says of one pod or node.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Explanation {
    /// `pod` or `node`.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// The sentences.
    pub lines: Vec<String>,
}

/// Which policy decided.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct PolicyIdentity {
    /// `sha256:` and the hash of its bytes.
    pub digest: String,
}

impl Plan {
    /// Puts names and prices to an outcome of `plan_input`.
    pub fn new(plan_input: &PlanInput, outcome: &Outcome, digest: &str) -> Self {
        let mut plan = Self { policy: PolicyIdentity { digest: digest.to_owned() }, ..Self::default() };
        let mut resolver = Resolver::new(plan_input);
        let mut placed = BTreeMap::<&str, Vec<u32>>::new();
        for (move_index, step) in outcome.accepted.iter().enumerate() {
            for placement in step.placements.iter().filter(|placement| !placement.pods.is_empty()) {
                placed.entry(&placement.node).or_default().extend(&placement.pods);
            }
            plan.removals.extend(step.removals.iter().map(|removal| PlannedRemoval {
                node: removal.node.clone(),
                cause: removal.cause.clone(),
                reason: removal.reason.clone(),
                price: resolver.saving(&removal.node),
                move_index,
            }));
            plan.launches.extend(step.launches.iter().map(|launch| resolver.launch(move_index, step, launch)));
        }
        plan.placements = placed
            .iter()
            .map(|(node, ids)| PlannedPlacement { node: (*node).into(), pods: resolver.pods(ids) })
            .filter(|placement| !placement.pods.is_empty())
            .collect();

        plan.unplaced = resolver.notes(&outcome.unplaced).collect();
        plan.ignored = resolver.notes(&outcome.ignored).chain(plan_input.set_aside.iter().cloned()).collect();
        plan.unplaced.sort_unstable();
        plan.ignored.sort_unstable();
        let refused = outcome.refused.iter();
        plan.refused =
            refused.map(|each| RefusedMove { kind: each.kind.to_string(), reason: each.reason.clone() }).collect();
        plan.explanations = explanations(plan_input, outcome);
        plan.room = room(plan_input, outcome);
        plan.hourly_cost = total(plan.launches.iter().map(|launch| launch.price));
        plan
    }

    /// The sum of the removed nodes' known prices.
    pub fn removed_hourly_cost(&self) -> f64 {
        total(self.removals.iter().map(|removal| removal.price))
    }
}

/// Sums the known prices, rounded so that 0.1 and 0.2 make 0.3.
fn total(prices: impl Iterator<Item = Option<f64>>) -> f64 {
    (prices.flatten().fold(0.0, |sum, price| sum + price) * 1e9).round() / 1e9
}

fn room(plan_input: &PlanInput, outcome: &Outcome) -> Vec<Room> {
    let mut counts = BTreeMap::<&str, [u32; 3]>::new();
    if plan_input.snapshot.groups.iter().any(|group| group.stands_in_for().is_some()) {
        let placed = outcome.accepted.iter().flat_map(|step| &step.placements).flat_map(|it| &it.pods);
        let launched = outcome.accepted.iter().flat_map(|step| &step.launches).flat_map(|it| &it.pods);
        let all = (0..plan_input.snapshot.pods.len() as u32).map(|id| (0, id));
        for (column, id) in all.chain(placed.map(|id| (1, *id))).chain(launched.map(|id| (2, *id))) {
            plan_input.stands_in_for(id).into_iter().for_each(|owner| counts.entry(owner).or_default()[column] += 1);
        }
    }
    let room = |(owner, [pods, on_existing_nodes, on_launches]): (&str, [u32; 3])| Room {
        owner: owner.to_owned(),
        pods,
        on_existing_nodes,
        on_launches,
    };
    counts.into_iter().map(room).collect()
}

/// Only what was asked about: the policy's list is unchecked.
fn explanations(plan_input: &PlanInput, outcome: &Outcome) -> Vec<Explanation> {
    let explanation = |kind: &str, name: &str, lines: &[String]| Explanation {
        kind: kind.to_owned(),
        name: name.to_owned(),
        lines: lines.to_vec(),
    };
    let mut asked_pods: FxHashSet<_> = plan_input.snapshot.explain_pods.iter().collect();
    let mut asked_nodes: FxHashSet<_> = plan_input.snapshot.explain_nodes.iter().collect();
    let pods = outcome.decisions.pod_explanations.iter().filter(|(id, _)| asked_pods.remove(id));
    let nodes = outcome.decisions.node_explanations.iter().filter(|(name, _)| asked_nodes.remove(name));
    pods.map(|(id, lines)| explanation("pod", plan_input.pod_name(*id), lines))
        .chain(nodes.map(|(name, lines)| explanation("node", name, lines)))
        .collect()
}

/// Finds the names and prices that decisions leave out.
struct Resolver<'a> {
    plan_input: &'a PlanInput,
    nodes: FxHashMap<&'a str, &'a Node>,
    /// The price of each offering, and the commitment that covers it.
    offerings: FxHashMap<&'a Choice, (Option<f64>, Option<&'a str>)>,
    commitments: Commitments<'a>,
    serials: FxHashMap<&'a str, u64>,
}

impl<'a> Resolver<'a> {
    fn new(plan_input: &'a PlanInput) -> Self {
        let nodes = plan_input.snapshot.nodes.iter().map(|node| (node.name.as_str(), node)).collect();
        let commitments = Commitments::new(&plan_input.snapshot);
        Self { plan_input, nodes, commitments, offerings: FxHashMap::default(), serials: FxHashMap::default() }
    }

    fn saving(&mut self, node: &str) -> Option<f64> {
        let node = self.nodes.get(node)?;
        Some(self.commitments.charge(node.commitment(), -node.price?).abs())
    }

    fn launch(&mut self, move_index: usize, step: &Move, launch: &'a Launch) -> PlannedLaunch {
        let serial = self.serials.entry(&launch.pool).or_default();
        let name = loop {
            *serial += 1;
            let name = format!("{}-{serial}", launch.pool);
            if !self.nodes.contains_key(name.as_str()) {
                break name;
            }
        };
        let Alternative { instance_type, zone, capacity_type, price } = self.priced(&launch.choice);
        let price = price.map(|price| self.commitments.charge(self.offerings[&launch.choice].1, price));
        PlannedLaunch {
            name,
            pool: launch.pool.clone(),
            instance_type,
            zone,
            capacity_type,
            price,
            group: step.slice.as_deref().or(step.gang()).map(str::to_owned),
            labels: launch.labels.iter().cloned().collect(),
            pods: self.pods(&launch.pods),
            alternatives: launch.alternatives.iter().map(|choice| self.priced(choice)).collect(),
            reason: launch.reason.clone(),
            move_index,
        }
    }

    fn priced(&mut self, choice: &'a Choice) -> Alternative {
        let (price, _) = *self.offerings.entry(choice).or_insert_with(|| {
            let found = self.plan_input.snapshot.offering(choice);
            found.map_or((None, None), |(of, offering)| (offering.price, of.commitment(&offering.capacity_type)))
        });
        let Choice { instance_type, zone, capacity_type } = choice.clone();
        Alternative { instance_type, zone, capacity_type, price }
    }

    fn pods(&self, ids: &[u32]) -> Vec<String> {
        let mut names: Vec<_> = self.names(ids).collect();
        names.sort_unstable();
        names
    }

    fn notes(&self, notes: &[PodNote]) -> impl Iterator<Item = PodReason> {
        notes.iter().flat_map(|note| self.names(&note.pods).map(|pod| PodReason { pod, reason: note.reason.clone() }))
    }

    /// Of those pods that exist.
    fn names(&self, ids: &[u32]) -> impl Iterator<Item = String> {
        let real = ids.iter().filter(|&&id| self.plan_input.stands_in_for(id).is_none());
        real.map(|&id| self.plan_input.pod_name(id).to_owned())
    }
}

#[cfg(test)]
mod tests {
    use bayplan_contract::Decisions;
    use serde_json::json;

    use super::*;
    use crate::fixtures::*;
    use crate::guard;

    fn plan(plan_input: &PlanInput, decisions: Decisions) -> serde_json::Value {
        serde_json::to_value(Plan::new(plan_input, &guard(&plan_input.snapshot, decisions), "sha256:0")).unwrap()
    }

    #[test]
    fn an_empty_plan_has_every_key() {
        assert_eq!(
            plan(&PlanInput::default(), Decisions::default()).to_string(),
            json!({"launches": [], "placements": [], "unplaced": [], "ignored": [], "removals": [], "refused": [],
                   "explanations": [], "hourlyCost": 0.0, "policy": {"digest": "sha256:0"}})
            .to_string()
        );
    }

    #[test]
    fn a_plan_has_names_that_are_free_and_sums_the_prices_that_are_known() {
        let mut snapshot =
            cluster(&[("main-2", 4), ("old", 4)], &[[(1, Some(1))].as_slice(), &[(1, None); 5]].concat());
        snapshot.instance_types[0].offerings[1].price = None;
        snapshot.explain_pods = vec![1];
        let pod_names = ["a", "b", "c", "e", "d", "f"].map(|name| format!("shop/{name}")).to_vec();
        let set_aside = vec![PodReason { pod: "shop/gated".into(), reason: "has a gate".into() }];
        let plan_input = PlanInput { snapshot, pod_names, set_aside, ..PlanInput::default() };
        let unpriced = Launch { choice: choice("c2", "b"), ..launch("c2", &[2]) };
        let replace = Move { launches: vec![launch("c2", &[0]), unpriced], ..drain("old", &[("main-2", &[3])]) };
        let decisions = Decisions {
            moves: vec![buy("c4", &[1]), replace, place("main-2", &[4]), buy("c99", &[5])],
            pod_explanations: vec![(1, vec!["cheapest".into()]), (99, vec!["unasked".into()])],
            ..Decisions::default()
        };

        let plan = plan(&plan_input, decisions);
        let launches = plan["launches"].as_array().unwrap().iter();
        let launches: Vec<_> =
            launches.map(|launch| json!([launch["name"], launch["price"], launch["move"]])).collect();
        assert_eq!(json!(launches), json!([["main-1", 0.2, 0], ["main-3", 0.1, 1], ["main-4", null, 1]]));
        assert_eq!(plan["hourlyCost"], 0.3);
        assert_eq!(plan["placements"], json!([{"node": "main-2", "pods": ["shop/d", "shop/e"]}]));
        assert_eq!(plan["removals"][0]["move"], 1);
        assert_eq!(plan["refused"], json!([{"kind": "unknown", "reason": "there is no instance type \"c99\""}]));
        assert_eq!([&plan["unplaced"][0]["pod"], &plan["ignored"][0]["pod"]], ["shop/f", "shop/gated"]);
        assert_eq!(plan["explanations"], json!([{"kind": "pod", "name": "shop/b", "lines": ["cheapest"]}]));
    }
}

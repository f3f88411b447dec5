//! Puts the `bayplan:gateway/json` interface in front of a policy, which `make gateway` plugs in.

#![cfg(target_arch = "wasm32")]

mod admission;
mod input;
mod plugged;

use bayplan_contract::{Context, Exposure, Verdict};
use bayplan_objects::{Cluster, History, Kind, Object, Options};
use bayplan_pass::{Decider, Plan, PlanInput, WrongLength};
use serde_json::json;

use self::bindings::bayplan::gateway::identity;
use self::bindings::exports::bayplan::gateway::json::{Call, Guest};
use self::plugged::Plugged;

#[allow(missing_docs, unreachable_pub, reason = "generated")]
mod bindings {
    wit_bindgen::generate!({
        world: "front",
        with: { "bayplan:policy/types@1.0.0": bayplan_contract },
        generate_all,
    });
}

/// A call whose settings the policy has accepted.
struct ValidCall {
    context: Context,
    group_by: Vec<String>,
}

impl ValidCall {
    fn new(Call { now, settings }: Call) -> Result<Self, String> {
        let settings = if settings.trim().is_empty() { "{}".to_owned() } else { settings };
        let needs = Plugged.validate(&settings).map_err(|error| format!("settings: {error}"))?;
        Ok(Self { context: Context { now, settings, offline: true, extensions: Vec::new() }, group_by: needs.group_by })
    }

    fn plan_input(self, mut cluster: Cluster) -> Result<PlanInput, String> {
        cluster.prepare().map_err(|error| format!("objects: {error}"))?;
        let options = Options {
            now: self.context.now,
            group_by: self.group_by,
            adopt_karpenter_nodes: true,
            ..Options::default()
        };
        Ok(bayplan_pass::prepare(&Plugged, &cluster, self.context, &options, &History::default())?.plan_input)
    }
}

/// The answer to a batch of one.
fn only<T>(call: &'static str, answers: Vec<T>) -> Result<T, String> {
    Ok(WrongLength::check(call, 1, answers)?.remove(0))
}

struct Front;

impl Guest for Front {
    fn plan(call: Call, objects: String) -> Result<String, String> {
        let plan_input = ValidCall::new(call)?.plan_input(input::cluster(&objects, |_| true)?)?;
        let outcome = bayplan_pass::decide(&Plugged, &plan_input.context, &plan_input.snapshot)?;
        serde_json::to_string(&Plan::new(&plan_input, &outcome, &identity::digest())).map_err(|error| error.to_string())
    }

    fn classify(call: Call, pod: String) -> Result<String, String> {
        let pod = input::argument("pod", &pod, input::pod)?;
        let class = only("classify", Plugged.classify(&ValidCall::new(call)?.context, &[pod.state()])?)?;
        Ok(json!({ "setAside": class.set_aside, "facts": class.facts }).to_string())
    }

    fn significant_change(call: Call, before: String, after: String) -> Result<Option<String>, String> {
        let context = ValidCall::new(call)?.context;
        let read = |name, text| input::argument(name, text, |value| input::pod_or_node(value, Kind::Pod));
        match (read("before", &before)?, read("after", &after)?) {
            (Object::Pod(before), Object::Pod(after)) => {
                only("pod-changes", Plugged.pod_changes(&context, &[(before.state(), after.state())], false)?)
            }
            (Object::Node(before), Object::Node(after)) => {
                only("node-changes", Plugged.node_changes(&context, &[(before.state(), after.state())])?)
            }
            (before, after) => {
                Err(format!("after: expected two Pods or two Nodes, found {} and {}", before.kind(), after.kind()))
            }
        }
    }

    fn eviction_time(call: Call, pod: String, node: String) -> Result<Option<i64>, String> {
        let context = ValidCall::new(call)?.context;
        let (pod, node) = (input::argument("pod", &pod, input::pod)?, input::argument("node", &node, input::node)?);
        let exposure = Exposure { taints: node.taints.clone(), tolerations: pod.state().tolerations };
        Ok(match only("judge", Plugged.judge(&context, &[exposure])?)? {
            Verdict::Forever => None,
            Verdict::Until(time) => Some(time.max(context.now)),
            Verdict::EvictNow => Some(context.now),
        })
    }

    fn admit(call: Call, review: String, objects: String) -> Result<String, String> {
        let request = input::argument("review", &review, admission::request)?;
        admission::answer(call, &request, &objects).map(|answer| answer.to_string())
    }
}

bindings::export!(Front with_types_in bindings);

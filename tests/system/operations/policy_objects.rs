//! Policy objects: a swap by `kubectl apply`, a private registry, shadows.

use serde_json::{Value, json};

use super::{cluster, run, settles_at, stays_at, wait_until_serving};
use crate::control_plane::{ControlPlane, wait_for, wait_until};
use crate::support::guests::Guest;
use crate::support::registry::Registry;

pub(super) fn policy(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "bayplan.dev/v1alpha1", "kind": "Policy", "metadata": {"name": name}, "spec": spec})
}

/// Waits until the status is about the present spec and gives `reason`, and returns it.
#[track_caller]
pub(super) fn judged(cluster: &ControlPlane, name: &str, reason: &str) -> Value {
    wait_for(&format!("Policy {name} is {reason}"), || {
        let mut policy = cluster.get("policies", name)?;
        let current = policy["status"]["observedGeneration"] == policy["metadata"]["generation"];
        (current && policy["status"]["conditions"][0]["reason"] == reason).then(|| policy["status"].take())
    })
}

#[test]
fn a_policy_object_is_pulled_validated_shadowed_and_reported_on() {
    let (builtin, freeze) = (Guest::builtin(), Guest::deciding(&Default::default()));
    let cluster = cluster();
    let registry = Registry::start_private();
    let source = registry.push(&freeze, "team/freeze:v1");
    cluster.set_chart_value("policy.pullSecrets={registry}");
    let mut running = run(&cluster, &["--no-leader-election"]);
    running.wait_until_ready();

    for (spec, complaint) in [(json!({"mode": "passive"}), "mode"), (json!({"pullSecret": "registry"}), "oci://")] {
        assert!(cluster.try_apply(&policy("bad", spec).to_string()).unwrap_err().contains(complaint));
    }

    cluster.apply_objects([policy("main", json!({"source": source}))]);
    assert_eq!(judged(&cluster, "main", "FetchFailed")["digest"], builtin.digest());
    let secret = json!({
        "metadata": {"name": "registry", "namespace": "bayplan"},
        "type": "kubernetes.io/dockerconfigjson",
        "stringData": {".dockerconfigjson": registry.docker_config()},
    });
    cluster.create("secrets", &secret);
    cluster.apply_objects([policy("main", json!({"source": source, "pullSecret": "registry"}))]);
    cluster.kubectl(&["wait", "policy/main", "--for=condition=Ready", "--timeout=240s"]);
    assert_eq!(judged(&cluster, "main", "Serving")["digest"], freeze.digest());

    // The shadow would buy what the freeze does not.
    cluster.apply_objects([policy("next", json!({"mode": "shadow"}))]);
    judged(&cluster, "next", "Shadowing");
    cluster.scale("web", 2);
    let difference = wait_for("the shadow differs on both pods", || {
        let difference = judged(&cluster, "next", "Shadowing")["shadow"]["lastDifference"].take();
        (difference["shadowHourlyCost"] == 0.2).then_some(difference)
    });
    assert_eq!(difference["activeHourlyCost"].as_f64(), Some(0.0));
    assert!(difference["onlyShadow"][0].as_str().unwrap().starts_with("launch c2 (on-demand"), "{difference}");
    assert_eq!(running.metric("bayplan_shadow_hourly_cost_difference{policy=\"next\"}"), 0.2);
    stays_at(&cluster, 0);

    // With two active the freeze stays, even for a new process that cannot reach the registry.
    cluster.patch("policies", "next", &json!({"spec": {"mode": "active"}}));
    for name in ["main", "next"] {
        assert_eq!(judged(&cluster, name, "MultipleActive")["digest"], freeze.digest());
    }
    drop((registry, running));
    let running = run(&cluster, &["--no-leader-election"]);
    wait_until_serving(&running, &freeze.digest());
    stays_at(&cluster, 0);

    cluster.patch("policies", "next", &json!({"spec": {"settings": {"planner": {"effort": 1000}}}}));
    cluster.delete("policies", "main");
    let refused = judged(&cluster, "next", "Refused");
    assert!(refused["lastError"].as_str().unwrap().contains("planner.effort"), "{refused}");
    assert_eq!(refused["digest"], freeze.digest());

    // A shadow that loops does not hold the active policy up.
    let looping = Guest::looping().write(cluster.path(""), "looping.wasm");
    cluster.apply_objects([policy("stuck", json!({"mode": "shadow", "source": looping}))]);
    cluster.patch("policies", "next", &json!({"spec": {"settings": {"planner": {"effort": 1}}}}));
    assert_eq!(judged(&cluster, "next", "Serving")["digest"], builtin.digest());
    settles_at(&cluster, 2);
    assert!(cluster.kubectl(&["get", "policies", "next"]).contains("Serving"));
    wait_until("the deleted Policy's copy is all that the last good store holds", || {
        let maps = cluster.list("configmaps");
        maps.iter().filter(|map| !map["metadata"]["labels"]["bayplan.dev/policy"].is_null()).count() == 1
    });
}

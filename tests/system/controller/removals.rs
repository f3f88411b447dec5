//! Nodes are given back, without harm to the pods on them.

use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::control_plane::has_condition;

pub(super) fn budget(app: &str, min_available: u32) -> Value {
    json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "default"},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"app": app}}},
    })
}

pub(super) fn ready_pods(cluster: &ControlPlane, app: &str) -> usize {
    let pods = cluster.running_pods();
    pods.iter().filter(|pod| pod["metadata"]["labels"]["app"] == app && has_condition(pod, "Ready")).count()
}

#[test]
fn a_fleet_that_shrinks_by_60_percent_settles_near_a_fresh_plan_within_its_budgets() {
    let cluster = ControlPlane::start();
    let fleet = |share: u32| {
        let sizes = [("web", 25, "700m"), ("api", 15, "1300m"), ("db", 10, "2500m"), ("cache", 10, "300m")];
        sizes.map(|(name, replicas, cpu)| build::deployment(name, replicas * share / 100, cpu, "1Gi")).to_vec()
    };
    // Larger types are cheaper for their size, so each node holds a mix and none simply empties.
    let sizes = [(2, 0.12), (4, 0.22), (8, 0.42), (16, 0.8)];
    let mut offered = sizes.map(|(cpu, price)| build::instance_type(&format!("c{cpu}"), cpu, cpu * 4, price)).to_vec();
    let mut pool = lasting_pool("default");
    cluster.apply_objects([offered.clone(), vec![pool.clone()], fleet(100)].concat());
    wait_until_unschedulable(&cluster, 60);
    let controller = run(&cluster, &["--pass-period", "1s"]);
    wait_until_settled(&cluster, 60);

    cluster.apply_objects([fleet(40), vec![budget("web", 9), budget("db", 3)]].concat());
    wait_until_settled(&cluster, 24);
    pool["spec"]["disruption"] = json!({"consolidateAfter": "0s", "budgets": [{"nodes": "2"}]});
    offered.push(pool.clone());
    let fresh = planned_cost(&cluster, &[offered, fleet(40)].concat());
    assert!(cost(&cluster) > 1.5 * fresh, "there is nothing to consolidate");

    cluster.apply_objects([pool]);
    wait_until_at_rest(&cluster, &controller);
    eprintln!("the fleet costs {:.3} times a fresh plan", cost(&cluster) / fresh);
    assert!(cost(&cluster) <= 1.10 * fresh);
}

/// Whether a back-off or a spared node keeps the controller still for now, which could pass for rest.
fn is_holding_back(cluster: &ControlPlane, controller: &Running) -> bool {
    let log = controller.log();
    let backoffs = log.lines().filter(|line| line.contains("a moved pod needs an unplanned launch; backing off"));
    let backoff_ends = backoffs.map(|line| {
        let logged_at: Timestamp = line.split(' ').next().unwrap().parse().unwrap();
        let seconds = line.split(' ').find_map(|field| field.strip_prefix("seconds=")).unwrap();
        logged_at + SignedDuration::from_secs(seconds.parse().unwrap())
    });
    let launches = cluster.list("launches");
    let spared = launches.iter().filter_map(|launch| launch["status"]["sparedUntil"].as_str());
    backoff_ends.chain(spared.map(|until| until.parse().unwrap())).any(|until| Timestamp::now() < until)
}

/// Watches the budgets until several passes, which on a busy machine take their time, were free to move
/// something and did not.
fn wait_until_at_rest(cluster: &ControlPlane, controller: &Running) {
    const QUIET_PASSES: f64 = 6.0;
    let passes = || controller.metric("bayplan_plan_duration_seconds_count");
    let (mut quiet_since, mut moves) = (passes(), 0.0);
    wait_until("the fleet is at rest", || {
        assert!(ready_pods(cluster, "web") >= 9 && ready_pods(cluster, "db") >= 3, "a pod budget is broken");
        assert!(launches_in(cluster, "Draining").len() <= 2, "the node budget is broken");
        let passed = passes();
        let counted = controller.metric("bayplan_removals") + controller.metric("bayplan_launches");
        let is_still = counted == moves && is_settled(cluster) && cluster.running_pods().len() == 24;
        if !is_still || is_holding_back(cluster, controller) {
            (quiet_since, moves) = (passes(), counted);
        }
        passed >= quiet_since + QUIET_PASSES
    });
}

/// Skips the ten minutes for which a node is left alone after a failed drain, so that another can be tried.
fn stop_sparing(cluster: &ControlPlane, launch: &str) {
    cluster.patch_status("launches", launch, &json!({"status": {"sparedUntil": null}}));
}

/// A ReplicaSet of six pods on a dear node, whose budget lets one go at a time.
struct Drainable<'a> {
    cluster: &'a ControlPlane,
    launch: String,
}

impl Drainable<'_> {
    /// Sets whether new pods fail to become Ready, which stalls a drain after one eviction.
    fn stall(&self, stall: bool) {
        let annotations = json!({"annotations": {UNREADY: stall.then_some("true")}});
        self.cluster.patch("replicasets", "web", &json!({"spec": {"template": {"metadata": annotations}}}));
    }

    /// Makes the pods that are there Ready.
    fn heal(&self) {
        for pod in self.cluster.list("pods") {
            self.cluster.patch("pods", &name(&pod), &json!({"metadata": {"annotations": {UNREADY: null}}}));
        }
    }

    fn pods(&self) -> Vec<Value> {
        self.cluster.running_pods().into_iter().filter(|pod| pod["spec"]["nodeName"] == self.launch).collect()
    }

    #[track_caller]
    fn wait_until_stalled(&self, left: usize) {
        wait_until(&format!("the drain stalls with {left} pods left"), || {
            self.pods().len() == left && self.cluster.running_pods().len() == 6
        });
        assert!(has_taint(&self.cluster.get("nodes", &self.launch).unwrap(), LEAVING));
    }

    /// Returns the reason that the Launch gives.
    #[track_caller]
    fn wait_until_undone(&self) -> String {
        wait_for("the drain is undone", || {
            let launch = self.cluster.get("launches", &self.launch).unwrap();
            let untainted = !has_taint(&self.cluster.get("nodes", &self.launch).unwrap(), LEAVING);
            (launch["status"]["phase"] == "Ready" && untainted).then(|| text(&launch["status"]["message"]))
        })
    }
}

#[test]
fn a_drain_is_undone_when_it_cannot_finish_and_resumed_after_a_crash() {
    let cluster = ControlPlane::start();
    let mut web = build::deployment("web", 6, "500m", "1Gi");
    web["kind"] = "ReplicaSet".into();
    let mut pool = build::pool("default");
    pool["spec"]["disruption"] = json!({"budgets": [{"nodes": "100%"}]});
    cluster.apply_objects([build::instance_type("c16", 16, 64, 0.92), pool, web, budget("web", 5)]);
    wait_until_unschedulable(&cluster, 6);
    let mut controller = run(&cluster, &[]);
    wait_until_settled(&cluster, 6);
    let dear = Drainable { cluster: &cluster, launch: name(&cluster.list("launches")[0]) };

    dear.stall(true);
    cluster.apply_objects([build::instance_type("c4", 4, 16, 0.21)]);
    dear.wait_until_stalled(5);
    assert!(wait_for_event(&cluster, "web-", "Evicted").contains(&dear.launch));
    let is_out_of_service = || {
        let node = cluster.get("nodes", &dear.launch).unwrap();
        node["metadata"]["labels"]["node.kubernetes.io/exclude-from-external-load-balancers"].is_string()
    };
    assert!(is_out_of_service());
    let protect = |value: Value| json!({"metadata": {"annotations": {"karpenter.sh/do-not-disrupt": value}}});
    // Otherwise the moved pod may be sent back whenever the drain is undone.
    let replacement = names(&cluster, "nodes").into_iter().find(|node| *node != dear.launch).unwrap();
    cluster.patch("nodes", &replacement, &protect("true".into()));
    controller.kill();
    controller = run(&cluster, &["--drain-timeout", "5s"]);
    assert!(dear.wait_until_undone().contains("did not finish in time"));
    assert!(wait_for_event(&cluster, &dear.launch, "DrainUndone").contains("did not finish in time"));
    assert_eq!((dear.pods().len(), ready_pods(&cluster, "web")), (5, 5));
    wait_until("load balancers may use it again", || !is_out_of_service());

    controller.kill();
    dear.heal();
    stop_sparing(&cluster, &dear.launch);
    controller = run(&cluster, &[]);
    dear.wait_until_stalled(4);
    let namespace = ["--state-namespace", crate::control_plane::account::NAMESPACE];
    succeed(cluster.bayplan().arg("pause").args(namespace), "");
    assert!(dear.wait_until_undone().contains("paused"));
    dear.heal();
    succeed(cluster.bayplan().arg("resume").args(namespace), "");

    dear.wait_until_stalled(3);
    let protected = name(&dear.pods()[0]);
    cluster.patch("pods", &protected, &protect("true".into()));
    assert!(dear.wait_until_undone().contains("do-not-disrupt"));
    stop_sparing(&cluster, &dear.launch);
    dear.heal();
    cluster.patch("pods", &protected, &protect(Value::Null));

    dear.wait_until_stalled(2);
    controller.kill();
    dear.stall(false);
    dear.heal();
    let _controller = run(&cluster, &[]);
    wait_until("the dear node has gone", || {
        assert!(ready_pods(&cluster, "web") >= 5, "the budget is broken");
        cluster.get("launches", &dear.launch).is_none()
    });
    wait_until_settled(&cluster, 6);
    assert_eq!(cost(&cluster), 0.21);
}

#[test]
fn a_drifted_node_goes_past_a_budget_at_the_end_of_its_pools_grace_period() {
    let cluster = ControlPlane::start();
    let mut pool = lasting_pool("default");
    pool["spec"]["template"]["spec"]["terminationGracePeriod"] = "8s".into();
    let mut web = build::deployment("web", 1, "1", "1Gi");
    web["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 2.into();
    cluster.apply_objects([build::instance_type("c2", 2, 8, 0.1), pool, web, budget("web", 1)]);
    let _controller = run(&cluster, &[]);
    wait_until_settled(&cluster, 1);
    let (old, pod) = (name(&cluster.list("launches")[0]), name(&cluster.running_pods()[0]));

    let revised = json!({"spec": {"template": {"metadata": {"labels": {"example.com/revision": "2"}}}}});
    cluster.patch("pools", "default", &revised);
    assert!(wait_for_event(&cluster, &pod, "Evicted").contains(&old));
    wait_until("the old node has gone", || cluster.get("launches", &old).is_none());
    wait_until_settled(&cluster, 1);
    assert_eq!(cluster.list("launches").len(), 1);
}

//! How closely a large plan comes true under the real scheduler. `make bench` runs this.

#[allow(dead_code, reason = "the benchmarks use the rest")]
#[path = "../../bench/workloads.rs"]
mod workloads;

use std::time::{Duration, Instant};

use super::*;

const PODS: usize = 2000;

/// The objects of the file that `BAYPLAN_INPUT` names, or else of the `services` workload.
fn input(cluster: &ControlPlane) -> Vec<Value> {
    let path = std::env::var_os("BAYPLAN_INPUT").map(Into::into).unwrap_or_else(|| {
        let path = cluster.path("services.json");
        workloads::write_waiting(&path, &workloads::services(&mut fastrand::Rng::with_seed(1), PODS)).unwrap();
        path
    });
    let mut list: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    serde_json::from_value(list["items"].take()).unwrap()
}

#[test]
#[ignore = "takes minutes; `make bench` runs it"]
fn the_fleet_for_2000_pods_of_services_costs_at_most_5_percent_more_than_the_plan() {
    let cluster = ControlPlane::start();
    let mut objects = input(&cluster);
    for object in &mut objects {
        object["metadata"].as_object_mut().unwrap().remove("uid");
        if object["kind"] == "Pool" {
            object["spec"]["disruption"] = json!({"consolidateAfter": "Never"});
        }
        cluster.create(&format!("{}s", text(&object["kind"]).to_lowercase()), object);
    }
    let pods = objects.iter().filter(|object| object["kind"] == "Pod").count();
    let planned = planned_cost(&cluster, &objects);
    wait_until_unschedulable(&cluster, pods);

    let (started, _controller) = (Instant::now(), run(&cluster, &[]));
    // Listing thousands of pods is dear, so this polls slowly, and for longer than other tests.
    let running = || cluster.running_pods().iter().filter(|pod| pod["metadata"]["ownerReferences"].is_null()).count();
    while !(is_settled(&cluster) && running() == pods) {
        assert!(started.elapsed() < Duration::from_secs(900), "only {} pods run", running());
        std::thread::sleep(Duration::from_secs(10));
    }
    let (fleet, nodes) = (cost(&cluster), cluster.list("nodes").len());
    println!("{pods} pods run on {nodes} nodes for {fleet:.2} an hour: {:.3} times the plan", fleet / planned);
    assert!(fleet <= 1.05 * planned, "the plan costs {planned:.2}");
}

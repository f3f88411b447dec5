//! What both sides are given: Deployments that grow in four waves, halve, and are all restarted.

use std::collections::HashMap;
use std::path::Path;

use bayplan::contract::keys::CPU;
use bayplan::contract::{InstanceType, amount};
use serde_json::{Value, json};

use super::workloads::{self, App};
use crate::control_plane::build;

const PODS: usize = 400;
/// When every Deployment is scaled, in seconds, and to which share of its pods.
const SCALINGS: [(u32, f64); 5] = [(0, 0.25), (30, 0.5), (60, 0.75), (90, 1.0), (240, 0.5)];
const RESTART_SECONDS: u32 = 390;
pub(super) const END_SECONDS: u32 = 540;
pub(super) const BOOT: &str = "2s";

const GENERATIONS: [&str; 5] = ["5a", "6a", "6i", "7a", "7i"];
const MOST_MILLICORES: i64 = 64_000;

pub(super) struct Inputs {
    /// The Deployments have no replicas until the timeline gives them some.
    pub(super) manifests: Vec<Value>,
    pub(super) timeline: Value,
    /// An hour's, by instance type.
    pub(super) prices: HashMap<String, f64>,
}

impl Inputs {
    pub(super) fn draw(seed: u64) -> Self {
        let pods = workloads::services(&mut fastrand::Rng::with_seed(seed), PODS);
        let apps = App::all_of(&pods);
        let types: Vec<_> = workloads::catalog().into_iter().filter(is_offered).collect();

        let mut pool = build::pool("main");
        pool["spec"]["disruption"] = json!({"consolidateAfter": "10s", "budgets": [{"nodes": "10%"}]});
        let mut manifests: Vec<_> = types.iter().map(workloads::instance_type_object).collect();
        manifests.push(pool);
        manifests.extend(workloads::DAEMONS.map(workloads::daemon_set).map(critical));
        manifests.extend(apps.iter().map(|app| app.deployment(0.0)));

        let scalings = SCALINGS.iter().flat_map(|&(at, share)| apps.iter().map(move |app| app.scale_step(at, share)));
        let steps: Value = scalings.chain(apps.iter().map(|app| app.restart_step(RESTART_SECONDS))).collect();
        // As the simulated provider behaves.
        let timing = json!({"boot": BOOT, "devices": "0s", "podStart": "0s", "podStop": "0s", "teardown": "0s"});
        Self {
            manifests,
            timeline: workloads::timeline("calibration", json!({"timing": timing, "steps": steps})),
            prices: types.iter().filter_map(|each| Some((each.name.clone(), workloads::price(each)?))).collect(),
        }
    }

    pub(super) fn write(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        workloads::write_list(&folder.join("manifests.json"), self.manifests.iter()).unwrap();
        std::fs::write(folder.join("timeline.json"), format!("{:#}\n", self.timeline)).unwrap();
    }
}

fn is_offered(instance_type: &InstanceType) -> bool {
    let (family, size) = instance_type.name.split_once('.').unwrap();
    family.strip_prefix(['c', 'm', 'r']).is_some_and(|generation| GENERATIONS.contains(&generation))
        && !size.starts_with("metal")
        && amount(&instance_type.capacity, CPU) <= MOST_MILLICORES
}

/// Makes a DaemonSet one of the cluster's own, which an API server will take.
fn critical(mut daemon_set: Value) -> Value {
    daemon_set["metadata"] = json!({"name": daemon_set["metadata"]["name"], "namespace": "kube-system"});
    daemon_set["spec"]["template"]["spec"]["priorityClassName"] = "system-node-critical".into();
    daemon_set
}

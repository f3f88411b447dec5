//! What every side is given: Deployments that grow in four waves, halve, and are all restarted.

use std::path::Path;

use bayplan::contract::keys::CPU;
use bayplan::contract::{InstanceType, amount};
use serde_json::{Value, json};

use super::workloads::{self, App, GPU};
use crate::control_plane::build;

pub(super) const BOOT: &str = "2s";
const WAVES: u32 = 4;
const GENERATIONS: [&str; 5] = ["5a", "6a", "6i", "7a", "7i"];
const GPU_FAMILIES: [&str; 3] = ["g4dn", "g5", "g6"];

/// In seconds.
pub(super) struct Pacing {
    pub(super) wave_gap: u32,
    /// When growth, halving and the restart end.
    pub(super) ends: [u32; 3],
}

pub(super) struct Inputs {
    pub(super) types: Vec<InstanceType>,
    pub(super) pool: Value,
    /// The Deployments have no replicas until the timeline gives them some.
    pub(super) apps: Vec<Value>,
    pub(super) timeline: Value,
    /// When the Deployments are scaled, and how they are then.
    pub(super) stages: Vec<(u32, Vec<Value>)>,
    pub(super) ends: [u32; 3],
}

impl Inputs {
    /// `workload` is `services` or `gpu`. No type has more than `most_cpus`.
    pub(super) fn draw(workload: &str, seed: u64, most_cpus: i64, Pacing { wave_gap, ends }: Pacing) -> Self {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let pods = match workload {
            "services" => workloads::services(rng, 400),
            "gpu" => workloads::models(rng, 80),
            other => panic!("there is no workload {other}"),
        };
        let apps = App::all_of(&pods);
        let mut types = workloads::catalog();
        types.retain(|each| is_offered(each, workload == "gpu") && amount(&each.capacity, CPU) <= most_cpus * 1000);
        let mut pool = build::pool("main");
        pool["spec"]["disruption"] = json!({"consolidateAfter": "10s", "budgets": [{"nodes": "10%"}]});

        let waves = (0..WAVES).map(|wave| (wave * wave_gap, f64::from(wave + 1) / f64::from(WAVES)));
        let scalings = waves.chain([(ends[0], 0.5)]);
        let stages = scalings.clone().map(|(at, share)| (at, apps.iter().map(|app| app.deployment(share)).collect()));
        let scalings = scalings.flat_map(|(at, share)| apps.iter().map(move |app| app.scale_step(at, share)));
        let steps: Value = scalings.chain(apps.iter().map(|app| app.restart_step(ends[1]))).collect();
        // As the simulated provider behaves.
        let timing = json!({"boot": BOOT, "devices": "0s", "podStart": "0s", "podStop": "0s", "teardown": "0s"});
        let daemon_sets = workloads::DAEMONS.map(workloads::daemon_set).map(critical);
        Self {
            types,
            pool,
            apps: daemon_sets.into_iter().chain(apps.iter().map(|app| app.deployment(0.0))).collect(),
            timeline: workloads::timeline(workload, json!({"timing": timing, "steps": steps})),
            stages: stages.collect(),
            ends,
        }
    }

    /// All that Bayplan is given.
    pub(super) fn manifests(&self) -> impl Iterator<Item = Value> {
        self.types.iter().map(workloads::instance_type_object).chain([self.pool.clone()]).chain(self.apps.clone())
    }

    /// Writes what `bayplan simulate` reads.
    pub(super) fn write(&self, folder: &Path) {
        std::fs::create_dir_all(folder).unwrap();
        workloads::write_list(&folder.join("manifests.json"), self.manifests()).unwrap();
        std::fs::write(folder.join("timeline.json"), format!("{:#}\n", self.timeline)).unwrap();
    }
}

fn is_offered(instance_type: &InstanceType, with_gpus: bool) -> bool {
    let (family, size) = instance_type.name.split_once('.').unwrap();
    let is_general = family.strip_prefix(['c', 'm', 'r']).is_some_and(|generation| GENERATIONS.contains(&generation));
    !size.starts_with("metal")
        && if with_gpus {
            GPU_FAMILIES.contains(&family) && amount(&instance_type.capacity, GPU) > 0
        } else {
            is_general
        }
}

/// Makes a DaemonSet one of the cluster's own, which an API server will take.
fn critical(mut daemon_set: Value) -> Value {
    daemon_set["metadata"] = json!({"name": daemon_set["metadata"]["name"], "namespace": "kube-system"});
    daemon_set["spec"]["template"]["spec"]["priorityClassName"] = "system-node-critical".into();
    daemon_set
}

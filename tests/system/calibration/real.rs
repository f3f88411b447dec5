//! Plays a Timeline on a real control plane, under `bayplan run --provider simulated`.

use std::fs::File;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use bayplan_objects::parse_duration;
use serde_json::{Value, json};

use super::Figures;
use super::inputs::{BOOT, END_SECONDS, Inputs};
use super::meter::Meter;
use super::watch::Watch;
use crate::control_plane::{ControlPlane, Running, succeed};

/// Leaves the journal and the controller's log in `folder`.
pub(super) fn play(binary: &Path, inputs: &Inputs, folder: &Path) -> Figures {
    let cluster = ControlPlane::start_without_crds();
    cluster.apply_crds(&succeed(Command::new(binary).arg("crds"), ""));
    cluster.apply_objects(inputs.manifests.iter().cloned());
    let watch = Watch::start(&cluster.kubeconfig());
    let mut controller = start_controller(&cluster, binary, &folder.join("controller.log"));
    controller.wait_until_ready();

    let start = Instant::now();
    let mut meter = Meter::new(start, &inputs.prices, File::create(folder.join("journal.jsonl")).unwrap());
    for step in inputs.timeline["spec"]["steps"].as_array().unwrap() {
        let at = parse_duration(step["at"].as_str().unwrap()).unwrap();
        observe_until(start + Duration::from_millis(at.try_into().unwrap()), &watch, &mut meter);
        take_step(&cluster, step);
    }
    let end = start + Duration::from_secs(END_SECONDS.into());
    observe_until(end, &watch, &mut meter);

    // The figures of a controller that has died would mean nothing.
    controller.wait_until_ready();
    meter.finish(end)
}

fn start_controller(cluster: &ControlPlane, binary: &Path, log: &Path) -> Running {
    let flags = ["--provider", "simulated", "--no-leader-election", "--simulated-boot-delay", BOOT];
    cluster.run_with(&flags, |usual| {
        let mut chosen = Command::new(binary);
        chosen.args(usual.get_args()).envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
        chosen.env_remove("KUBERNETES_SERVICE_HOST").stderr(File::create(log).unwrap());
        *usual = chosen;
    })
}

fn observe_until(deadline: Instant, watch: &Watch, meter: &mut Meter<'_>) {
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        match watch.changes.recv_timeout(left) {
            Ok(change) => meter.observe(&change),
            Err(error) => assert_eq!(error, RecvTimeoutError::Timeout, "a watch broke, so the figures have a gap"),
        }
    }
}

fn take_step(cluster: &ControlPlane, step: &Value) {
    if let Some(workload) = step["scale"]["workload"].as_str() {
        cluster.patch("deployments", workload, &json!({"spec": {"replicas": step["scale"]["replicas"]}}));
    } else {
        let template = json!({"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": step["at"]}}});
        let workload = step["restart"]["workload"].as_str().unwrap();
        cluster.patch("deployments", workload, &json!({"spec": {"template": template}}));
    }
}

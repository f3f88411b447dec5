//! Plays a Timeline on a real control plane, under one controller.

use std::fs::File;
use std::future::ready;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use bayplan_objects::parse_duration;
use futures::StreamExt;
use serde_json::{Value, json};

use super::inputs::{BOOT, Inputs};
use super::karpenter;
use super::meter::{Meter, Phase};
use super::watch::{self, Change};
use crate::control_plane::{ControlPlane, Running, succeed};

const FIGURES: &str = "phases.json";

#[derive(Clone, Copy)]
pub(super) enum Side<'a> {
    /// This binary, with the simulated provider.
    Bayplan(&'a Path),
    /// With this consolidation policy.
    Karpenter(&'a str),
}

/// Leaves the inputs, the figures, the journal and the controller's log in `folder`.
pub(super) fn play(side: Side<'_>, inputs: &Inputs, folder: &Path) -> Vec<Phase> {
    std::fs::remove_dir_all(folder).ok();
    inputs.write(&folder.join("inputs"));
    let (cluster, log) = (ControlPlane::start_without_crds(), folder.join("controller.log"));
    // The figures of a controller that has died would mean nothing, so each is looked at again in the end.
    let phases = match side {
        Side::Bayplan(binary) => {
            cluster.apply_crds(&succeed(Command::new(binary).arg("crds"), ""));
            cluster.apply_objects(inputs.manifests());
            let mut controller = start_controller(&cluster, binary, &log);
            controller.wait_until_ready();
            let phases = measure(&cluster, inputs, folder);
            controller.wait_until_ready();
            phases
        }
        Side::Karpenter(consolidation) => {
            let (mut controller, _kubelets) = karpenter::start(&cluster, inputs, consolidation, &log);
            let phases = measure(&cluster, inputs, folder);
            assert!(controller.is_running(), "Karpenter has exited");
            phases
        }
    };
    std::fs::write(folder.join(FIGURES), serde_json::to_string(&phases).unwrap()).unwrap();
    phases
}

/// The figures of the run that `folder` keeps, if it came to its end.
pub(super) fn recall(folder: &Path) -> Option<Vec<Phase>> {
    Some(serde_json::from_slice(&std::fs::read(folder.join(FIGURES)).ok()?).unwrap())
}

fn measure(cluster: &ControlPlane, inputs: &Inputs, folder: &Path) -> Vec<Phase> {
    let (sender, changes) = mpsc::channel();
    let _watch = watch::follow(&cluster.kubeconfig(), |_, changes| {
        changes.for_each(move |change| {
            // The receiver goes first when the run ends.
            let _ = sender.send(change);
            ready(())
        })
    });
    let start = Instant::now();
    let mut meter = Meter::new(start, &inputs.types, File::create(folder.join("journal.jsonl")).unwrap());
    let time = |step: &Value| {
        start + Duration::from_millis(parse_duration(step["at"].as_str().unwrap()).unwrap().try_into().unwrap())
    };
    let mut steps = inputs.timeline["spec"]["steps"].as_array().unwrap().iter().peekable();
    let phase = |seconds: &u32| {
        let end = start + Duration::from_secs((*seconds).into());
        while let Some(step) = steps.next_if(|step| time(step) < end) {
            observe_until(time(step), &changes, &mut meter);
            take_step(cluster, step);
        }
        observe_until(end, &changes, &mut meter);
        meter.end_phase(end)
    };
    inputs.ends.iter().map(phase).collect()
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

fn observe_until(deadline: Instant, changes: &Receiver<Change>, meter: &mut Meter) {
    while let Some(left) = deadline.checked_duration_since(Instant::now()) {
        match changes.recv_timeout(left) {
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

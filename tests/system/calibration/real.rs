//! Plays a Timeline on a real control plane, under `bayplan run --provider simulated`.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use bayplan_objects::parse_duration;
use serde_json::{Value, json};

use super::Figures;
use super::inputs::{BOOT, END_SECONDS, Inputs};
use super::meter::Meter;
use crate::control_plane::{ControlPlane, Running, succeed};

/// Leaves the journal and the controller's log in `folder`.
pub(super) fn play(binary: &Path, inputs: &Inputs, folder: &Path) -> Figures {
    let cluster = ControlPlane::start_without_crds();
    cluster.apply_crds(&succeed(Command::new(binary).arg("crds"), ""));
    cluster.apply_objects(inputs.manifests.iter().cloned());
    let (sender, events) = mpsc::channel();
    let mut watches = ["nodes", "pods"].map(|resource| Watch::start(&cluster, resource, sender.clone()));
    let mut controller = start_controller(&cluster, binary, &folder.join("controller.log"));
    controller.wait_until_ready();

    let start = Instant::now();
    let mut meter = Meter::new(start, &inputs.prices, File::create(folder.join("journal.jsonl")).unwrap());
    for step in inputs.timeline["spec"]["steps"].as_array().unwrap() {
        let at = parse_duration(step["at"].as_str().unwrap()).unwrap();
        observe_until(start + Duration::from_millis(at.try_into().unwrap()), &events, &mut meter);
        take_step(&cluster, step);
    }
    let end = start + Duration::from_secs(END_SECONDS.into());
    observe_until(end, &events, &mut meter);

    assert!(watches.iter_mut().all(Watch::is_open), "a watch broke, so the figures have a gap");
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

fn observe_until(deadline: Instant, events: &Receiver<(Instant, Value)>, meter: &mut Meter<'_>) {
    while let Some(left) = deadline.checked_duration_since(Instant::now())
        && let Ok((at, event)) = events.recv_timeout(left)
    {
        meter.observe(at, &event);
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

/// Sends each event of one resource, with the time at which it came.
struct Watch(Child);

impl Watch {
    fn start(cluster: &ControlPlane, resource: &str, events: Sender<(Instant, Value)>) -> Self {
        let mut kubectl = cluster.kubectl_command();
        kubectl.args(["get", "--raw", &format!("/api/v1/{resource}?watch=1&resourceVersion=0&timeoutSeconds=3600")]);
        let mut child = kubectl.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            let mut parsed = lines.map_while(|line| serde_json::from_str(&line.ok()?).ok());
            parsed.try_for_each(|event| events.send((Instant::now(), event)))
        });
        Self(child)
    }

    fn is_open(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // Both fail only if it has already ended.
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

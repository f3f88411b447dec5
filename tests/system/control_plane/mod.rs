//! A throwaway control plane for one test, and `bayplan run` against it.
//!
//! Every call blocks, and panics on failure. Dropping a value stops its processes.

pub(crate) mod account;
mod api;
pub(crate) mod build;
pub(crate) mod kwok;
mod running;

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{bayplan, in_checkout};
pub(crate) use running::Running;

/// Long enough for a machine that is busy with other things.
const PATIENCE: Duration = Duration::from_secs(240);

pub(crate) struct ControlPlane {
    directory: TempDir,
    api: api::Api,
    chart_values: Mutex<Vec<String>>,
}

impl ControlPlane {
    /// etcd, kube-apiserver, kube-scheduler and kube-controller-manager, with Bayplan's CRDs.
    pub(crate) fn start() -> Self {
        let cluster = Self::start_without_crds();
        cluster.install_crds();
        cluster
    }

    pub(crate) fn start_without_crds() -> Self {
        Self::up(&[])
    }

    /// Only etcd and kube-apiserver, which is cheaper. Nothing makes or schedules pods, and there are no CRDs.
    pub(crate) fn start_api_only() -> Self {
        Self::up(&["--api-only"])
    }

    fn up(flags: &[&str]) -> Self {
        let directory = tempfile::Builder::new().prefix("bayplan-control-plane-").tempdir().unwrap();
        let owner = std::process::id().to_string();
        succeed(script("up", directory.path()).args(flags).args(["--owner", &owner]), "");
        let api = api::Api::connect(&directory.path().join("kubeconfig"));
        Self { directory, api, chart_values: Mutex::default() }
    }

    /// An administrator's kubeconfig.
    pub(crate) fn kubeconfig(&self) -> PathBuf {
        self.path("kubeconfig")
    }

    /// A path for a scratch file, which goes with the control plane.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Kills the API server and brings it back, on the same port and with the same data.
    pub(crate) fn restart_api_server(&self) {
        self.while_api_server_is_down(|| ());
    }

    pub(crate) fn while_api_server_is_down(&self, act: impl FnOnce()) {
        succeed(&mut script("stop-api", self.directory.path()), "");
        act();
        succeed(&mut script("start-api", self.directory.path()), "");
    }

    /// The `bayplan` binary, as an administrator of this cluster.
    pub(crate) fn bayplan(&self) -> Command {
        let mut command = bayplan();
        command.env("KUBECONFIG", self.kubeconfig());
        command
    }

    /// Runs kubectl and returns its output. It is slow to start: poll with [`Self::get`] or [`Self::list`].
    pub(crate) fn kubectl(&self, args: &[&str]) -> String {
        succeed(self.kubectl_command().args(args), "")
    }

    pub(crate) fn kubectl_command(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(self.kubeconfig()).arg("--cache-dir").arg(self.path("kubectl-cache"));
        command
    }

    /// Applies YAML or JSON documents. An unknown field is an error.
    pub(crate) fn apply(&self, manifests: &str) {
        self.try_apply(manifests).unwrap_or_else(|error| panic!("kubectl apply failed: {error}"));
    }

    /// As [`Self::apply`], but returns kubectl's complaint.
    pub(crate) fn try_apply(&self, manifests: &str) -> Result<(), String> {
        let args = ["apply", "--server-side", "--force-conflicts", "-f", "-"];
        let output = feed(self.kubectl_command().args(args), manifests);
        if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
    }

    /// Applies objects, such as those of [`build`].
    pub(crate) fn apply_objects(&self, objects: impl IntoIterator<Item = Value>) {
        let items: Vec<Value> = objects.into_iter().collect();
        self.apply(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string());
    }

    pub(crate) fn install_crds(&self) {
        self.apply_crds(&succeed(bayplan().arg("crds"), ""));
    }

    /// Applies CRDs and waits until they are served.
    pub(crate) fn apply_crds(&self, manifests: &str) {
        self.apply(manifests);
        wait_until("the CRDs are established", || {
            self.list("customresourcedefinitions").iter().all(|crd| has_condition(crd, "Established"))
        });
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        if let Err(error) = script("down", self.directory.path()).status() {
            eprintln!("cannot stop the control plane: {error}");
        }
    }
}

/// Polls until `probe` has a value. `what` completes "waiting until".
#[track_caller]
pub(crate) fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(started.elapsed() < PATIENCE, "gave up after {PATIENCE:?} of waiting until {what}");
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_secs(1)));
    }
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    wait_for(what, || holds().then_some(()));
}

/// Fails as soon as `holds` is false within `period`.
#[track_caller]
pub(crate) fn assert_stays(what: &str, period: Duration, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    loop {
        assert!(holds(), "after {:?} it is no longer so that {what}", started.elapsed());
        if started.elapsed() >= period {
            return;
        }
        std::thread::sleep(Duration::from_millis(300));
    }
}

/// Whether the object's status has this condition as `True`.
pub(crate) fn has_condition(object: &Value, kind: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array();
    conditions.into_iter().flatten().any(|condition| condition["type"] == kind && condition["status"] == "True")
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Runs a command on `input` and returns its standard output.
#[track_caller]
pub(crate) fn succeed(command: &mut Command, input: &str) -> String {
    let output = feed(command, input);
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn feed(command: &mut Command, input: &str) -> Output {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| {
        panic!("cannot run {:?} ({error}); `make test` installs the tools and puts them on PATH", command.get_program())
    });
    let mut stdin = child.stdin.take().unwrap();
    std::thread::scope(|scope| {
        // A command that stops reading has failed, and its own message says why.
        scope.spawn(move || stdin.write_all(input.as_bytes()).ok());
        child.wait_with_output().unwrap()
    })
}

fn script(action: &str, directory: &Path) -> Command {
    let mut command = Command::new(in_checkout("scripts/control-plane"));
    command.arg(action).arg(directory);
    command
}

#[test]
fn the_control_plane_schedules_pods_after_its_api_server_restarts() {
    let cluster = ControlPlane::start_without_crds();
    cluster.create("nodes", &build::node("only", "2", "4Gi"));
    cluster.apply_objects([build::deployment("web", 1, "1", "1Gi")]);
    cluster.restart_api_server();
    cluster.scale("web", 2);
    wait_until("both pods are bound", || {
        cluster.list("pods").iter().filter(|pod| pod["spec"]["nodeName"] == "only").count() == 2
    });
}

#[test]
fn a_dry_run_has_an_account_that_cannot_write() {
    let cluster = ControlPlane::start_api_only();
    let may_patch_nodes = |args: &[&str]| {
        let mut ask = cluster.kubectl_command();
        ask.arg("--kubeconfig").arg(cluster.service_account(args)).args(["auth", "can-i", "patch", "nodes"]);
        String::from_utf8(ask.output().unwrap().stdout).unwrap()
    };
    assert_eq!(may_patch_nodes(&["--provider", "simulated"]), "yes\n");
    assert_eq!(may_patch_nodes(&["--dry-run"]), "no\n");
}

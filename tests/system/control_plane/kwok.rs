//! The real Karpenter, with its kwok provider. `tests/karpenter/with` builds it, and names it in the environment.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use serde_json::Value;

use super::ControlPlane;

/// Killed when dropped.
pub(crate) struct Karpenter(Child);

fn path(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: use tests/karpenter/with")).into()
}

impl Karpenter {
    /// Installs its CRDs and starts it, with these instance types in kwok's format.
    pub(crate) fn start(cluster: &ControlPlane, types: &Value, log: &Path) -> Self {
        // It listens on every interface, whatever it is told.
        let devices = std::fs::read_to_string("/proc/self/net/dev").unwrap();
        let interfaces: Vec<_> = devices.lines().filter_map(|line| Some(line.split_once(':')?.0.trim())).collect();
        assert_eq!(interfaces, ["lo"], "Karpenter needs a network namespace of its own: use tests/karpenter/with");

        for folder in ["kwok/charts/crds", "kwok/apis/crds"] {
            for file in std::fs::read_dir(path("KARPENTER_SOURCE").join(folder)).unwrap() {
                cluster.apply_crds(&std::fs::read_to_string(file.unwrap().path()).unwrap());
            }
        }
        std::fs::write(cluster.path("types.json"), types.to_string()).unwrap();
        let mut command = Command::new(path("KARPENTER"));
        command.args(["--disable-leader-election", "--metrics-port=0", "--health-probe-port=0"]);
        command.arg("--instance-types-file-path").arg(cluster.path("types.json"));
        // It reads its options from the environment too.
        command.env_clear().env("KUBECONFIG", cluster.kubeconfig());
        Self(command.stdout(File::create(log).unwrap()).spawn().unwrap())
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }
}

impl Drop for Karpenter {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

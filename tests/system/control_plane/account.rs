//! The Helm chart's ServiceAccount, under which `bayplan run` is tested, so that a missing permission shows.

use std::path::PathBuf;
use std::process::Command;

use super::{ControlPlane, succeed, wait_until};
use crate::support::in_checkout;

/// Where the chart is installed, and so where the controller keeps its Lease and state.
pub(crate) const NAMESPACE: &str = "bayplan";

impl ControlPlane {
    /// Sets a chart value for later runs, as `helm --set` does: `policy.pullSecrets={registry}`.
    pub(crate) fn set_chart_value(&self, assignment: &str) {
        self.chart_values.lock().unwrap().push(assignment.to_owned());
    }

    /// Installs the permissions that the chart grants to `bayplan run ARGS`, and returns a kubeconfig with only those.
    pub(super) fn service_account(&self, args: &[&str]) -> PathBuf {
        let dry_run = args.contains(&"--dry-run");
        let joined = args.iter().find_map(|arg| arg.strip_prefix("--provider="));
        let separate = args.iter().skip_while(|arg| **arg != "--provider").nth(1).copied();
        let provider = joined.or(separate).unwrap_or_default();
        let values = self.chart_values.lock().unwrap().clone();

        // A release for each set of values, so that one run cannot borrow another's permissions.
        let release = format!("bayplan-{provider}{}-{}", if dry_run { "-dry-run" } else { "" }, values.len());
        let kubeconfig = self.path(&format!("{release}.kubeconfig"));
        if kubeconfig.exists() {
            return kubeconfig;
        }

        let mut helm = Command::new("helm");
        helm.args(["template", &release]).arg(in_checkout("deploy/chart"));
        helm.args(["--namespace", NAMESPACE, "--show-only", "templates/rbac.yaml"]);
        for assignment in [format!("provider={provider}"), format!("dryRun={dry_run}")].iter().chain(&values) {
            helm.args(["--set", assignment]);
        }
        let rbac = succeed(&mut helm, "");
        self.apply(&format!("apiVersion: v1\nkind: Namespace\nmetadata: {{name: {NAMESPACE}}}\n{rbac}"));

        let token = self.kubectl(&["create", "token", &release, "--namespace", NAMESPACE]);
        let mut config: serde_json::Value =
            serde_saphyr::from_str(&std::fs::read_to_string(self.kubeconfig()).unwrap()).unwrap();
        config["users"][0]["user"]["token"] = token.trim().into();
        config["contexts"][0]["context"]["namespace"] = NAMESPACE.into();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();

        let mut probe = self.kubectl_command();
        probe.args(["--token", token.trim(), "get", "--raw", "/api/v1/nodes?limit=1"]);
        wait_until("the chart's permissions are in force", || probe.output().unwrap().status.success());
        kubeconfig
    }
}

//! The real Kueue, with the real CRD of ProvisioningRequests. `tests/kueue/with` builds it and names both.

use std::fs::File;
use std::process::{Child, Command};

use super::*;
use crate::control_plane::{free_port, has_condition};

/// Kueue reads its metrics' certificate from a fixed path, even with metrics off, so it gets an /etc of its own.
const WITH_CERTIFICATE: &str = r#"mount -t tmpfs none /etc && mkdir -p /etc/kueue/metrics/certs &&
cp certs/apiserver.crt /etc/kueue/metrics/certs/tls.crt && cp certs/apiserver.key /etc/kueue/metrics/certs/tls.key &&
exec "$0" --config kueue.json"#;

const QUEUE: &str = "
{apiVersion: kueue.x-k8s.io/v1beta2, kind: ResourceFlavor, metadata: {name: any}, spec: {}}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ProvisioningRequestConfig
metadata: {name: nodes}
spec: {provisioningClassName: best-effort-atomic-scale-up.autoscaling.x-k8s.io}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: AdmissionCheck
metadata: {name: nodes}
spec:
  controllerName: kueue.x-k8s.io/provisioning-request
  parameters: {apiGroup: kueue.x-k8s.io, kind: ProvisioningRequestConfig, name: nodes}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: all}
spec:
  namespaceSelector: {}
  admissionChecksStrategy: {admissionChecks: [{name: nodes}]}
  resourceGroups:
  - coveredResources: [cpu, memory]
    flavors: [{name: any, resources: [{name: cpu, nominalQuota: 100}, {name: memory, nominalQuota: 100Gi}]}]
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: LocalQueue, metadata: {name: main}, spec: {clusterQueue: all}}
";

/// Killed when dropped.
struct Kueue(Child);

impl Kueue {
    fn start(cluster: &ControlPlane) -> Self {
        let given = |name| std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set: use tests/kueue/with"));
        for file in std::env::split_paths(&given("KUEUE_CRDS")).flat_map(|folder| folder.read_dir().unwrap()) {
            cluster.apply_crds(&std::fs::read_to_string(file.unwrap().path()).unwrap());
        }
        let config = json!({
            "apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "namespace": "kube-system",
            "webhook": {"host": "127.0.0.1", "port": free_port(), "certDir": "/etc/kueue/metrics/certs"},
            "metrics": {"bindAddress": "0"}, "health": {"healthProbeBindAddress": "0"},
            "internalCertManagement": {"enable": false}, "leaderElection": {"leaderElect": false},
            "integrations": {"frameworks": ["batch/job"]}, "featureGates": {"VisibilityOnDemand": false},
        });
        std::fs::write(cluster.path("kueue.json"), config.to_string()).unwrap();
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "sh", "-c", WITH_CERTIFICATE]).arg(given("KUEUE"));
        let log = File::create(concat!(env!("CARGO_TARGET_TMPDIR"), "/kueue.log")).unwrap();
        Self(command.current_dir(cluster.path("")).env("KUBECONFIG", cluster.kubeconfig()).stderr(log).spawn().unwrap())
    }
}

impl Drop for Kueue {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
#[ignore = "needs Go and Kueue's module: make test-kueue"]
fn the_real_kueue_admits_a_job_only_once_its_nodes_exist() {
    let cluster = ControlPlane::start();
    let mut kueue = Kueue::start(&cluster);
    let mut pool = lasting_pool("default");
    pool["spec"]["limits"] = json!({"nodes": "2"});
    let mut template = build::deployment("train", 0, "3", "1Gi")["spec"]["template"].take();
    template["spec"]["restartPolicy"] = "Never".into();
    // Its webhook is not registered, which would have suspended the Job.
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "train", "namespace": "default", "labels": {"kueue.x-k8s.io/queue-name": "main"}},
        "spec": {"suspend": true, "parallelism": 3, "completions": 3, "template": template},
    });
    cluster.apply(QUEUE);
    cluster.apply_objects([build::instance_type("c4", 4, 16, 0.2), pool, job]);
    let _controller = run(&cluster, &["--simulated-device-delay", "5s", "--simulated-run-time", "1h"]);
    let is_admitted = || cluster.list("workloads.kueue.x-k8s.io").iter().any(|it| has_condition(it, "Admitted"));

    wait_until("Kueue's request is told that a limit is in the way", || {
        assert!(kueue.0.try_wait().unwrap().is_none(), "Kueue has ended; see kueue.log under target/tmp");
        cluster.list("provisioningrequests").iter().any(|it| it["status"].to_string().contains("limit"))
    });
    assert!(!is_admitted() && cluster.list("launches").is_empty() && cluster.list("pods").is_empty());

    cluster.patch("pools", "default", &json!({"spec": {"limits": null}}));
    let nodes = wait_for("the Job is admitted", || {
        let (is_admitted, nodes) = (is_admitted(), cluster.list("nodes"));
        let open = nodes.iter().filter(|it| has_condition(it, "Ready") && !has_taint(it, STARTING)).count();
        assert!(!is_admitted || open == 3, "it is admitted with {open} nodes open");
        is_admitted.then(|| BTreeSet::from_iter(nodes.iter().map(name)))
    });
    wait_until_settled(&cluster, 3);
    assert_eq!(BTreeSet::from_iter(cluster.running_pods().iter().map(|pod| text(&pod["spec"]["nodeName"]))), nodes);
    wait_until("the booking is used up", || {
        cluster.list("provisioningrequests").iter().any(|it| has_condition(it, "BookingExpired"))
    });
    assert!(is_admitted() && cluster.list("launches").len() == 3);
}

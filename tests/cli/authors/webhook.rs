//! The admission webhook under `jco serve`, on loopback.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{installed, objects, wrapped};

struct Server {
    jco: Child,
    address: SocketAddr,
    _scratch: TempDir,
}

impl Server {
    fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let scratch = wrapped("default");
        let jco = Command::new(installed("node/node_modules/.bin/jco"))
            .arg("serve")
            .arg(scratch.path().join("webhook.wasm"))
            .args(["--host", "127.0.0.1", "--port", &address.port().to_string(), "--jco-dir"])
            .arg(scratch.path().join("jco"))
            .env("BAYPLAN_OBJECTS", fs::read_to_string(objects()).unwrap())
            .env("BAYPLAN_SETTINGS", r#"{"tolerations": {"unreachableSeconds": 60}}"#)
            .process_group(0)
            .spawn()
            .unwrap();
        let mut server = Self { jco, address, _scratch: scratch };
        let deadline = Instant::now() + Duration::from_secs(300);
        while TcpStream::connect(address).is_err() {
            assert!(server.jco.try_wait().unwrap().is_none() && Instant::now() < deadline, "jco serve did not start");
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    /// The status and the body. HTTP/1.0 keeps the body unchunked.
    fn send(&self, line: &str, body: &str) -> (u16, String) {
        let mut stream = TcpStream::connect(self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        write!(stream, "{line} HTTP/1.0\r\nHost: webhook\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned())
    }

    /// The patch and the warnings for a pod, each null if there is none.
    fn review(&self, operation: &str, spec: Value) -> (Value, Value) {
        let request = json!({
            "uid": "42", "operation": operation, "namespace": "shop",
            "kind": {"group": "", "version": "v1", "kind": "Pod"},
            "object": {"metadata": {"generateName": "web-"}, "spec": spec},
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
        let (status, body) = self.send("POST /", &review.to_string());
        assert_eq!(status, 200, "{body}");
        let response = &serde_json::from_str::<Value>(&body).unwrap()["response"];
        assert_eq!((&response["uid"], &response["allowed"]), (&json!("42"), &json!(true)));
        let patch = response["patch"].as_str().map(|patch| BASE64_STANDARD.decode(patch).unwrap());
        (patch.map_or(Value::Null, |patch| serde_json::from_slice(&patch).unwrap()), response["warnings"].clone())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // jco serves from a child of its own.
        let _ = kill_process_group(Pid::from_child(&self.jco), Signal::KILL);
        let _ = self.jco.wait();
    }
}

fn spec(cpu: &str) -> Value {
    json!({"containers": [{"name": "web", "resources": {"requests": {"cpu": cpu}}}]})
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

fn toleration(name: &str, seconds: u32) -> Value {
    let key = format!("node.kubernetes.io/{name}");
    json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds})
}

#[test]
fn a_stock_host_serves_default_tolerations_and_warnings() {
    let server = Server::start();
    let warning = |spec| server.review("CREATE", spec).1[0].as_str().unwrap_or_default().to_owned();

    let both = json!([toleration("not-ready", 300), toleration("unreachable", 60)]);
    let patch = json!([{"op": "add", "path": "/spec/tolerations", "value": both}]);
    assert_eq!(server.review("CREATE", spec("1")), (patch, Value::Null));

    let appended = json!([{"op": "add", "path": "/spec/tolerations/-", "value": toleration("unreachable", 60)}]);
    assert_eq!(
        server.review("CREATE", with(spec("1"), "tolerations", json!([toleration("not-ready", 5)]))).0,
        appended
    );
    assert_eq!(server.review("CREATE", with(spec("1"), "tolerations", json!([{"operator": "Exists"}]))).0, Value::Null);
    assert_eq!(server.review("UPDATE", spec("512")), (Value::Null, Value::Null));

    assert!(warning(spec("512")).starts_with("no Bayplan pool could ever hold this pod: needs 512 cpu"));
    assert!(warning(with(spec("512"), "schedulingGates", json!([{"name": "quota"}]))).contains("512 cpu"));
    assert!(warning(with(spec("1"), "nodeSelector", json!({"disk": "tape"}))).contains("disk"));
    assert!(warning(spec("lots")).starts_with("Bayplan cannot read this pod"));

    let beside_cache =
        json!([{"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "cache"}}}]);
    let affinity = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": beside_cache}});
    assert_eq!(warning(with(spec("1"), "affinity", affinity)), "");
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "later"}}]);
    assert_eq!(warning(with(spec("1"), "volumes", volumes)), "");

    let of_workload = |kind: &str, spec: Value| {
        let request = json!({"uid": "7", "operation": "UPDATE", "kind": {"kind": kind}, "object": {"spec": spec}});
        let (_, body) = server.send("POST /", &json!({"request": request}).to_string());
        serde_json::from_str::<Value>(&body).unwrap()["response"].take()
    };
    let (giant, quiet) = (json!({"template": {"spec": spec("512")}}), json!({"uid": "7", "allowed": true}));
    for (kind, spec) in [("Deployment", giant.clone()), ("CronJob", json!({"jobTemplate": {"spec": giant}}))] {
        let warning = of_workload(kind, spec)["warnings"][0].take();
        assert!(warning.as_str().unwrap().starts_with("no Bayplan pool could ever hold its pods: needs 512 cpu"));
    }
    assert_eq!(
        [of_workload("DaemonSet", giant), of_workload("Job", json!({"template": {"spec": spec("1")}}))],
        [quiet.clone(), quiet]
    );

    let (status, plan) = server.send("POST /plan", &fs::read_to_string(objects()).unwrap());
    assert_eq!(
        (status, &serde_json::from_str::<Value>(&plan).unwrap()["unplaced"][0]["pod"]),
        (200, &json!("shop/giant"))
    );
    assert_eq!(
        ["POST /plan", "GET /healthz", "GET /readyz", "GET /"].map(|line| server.send(line, "").0),
        [400, 200, 200, 405]
    );
    assert_eq!(server.send("POST /", "{}"), (400, "review: request.uid is missing\n".to_owned()));
    assert_eq!(server.send("POST /", "not json").0, 400);
}

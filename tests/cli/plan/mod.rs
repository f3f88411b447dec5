//! `bayplan plan`, as people use it.

mod examples;
mod explain;
mod files;
mod kinds;
mod manual;
mod output;
mod savings;

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{bayplan, in_checkout};

const NOW: &str = "2026-01-01T12:00:00Z";

/// What a command did.
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    #[track_caller]
    pub(crate) fn succeeded(&self) -> &str {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        &self.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(self.succeeded()).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_fails(&self, code: i32, cause: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{}", self.stderr);
        assert!(self.stderr.contains(cause), "{} lacks {cause}", self.stderr);
    }
}

/// `bayplan plan` in the root of the checkout, at a fixed time.
fn command(args: &[&str]) -> Command {
    let mut command = bayplan();
    command.current_dir(in_checkout("")).args(["plan", "--now", NOW]).args(args);
    command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

pub(crate) fn run(command: &mut Command, stdin: &str) -> Run {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // A command that refuses its flags reads nothing.
    let _ = child.stdin.take().unwrap().write_all(stdin.as_bytes());
    let output = child.wait_with_output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn plan(args: &[&str]) -> Run {
    run(&mut command(args), "")
}

fn json_lines(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("{object}\n")).collect()
}

fn plan_objects(objects: &[Value], args: &[&str]) -> Run {
    run(command(args).args(["-f", "-"]), &json_lines(objects))
}

fn instance_type(name: &str, cpu: u32, price: Option<f64>) -> Value {
    json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "InstanceType", "metadata": {"name": name},
        "spec": {
            "capacity": {"cpu": cpu, "memory": "64Gi", "pods": 110},
            "offerings": [{"zone": "a", "capacityType": "on-demand", "price": price}],
        },
    })
}

fn pod(name: &str, cpu: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "shop"},
        "spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]},
    })
}

fn deployment(name: &str, replicas: u64, cpu: &str) -> Value {
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "namespace": "shop"},
        "spec": {"replicas": replicas, "template": {"spec": pod(name, cpu)["spec"]}},
    })
}

/// Every pod that `plan` gives a node.
fn placed(plan: &Value) -> Vec<&str> {
    let homes = ["launches", "placements"].into_iter().flat_map(|key| plan[key].as_array().unwrap());
    let mut pods: Vec<_> =
        homes.flat_map(|home| home["pods"].as_array().unwrap()).map(|pod| pod.as_str().unwrap()).collect();
    pods.sort_unstable();
    pods
}

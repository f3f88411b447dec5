//! A folder to run `bayplan` in, with a small cluster to plan on.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::bayplan;
use crate::support::guests::Guest;

/// The types `c2` and `c4`, and no pool, so that `default` is assumed.
pub(crate) const CATALOG: &str = "
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c2}
spec: {capacity: {cpu: 2, pods: 10}, offerings: [{zone: a, capacityType: on-demand, price: 0.1}]}
---
apiVersion: bayplan.dev/v1alpha1
kind: InstanceType
metadata: {name: c4}
spec: {capacity: {cpu: 4, pods: 10}, offerings: [{zone: a, capacityType: on-demand, price: 0.3}]}
";

/// Two pods, which together fill a `c2`.
pub(crate) const WEB: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, resources: {requests: {cpu: 1}}}]}
";

pub(crate) struct Scratch(TempDir);

/// What a command did.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Scratch {
    /// Holds `catalog.yaml` and `web.yaml`.
    pub(crate) fn new() -> Self {
        let scratch = Self(tempfile::tempdir().unwrap());
        scratch.write("catalog.yaml", CATALOG).write("web.yaml", WEB);
        scratch
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
        self
    }

    /// `bayplan` with the words of `line`, cut off from the user's registry credentials and log filter.
    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = bayplan();
        command.args(line.split_whitespace()).current_dir(self.path());
        command.env("DOCKER_CONFIG", self.path().join("docker")).env_remove("RUST_LOG");
        command
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        Ran::from(&mut self.command(line))
    }

    /// Plans the two pods under `guest`.
    pub(crate) fn plan(&self, guest: &Guest, flags: &str) -> Ran {
        self.write("guest.wasm", guest.bytes());
        self.run(&format!("plan -f catalog.yaml -f web.yaml -o json --policy guest.wasm {flags}"))
    }
}

impl From<&mut Command> for Ran {
    fn from(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    #[track_caller]
    pub(crate) fn json(self) -> Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }

    /// It exits with `code`, prints no result, and its error has `words` in it.
    #[track_caller]
    pub(crate) fn fails(self, code: i32, words: &str) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{}", self.stderr);
        assert!(self.stderr.split_once("error: ").is_some_and(|(_, error)| error.contains(words)), "{}", self.stderr);
    }
}

//! A real OCI registry on loopback.
#![allow(dead_code, reason = "each test binary uses some of it")]

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use tempfile::TempDir;

use super::bayplan;
use super::guests::Guest;

pub(crate) const USER: &str = "author";
pub(crate) const PASSWORD: &str = "open-sesame";
/// The two above, by bcrypt.
const HTPASSWD: &str = "author:$2b$04$bayplanbayplanbayplanOEgV9AjMYG5b2XpnfGv7x3CNcT19STrG";

/// Stops when dropped.
pub(crate) struct Registry {
    /// `127.0.0.1:PORT`.
    pub(crate) address: String,
    process: Child,
    folder: TempDir,
}

impl Registry {
    pub(crate) fn start() -> Self {
        Self::serve(false)
    }

    /// Serves only [`USER`].
    pub(crate) fn start_private() -> Self {
        Self::serve(true)
    }

    pub(crate) fn reference(&self, name: &str) -> String {
        format!("oci://{}/{name}", self.address)
    }

    /// What a pull secret holds under `.dockerconfigjson`.
    pub(crate) fn docker_config(&self) -> String {
        self.docker_config_with(PASSWORD)
    }

    pub(crate) fn docker_config_with(&self, password: &str) -> String {
        json!({"auths": {&self.address: {"auth": BASE64_STANDARD.encode(format!("{USER}:{password}"))}}}).to_string()
    }

    /// Runs `bayplan policy push` to a name such as `team/policy:v1`, and returns the pinned reference.
    pub(crate) fn push(&self, guest: &Guest, name: &str) -> String {
        fs::write(self.folder.path().join("config.json"), self.docker_config()).unwrap();
        let mut command = bayplan();
        command.args(["policy", "push"]).arg(guest.write(&self.folder, "push.wasm")).arg(self.reference(name));
        let output = command.env("DOCKER_CONFIG", self.folder.path()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().trim().to_owned()
    }

    /// Where the registry keeps the blob whose digest ends `text`.
    pub(crate) fn blob(&self, text: &str) -> PathBuf {
        let (_, hash) = text.rsplit_once(':').unwrap();
        self.folder.path().join("store/docker/registry/v2/blobs/sha256").join(&hash[..2]).join(hash).join("data")
    }

    fn serve(private: bool) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": path("store")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if private {
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": path("htpasswd")}});
        }
        fs::write(path("htpasswd"), HTPASSWD).unwrap();
        fs::write(path("registry.json"), config.to_string()).unwrap();

        let home_cache = || env::home_dir().unwrap().join(".cache");
        let cache =
            env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map_or_else(home_cache, PathBuf::from);
        let log_path = path("registry.log");
        let log = File::create(&log_path).unwrap();
        let process = Command::new(cache.join("bayplan/registry/docker-registry"))
            .arg("serve")
            .arg(path("registry.json"))
            .env("OTEL_TRACES_EXPORTER", "none")
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("scripts/install-registry installs the registry");
        let mut registry = Self { address: String::new(), process, folder };

        let deadline = Instant::now() + Duration::from_secs(120);
        loop {
            let log = fs::read_to_string(&log_path).unwrap();
            if let Some((address, _)) = log.split_once("listening on ").and_then(|(_, rest)| rest.split_once('"')) {
                registry.address = address.to_owned();
                return registry;
            }
            assert!(Instant::now() < deadline && registry.process.try_wait().unwrap().is_none(), "{log}");
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

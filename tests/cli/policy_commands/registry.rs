//! `policy push` and `oci://` sources, against the real registry on loopback.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, thread};

use base64::prelude::{BASE64_STANDARD, Engine};
use bayplan::contract::WIT_VERSION;
use serde_json::{Value, json};

use crate::guests::frozen;
use crate::guests::scratch::{Ran, Scratch};
use crate::support::guests::Guest;

/// `author`, whose password is `open-sesame`.
const HTPASSWD: &str = "author:$2b$04$bayplanbayplanbayplanOEgV9AjMYG5b2XpnfGv7x3CNcT19STrG";

struct Registry {
    process: Child,
    address: String,
    blobs: PathBuf,
}

impl Registry {
    fn start(scratch: &Scratch, private: bool) -> Self {
        let mut config = json!({
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": scratch.path().join("store")}},
            "http": {"addr": "127.0.0.1:0"},
        });
        if private {
            config["auth"] = json!({"htpasswd": {"realm": "test", "path": scratch.path().join("htpasswd")}});
        }
        scratch.write("htpasswd", HTPASSWD).write("registry.json", config.to_string());
        let cache =
            env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
        let log_path = scratch.path().join("registry.log");
        let log = File::create(&log_path).unwrap();
        let process = Command::new(cache.join("bayplan/registry/docker-registry"))
            .args(["serve", "registry.json"])
            .current_dir(scratch.path())
            .env("OTEL_TRACES_EXPORTER", "none")
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .expect("scripts/install-registry installs the registry");
        let blobs = scratch.path().join("store/docker/registry/v2/blobs/sha256");
        let mut registry = Self { process, address: String::new(), blobs };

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

    fn tagged(&self) -> String {
        format!("oci://{}/team/policy:v1", self.address)
    }

    /// Where the registry keeps the blob whose digest ends `text`.
    fn blob(&self, text: &str) -> PathBuf {
        let (_, hash) = text.rsplit_once(':').unwrap();
        self.blobs.join(&hash[..2]).join(hash).join("data")
    }

    fn json(&self, digest: &str) -> Value {
        serde_json::from_slice(&fs::read(self.blob(digest)).unwrap()).unwrap()
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// Returns the pinned reference.
fn push(scratch: &Scratch, guest: &Guest, destination: &str) -> String {
    scratch
        .write("push.wasm", guest.bytes())
        .run(&format!("policy push push.wasm {destination}"))
        .succeeds()
        .trim()
        .into()
}

fn inspect(scratch: &Scratch, source: &str) -> Ran {
    scratch.run(&format!("policy inspect {source} -o json"))
}

#[test]
fn a_pushed_policy_is_a_wasm_artifact_that_plans_and_whose_pin_outlives_its_tag() {
    let (scratch, first) = (Scratch::new(), frozen::guest());
    let registry = Registry::start(&scratch, false);
    let (tag, pinned) = (registry.tagged(), push(&scratch, &first, &registry.tagged()));
    assert_eq!(push(&scratch, &first, &tag), pinned, "the same bytes get the same digest");

    let manifest = registry.json(&pinned);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let layer = json!({"mediaType": "application/wasm", "digest": first.digest(), "size": first.bytes().len()});
    assert_eq!(manifest["layers"], json!([layer]));
    let config = registry.json(manifest["config"]["digest"].as_str().unwrap());
    assert_eq!(
        json!([config["architecture"], config["os"], config["layerDigests"]]),
        json!(["wasm", "wasip2", [first.digest()]])
    );

    let plan = scratch.run(&format!("plan -f catalog.yaml -f web.yaml -o json --policy {tag}")).json();
    assert_eq!(json!([plan["policy"]["digest"], plan["hourlyCost"]]), json!([first.digest(), 0.2]));

    push(&scratch, &Guest::core_module("sets_aside", &[], WIT_VERSION), &tag);
    let second = inspect(&scratch, &tag).json();
    assert_eq!(second["interfaces"], json!(["predicates"]));
    let stored = fs::read(registry.blob(second["digest"].as_str().unwrap())).unwrap();
    assert_eq!(stored[..8], first.bytes()[..8], "a core module goes up as a component");
    assert_eq!(inspect(&scratch, &pinned).json()["digest"], first.digest());
}

#[test]
fn what_is_absent_too_large_or_corrupt_is_refused() {
    let (scratch, guest) = (Scratch::new(), frozen::guest());
    let registry = Registry::start(&scratch, false);
    let tag = registry.tagged();
    scratch.write("junk.wasm", Guest::not_wasm().bytes());
    scratch.run(&format!("policy push junk.wasm {tag}")).fails(3, "so it was not pushed");
    scratch.run("policy push builtin copy.wasm").fails(2, "the destination must be oci://");
    inspect(&scratch, &tag).fails(2, "manifest unknown");

    let pinned = push(&scratch, &guest, &tag);
    inspect(&scratch, &format!("{tag} --policy-max-size {}", guest.bytes().len())).succeeds();
    inspect(&scratch, &format!("{tag} --policy-max-size 1Ki")).fails(3, "larger than the limit of 1KiB");

    let mut corrupt = guest.bytes().to_vec();
    corrupt[100] ^= 1;
    fs::write(registry.blob(&guest.digest()), corrupt).unwrap();
    inspect(&scratch, &pinned).fails(2, "digest");

    let manifest = fs::read_to_string(registry.blob(&pinned)).unwrap();
    fs::write(registry.blob(&pinned), manifest.replace("application/wasm", "application/gzip")).unwrap();
    inspect(&scratch, &pinned).fails(2, "digest");
}

#[test]
fn a_private_registry_takes_credentials_from_the_docker_config_or_its_helper() {
    let (scratch, guest) = (Scratch::new(), frozen::guest());
    let registry = Registry::start(&scratch, true);
    let (tag, address) = (registry.tagged(), registry.address.as_str());
    let log_in = |pair: &str| {
        scratch.write(
            "docker/config.json",
            json!({"auths": {address: {"auth": BASE64_STANDARD.encode(pair)}}}).to_string(),
        )
    };
    scratch.write("push.wasm", guest.bytes()).run(&format!("policy push push.wasm {tag}")).fails(2, "denied access");
    push(log_in("author:open-sesame"), &guest, &tag);
    assert_eq!(inspect(&scratch, &tag).json()["digest"], guest.digest());
    inspect(log_in("author:wrong"), &tag).fails(2, "denied access");

    let answer = json!({"Username": "author", "Secret": "open-sesame"});
    scratch.write(
        "bin/docker-credential-test",
        format!("#!/bin/sh\nread -r server\n[ $server = {address} ] && echo '{answer}'\n"),
    );
    fs::set_permissions(scratch.path().join("bin/docker-credential-test"), Permissions::from_mode(0o755)).unwrap();
    scratch.write("docker/config.json", json!({"credHelpers": {address: "test"}}).to_string());
    Ran::from(scratch.command(&format!("policy inspect {tag}")).env("PATH", scratch.path().join("bin"))).succeeds();
}

#[test]
fn a_registry_on_loopback_is_reached_directly_whatever_proxy_is_set() {
    let scratch = Scratch::new();
    let registry = Registry::start(&scratch, false);
    push(&scratch, &frozen::guest(), &registry.tagged());
    // A request through this proxy would never be answered.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = scratch.command(&format!("policy inspect {}", registry.tagged()));
    command
        .env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    Ran::from(&mut command).succeeds();
}

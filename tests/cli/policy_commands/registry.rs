//! `policy push` and `oci://` sources, against a real registry.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use bayplan::contract::WIT_VERSION;
use serde_json::{Value, json};

use crate::guests::frozen;
use crate::guests::scratch::{Ran, Scratch};
use crate::support::guests::Guest;
use crate::support::registry::{PASSWORD, Registry, USER};

const NAME: &str = "team/policy:v1";

fn stored_json(registry: &Registry, digest: &str) -> Value {
    serde_json::from_slice(&fs::read(registry.blob(digest)).unwrap()).unwrap()
}

fn inspect(scratch: &Scratch, source: &str) -> Ran {
    scratch.run(&format!("policy inspect {source} -o json"))
}

#[test]
fn a_pushed_policy_is_a_wasm_artifact_that_plans_and_whose_pin_outlives_its_tag() {
    let (scratch, first) = (Scratch::new(), frozen::guest());
    let registry = Registry::start();
    let (tag, pinned) = (registry.reference(NAME), registry.push(&first, NAME));
    assert_eq!(registry.push(&first, NAME), pinned, "the same bytes get the same digest");

    let manifest = stored_json(&registry, &pinned);
    assert_eq!(manifest["config"]["mediaType"], "application/vnd.wasm.config.v0+json");
    let layer = json!({"mediaType": "application/wasm", "digest": first.digest(), "size": first.bytes().len()});
    assert_eq!(manifest["layers"], json!([layer]));
    let config = stored_json(&registry, manifest["config"]["digest"].as_str().unwrap());
    assert_eq!(
        json!([config["architecture"], config["os"], config["layerDigests"]]),
        json!(["wasm", "wasip2", [first.digest()]])
    );

    let plan = scratch.run(&format!("plan -f catalog.yaml -f web.yaml -o json --policy {tag}")).json();
    assert_eq!(json!([plan["policy"]["digest"], plan["hourlyCost"]]), json!([first.digest(), 0.2]));

    registry.push(&Guest::core_module("sets_aside", &[], WIT_VERSION), NAME);
    let second = inspect(&scratch, &tag).json();
    assert_eq!(second["interfaces"], json!(["predicates"]));
    let stored = fs::read(registry.blob(second["digest"].as_str().unwrap())).unwrap();
    assert_eq!(stored[..8], first.bytes()[..8], "a core module goes up as a component");
    assert_eq!(inspect(&scratch, &pinned).json()["digest"], first.digest());
}

#[test]
fn what_is_absent_too_large_or_corrupt_is_refused() {
    let (scratch, guest) = (Scratch::new(), frozen::guest());
    let registry = Registry::start();
    let tag = registry.reference(NAME);
    scratch.write("junk.wasm", Guest::not_wasm().bytes());
    scratch.run(&format!("policy push junk.wasm {tag}")).fails(3, "so it was not pushed");
    scratch.run("policy push builtin copy.wasm").fails(2, "the destination must be oci://");
    inspect(&scratch, &tag).fails(2, "manifest unknown");

    let pinned = registry.push(&guest, NAME);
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
    let registry = Registry::start_private();
    let (tag, address) = (registry.reference(NAME), registry.address.as_str());
    let log_in = |password| scratch.write("docker/config.json", registry.docker_config_with(password));
    scratch.write("push.wasm", guest.bytes()).run(&format!("policy push push.wasm {tag}")).fails(2, "denied access");
    log_in(PASSWORD).run(&format!("policy push push.wasm {tag}")).succeeds();
    assert_eq!(inspect(&scratch, &tag).json()["digest"], guest.digest());
    inspect(log_in("wrong"), &tag).fails(2, "denied access");

    let answer = json!({"Username": USER, "Secret": PASSWORD});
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
    let registry = Registry::start();
    registry.push(&frozen::guest(), NAME);
    // A request through this proxy would never be answered.
    let proxy = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut command = scratch.command(&format!("policy inspect {}", registry.reference(NAME)));
    command
        .env("HTTP_PROXY", format!("http://{}", proxy.local_addr().unwrap()))
        .env_remove("NO_PROXY")
        .env_remove("no_proxy");
    Ran::from(&mut command).succeeds();
}

/// The real cosign, kept from Sigstore's public services.
fn cosign(scratch: &Scratch, line: &str) {
    let mut command = std::process::Command::new("cosign");
    command.args(line.split_whitespace()).current_dir(scratch.path()).env("COSIGN_PASSWORD", "");
    command.env("HOME", scratch.path()).env("TUF_MIRROR", format!("file://{}", scratch.path().display()));
    Ran::from(&mut command).succeeds();
}

#[test]
fn with_a_key_only_what_cosign_has_signed_with_it_is_taken_from_a_registry() {
    let (scratch, registry) = (Scratch::new(), Registry::start());
    for name in ["ours", "theirs"] {
        cosign(&scratch, &format!("generate-key-pair --output-key-prefix {name}"));
    }
    let offline = "--yes --use-signing-config=false --tlog-upload=false";
    for (format, flags) in [("bundle", ""), ("tag", "--new-bundle-format=false")] {
        let name = format!("team/{format}:v1");
        let (tag, pinned) = (registry.reference(&name), registry.push(&Guest::rule("", 0), &name));
        let sign =
            |key| cosign(&scratch, &format!("sign {offline} {flags} --key {key}.key {}", &pinned["oci://".len()..]));
        scratch.write("rules.yaml", format!("- {{name: signed, source: '{tag}'}}"));
        let plan = || scratch.run("plan -f catalog.yaml -f web.yaml --rules rules.yaml --policy-key ours.pub");
        plan().fails(2, "the registry gave no signature for it");
        sign("theirs");
        plan().fails(2, "none of its signatures is by a key of --policy-key");
        scratch.write("scan.json", "{}");
        cosign(
            &scratch,
            &format!("attest {offline} {flags} --key ours.key --predicate scan.json {}", &pinned["oci://".len()..]),
        );
        plan().fails(2, "none of its signatures is by a key of --policy-key");
        sign("ours");
        plan().succeeds();
        scratch.run(&format!("policy inspect {pinned} --policy-key ours.pub")).succeeds();

        registry.push(&Guest::rule("", 0).noted("the tag has moved"), &name);
        plan().fails(2, "the registry gave no signature for it");
    }
    scratch.run("policy inspect --policy-key ours.key").fails(2, "expected a public key in PEM");
}

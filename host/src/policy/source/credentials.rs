//! Registry credentials, from a pull secret or the user's Docker config.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::{env, io};

use anyhow::{Context, anyhow};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Pull;
use crate::blocking::unblock;

/// The key under which Docker files Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

/// It is data from the cluster, so the helper programs that it may name are not read.
#[derive(Deserialize)]
struct PullSecret {
    #[serde(default)]
    auths: BTreeMap<String, Value>,
}

pub(super) async fn find(reference: &Reference, options: &Pull) -> anyhow::Result<RegistryAuth> {
    if let Some(secret) = &options.docker_config {
        return in_pull_secret(secret, reference).context("bad pull secret");
    }
    let Some(path) = docker_config_path() else { return Ok(RegistryAuth::Anonymous) };
    let server = reference.resolve_registry();
    let server = if server == "index.docker.io" { DOCKER_HUB } else { server }.to_owned();
    let found = match tokio::fs::read(&path).await {
        Ok(config) => unblock(move || look_up(&config, &server)).await,
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(RegistryAuth::Anonymous),
        Err(error) => Err(error.into()),
    };
    found.with_context(|| format!("cannot read {}", path.display()))
}

fn docker_config_path() -> Option<PathBuf> {
    let given = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(given.or_else(|| Some(dirs::home_dir()?.join(".docker")))?.join("config.json"))
}

fn look_up(config: &[u8], server: &str) -> anyhow::Result<RegistryAuth> {
    use CredentialRetrievalError::{ConfigReadError, HelperCommunicationError, HelperFailure, NoCredentialConfigured};
    match docker_credential::get_credential_from_reader(config, server) {
        Ok(DockerCredential::UsernamePassword(user, password)) => Ok(RegistryAuth::Basic(user, password)),
        // A helper also fails when it has nothing for the server, as for a public registry.
        Ok(DockerCredential::IdentityToken(_)) | Err(NoCredentialConfigured | HelperFailure { .. }) => {
            Ok(RegistryAuth::Anonymous)
        }
        Err(HelperCommunicationError) => {
            tracing::warn!("going on without the Docker credential helper for {server}, which cannot be run");
            Ok(RegistryAuth::Anonymous)
        }
        Err(ConfigReadError) => Err(anyhow!("it is not a Docker config in JSON")),
        Err(error) => Err(error.into()),
    }
}

/// As for a kubelet, the entry counts that names the registry and the longest part of the repository.
fn in_pull_secret(secret: &[u8], reference: &Reference) -> anyhow::Result<RegistryAuth> {
    // Serde's own messages quote the input.
    let PullSecret { auths } = serde_json::from_slice(secret)
        .map_err(|error| anyhow!("unexpected JSON at line {}, column {}", error.line(), error.column()))?;
    let wanted = format!("{}/{}/", reference.resolve_registry(), reference.repository());
    let entries = auths.iter().filter(|(key, _)| wanted.starts_with(&scope(key)));
    let Some((key, entry)) = entries.max_by_key(|(key, _)| scope(key).len()) else {
        return Ok(RegistryAuth::Anonymous);
    };
    look_up(json!({"auths": {key: entry}}).to_string().as_bytes(), key)
}

/// `HOST/` or `HOST/PATH/`, from any of the ways that secrets write it.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = if ["docker.io", "registry-1.docker.io"].contains(&host) { "index.docker.io" } else { host };
    if ["", "v1", "v2"].contains(&path) { format!("{host}/") } else { format!("{host}/{path}/") }
}

#[cfg(test)]
mod tests {
    use base64::prelude::{BASE64_STANDARD, Engine};

    use super::*;

    async fn from_secret(secret: &serde_json::Value, reference: &str) -> anyhow::Result<RegistryAuth> {
        let options = Pull { docker_config: Some(secret.to_string().into_bytes()), ..Pull::default() };
        find(&reference.parse().unwrap(), &options).await
    }

    #[tokio::test]
    async fn a_pull_secret_gives_each_registry_its_own_credentials_only() {
        let secret = json!({"auths": {
            "https://registry.example/v2/": {"auth": BASE64_STANDARD.encode("all:a:b")},
            "registry.example/team": {"username": "team", "password": "c"},
            DOCKER_HUB: {"username": "hub", "password": "d"},
        }, "credsStore": "never-run", "credHelpers": {"registry.example/team": "never-run"}});
        for (reference, expected) in [
            ("registry.example/policy", RegistryAuth::Basic("all".into(), "a:b".into())),
            ("registry.example/team/policy", RegistryAuth::Basic("team".into(), "c".into())),
            ("registry.example/teammate/policy", RegistryAuth::Basic("all".into(), "a:b".into())),
            ("team/policy", RegistryAuth::Basic("hub".into(), "d".into())),
            ("registry.example.test/policy", RegistryAuth::Anonymous),
            ("registry.example:5000/policy", RegistryAuth::Anonymous),
        ] {
            assert_eq!(from_secret(&secret, reference).await.unwrap(), expected, "{reference}");
        }
    }

    #[tokio::test]
    async fn a_malformed_pull_secret_is_reported_without_its_content() {
        for secret in [json!({"auths": "hunter2"}), json!({"auths": {"registry.example": {"auth": "hunter2"}}})] {
            let error = format!("{:#}", from_secret(&secret, "registry.example/policy").await.unwrap_err());
            assert!(error.starts_with("bad pull secret") && !error.contains("hunter2"), "{error}");
        }
    }
}

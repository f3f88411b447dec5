//! Registry credentials, from a pull secret or the user's Docker config.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Stdio;
use std::{env, io};

use anyhow::{Context, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::Reference;
use oci_client::secrets::RegistryAuth;
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::Pull;

/// The key under which Docker files Docker Hub.
const DOCKER_HUB: &str = "https://index.docker.io/v1/";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Entry>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    auth: String,
    #[serde(alias = "Username")]
    username: String,
    #[serde(alias = "Secret")]
    password: String,
    registrytoken: String,
}

pub(super) async fn find(reference: &Reference, options: &Pull) -> anyhow::Result<RegistryAuth> {
    // A pull secret is data from the cluster, so the helper programs that it may name are never run.
    if let Some(secret) = &options.docker_config {
        return parse_quietly::<DockerConfig>(secret)
            .and_then(|config| config.listed(reference))
            .context("bad pull secret");
    }
    let Some(path) = docker_config_path() else { return Ok(RegistryAuth::Anonymous) };
    let config = match tokio::fs::read(&path).await {
        Ok(bytes) => parse_quietly::<DockerConfig>(&bytes),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(DockerConfig::default()),
        Err(error) => Err(error.into()),
    };
    let unreadable = || format!("cannot read {}", path.display());
    let config = config.with_context(unreadable)?;

    let registry = reference.resolve_registry();
    let helper = config.cred_helpers.get(registry).unwrap_or(&config.creds_store);
    if !helper.is_empty() {
        let program = format!("docker-credential-{helper}");
        match ask_helper(&program, if registry == "index.docker.io" { DOCKER_HUB } else { registry }).await {
            Ok(Some(entry)) => return entry.auth(),
            Ok(None) => {}
            Err(error) => tracing::warn!("going on without {program}: {error:#}"),
        }
    }
    config.listed(reference).with_context(unreadable)
}

fn docker_config_path() -> Option<PathBuf> {
    let given = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    Some(given.or_else(|| Some(dirs::home_dir()?.join(".docker")))?.join("config.json"))
}

/// None if the helper has nothing for the server.
async fn ask_helper(program: &str, server: &str) -> anyhow::Result<Option<Entry>> {
    let mut child =
        Command::new(program).arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?;
    child.stdin.take().context("it has no stdin")?.write_all(server.as_bytes()).await?;
    let output = child.wait_with_output().await?;
    output.status.success().then(|| parse_quietly(&output.stdout)).transpose()
}

/// Serde's own messages quote the input, which here is secret.
fn parse_quietly<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> anyhow::Result<T> {
    serde_json::from_slice(bytes)
        .map_err(|error| anyhow!("unexpected JSON at line {}, column {}", error.line(), error.column()))
}

impl DockerConfig {
    /// The entry that names the registry and, of those, the longest part of the repository.
    fn listed(&self, reference: &Reference) -> anyhow::Result<RegistryAuth> {
        let wanted = format!("{}/{}/", reference.resolve_registry(), reference.repository());
        let scopes = self.auths.iter().map(|(key, entry)| (scope(key), entry));
        let best = scopes.filter(|(scope, _)| wanted.starts_with(scope)).max_by_key(|(scope, _)| scope.len());
        best.map_or(Ok(RegistryAuth::Anonymous), |(_, entry)| entry.auth())
    }
}

/// `HOST/` or `HOST/PATH/`, from any of the ways that configs write it.
fn scope(key: &str) -> String {
    let key = key.split_once("://").map_or(key, |(_, rest)| rest).trim_end_matches('/');
    let (host, path) = key.split_once('/').unwrap_or((key, ""));
    let host = if ["docker.io", "registry-1.docker.io"].contains(&host) { "index.docker.io" } else { host };
    if ["", "v1", "v2"].contains(&path) { format!("{host}/") } else { format!("{host}/{path}/") }
}

impl Entry {
    fn auth(&self) -> anyhow::Result<RegistryAuth> {
        if !self.registrytoken.is_empty() {
            Ok(RegistryAuth::Bearer(self.registrytoken.clone()))
        } else if !self.auth.is_empty() {
            let pair = BASE64_STANDARD.decode(&self.auth).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            let Some((user, password)) = pair.as_deref().and_then(|pair| pair.split_once(':')) else {
                bail!("`auth` is not USER:PASSWORD in base64")
            };
            Ok(RegistryAuth::Basic(user.into(), password.into()))
        } else if !self.username.is_empty() {
            Ok(RegistryAuth::Basic(self.username.clone(), self.password.clone()))
        } else {
            Ok(RegistryAuth::Anonymous)
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
            DOCKER_HUB: {"registrytoken": "d"},
        }});
        for (reference, expected) in [
            ("registry.example/policy", RegistryAuth::Basic("all".into(), "a:b".into())),
            ("registry.example/team/policy", RegistryAuth::Basic("team".into(), "c".into())),
            ("registry.example/teammate/policy", RegistryAuth::Basic("all".into(), "a:b".into())),
            ("team/policy", RegistryAuth::Bearer("d".into())),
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

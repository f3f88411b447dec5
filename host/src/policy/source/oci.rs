//! Policies in a registry, in the CNCF layout for wasm artifacts: one `application/wasm` layer.

use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use futures::TryStreamExt;
use oci_client::client::{ClientConfig, ClientProtocol, Config, ImageLayer};
use oci_client::errors::OciDistributionError;
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciDescriptor, OciImageManifest};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference, RegistryOperation};
use serde_json::json;

use super::{Pull, credentials, signature};
use crate::loopback::is_loopback_host;
use crate::sandbox::{self, Policy, digest};

const LAYER_TYPE: &str = "application/wasm";
const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const READ_TIMEOUT: Duration = Duration::from_secs(120);
const PULL_TIMEOUT: Duration = Duration::from_secs(300);

pub(super) async fn pull(reference: &Reference, options: &Pull) -> anyhow::Result<Vec<u8>> {
    tokio::time::timeout(PULL_TIMEOUT, download(reference, options)).await.context("the registry is too slow")?
}

async fn download(reference: &Reference, options: &Pull) -> anyhow::Result<Vec<u8>> {
    let (client, auth) = (client(reference, options)?, credentials::find(reference, options).await?);
    let repository = Repository { client, auth, reference };
    let (manifest, digest) = repository.manifest(reference).await?;
    let layers: Vec<_> = manifest.layers.iter().filter(|layer| layer.media_type == LAYER_TYPE).collect();
    let [layer] = layers[..] else {
        bail!("it is not a wasm artifact: it has {} layers of {LAYER_TYPE}", layers.len())
    };
    if !options.keys.is_empty() {
        signature::verify(&repository, &digest, &options.keys).await?;
    }
    repository.blob(layer, options.max_bytes).await
}

/// The repository of `reference`.
pub(super) struct Repository<'a> {
    client: Client,
    auth: RegistryAuth,
    reference: &'a Reference,
}

impl Repository<'_> {
    /// With the digest of its bytes. The client holds those to the reference's digest, if it has one.
    async fn manifest(&self, reference: &Reference) -> anyhow::Result<(OciImageManifest, String)> {
        let pulled = self.client.pull_manifest_raw(reference, &self.auth, &[OCI_IMAGE_MEDIA_TYPE]).await;
        let (bytes, _) = pulled.map_err(explain)?;
        Ok((serde_json::from_slice(&bytes).context("it is not a wasm artifact")?, digest(&bytes)))
    }

    /// By a tag or a digest.
    pub(super) async fn manifest_named(&self, name: &str) -> Option<OciImageManifest> {
        let (registry, repository) = (self.reference.registry().to_owned(), self.reference.repository().to_owned());
        let reference = if name.contains(':') { Reference::with_digest } else { Reference::with_tag };
        Some(self.manifest(&reference(registry, repository, name.to_owned())).await.ok()?.0)
    }

    /// The digests of the manifests that refer to the one with this digest.
    pub(super) async fn referrers(&self, digest: &str) -> Option<Vec<String>> {
        let index =
            self.client.pull_referrers(&self.reference.clone_with_digest(digest.to_owned()), None).await.ok()?;
        Some(index.manifests.into_iter().map(|entry| entry.digest).collect())
    }

    pub(super) async fn blob(&self, layer: &OciDescriptor, limit: usize) -> anyhow::Result<Vec<u8>> {
        ensure!(usize::try_from(layer.size).is_ok_and(|size| size <= limit), sandbox::Error::TooLarge { limit });
        // By digest alone, so that the manifest's `urls` cannot send us elsewhere.
        let mut chunks = self.client.pull_blob_stream(self.reference, layer.digest.as_str()).await.map_err(explain)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.try_next().await.context("cannot read its layer")? {
            ensure!(bytes.len() + chunk.len() <= limit, sandbox::Error::TooLarge { limit });
            bytes.extend_from_slice(&chunk);
        }
        ensure!(digest(&bytes) == layer.digest, "its layer does not have the digest that its manifest gives");
        Ok(bytes)
    }
}

/// Uploads `bytes`, which `policy` was loaded from, and returns the reference that pins them.
pub(crate) async fn push(
    reference: &Reference,
    policy: &Policy,
    bytes: Vec<u8>,
    options: &Pull,
) -> anyhow::Result<Reference> {
    ensure!(reference.digest().is_none(), "push to a tag; the digest follows from what is pushed");
    let (client, auth) = (client(reference, options)?, credentials::find(reference, options).await?);
    client.auth(reference, &auth, RegistryOperation::Push).await.map_err(explain)?;

    let version = bayplan_contract::WIT_VERSION;
    let mut exports: Vec<_> =
        policy.interfaces().iter().map(|name| format!("bayplan:policy/{name}@{version}")).collect();
    exports.extend(policy.is_rule().then(|| "bayplan:rule/hooks@1.0.0".to_owned()));
    let config = json!({
        // A fixed time, so that the same bytes always get the same digest.
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest(&bytes)],
        "component": {"exports": exports, "imports": policy.imports()},
    });
    let config = Config::new(config.to_string(), CONFIG_TYPE.into(), None);
    let layer = ImageLayer::new(bytes, LAYER_TYPE.into(), None);
    let mut manifest = OciImageManifest::build(std::slice::from_ref(&layer), &config, None);
    manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());

    for blob in [layer.data, config.data] {
        client.push_blob(reference, blob.clone(), &digest(&blob)).await.map_err(explain)?;
    }
    let manifest = serde_json::to_vec(&manifest)?;
    let pinned = reference.clone_with_digest(digest(&manifest));
    client.push_manifest_raw(reference, manifest, OCI_IMAGE_MEDIA_TYPE.parse()?).await.map_err(explain)?;
    Ok(pinned)
}

fn client(reference: &Reference, options: &Pull) -> anyhow::Result<Client> {
    let registry = reference.resolve_registry();
    let local = is_loopback(registry);
    Ok(Client::try_from(ClientConfig {
        protocol: if local || options.plain_http { ClientProtocol::Http } else { ClientProtocol::Https },
        // Credentials for loopback must not reach the environment's proxy in the clear. The client
        // ignores that proxy only when given another, so it gets one that applies to no host.
        http_proxy: local.then(|| format!("http://{registry}")),
        no_proxy: local.then(|| "*,0.0.0.0/0,::/0".into()),
        connect_timeout: Some(CONNECT_TIMEOUT),
        read_timeout: Some(READ_TIMEOUT),
        use_monolithic_push: true,
        user_agent: concat!("bayplan/", env!("CARGO_PKG_VERSION")),
        ..ClientConfig::default()
    })?)
}

fn is_loopback(registry: &str) -> bool {
    registry.parse::<http::uri::Authority>().is_ok_and(|authority| is_loopback_host(authority.host()))
}

fn explain(error: OciDistributionError) -> anyhow::Error {
    match error {
        OciDistributionError::UnauthorizedError { .. }
        | OciDistributionError::AuthenticationFailure(_)
        | OciDistributionError::ServerError { code: 401 | 403, .. } => {
            anyhow!("the registry denied access; check the name, and the pull secret or `docker login`")
        }
        error => error.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls_unasked() {
        for registry in ["localhost", "localhost:5000", "127.0.0.1:5000", "127.8.0.1", "[::1]:5000"] {
            assert!(is_loopback(registry), "{registry}");
        }
        for registry in ["registry.example", "localhost.example:5000", "127.0.0.1.example", "192.0.2.1:5000"] {
            assert!(!is_loopback(registry), "{registry}");
        }
    }
}

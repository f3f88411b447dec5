//! Checks that an artifact was signed with `cosign sign --key`, in either of cosign's formats.

use anyhow::{Context, Result, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use oci_client::manifest::{OciDescriptor, OciImageManifest};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use serde_json::Value;
use webpki::RawPublicKeyEntity;

use super::oci::Repository;

/// A layer of the manifest that is tagged `sha256-HASH.sig`, with the signature in an annotation.
const SIMPLE_SIGNING: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const SIGNATURE: &str = "dev.cosignproject.cosign/signature";
/// A layer of a manifest that refers to the artifact.
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle.v0.3+json";
const STATEMENT: &str = "application/vnd.in-toto+json";
/// Any other statement, such as a scan's result, may be signed with the same key and approve of nothing.
const APPROVAL: &str = "https://sigstore.dev/cosign/sign/v1";

const MOST_SIGNATURES: usize = 64;
const LARGEST: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct PublicKey(SubjectPublicKeyInfoDer<'static>);

impl PublicKey {
    pub(super) fn read(path: &str) -> Result<Self, String> {
        let wanted = "expected a public key in PEM, such as cosign.pub";
        let key = SubjectPublicKeyInfoDer::from_pem_file(path).map_err(|error| format!("{wanted}: {error}"))?;
        RawPublicKeyEntity::try_from(&key).map_err(|error| format!("{wanted}: {error}"))?;
        Ok(Self(key))
    }

    fn signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let algorithms = CryptoProvider::get_default().map_or(&[][..], |it| it.signature_verification_algorithms.all);
        RawPublicKeyEntity::try_from(&self.0)
            .is_ok_and(|key| algorithms.iter().any(|it| key.verify_signature(*it, message, signature).is_ok()))
    }
}

/// Fails unless one of `keys` has signed the manifest with this digest.
pub(super) async fn verify(repository: &Repository<'_>, digest: &str, keys: &[PublicKey]) -> Result<()> {
    let tagged = repository.manifest_named(&format!("{}.sig", digest.replace(':', "-"))).await;
    let referrers = repository.referrers(digest).await;
    let mut manifests: Vec<OciImageManifest> = Vec::new();
    for referrer in referrers.iter().flatten().take(MOST_SIGNATURES) {
        manifests.extend(repository.manifest_named(referrer).await);
    }
    let layers = manifests.iter().chain(&tagged).flat_map(|manifest| &manifest.layers);
    let layers = Vec::from_iter(layers.filter(|it| [SIMPLE_SIGNING, BUNDLE].contains(&it.media_type.as_str())));
    for layer in layers.iter().take(MOST_SIGNATURES) {
        let blob = repository.blob(layer, LARGEST).await.context("cannot read its signature")?;
        let Some((message, signatures)) = approval(layer, blob, digest) else { continue };
        if signatures.iter().any(|signature| keys.iter().any(|key| key.signed(&message, signature))) {
            return Ok(());
        }
    }
    ensure!(layers.is_empty(), "none of its signatures is by a key of --policy-key");
    bail!("the registry gave no signature for it; sign it with `cosign sign --key`")
}

/// The signed bytes and their signatures, if the blob approves of the manifest with this digest.
fn approval(layer: &OciDescriptor, blob: Vec<u8>, digest: &str) -> Option<(Vec<u8>, Vec<Vec<u8>>)> {
    let json: Value = serde_json::from_slice(&blob).ok()?;
    let decode = |text: &str| BASE64_STANDARD.decode(text).ok();
    if layer.media_type == SIMPLE_SIGNING {
        let signature = decode(layer.annotations.as_ref()?.get(SIGNATURE)?)?;
        return (json["critical"]["image"]["docker-manifest-digest"] == digest).then(|| (blob, vec![signature]));
    }
    let envelope = &json["dsseEnvelope"];
    let payload = decode(envelope["payload"].as_str()?)?;
    let statement: Value = serde_json::from_slice(&payload).ok()?;
    let is_it = |subject: &Value| subject["digest"]["sha256"].as_str() == digest.strip_prefix("sha256:");
    (statement["predicateType"] == APPROVAL && statement["subject"].as_array()?.iter().any(is_it)).then_some(())?;
    let signatures = envelope["signatures"].as_array()?.iter().filter_map(|it| decode(it["sig"].as_str()?));
    let head = format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len());
    Some(([head.into_bytes(), payload].concat(), signatures.take(MOST_SIGNATURES).collect()))
}

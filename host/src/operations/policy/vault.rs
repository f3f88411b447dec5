//! Keeps the bytes of good policies in ConfigMaps, as their file or tag may be overwritten by a bad one.

use std::collections::BTreeSet;

use anyhow::Result;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};

use crate::sandbox;

const LABEL: &str = "bayplan.dev/policy";
const KEY: &str = "part";
/// A ConfigMap holds 1 MiB.
const PART_SIZE: usize = 768 * 1024;
/// etcd is no place for more. A larger policy can only be restored from its source.
pub(super) const LARGEST: usize = 16 * 1024 * 1024;

pub(super) struct Vault<'a>(pub(super) &'a Api<ConfigMap>);

impl Vault<'_> {
    pub(super) async fn put(&self, digest: &str, bytes: &[u8]) -> Result<()> {
        for (index, part) in bytes.chunks(PART_SIZE).enumerate() {
            let name = name(digest, index);
            if self.0.get_metadata_opt(&name).await?.is_some() {
                continue;
            }
            let labels = Some([(LABEL.to_owned(), short(digest))].into());
            let map = ConfigMap {
                metadata: ObjectMeta { name: Some(name), labels, ..ObjectMeta::default() },
                binary_data: Some([(KEY.to_owned(), ByteString(part.to_vec()))].into()),
                immutable: Some(true),
                data: None,
            };
            self.0.create(&PostParams::default(), &map).await?;
        }
        Ok(())
    }

    /// None if the parts are missing, or are not what `digest` names.
    pub(super) async fn get(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        for index in 0..LARGEST.div_ceil(PART_SIZE) {
            let Some(map) = self.0.get_opt(&name(digest, index)).await? else { break };
            bytes.extend(map.binary_data.unwrap_or_default().remove(KEY).unwrap_or_default().0);
        }
        Ok((sandbox::digest(&bytes) == digest).then_some(bytes))
    }

    pub(super) async fn keep_only(&self, digests: impl Iterator<Item = &str>) -> Result<()> {
        let kept: BTreeSet<String> = digests.map(short).collect();
        for map in self.0.list_metadata(&ListParams::default().labels(LABEL)).await? {
            if map.labels().get(LABEL).is_some_and(|digest| !kept.contains(digest)) {
                self.0.delete(&map.name_any(), &DeleteParams::default()).await?;
            }
        }
        Ok(())
    }
}

fn name(digest: &str, index: usize) -> String {
    format!("bayplan-policy-{}-{index}", short(digest))
}

fn short(digest: &str) -> String {
    digest.trim_start_matches("sha256:").chars().filter(char::is_ascii_hexdigit).take(32).collect()
}

//! Keeps the track record in the state, and the bytes of its good policies in ConfigMaps beside it, as their file
//! or tag may be overwritten by a bad one.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_reconcile::breakers::stored::{self, Data};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::time::{Instant, timeout};

use super::loader::Fetched;
use super::track_record::{TrackRecord, Version};
use crate::kube::crds::policy::BUILTIN;
use crate::kube::state::StateMap;
use crate::sandbox;

/// The key of the state that holds the [`TrackRecord`].
const RECORD_KEY: &str = "ledger";
const LABEL: &str = "bayplan.dev/policy";
const KEY: &str = "part";
/// A ConfigMap holds 1 MiB.
const PART_SIZE: usize = 768 * 1024;
/// etcd is no place for more. A larger policy can only be restored from its source.
const LARGEST: usize = 16 * 1024 * 1024;
const STORE_TIME: Duration = Duration::from_secs(30);
const SAVE_RETRY: Duration = Duration::from_secs(5);

pub(super) struct LastGoodStore {
    /// None in a dry run, which keeps nothing.
    state: Option<StateMap>,
    saved: TrackRecord,
    next_save: Instant,
}

impl LastGoodStore {
    pub(super) fn new(state: Option<StateMap>, data: &Data) -> Self {
        Self { state, saved: stored::value(data, RECORD_KEY), next_save: Instant::now() }
    }

    /// The record as it would outlive a restart.
    pub(super) fn saved(&self) -> &TrackRecord {
        &self.saved
    }

    /// None if no copy is kept.
    pub(super) async fn bytes(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let Some(state) = &self.state else { return Ok(None) };
        timeout(STORE_TIME, Copies(state.neighbours()).get(digest)).await?
    }

    /// Saves `record` if it has changed, with those of the `good` policies that are new to it.
    pub(super) async fn save(&mut self, record: &TrackRecord, good: &[&Fetched]) {
        if *record == self.saved || Instant::now() < self.next_save {
            return;
        }
        match timeout(STORE_TIME, self.write(record, good)).await.context("the API server does not answer").flatten() {
            Ok(()) => self.saved = record.clone(),
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "the last good policy would not outlive a restart");
                self.next_save = Instant::now() + SAVE_RETRY;
            }
        }
    }

    /// The bytes go first and are pruned last, so that the record never names what is not there.
    async fn write(&self, record: &TrackRecord, good: &[&Fetched]) -> Result<()> {
        let Some(state) = &self.state else { return Ok(()) };
        let copies = Copies(state.neighbours());
        for Fetched { version, components } in good.iter().filter(|it| !self.saved.good.contains(&it.version)) {
            for (digest, bytes) in components.iter().filter(|it| version.source != BUILTIN || *it.0 != version.digest) {
                if bytes.len() > LARGEST {
                    tracing::warn!(digest, "the component is too large to keep a copy of; pin its source");
                } else {
                    copies.put(digest, bytes).await?;
                }
            }
        }
        state.write([stored::change(RECORD_KEY, record)].into()).await?;
        copies.keep_only(&Vec::from_iter(record.good.iter().flat_map(Version::digests))).await
    }
}

/// Components by digest, each cut into ConfigMaps.
struct Copies<'a>(&'a Api<ConfigMap>);

impl Copies<'_> {
    async fn put(&self, digest: &str, bytes: &[u8]) -> Result<()> {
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
    async fn get(&self, digest: &str) -> Result<Option<Vec<u8>>> {
        let mut bytes = Vec::new();
        for index in 0..LARGEST.div_ceil(PART_SIZE) {
            let Some(map) = self.0.get_opt(&name(digest, index)).await? else { break };
            bytes.extend(map.binary_data.unwrap_or_default().remove(KEY).unwrap_or_default().0);
        }
        Ok((sandbox::digest(&bytes) == digest).then_some(bytes))
    }

    async fn keep_only(&self, digests: &[String]) -> Result<()> {
        let kept: BTreeSet<String> = digests.iter().map(|digest| short(digest)).collect();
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

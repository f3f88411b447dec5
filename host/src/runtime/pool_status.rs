//! Has each Pool say in its status whether it can be read. The writes are made off the loop and off the watch.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Client;
use kube::api::ObjectMeta;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::kube::crds::{Condition, PoolStatus};
use crate::kube::{Raw, writes};
use crate::output::clip;

const WRITE_TIME: Duration = Duration::from_secs(10);
const RETRY_TIME: Duration = Duration::from_secs(15);
const LONGEST_MESSAGE: usize = 1024;

/// The statuses that are yet to be written, by the name of their Pool.
#[derive(Clone, Default)]
pub(super) struct PoolStatuses(watch::Sender<BTreeMap<String, Due>>);

#[derive(Clone, PartialEq)]
struct Due {
    /// The version of the Pool that it is about.
    resource_version: Option<String>,
    status: PoolStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: ObjectMeta,
    status: PoolStatus,
}

impl PoolStatuses {
    /// `fault` is why this version of the Pool cannot be read.
    pub(super) fn seen(&self, pool: &Raw, fault: Option<&anyhow::Error>) {
        let Stored { metadata, status: former } = pool.parse().unwrap_or_default();
        let (status, reason, message) = match fault {
            Some(fault) => ("False", "Malformed", clip(&fault.to_string(), LONGEST_MESSAGE)),
            None => ("True", "Valid", "Bayplan has read this spec".to_owned()),
        };
        let ready = Condition::ready(status, reason, &message, metadata.generation, &former.conditions);
        let status = PoolStatus { conditions: vec![ready] };
        if status == former {
            return self.forget(&pool.key());
        }
        let due = Due { resource_version: metadata.resource_version, status };
        self.0.send_modify(|all| drop(all.insert(pool.key(), due)));
    }

    pub(super) fn forget(&self, name: &str) {
        self.0.send_if_modified(|all| all.remove(name).is_some());
    }

    pub(super) fn listed(&self, names: &HashSet<String>) {
        self.0.send_modify(|all| all.retain(|name, _| names.contains(name)));
    }

    /// Runs until it is dropped. A write that fails is made again, as the CRD or the role may yet be upgraded.
    pub(super) async fn write(self, client: Client) -> Result<()> {
        let (mut changes, mut has_warned) = (self.0.subscribe(), false);
        loop {
            let all = changes.wait_for(|all| !all.is_empty()).await?.clone();
            let mut failure = None;
            for (name, due) in all {
                let write = writes::save_pool_status(&client, &name, due.resource_version.as_deref(), &due.status);
                match timeout(WRITE_TIME, write).await.context("no answer came").flatten() {
                    Ok(()) => self.0.send_modify(|all| all.retain(|other, newer| *other != name || *newer != due)),
                    Err(error) => failure = Some((name, format!("{error:#}"))),
                }
            }
            if let Some((pool, error)) = &failure {
                if !has_warned {
                    tracing::warn!(pool, error, "cannot write a Pool's status; are the CRDs and the role up to date?");
                }
                tokio::time::sleep(RETRY_TIME).await;
            }
            has_warned = failure.is_some();
        }
    }
}

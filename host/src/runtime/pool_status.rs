//! Keeps each Pool's status true. The writes are made off the loop and off the watch.

use std::collections::{BTreeMap, HashSet};
use std::time::Duration;

use anyhow::{Context, Result};
use bayplan_contract::{Snapshot, amount, format_amount};
use bayplan_objects::matches_no_type;
use kube::Client;
use kube::api::ObjectMeta;
use serde::Deserialize;
use tokio::sync::watch;
use tokio::time::timeout;

use crate::blocking::unblock;
use crate::cost::by_pool;
use crate::kube::crds::{Condition, PoolStatus};
use crate::kube::{Raw, writes};
use crate::output::clip;
use crate::policy::Pass;

const WRITE_TIME: Duration = Duration::from_secs(10);
const RETRY_TIME: Duration = Duration::from_secs(15);
const LONGEST_MESSAGE: usize = 1024;

/// How long changes are gathered, as a growing fleet changes with each pass.
const GATHER_TIME: Duration = Duration::from_secs(1);
const NO_MATCHING_TYPE: &str = "NoMatchingType";

/// By the Pool's name.
#[derive(Clone, Default)]
pub(super) struct PoolStatuses(watch::Sender<BTreeMap<String, Known>>);

#[derive(Clone)]
struct Known {
    stored: Stored,
    /// Why its spec cannot be read.
    fault: Option<String>,
    /// Until a pass has seen it, as its status had it.
    found: Found,
    /// What was last sent for this version of it. The watch will show the outcome.
    sent: Option<PoolStatus>,
}

/// What a pass has shown of a Pool.
#[derive(Clone)]
struct Found {
    /// Without conditions.
    usage: PoolStatus,
    matches_no_type: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Stored {
    metadata: ObjectMeta,
    status: PoolStatus,
}

impl Known {
    /// The status to write, if the Pool has another.
    fn due(&self) -> Option<PoolStatus> {
        let (status, reason, message) = match &self.fault {
            Some(fault) => ("False", "Malformed", fault.as_str()),
            None if self.found.matches_no_type => {
                ("False", NO_MATCHING_TYPE, "no instance type meets its requirements, so it can launch nothing")
            }
            None => ("True", "Valid", "Bayplan has read this spec"),
        };
        let Stored { metadata, status: former } = &self.stored;
        let told = self.sent.as_ref().unwrap_or(former);
        let ready = Condition::ready(status, reason, message, metadata.generation, &told.conditions);
        Some(PoolStatus { conditions: vec![ready], ..self.found.usage.clone() }).filter(|status| status != told)
    }
}

impl PoolStatuses {
    /// `fault` is why this version of the Pool cannot be read. Returns whether more than its status has changed.
    pub(super) fn seen(&self, pool: &Raw, fault: Option<&anyhow::Error>) -> bool {
        let stored: Stored = pool.parse().unwrap_or_default();
        let essence = |it: &ObjectMeta| ObjectMeta { resource_version: None, managed_fields: None, ..it.clone() };
        let earlier =
            self.0.borrow().get(&pool.key()).cloned().filter(|it| it.stored.metadata.uid == stored.metadata.uid);
        let is_news = stored.metadata.generation.is_none()
            || earlier.as_ref().is_none_or(|it| essence(&it.stored.metadata) != essence(&stored.metadata));
        let matches_no_type = stored.status.conditions.iter().any(|it| it.reason == NO_MATCHING_TYPE);
        let found = earlier.map_or_else(|| Found { usage: stored.status.clone(), matches_no_type }, |it| it.found);
        let fault = fault.map(|fault| clip(&fault.to_string(), LONGEST_MESSAGE));
        self.0.send_modify(|all| drop(all.insert(pool.key(), Known { stored, fault, found, sent: None })));
        is_news
    }

    pub(super) fn forget(&self, name: &str) {
        self.0.send_if_modified(|all| all.remove(name).is_some());
    }

    pub(super) fn listed(&self, names: &HashSet<String>) {
        self.0.send_modify(|all| all.retain(|name, _| names.contains(name)));
    }

    /// Takes in what each pass shows. Runs until it is dropped.
    pub(super) async fn follow(self, mut passes: watch::Receiver<Option<Pass>>) -> Result<()> {
        loop {
            passes.changed().await?;
            let Some(Pass { planned, .. }) = passes.borrow_and_update().clone() else { continue };
            let findings = unblock(move || Ok(findings(&planned.input.snapshot))).await?;
            self.0.send_modify(|all| {
                for (name, found) in findings {
                    all.entry(name).and_modify(|known| known.found = found);
                }
            });
            tokio::time::sleep(GATHER_TIME).await;
        }
    }

    /// Runs until it is dropped. A write that fails is made again, as the CRD or the role may yet be upgraded.
    pub(super) async fn write(self, client: Client) -> Result<()> {
        let (mut changes, mut has_warned) = (self.0.subscribe(), false);
        loop {
            let all = changes.wait_for(|all| all.values().any(|known| known.due().is_some())).await?.clone();
            let mut failure = None;
            for (name, known) in all {
                let (Some(due), Stored { metadata, status: former }) = (known.due(), &known.stored) else { continue };
                let version = &metadata.resource_version;
                let write = writes::save_pool_status(&client, &name, version.as_deref(), (&due, former));
                match timeout(WRITE_TIME, write).await.context("no answer came").flatten() {
                    Ok(()) => self.0.send_modify(|all| {
                        let same = all.get_mut(&name).filter(|it| it.stored.metadata.resource_version == *version);
                        same.into_iter().for_each(|known| known.sent = Some(due.clone()));
                    }),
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

fn findings(snapshot: &Snapshot) -> Vec<(String, Found)> {
    let costs = by_pool(snapshot);
    let of_pool = |pool: &bayplan_contract::Pool| {
        let (nodes, hourly_cost) = costs.get(&pool.name).copied().unwrap_or_default();
        let total = |name: &str| {
            let own = snapshot.nodes.iter().filter(|node| node.pool.as_ref() == Some(&pool.name));
            (
                name.to_owned(),
                format_amount(name, own.map(|node| amount(&node.capacity, name)).fold(0, i64::saturating_add)),
            )
        };
        let limited = pool.limits.iter().map(|(name, _)| name.as_str()).filter(|name| *name != "nodes");
        let resources = limited.chain(["cpu", "memory"]).map(total).collect();
        let usage = PoolStatus { conditions: Vec::new(), nodes, resources, hourly_cost };
        (pool.name.clone(), Found { usage, matches_no_type: matches_no_type(pool, &snapshot.instance_types) })
    };
    snapshot.pools.iter().map(of_pool).collect()
}

//! Whole TPU slices, each a GKE node pool.

mod api;
mod args;
mod node_pool;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use async_trait::async_trait;
use k8s_openapi::api::core::v1::Node;
use kube::{Client, ResourceExt};
use tokio::sync::{Mutex, Notify};
use tokio::time::{Instant, Interval, MissedTickBehavior};

pub(super) use args::Args;

use super::mirror::Mirror;
use super::{Machine, MachineState, Provider, ProviderError, Request};
use crate::kube::Collection;
use api::{Api, Operation};
use node_pool::NodePool;

/// The label by which a Node names its node pool.
const NODE_POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
const POLL_INTERVAL: Duration = Duration::from_secs(5);
/// How long a list of node pools serves, so that a busy loop does not use up the API's quota.
const LIST_AGE: Duration = Duration::from_secs(2);

pub(super) struct Gke {
    args: Args,
    api: Api,
    /// The name of each Node's node pool.
    nodes: Mirror<String>,
    /// Held across calls: GKE takes one change of a cluster at a time anyway.
    known: Mutex<Known>,
    changed: Arc<Notify>,
    polls: Mutex<Interval>,
}

#[derive(Default)]
struct Known {
    pools: Vec<NodePool>,
    listed_at: Option<Instant>,
    /// By node pool. A restart forgets these, and then the pools' own status has to do.
    work: BTreeMap<String, Work>,
}

/// An operation that we started, and how it failed if it did.
enum Work {
    /// With the pool as it was asked for, since GKE may not list it yet, or any more.
    Creating(Operation, NodePool),
    Deleting(Operation),
}

impl Gke {
    pub(super) async fn connect(args: Args, client: Client) -> anyhow::Result<Self> {
        let api = Api::connect(&args).await?;
        api.node_pools().await.context("cannot list the GKE cluster's node pools")?;
        let changed = Arc::default();
        let source = Collection::new("Nodes", kube::Api::<Node>::all(client)).labels(NODE_POOL_LABEL);
        let nodes = Mirror::start(source, |node: Node| node.labels().get(NODE_POOL_LABEL).cloned(), &changed);
        let mut polls = tokio::time::interval(POLL_INTERVAL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        Ok(Self { args, api, nodes, known: Mutex::default(), changed, polls: Mutex::new(polls) })
    }

    /// Polls the operations first, so that the list is at least as new as what they say.
    async fn refresh(&self, known: &mut Known) -> Result<(), ProviderError> {
        if known.listed_at.is_some_and(|time| time.elapsed() < LIST_AGE) {
            return Ok(());
        }
        for work in known.work.values_mut() {
            let (Work::Creating(operation, _) | Work::Deleting(operation)) = work;
            if !operation.is_done() {
                *operation = self.api.poll(operation).await?;
            }
        }
        known.pools = self.api.node_pools().await?;
        known.listed_at = Some(Instant::now());
        known.work.retain(|name, work| match work {
            Work::Creating(operation, _) => !operation.is_done() || operation.failure().is_some(),
            Work::Deleting(_) => known.pools.iter().any(|pool| pool.name == *name),
        });
        Ok(())
    }
}

impl Known {
    /// Our machines, each with the name of its node pool.
    fn machines(&self) -> Vec<(&str, Machine)> {
        let unlisted = self.work.iter().filter_map(|(name, work)| match work {
            Work::Creating(_, pool) if !self.pools.iter().any(|listed| listed.name == *name) => Some(pool),
            _ => None,
        });
        let machines = self.pools.iter().chain(unlisted).filter_map(|pool| {
            let mut machine = pool.machine()?;
            match self.work.get(&pool.name) {
                _ if machine.state == MachineState::Leaving => {}
                Some(Work::Creating(operation, _)) => {
                    machine.state = operation.failure().unwrap_or(MachineState::Pending)
                }
                Some(Work::Deleting(_)) => machine.state = MachineState::Leaving,
                None => {}
            }
            Some((pool.name.as_str(), machine))
        });
        machines.collect()
    }
}

#[async_trait]
impl Provider for Gke {
    async fn launch(&self, request: &Request) -> Result<(), ProviderError> {
        let (body, pool) = node_pool::manifest(request, &self.args)?;
        let mut known = self.known.lock().await;
        self.refresh(&mut known).await?;
        // GKE may check quota before it checks names, and our own pool would then read as a stock-out.
        if known.machines().iter().any(|(_, machine)| machine.id == request.id) {
            return Ok(());
        }
        known.listed_at = None;
        if let Some(operation) = self.api.create(&body).await? {
            known.work.insert(pool.name.clone(), Work::Creating(operation, pool));
        }
        Ok(())
    }

    async fn remove(&self, id: &str) -> Result<(), ProviderError> {
        let mut known = self.known.lock().await;
        self.refresh(&mut known).await?;
        let found = known.machines().into_iter().find(|(_, machine)| machine.id == id);
        let (name, state) =
            found.map(|(name, machine)| (name.to_owned(), machine.state)).ok_or(ProviderError::NotFound)?;
        match known.work.get(&name) {
            Some(Work::Deleting(operation)) if operation.is_done() && operation.failure().is_some() => {
                let cause = format!("GKE could not delete node pool {name}: {}", operation.message());
                known.work.remove(&name);
                return Err(ProviderError::Retry(cause));
            }
            _ if state == MachineState::Leaving => return Ok(()),
            // A pool that is not listed yet would answer 404, and come up afterwards.
            Some(Work::Creating(operation, _)) if !operation.is_done() => {
                return Err(ProviderError::Retry(format!("GKE is still creating node pool {name}")));
            }
            _ => {}
        }
        known.listed_at = None;
        match self.api.delete(&name).await {
            Ok(operation) => drop(known.work.insert(name, Work::Deleting(operation))),
            Err(ProviderError::NotFound) => {
                known.work.remove(&name);
                return Err(ProviderError::NotFound);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Machine>, ProviderError> {
        let mut known = self.known.lock().await;
        self.refresh(&mut known).await?;
        let with_nodes = |nodes: &BTreeMap<String, String>| {
            let of = |pool: &str| nodes.iter().filter(|(_, of)| *of == pool).map(|(name, _)| name.clone()).collect();
            known.machines().into_iter().map(|(pool, machine)| Machine { nodes: of(pool), ..machine }).collect()
        };
        self.nodes.read(with_nodes).await
    }

    async fn changed(&self) {
        let mut polls = self.polls.lock().await;
        tokio::select! {
            _ = polls.tick() => {}
            () = self.changed.notified() => {}
        }
    }
}

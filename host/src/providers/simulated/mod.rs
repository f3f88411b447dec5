//! A stand-in for both cloud and kubelet, whose machines exist only in the API server.
//!
//! Each machine is a record in a Lease, so it outlives this process as a real one would. While this
//! process leads, [`nodes`] boots and tends the machines' Nodes, and [`pods`] runs their pods.

mod args;
mod devices;
mod nodes;
mod pods;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bayplan_contract::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Node;
use kube::api::{DeleteParams, ObjectMeta, Patch, PatchParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::Notify;

pub(super) use args::Args;

use super::error::{api_error, has_code};
use super::mirror::{Mirror, version_of};
use super::{Machine, MachineState, Provider, ProviderError, Request};
use crate::clock::now;
use crate::kube::Collection;

/// Every cluster has it, and we need its Leases for heartbeats anyway.
const NAMESPACE: &str = "kube-node-lease";
/// The label on a machine's Lease, which holds its id.
const SIMULATED: &str = "bayplan.dev/simulated";
/// The annotation that holds a [`Record`].
const RECORD: &str = "bayplan.dev/simulated-machine";
/// The annotation that holds a [`Stage`].
const STAGE: &str = "bayplan.dev/simulated-stage";
/// How many writes each of the background loops has in flight.
const CONCURRENCY: usize = 16;
/// How long those loops rest after an error.
const RETRY: Duration = Duration::from_secs(1);

pub(super) struct Simulated {
    args: Args,
    client: Client,
    leases: Api<Lease>,
    machines: Mirror<(Arc<Record>, Stage)>,
    changed: Arc<Notify>,
    /// Wakes the loop that boots machines.
    work: Arc<Notify>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    request: Request,
    created_at: Timestamp,
    boots_at: Timestamp,
    /// How many of its hosts ever register.
    joining: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Booting,
    Booted,
    Leaving,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Booting => "booting",
            Self::Booted => "booted",
            Self::Leaving => "leaving",
        }
    }
}

impl Record {
    fn read(lease: Lease) -> Option<(Arc<Self>, Stage)> {
        let record = serde_json::from_str(lease.annotations().get(RECORD)?)
            .inspect_err(
                |error| tracing::warn!(lease = lease.name_any(), %error, "skipping a malformed simulated machine"),
            )
            .ok()?;
        let named = |stage: &Stage| lease.annotations().get(STAGE).is_some_and(|name| name == stage.name());
        Some((Arc::new(record), [Stage::Booted, Stage::Leaving].into_iter().find(named).unwrap_or(Stage::Booting)))
    }

    fn node_names(&self) -> Vec<String> {
        match self.request.slice {
            Some(_) => (0..self.joining).map(|host| format!("{}-{host}", self.request.id)).collect(),
            None => (0..self.joining.min(1)).map(|_| self.request.id.clone()).collect(),
        }
    }
}

fn lease_name(id: &str) -> String {
    format!("{id}.simulated.bayplan.dev")
}

impl Simulated {
    pub(super) fn new(args: Args, client: Client) -> Self {
        let leases = Api::namespaced(client.clone(), NAMESPACE);
        let changed = Arc::default();
        let source = Collection::new("simulated machines", leases.clone()).labels(SIMULATED);
        let machines = Mirror::start(source, Record::read, &changed);
        Self { args, client, leases, machines, changed, work: Arc::default() }
    }

    async fn record_of(&self, id: &str) -> Result<Option<Lease>, ProviderError> {
        self.leases.get_opt(&lease_name(id)).await.map_err(|error| api_error("read a simulated machine", &error))
    }

    /// Fails if the record has changed since `lease` was read, so that a boot cannot undo a removal.
    async fn set_stage(&self, lease: &Lease, stage: Stage) -> Result<(), ProviderError> {
        let patch =
            json!({"metadata": {"resourceVersion": lease.resource_version(), "annotations": {STAGE: stage.name()}}});
        let written = self.leases.patch(&lease.name_any(), &PatchParams::default(), &Patch::Merge(patch)).await;
        let written = written.map_err(|error| api_error("update a simulated machine", &error))?;
        self.machines.catch_up(version_of(&written)).await
    }

    /// Deletes a machine's Nodes and then its record, so that a crash in between leaks nothing.
    async fn destroy(&self, record: &Record) -> Result<(), ProviderError> {
        let gone = |error: kube::Error| match has_code(&error, 404) {
            true => Ok(()),
            false => Err(api_error("delete a simulated machine", &error)),
        };
        let nodes = Api::<Node>::all(self.client.clone());
        for name in record.node_names() {
            self.withdraw(record, &name).await.or_else(gone)?;
            nodes.delete(&name, &DeleteParams::default()).await.map(drop).or_else(gone)?;
        }
        self.leases.delete(&lease_name(&record.request.id), &DeleteParams::default()).await.map(drop).or_else(gone)
    }
}

#[async_trait]
impl Provider for Simulated {
    async fn launch(&self, request: &Request) -> Result<(), ProviderError> {
        let choice = &request.offer.choice;
        if self.args.sold_out(choice) && self.record_of(&request.id).await?.is_none() {
            let (name, zone) = (&choice.instance_type, &choice.zone);
            return Err(ProviderError::NoCapacity(format!("{} {name} is sold out in {zone}", choice.capacity_type)));
        }
        let record = Record {
            request: Request { alternatives: Vec::new(), ..request.clone() },
            created_at: now(),
            boots_at: now().saturating_add(self.args.boot_delay),
            joining: request.hosts().saturating_sub(self.args.never_joins(choice).into()),
        };
        let metadata = ObjectMeta {
            name: Some(lease_name(&request.id)),
            labels: Some([(SIMULATED.into(), request.id.clone())].into()),
            annotations: Some([(RECORD.into(), json!(record).to_string())].into()),
            ..ObjectMeta::default()
        };
        let lease = match self.leases.create(&PostParams::default(), &Lease { metadata, spec: None }).await {
            Ok(lease) => Some(lease),
            Err(error) if has_code(&error, 409) => self.record_of(&request.id).await?,
            Err(error) => return Err(api_error("record a simulated machine", &error)),
        };
        self.machines.catch_up(lease.as_ref().map_or(0, version_of)).await?;
        self.work.notify_one();
        Ok(())
    }

    async fn remove(&self, id: &str) -> Result<(), ProviderError> {
        self.set_stage(&self.record_of(id).await?.ok_or(ProviderError::NotFound)?, Stage::Leaving).await?;
        self.work.notify_one();
        Ok(())
    }

    async fn list(&self) -> Result<Vec<Machine>, ProviderError> {
        let machine = |(record, stage): &(Arc<Record>, Stage)| Machine {
            id: record.request.id.clone(),
            pool: record.request.pool.clone(),
            state: match stage {
                Stage::Booting => MachineState::Pending,
                Stage::Booted => MachineState::Running,
                Stage::Leaving => MachineState::Leaving,
            },
            choice: Some(record.request.offer.choice.clone()),
            hosts: record.request.hosts(),
            slice: record.request.slice.as_ref().map(|slice| slice.name.clone()),
            nodes: if *stage == Stage::Booting { Vec::new() } else { record.node_names() },
            created_at: Some(record.created_at),
        };
        self.machines.read(|machines| machines.values().map(machine).collect()).await
    }

    async fn changed(&self) {
        self.changed.notified().await;
    }

    async fn serve(&self) {
        let nodes = nodes::Nodes::watch(self);
        tokio::join!(nodes.tend(), nodes.send_heartbeats(), pods::run(self, &nodes));
    }
}

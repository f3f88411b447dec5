//! Machines from Cluster API: each opted-in MachineDeployment is a pool with one instance type.
//!
//! A MachineDeployment has only a count, so identity is ours to keep. [`ledger`] makes each change of
//! the count happen once, and [`scaling`] stamps each Machine with the id that it answers.

mod catalog;
mod group;
mod ledger;
mod objects;
mod scaling;
mod templates;

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use async_trait::async_trait;
use bayplan_contract::{Node, keys};
use kube::api::{DynamicObject, ListParams};
use kube::{Api, Client, discovery};
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use super::manifests::incoming_node;
use super::mirror::Mirror;
use super::{Machine, MachineState, Provider, ProviderError, ProviderView, Request};
use crate::clock::now;
use crate::kube::Collection;
use catalog::Entry;
use group::Group;
use objects::{Deployment, Member};
use templates::Templates;

const GROUP: &str = "cluster.x-k8s.io";
/// How long a Machine that we did not ask for counts as capacity without having a Node.
const JOIN_TIME_MILLIS: i64 = 15 * 60 * 1000;
/// Gathers a burst of changes into one round of `serve`.
const DEBOUNCE: Duration = Duration::from_millis(250);
/// How often `serve` looks even if nothing has woken it.
const PERIOD: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, clap::Args)]
#[group(id = "cluster_api")]
#[command(next_help_heading = "Cluster API provider")]
pub(super) struct Args {
    /// The Cluster object that stands for this cluster
    #[arg(long = "cluster-api-cluster", id = "cluster_api_cluster", value_name = "NAMESPACE/NAME")]
    #[arg(required_if_eq("provider", "cluster-api"))]
    cluster: Option<String>,
    /// The management cluster's kubeconfig [default: this cluster manages itself]
    #[arg(long = "cluster-api-kubeconfig", id = "cluster_api_kubeconfig", value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The management cluster's kubeconfig context
    #[arg(long = "cluster-api-context", id = "cluster_api_context", value_name = "NAME")]
    context: Option<String>,
}

pub(super) struct ClusterApi {
    cluster: String,
    deployment_api: Api<DynamicObject>,
    machine_api: Api<DynamicObject>,
    deployments: Mirror<Deployment>,
    members: Mirror<Member>,
    templates: Templates,
    /// Held for every change, each of which takes several writes.
    writing: Mutex<()>,
    /// By MachineDeployment, the fault that was last logged.
    faults: std::sync::Mutex<HashMap<String, String>>,
    changed: Arc<Notify>,
    /// Passes `changed` on to `serve`.
    work: Notify,
}

impl ClusterApi {
    pub(super) async fn connect(args: Args, own_cluster: Client) -> anyhow::Result<Self> {
        let named = args.cluster.as_deref().and_then(|cluster| cluster.split_once('/'));
        let Some((namespace, cluster)) = named.filter(|(namespace, name)| !namespace.is_empty() && !name.is_empty())
        else {
            bail!("--cluster-api-cluster must be NAMESPACE/NAME, such as default/production");
        };
        let client = match (&args.kubeconfig, &args.context) {
            (None, None) => own_cluster,
            (file, context) => crate::kube::connect::client(file.as_deref(), context.as_deref()).await?,
        };
        let served = discovery::group(&client, GROUP).await.with_context(|| {
            format!("cannot find {GROUP} in the management cluster; is --cluster-api-kubeconfig right?")
        })?;
        let api = |kind: &str| {
            let (resource, _) = served.recommended_kind(kind).with_context(|| format!("{GROUP} has no {kind}"))?;
            anyhow::Ok(Api::namespaced_with(client.clone(), namespace, &resource))
        };
        let (deployment_api, machine_api) = (api("MachineDeployment")?, api("Machine")?);
        let listed = deployment_api.list(&ListParams::default()).await;
        let listed = listed.with_context(|| format!("cannot list the MachineDeployments of namespace {namespace}"))?;
        let mut deployments = listed.into_iter().filter_map(Deployment::read);
        if !deployments.any(|each| each.cluster == cluster && each.opted_in().is_some()) {
            tracing::warn!("no MachineDeployment of cluster {namespace}/{cluster} has opted in, so nothing scales yet");
        }

        let changed = Arc::default();
        let of_cluster = format!("{GROUP}/cluster-name={cluster}");
        Ok(Self {
            cluster: cluster.to_owned(),
            deployments: Mirror::start(
                Collection::new("MachineDeployments", deployment_api.clone()),
                Deployment::read,
                &changed,
            ),
            members: Mirror::start(
                Collection::new("Machines", machine_api.clone()).labels(&of_cluster),
                Member::read,
                &changed,
            ),
            templates: Templates::new(client, namespace),
            deployment_api,
            machine_api,
            writing: Mutex::default(),
            faults: std::sync::Mutex::default(),
            changed,
            work: Notify::new(),
        })
    }

    /// This cluster's MachineDeployments, each with its Machines, oldest first.
    async fn groups(&self) -> Result<Vec<Group>, ProviderError> {
        // In this order, since an id moves from a ledger to a Machine and must not be missed in both.
        let groups = self.deployments.read(|deployments| {
            let ours = deployments.values().filter(|deployment| deployment.cluster == self.cluster);
            ours.map(|each| (each.name.clone(), Group { deployment: each.clone(), members: Vec::new() })).collect()
        });
        let mut groups: BTreeMap<_, _> = groups.await?;
        for member in self.members.read(|members| members.values().cloned().collect::<Vec<_>>()).await? {
            let gone = || Group { deployment: Deployment::gone(&member.deployment), members: Vec::new() };
            groups.entry(member.deployment.clone()).or_insert_with(gone).members.push(member);
        }
        groups.values_mut().for_each(|group| group.members.sort_by_key(|member| member.created_at));
        Ok(groups.into_values().collect())
    }

    /// Logs a fault once, for as long as it lasts.
    fn report(&self, deployment: &str, fault: Option<&String>) {
        let Ok(mut faults) = self.faults.lock() else { return };
        match fault {
            Some(fault) if faults.insert(deployment.into(), fault.clone()).as_ref() != Some(fault) => {
                tracing::warn!(deployment, cause = fault, "leaving a MachineDeployment alone");
            }
            Some(_) => {}
            None => drop(faults.remove(deployment)),
        }
    }
}

/// The nodes that Cluster API is bringing up by itself.
fn incoming(group: &Group, entry: &Entry) -> Vec<Node> {
    let pool = &group.deployment.name;
    let is_coming = |member: &&Member| {
        member.node.is_none()
            && matches!(member.state, MachineState::Pending | MachineState::Running)
            && member.created_at.is_some_and(|time| now() - time < JOIN_TIME_MILLIS)
    };
    let expected = |member: &Member| {
        let mut labels = entry.labels.clone();
        labels.insert(keys::POOL.into(), pool.clone());
        let node = incoming_node(&member.name, labels, entry.allocatable.clone());
        Node { pool: Some(pool.clone()), taints: entry.taints.clone(), created_at: member.created_at, ..node }
    };
    group.unasked().filter(is_coming).map(expected).collect()
}

#[async_trait]
impl Provider for ClusterApi {
    async fn launch(&self, request: &Request) -> Result<(), ProviderError> {
        let _writing = self.writing.lock().await;
        self.scale_up(request).await
    }

    async fn remove(&self, id: &str) -> Result<(), ProviderError> {
        let _writing = self.writing.lock().await;
        self.scale_down(id).await
    }

    async fn list(&self) -> Result<Vec<Machine>, ProviderError> {
        Ok(self.groups().await?.iter().flat_map(Group::machines).collect())
    }

    async fn view(&self) -> Result<ProviderView, ProviderError> {
        let mut known = ProviderView::default();
        let groups = self.groups().await?;
        for group in &groups {
            let (deployment, name) = (&group.deployment, &group.deployment.name);
            let others = groups.iter().map(|other| &other.deployment).filter(|other| other.opted_in().is_some());
            let others: Vec<_> = others.map(|other| other.name.as_str()).filter(|other| other != name).collect();
            let entry = match &deployment.bounds {
                Ok(None) => Ok(None),
                Ok(Some(bounds)) => {
                    catalog::describe(deployment, *bounds, &self.templates.of(deployment).await, &others).map(Some)
                }
                Err(fault) => Err(fault.clone()),
            };
            self.report(name, entry.as_ref().err());
            let Ok(Some(entry)) = entry else {
                if !group.machines().is_empty() {
                    known.frozen.insert(name.clone(), "is in a MachineDeployment that Bayplan may not scale".into());
                }
                continue;
            };
            if let Some(why) = group.busy() {
                known.frozen.insert(name.clone(), format!("is in a MachineDeployment that is {why}"));
            }
            known.incoming.extend(incoming(group, &entry));
            known.min_nodes.insert(name.clone(), entry.min);
            known.objects.extend([entry.pool, entry.instance_type]);
        }
        Ok(known)
    }

    async fn changed(&self) {
        self.changed.notified().await;
        self.work.notify_one();
    }

    async fn serve(&self) {
        loop {
            let settled = async {
                let _writing = self.writing.lock().await;
                self.settle_all().await
            };
            if let Err(error) = settled.await {
                tracing::warn!(%error, "cannot keep track of Cluster API's Machines; trying again");
            }
            sleep(DEBOUNCE).await;
            let _ = timeout(PERIOD, self.work.notified()).await;
        }
    }
}

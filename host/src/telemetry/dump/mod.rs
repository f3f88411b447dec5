//! The cache debugger: what the controller believes, and how that differs from the API server.

#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bayplan_contract::{Resources, add_resources};
use bayplan_objects::Cluster;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Client;
use kube::api::PartialObjectMeta;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::health::Health;
use crate::kube::pager;

const ANSWER_TIME: Duration = Duration::from_secs(60);

/// Every Node and Pod in the controller's cache.
#[derive(Clone, Debug, Default)]
struct CacheCopy {
    nodes: Vec<CachedNode>,
    pods: Vec<CachedPod>,
}

#[derive(Clone, Debug, Default)]
struct CachedNode {
    name: String,
    allocatable: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CachedPod {
    namespace: String,
    name: String,
    uid: String,
    phase: String,
    /// Empty if it is not bound.
    #[serde(skip)]
    node: String,
    nominated_node: Option<String>,
    #[serde(skip)]
    requests: Resources,
}

/// Asks the loop, which owns the cache, for a copy.
pub(crate) type CacheRequest = oneshot::Sender<Cluster>;

/// Takes dumps.
#[derive(Clone)]
pub(crate) struct Dumper {
    client: Client,
    health: Health,
    requests: mpsc::Sender<CacheRequest>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dump {
    nodes: Vec<NodeDump>,
    waiting_pods: Vec<CachedPod>,
    /// None if the API server could not be read, which is when a dump is most wanted.
    comparison: Option<Comparison>,
    comparison_error: Option<String>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct NodeDump {
    name: String,
    /// The Node is gone, and pods are still bound to it.
    deleted: bool,
    requested: BTreeMap<String, i64>,
    allocatable: BTreeMap<String, i64>,
    scheduled_pods: Vec<CachedPod>,
    nominated_pods: Vec<CachedPod>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Comparison {
    nodes: Difference,
    pods: Difference,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Difference {
    /// In the API server only.
    missed: Vec<String>,
    /// In the cache only.
    redundant: Vec<String>,
}

/// The identities of some nodes and pods.
struct Census {
    nodes: BTreeSet<String>,
    pods: BTreeSet<String>,
}

impl Dumper {
    /// Also returns the requests that the loop must answer.
    pub(crate) fn new(client: Client, health: Health) -> (Self, mpsc::Receiver<CacheRequest>) {
        let (requests, receiver) = mpsc::channel(4);
        (Self { client, health, requests }, receiver)
    }

    pub(crate) async fn dump(&self) -> Result<Dump> {
        ensure!(self.health.is_leading(), "this controller is standing by, and only the leader has a cache");
        let before = self.cache().await?.census();
        let listed = tokio::time::timeout(ANSWER_TIME, Census::take(&self.client)).await;
        let cache = self.cache().await?;
        let listed = listed.context("the API server does not answer").flatten();
        let comparison = listed.map(|listed| Comparison::new(&before, &listed, &cache.census()));
        Ok(Dump::new(cache, comparison))
    }

    async fn cache(&self) -> Result<CacheCopy> {
        let (sender, receiver) = oneshot::channel();
        let exchange = async {
            self.requests.send(sender).await.ok()?;
            receiver.await.ok()
        };
        let cluster = tokio::time::timeout(ANSWER_TIME, exchange).await.ok().flatten();
        Ok(CacheCopy::of(&cluster.context("the loop does not answer")?))
    }
}

impl Dump {
    fn new(mut cache: CacheCopy, comparison: Result<Comparison>) -> Self {
        let mut nodes = BTreeMap::new();
        for CachedNode { name, allocatable } in cache.nodes {
            let allocatable = allocatable.into_iter().collect();
            nodes.insert(name.clone(), NodeDump { name, allocatable, ..NodeDump::default() });
        }
        cache.pods.retain(|pod| !matches!(pod.phase.as_str(), "Succeeded" | "Failed"));
        cache.pods.sort_by(|one, other| (&one.namespace, &one.name).cmp(&(&other.namespace, &other.name)));
        let (waiting_pods, bound): (Vec<_>, Vec<_>) = cache.pods.into_iter().partition(|pod| pod.node.is_empty());
        for pod in bound {
            let gone = || NodeDump { name: pod.node.clone(), deleted: true, ..NodeDump::default() };
            nodes.entry(pod.node.clone()).or_insert_with(gone).scheduled_pods.push(pod);
        }
        for pod in &waiting_pods {
            if let Some(node) = pod.nominated_node.as_ref().and_then(|name| nodes.get_mut(name)) {
                node.nominated_pods.push(pod.clone());
            }
        }
        for node in nodes.values_mut() {
            let mut requested = Resources::new();
            node.scheduled_pods.iter().for_each(|pod| add_resources(&mut requested, &pod.requests, 1));
            node.requested = requested.into_iter().collect();
        }
        let comparison_error = comparison.as_ref().err().map(|error| format!("{error:#}"));
        Self { nodes: nodes.into_values().collect(), waiting_pods, comparison: comparison.ok(), comparison_error }
    }
}

impl Comparison {
    /// The cache is read before and after the listing, so that a change in between is not called a fault.
    fn new(before: &Census, listed: &Census, after: &Census) -> Self {
        let difference = |part: fn(&Census) -> &BTreeSet<String>| Difference {
            missed: part(listed).difference(part(after)).filter(|id| !part(before).contains(*id)).cloned().collect(),
            redundant: part(after).difference(part(listed)).filter(|id| part(before).contains(*id)).cloned().collect(),
        };
        Self { nodes: difference(|census| &census.nodes), pods: difference(|census| &census.pods) }
    }
}

impl CacheCopy {
    fn of(cluster: &Cluster) -> Self {
        let nodes = cluster
            .nodes()
            .values()
            .map(|node| CachedNode { name: node.meta.name.clone(), allocatable: node.allocatable.clone() });
        let pods = cluster.pods().values().map(|pod| CachedPod {
            namespace: pod.meta.namespace.clone(),
            name: pod.meta.name.clone(),
            uid: pod.meta.uid.clone(),
            phase: pod.status.phase.clone(),
            node: pod.node.clone(),
            nominated_node: Some(pod.status.nominated_node.clone()).filter(|node| !node.is_empty()),
            requests: pod.requests(),
        });
        Self { nodes: nodes.collect(), pods: pods.collect() }
    }

    fn census(&self) -> Census {
        Census {
            nodes: self.nodes.iter().map(|node| node.name.clone()).collect(),
            pods: self.pods.iter().map(|pod| pod_identity(&pod.namespace, &pod.name, &pod.uid)).collect(),
        }
    }
}

impl Census {
    async fn take(client: &Client) -> Result<Self> {
        let (mut nodes, mut pods) = (BTreeSet::new(), BTreeSet::new());
        let listed = pager::each(client, |node: PartialObjectMeta<Node>| nodes.extend(node.metadata.name));
        listed.await.context("cannot list nodes")?;
        let listed = pager::each(client, |PartialObjectMeta::<Pod> { metadata: pod, .. }| {
            let [namespace, name, uid] = [pod.namespace, pod.name, pod.uid].map(Option::unwrap_or_default);
            pods.insert(pod_identity(&namespace, &name, &uid));
        });
        listed.await.context("cannot list pods")?;
        Ok(Self { nodes, pods })
    }
}

fn pod_identity(namespace: &str, name: &str, uid: &str) -> String {
    format!("{namespace}/{name} ({uid})")
}

//! `bayplan release`.

use std::fmt::Debug;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use bayplan_contract::keys;
use bayplan_objects::{HANDED_OVER, Handover, TEMPLATE_HASH};
use bayplan_reconcile::launch::{self as record, CORDONED};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::blocking::block_on;
use crate::kube::connect::ClusterArgs;
use crate::kube::crds::Launch;
use crate::kube::state::StateArgs;
use crate::kube::{election, pager};
use crate::output;

/// How often to patch an object that keeps changing under us.
const ATTEMPTS: usize = 5;

#[derive(Debug, clap::Args)]
#[command(after_help = "Stop the controller first. No node, machine or pod is ended.")]
pub(super) struct Args {
    /// Only print what would be stripped
    #[arg(long)]
    dry_run: bool,
    /// Go ahead although a controller holds the Lease
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    state: StateArgs,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    block_on(release(&args))??;
    Ok(ExitCode::SUCCESS)
}

async fn release(args: &Args) -> Result<()> {
    let client = args.cluster.client().await?;
    let state = args.state.locate(&client).await?;
    let leader = election::leader(&client, &state.namespace).await.context("cannot read the Lease")?;
    if let Some(leader) = leader.filter(|_| !args.force && !args.dry_run) {
        bail!("controller {leader} is running, and would put everything back; stop it first, or use --force");
    }
    let mut in_flight = Vec::new();
    let listed = pager::each(&client, |launch: Launch| {
        let launch = record::Launch::from(launch);
        in_flight.extend(launch.in_flight().then_some(launch.name));
    });
    listed.await.context("cannot list launches")?;
    if !in_flight.is_empty() {
        let names = in_flight.join(", ");
        output::warn(format!("these launches are in flight; run this again once their nodes have joined: {names}"));
    }
    let pods = strip_all(&client, args.dry_run, pod_patch, |ns| Api::namespaced(client.clone(), ns)).await?;
    let nodes = strip_all(&client, args.dry_run, node_patch, |_| Api::all(client.clone())).await?;
    let launches = strip_all(&client, args.dry_run, launch_patch, |_| Api::all(client.clone())).await?;
    if pods + nodes + launches == 0 {
        output::note("nothing carries a mark of Bayplan's");
    }
    Ok(())
}

async fn strip_all<K>(
    client: &Client,
    dry_run: bool,
    patch: fn(&K) -> Option<Value>,
    api_in: impl Fn(&str) -> Api<K>,
) -> Result<usize>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned,
{
    let (mut marked, kind) = (Vec::new(), K::kind(&()).to_lowercase());
    let listed = pager::each(client, |object: K| {
        marked.extend(patch(&object).map(|_| (object.namespace().unwrap_or_default(), object.name_any())))
    });
    listed.await.with_context(|| format!("cannot list {}", K::plural(&())))?;
    for (namespace, name) in &marked {
        if !dry_run {
            let stripped = strip(&api_in(namespace), name, patch).await;
            stripped.with_context(|| format!("cannot release {kind} {name}; it is safe to run this again"))?;
        }
        output::print(format!("{kind}/{name} released{}\n", if dry_run { " (dry run)" } else { "" }))?;
    }
    Ok(marked.len())
}

async fn strip<K>(api: &Api<K>, name: &str, patch: fn(&K) -> Option<Value>) -> Result<()>
where
    K: Resource + Clone + Debug + DeserializeOwned,
{
    for _ in 0..ATTEMPTS {
        let Some(object) = api.get_opt(name).await? else { return Ok(()) };
        let Some(mut patch) = patch(&object) else { return Ok(()) };
        // The patch replaces whole lists, so it must not land on a newer object.
        patch["metadata"]["resourceVersion"] = json!(object.resource_version());
        match api.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await {
            Err(kube::Error::Api(status)) if matches!(status.code, 404 | 409) => {}
            patched => return Ok(patched.map(drop)?),
        }
    }
    bail!("it keeps changing")
}

/// The simulated provider's keys stay: they stand for what a cloud knows of its machines.
fn is_ours(key: &str) -> bool {
    key.strip_prefix("bayplan.dev/").is_some_and(|name| !name.starts_with("simulated"))
}

fn node_patch(node: &Node) -> Option<Value> {
    let [mut labels, annotations] = [node.labels(), node.annotations()]
        .map(|map| map.keys().filter(|key| is_ours(key)).map(|key| (key.clone(), Value::Null)).collect::<Map<_, _>>());
    if node.labels().get(keys::EXCLUDE_FROM_BALANCERS).is_some_and(|value| value == "bayplan") {
        labels.insert(keys::EXCLUDE_FROM_BALANCERS.to_owned(), Value::Null);
    }
    let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let (our_taints, taints): (Vec<_>, Vec<_>) = taints.partition(|taint| is_ours(&taint.key));
    let mut spec = json!({"taints": taints});
    if annotations.contains_key(CORDONED) {
        spec["unschedulable"] = false.into();
    }
    (labels.len() + annotations.len() + our_taints.len() > 0)
        .then(|| json!({"metadata": {"labels": labels, "annotations": annotations}, "spec": spec}))
}

/// Gives a pod that was being handed over back to its ReplicaSet.
fn pod_patch(pod: &Pod) -> Option<Value> {
    let Handover { hash, .. } = Handover::parse(pod.annotations().get(HANDED_OVER)?)?;
    Some(json!({"metadata": {"labels": {TEMPLATE_HASH: hash}, "annotations": {HANDED_OVER: null}}}))
}

fn launch_patch(launch: &Launch) -> Option<Value> {
    let others: Vec<_> = launch.finalizers().iter().filter(|finalizer| !is_ours(finalizer)).collect();
    (others.len() < launch.finalizers().len()).then(|| json!({"metadata": {"finalizers": others}}))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cordoned(annotations: Value) -> Node {
        let metadata = json!({"labels": {"bayplan.dev/pool": "default"}, "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"unschedulable": true}})).unwrap()
    }

    #[test]
    fn the_marks_of_a_drain_go_and_anybody_elses_stay() {
        let theirs = json!({"key": "example.com/dedicated", "effect": "NoSchedule"});
        let draining = |excluded_by: &str| {
            let leaving = |effect| json!({"key": keys::LEAVING, "effect": effect});
            let taints = [leaving("NoSchedule"), leaving("NoExecute"), theirs.clone()];
            let labels = json!({keys::EXCLUDE_FROM_BALANCERS: excluded_by});
            let node = json!({"metadata": {"labels": labels}, "spec": {"taints": taints}});
            node_patch(&serde_json::from_value(node).unwrap()).unwrap()
        };
        assert_eq!(draining("bayplan")["metadata"]["labels"], json!({keys::EXCLUDE_FROM_BALANCERS: null}));
        assert_eq!(draining("true")["metadata"]["labels"], json!({}));
        assert_eq!(draining("true")["spec"]["taints"], json!([theirs]));
    }

    #[test]
    fn our_cordon_is_lifted_and_anybody_elses_stays() {
        let ours = node_patch(&cordoned(json!({CORDONED: "2026-01-01T00:00:00Z"}))).unwrap();
        assert_eq!(ours["spec"]["unschedulable"], false);
        assert_eq!(ours["metadata"]["annotations"], json!({CORDONED: null}));
        let theirs = node_patch(&cordoned(json!({}))).unwrap();
        assert_eq!(theirs["spec"].get("unschedulable"), None);
    }
}

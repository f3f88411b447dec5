//! `bayplan replace`.

use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bayplan_contract::keys;
use bayplan_objects::REPLACE_ANNOTATION;
use k8s_openapi::api::core::v1::Node;
use kube::api::{Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::blocking::block_on;
use crate::kube::connect::ClusterArgs;
use crate::output;

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// The nodes to replace
    #[arg(value_name = "NODE", required = true, value_parser = node_name)]
    nodes: Vec<String>,
    /// Take the request back. A drain that has begun goes on
    #[arg(long)]
    cancel: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
}

pub(super) fn execute(args: Args) -> Result<ExitCode> {
    block_on(async {
        let nodes = Api::<Node>::all(args.cluster.client().await?);
        // All are checked first, so that a slip in one name changes nothing.
        for name in &args.nodes {
            let node = nodes.get_metadata_opt(name).await.with_context(|| format!("cannot read node {name}"))?;
            let labels = node.with_context(|| format!("there is no node named {name}"))?.labels().clone();
            ensure!(labels.contains_key(keys::POOL), "node {name} is not Bayplan's: it has no label {}", keys::POOL);
        }
        let patch =
            Patch::Merge(json!({"metadata": {"annotations": {REPLACE_ANNOTATION: (!args.cancel).then_some("true")}}}));
        for name in &args.nodes {
            let patched = nodes.patch_metadata(name, &PatchParams::default(), &patch).await;
            patched.with_context(|| format!("cannot annotate node {name}"))?;
            output::print(format_args!("node {name} is {}to be replaced\n", if args.cancel { "not " } else { "" }))?;
        }
        anyhow::Ok(())
    })??;
    if !args.cancel {
        output::note("budgets and protection still hold; `bayplan explain NODE` says what a node waits for");
    }
    Ok(ExitCode::SUCCESS)
}

/// The name goes into a URL.
fn node_name(text: &str) -> Result<String, &'static str> {
    let name = text.strip_prefix("node/").unwrap_or(text);
    let fits = name.starts_with(|it: char| it.is_ascii_alphanumeric())
        && name.chars().all(|it| it.is_ascii_alphanumeric() || "-.".contains(it));
    fits.then(|| name.to_owned()).ok_or("a node's name has letters, digits, dashes and dots")
}

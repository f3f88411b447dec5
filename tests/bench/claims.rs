//! A workload whose GPUs are requested through resource claims, against the same with plain requests.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::measure::{self, Bench, Time};
use crate::problem::{Problem, items};
use crate::validity;
use crate::workloads::{GPU, write_list};

const DRIVER: &str = "gpu.nvidia.com";

pub(crate) struct Run {
    pub(crate) cost: f64,
    pub(crate) plan_time: Time,
}

/// None if no pod of the input has a GPU.
pub(crate) fn measure(bench: &Bench, input: &Path, folder: &Path) -> Result<Option<Run>> {
    let text = std::fs::read_to_string(input)?;
    let mut objects =
        items(&text)?.iter().map(|it| serde_json::from_str(it.get())).collect::<Result<Vec<Value>, _>>()?;
    let templates = BTreeSet::from_iter(objects.iter_mut().filter(|it| it["kind"] == "Pod").filter_map(claim_gpus));
    if templates.is_empty() {
        return Ok(None);
    }
    let api = "resource.k8s.io/v1";
    let expression = format!("device.driver == '{DRIVER}' && device.attributes['{DRIVER}'].type == 'gpu'");
    let spec = json!({"selectors": [{"cel": {"expression": expression}}]});
    objects.push(json!({"apiVersion": api, "kind": "DeviceClass", "metadata": {"name": DRIVER}, "spec": spec}));
    objects.extend(templates.iter().map(|(namespace, count)| {
        let devices = json!({"requests": [{"name": "gpu", "exactly": {"deviceClassName": DRIVER, "count": count}}]});
        let metadata = json!({"name": format!("gpus-{count}"), "namespace": namespace});
        json!({"apiVersion": api, "kind": "ResourceClaimTemplate", "metadata": metadata, "spec": {"spec": {"devices": devices}}})
    }));
    let path = folder.join(format!("claims-{}", input.file_name().unwrap_or_default().display()));
    write_list(&path, objects.iter())?;

    let printed = bench.plan(&path)?.1;
    let plan: Value = serde_json::from_slice(&printed)?;
    ensure!(plan["unplaced"] == json!([]), "with claims, {} is unplaced", plan["unplaced"][0]);
    // The pods are the same, so the plan must hold for their plain requests.
    let broken = validity::broken_rule(&Problem::read(input)?, &serde_json::from_slice(&printed)?)?;
    ensure!(broken.is_none(), "with claims, {}", broken.unwrap_or_default());
    let cost = plan["hourlyCost"].as_f64().context("the plan has no cost")?;
    Ok(Some(Run { cost, plan_time: bench.plan_time(&measure::parse(&path)?)? }))
}

/// Turns the pod's request into a claim, and returns the namespace and the count of its template.
fn claim_gpus(pod: &mut Value) -> Option<(String, u32)> {
    let resources = pod.pointer_mut("/spec/containers/0/resources")?.as_object_mut()?;
    let amounts = Vec::from_iter(resources.values_mut().filter_map(|amounts| amounts.as_object_mut()?.remove(GPU)));
    let count: u32 = amounts.first()?.to_string().trim_matches('"').parse().ok().filter(|count| *count > 0)?;
    pod["spec"]["resourceClaims"] = json!([{"name": "gpu", "resourceClaimTemplateName": format!("gpus-{count}")}]);
    Some((pod["metadata"]["namespace"].as_str().unwrap_or("default").to_owned(), count))
}

//! What a MachineDeployment's nodes will be like, from its annotations and its infrastructure template.

use std::collections::BTreeMap;

use bayplan_contract::words::effect;
use bayplan_contract::{Resources, Taint, add_resources, keys};
use bayplan_reconcile::provider::is_within;
use serde_json::{Value, json};

use super::objects::{Bounds, Deployment};
use super::templates::{Template, TemplateRef};
use crate::providers::manifests::{comma_list, read_resources, strings, taints_json, text};

/// Starts the annotations that Cluster Autoscaler reads too.
pub(super) const CAPACITY: &str = "capacity.cluster-autoscaler.kubernetes.io/";
pub(super) const LABELS: &str = "capacity.cluster-autoscaler.kubernetes.io/labels";
const TAINTS: &str = "capacity.cluster-autoscaler.kubernetes.io/taints";
const CSI_DRIVERS: &str = "capacity.cluster-autoscaler.kubernetes.io/csi-driver";
const PRICE: &str = "bayplan.dev/price";
const OVERHEAD: &str = "bayplan.dev/overhead";
const CONSOLIDATE_AFTER: &str = "bayplan.dev/consolidate-after";
/// Ties a pool to its one type. A Node's own instance type label is the cloud's, and cannot.
const TYPE_LABEL: &str = "bayplan.dev/machine-deployment";
/// The label domains that Cluster API copies from a Machine to its Node, with their subdomains.
const PROPAGATED: [&str; 3] = ["node-role.kubernetes.io", "node-restriction.kubernetes.io", "node.cluster.x-k8s.io"];
const DEFAULT_CONSOLIDATE_AFTER: &str = "10m";
/// The kubelet's own default.
const DEFAULT_MAX_PODS: &str = "110";

/// One MachineDeployment's part of the catalog.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) pool: Value,
    pub(super) instance_type: Value,
    pub(super) min: u32,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) taints: Vec<Taint>,
    pub(super) allocatable: Resources,
}

/// `others` are the names of the cluster's other MachineDeployments.
pub(super) fn describe(
    deployment: &Deployment,
    bounds: Bounds,
    template: &Template,
    others: &[&str],
) -> Result<Entry, String> {
    let (name, choice) = (&deployment.name, deployment.choice());
    let (capacity, mut labels) = (capacity(deployment, template)?, labels(deployment, template)?);
    let overhead = pairs(deployment, OVERHEAD)?;
    let mut allocatable = read_resources(&capacity)?;
    add_resources(&mut allocatable, &read_resources(&overhead).map_err(|cause| format!("in {OVERHEAD}, {cause}"))?, -1);
    let price = |text: &String| {
        let price = text.trim().parse::<f64>().ok().filter(|price| price.is_finite() && *price >= 0.0);
        price.ok_or_else(|| format!("its annotation {PRICE} is {text:?}, not a price an hour such as 0.096"))
    };
    let price = deployment.annotations.get(PRICE).map(price).transpose()?;
    let consolidate_after =
        deployment.annotations.get(CONSOLIDATE_AFTER).map_or(DEFAULT_CONSOLIDATE_AFTER, String::as_str);
    if consolidate_after != "Never" && bayplan_objects::parse_duration(consolidate_after).is_err() {
        return Err(format!("its annotation {CONSOLIDATE_AFTER} is {consolidate_after:?}, not a duration or Never"));
    }
    let taints = taints(deployment)?;

    // NotIn, because Nodes lack the label, and with In they would all seem to have drifted from their pool.
    let requirement = json!({"key": TYPE_LABEL, "operator": "NotIn", "values": others});
    let node = json!({
        "requirements": Vec::from_iter((!others.is_empty()).then_some(requirement)),
        "taints": taints_json(&taints),
        "startupTaints": taints_json(&deployment.startup_taints),
        "expireAfter": "Never",
    });
    let pool = json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "Pool", "metadata": {"name": name},
        "spec": {
            "template": {"spec": node},
            "limits": {keys::NODES: if deployment.paused { 0 } else { bounds.max }},
            "disruption": {"consolidateAfter": consolidate_after},
        },
    });
    labels.retain(|key, _| key != keys::ZONE && key != keys::CAPACITY_TYPE);
    let instance_type = json!({
        "apiVersion": "bayplan.dev/v1alpha1", "kind": "InstanceType", "metadata": {"name": name, "labels": labels},
        "spec": {
            "capacity": capacity,
            "overhead": overhead,
            "offerings": [{"zone": choice.zone, "capacityType": choice.capacity_type, "price": price}],
        },
    });
    labels.insert(keys::CAPACITY_TYPE.into(), choice.capacity_type);
    labels.extend(Some((keys::ZONE.into(), choice.zone)).filter(|(_, zone)| !zone.is_empty()));
    Ok(Entry { pool, instance_type, min: bounds.min, labels, taints, allocatable })
}

fn capacity(deployment: &Deployment, template: &Template) -> Result<BTreeMap<String, String>, String> {
    let annotation =
        |name: &str| deployment.annotations.get(&format!("{CAPACITY}{name}")).map(|text| text.trim().to_owned());
    let mut capacity = template.as_ref().map(|status| strings(status, "/capacity")).unwrap_or_default();
    let gpu = annotation("gpu-type").unwrap_or_else(|| "nvidia.com/gpu".into());
    for (name, resource) in [
        ("cpu", keys::CPU),
        ("memory", keys::MEMORY),
        ("ephemeral-disk", keys::EPHEMERAL_STORAGE),
        ("maxPods", keys::PODS),
        ("gpu-count", &gpu),
    ] {
        capacity.extend(annotation(name).map(|amount| (resource.to_owned(), amount)));
    }
    capacity.entry(keys::PODS.into()).or_insert_with(|| DEFAULT_MAX_PODS.into());
    let limits = pairs(deployment, CSI_DRIVERS)?.into_iter();
    capacity.extend(limits.map(|(driver, limit)| (format!("{}{driver}", keys::ATTACHABLE_VOLUMES), limit)));
    let Some(missing) = [keys::CPU, keys::MEMORY].into_iter().find(|name| !capacity.contains_key(*name)) else {
        return Ok(capacity);
    };
    let TemplateRef { kind, name, .. } = &deployment.template;
    let fault =
        template.as_ref().map_or_else(|error| format!("cannot be read ({error})"), |_| "does not give it".into());
    Err(format!("it lacks the annotation {CAPACITY}{missing}, and {kind} {name} {fault}"))
}

fn labels(deployment: &Deployment, template: &Template) -> Result<BTreeMap<String, String>, String> {
    let status = template.as_ref().unwrap_or(&Value::Null);
    let mut labels = BTreeMap::new();
    for (key, pointer, default) in
        [(keys::ARCH, "/nodeInfo/architecture", "amd64"), (keys::OS, "/nodeInfo/operatingSystem", "linux")]
    {
        labels.insert(
            key.into(),
            Some(text(status, pointer)).filter(|value| !value.is_empty()).unwrap_or(default).into(),
        );
    }
    let propagates = |key: &str| {
        let domain = key.split('/').next().unwrap_or_default();
        PROPAGATED.iter().any(|parent| is_within(domain, parent))
    };
    labels.extend(deployment.machine_labels.clone().into_iter().filter(|(key, _)| propagates(key)));
    labels.extend(pairs(deployment, LABELS)?);
    labels.insert(TYPE_LABEL.into(), deployment.name.clone());
    Ok(labels)
}

fn entries<'a>(deployment: &'a Deployment, annotation: &str) -> impl Iterator<Item = &'a str> {
    comma_list(deployment.annotations.get(annotation).map_or("", String::as_str))
}

/// An annotation of the form `k=v,k=v`.
pub(super) fn pairs(deployment: &Deployment, annotation: &str) -> Result<BTreeMap<String, String>, String> {
    let pair = |entry: &str| match entry.split_once('=') {
        Some((key, value)) if !key.trim().is_empty() => Ok((key.trim().to_owned(), value.trim().to_owned())),
        _ => Err(format!("its annotation {annotation} has {entry:?}, not KEY=VALUE")),
    };
    entries(deployment, annotation).map(pair).collect()
}

fn taints(deployment: &Deployment) -> Result<Vec<Taint>, String> {
    let effects = [effect::NO_SCHEDULE, effect::PREFER_NO_SCHEDULE, effect::NO_EXECUTE];
    let taint = |entry: &str| {
        let parts = entry.rsplit_once(':').filter(|(name, effect)| !name.is_empty() && effects.contains(effect));
        let (name, effect) =
            parts.ok_or_else(|| format!("its annotation {TAINTS} has {entry:?}, not KEY=VALUE:EFFECT"))?;
        let (key, value) = name.split_once('=').unwrap_or((name, ""));
        Ok(Taint { key: key.into(), value: value.into(), effect: effect.into(), added_at: None })
    };
    deployment.taints.iter().cloned().map(Ok).chain(entries(deployment, TAINTS).map(taint)).collect()
}

#[cfg(test)]
mod tests {
    use bayplan_objects::{Kind, Object};

    use super::*;

    fn described(annotations: &[(&str, &str)], template: Template) -> Result<Entry, String> {
        let full = |key: &str| if key.contains('/') { key.to_owned() } else { format!("{CAPACITY}{key}") };
        let annotations: BTreeMap<_, _> = annotations.iter().map(|(key, value)| (full(key), value)).collect();
        let labels = json!({"node-role.kubernetes.io/worker": "", "stays-on-the-machine": "yes"});
        let taints = json!([{"key": "booting", "effect": "NoSchedule", "propagation": "OnInitialization"}]);
        let machine = json!({"failureDomain": "a", "taints": taints, "infrastructureRef": {"kind": "VmTemplate", "name": "large"}});
        let object = json!({
            "metadata": {"name": "workers", "annotations": annotations},
            "spec": {"template": {"metadata": {"labels": labels}, "spec": machine}},
        });
        let deployment = Deployment::read(serde_json::from_value(object).unwrap()).unwrap();
        describe(&deployment, Bounds { min: 1, max: 5 }, &template, &["other"])
    }

    #[test]
    fn annotations_outrank_the_template_and_both_make_valid_objects() {
        let status = json!({"capacity": {"cpu": 4, "memory": "16Gi"}, "nodeInfo": {"architecture": "arm64"}});
        let annotations = [
            ("cpu", "8"),
            ("gpu-count", "2"),
            ("labels", "team=web, karpenter.sh/capacity-type=spot"),
            ("taints", "gpu=yes:NoSchedule"),
            (OVERHEAD, "cpu=500m"),
            (PRICE, "0.4"),
        ];
        let entry = described(&annotations, Ok(status)).unwrap();
        let spec = &entry.instance_type["spec"];
        assert_eq!(spec["capacity"], json!({"cpu": "8", "memory": "16Gi", "pods": "110", "nvidia.com/gpu": "2"}));
        assert_eq!(spec["offerings"], json!([{"zone": "a", "capacityType": "spot", "price": 0.4}]));
        assert_eq!(bayplan_contract::amount(&entry.allocatable, keys::CPU), 7500);
        assert_eq!((&*entry.labels[keys::ARCH], &*entry.labels["team"]), ("arm64", "web"));
        assert!(
            entry.labels.contains_key("node-role.kubernetes.io/worker")
                && !entry.labels.contains_key("stays-on-the-machine")
        );
        assert_eq!(Vec::from_iter(entry.taints.iter().map(Taint::to_string)), ["gpu=yes:NoSchedule"]);
        assert_eq!(
            entry.pool["spec"]["template"]["spec"]["startupTaints"],
            json!([{"key": "booting", "effect": "NoSchedule"}])
        );
        Object::from_value(Kind::Pool, &entry.pool).unwrap();
        Object::from_value(Kind::InstanceType, &entry.instance_type).unwrap();
    }

    #[test]
    fn a_faulty_annotation_is_named() {
        for (key, value, expected) in [
            ("maxPods", "many", "pods is \"many\""),
            ("labels", "team", "not KEY=VALUE"),
            ("taints", "gpu=yes:Sometimes", "not KEY=VALUE:EFFECT"),
            (PRICE, "NaN", "not a price"),
            (OVERHEAD, "cpu=some", "in bayplan.dev/overhead"),
            (CONSOLIDATE_AFTER, "soon", "not a duration"),
        ] {
            let fault =
                described(&[("cpu", "2"), ("memory", "4Gi"), (key, value)], Err("forbidden".into())).unwrap_err();
            assert!(fault.contains(expected), "{fault}");
        }
        let fault = described(&[("cpu", "2")], Err("forbidden".into())).unwrap_err();
        assert!(fault.ends_with("/memory, and VmTemplate large cannot be read (forbidden)"), "{fault}");
    }
}

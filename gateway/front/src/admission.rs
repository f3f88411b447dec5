//! Answers AdmissionReview.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bayplan_contract::Toleration;
use bayplan_contract::words::role;
use bayplan_objects::{Cluster, Kind, Object, Pod};
use bayplan_pass::{Decider, Plan};
use serde_json::{Value, json};

use crate::plugged::Plugged;
use crate::{Call, ValidCall, input, only};

/// A review's request, if it is one that can be answered.
pub(crate) fn request(review: &Value) -> Result<Value, String> {
    let request = &review["request"];
    if request["uid"].is_string() { Ok(request.clone()) } else { Err("request.uid is missing".to_owned()) }
}

pub(crate) fn answer(call: Call, request: &Value, objects: &str) -> Result<Value, String> {
    let mut response = json!({ "uid": request["uid"], "allowed": true });

    if creates_pod(request) {
        let (call, cluster) = (ValidCall::new(call)?, input::cluster(objects, describes_new_nodes)?);
        let warning = match input::pod(&as_it_will_wait(request, &request["object"])) {
            Ok(pod) => {
                let patch = toleration_patch(&call, &pod, request["object"]["spec"]["tolerations"].is_array())?;
                if !patch.is_empty() {
                    response["patchType"] = json!("JSONPatch");
                    response["patch"] = json!(BASE64_STANDARD.encode(Value::Array(patch).to_string()));
                }
                warning_on("this pod", call, cluster, pod)
            }
            // Whether a pod is valid is for the API server to say.
            Err(error) => Some(format!("Bayplan cannot read this pod: {error}")),
        };
        response["warnings"] = json!(warning.map(|warning| [warning]));
    } else if let Some(pod) = template_of(request) {
        let (call, cluster) = (ValidCall::new(call)?, input::cluster(objects, describes_new_nodes)?);
        let warning = match input::pod(&pod) {
            Ok(pod) => warning_on("its pods", call, cluster, pod),
            Err(error) => Some(format!("Bayplan cannot read its pod template: {error}")),
        };
        response["warnings"] = json!(warning.map(|warning| [warning]));
    }
    response.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    Ok(json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response }))
}

fn creates_pod(request: &Value) -> bool {
    let in_core_group = request["kind"]["group"].as_str().is_none_or(str::is_empty);
    request["operation"] == "CREATE"
        && request["kind"]["kind"] == "Pod"
        && in_core_group
        && request["object"]["spec"].is_object()
}

/// The pod that a new or changed workload will make. A DaemonSet's buys no node, and a workload that another
/// owns has nobody to read a warning.
fn template_of(request: &Value) -> Option<Value> {
    let object = &request["object"];
    let is_asked = matches!(request["operation"].as_str(), Some("CREATE" | "UPDATE"))
        && request["kind"]["kind"] != "DaemonSet"
        && object["metadata"]["ownerReferences"].as_array().is_none_or(Vec::is_empty);
    let template =
        ["/spec/template", "/spec/jobTemplate/spec/template"].iter().find_map(|path| object.pointer(path))?;
    (is_asked && template["spec"]["containers"].is_array()).then(|| as_it_will_wait(request, template))
}

fn warning_on(subject: &str, call: ValidCall, cluster: Cluster, pod: Arc<Pod>) -> Option<String> {
    match why_no_pool_holds(call, cluster, pod) {
        Ok(reason) => reason.map(|reason| format!("no Bayplan pool could ever hold {subject}: {reason}")),
        // An error would cost the object its patch, or its admission, for the sake of a warning.
        Err(error) => Some(format!("Bayplan cannot tell whether a pool could hold {subject}: {error}")),
    }
}

/// "Ever" does not depend on what runs now, so nodes, pods and workloads are left out.
fn describes_new_nodes(kind: Kind) -> bool {
    matches!(
        kind,
        Kind::Pool
            | Kind::NodePool
            | Kind::InstanceType
            | Kind::DaemonSet
            | Kind::RuntimeClass
            | Kind::EC2NodeClass
            | Kind::NodeOverlay
    )
}

/// The pod once the API server has named it and its gates are lifted.
fn as_it_will_wait(request: &Value, pod: &Value) -> Value {
    let (mut metadata, mut spec) = (pod["metadata"].clone(), pod["spec"].clone());
    if !metadata.is_object() {
        metadata = json!({});
    }
    if metadata["name"].as_str().is_none_or(str::is_empty) {
        metadata["name"] = json!("unnamed");
    }
    if request["namespace"].is_string() {
        metadata["namespace"] = request["namespace"].clone();
    }
    spec["schedulingGates"] = json!([]);
    json!({ "metadata": metadata, "spec": spec })
}

fn toleration_patch(call: &ValidCall, pod: &Pod, has_list: bool) -> Result<Vec<Value>, String> {
    let existing = pod.state().tolerations;
    let wanted = only(
        "add-defaults",
        Plugged.add_defaults(&call.context, "node.kubernetes.io", std::slice::from_ref(&existing))?,
    )?;
    let added: Vec<Value> = wanted.iter().filter(|each| !existing.contains(each)).map(to_kubernetes).collect();
    let add = |path, value| json!({ "op": "add", "path": path, "value": value });
    Ok(if has_list || added.is_empty() {
        added.into_iter().map(|toleration| add("/spec/tolerations/-", toleration)).collect()
    } else {
        vec![add("/spec/tolerations", Value::Array(added))]
    })
}

fn to_kubernetes(Toleration { key, operator, value, effect, seconds }: &Toleration) -> Value {
    let texts = [("key", key), ("operator", operator), ("value", value), ("effect", effect)];
    let texts = texts.into_iter().filter(|(_, text)| !text.is_empty()).map(|(field, text)| (field, json!(text)));
    texts.chain(seconds.map(|seconds| ("tolerationSeconds", json!(seconds)))).collect()
}

/// Plans the pod alone, in a cluster without nodes.
fn why_no_pool_holds(call: ValidCall, mut cluster: Cluster, pod: Arc<Pod>) -> Result<Option<String>, String> {
    // Given no pool, a plan would assume one, and warn about a cluster that does not exist.
    if cluster.count(Kind::Pool) + cluster.count(Kind::NodePool) == 0 {
        return Ok(None);
    }
    cluster.insert(Object::Pod(pod));
    let mut plan_input = call.plan_input(cluster)?;
    for group in &mut plan_input.snapshot.groups {
        // The pods, volumes, claims and leader that it waits for may all come later.
        group.shape.topology.clear();
        group.shape.unmodelled.clear();
        if let Some(job) = group.job.as_mut().filter(|job| job.role == role::FOLLOWER) {
            job.role = role::LEADER.to_owned();
        }
    }
    let outcome = bayplan_pass::decide(&Plugged, &plan_input.context, &plan_input.snapshot)?;
    Ok(Plan::new(&plan_input, &outcome, "").unplaced.pop().map(|unplaced| unplaced.reason))
}

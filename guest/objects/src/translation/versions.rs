//! Other API versions of the kinds that are read.

use serde_json::{Value, json};

use crate::{Kind, Object, ParseError};

/// Those in which every field that is read has the place and the meaning that it has today, or is read in both.
fn is_alike(kind: Kind, version: &str) -> bool {
    match kind {
        Kind::Deployment | Kind::ReplicaSet | Kind::StatefulSet | Kind::DaemonSet => version == "v1beta2",
        Kind::DeviceClass | Kind::ResourceSlice | Kind::ResourceClaim | Kind::ResourceClaimTemplate => {
            matches!(version, "v1beta1" | "v1beta2")
        }
        Kind::StorageClass | Kind::CSINode | Kind::RuntimeClass | Kind::PriorityClass => version == "v1beta1",
        Kind::ProvisioningRequest | Kind::EC2NodeClass | Kind::NodeClaim => version == "v1beta1",
        Kind::CapacityBuffer => version == "v1alpha1",
        _ => false,
    }
}

impl Object {
    /// Reads a JSON value as an object of `kind` in `api_version`. It refuses a version that it would misread.
    pub fn from_version(kind: Kind, api_version: &str, value: &Value) -> Result<Self, ParseError> {
        if api_version == kind.api_version() {
            return Self::from_value(kind, value);
        }
        let mut value = value.clone();
        upgrade(kind, api_version, &mut value)?;
        Self::from_value(kind, &value)
    }
}

fn upgrade(kind: Kind, api_version: &str, object: &mut Value) -> Result<(), ParseError> {
    let mut take = |path: &str| object.pointer_mut(path).map(Value::take).filter(|it| !it.is_null());
    match (kind, api_version.rsplit('/').next().unwrap_or_default()) {
        (Kind::NodePool, "v1beta1") => {
            if take("/spec/template/spec/kubelet").is_some_and(|kubelet| kubelet != json!({})) {
                let cause =
                    "it changes nodes' sizes, and is read only from an EC2NodeClass; move it there, as v1 has it";
                return Err(ParseError::new("spec.template.spec.kubelet", cause));
            }
            let expiry = take("/spec/disruption/expireAfter");
            let Some(Value::Object(node)) = object.pointer_mut("/spec/template/spec") else {
                return Err(ParseError::new("spec.template.spec", "it is missing"));
            };
            node.extend(expiry.map(|expiry| ("expireAfter".to_owned(), expiry)));
            if let Some(Value::Object(class)) = node.get_mut("nodeClassRef") {
                let group = class.get("apiVersion").and_then(Value::as_str).and_then(|it| it.split('/').next());
                let group = json!(group.unwrap_or("karpenter.k8s.aws"));
                let is_aws = group == "karpenter.k8s.aws";
                class.entry("group").or_insert(group);
                class.entry("kind").or_insert(json!(if is_aws { "EC2NodeClass" } else { "" }));
            }
        }
        // There an empty selector selects no pod, and today every one.
        (Kind::PodDisruptionBudget, "v1beta1") => {
            let is_empty = |part: &Value| part.is_null() || *part == json!({}) || *part == json!([]);
            let selector = object.pointer_mut("/spec/selector");
            selector.filter(|it| it.as_object().is_some_and(|it| it.values().all(is_empty))).map(Value::take);
        }
        // There the selector defaults to the template's labels.
        (Kind::Deployment | Kind::StatefulSet, "v1beta1") => {
            let labels = object["spec"]["template"]["metadata"]["labels"].clone();
            if let Some(Value::Object(spec)) = object.get_mut("spec") {
                spec.entry("selector").or_insert(json!({"matchLabels": labels}));
            }
        }
        (_, version) if is_alike(kind, version) => {}
        _ => {
            let cause = format!("{api_version:.80} is not a version that is read; write it as {}", kind.api_version());
            return Err(ParseError::new("apiVersion", cause));
        }
    }
    Ok(())
}

//! ResourceClaims, their templates, and the DeviceClasses that they name.

use serde::Deserialize;

use super::affinity::NodeSelector;
use super::plain_views;
use super::pod_spec::{Named, Present};
use crate::Meta;
use crate::devices::Expression;

plain_views!(DeviceClass, ResourceClaim, ClaimTemplate);

/// A DeviceClass.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct DeviceClass {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: ClassSpec,
}

impl DeviceClass {
    /// The extended resources that its devices stand for.
    pub(crate) fn resource_names(&self) -> impl Iterator<Item = String> {
        let implied = format!("deviceclass.resource.kubernetes.io/{}", self.meta.name);
        [self.spec.extended_resource_name.clone(), implied].into_iter().filter(|name| !name.is_empty())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClassSpec {
    pub(crate) selectors: Vec<DeviceSelector>,
    pub(crate) extended_resource_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct DeviceSelector {
    pub(crate) cel: Cel,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct Cel {
    pub(crate) expression: Expression,
}

/// A ResourceClaim.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ResourceClaim {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: ClaimSpec,
    pub(crate) status: ClaimStatus,
}

/// A ResourceClaimTemplate.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ClaimTemplate {
    #[serde(rename = "metadata")]
    pub(crate) meta: Meta,
    pub(crate) spec: TemplateSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct TemplateSpec {
    pub(crate) spec: ClaimSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimSpec {
    pub(crate) devices: DeviceClaim,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub(crate) struct DeviceClaim {
    pub(crate) requests: Vec<Request>,
    pub(crate) constraints: Vec<Constraint>,
}

/// A request, or one of its options. `v1beta1` has in the request itself what `v1` has in `exactly`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Request {
    pub(crate) name: String,
    exactly: Option<Box<Request>>,
    first_available: Vec<Request>,
    pub(crate) device_class_name: String,
    pub(crate) selectors: Vec<DeviceSelector>,
    pub(crate) allocation_mode: String,
    pub(crate) count: u32,
    pub(crate) admin_access: bool,
    pub(crate) capacity: Option<Present>,
}

impl Request {
    /// The ways to meet it, best first.
    pub(crate) fn options(&self) -> &[Self] {
        match &self.first_available[..] {
            [] => std::slice::from_ref(self.exactly.as_deref().unwrap_or(self)),
            options => options,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Constraint {
    /// Each as `REQUEST` or `REQUEST/OPTION`; none for all.
    pub(crate) requests: Vec<String>,
    /// Empty for any other sort of constraint.
    pub(crate) match_attribute: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimStatus {
    pub(crate) allocation: Option<Allocated>,
    pub(crate) reserved_for: Vec<Named>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Allocated {
    pub(crate) devices: Results,
    pub(crate) node_selector: Option<NodeSelector>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Results {
    pub(crate) results: Vec<Taken>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Taken {
    pub(crate) driver: String,
    pub(crate) pool: String,
    pub(crate) device: String,
    pub(crate) admin_access: bool,
}
